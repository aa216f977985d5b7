"""Training. `model` and `loop` define it, `tuned` makes it fast, and `runner` keeps it safe."""
