"""Reading the chosen part of a variable, a bounded block at a time."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fnoflow.errors import InputError
from fnoflow.importers.data.layouts import Field
from fnoflow.importers.data.selection import Selection

BLOCK_VALUES = 2**23  # 64 MB of float64
_ORDER = ("sample", "time", "channel", "x", "y")


def points(size: int, selection: Selection) -> range:
    """The points kept along a space axis."""
    return range(0, size - selection.drop_endpoint, selection.subsample)


def read_field(
    path: Path, field: Field, rows: NDArray[np.intp], selection: Selection
) -> NDArray[np.floating]:
    """(sample, channel, *space), the channels running over frames, then over the file's channels.

    Whole rows are read and then thinned, as HDF5 is slow at strided reads.
    """
    span = {axis: slice(0, field.size(axis)) for axis in field.axes}
    if field.frames:
        span["time"] = slice(min(field.frames), max(field.frames) + 1)
    per_sample = math.prod(
        part.stop - part.start for axis, part in span.items() if axis != "sample"
    )
    block_rows = max(BLOCK_VALUES // per_sample, 1)
    order = [field.axes.index(axis) for axis in _ORDER if axis in field.axes]
    kept = [points(size, selection) for size in field.grid]
    thinned: Any = (..., *(slice(0, axis.stop, axis.step) for axis in kept))
    result = None  # its type is known only once a block has been read
    done = 0
    for block in _blocks(rows, block_rows):
        span["sample"] = block
        values = field.variable.read(tuple(span[axis] for axis in field.axes))
        values = values.transpose(order)[thinned]
        if field.frames:
            values = values[:, np.subtract(field.frames, min(field.frames))]
        _check_values(path, field, values, block.start)
        if result is None:
            wide = values.dtype.kind == "f" and values.dtype.itemsize > 4
            shape = (len(rows), field.channels, *map(len, kept))
            result = np.empty(shape, np.float64 if wide else np.float32)
        result[done : done + len(values)] = values.reshape(-1, *result.shape[1:])
        done += len(values)
    assert result is not None
    return result


def _blocks(rows: NDArray[np.intp], most: int) -> Iterator[slice]:
    """Runs of consecutive rows, none longer than `most`."""
    breaks = np.flatnonzero(np.diff(rows) > 1) + 1
    for run in np.split(rows, breaks):
        end = int(run[-1]) + 1
        for start in range(run[0], end, most):
            yield slice(start, min(start + most, end))


def _check_values(path: Path, field: Field, values: NDArray[Any], first: int) -> None:
    if values.dtype.kind == "c":
        raise InputError(
            f"{path}: {field.name} is complex, and the models are real. Save its real and "
            "imaginary parts as two variables, and name both, as in --input re,im."
        )
    finite = np.isfinite(values).reshape(len(values), -1).all(axis=1)
    if not finite.all():
        raise InputError(
            f"{path}: {field.name} holds NaN, infinite or missing values, first in sample "
            f"{first + finite.argmin()} (counting from 0). Repair or remove such samples, or "
            "stop before them with --samples."
        )
