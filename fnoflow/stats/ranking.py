"""Which cell and which measure predict the gap best, and whether the lead is real."""

import numpy as np

from fnoflow.stats.cells import BASELINES, Cells, Row
from fnoflow.stats.groups import Indices
from fnoflow.stats.intervals import Estimate


def minus_best(name: str, cells: Cells, estimate: Estimate) -> list[Row]:
    """Each cell of one measure minus its best cell."""
    best = estimate.value.argmax()
    low, high = (bound[:, best] for bound in estimate.differences(estimate))
    if estimate.draws is not None:
        low[best] = high[best] = 0
    difference = estimate.value - estimate.value[best]
    return cells.rows(f"{name}_minus_best", difference, low=low, high=high)


def ranking(cells: Cells, estimate: Estimate, caveat: str) -> list[Row]:
    """Each measure at its best cell: alone, against the best baseline and against the capacity.

    `caveat` is the note of the comparisons with the baselines.
    """
    name, rows = f"best_{estimate.coefficient}", []
    measures = cells.by_measure()
    capacity = measures.get("capacity")
    baselines = np.flatnonzero(np.isin(cells.measure, BASELINES))
    for measure, own in measures.items():
        baseline = measure in BASELINES
        candidates = _either_sign(estimate, own) if baseline else estimate[own]
        best = cells[[own[candidates.value.argmax() % len(own)]]]
        low, high = candidates.best()
        rows += best.rows(
            name, candidates.value.max(), low=np.maximum(low, 0 if baseline else -1), high=high
        )
        if not baseline and len(baselines):
            rival = cells.measure[baselines[np.abs(estimate.value[baselines]).argmax()]]
            lead = _lead(candidates, _either_sign(estimate, baselines))
            lead["high"] = np.minimum(lead["high"], 1)  # r is at most 1, and |r| at least 0
            rows += best.rows(f"{name}_minus_baseline", **lead, detail=rival, note=caveat)
        elif not baseline:
            rows += best.rows(f"{name}_minus_baseline", note="no baseline varies over the runs")
        if capacity is not None and measure != "capacity":
            rows += best.rows(f"{name}_minus_capacity", **_lead(candidates, estimate[capacity]))
    return rows


def trend(cells: Cells, estimate: Estimate) -> list[Row]:
    """The least-squares slope of one measure's r along p = q, against 1 - 1/p in [0, 1]."""
    row = {"measure": cells.measure[0], "statistic": "pearson_trend"}
    diagonal = cells.p == cells.q
    if diagonal.sum() < 2:
        return [row | {"note": "fewer than two cells have p = q"}]
    position = 1 - 1 / cells.p[diagonal]
    position -= position.mean()
    value, low, high = estimate[diagonal].contrast(position[None] / (position @ position))
    return [row | {"value": value[0], "low": low[0], "high": high[0]}]


def _either_sign(estimate: Estimate, chosen: Indices) -> Estimate:
    """|r| is the better of r and -r, so the sign is one more choice that intervals allow for."""
    return estimate[np.tile(chosen, 2)].signed(np.repeat([1.0, -1.0], len(chosen)))


def _lead(ours: Estimate, theirs: Estimate) -> Row:
    low, high = ours.lead_over(theirs)
    return {"value": ours.value.max() - theirs.value.max(), "low": low, "high": high}
