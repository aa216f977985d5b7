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
_SCALING = re.compile(r"(?<![a-z])(scale|scaler|shift|stats|var)(?![a-z])", re.IGNORECASE)
_NOT_OF_DATA = re.compile(r"loss|err|running|squared|metric|optim|sched", re.IGNORECASE)
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_NEURALOPERATORS = re.compile(r"(in|out)_normalizer")
NEURALOPERATOR_EPS = 1e-7  # added to the deviation, and not in its state dict
_LI_EPS = 1e-5
_DEEPEST = 8


@dataclass(frozen=True)
class Standardiser:
    """(x - mean) / std on (sample, channel, *space). The numbers keep the shape they came in."""

    name: str
    mean: NDArray[Any]
    std: NDArray[Any]

    @classmethod
    def fitted(cls, samples: NDArray[Any], eps: float | None, *, per_point: bool) -> "Standardiser":
        """eps: Added to the deviation. By default nothing, or per point what Li et al. add."""
        eps = _LI_EPS * per_point if eps is None else eps
        axes = (0,) if per_point else (0, *range(2, samples.ndim))
        mean = samples.mean(axes, np.float64)
        std = samples.std(axes, np.float64, ddof=int(samples.size > mean.size))
        name = "the train split, " + ("at each point" if per_point else "per channel")
        added = f", with {eps:g} added to the deviation" if eps else ""
        return cls(name + added, mean, std + eps)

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
    unread = []
    for key, values in _numbers(saved, "", set()):
        if is_statistic(key):
            word = list(_STATISTIC.finditer(key))[-1]
            name = key[: word.start()] + "*" + key[word.end() :]
            groups[name][_WORDS.get(word[0].lower(), word[0].lower())] = values
        elif _side(key):
            unread.append(key)
    sides: dict[str, Standardiser] = {}
    for name, group in groups.items():
        side = _side(name)
        whole = {"mean", "std"} <= set(group)
        if whole and side:
            eps = group.get("eps", NEURALOPERATOR_EPS * bool(_NEURALOPERATORS.search(name)))
            found = Standardiser(f"the file's {name}", group["mean"], group["std"] + eps)
            first = sides.setdefault(side, found)
            if not np.array_equal(first.mean, found.mean):
                unread.append(name)
        elif _may_be_one(name, set(group)):
            unread.append(name)
    return SavedNormalizers(sides, tuple(unread))


def _may_be_one(name: str, words: set[str]) -> bool:
    """A min or a max alone is more often a setting, such as max_epochs."""
    if _side(name) or re.search("normali[sz]er", name):
        return words != {"eps"}
    return bool(words & {"mean", "std"}) or words >= {"min", "max"}


def _numbers(thing: Any, key: str, seen: set[Any]) -> Iterator[tuple[str, NDArray[Any]]]:
    """Those named as a statistic or a scale, in dicts, lists, objects and modules."""
    last = key.rpartition(".")[2]
    named = is_statistic(key) or (_SCALING.search(last) and not _NOT_OF_DATA.search(key))
    values = _as_array(thing) if named else None
    if values is not None:
        yield key, values
        return
    visit = (id(thing), _side(key))  # one normalizer may serve both sides
    if visit in seen or key.count(".") + key.count("[") > _DEEPEST:
        return
    seen.add(visit)
    if isinstance(thing, list | tuple):
        for i, item in enumerate(thing):
            yield from _numbers(item, f"{key}[{i}]", seen)
    entries = vars(thing) if isinstance(thing, StandIn | nn.Module) else thing
    for name, value in entries.items() if isinstance(entries, dict) else ():
        spaced = _CAMEL.sub("_", str(name))
        inner = key if name in ("_modules", "_buffers", "_parameters") else f"{key}.{spaced}"
        yield from _numbers(value, inner.lstrip("."), seen)


def _as_array(thing: Any) -> NDArray[Any] | None:
    """A list is one number for each channel."""
    if not isinstance(thing, list | tuple):
        return numbers_of(thing)
    parts = [part for part in map(numbers_of, thing) if part is not None and part.size == 1]
    return np.concatenate(parts, axis=None) if 0 < len(parts) == len(thing) else None


def _side(name: str) -> str | None:
    """By the last word that names one. u0 is no such word: it is more often the input."""
    words = re.findall("[a-z0-9]+", name.lower())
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
