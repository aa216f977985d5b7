"""The limit on resampling, apart from the code so that a config is checked without SciPy."""

MOST_DRAWN_RUNS = 50_000_000  # runs x draws, held in several arrays at once
