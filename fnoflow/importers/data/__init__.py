"""Data files that users bring: one module per outside format."""
