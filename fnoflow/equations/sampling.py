"""From an equation to a data set."""

import numpy as np

from fnoflow.equations.equation import Equation
from fnoflow.formats.dataset import SPLITS, Dataset


def generate(equation: Equation, notes: dict[str, str]) -> Dataset:
    """Each split has its own random stream, so resizing one leaves the others alone."""
    counts = [equation.counts[split] for split in SPLITS]
    inputs = []
    for stream, count in enumerate(counts):
        if count:
            generator = np.random.default_rng([equation.seed, stream])
            inputs.append(equation.draw(generator, count))
    targets = [equation.solve(a) for a in inputs]
    return Dataset(
        a=np.concatenate(inputs),
        u=np.concatenate(targets),
        split=np.repeat(SPLITS, counts),
        notes={"equation": equation.name(), "method": equation.method, **notes},
        coordinates=equation.coordinates(),
    )
