"""The exponent b of a power law, mean y = A k^b, in data that may hold negative y.

A gap within its noise can be negative, and a fit of logarithms would have to drop just those
runs. The quasi-Poisson fit keeps them: it solves sum_i (y_i - A k_i^b) (1, log k_i) = 0.
Without A, that is one equation,

    S(b) = sum_i y_i (log k_i - m(b)) = 0,    m(b) = sum_i k_i^b log k_i / sum_i k_i^b.

The interval holds every b whose S(b) is within t bootstrap standard errors of 0, as in Fieller's
interval for a ratio. It is unbounded when the mean of y cannot be told from 0.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize

from fnoflow.stats.bootstrap import Resamples
from fnoflow.stats.correlation import Array, scaled, why_undefined
from fnoflow.stats.groups import membership
from fnoflow.stats.intervals import student

STEEPEST = 30.0  # an exponent past this counts as infinite


class ExponentFit(NamedTuple):
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan
    note: str = ""


class _Sums(NamedTuple):
    """All that S(b) needs of the runs. For resamples, each has one more axis at the end."""

    total: Array  # sum_i y_i
    moment: Array  # sum_i y_i log k_i
    counts: Array  # (level,): the runs at each distinct k


def fit_exponent(
    k: Array, gap: Array, factor: Array, resamples: Resamples | None, confidence: float
) -> ExponentFit:
    """The exponent of k (run,) in y = gap x factor (run,)."""
    note = why_undefined(k, "k_max")
    if note:
        return ExponentFit(note=note)
    if not np.isfinite(gap).all() or not np.isfinite(factor).all():
        return ExponentFit(note="the gap or the norms are missing or not finite in some runs")
    factor = scaled(factor)
    log_k = np.log(k) - np.log(k).mean()
    levels, level = np.unique(log_k, return_inverse=True)

    def sums(gaps: Array, counts: Array) -> _Sums:
        return _Sums(factor @ gaps, (factor * log_k) @ gaps, counts)

    def score(b: float, of: _Sums) -> Array:
        return of.moment - of.total * centre(b, levels, of.counts)

    observed = sums(gap, np.bincount(level).astype(float))
    if resamples is None:
        return solve(lambda b: float(score(b, observed)))
    redrawn = sums(resamples.counts * resamples.gaps, membership(level) @ resamples.counts)
    runs = resamples.units
    # Residuals are smaller than errors by the two fitted parameters.
    t = student(runs, confidence) * np.sqrt(runs / (runs - 2))
    return solve(
        lambda b: float(score(b, observed)), lambda b: t * resamples.folded(score(b, redrawn)).std()
    )


def centre(b: float, log_k: Array, counts: Array) -> Array:
    """m(b), from the distinct log k (level,) and the runs at each, (level[, resample])."""
    power = np.exp(b * log_k)
    return ((power * log_k) @ counts) / (power @ counts)


def solve(
    score: Callable[[float], float], reach: Callable[[float], float] | None = None
) -> ExponentFit:
    """The root of S(b), and the b around it whose |S(b)| is within `reach`(b)."""
    if not score(-STEEPEST) > 0 > score(STEEPEST):
        return ExponentFit(note="no power law fits, as too many gaps are not positive")
    value = optimize.brentq(score, -STEEPEST, STEEPEST)
    if reach is None:
        return ExponentFit(value)

    def excess(b: float) -> float:
        """Positive outside the interval."""
        return abs(score(b)) - reach(b)

    def end(limit: float) -> float:
        if excess(limit) <= 0:
            return limit * np.inf
        return value if excess(value) >= 0 else optimize.brentq(excess, value, limit)

    low = end(-STEEPEST)
    high = end(STEEPEST)
    note = "" if np.isfinite([low, high]).all() else "the gaps are too noisy to bound the exponent"
    return ExponentFit(value, low, high, note)
