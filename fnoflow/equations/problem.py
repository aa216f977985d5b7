"""The paper's learning problem: from a random initial state to the Burgers solution."""

import math
from dataclasses import dataclass

import numpy as np

from fnoflow.equations.burgers import solve_burgers
from fnoflow.equations.fields import gaussian_fields
from fnoflow.formats.dataset import SPLITS, Dataset


@dataclass(frozen=True)
class Burgers:
    points: int = 1024
    length: float = 2 * math.pi
    viscosity: float = 0.01
    time: float = 0.5
    correlation_length: float = 0.05
    train: int = 800
    test: int = 200
    holdout: int = 2000
    seed: int = 0

    def generate(self) -> Dataset:
        """Each split has its own random stream, so resizing one leaves the others alone."""
        counts = [getattr(self, split) for split in SPLITS]
        inputs = [
            gaussian_fields(
                np.random.default_rng([self.seed, stream]),
                count,
                points=self.points,
                length=self.length,
                correlation_length=self.correlation_length,
            )
            for stream, count in enumerate(counts)
        ]
        targets = [
            solve_burgers(u0, length=self.length, viscosity=self.viscosity, time=self.time)
            for u0 in inputs
        ]
        return Dataset(
            a=np.concatenate(inputs)[:, None],
            u=np.concatenate(targets)[:, None],
            split=np.repeat(SPLITS, counts),
            notes={"equation": "burgers", "method": "Cole-Hopf, by direct sums"},
            coordinates=(np.arange(self.points) * self.length / self.points,),
        )
