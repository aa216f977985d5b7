"""A Frobenius product in which each frequency counts by the training inputs' share of power there.

    ||P||_F ||Q||_F prod_t sqrt(sum_k w_k ||Khat_t(k) + R_t(k)||_F^2),    sum_k w_k = 1

A layer's factor is the root-mean-square size of its output at a point, when each channel is fed
an independent unit field with the inputs' spectrum. So weights at frequencies that the data never
excite cost nothing, and neither do modes that are zero. Convolutions are taken as circular.
"""

import math

import numpy as np
from numpy.typing import NDArray

from fnoflow.formats.weights import Layer
from fnoflow.measures.subject import Subject
from fnoflow.measures.symbols import Grid, Symbol, copies, fits, unrolled

DESCRIPTION = "The Frobenius product with each frequency weighted by the inputs' power there"


def measure(subject: Subject) -> float | None:
    if subject.inputs is None or not subject.inputs.any():
        return None
    inputs = subject.padded_inputs()
    layers = subject.weights.layers
    grid = inputs.shape[2:]
    if not all(fits(layer, grid) for layer in layers):
        return None
    shares = sum(_power(sample, grid) for sample in inputs) * copies(grid[-1])
    shares /= shares.sum()
    product = subject.norms.outer(2, 2)
    for layer in layers:
        gains = _squared_gains(layer, grid, shares.shape)
        if gains is None:
            return None
        product *= math.sqrt(np.sum(shares * gains))
    return product


def _power(fields: NDArray[np.floating], grid: Grid) -> NDArray[np.float64]:
    """The squared moduli of the half spectra of fields (field, *grid), summed over the fields."""
    spectra = np.fft.rfftn(fields.astype(np.float64), axes=range(-len(grid), 0))
    return np.sum(np.abs(spectra) ** 2, axis=0)


def _squared_gains(layer: Layer, grid: Grid, half: Grid) -> NDArray[np.float64] | None:
    """||Khat(k) + R(k)||_F^2 for each k; for a dense map, its mean over the output positions."""
    if layer.dense is None:
        symbol = Symbol(layer, grid)
        gains = [np.linalg.norm(symbol(k)) ** 2 for k in np.ndindex(half)]
        return np.reshape(gains, half)
    matrix = unrolled(layer, grid)
    if matrix is None:
        return None
    points = math.prod(grid)
    rows = matrix.reshape(len(matrix), points, -1).swapaxes(1, 2)
    return _power(rows.reshape(-1, *grid), grid) / points
