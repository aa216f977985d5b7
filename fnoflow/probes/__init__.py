"""What needs a model to run: its errors, and the Monte-Carlo Rademacher estimate."""
