"""Tables 2 and 3 beside their controls.

The tables correlate gap / prod ||R_i|| with k_max^(D/p*). The divisor grows with k_max just by
having more entries, so r can be large whatever the gap or the training did. Each control removes
one ingredient, and the fitted exponent tests what r cannot: the power itself.
"""

from dataclasses import replace

import numpy as np

from fnoflow.formats.experiment import Experiment
from fnoflow.formats.statistics import CONDITIONAL, Statistic, StatisticRow
from fnoflow.stats import bootstrap
from fnoflow.stats.cells import MeasureColumns
from fnoflow.stats.chance import Chance
from fnoflow.stats.correlation import (
    Array,
    grid,
    mode_factor,
    numeric_setting,
    on_grid,
    over,
    pearson_or_why,
    scaled,
)
from fnoflow.stats.exponent import fit_exponent
from fnoflow.stats.intervals import CorrelationEstimate
from fnoflow.stats.ranking import minus_best

# What each table correlates with k_max^(D/p*), as its notes call it.
_QUOTIENTS = {
    Statistic.TABLE: "the gap over the norms",
    Statistic.TABLE_CONSTANT_GAP: "the product of the norms",
    Statistic.TABLE_INITIAL_NORMS: "the gap over the initial norms",
    Statistic.TABLE_RAW_GAP: "the gap",
}


def scaling(experiment: Experiment, gap: Array, chance: Chance) -> list[StatisticRow]:
    """The rows whose measure is `scaling`, for one gap (run,)."""
    p, q = grid(experiment)
    cells = MeasureColumns(
        measure=np.full(len(p), "scaling"),
        p=p,
        q=q,
        baseline=np.full(len(p), False),
        values=mode_factor(experiment),
    )
    trained = on_grid(experiment, "spectral_product")
    initial = on_grid(experiment, "initial_spectral_product")

    table, rows = _table(Statistic.TABLE, cells, gap, trained, chance)
    _, constant_rows = _table(
        Statistic.TABLE_CONSTANT_GAP, cells, np.ones_like(gap), trained, _with_unit_gaps(chance)
    )
    untrained, untrained_rows = _table(Statistic.TABLE_INITIAL_NORMS, cells, gap, initial, chance)
    _, raw_rows = _table(Statistic.TABLE_RAW_GAP, cells, gap, np.ones_like(trained), chance)
    rows += constant_rows + untrained_rows + raw_rows

    defined = np.isfinite(table.value)
    if defined.any():
        rows += minus_best(Statistic.TABLE_MINUS_BEST, cells[defined], table[defined])
        rows += _shuffled(cells[defined], gap, trained[:, defined], chance)
    both = defined & np.isfinite(untrained.value)
    if both.any():
        lead, low, high = table[both].minus(untrained[both])
        rows += cells[both].rows(
            Statistic.TABLE_MINUS_INITIAL_NORMS, lead, low=low, high=high, note=table.note
        )
    return rows + _exponents(experiment, cells, gap, trained, chance)


def _table(
    statistic: Statistic, cells: MeasureColumns, gap: Array, norms: Array, chance: Chance
) -> tuple[CorrelationEstimate, list[StatisticRow]]:
    """Pearson's r of k_max^(D/p*) with gap (run,) / norms (run, cell)."""
    r, notes = pearson_or_why(cells.values, over(gap, norms), "k_max^(D/p*)", _QUOTIENTS[statistic])
    resamples = chance.resamples
    draws = None
    if resamples is not None:
        defined = np.isfinite(r)
        x = cells.values[:, defined]
        factor = 1 / norms[:, defined]
        draws = np.full((len(cells), resamples.counts.shape[1]), np.nan)
        draws[defined] = bootstrap.pearson(x, resamples.gaps, resamples.counts, factor)
    estimate = chance.estimate("pearson", r, draws)
    low, high = estimate.interval()
    notes = [note or estimate.note for note in notes]
    return estimate, cells.rows(statistic, r, low=low, high=high, note=notes)


def _with_unit_gaps(chance: Chance) -> Chance:
    if chance.resamples is None:
        return chance
    ones = np.ones_like(chance.resamples.gaps)
    return replace(chance, resamples=replace(chance.resamples, gaps=ones))


def _shuffled(
    cells: MeasureColumns, gap: Array, norms: Array, chance: Chance
) -> list[StatisticRow]:
    """The table's r with the gaps shuffled and the norms in place, and the test against that.

    The numerator of r is sum_i c_i gap_i, with c = (x - mean x) / norms. It exceeds its mean over
    shuffles just if c correlates with the gap. The test is of that correlation: shuffles take the
    samples as given, and so mistake the luck that runs share for an effect.
    """
    shuffles = chance.shuffles(len(gap))
    if shuffles is None:
        return []
    shuffled = bootstrap.pearson(cells.values, gap[shuffles], np.ones(shuffles.shape), 1 / norms)
    tails = [(1 - chance.confidence) / 2, (1 + chance.confidence) / 2]
    low, high = np.quantile(shuffled, tails, axis=1)
    x = scaled(cells.values)
    c = (x - x.mean(axis=0)) * scaled(1 / norms)
    (r,) = bootstrap.pearson(c, gap[:, None], np.ones((len(gap), 1))).T
    resamples = chance.resamples
    draws = bootstrap.pearson(c, resamples.gaps, resamples.counts) if resamples else None
    estimate = chance.estimate("pearson", r, draws)
    p_note = estimate.note or chance.p_note
    return [
        *cells.rows(
            Statistic.TABLE_SHUFFLED_GAP,
            shuffled.mean(axis=1),
            low=low,
            high=high,
            note=CONDITIONAL,
        ),
        *cells.rows(Statistic.TABLE_SHUFFLED_P, estimate.p_values(), note=p_note),
    ]


def _exponents(
    experiment: Experiment, cells: MeasureColumns, gap: Array, norms: Array, chance: Chance
) -> list[StatisticRow]:
    """The fitted powers of k_max in the gap and in gap / norms, and the predicted one, D/p*."""
    k_max = numeric_setting(experiment, "bins")
    depth = numeric_setting(experiment, "depth")
    ones = np.ones_like(gap)
    fit = fit_exponent(k_max, gap, ones, chance.resamples, chance.confidence)
    rows = [StatisticRow("scaling", Statistic.GAP_EXPONENT, **fit._asdict())]
    if np.ptp(depth) != 0:
        note = "the runs differ in depth, so no one exponent is predicted"
        rows += cells.rows(Statistic.EXPONENT, note=note)
        return rows + cells.rows(Statistic.PREDICTED_EXPONENT, note=note)
    for cell, factor in enumerate(over(ones, norms).T):
        fit = fit_exponent(k_max, gap, factor, chance.resamples, chance.confidence)
        rows += cells[[cell]].rows(Statistic.EXPONENT, **fit._asdict())
    predicted = depth[0] * (1 - 1 / cells.p)
    return rows + cells.rows(Statistic.PREDICTED_EXPONENT, predicted)
