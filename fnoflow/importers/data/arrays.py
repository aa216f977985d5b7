"""What every reader of a data file hands over: named arrays that have not been read yet."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

Index = tuple[slice, ...]  # one slice per axis, with both ends and no step


@dataclass(frozen=True)
class Variable:
    shape: tuple[int, ...]
    read: Callable[[Index], NDArray[Any]]
    dimensions: tuple[str, ...] = ()  # the axes' names, where the format has them

    @property
    def is_vector(self) -> bool:
        """MATLAB's (1, n) and (n, 1) count as vectors too."""
        return math.prod(self.shape) == max(self.shape)

    def whole(self) -> NDArray[Any]:
        return self.read(tuple(slice(0, size) for size in self.shape))


@dataclass(frozen=True)
class Contents:
    format: str
    variables: dict[str, Variable]  # the numeric ones
    attributes: dict[str, Any] = field(default_factory=dict)
