"""Darcy flow through a two-phase medium, as in Li et al. (arXiv:2010.08895)."""

import math
from dataclasses import dataclass

import numpy as np

from fnoflow.declarations import setting
from fnoflow.equations.equation import Array, Equation
from fnoflow.formats.symmetry import Symmetry
from fnoflow.values import whole

_HIGH, _LOW = 12.0, 3.0
_TERMS = 256  # cosines along each axis; the rest hold about 1e-5 of the field's variance


@dataclass(frozen=True)
class Darcy(Equation):
    """-div(a grad u) = 1 on the unit square with u = 0 around it, from a in {3, 12} to u."""

    method = "five-point finite volumes, by a banded Cholesky solve"
    one_by_one = True

    points: int = setting(64, whole(4, 512), "Grid points along each axis, with both ends.")

    def coordinates(self) -> tuple[Array, ...]:
        return (np.linspace(0, 1, self.points),) * 2

    def draw(self, generator: np.random.Generator, samples: int) -> Array:
        fields = neumann_fields(generator, samples, self.coordinates()[0])
        return np.where(fields >= 0, _HIGH, _LOW)[:, None]

    def solve(self, a: Array) -> Array:
        return np.stack([solve_darcy(one) for one in a[:, 0]])[:, None]

    def symmetries(self) -> tuple[Symmetry, ...]:
        return (
            Symmetry("transpose", transpose=True),
            Symmetry("flip_x", flips=(0,)),
            Symmetry("flip_y", flips=(1,)),
            Symmetry("half_turn", flips=(0, 1)),
            Symmetry("quarter_turn", flips=(0,), transpose=True),
            Symmetry("three_quarter_turn", flips=(1,), transpose=True),
            Symmetry("antitranspose", flips=(0, 1), transpose=True),
        )

    def sample_seconds(self) -> float:
        return 1.5e-3 + 1.8e-8 * self.points**3

    def working_bytes(self) -> int:
        return 2 * 8 * self.points**3


def neumann_fields(generator: np.random.Generator, samples: int, x: Array) -> Array:
    """(sample, x, y) draws with covariance (-Laplacian + 9)^-2, less the constant mode.

    A draw is sum_kl z_kl e_k(x) e_l(y) / (pi^2 (k^2 + l^2) + 9), with z standard normal and e_k the
    orthonormal cosines. The z do not depend on `x`, so every grid sees the same function.
    """
    k = np.arange(_TERMS)
    cosines = np.where(k, math.sqrt(2), 1) * np.cos(math.pi * np.outer(x, k))
    deviation = 1 / (math.pi**2 * np.add.outer(k**2, k**2) + 9)
    deviation[0, 0] = 0
    fields = np.empty((samples, len(x), len(x)))
    for field in fields:
        field[:] = cosines @ (deviation * generator.standard_normal(deviation.shape)) @ cosines.T
    return fields


def solve_darcy(a: Array) -> Array:
    """u with -div(a grad u) = 1 and u = 0 on the boundary. Both are (x, y), boundary included.

    At each inner point, sum over its four faces of a_face (u - u_neighbour) = h^2, where a_face is
    the mean of a on the face's two sides.
    """
    from scipy.linalg import solveh_banded

    inner = len(a) - 2
    across_x = (a[:-1, 1:-1] + a[1:, 1:-1]) / 2
    across_y = (a[1:-1, :-1] + a[1:-1, 1:]) / 2
    # Each point's coupling to the one k places after it is bands[x, y, k].
    bands = np.zeros((inner, inner, inner + 1))
    bands[:, :, 0] = across_x[:-1] + across_x[1:] + across_y[:, :-1] + across_y[:, 1:]
    bands[:, :-1, 1] = -across_y[:, 1:-1]
    bands[:-1, :, inner] = -across_x[1:-1]
    source = np.full(inner**2, 1 / (inner + 1) ** 2)
    u = solveh_banded(bands.reshape(inner**2, -1).T, source, lower=True, overwrite_ab=True)
    return np.pad(u.reshape(inner, inner), 1)
