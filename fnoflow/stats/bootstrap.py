"""Correlations in bootstrap resamples of both the runs and the samples they were tested on.

`scipy.stats.bootstrap` resamples one axis and calls the statistic on copies of the data. Here a
resample is a count per run, which turns each coefficient into a few matrix products for all
cells at once. Each returns (cell, resample). A resample without variance counts as r = 0, which
widens the interval of a correlation that rests on a run or two.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from fnoflow.stats.correlation import ROUNDING, Array, scaled
from fnoflow.stats.groups import Indices, membership, pairs_within

BLOCK = 2**17  # elements of a temporary array that stay in the cache


@dataclass(frozen=True)
class Resamples:
    """Each array is (run, resample)."""

    drawn: Indices  # the runs that make up each resample
    counts: Array  # how often each run was drawn
    gaps: Array  # each run's gap on the resample's test samples


def resample(gap: Array, losses: Array | None, count: int, rng: np.random.Generator) -> Resamples:
    """Draw runs, and for all of them the same test samples from `losses` (run, sample)."""
    drawn = rng.integers(len(gap), size=(len(gap), count))
    counts = np.array([np.bincount(runs, minlength=len(gap)) for runs in drawn.T], dtype=float)
    gaps = np.repeat(gap[:, None], count, axis=1)
    if losses is not None:
        size = losses.shape[1]
        for part in blocks(count, size // 16):
            weights = rng.multinomial(size, np.full(size, 1 / size), part.stop - part.start)
            gaps[:, part] += losses @ (weights.T - 1) / size
    return Resamples(drawn, np.ascontiguousarray(counts.T), gaps)


def blocks(length: int, width: int) -> list[slice]:
    """Slices of an axis, each of about BLOCK elements if the other axes hold `width`."""
    step = max(BLOCK // max(width, 1), 1)
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def pearson(x: Array, y: Array, counts: Array, factor: Array | None = None) -> Array:
    """Pearson's r of x (run, cell) with y (run, resample) times `factor` (run, cell)."""
    # Centred on the median, the sums do not cancel in a resample that lacks an outlier.
    x = scaled(x) - np.median(scaled(x), axis=0)
    y = scaled(y)
    if factor is None:
        y, factor = y - np.median(y, axis=0), np.ones_like(x)
    factor, share = scaled(factor), counts / len(x)
    mean_x, mean_y = x.T @ share, factor.T @ (share * y)
    covariance = (x * factor).T @ (share * y) - mean_x * mean_y
    variance_x = _less((x**2).T @ share, mean_x**2)
    return _ratio(covariance, variance_x, _less((factor**2).T @ (share * y**2), mean_y**2))


def spearman(x: Array, resamples: Resamples, groupings: Sequence[Indices]) -> list[Array]:
    """Spearman's rho of x (run, cell) with the gaps: overall, then within each grouping."""
    middle = len(x) / 2
    orders = np.argsort(x, axis=0).T
    below, up_to = stats.rankdata(x, "min", axis=0).T - 1, stats.rankdata(x, "max", axis=0).T
    below, up_to = below.astype(np.intp), up_to.astype(np.intp)
    sums = [membership(groups) for groups in groupings]
    overall, *within = np.empty((1 + len(sums), x.shape[1], resamples.counts.shape[1]))
    for part in blocks(overall.shape[1], len(x) // 2):
        counts = np.ascontiguousarray(resamples.counts[:, part])
        drawn, y = resamples.drawn[:, part], np.zeros_like(counts)
        ranks = stats.rankdata(np.take_along_axis(resamples.gaps[:, part], drawn, 0), axis=0)
        np.put_along_axis(y, drawn, ranks - middle - 0.5, axis=0)
        yy = _dot(counts * y, y)
        sizes = [np.maximum(over @ counts, 1) for over in sums]
        means_y = [over @ (counts * y) / n for over, n in zip(sums, sizes, strict=True)]
        yy_within = [_less(yy, _dot(n * m, m)) for n, m in zip(sizes, means_y, strict=True)]
        running = np.zeros((len(x) + 1, counts.shape[1]))
        for cell, order in enumerate(orders):
            # A run's mid-rank follows from how many of the drawn runs lie below it.
            np.cumsum(counts[order], axis=0, out=running[1:])
            rank = (running[below[cell]] + running[up_to[cell]]) / 2 - middle
            weighted = counts * rank
            xy, xx = _dot(weighted, y), _dot(weighted, rank)
            overall[cell, part] = _ratio(xy, xx, yy)
            for i, over in enumerate(sums):
                totals = over @ weighted
                xy_within = xy - _dot(totals, means_y[i])
                xx_within = _less(xx, _dot(totals, totals / sizes[i]))
                within[i][cell, part] = _ratio(xy_within, xx_within, yy_within[i])
    return [overall, *within]


def kendall(x: Array, resamples: Resamples, rng: np.random.Generator) -> Array:
    """Kendall's tau-b of x (run, cell) with the gaps."""
    first, second, _ = pairs_within(np.zeros(len(x), dtype=np.intp), rng)
    # Ranks keep the order, and fit the single precision that halves the time.
    x, y = (stats.rankdata(v, axis=0).astype(np.float32) for v in (x, resamples.gaps))
    counts = resamples.counts.astype(np.float32)
    xy, x_ties = np.zeros((2, x.shape[1], y.shape[1]))
    total, yy = np.zeros((2, y.shape[1]))
    for part in blocks(len(first), y.shape[1] // 8):
        a, b = first[part], second[part]
        weights, sign_x = counts[a] * counts[b], np.sign(x[a] - x[b]).T
        sign_y = np.clip(y[a] - y[b], -1, 1) * weights  # distinct ranks are at least 1 apart
        xy += sign_x @ sign_y
        tied = ~sign_x.all(axis=1)
        x_ties[tied] += (sign_x[tied] == 0).astype(np.float32) @ weights
        total += weights.sum(axis=0)
        yy += np.abs(sign_y).sum(axis=0)
    return _ratio(xy, total - x_ties, yy)


def _dot(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->j", a, b)


def _less(square: Array, explained: Array) -> Array:
    """A variance as a difference of squares; 0 where only rounding is left."""
    return np.where(square - explained > ROUNDING * square, square - explained, 0)


def _ratio(xy: Array, xx: Array, yy: Array) -> Array:
    scale = np.sqrt(xx) * np.sqrt(yy)
    return np.clip(xy / np.where(scale > 0, scale, np.inf), -1, 1)
