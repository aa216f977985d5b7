"""Trained models that users bring: one module per outside format."""
