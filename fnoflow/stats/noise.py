"""How much of the gap, and of its differences between runs, is the luck of the test samples."""

from functools import partial

import numpy as np
from scipy import stats

from fnoflow.formats.statistics import Statistic, StatisticRow
from fnoflow.stats.cells import Gap
from fnoflow.stats.chance import Chance
from fnoflow.stats.correlation import why_undefined
from fnoflow.stats.intervals import student

_row = partial(StatisticRow, "gap")


def noise(gap: Gap, chance: Chance) -> list[StatisticRow]:
    if not np.isfinite(gap.values).all():
        return [_row(Statistic.MEAN_GAP, note="the gap is missing or not finite in some runs")]
    return [_mean(gap, chance), *_against_error(gap, chance.confidence), _share(gap)]


def _mean(gap: Gap, chance: Chance) -> StatisticRow:
    """The mean over the runs, +- t bootstrap standard errors."""
    mean = gap.values.mean()
    if chance.resamples is None:
        return _row(Statistic.MEAN_GAP, value=mean)
    means = np.mean(chance.resamples.counts * chance.resamples.gaps, axis=0)
    reach = student(chance.runs, chance.confidence) * chance.resamples.folded(means).std()
    return _row(Statistic.MEAN_GAP, value=mean, low=mean - reach, high=mean + reach)


def _against_error(gap: Gap, confidence: float) -> list[StatisticRow]:
    """The median standard error s, and the share of runs with |gap| < z s."""
    if not np.isfinite(gap.standard_error).all():
        note = "the gap's standard error is unknown"
        return [
            _row(Statistic.STANDARD_ERROR, note=note),
            _row(Statistic.SHARE_WITHIN_NOISE, note=note),
        ]
    z = stats.norm.ppf((1 + confidence) / 2)
    runs = len(gap.values)
    lost = int(np.count_nonzero(np.abs(gap.values) < z * gap.standard_error))
    note = f"the gap is within its own noise in {lost} of {runs} runs" if 2 * lost > runs else ""
    return [
        _row(Statistic.STANDARD_ERROR, value=np.median(gap.standard_error)),
        _row(Statistic.SHARE_WITHIN_NOISE, value=lost / runs, note=note),
    ]


def _share(gap: Gap) -> StatisticRow:
    """The variance of the gaps over runs that new samples would redraw, over all of it."""
    note = why_undefined(gap.values, "the gap")
    if note:
        return _row(Statistic.NOISE_SHARE, note=note)
    if gap.losses is None or gap.losses.shape[1] < 2:
        note = "the losses of two or more single samples are needed"
        return _row(Statistic.NOISE_SHARE, note=note)
    runs, samples = gap.losses.shape
    # What a sample costs every run alike moves no difference between runs.
    own = gap.losses - gap.losses.mean(axis=0)
    redrawn = own.var(axis=1, ddof=1).sum() / (runs - 1) / samples
    return _row(Statistic.NOISE_SHARE, value=min(redrawn / gap.values.var(ddof=1), 1.0))
