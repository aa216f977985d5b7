"""A trained model's weights, from a file of ours or of others, or from a live module."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fnoflow.errors import InputError
from fnoflow.formats.weights import Weights, read_weights
from fnoflow.importers.listing import listing

if TYPE_CHECKING:
    from fnoflow.importers.checkpoints.states import State

_TORCH = (b"PK", b"\x80")  # a zip archive, or before torch 1.6 a bare pickle
_NETCDF = (b"\x89HDF", b"CDF")


def load_weights(source: Any) -> Weights:
    """The weights of an FNO as NumPy arrays, which need no torch.

    source: a `torch.nn.Module`, or the path of a fnoflow model.nc, or of a file from `torch.save`
        that holds a neuraloperator model (2.0 or 0.3) or one laid out as in Li et al.'s scripts.

    No code in a file is run. Tensors that the theory has no place for, such as biases, are named
    in the result's `left_out`. Any other layout raises a `ValueError` that lists the tensors seen.

    >>> weights = fnoflow.load_weights("model.nc")
    >>> weights.lift[0].shape, weights.layers[0].spectral.ndim, weights.left_out
    ((4, 1), 3, ())
    """
    if isinstance(source, Weights):
        return source
    if hasattr(source, "to_weights"):
        return source.to_weights()
    # The readers are imported where they are needed, so that a model.nc loads without torch.
    if not isinstance(source, str | os.PathLike):
        from fnoflow.importers.checkpoints.states import state_of

        return _recognise(state_of(source), type(source).__name__)
    path = Path(source).expanduser()
    if not path.is_file():
        hint = " Name the checkpoint inside it." if path.is_dir() else ""
        raise InputError(f"{path} does not exist, or is not a file.{hint}")
    with path.open("rb") as file:
        start = file.read(32)
    if start.startswith(_NETCDF):
        return read_weights(path)
    if not start.startswith(_TORCH):
        raise InputError(
            f"{path} is {'not' if start else 'empty, not'} a fnoflow model.nc or a file from "
            f"torch.save; it starts with {start!r}. Save it with "
            "torch.save(model.state_dict(), path)."
        )
    from fnoflow.importers.checkpoints.states import read_state

    return _recognise(read_state(path), str(path))


def _recognise(state: "State", name: str) -> Weights:
    from fnoflow.importers.checkpoints import li, neuraloperator, own_state

    for key, array in state.tensors.items():
        if array.ndim and not np.isfinite(array).all():
            raise InputError(
                f"{name}: {key} holds NaN or infinite values. Its training diverged, so it has "
                "no capacity: leave it out."
            )
    try:
        if own_state.recognises(state):
            return own_state.read(state)
        if neuraloperator.recognises(state):
            return neuraloperator.read(state)
        return li.read(state)  # last, as it has no fixed names to go by
    except InputError as error:
        raise InputError(
            f"{name} is not an FNO in a layout that fnoflow reads (its own, neuraloperator 2.0 "
            f"or 0.3, or Li et al.'s): {error} It holds:{listing(state.tensors)}"
        ) from None
