"""Which runs share their samples, and which are one configuration on other samples."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fnoflow.formats.experiment import DATA_SEED, SAME_MODEL, Experiment
from fnoflow.stats.groups import Indices, groups_of


@dataclass(frozen=True)
class Sharing:
    """Labels from 0, each (run,)."""

    # Shared by runs with one data seed. Their samples are the same, or the front of one another's.
    draw: Indices
    # Shared by runs that differ only in their data seed or in their unseen samples. They start
    # from the same weights, so they are no independent picks from the mix of settings.
    unit: Indices

    @classmethod
    def plain(cls, runs: int) -> "Sharing":
        """Distinct runs on one data set."""
        return cls(np.zeros(runs, dtype=np.intp), np.arange(runs))

    @property
    def draws(self) -> int:
        return len(np.unique(self.draw))

    @property
    def units(self) -> int:
        return len(np.unique(self.unit))


def sharing_of(experiment: Experiment) -> Sharing:
    runs = experiment.runs
    if DATA_SEED not in runs and SAME_MODEL not in runs:
        return Sharing.plain(len(runs))
    draw = groups_of(runs.filter([DATA_SEED]).astype(str))
    unit = groups_of(runs.filter(sorted({*experiment.design.varied, "seed"})))
    if SAME_MODEL in runs:
        original = pd.Index(runs["run"]).get_indexer(runs[SAME_MODEL])
        _, unit = np.unique(np.where(original < 0, unit, unit[original]), return_inverse=True)
    return Sharing(draw, unit)
