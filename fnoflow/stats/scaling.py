"""Tables 2 and 3 beside their controls.

The tables correlate gap / prod ||R_i|| with k_max^(D/p*). The divisor grows with k_max just by
having more entries, so r can be large whatever the gap or the training did. Each control removes
one ingredient, and the fitted exponent tests what r cannot: the power itself.
"""

from dataclasses import replace

import numpy as np

from fnoflow.formats.experiment import Experiment
from fnoflow.stats import bootstrap
from fnoflow.stats.bootstrap import Resamples
from fnoflow.stats.cells import Cells, Row
from fnoflow.stats.confounds import max_t
from fnoflow.stats.correlation import (
    ROUNDING,
    Array,
    grid,
    mode_factor,
    on_grid,
    over,
    pearson_or_why,
)
from fnoflow.stats.exponent import fit_exponent
from fnoflow.stats.groups import Indices
from fnoflow.stats.intervals import Estimate
from fnoflow.stats.ranking import minus_best


def scaling(
    experiment: Experiment,
    gap: Array,
    resamples: Resamples | None,
    shuffles: Indices | None,
    confidence: float,
) -> list[Row]:
    """`shuffles` (run, permutation) are permutations of all the runs."""
    p, q = grid(experiment)
    cells = Cells(np.full(len(p), "scaling"), p, q, mode_factor(experiment))
    ones = np.ones_like(gap)
    trained = on_grid(experiment, "spectral_product")
    initial = on_grid(experiment, "initial_spectral_product")
    constant = resamples and replace(resamples, gaps=np.ones_like(resamples.gaps))
    variants = {
        "table": ("the gap over the norms", gap, trained, resamples),
        "table_constant_gap": ("the product of the norms", ones, trained, constant),
        "table_initial_norms": ("the gap over the initial norms", gap, initial, resamples),
        "table_raw_gap": ("the gap", gap, np.ones_like(trained), resamples),
    }
    rows, estimates = [], {}
    for statistic, (name, numerator, norms, drawn) in variants.items():
        r, notes = pearson_or_why(cells.values, over(numerator, norms), "k_max^(D/p*)", name)
        defined, draws = np.isfinite(r), None
        if drawn is not None:
            draws = np.full((len(cells), drawn.counts.shape[1]), np.nan)
            x, factor = cells.values[:, defined], 1 / norms[:, defined]
            draws[defined] = bootstrap.pearson(x, drawn.gaps, drawn.counts, factor)
        estimates[statistic] = Estimate("pearson", r, draws, len(gap), confidence)
        low, high = estimates[statistic].interval()
        rows += cells.rows(statistic, r, low=low, high=high, note=notes)

    table, untrained = estimates["table"], estimates["table_initial_norms"]
    if (defined := np.isfinite(table.value)).any():
        rows += minus_best("table", cells[defined], table[defined])
        if shuffles is not None:
            rows += _shuffled(cells[defined], gap, 1 / trained[:, defined], shuffles, confidence)
    if (both := defined & np.isfinite(untrained.value)).any():
        lead, low, high = table[both].minus(untrained[both])
        rows += cells[both].rows("table_minus_initial_norms", lead, low=low, high=high)
    return rows + _exponents(experiment, cells, gap, over(ones, trained), resamples, confidence)


def _shuffled(
    cells: Cells, gap: Array, factor: Array, shuffles: Indices, confidence: float
) -> list[Row]:
    gaps = np.column_stack([gap, gap[shuffles]])
    r = bootstrap.pearson(cells.values, gaps, np.ones_like(gaps), factor)
    low, high = np.quantile(r[:, 1:], [(1 - confidence) / 2, (1 + confidence) / 2], axis=1)
    # The norms give each cell its own r under shuffling, so cells compete on a common scale.
    spread = np.maximum(r.std(axis=1, keepdims=True), np.sqrt(ROUNDING))
    p = max_t((r - r.mean(axis=1, keepdims=True)) / spread)
    return [
        *cells.rows("table_shuffled_gap", r[:, 1:].mean(axis=1), low=low, high=high),
        *cells.rows("table_shuffled_p", p),
    ]


def _exponents(
    experiment: Experiment,
    cells: Cells,
    gap: Array,
    factors: Array,
    resamples: Resamples | None,
    confidence: float,
) -> list[Row]:
    k, depth = experiment.runs.reindex(columns=["bins", "depth"]).to_numpy(dtype=float).T
    raw = fit_exponent(k, gap, np.ones_like(gap), resamples, confidence)
    rows = [{"measure": "scaling", "statistic": "gap_exponent", **raw}]
    if np.ptp(depth) != 0:
        note = "the runs differ in depth, so no one exponent is predicted"
        return (
            rows + cells.rows("exponent", note=note) + cells.rows("predicted_exponent", note=note)
        )
    for cell, factor in enumerate(factors.T):
        fit = fit_exponent(k, gap, factor, resamples, confidence)
        rows += cells[[cell]].rows("exponent", **fit)
    return rows + cells.rows("predicted_exponent", depth[0] * (1 - 1 / cells.p))
