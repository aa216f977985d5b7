"""The settings that decide a run's result, and those of the machine, which do not."""

import hashlib
import json
import math
from dataclasses import dataclass, fields
from typing import Any, Literal

from fnoflow.errors import InputError

Kernel = int | Literal["none", "dense"]
DENSE_LIMIT = 2**28  # weights over all layers
BYTES_PER_WEIGHT = 16  # float32: the weight, its gradient and Adam's two moments


@dataclass(frozen=True)
class Architecture:
    modes: tuple[int, ...] = (16,)  # rfft bins kept; (k1, k2) keeps 2 k1 x k2 of them
    kernel: Kernel = 1
    depth: int = 2
    width: int = 64
    activation: Literal["gelu", "relu"] = "gelu"
    padding: Literal["zeros", "circular"] = "zeros"

    def check_fits(self, grid: tuple[int, ...]) -> None:
        """Refuse a grid that has too few bins for the modes, or too many points for a dense map."""
        points, modes = (" x ".join(map(str, sizes)) for sizes in (grid, self.modes))
        if len(grid) != len(self.modes):
            raise InputError(
                f"modes is {modes}, but the grid of {points} points is {len(grid)}-D. "
                "Give one number per axis."
            )
        most = (*(n // 2 for n in grid[:-1]), grid[-1] // 2 + 1)
        if any(k > limit for k, limit in zip(self.modes, most, strict=True)):
            raise InputError(
                f"modes is {modes}, but a grid of {points} points holds at most "
                f"{' x '.join(map(str, most))}. Use fewer modes or more points."
            )
        if isinstance(self.kernel, int) and self.kernel > min(grid):
            raise InputError(
                f"kernel is {self.kernel}, wider than the grid of {points} points. "
                "Use a smaller kernel."
            )
        count = self.depth * (math.prod(grid) * self.width) ** 2
        if self.kernel == "dense" and count > DENSE_LIMIT:
            raise InputError(
                f"kernel is dense, which at {points} points, width {self.width} and depth "
                f"{self.depth} has {count:,} weights and takes "
                f"{count * BYTES_PER_WEIGHT / 1e9:,.1f} GB to train. The limit is "
                f"{DENSE_LIMIT:,} weights. Use fewer points, a smaller width or a convolution."
            )


@dataclass(frozen=True)
class Training:
    epochs: int = 50
    batch_size: int = 20
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    loss: Literal["squared", "relative"] = "squared"
    seed: int = 0
    tf32: bool = False


@dataclass(frozen=True)
class Machine:
    device: str = "auto"  # auto, cpu, cuda or cuda:N
    threads: int = 1
    cuda_graph: bool = False


def canonical(settings: Any) -> str:
    """The one JSON spelling of `settings`."""
    return json.dumps(settings, sort_keys=True, separators=(",", ":"))


def identifier(settings: Any) -> str:
    """The id of a data set or a run: a hash of its canonical settings."""
    return hashlib.sha256(canonical(settings).encode()).hexdigest()[:12]


def run_id(dataset: str, architecture: Architecture, training: Training) -> str:
    """Settings at their defaults are left out, so a new setting keeps every stored run's id.

    It follows that a default above can never change.
    """
    chosen = {
        field.name: value
        for settings in (architecture, training)
        for field in fields(settings)
        if (value := getattr(settings, field.name)) != field.default
    }
    return identifier({"dataset": dataset, **chosen})
