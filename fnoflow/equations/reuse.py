"""Solved samples, taken from stored data sets.

A generated file carries two attributes for this. `solver` stands for the code and the settings that
turn an input into its target. `seal` is a hash of the samples, so that a file which was edited
afterwards passes nothing on.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from fnoflow.equations.equation import Array, Equation
from fnoflow.equations.sampling import batched
from fnoflow.errors import InputError
from fnoflow.formats.dataset import SPLITS, Dataset, read_dataset
from fnoflow.formats.digests import identifier
from fnoflow.formats.netcdf import read_header


def solver_of(equation: Equation, code: str) -> str:
    settings = {key: value for key, value in equation.changed().items() if key not in SPLITS}
    return identifier([equation.name(), code, settings])


def sealed(data: Dataset, solver: str) -> Dataset:
    return replace(data, notes=data.notes | {"solver": solver, "seal": digest(data.a, data.u)})


def stored_batches(equation: Equation, solver: str, file: Path) -> Iterator[tuple[Array, Array]]:
    """The inputs and targets in `file`, if it is whole, unedited and made by that solver."""
    try:
        if read_header(file).get("solver") != solver:
            return
        data = read_dataset(file)
    except (InputError, OSError):
        return
    if data.notes.get("seal") != digest(data.a, data.u):
        return
    for split in SPLITS:
        a, u = (batched(equation, np.asarray(part, np.float64)) for part in data.part(split))
        yield from zip(a, u, strict=True)


def digest(*arrays: np.ndarray) -> str:
    total = hashlib.sha256()
    for array in arrays:
        total.update(np.ascontiguousarray(array).data)
    return total.hexdigest()
