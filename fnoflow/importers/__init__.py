"""Data sets, checkpoints and sweeps that users bring: one module per outside format."""
