"""The layout of Li et al.'s scripts, found by structure and shape, as copies rename every layer.

A model is a chain of pointwise maps up to width W; D spectral weights (W in, W out, *modes), each
with a W x W convolution beside it; and a chain down from W. In 2-D a layer has two spectral
weights, for the non-negative rows and then for the negative ones.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fnoflow.errors import InputError
from fnoflow.formats.weights import Layer, Weights
from fnoflow.importers.checkpoints.assembly import Tensors, as_complex, as_kernel, assemble
from fnoflow.importers.checkpoints.states import State

SOURCE = "Li et al."
_NUMBER = re.compile(r"\d+")


def read(state: State) -> Weights:
    tensors = state.tensors
    spectral = _spectral_layers(tensors)
    first = as_complex(tensors[spectral[0][0]])
    width, dimension = len(first), first.ndim - 2
    taken = {key for keys in spectral for key in keys}
    # Linear and convolution layers name their matrix `weight`; a stored grid or mean is no map.
    maps = [
        key
        for key, array in tensors.items()
        if key.endswith("weight") and array.ndim > 1 and key not in taken
    ]
    skips = _skips(tensors, maps, [keys[0] for keys in spectral], width)
    rest = [key for key in maps if key not in skips]
    extras = _per_layer(tensors, rest, spectral[0][0], skips)
    ends = [key for key in rest if key not in extras and as_kernel(tensors[key], 0).ndim == 2]
    lift, project = _ends(tensors, ends, spectral[0][0], width)

    layers = []
    keys: dict[str, list[str]] = {}
    for i, (blocks, skip) in enumerate(zip(spectral, skips, strict=True)):
        stored = np.concatenate([as_complex(tensors[key]) for key in blocks], axis=2)
        kernel = as_kernel(tensors[skip], dimension)
        layers.append(Layer(np.ascontiguousarray(stored.swapaxes(0, 1)), kernel))
        keys |= {f"spectral_{i}": blocks, f"kernel_{i}": [skip]}
    notes = state.notes | {
        "layout": "Layers were recognised by shape, and spectral weights read as (in, out, modes)."
    }
    return assemble(
        tensors, lift=lift, layers=layers, project=project, keys=keys, source=SOURCE, notes=notes
    )


def _is_spectral(key: str, array: NDArray[Any]) -> bool:
    if np.iscomplexobj(array):
        return array.ndim > 2
    paired = array.ndim > 3 and array.shape[-1] == 2 and array.shape[0] == array.shape[1]
    # A Conv2d with 2 taps has the same shape, but it has as many on its other axis.
    return paired and not (key.endswith(".weight") and set(array.shape[2:]) == {2})


def _spectral_layers(tensors: Tensors) -> list[list[str]]:
    """The keys of each layer's blocks."""
    keys = [key for key, array in tensors.items() if _is_spectral(key, array)]
    if not keys:
        raise InputError("it has no spectral weights, complex or with a last axis of 2.")
    owners = _grouped(keys, _owner)
    layers = [_in_order(owners[owner]) for owner in _in_order(owners)]
    for blocks in layers:
        shapes = [as_complex(tensors[key]).shape for key in blocks]
        if len(shapes[0]) > 4:
            raise InputError(f"{blocks[0]} is 3-D or more; only 1-D and 2-D models are read.")
        if shapes != [shapes[0]] * (len(shapes[0]) - 2) or shapes[0][0] != shapes[0][1]:
            raise InputError(
                f"the spectral weights {', '.join(blocks)} are not one (W, W, modes) tensor, "
                "nor two of (W, W, modes, modes)."
            )
    return layers


def _skips(tensors: Tensors, maps: list[str], spectral: list[str], width: int) -> list[str]:
    """The one family of W x W maps that has a member per layer."""
    square = [key for key in maps if tensors[key].shape[:2] == (width, width)]
    convolutions = [key for key in square if tensors[key].ndim > 2]
    families = [keys for keys in _grouped(maps, _stem).values() if set(keys) <= set(square)]
    found = [keys for keys in families if len(keys) == len(spectral)]
    # Later scripts have an MLP per layer too, which is one level further down.
    tests: list[Callable[[str], bool]] = [
        lambda key: _parent(key) == _parent(spectral[0]),
        lambda key: key in convolutions,
    ]
    for test in tests:
        found = [keys for keys in found if test(keys[0])] or found
    # Names without numbers form no family.
    found = found or [keys for keys in (convolutions, square) if len(keys) == len(spectral)][:1]
    if len(found) != 1:
        raise InputError(
            f"it has {len(spectral)} spectral layers, but {len(found)} sets of as many "
            f"{width} x {width} maps to stand beside them, where one is expected."
        )
    return _in_order(found[0])


def _per_layer(tensors: Tensors, maps: list[str], spectral: str, skips: list[str]) -> set[str]:
    """Maps that belong to a Fourier layer, such as its MLP, and so to neither end."""
    if len(skips) == 1:
        position = list(tensors).index
        low, high = sorted((position(spectral), position(skips[0])))
        nested = [key for key in maps if key.count(".") > skips[0].count(".")]
        inside = [key for key in nested if low < position(key) < high]
        return {key for key in inside if _NUMBER.findall(_owner(_owner(key)))}
    numbers = {tuple(_NUMBER.findall(key)[:1]) for key in skips}
    families = _grouped(maps, lambda key: _NUMBER.sub("#", key, count=1)).values()
    return {
        key
        for keys in families
        if len(keys) == len(skips)
        and {tuple(_NUMBER.findall(key)[:1]) for key in keys} == numbers
        and len({tensors[key].shape for key in keys}) == 1
        for key in keys
    }


def _ends(
    tensors: Tensors, maps: list[str], spectral: str, width: int
) -> tuple[list[str], list[str]]:
    """Cut `maps` into a chain that ends at `width` channels and one that starts there."""

    def fits(lift: list[str], project: list[str]) -> bool:
        shapes = [*(tensors[k].shape for k in lift), (width, width)]
        shapes += [tensors[k].shape for k in project]
        return bool(lift and project) and all(b[1] == a[0] for a, b in pairwise(shapes))

    position = list(tensors).index
    before = sum(position(key) < position(spectral) for key in maps)
    # Where several cuts fit, the capacity, a product over both chains, is the same for each.
    for cut in (before, *range(len(maps))):
        for lift, project in ((maps[:cut], maps[cut:]), (maps[cut:], maps[:cut])):
            if fits(lift, project):
                return lift, project
    raise InputError(
        f"its other maps ({', '.join(maps) or 'none'}) do not form a lift to {width} channels "
        "and a projection from them."
    )


def _owner(key: str) -> str:
    return key.rpartition(".")[0]


def _parent(key: str) -> str:
    """The module that holds the key's layer, a ModuleList not counting as one."""
    return _stem(_owner(re.sub(r"\.\d+$", "", _owner(key))))


def _stem(key: str) -> str:
    return _NUMBER.sub("#", key)


def _grouped(keys: list[str], by: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for key in keys:
        groups[by(key)].append(key)
    return groups


def _in_order(names: Iterable[str]) -> list[str]:
    """By number where names differ in nothing else, or else as they were saved."""
    names = list(names)
    if len(set(map(_stem, names))) > 1:
        return names
    return sorted(names, key=lambda name: [int(number) for number in _NUMBER.findall(name)])
