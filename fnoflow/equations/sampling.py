"""From an equation to a data set."""

from collections.abc import Callable, Iterable

import numpy as np

from fnoflow.equations.equation import Array, Equation
from fnoflow.formats.dataset import SPLITS, Dataset

Batch = tuple[str, Array]  # a split's name, and inputs of it that are solved together


def generate(
    equation: Equation,
    notes: dict[str, str],
    solve: Callable[[list[Batch]], Iterable[Array]] | None = None,
) -> Dataset:
    """Each split has its own random stream, so resizing one leaves the others alone.

    `solve` is another way to get what `equation.solve` gives for each batch.
    """
    counts = [equation.counts[split] for split in SPLITS]
    batches: list[Batch] = []
    for stream, (split, count) in enumerate(zip(SPLITS, counts, strict=True)):
        if count:
            generator = np.random.default_rng([equation.seed, stream])
            batches += [(split, a) for a in batched(equation, equation.draw(generator, count))]
    targets = solve(batches) if solve else [equation.solve(a) for _, a in batches]
    return Dataset(
        a=np.concatenate([a for _, a in batches]),
        u=np.concatenate(list(targets)),
        split=np.repeat(SPLITS, counts),
        notes={"equation": equation.name(), "method": equation.method, **notes},
        coordinates=equation.coordinates(),
    )


def batched(equation: Equation, samples: Array) -> list[Array]:
    """One split's samples, in the smallest parts that give the same bits wherever they recur."""
    return list(samples[:, None]) if equation.one_by_one else [samples]
