"""How much of the gap, and of its differences between runs, is the luck of the test samples."""

import numpy as np
from scipy import stats

from fnoflow.stats.bootstrap import Resamples
from fnoflow.stats.cells import Gap, Row
from fnoflow.stats.correlation import why_undefined
from fnoflow.stats.intervals import student


def noise(gap: Gap, resamples: Resamples | None, confidence: float) -> list[Row]:
    runs = len(gap.values)
    results: dict[str, Row]
    if not np.isfinite(gap.values).all():
        results = {"mean_gap": {"note": "the gap is missing or not finite in some runs"}}
    else:
        mean = gap.values.mean()
        results = {"mean_gap": {"value": mean}}
        if resamples is not None:
            means = np.mean(resamples.counts * resamples.gaps, axis=0)
            reach = student(runs, confidence) * means.std()
            results["mean_gap"] |= {"low": mean - reach, "high": mean + reach}
        results |= _against_error(gap, confidence) | {"noise_share": _share(gap)}
    return [{"measure": "gap", "statistic": name, **row} for name, row in results.items()]


def _against_error(gap: Gap, confidence: float) -> dict[str, Row]:
    if not np.isfinite(gap.standard_error).all():
        unknown = {"note": "the gap's standard error is unknown"}
        return {"standard_error": unknown, "share_within_noise": unknown}
    z = stats.norm.ppf((1 + confidence) / 2)
    lost, runs = np.count_nonzero(np.abs(gap.values) < z * gap.standard_error), len(gap.values)
    note = f"the gap is within its own noise in {lost} of {runs} runs" if 2 * lost > runs else ""
    return {
        "standard_error": {"value": np.median(gap.standard_error)},
        "share_within_noise": {"value": lost / runs, "note": note},
    }


def _share(gap: Gap) -> Row:
    """The variance of the gaps over runs that new samples would redraw, over all of it."""
    if note := why_undefined(gap.values, "the gap"):
        return {"note": note}
    if gap.losses is None or gap.losses.shape[1] < 2:
        return {"note": "the losses of two or more single samples are needed"}
    runs, samples = gap.losses.shape
    own = gap.losses - gap.losses.mean(axis=0)
    redrawn = own.var(axis=1, ddof=1).sum() / (runs - 1) / samples
    return {"value": min(redrawn / gap.values.var(ddof=1), 1.0)}
