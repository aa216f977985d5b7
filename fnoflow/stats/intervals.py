"""Intervals from bootstrap replicates, also for cells that were chosen on the same data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import stats

from fnoflow.stats.correlation import ROUNDING, Array

FEWEST_RESAMPLED = 8  # runs; with fewer, most resamples have only a few distinct ones
NO_INTERVAL = f"too few runs for an interval, which needs {FEWEST_RESAMPLED}"


@dataclass(frozen=True)
class Estimate:
    """A correlation in each cell, and its replicates. Without replicates, intervals are NaN."""

    coefficient: str  # pearson, spearman or kendall
    value: Array  # (cell,)
    draws: Array | None  # (cell, resample)
    runs: int
    confidence: float

    def __getitem__(self, chosen: Any) -> "Estimate":
        draws = None if self.draws is None else self.draws[chosen]
        return replace(self, value=self.value[chosen], draws=draws)

    def signed(self, signs: Array) -> "Estimate":
        draws = None if self.draws is None else self.draws * signs[:, None]
        return replace(self, value=self.value * signs, draws=draws)

    def interval(self, *, simultaneous: bool = False) -> tuple[Array, Array]:
        """tanh(atanh r +- t s), with s the bootstrap standard error of atanh r.

        Percentile intervals are too narrow near r = 1. For the same reason, s is never taken
        below its value for normal data (Fisher's, and Fieller, Hartley and Pearson's for ranks).
        """
        if self.draws is None:
            return np.nan * self.value, np.nan * self.value
        n = self.runs
        # Ranks often agree perfectly in a resample: half of one swap keeps atanh finite.
        margin, least_variance = {
            "pearson": (ROUNDING, 1 / (n - 3)),
            "spearman": (6 / (n**3 - n), 1.06 / (n - 3)),
            "kendall": (2 / (n**2 - n), 0.437 / (n - 4)),
        }[self.coefficient]
        z, draws = (np.arctanh(r * (1 - margin)) for r in (self.value, self.draws))
        error = draws.std(axis=1)
        t = student(n, self.confidence)
        if simultaneous:
            t = self._critical(_largest_ratio(draws - draws.mean(axis=1, keepdims=True), error))
        reach = t * np.maximum(error, np.sqrt(least_variance))
        low, high = (np.clip(np.tanh(z + s * reach) / (1 - margin), -1, 1) for s in (-1, 1))
        return low, high

    def best(self) -> tuple[float, float]:
        """An interval for the largest true correlation of all cells."""
        low, high = self.interval(simultaneous=True)
        return low.max(), high.max()

    def differences(self, other: "Estimate") -> tuple[Array, Array]:
        """Intervals (cell, other's cell) for every difference, all of which hold at once.

        They therefore hold for whichever pair is picked afterwards. This is Tukey's method, with
        the largest studentised deviation taken from the replicates.
        """
        difference = self.value[:, None] - other.value
        if self.draws is None or other.draws is None:
            return np.nan * difference, np.nan * difference
        errors, largest = np.empty_like(difference), np.zeros(self.draws.shape[1])
        for cell, draws in enumerate(self.draws):
            deviations = draws - other.draws - difference[cell, :, None]
            errors[cell] = np.sqrt(np.mean(deviations**2, axis=1))
            largest = np.maximum(largest, _largest_ratio(deviations, errors[cell]))
        reach = self._critical(largest) * self._small_sample() * errors + ROUNDING
        return np.maximum(difference - reach, -2), np.minimum(difference + reach, 2)

    def lead_over(self, other: "Estimate") -> tuple[float, float]:
        """An interval for the best true correlation here minus the best one of `other`."""
        low, high = self.differences(other)
        return low.min(axis=1).max(), high.min(axis=1).max()

    def minus(self, other: "Estimate") -> tuple[Array, Array, Array]:
        """Each cell minus the same cell of `other`, with intervals that all hold at once."""
        value = self.value - other.value
        if self.draws is None or other.draws is None:
            return value, np.nan * value, np.nan * value
        deviations = self.draws - other.draws - value[:, None]
        errors = np.sqrt(np.mean(deviations**2, axis=1))
        critical = self._critical(_largest_ratio(deviations, errors))
        reach = critical * self._small_sample() * errors + ROUNDING
        return value, value - reach, value + reach

    def contrast(self, weights: Array) -> tuple[Array, Array, Array]:
        """Value and interval of each weighted sum of cells, one per row of `weights`."""
        value = weights @ self.value
        if self.draws is None:
            return value, np.nan * value, np.nan * value
        error = np.sqrt(np.mean((weights @ self.draws - value[:, None]) ** 2, axis=1))
        reach = student(self.runs, self.confidence) * self._small_sample() * error + ROUNDING
        return value, value - reach, value + reach

    def _small_sample(self) -> float:
        """The variance of r goes as 1 / (n - 3), and that of its replicates as 1 / n."""
        return np.sqrt(self.runs / (self.runs - 3))

    def _critical(self, largest: Array) -> float:
        """The quantile of `largest`, widened as Student's t widens a normal quantile."""
        normal = stats.norm.ppf((1 + self.confidence) / 2)
        widening = max(np.quantile(largest, self.confidence) / normal, 1)
        return student(self.runs, self.confidence) * widening


def student(runs: int, confidence: float) -> float:
    """The two-sided quantile of t with n - 2 degrees of freedom."""
    return stats.t.ppf((1 + confidence) / 2, runs - 2)


def _largest_ratio(deviations: Array, errors: Array) -> Array:
    return np.max(np.abs(deviations) / np.maximum(errors, ROUNDING)[:, None], axis=0)
