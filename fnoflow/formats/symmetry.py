"""A symmetry of a learning problem: it maps each pair (a, u) to another, just as likely."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fnoflow.errors import InputError


@dataclass(frozen=True)
class Symmetry:
    """(g v)(x) = sign v(F T x + shift), where T may swap the two axes and F reverses some."""

    name: str
    flips: tuple[int, ...] = ()  # the space axes that are reversed, from 0
    periodic: bool = False  # a flip is j -> -j mod n, and otherwise j -> n - 1 - j
    transpose: bool = False
    shift: tuple[float, ...] = ()  # along each axis, as a fraction of its period
    input_signs: tuple[int, ...] = (1,)  # one for each channel, or one for all
    output_signs: tuple[int, ...] = (1,)

    def fits(self, grid: tuple[int, ...]) -> bool:
        """Whether it maps the grid's points onto themselves."""
        square = len(grid) == 2 and grid[0] == grid[1]
        has_axes = max(self.flips, default=0) < len(grid) and len(self.shift) <= len(grid)
        steps = [part * points for part, points in zip(self.shift, grid, strict=False)]
        whole_steps = all(abs(step - round(step)) < 1e-9 for step in steps)
        return has_axes and whole_steps and (square or not self.transpose)

    def of_inputs(self, a: NDArray[np.floating]) -> NDArray[np.floating]:
        """The images of `a`, (sample, channel, *space), as a new array."""
        return self._image(a, self.input_signs)

    def of_targets(self, u: NDArray[np.floating]) -> NDArray[np.floating]:
        return self._image(u, self.output_signs)

    def _image(self, values: NDArray[np.floating], signs: tuple[int, ...]) -> NDArray[np.floating]:
        grid = values.shape[2:]
        if not self.fits(grid) or len(signs) not in (1, values.shape[1]):
            raise InputError(f"The symmetry {self.name} does not fit the shape {values.shape}.")
        for axis, part in enumerate(self.shift):
            values = np.roll(values, -round(part * grid[axis]), 2 + axis)
        for axis in self.flips:
            values = np.roll(np.flip(values, 2 + axis), int(self.periodic), 2 + axis)
        if self.transpose:
            values = values.swapaxes(2, 3)
        factor = np.array(signs, dtype=values.dtype).reshape(-1, *[1] * len(grid))
        return np.ascontiguousarray(factor * values)
