"""A baseline: the count of real numbers in the weights and biases, two to a complex entry."""

import numpy as np

from fnoflow.measures.subject import Subject

DESCRIPTION = "The number of parameters alone"
BASELINE = True


def measure(subject: Subject) -> float:
    arrays = [array for _, array in subject.weights.tensors()]
    arrays += [array for name, array in subject.weights.offsets.items() if "bias" in name]
    return sum(array.size * (2 if np.iscomplexobj(array) else 1) for array in arrays)
