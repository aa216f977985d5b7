"""The measures by name. Each is a module of `definitions`, which holds

DESCRIPTION             one line, for the report
BASELINE = True         only if it ignores the values of the weights
measure(subject)        or measure(subject, p, q): a number, or None if it lacks what it needs
"""

import importlib
import inspect
import itertools
import pkgutil
from collections.abc import Iterable, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from fnoflow.errors import InputError
from fnoflow.measures import definitions

if TYPE_CHECKING:
    from fnoflow.measures.subject import Subject


class Description(NamedTuple):
    description: str
    baseline: bool


def names() -> list[str]:
    """Every measure, in alphabetical order. Imports none of them."""
    return sorted(module.name for module in pkgutil.iter_modules(definitions.__path__))


def baselines() -> list[str]:
    return [name for name in names() if describe(name).baseline]


def describe(name: str) -> Description:
    module = _load(name)
    return Description(module.DESCRIPTION, getattr(module, "BASELINE", False))


def evaluate(
    subject: "Subject", names: Iterable[str], ps: Sequence[float], qs: Sequence[float]
) -> list[dict[str, Any]]:
    """Rows of measure, p, q and value; p and q are None where they play no part."""
    rows = []
    for name in names:
        measure = _load(name).measure
        on_grid = "p" in inspect.signature(measure).parameters
        for cell in itertools.product(ps, qs) if on_grid else [()]:
            value = measure(subject, *cell)
            if value is not None:
                p, q = cell or (None, None)
                rows.append({"measure": name, "p": p, "q": q, "value": float(value)})
    return rows


def _load(name: str) -> ModuleType:
    known = names()
    if name not in known:
        raise InputError(f"measure is {name!r}, which is unknown. Use one of {', '.join(known)}.")
    return importlib.import_module(f"{definitions.__name__}.{name}")
