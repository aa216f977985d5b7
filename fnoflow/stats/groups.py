"""Runs with equal settings, and the pairs among them."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

Indices = NDArray[np.intp]

PAIR_LIMIT = 500_000  # all pairs are used where runs x the largest group is at most this


def groups_of(settings: pd.DataFrame) -> Indices:
    """A label from 0 for each run, shared by the runs whose settings are all known and equal."""
    if not len(settings.columns):
        return np.zeros(len(settings), dtype=np.intp)
    labels = settings.groupby(list(settings.columns), sort=False).ngroup().to_numpy(dtype=float)
    alone = -1 - np.arange(len(labels))
    labels = np.where(np.isnan(labels), alone, labels)
    _, from_zero = np.unique(labels, return_inverse=True)
    return from_zero


def membership(labels: Indices) -> sparse.csr_array:
    """The 0/1 matrix (group, item) that sums over groups."""
    items = np.arange(len(labels))
    ones = np.ones(len(labels), dtype=np.float32)
    return sparse.csr_array((ones, (labels, items)))


def pairs_within(labels: Indices, rng: np.random.Generator) -> tuple[Indices, Indices, bool]:
    """The two runs of every pair within a group, and whether those are all the pairs.

    Past PAIR_LIMIT, the runs of a group stand in a random ring and each meets the next few,
    so that all of them count equally.
    """
    reach = max(PAIR_LIMIT // len(labels) // 2, 1)
    pairs = []
    complete = True
    for members in pd.Series(labels).groupby(labels).indices.values():
        size = len(members)
        if size <= 2 * reach + 1:
            pairs.append(members[np.array(np.triu_indices(size, 1))])
        else:
            first = np.repeat(np.arange(size), reach)
            ahead = np.tile(np.arange(1, reach + 1), size)
            second = (first + ahead) % size
            ring = rng.permutation(members)
            pairs.append(ring[np.array([first, second])])
            complete = False
    first, second = np.concatenate(pairs, axis=1)
    return first, second, complete
