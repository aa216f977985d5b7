"""Predictions and errors of a trained model, a batch at a time."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray

from fnoflow.formats.weights import Weights
from fnoflow.learning.flat import Flat, flatten
from fnoflow.learning.model import FNO
from fnoflow.learning.step import make_step


def predict(
    weights: Weights, a: NDArray[np.floating], *, batch_size: int = 20
) -> NDArray[np.floating]:
    """h(a) as (sample, output_channel, *space), on the CPU and in the weights' precision."""
    flat = flatten(FNO.from_weights(weights))
    result = np.empty((len(a), len(flat.model.project), *a.shape[2:]), weights.lift[0].dtype)
    for samples, prediction in predictions(flat, a, batch_size):
        result[samples] = prediction
    return result


def predictions(
    flat: Flat, a: NDArray[np.floating], batch_size: int
) -> Iterator[tuple[slice, NDArray[np.floating]]]:
    """Each batch's place in `a` and its predictions, computed where the weights are."""
    flat.model.check_input(a.shape)
    size = max(min(batch_size, len(a)), 1)
    step = make_step(flat, size, a.shape[2:])
    batch = flat.weights.new_zeros(size, *a.shape[1:])
    for start in range(0, len(a), size):
        inputs = a[start : start + size]
        batch[: len(inputs)] = torch.from_numpy(np.array(inputs, dtype=np.float64))
        yield slice(start, start + size), step.predict(batch)[: len(inputs)].numpy(force=True)


def squared_norms(values: NDArray[np.floating]) -> NDArray[np.float64]:
    """Per sample, the sum of squares over grid and channels, in float64."""
    rows = values.reshape(len(values), -1)
    return np.einsum("ij,ij->i", rows, rows, dtype=np.float64)
