"""An experiment as arrays: the measures (run, cell) and the gaps (run,)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fnoflow.formats.experiment import Experiment
from fnoflow.formats.statistics import Statistic, StatisticRow
from fnoflow.stats.correlation import Array, gaps_by_run
from fnoflow.stats.groups import Indices
from fnoflow.stats.sharing import Sharing, sharing_of


@dataclass(frozen=True)
class MeasureColumns:
    """A column of `values` (run, cell) for each measure and (p, q). The labels are (cell,)."""

    measure: np.ndarray
    p: Array
    q: Array
    baseline: NDArray[np.bool_]
    values: Array

    def __len__(self) -> int:
        return len(self.measure)

    def __getitem__(self, chosen: Any) -> "MeasureColumns":
        return MeasureColumns(
            measure=self.measure[chosen],
            p=self.p[chosen],
            q=self.q[chosen],
            baseline=self.baseline[chosen],
            values=self.values[:, chosen],
        )

    def by_measure(self) -> dict[str, Indices]:
        """The cells of each measure."""
        return {name: np.flatnonzero(self.measure == name) for name in dict.fromkeys(self.measure)}

    def rows(
        self, statistic: Statistic, value: ArrayLike = np.nan, **more: ArrayLike
    ) -> list[StatisticRow]:
        """A row per cell. `value` and each other field is one entry for all cells, or one each."""
        given = {"measure": self.measure, "p": self.p, "q": self.q, "value": value, **more}
        fields = {name: np.broadcast_to(entry, len(self)).tolist() for name, entry in given.items()}
        return [
            StatisticRow(statistic=statistic, **{name: fields[name][cell] for name in fields})
            for cell in range(len(self))
        ]


@dataclass(frozen=True)
class Gap:
    """One split's and one loss's gaps."""

    values: Array  # (run,)
    standard_error: Array  # (run,), NaN if unknown
    losses: Array | None  # (run, sample): each sample's loss on the split, if stored
    training: Array | None  # (run, sample): the same for the training samples
    sharing: Sharing


def cells_of(experiment: Experiment) -> MeasureColumns:
    """The measures in the order of their table, with NaN where a run lacks one."""
    table = experiment.measures.astype({"p": float, "q": float, "value": float})
    cell = table.groupby(["measure", "p", "q"], sort=False, dropna=False).ngroup().to_numpy()
    _, first_rows = np.unique(cell, return_index=True)
    labels = table.iloc[first_rows]
    run = pd.Index(experiment.runs["run"]).get_indexer(table["run"])
    listed = run >= 0
    values = np.full((len(experiment.runs), len(labels)), np.nan)
    values[run[listed], cell[listed]] = table["value"].to_numpy()[listed]
    return MeasureColumns(
        measure=labels["measure"].to_numpy(),
        p=labels["p"].to_numpy(),
        q=labels["q"].to_numpy(),
        baseline=labels["measure"].isin(experiment.design.baselines).to_numpy(),
        values=values,
    )


def gap_of(experiment: Experiment, split: str, loss: str) -> Gap:
    table = gaps_by_run(experiment, split, loss)
    return Gap(
        values=table["gap"].to_numpy(float),
        standard_error=table["standard_error"].to_numpy(float),
        losses=_losses(experiment, split, loss),
        training=_losses(experiment, "train", loss),
        sharing=sharing_of(experiment),
    )


def _losses(experiment: Experiment, split: str, loss: str) -> Array | None:
    samples = experiment.samples
    if loss not in samples:
        return None
    in_split = samples["split"].values == split
    if not in_split.any():
        return None
    stored = samples[loss].sel(run=experiment.runs["run"].to_numpy())
    return _filled(stored.transpose("run", "sample").values[:, in_split].astype(float))


def _filled(losses: Array) -> Array:
    """Losses (run, sample) without the NaN that stand for the samples that a run lacks.

    A run with n of the N samples gets mean + (loss - mean) N / n on those, and its mean elsewhere.
    Its mean then stays, and moves in a resample of all N as it would in one of its own n.
    """
    present = ~np.isnan(losses)
    if present.all():
        return losses
    counts = np.maximum(present.sum(axis=1, keepdims=True), 1)
    with np.errstate(invalid="ignore"):  # a relative error may be infinite
        mean = np.nansum(losses, axis=1, keepdims=True) / counts
        return mean + np.where(present, losses - mean, 0) * losses.shape[1] / counts
