"""What one model is, and how well it does."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fnoflow.formats.dataset import Dataset
from fnoflow.functions.loading import load_dataset
from fnoflow.importers.checkpoints.load import load_weights
from fnoflow.inspection.result import Inspection
from fnoflow.inspection.summary import exponents, summarise
from fnoflow.measures.norms import Norms
from fnoflow.settings import TABLE1_GRID


def capacity(weights: Any, p: float, q: float) -> float:
    """The paper's gamma_{p,q} = ||P|| ||Q|| prod_t ||(K_t, R_t)||, or with A_t in K_t's place.

    weights: a model, its file's path, or what `load_weights` returned.
    p, q: the exponents of the group norms, from 1 to infinity.

    A lift or projection of several matrices enters as the product of their norms.

    >>> model = fnoflow.FNO(modes=4, kernel=None, depth=1, width=1)
    >>> for weight in model.parameters():
    ...     _ = torch.nn.init.ones_(weight)
    >>> round(fnoflow.capacity(model, p=2, q=2), 6)  # sqrt(4 bins) sqrt(4 |1 + i|^2)
    5.656854
    """
    return Norms(load_weights(weights)).capacity(float(p), float(q))


def inspect(
    model: Any,
    data: str | Path | Dataset | None = None,
    *,
    p: float | Sequence[float] = TABLE1_GRID,
    q: float | Sequence[float] = TABLE1_GRID,
) -> Inspection:
    """What `fnoflow inspect` finds: the keys of its `--json` as attributes, tables as DataFrames.

    model: a model, or its file's path.
    data: a data set or its path, to add `errors`, `gaps` and `certificates`.
    p, q: the exponents at which norms, capacities and bounds are taken.

    >>> found = fnoflow.inspect("model.nc", "data.nc", p=[1, 2], q=2)
    >>> found.errors[["split", "samples"]]
         split  samples
    0    train       24
    1     test        8
    2  holdout        8
    >>> len(found.capacities)
    2
    """
    ps = exponents(p, "p")
    qs = exponents(q, "q")
    dataset = None if data is None else load_dataset(data)
    return Inspection(summarise(model, dataset, ps, qs))
