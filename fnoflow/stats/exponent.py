"""The exponent b of a power law, mean y = A k^b, in data that may hold negative y.

A gap within its noise can be negative, and a fit of logarithms would have to drop just those
runs. The quasi-Poisson fit keeps them: it solves sum_i (y_i - A k_i^b) (1, log k_i) = 0.
Without A, that is one equation,

    S(b) = sum_i y_i (log k_i - m(b)) = 0,    m(b) = sum_i k_i^b log k_i / sum_i k_i^b.

The interval holds every b whose S(b) is within t bootstrap standard errors of 0, as in Fieller's
interval for a ratio. It is unbounded when the mean of y cannot be told from 0.
"""

import numpy as np
from scipy import optimize

from fnoflow.stats.bootstrap import Resamples
from fnoflow.stats.cells import Row
from fnoflow.stats.correlation import Array, scaled, why_undefined
from fnoflow.stats.groups import membership
from fnoflow.stats.intervals import student

STEEPEST = 30.0  # an exponent past this counts as infinite


def fit_exponent(
    k: Array, gap: Array, factor: Array, resamples: Resamples | None, confidence: float
) -> Row:
    """`value, low, high, note` of the exponent of k (run,) in y = gap x factor (run,)."""
    if note := why_undefined(k, "k_max"):
        return {"note": note}
    if not np.isfinite(gap).all() or not np.isfinite(factor).all():
        return {"note": "the gap or the norms are missing or not finite in some runs"}
    factor, log_k = scaled(factor), np.log(k) - np.log(k).mean()
    levels, level = np.unique(log_k, return_inverse=True)

    def score(b: float, total: Array, moment: Array, counts: Array) -> Array:
        power = np.exp(b * levels)
        return moment - total * ((power * levels) @ counts) / (power @ counts)

    observed = (factor @ gap, (factor * log_k) @ gap, np.bincount(level).astype(float))
    if not score(-STEEPEST, *observed) > 0 > score(STEEPEST, *observed):
        return {"note": "no power law fits, as too many gaps are not positive"}
    value = optimize.brentq(score, -STEEPEST, STEEPEST, args=observed)
    if resamples is None:
        return {"value": value}

    drawn = resamples.counts * resamples.gaps
    redrawn = (factor @ drawn, (factor * log_k) @ drawn, membership(level) @ resamples.counts)
    # Residuals are smaller than errors by the two fitted parameters.
    t = student(len(k), confidence) * np.sqrt(len(k) / (len(k) - 2))

    def excess(b: float) -> float:
        return float(abs(score(b, *observed)) - t * score(b, *redrawn).std())

    def end(limit: float) -> float:
        if excess(limit) <= 0:
            return limit * np.inf
        return value if excess(value) >= 0 else optimize.brentq(excess, value, limit)

    low, high = end(-STEEPEST), end(STEEPEST)
    note = "" if np.isfinite([low, high]).all() else "the gaps are too noisy to bound the exponent"
    return {"value": value, "low": low, "high": high, "note": note}
