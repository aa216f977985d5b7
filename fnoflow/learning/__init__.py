"""Training. `model` and `loop` define it, `tuned` and `native` make it fast, `runner` safe."""
