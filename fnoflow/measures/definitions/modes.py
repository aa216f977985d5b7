"""A baseline: k_max, which in 2-D is the 2 k1 k2 bins stored per pair of channels."""

from fnoflow.measures.subject import Subject

DESCRIPTION = "The number of Fourier modes alone"
BASELINE = True


def measure(subject: Subject) -> float:
    return max(layer.bins for layer in subject.weights.layers)
