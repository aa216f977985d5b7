"""The test loss and the capacity at some epochs of a run, for a few percent of its time."""

import math
from collections.abc import Callable

import numpy as np
import torch

from fnoflow.formats.dataset import Dataset
from fnoflow.formats.outcome import Errors, Track, squared_norms
from fnoflow.formats.weights import Weights
from fnoflow.learning.evaluate import predictions
from fnoflow.learning.loop import Loop

MOST_LOOKS = 20
STEPS_PER_LOOK = 25  # at least, as a capacity can cost about as much as a step
BATCHES_PER_STEP = 0.06  # of test samples. A step costs two or three such forward passes.
Capacity = Callable[[Weights], float]


class Tracker:
    """The epochs and the samples follow from the settings alone, so that a run repeats."""

    def __init__(self, loop: Loop, data: Dataset, capacity: Capacity) -> None:
        self.loop = loop
        self.capacity = capacity
        epochs = loop.training.epochs
        steps = epochs * loop.steps_per_epoch
        looks = max(min(MOST_LOOKS, epochs, steps // STEPS_PER_LOOK), 1)
        self.epochs = {math.ceil(epochs * look / looks) for look in range(1, looks + 1)}
        self.batch = min(loop.training.batch_size, loop.samples)
        batches = max(int(BATCHES_PER_STEP * steps / looks), 1)
        chosen = np.flatnonzero(data.split == "test")[: batches * self.batch]
        self.a = data.a[chosen]
        self.u = data.u[chosen]
        self.values = torch.full((2, epochs), math.nan, dtype=torch.float64)

    def look(self, epoch: int) -> None:
        if epoch in self.epochs:
            self.values[0, epoch - 1] = self._test_loss() if len(self.a) else math.nan
            self.values[1, epoch - 1] = self.capacity(self.loop.optimiser.flat.model.to_weights())

    def track(self, epochs: int) -> Track:
        test_loss, capacity = self.values[:, :epochs].numpy()
        return Track(test_loss, capacity, len(self.a))

    def _test_loss(self) -> float:
        squared = np.empty(len(self.a))
        for samples, prediction in predictions(self.loop.optimiser.flat, self.a, self.batch):
            squared[samples] = squared_norms(prediction - self.u[samples])
        errors = Errors(squared, squared_norms(self.u), np.full(len(squared), "test"))
        return float(errors.each(self.loop.training.loss).mean())
