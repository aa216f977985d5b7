"""The gap's estimate on a data set: by the symmetry that the user states, or by its equation's."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from fnoflow.equations import catalogue
from fnoflow.formats.dataset import Dataset
from fnoflow.formats.outcome import Errors
from fnoflow.formats.symmetry import Symmetry
from fnoflow.measures.estimate import Estimate, Stated, symmetry_gap


def estimate_on(
    data: Dataset,
    predict: Callable[[Any], Any],
    stated: Stated | Sequence[Stated] | None = None,
    errors: Errors | None = None,
) -> Estimate:
    """Only the train split is read. The model's `errors` on `data` save one pass over it."""
    a, u = data.part("train")
    squared = None if errors is None else errors.of("train", "squared")
    symmetries = declared_symmetries(data) if stated is None else stated
    return symmetry_gap(predict, a, u, symmetries, squared=squared, declared=stated is None)


def declared_symmetries(data: Dataset) -> list[Symmetry]:
    """Those of the equation that made the data, less the plain shifts, which reveal nothing."""
    settings = json.loads(data.notes.get("settings", "{}"))
    kind = catalogue.known().get(settings.get("equation"))
    if kind is None:
        return []
    equation = kind.among(settings)
    if equation.grid != data.grid:
        return []
    return [
        one for one in equation.symmetries() if one.flips or one.transpose or -1 in one.input_signs
    ]
