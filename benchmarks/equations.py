"""How fast the equations are solved, and how far a grid's targets are from a finer grid's.

OMP_NUM_THREADS=1 python -m benchmarks.equations [--seconds S]
"""

import argparse
import math
import time

import numpy as np

from benchmarks.tables import print_table
from fnoflow.equations.burgers import Burgers
from fnoflow.equations.darcy import Darcy
from fnoflow.equations.equation import Array, Equation
from fnoflow.equations.navier_stokes import NavierStokes

CASES: list[Equation] = [
    Burgers(),
    Burgers(viscosity=1e-4),
    *(Darcy(points=points) for points in (32, 64, 128, 256)),
    *(NavierStokes(points=points) for points in (32, 64, 128)),
]
# Each with a grid that holds its points, and has a quarter or half of its spacing.
REFINED: list[tuple[Equation, Equation]] = [
    (Darcy(points=32), Darcy(points=125)),
    (Darcy(points=64), Darcy(points=253)),
    (NavierStokes(points=32), NavierStokes(points=64)),
    (NavierStokes(points=64), NavierStokes(points=128)),
    (NavierStokes(points=64, viscosity=1e-4), NavierStokes(points=128, viscosity=1e-4)),
]
SAMPLES = 5


def samples_a_second(equation: Equation, seconds: float) -> float:
    """By CPU time, which counts every thread, over samples expected to take `seconds`."""
    generator = np.random.default_rng(0)
    equation.solve(equation.draw(generator, 1))  # a solver imports SciPy on first use
    samples = math.ceil(seconds / equation.sample_seconds())
    began = time.process_time()
    equation.solve(equation.draw(generator, samples))
    return samples / (time.process_time() - began)


def grid_errors(coarse: Equation, fine: Equation) -> Array:
    """Each sample's relative L2 distance from the same draw, solved on the finer grid."""
    u, reference = (
        one.solve(one.draw(np.random.default_rng(0), SAMPLES)) for one in (coarse, fine)
    )
    stride = round(fine.grid[0] / coarse.grid[0])
    reference = reference[..., ::stride, ::stride]
    return np.linalg.norm(u - reference, axis=(2, 3)) / np.linalg.norm(reference, axis=(2, 3))


def label(equation: Equation) -> str:
    words = [equation.name(), " x ".join(map(str, equation.grid))]
    words += [f"{key} {value}" for key, value in equation.changed().items() if key != "points"]
    return ", ".join(words)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=3, help="about how long to time each")
    seconds = parser.parse_args().seconds
    rows = {}
    for equation in CASES:
        rows[label(equation)] = {
            "measured": samples_a_second(equation, seconds),
            "planned": 1 / equation.sample_seconds(),
        }
    print_table("Samples a second, on one core", "equation", rows)

    rows = {}
    for coarse, fine in REFINED:
        errors = grid_errors(coarse, fine)
        rows[label(coarse)] = {"median": float(np.median(errors)), "largest": float(errors.max())}
    print_table(f"Relative error against a finer grid, in {SAMPLES} samples", "equation", rows)


if __name__ == "__main__":
    main()
