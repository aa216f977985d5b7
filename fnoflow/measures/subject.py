"""What is known about one model: the one argument of every measure and bound."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fnoflow.formats.outcome import Errors
from fnoflow.formats.weights import Weights
from fnoflow.measures.norms import Norms


@dataclass(frozen=True)
class Subject:
    """A run has every field. An imported checkpoint has `weights`, and perhaps the last two."""

    weights: Weights
    initial: Weights | None = None
    inputs: NDArray[np.floating] | None = None  # the training set's, (sample, channel, *space)
    errors: Errors | None = None
    weight_decay: float | None = None
    train_loss: float | None = None

    @cached_property
    def norms(self) -> Norms:
        return Norms(self.weights)

    @cached_property
    def initial_norms(self) -> Norms | None:
        return None if self.initial is None else Norms(self.initial)
