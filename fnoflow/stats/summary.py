"""Every statistic of an experiment, as one long table. docs/statistics.md defines them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from fnoflow.formats.experiment import DEFAULT_BASELINES, Experiment
from fnoflow.formats.statistics import Statistic, StatisticRow
from fnoflow.stats import bootstrap, confounds
from fnoflow.stats.cells import Gap, MeasureColumns, cells_of, gap_of
from fnoflow.stats.chance import CHANGED_PAIRS, KENDALL_PAIRS, Chance, stream
from fnoflow.stats.changes import Change, changes_of, granulated, sign_errors
from fnoflow.stats.correlation import Array, standardised, why_undefined
from fnoflow.stats.groups import Indices, groups_of
from fnoflow.stats.intervals import CorrelationEstimate
from fnoflow.stats.noise import noise
from fnoflow.stats.ranking import minus_best, ranking, trend
from fnoflow.stats.scaling import scaling

COLUMNS = {
    "measure": str,
    "p": float,
    "q": float,
    "split": str,
    "loss": str,
    "statistic": str,
    "detail": str,
    "value": float,
    "low": float,
    "high": float,
    "runs": int,
    "note": str,
}
COEFFICIENTS = (Statistic.PEARSON, Statistic.SPEARMAN, Statistic.KENDALL)


@dataclass(frozen=True)
class _Controls:
    """What a measure is held against, whichever the gap."""

    groups: dict[Statistic, Indices]  # the runs that each statistic compares among themselves
    basis: Array
    changes: list[Change]
    caveat: str  # the note of every comparison with the baselines


def statistics(
    experiment: Experiment,
    *,
    resamples: int = 2000,
    permutations: int = 2000,
    confidence: float = 0.95,
    seed: int = 0,
) -> pd.DataFrame:
    """A row per measure, cell, gap and statistic. What is undefined is NaN, and `note` says why."""
    design = experiment.design
    runs = len(experiment.runs)
    if not runs:
        return pd.DataFrame(columns=list(COLUMNS)).astype(COLUMNS)
    cells = cells_of(experiment)
    controls = _controls(experiment, cells, seed)

    table = []
    for split, loss in experiment.gaps[["split", "loss"]].drop_duplicates().to_numpy():
        gap = gap_of(experiment, split, loss)
        if (split, loss) == (design.split, design.loss):
            chance = Chance.draw(
                gap,
                resamples=resamples,
                permutations=permutations,
                confidence=confidence,
                seed=seed,
            )
        else:
            chance = Chance(runs, confidence, seed)
        rows = noise(gap, chance) + _measures(cells, gap, controls, chance)
        if design.correlate == "scaling":
            rows += scaling(experiment, gap.values, chance)
        shared = {"split": split, "loss": loss, "runs": runs}
        table += [row._asdict() | shared | {"statistic": row.statistic.value} for row in rows]
    return pd.DataFrame(table, columns=list(COLUMNS)).astype(COLUMNS)


def _controls(experiment: Experiment, cells: MeasureColumns, seed: int) -> _Controls:
    varied = experiment.runs[experiment.design.varied]
    return _Controls(
        groups={
            Statistic.WITHIN_DECAY: groups_of(experiment.runs[["weight_decay"]]),
            Statistic.WITHIN_SETTINGS: groups_of(varied),
        },
        basis=confounds.settings_basis(varied),
        changes=changes_of(varied, stream(seed, CHANGED_PAIRS)),
        caveat=_caveat(cells, experiment.design.baselines),
    )


def _caveat(cells: MeasureColumns, baselines: list[str]) -> str:
    """A constant baseline is no rival, but one that could not be measured might have been."""
    complete = np.isfinite(cells.values).all(axis=0)
    unknown = set(baselines) - set(cells.measure[complete])
    if not unknown:
        return ""
    # The note must not depend on the order in which the design lists them.
    names = [name for name in DEFAULT_BASELINES if name in unknown]
    names += sorted(unknown - set(names))
    return f"not compared with {', '.join(names)}, which not every run has"


def _measures(
    cells: MeasureColumns, gap: Gap, controls: _Controls, chance: Chance
) -> list[StatisticRow]:
    no_gap = why_undefined(gap.values, "the gap")
    notes = np.array([no_gap or why_undefined(x, "the measure") for x in cells.values.T], dtype=str)
    rows = _undefined(cells, notes)
    cells = cells[notes == ""]
    if not len(cells):
        return rows

    values = _coefficients(cells.values, gap.values)
    draws = _replicates(cells.values, controls.groups, chance)
    for coefficient, value in values.items():
        estimate = chance.estimate(coefficient, value, draws.get(coefficient))
        rows += _correlations(cells, estimate, controls.caveat)
    for statistic, groups in controls.groups.items():
        rows += _within(statistic, cells, gap.values, groups, draws.get(statistic), chance)
    r, reasons = confounds.partial(cells, gap.values, controls.basis)
    rows += cells.rows(Statistic.PARTIAL_SPEARMAN, r, note=reasons)
    rows += granulated(cells, gap, controls.changes)
    falling = cells.baseline & (values[Statistic.KENDALL] < 0)
    direction = np.where(falling, -1.0, 1.0)
    return rows + sign_errors(cells, gap, controls.changes, direction)


def _undefined(cells: MeasureColumns, notes: np.ndarray) -> list[StatisticRow]:
    """Empty rows for the cells that have a note, and for the measures with no other cell."""
    undefined = notes != ""
    rows = []
    for coefficient in COEFFICIENTS:
        rows += cells[undefined].rows(coefficient, note=notes[undefined])
        best = Statistic(f"best_{coefficient}")
        for measure, own in cells.by_measure().items():
            if undefined[own].all():
                rows.append(StatisticRow(measure, best, note=str(notes[own[0]])))
    return rows


def _coefficients(x: Array, gap: Array) -> dict[Statistic, Array]:
    """Each coefficient (cell,) of x (run, cell) with the gap (run,)."""
    y = gap[:, None]
    ranks_x = stats.rankdata(x, axis=0)
    ranks_y = stats.rankdata(y, axis=0)
    taus = [stats.kendalltau(column, gap, method="asymptotic").statistic for column in x.T]
    return {
        Statistic.PEARSON: stats.pearsonr(standardised(x), standardised(y)).statistic,
        Statistic.SPEARMAN: stats.pearsonr(ranks_x, ranks_y).statistic,
        Statistic.KENDALL: np.array(taus),
    }


def _replicates(
    x: Array, groups: dict[Statistic, Indices], chance: Chance
) -> dict[Statistic, Array]:
    """Each coefficient, and the rank correlation within each grouping, as (cell, resample)."""
    resamples = chance.resamples
    if resamples is None:
        return {}
    overall, *within = bootstrap.spearman(x, resamples, list(groups.values()))
    return {
        Statistic.PEARSON: bootstrap.pearson(x, resamples.gaps, resamples.counts),
        Statistic.SPEARMAN: overall,
        Statistic.KENDALL: bootstrap.kendall(x, resamples, stream(chance.seed, KENDALL_PAIRS)),
        **dict(zip(groups, within, strict=True)),
    }


def _correlations(
    cells: MeasureColumns, estimate: CorrelationEstimate, caveat: str
) -> list[StatisticRow]:
    """One coefficient: in each cell, between the measures, and across each measure's grid."""
    coefficient = Statistic(estimate.coefficient)
    low, high = estimate.interval()
    rows = cells.rows(coefficient, estimate.value, low=low, high=high, note=estimate.note)
    rows += ranking(cells, estimate, caveat)
    for own in cells.by_measure().values():
        if np.isnan(cells.p[own[0]]):
            continue
        rows += minus_best(Statistic(f"{coefficient}_minus_best"), cells[own], estimate[own])
        if coefficient == Statistic.PEARSON:
            rows.append(trend(cells[own], estimate[own]))
    return rows


def _within(
    statistic: Statistic,
    cells: MeasureColumns,
    gap: Array,
    groups: Indices,
    draws: Array | None,
    chance: Chance,
) -> list[StatisticRow]:
    """The rank correlation within groups, and its p-value. Both allow for a measure's grid."""
    r, notes = confounds.within(cells, gap, groups)
    estimate = chance.estimate("spearman", r, draws, groups=int(groups.max()) + 1)
    low, high, p = np.empty((3, len(cells)))
    for own in cells.by_measure().values():
        low[own], high[own] = estimate[own].interval(simultaneous=True)
        p[own] = estimate[own].p_values(either_sign=cells.baseline[own[0]])
    notes = [note or estimate.note for note in notes]
    rows = cells.rows(statistic, r, low=low, high=high, note=notes)
    if chance.permutations:
        notes = [note or chance.p_note for note in notes]
        rows += cells.rows(Statistic(f"{statistic}_p"), p, note=notes)
    return rows
