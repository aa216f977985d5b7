"""The random draws behind one gap's intervals and p-values."""

from dataclasses import dataclass, replace

import numpy as np

from fnoflow.formats.statistics import CONDITIONAL
from fnoflow.stats import bootstrap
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

    runs: int  # those that count as independent
    confidence: float
    seed: int
    resamples: bootstrap.Resamples | None = None
    permutations: int = 0
    note: str = ""  # why the gap that the design names has no resamples
    p_note: str = ""  # what its p-values take as given

    @classmethod
    def draw(
        cls, gap: Gap, *, resamples: int, permutations: int, confidence: float, seed: int
    ) -> "Chance":
        """As many of the draws as this gap allows."""
        runs = gap.sharing.units
        distinct = " that differ in more than their samples" if runs < len(gap.values) else ""
        note = NO_INTERVAL + distinct if runs < FEWEST_RESAMPLED else ""
        if not np.isfinite(gap.values).all():
            return cls(runs, confidence, seed, note=note)
        if runs < FEWEST_RESAMPLED:
            return cls(runs, confidence, seed, permutations=permutations, note=note)
        drawn = bootstrap.resample(gap, resamples, confidence, stream(seed, RESAMPLES))
        p_note = CONDITIONAL if gap.losses is None else ""
        return cls(runs, confidence, seed, drawn, permutations, p_note=p_note)

    def shuffles(self, runs: int) -> Indices | None:
        """Permutations (run, permutation)."""
        if not self.permutations:
            return None
        return np.argsort(stream(self.seed, SHUFFLES).random((runs, self.permutations)), axis=0)

    def estimate(
        self, coefficient: str, value: Array, replicates: Array | None, groups: int = 1
    ) -> CorrelationEstimate:
        """A correlation within `groups`, of which each after the first uses up a run."""
        runs = self.runs - (groups - 1)
        bare = CorrelationEstimate(coefficient, value, None, runs, self.confidence, self.note)
        if replicates is None or self.resamples is None:
            return bare
        if runs < FEWEST_RESAMPLED:
            return replace(bare, note=NO_INTERVAL)
        return replace(bare, draws=bare.from_z(self.resamples.folded(bare.to_z(replicates))))
