"""What every reader of a data file hands over: named arrays that have not been read yet."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

Index = tuple[slice, ...]  # one slice per axis, with both ends and no step
_LISTED = 40


@dataclass(frozen=True)
class Variable:
    shape: tuple[int, ...]
    read: Callable[[Index], NDArray[Any]]
    dimensions: tuple[str, ...] = ()  # the axes' names, where the format has them

    def whole(self) -> NDArray[Any]:
        return self.read(tuple(slice(0, size) for size in self.shape))


@dataclass(frozen=True)
class Contents:
    format: str
    variables: dict[str, Variable]  # the numeric ones
    attributes: dict[str, Any] = field(default_factory=dict)

    def listing(self) -> str:
        return listing((name, variable.shape) for name, variable in self.variables.items())


def listing(shapes: Iterable[tuple[str, tuple[int, ...]]]) -> str:
    """Names and shapes, a line each, to end a message with."""
    lines = [f"\n  {name} {shape}" for name, shape in shapes]
    more = f"\n  and {len(lines) - _LISTED} more" if len(lines) > _LISTED else ""
    return "".join(lines[:_LISTED]) + more if lines else " no numeric arrays."
