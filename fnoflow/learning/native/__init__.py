"""The tuned step's algebra, run by C a sample at a time (docs/training-step.md)."""
