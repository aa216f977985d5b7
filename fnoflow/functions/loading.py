"""Data sets, models and experiments, from their files or as they already are."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from fnoflow.errors import InputError
from fnoflow.formats.dataset import Dataset, read_dataset
from fnoflow.formats.tables import read_table
from fnoflow.importers.checkpoints.load import load_weights

if TYPE_CHECKING:
    from fnoflow.learning.model import FNO


def load_dataset(source: str | Path | Dataset) -> Dataset:
    """A data set that `fnoflow generate`, `fnoflow import` or a study wrote.

    Its inputs `a` and targets `u` are arrays (sample, channel, *space). `split` says of each sample
    whether it is in "train", "test" or "holdout".

    >>> data = fnoflow.load_dataset("data.nc")
    >>> data.a.shape
    (40, 1, 32)
    >>> data.u[data.split == "test"].shape
    (8, 1, 32)
    """
    if isinstance(source, Dataset):
        return source.checked("data")
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"data is a {type(source).__name__}. Give a data set's path, or what "
            "fnoflow.load_dataset returned."
        )
    return read_dataset(Path(source).expanduser())


def load_model(source: Any) -> "FNO":
    """An `FNO` on the CPU, ready to predict or to be trained further.

    source: the path of a model.nc or of a whole saved `FNO`, or a model to copy.

    >>> model = fnoflow.load_model("model.nc")
    >>> model(fnoflow.load_dataset("data.nc").a[:3]).shape
    torch.Size([3, 1, 32])
    """
    from fnoflow.learning.model import FNO

    return FNO.from_weights(load_weights(source))


def load_experiment(
    folder: str | Path, *, p: float | None = None, q: float | None = None
) -> pd.DataFrame:
    """A row for each run that converged: the columns of runs.csv, and one for each measure.

    folder: results/experiments/NAME, of a study that has run.
    p, q: a cell of the experiment's grid, to add the measures that depend on one.

    >>> runs = fnoflow.load_experiment("results/experiments/random", p=2, q=2)
    >>> runs[["weight_decay", "gap", "capacity", "operator_product"]].shape
    (3, 4)
    """
    folder = Path(folder).expanduser()
    if not (folder / "runs.csv").is_file():
        others = [str(path.parent) for path in sorted(folder.glob("**/experiments/*/runs.csv"))]
        hint = f"Did you mean {' or '.join(others)}?" if others else "Run the study first."
        raise InputError(f"{folder} is not an experiment's folder: it has no runs.csv. {hint}")
    runs = read_table(folder / "runs.csv")
    measures = read_table(folder / "measures.csv")
    chosen = measures["p"].isna()
    if (p, q) != (None, None):
        in_cell = (measures["p"] == float(p or 0)) & (measures["q"] == float(q or 0))
        if len(runs) and not in_cell.any():
            ps, qs = (measures[axis].dropna().unique().tolist() for axis in "pq")
            raise InputError(f"p is {p} and q is {q}. Give a p out of {ps}, and a q out of {qs}.")
        chosen |= in_cell
    # A baseline such as weight_decay is a column already.
    chosen &= ~measures["measure"].isin(runs.columns)
    columns = measures[chosen].pivot(index="run", columns="measure", values="value")
    return runs.join(columns, on="run").rename_axis(columns=None)
