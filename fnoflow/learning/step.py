"""The loss and its gradient for one batch."""

from typing import Any

import torch
from torch import Tensor

from fnoflow.learning.model import FNO


def objective(error: Tensor, u: Tensor, loss: str) -> Tensor:
    if loss == "squared":
        return error.square().sum() / len(u)
    return (error.flatten(1).norm(dim=1) / u.flatten(1).norm(dim=1)).sum()


class AutogradStep:
    def __init__(self, model: FNO) -> None:
        self.model = model

    def predict(self, a: Tensor) -> Tensor:
        with torch.no_grad():
            return self.model(a)

    def differentiate(self, a: Tensor, u: Tensor, loss: str) -> Tensor:
        self.model.zero_grad(set_to_none=False)
        value = objective(self.model(a) - u, u, loss)
        value.backward()
        return value.detach() * (len(a) if loss == "squared" else 1)


def make_step(flat: Any, batch: int, grid: tuple[int, ...]) -> Any:
    return AutogradStep(flat.model)
