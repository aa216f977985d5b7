"""The fast optimiser step. It computes what autograd on `FNO` would (docs/training-step.md)."""
