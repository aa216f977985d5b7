"""What every reader of a checkpoint ends with: checked `Weights` that account for each tensor."""

import json
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fnoflow.errors import InputError
from fnoflow.formats.weights import Layer, Weights

Tensors = dict[str, NDArray[Any]]


def as_complex(array: NDArray[Any]) -> NDArray[np.complexfloating]:
    """Older code stores a complex number as a last axis of 2."""
    if np.iscomplexobj(array):
        return array
    if array.shape[-1:] != (2,):
        raise InputError(f"a spectral weight of shape {array.shape} is not complex.")
    return array[..., 0] + 1j * array[..., 1]


def as_kernel(array: NDArray[Any], dimension: int) -> NDArray[Any]:
    """(out, in, *taps). A pointwise map is stored with any number of axes of size 1."""
    pointwise = array.size == array.shape[0] * array.shape[1]
    return array.reshape(*array.shape[:2], *[1] * dimension) if pointwise else array


def assemble(
    tensors: Tensors,
    *,
    lift: list[str],
    layers: list[Layer],
    project: list[str],
    keys: dict[str, list[str]],
    source: str,
    notes: dict[str, str],
) -> Weights:
    """`keys` gives, for each `spectral_i`, `kernel_i` and `dense_i`, the tensors it came from."""

    def matrices(chain: list[str]) -> tuple[NDArray[Any], ...]:
        found = tuple(as_kernel(tensors[key], 0) for key in chain if tensors[key].ndim > 1)
        if not chain or [matrix.ndim for matrix in found] != [2] * len(chain):
            raise InputError("its lift or its projection is missing, or is not pointwise.")
        return found

    weights = Weights(
        matrices(lift), tuple(layers), matrices(project), "unknown", "unknown", source=source
    )
    names = [name for name, _ in weights.tensors()]
    ends = zip(names[: len(lift)] + names[-len(project) :], lift + project, strict=True)
    keys = keys | {name: [key] for name, key in ends}
    _check_sizes(weights)
    used = {key for group in keys.values() for key in group}
    return replace(
        weights,
        left_out=tuple(key for key in tensors if key not in used),
        notes=notes | {"keys": json.dumps(keys)},
    )


def _check_sizes(weights: Weights) -> None:
    ranks = {layer.spectral.ndim for layer in weights.layers}
    if ranks not in ({3}, {4}):
        found = " and ".join(f"{rank - 2}-D" for rank in sorted(ranks))
        raise InputError(f"its Fourier layers are {found}; only 1-D and 2-D models are read.")
    maps = [*weights.lift, *(layer.spectral for layer in weights.layers), *weights.project]
    if any(after.shape[1] != before.shape[0] for before, after in pairwise(maps)):
        raise InputError("its layers' channel counts do not follow on from one another.")
    for i, layer in enumerate(weights.layers):
        kernel, spectral = layer.kernel, layer.spectral
        if kernel is not None and (kernel.shape[:2], kernel.ndim) != (
            spectral.shape[:2],
            spectral.ndim,
        ):
            raise InputError(f"the convolution of layer {i} does not match its spectral weight.")
