"""The means and deviations that a checkpoint keeps beside its weights, found by their names."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import nn

from fnoflow.errors import InputError
from fnoflow.importers.pickles import StandIn, numbers_of

SIDES = ("input", "target")
_SIDES = {
    **dict.fromkeys(("in", "input", "inputs", "x", "a"), "input"),
    **dict.fromkeys(("out", "output", "outputs", "target", "targets", "y", "u"), "target"),
}
_WORDS = {"mu": "mean", "sigma": "std", "stdev": "std"}
_STATISTIC = re.compile(r"(?<![a-z])(mean|mu|std|stdev|sigma|min|max|eps)(?![a-z])", re.IGNORECASE)
_NOT_OF_DATA = re.compile(r"loss|err|running|metric|optim|sched", re.IGNORECASE)
_NEURALOPERATORS = re.compile(r"(in|out)_normalizer")
_NEURALOPERATOR_EPS = 1e-7  # added to the deviation, and not in its state dict
_LI_EPS = 1e-5
_DEEPEST = 8


@dataclass(frozen=True)
class Standardiser:
    """(x - mean) / std on (sample, channel, *space). The numbers keep the shape they came in."""

    name: str
    mean: NDArray[Any]
    std: NDArray[Any]

    @classmethod
    def fitted(cls, samples: NDArray[Any], *, per_point: bool) -> "Standardiser":
        """Per channel as neuraloperator does it, or per point as Li et al.'s scripts do."""
        axes = (0,) if per_point else (0, *range(2, samples.ndim))
        mean = samples.mean(axes, np.float64)
        std = samples.std(axes, np.float64, ddof=int(samples.size > mean.size))
        name = "the train split, " + ("at each point" if per_point else "per channel")
        return cls(name, mean, std + _LI_EPS * per_point)

    def encode(self, fields: NDArray[Any]) -> NDArray[Any]:
        """A constant is only shifted."""
        mean, std = self._for(fields)
        return ((fields - mean) / np.where(std == 0, 1, std)).astype(fields.dtype)

    def decode(self, fields: NDArray[Any]) -> NDArray[Any]:
        mean, std = self._for(fields)
        return fields * std + mean

    def shaped(self, channels: int, dimension: int) -> list[NDArray[Any]]:
        """Mean and deviation as (channel, *space), with one entry per axis or one per point."""
        try:
            both = np.broadcast_arrays(self.mean, self.std)
            return [_channels_first(values, channels, dimension) for values in both]
        except ValueError:
            raise InputError(
                f"the normalizer from {self.name} has the shape {self.mean.shape}, which does not "
                f"fit {channels} channels in {dimension}-D. Give the data that it was made for."
            ) from None

    def _for(self, fields: NDArray[Any]) -> list[NDArray[Any]]:
        mean, std = self.shaped(fields.shape[1], fields.ndim - 2)
        if mean[0].size > 1 and mean.shape != fields.shape[1:]:
            raise InputError(
                f"the normalizer from {self.name} is for a grid of {mean.shape[1:]}, so the model "
                f"does not run on {fields.shape[2:]}."
            )
        return [mean, std]


@dataclass(frozen=True)
class SavedNormalizers:
    sides: dict[str, Standardiser] = field(default_factory=dict)  # of "input" and "target"
    unread: tuple[str, ...] = ()  # the names of what may be one, of an unknown side or kind


def is_statistic(key: str) -> bool:
    return bool(_STATISTIC.search(key.rpartition(".")[2])) and not _NOT_OF_DATA.search(key)


def saved_normalizers(saved: Any) -> SavedNormalizers:
    """A mean and a deviation under one name, such as y_mean and y_std, or out_normalizer.mean."""
    groups: dict[str, dict[str, NDArray[Any]]] = defaultdict(dict)
    for key, values in _statistics(saved, "", set()):
        word = list(_STATISTIC.finditer(key))[-1]
        name = key[: word.start()] + "*" + key[word.end() :]
        groups[name][_WORDS.get(word[0].lower(), word[0].lower())] = values
    sides: dict[str, Standardiser] = {}
    unread = []
    for name, group in groups.items():
        side = _side(name)
        whole = {"mean", "std"} <= set(group)
        if whole and side:
            eps = group.get("eps", _NEURALOPERATOR_EPS * bool(_NEURALOPERATORS.search(name)))
            found = Standardiser(f"the file's {name}", group["mean"], group["std"] + eps)
            first = sides.setdefault(side, found)
            if not np.array_equal(first.mean, found.mean):
                unread.append(name)
        elif whole or re.search("normali[sz]er", name) or (side and set(group) - {"eps"}):
            unread.append(name)
    return SavedNormalizers(sides, tuple(unread))


def _statistics(thing: Any, key: str, seen: set[int]) -> Iterator[tuple[str, NDArray[Any]]]:
    """Through dicts, and through the attributes of objects and modules."""
    values = numbers_of(thing) if is_statistic(key) else None
    if values is not None:
        yield key, values
        return
    entries = vars(thing) if isinstance(thing, StandIn | nn.Module) else thing
    if not isinstance(entries, dict) or id(entries) in seen or key.count(".") > _DEEPEST:
        return
    seen.add(id(entries))
    for name, value in entries.items():
        inner = key if name in ("_modules", "_buffers", "_parameters") else f"{key}.{name}"
        yield from _statistics(value, inner.lstrip("."), seen)


def _side(name: str) -> str | None:
    """By the last word that names one."""
    words = re.findall("[a-z]+", name.lower())
    return next((_SIDES[word] for word in reversed(words) if word in _SIDES), None)


def _channels_first(values: NDArray[Any], channels: int, dimension: int) -> NDArray[Any]:
    values = values.squeeze()
    if values.size in (1, channels):
        return np.broadcast_to(values.ravel(), channels).reshape(channels, *[1] * dimension)
    if channels == 1:
        values = values[None]
    elif values.shape[-1] == channels != values.shape[0]:
        values = np.moveaxis(values, -1, 0)
    if values.ndim != 1 + dimension or len(values) != channels:
        raise ValueError
    return values
