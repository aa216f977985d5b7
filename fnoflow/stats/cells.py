"""An experiment as arrays: the measures (run, cell), the gaps (run,), and rows of results."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fnoflow.formats.experiment import Experiment
from fnoflow.stats.correlation import Array, gap_column
from fnoflow.stats.groups import Indices

Row = dict[str, Any]

# A capacity must rise with the gap. A baseline may predict it in either direction.
BASELINES = ("weight_decay", "modes", "train_loss", "parameters")


@dataclass(frozen=True)
class Cells:
    """A column of `values` (run, cell) for each measure and (p, q)."""

    measure: np.ndarray
    p: Array
    q: Array
    values: Array

    def __len__(self) -> int:
        return len(self.measure)

    def __getitem__(self, chosen: Any) -> "Cells":
        return Cells(self.measure[chosen], self.p[chosen], self.q[chosen], self.values[:, chosen])

    def by_measure(self) -> dict[str, Indices]:
        return {name: np.flatnonzero(self.measure == name) for name in dict.fromkeys(self.measure)}

    def rows(self, statistic: str, value: Any = np.nan, **columns: Any) -> list[Row]:
        """A row per cell. Each argument is one entry for all cells, or one for each."""
        columns |= {"measure": self.measure, "p": self.p, "q": self.q, "value": value}
        entries = (np.broadcast_to(column, len(self)).tolist() for column in columns.values())
        return [
            dict(zip(columns, row, strict=True), statistic=statistic)
            for row in zip(*entries, strict=True)
        ]


@dataclass(frozen=True)
class Gap:
    """One split's and one loss's gaps."""

    split: str
    loss: str
    values: Array  # (run,)
    standard_error: Array  # (run,), NaN if unknown
    losses: Array | None  # (run, sample): each sample's loss on the split, if stored


def cells_of(experiment: Experiment) -> Cells:
    """The measures in the order of their table, with NaN where a run lacks one."""
    long = experiment.measures.astype({"p": float, "q": float, "value": float})
    keys = ["measure", "p", "q"]
    cell = long.groupby(keys, sort=False, dropna=False).ngroup().to_numpy()
    labels = long.iloc[np.unique(cell, return_index=True)[1]]
    run = pd.Index(experiment.runs["run"]).get_indexer(long["run"])
    values = np.full((len(experiment.runs), len(labels)), np.nan)
    values[run[run >= 0], cell[run >= 0]] = long["value"].to_numpy()[run >= 0]
    measure, p, q = (labels[key].to_numpy() for key in keys)
    return Cells(measure, p, q, values)


def gap_of(experiment: Experiment, split: str, loss: str) -> Gap:
    samples, losses = experiment.samples, None
    if loss in samples and (chosen := samples["split"].values == split).any():
        stored = samples[loss].sel(run=experiment.runs["run"].to_numpy())
        losses = stored.transpose("run", "sample").values[:, chosen].astype(float)
    values, errors = (gap_column(experiment, split, loss, c) for c in ("gap", "standard_error"))
    return Gap(split, loss, values, errors, losses)
