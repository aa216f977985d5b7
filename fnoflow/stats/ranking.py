"""Which cell and which measure predict the gap best."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fnoflow.formats.arrays import Array, Indices
from fnoflow.formats.experiment import Experiment
from fnoflow.formats.statistics import Statistic, StatisticRow
from fnoflow.stats.intervals import CorrelationEstimate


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


def minus_best(
    statistic: Statistic, cells: MeasureColumns, estimate: CorrelationEstimate
) -> list[StatisticRow]:
    """Each cell of one measure minus its best cell."""
    best = estimate.value.argmax()
    difference = estimate.value - estimate.value[best]
    low, high = estimate.differences(estimate)
    if estimate.draws is not None:
        low[best, best] = 0
        high[best, best] = 0
    return cells.rows(
        statistic, difference, low=low[:, best], high=high[:, best], note=estimate.note
    )


def ranking(
    cells: MeasureColumns, estimate: CorrelationEstimate, caveat: str
) -> list[StatisticRow]:
    """Each measure at its best cell: alone, against the best baseline and against the capacity.

    A baseline counts by |r|. `caveat` is the note of the comparisons with the baselines.
    """
    alone = Statistic(f"best_{estimate.coefficient}")
    minus_baseline = Statistic(f"{alone}_minus_baseline")
    minus_capacity = Statistic(f"{alone}_minus_capacity")
    measures = cells.by_measure()
    baselines = estimate[cells.baseline]
    rows = []
    for measure, own in measures.items():
        is_baseline = cells.baseline[own[0]]
        candidates = estimate[own].either_sign() if is_baseline else estimate[own]
        best = cells[[own[candidates.value.argmax() % len(own)]]]
        low, high = candidates.best()
        if is_baseline:
            low = np.maximum(low, 0)
        rows += best.rows(alone, candidates.value.max(), low=low, high=high, note=estimate.note)

        if not is_baseline and cells.baseline.any():
            rival = cells.measure[cells.baseline][np.abs(baselines.value).argmax()]
            lead, low, high = candidates.lead_over(baselines.either_sign())
            high = np.minimum(high, 1)  # r is at most 1, and |r| at least 0
            note = caveat or estimate.note
            rows += best.rows(minus_baseline, lead, low=low, high=high, detail=rival, note=note)
        elif not is_baseline:
            rows += best.rows(minus_baseline, note="no baseline varies over the runs")

        if "capacity" in measures and measure != "capacity":
            lead, low, high = candidates.lead_over(estimate[measures["capacity"]])
            rows += best.rows(minus_capacity, lead, low=low, high=high, note=estimate.note)
    return rows


def trend(cells: MeasureColumns, estimate: CorrelationEstimate) -> StatisticRow:
    """The least-squares slope of one measure's r along p = q, against 1 - 1/p in [0, 1]."""
    row = StatisticRow(cells.measure[0], Statistic.PEARSON_TREND)
    diagonal = cells.p == cells.q
    if diagonal.sum() < 2:
        return row._replace(note="fewer than two cells have p = q")
    position = 1 - 1 / cells.p[diagonal]
    position -= position.mean()
    weights = position / (position @ position)
    slope, low, high = estimate[diagonal].contrast(weights[None])
    return row._replace(value=slope[0], low=low[0], high=high[0], note=estimate.note)
