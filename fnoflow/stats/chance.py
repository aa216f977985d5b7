"""The random draws behind one gap's intervals and p-values."""

from dataclasses import dataclass

import numpy as np

from fnoflow.stats import bootstrap, groups
from fnoflow.stats.cells import Gap
from fnoflow.stats.correlation import Array
from fnoflow.stats.groups import Indices
from fnoflow.stats.intervals import FEWEST_RESAMPLED, NO_INTERVAL, CorrelationEstimate

# Each use of chance has its own stream of the seed, so that none shifts the draws of another.
RESAMPLES, SHUFFLES, CHANGED_PAIRS, KENDALL_PAIRS = range(4)


def stream(seed: int, use: int) -> np.random.Generator:
    return np.random.default_rng([seed, use])


@dataclass(frozen=True)
class Chance:
    """By default it holds no draws, as for every gap but the one that the design names."""

    runs: int
    confidence: float
    seed: int
    resamples: bootstrap.Resamples | None = None
    permutations: int = 0
    note: str = ""  # why the gap that the design names has no resamples

    @classmethod
    def draw(
        cls, gap: Gap, *, resamples: int, permutations: int, confidence: float, seed: int
    ) -> "Chance":
        """As many of the draws as this gap allows."""
        runs = len(gap.values)
        note = NO_INTERVAL if runs < FEWEST_RESAMPLED else ""
        if not np.isfinite(gap.values).all():
            return cls(runs, confidence, seed, note=note)
        if runs < FEWEST_RESAMPLED:
            return cls(runs, confidence, seed, permutations=permutations, note=note)
        drawn = bootstrap.resample(gap.values, gap.losses, resamples, stream(seed, RESAMPLES))
        return cls(runs, confidence, seed, drawn, permutations)

    def shuffles(self, labels: Indices) -> Indices | None:
        """Permutations (run, permutation) that keep every run in its group."""
        if not self.permutations:
            return None
        return groups.shuffles(labels, self.permutations, stream(self.seed, SHUFFLES))

    def estimate(self, coefficient: str, value: Array, draws: Array | None) -> CorrelationEstimate:
        return CorrelationEstimate(coefficient, value, draws, self.runs, self.confidence, self.note)
