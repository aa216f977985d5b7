"""The model, its tuned training step and the training loop."""
