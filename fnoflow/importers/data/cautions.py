"""What is worth a warning in data that can be imported."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fnoflow.formats.dataset import Dataset
from fnoflow.importers.data.hdf5 import UNMARKED
from fnoflow.importers.data.layouts import Reading
from fnoflow.importers.data.selection import Selection

_FEW_CHANNELS = 4
_UNEVEN = 0.05  # of the largest step; rounded coordinates stay below it


def cautions(
    data: Dataset, places: list[str], reading: Reading, selection: Selection
) -> Iterator[str]:
    """A sentence or two each. `places` says where each sample came from."""
    repeats = data.repeats()
    if len(repeats):
        yield (
            f"{len(repeats)} test or held-out samples also occur in the training set, first sample "
            f"{places[repeats[0]]}. Their errors are training errors, and show no generalization."
        )
    zero = np.flatnonzero(~data.u.reshape(len(data.u), -1).any(axis=1))
    if len(zero):
        yield (
            f"The target is zero everywhere in {len(zero)} of the samples, first sample "
            f"{places[zero[0]]}, so the relative error is undefined there. Remove any that were "
            "never written."
        )
    if UNMARKED in data.notes["file"]:
        yield (
            "With no MATLAB header, the axes are in the order that h5py shows. If MATLAB's order "
            "was meant, reverse --axes."
        )
    if reading.basis.startswith("neuraloperator") and reading.depth > _FEW_CHANNELS:
        yield (
            f"Check that the {reading.depth} channels are not a third space axis, since 3-D grids "
            "are not read."
        )
    # The FFT takes the grid to be one period, evenly divided.
    steps = [np.diff(points) for points in data.coordinates]
    if any(np.ptp(step) > _UNEVEN * np.abs(step).max() for step in steps):
        yield (
            "The coordinates are unevenly spaced, but the model and the errors treat every point "
            "alike. Interpolate to a regular grid if that matters."
        )
    space_axes = range(2, data.a.ndim)
    if not selection.drop_endpoint and any(_wraps(data.a, data.u, axis) for axis in space_axes):
        yield (
            "The last point equals the first in every sample. If the domain is periodic, "
            "give --drop-endpoint."
        )
    elif any((n - selection.drop_endpoint) % selection.subsample for n in reading.input[0].grid):
        yield (
            f"--subsample {selection.subsample} does not divide the grid. That is harmless "
            "unless the domain is periodic, where it leaves the last interval short."
        )


def _wraps(a: NDArray[np.floating], u: NDArray[np.floating], axis: int) -> bool:
    """Whether the last point along this axis repeats the first."""
    for values in (a, u):
        first = values.take(0, axis)
        last = values.take(-1, axis)
        if np.abs(first - last).max() > 1e-6 * np.abs(first).max():
            return False
    # Fixed boundary values are equal at both ends too, but they do not vary between samples.
    return bool(np.ptp(a.take(0, axis), axis=0).any())
