"""When a run counts as diverged, and is left out of a study."""

import math
from functools import cached_property

import numpy as np

from fnoflow.formats.dataset import Dataset
from fnoflow.formats.outcome import Errors, squared_norms
from fnoflow.learning.evaluate import predict
from fnoflow.learning.model import FNO

# Multiples of the starting loss. Adam often recovers from a spike, so the limit on an epoch is far
# looser than the one on the final weights.
EPOCH_LIMIT = 1e6
FINAL_LIMIT = 10.0


class Diverged(Exception):
    """The message is the reason, as `diverged.csv` gives it."""


class Watch:
    """Compares a model's loss, as it trains, with what it was at the start."""

    def __init__(self, model: FNO, data: Dataset, loss: str) -> None:
        self.model = model
        self.initial = model.to_weights()
        self.data = data
        self.loss = loss
        self.target = squared_norms(data.u)[data.split == "train"]

    def check_epoch(self, epoch: int, loss: float) -> None:
        self._check(loss, EPOCH_LIMIT, epoch)

    def check_end(self, errors: Errors) -> None:
        self._check(float(errors.of("train", self.loss).mean()), FINAL_LIMIT, epoch=0)
        if not np.isfinite(errors.squared).all():
            raise Diverged("some predictions are not finite")

    def _check(self, loss: float, limit: float, epoch: int) -> None:
        if not math.isfinite(loss):
            raise _diverged(f"the training loss was {loss}", epoch)
        if not all(weight.isfinite().all() for weight in self.model.parameters()):
            raise _diverged("some weights were not finite", epoch)
        # Comparing first with the loss of predicting zero spares a sound run a pass over its data.
        if loss > limit * self._mean_loss(self.target) and loss > limit * self._start:
            raise _diverged(f"the training loss grew from {self._start:.3g} to {loss:.3g}", epoch)

    @cached_property
    def _start(self) -> float:
        a, u = self.data.part("train")
        return self._mean_loss(squared_norms(predict(self.initial, a) - u))

    def _mean_loss(self, squared: np.ndarray) -> float:
        errors = Errors(squared, self.target, np.full(len(squared), "train"))
        return float(errors.each(self.loss).mean())


def _diverged(what: str, epoch: int) -> Diverged:
    return Diverged(f"{what} in epoch {epoch}" if epoch else f"{what} at the end")
