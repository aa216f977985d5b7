"""Every statistic of an experiment, as one long table. docs/statistics.md defines them.

Seeds repeat a setting, and are no evidence about other settings. So a statistic that compares runs
of different settings is resampled by setting, and any other by seed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from fnoflow.formats.arrays import Array, Indices
from fnoflow.formats.experiment import Experiment
from fnoflow.formats.statistics import COLUMNS, Statistic, StatisticRow
from fnoflow.stats import bootstrap
from fnoflow.stats.bootstrap import Resamples, student
from fnoflow.stats.controls import (
    Change,
    changes_of,
    granulated,
    partial_spearman,
    settings_basis,
    sign_errors,
    spearman_within,
)
from fnoflow.stats.correlation import standardised, why_undefined
from fnoflow.stats.gaps import Gap, Sharing, gap_of, groups_of
from fnoflow.stats.intervals import (
    CHANGED_PAIRS,
    CONDITIONAL,
    KENDALL_PAIRS,
    NEEDS_SAMPLES,
    CorrelationEstimate,
    Resampling,
    stream,
)
from fnoflow.stats.ranking import MeasureColumns, cells_of, minus_best, ranking, trend
from fnoflow.stats.scaling import scaling

COEFFICIENTS = (Statistic.PEARSON, Statistic.SPEARMAN, Statistic.KENDALL)
_gap_row = partial(StatisticRow, "gap")


@dataclass(frozen=True)
class _Controls:
    """What a measure is held against, whichever the gap."""

    groups: dict[Statistic, Indices]  # the runs that each statistic compares among themselves
    basis: Array
    changes: list[Change]
    caveat: str  # the note of every comparison with the baselines


class _Resamplings(NamedTuple):
    by_setting: Resampling
    by_seed: Resampling

    def within(self, groups: Indices, sharing: Sharing) -> Resampling:
        """The one for a statistic that compares the runs within each of `groups` (run,)."""
        return self.by_setting if sharing.crosses_settings(groups) else self.by_seed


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
        by_setting = Resampling(gap.sharing.setting, "distinct settings", confidence, seed)
        by_seed = Resampling(gap.sharing.start, "distinct runs", confidence, seed)
        if (split, loss) == (design.split, design.loss):
            by_setting = by_setting.drawn(gap, resamples, permutations)
            by_seed = by_seed.drawn(gap, resamples, permutations)
        rows = _noise(gap, by_seed)
        rows += _measures(cells, gap, controls, _Resamplings(by_setting, by_seed))
        if design.correlate == "scaling":
            rows += scaling(experiment, gap, by_setting)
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
        basis=settings_basis(varied),
        changes=changes_of(varied, stream(seed, CHANGED_PAIRS)),
        caveat=_caveat(cells, experiment.design.baselines),
    )


def _caveat(cells: MeasureColumns, baselines: list[str]) -> str:
    """A constant baseline is no rival, but one that could not be measured might have been."""
    complete = np.isfinite(cells.values).all(axis=0)
    unknown = ", ".join(sorted(set(baselines) - set(cells.measure[complete])))
    return f"not compared with {unknown}, which not every run has" if unknown else ""


def _measures(
    cells: MeasureColumns, gap: Gap, controls: _Controls, resamplings: _Resamplings
) -> list[StatisticRow]:
    no_gap = why_undefined(gap.values, "the gap")
    notes = np.array([no_gap or why_undefined(x, "the measure") for x in cells.values.T], dtype=str)
    rows = _undefined(cells, notes)
    cells = cells[notes == ""]
    if not len(cells):
        return rows

    one_group = np.zeros(len(gap.values), dtype=np.intp)
    resampling = resamplings.within(one_group, gap.sharing)
    values = _coefficients(cells.values, gap.values)
    replicates = _replicates(cells.values, one_group, resampling.seed)
    for coefficient, value in values.items():
        estimate = resampling.estimate(coefficient, value, replicates[coefficient])
        rows += _correlations(cells, estimate, controls.caveat)
    for statistic, groups in controls.groups.items():
        rows += _within(statistic, cells, gap, groups, resamplings.within(groups, gap.sharing))
    r, reasons = partial_spearman(cells, gap.values, controls.basis)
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
    x: Array, one_group: Indices, seed: int
) -> dict[Statistic, Callable[[Resamples], Array]]:
    """What gives each coefficient of x (run, cell) in every resample."""
    return {
        Statistic.PEARSON: lambda drawn: bootstrap.pearson(x, drawn.gaps, drawn.counts),
        Statistic.SPEARMAN: partial(bootstrap.spearman, x, one_group),
        Statistic.KENDALL: partial(bootstrap.kendall, x, stream(seed, KENDALL_PAIRS)),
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
    statistic: Statistic, cells: MeasureColumns, gap: Gap, groups: Indices, resampling: Resampling
) -> list[StatisticRow]:
    """The rank correlation within groups, and its p-value. Both allow for a measure's grid."""
    r, notes = spearman_within(cells, gap.values, groups)
    replicate = partial(bootstrap.spearman, cells.values, groups)
    estimate = resampling.estimate("spearman", r, replicate, groups=int(groups.max()) + 1)
    low, high, p = np.empty((3, len(cells)))
    for own in cells.by_measure().values():
        low[own], high[own] = estimate[own].interval(simultaneous=True)
        p[own] = estimate[own].p_values(either_sign=cells.baseline[own[0]])
    notes = [note or estimate.note for note in notes]
    rows = cells.rows(statistic, r, low=low, high=high, note=notes)
    if resampling.permutations:
        if gap.losses is None:
            notes = [note or CONDITIONAL for note in notes]
        rows += cells.rows(Statistic(f"{statistic}_p"), p, note=notes)
    return rows


def _noise(gap: Gap, resampling: Resampling) -> list[StatisticRow]:
    """How much of the gap, and of its differences between runs, is the luck of the samples."""
    if not np.isfinite(gap.values).all():
        return [_gap_row(Statistic.MEAN_GAP, note="the gap is missing or not finite in some runs")]
    return [
        _mean_gap(gap, resampling),
        *_against_error(gap, resampling.confidence),
        _noise_share(gap),
    ]


def _mean_gap(gap: Gap, resampling: Resampling) -> StatisticRow:
    """The mean over the runs, +- t bootstrap standard errors."""
    if gap.losses is None:
        resampling = resampling.withheld(NEEDS_SAMPLES)
    mean = gap.values.mean()
    resamples = resampling.resamples
    if resamples is None:
        return _gap_row(Statistic.MEAN_GAP, value=mean, note=resampling.note)
    means = np.mean(resamples.counts * resamples.gaps, axis=0)
    reach = student(resamples.units, resampling.confidence) * resamples.folded(means).std()
    return _gap_row(Statistic.MEAN_GAP, value=mean, low=mean - reach, high=mean + reach)


def _against_error(gap: Gap, confidence: float) -> list[StatisticRow]:
    """The median standard error s, and the share of runs with |gap| < z s."""
    if not np.isfinite(gap.standard_error).all():
        note = "the gap's standard error is unknown"
        return [
            _gap_row(Statistic.STANDARD_ERROR, note=note),
            _gap_row(Statistic.SHARE_WITHIN_NOISE, note=note),
        ]
    z = stats.norm.ppf((1 + confidence) / 2)
    runs = len(gap.values)
    lost = int(np.count_nonzero(np.abs(gap.values) < z * gap.standard_error))
    note = f"the gap is within its own noise in {lost} of {runs} runs" if 2 * lost > runs else ""
    return [
        _gap_row(Statistic.STANDARD_ERROR, value=np.median(gap.standard_error)),
        _gap_row(Statistic.SHARE_WITHIN_NOISE, value=lost / runs, note=note),
    ]


def _noise_share(gap: Gap) -> StatisticRow:
    """The variance of the gaps over runs that new samples would redraw, over all of it."""
    note = why_undefined(gap.values, "the gap")
    if note:
        return _gap_row(Statistic.NOISE_SHARE, note=note)
    if gap.losses is None or gap.losses.shape[1] < 2:
        note = "the losses of two or more single samples are needed"
        return _gap_row(Statistic.NOISE_SHARE, note=note)
    runs, samples = gap.losses.shape
    # What a sample costs every run alike moves no difference between runs.
    own = gap.losses - gap.losses.mean(axis=0)
    redrawn = own.var(axis=1, ddof=1).sum() / (runs - 1) / samples
    return _gap_row(Statistic.NOISE_SHARE, value=min(redrawn / gap.values.var(ddof=1), 1.0))
