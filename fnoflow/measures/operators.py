"""A Fourier layer as the linear map W + S that it applies before its activation.

A circular convolution and the spectral part are both diagonal in frequency, so their sum is one
(out, in) matrix per frequency: its symbol. Zero padding and dense maps break that, and are
handled apart.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fnoflow.formats.weights import Layer, Weights
from fnoflow.measures.norms import group_norm, widened

Grid = tuple[int, ...]
Frequency = tuple[int, ...]
DENSE_ROWS = 4096  # the largest dense map whose singular values are computed: some ten seconds


def half_spectrum(grid: Grid) -> Grid:
    return (*grid[:-1], grid[-1] // 2 + 1)


def fits(layer: Layer, grid: Grid) -> bool:
    """Whether the layer can be applied on this grid."""
    stored = layer.spectral.shape[2:]
    if len(stored) != len(grid) or np.any(np.greater(stored, half_spectrum(grid))):
        return False
    if layer.dense is not None:
        return len(layer.dense) == math.prod(grid)
    return layer.kernel is None or bool(np.all(np.less_equal(layer.kernel.shape[2:], grid)))


class Symbol:
    """Khat(k) + R(k), for k in the half spectrum that `rfftn` keeps, with K taken as circular."""

    def __init__(self, layer: Layer, grid: Grid) -> None:
        self.grid = grid
        kernel = _kernel(layer)
        self._taps = kernel.reshape(*kernel.shape[:2], -1).astype(complex)
        self._turns = _offsets(kernel.shape[2:]) / grid
        self.retained: dict[Frequency, NDArray[np.complex128]] = {}
        spectral = widened(layer.spectral)
        bins = _bins(layer, grid)
        for index in np.ndindex(spectral.shape[2:]):
            k = tuple(int(axis[i]) for axis, i in zip(bins, index, strict=True))
            matrix = spectral[:, :, *index]
            parts = [(k, matrix)]
            # In the DC and Nyquist columns, irfftn keeps only the Hermitian part.
            if 2 * k[-1] % grid[-1] == 0:
                mirror = tuple(-f % size for f, size in zip(k, grid, strict=True))
                parts = [(k, matrix / 2), (mirror, matrix.conj() / 2)]
            for frequency, part in parts:
                self.retained[frequency] = self.retained.get(frequency, 0) + part

    def local(self, k: Frequency) -> NDArray[np.complex128]:
        """Khat(k) = sum_t K[:, :, t] exp(2 pi i k . t / N), with t counted from the centre."""
        phases = np.exp(2j * np.pi * (self._turns @ k))
        return (self._taps.reshape(-1, len(phases)) @ phases).reshape(self._taps.shape[:2])

    def __call__(self, k: Frequency) -> NDArray[np.complex128]:
        return self.local(k) + self.retained.get(k, 0)


def operator_norms(weights: Weights) -> list[float] | None:
    """The 2 -> 2 norms of the lift's matrices, the Fourier layers and the projection's matrices."""
    norms = [_largest_singular_value(matrix) for matrix in weights.lift]
    for layer in weights.layers:
        if (norm := operator_norm(layer, weights.grid, weights.padding)) is None:
            return None
        norms.append(norm)
    return norms + [_largest_singular_value(matrix) for matrix in weights.project]


def operator_norm(layer: Layer, grid: Grid, padding: str) -> float | None:
    """||W + S||_{2->2}: exact, but for a wide kernel under zero padding, where it is a bound.

    None if it depends on a grid or a padding that is unknown, or the map is dense and too large.
    """
    pointwise = layer.dense is None and math.prod(_kernel(layer).shape[2:]) == 1
    if pointwise and not grid:
        # Every grid with bins to spare gives this norm, and no grid gives a larger one.
        grid = tuple(2 * size + 1 for size in layer.spectral.shape[2:])
    if not fits(layer, grid):
        return None
    if layer.dense is not None:
        matrix = unrolled(layer, grid)
        return None if matrix is None else _largest_singular_value(matrix)
    if not pointwise and padding not in ("zeros", "circular"):
        return None

    symbol = Symbol(layer, grid)
    others = [k for k in np.ndindex(half_spectrum(grid)) if k not in symbol.retained]
    frequencies = [*symbol.retained, *(others[:1] if pointwise else _shuffled(others))]
    circular = _maximum_norm(map(symbol, frequencies))
    if pointwise or padding == "circular":
        return circular

    # The circular value can be too small here. A zero-padded convolution is a corner of a
    # circular one on any grid that is longer by the kernel's reach.
    kernel = _kernel(layer)
    longer = tuple(size + taps // 2 for size, taps in zip(grid, kernel.shape[2:], strict=True))
    local = map(Symbol(layer, longer).local, _shuffled(list(np.ndindex(half_spectrum(longer)))))
    apart = _maximum_norm(local) + _maximum_norm(iter(symbol.retained.values()))
    return min(apart, circular + _wrap_around_norm(kernel)) if len(grid) == 1 else apart


def unrolled(layer: Layer, grid: Grid) -> NDArray[np.float64] | None:
    """A + S of a dense layer as one (N out, N in) matrix, or None past `DENSE_ROWS`."""
    assert layer.dense is not None
    points, outputs = layer.dense.shape[:2]
    if points * outputs > DENSE_ROWS:
        return None
    positions = np.indices(grid).reshape(len(grid), -1)
    lags = np.ravel_multi_index(tuple(positions[:, :, None] - positions[:, None]), grid, "wrap")
    matrix = layer.dense.astype(np.float64)
    for out, response in enumerate(_responses(layer, grid)):
        matrix[:, out] += response.reshape(-1, points).T[lags]
    return matrix.reshape(points * outputs, -1)


def row_sums(weights: Weights, grid: Grid) -> list[float] | None:
    """Bounds on the inf -> inf norms, in the order of `operator_norms`; exact where that is."""
    if not all(fits(layer, grid) for layer in weights.layers):
        return None
    return [
        *(group_norm(matrix, 1, math.inf) for matrix in weights.lift),
        *(max(_row_sums(layer, grid, weights.padding)) for layer in weights.layers),
        *(group_norm(matrix, 1, math.inf) for matrix in weights.project),
    ]


def _row_sums(layer: Layer, grid: Grid, padding: str) -> Iterator[float]:
    """For each output channel, at least the absolute sum of any of its rows."""
    kernel = _kernel(layer)
    offsets = _offsets(kernel.shape[2:])
    # Near an edge, zero padding drops any tap but the centre, and what it cancelled comes back.
    droppable = offsets.any(axis=1) & (padding != "circular")
    for out, response in enumerate(_responses(layer, grid)):
        under_taps = response[:, *(-offsets % grid).T]
        with_taps = np.abs(under_taps + kernel[out].reshape(under_taps.shape))
        added = with_taps - np.abs(under_taps)
        total = np.abs(response).sum() + np.where(droppable, added.clip(min=0), added).sum()
        if layer.dense is not None:
            total += group_norm(layer.dense[:, out], 1, math.inf)
        yield float(total)


def _responses(layer: Layer, grid: Grid) -> Iterator[NDArray[np.float64]]:
    """For each output channel, the g (in, *grid) of (S v)[x] = sum_{i,y} g[i, y] v[i, x - y]."""
    half = np.zeros((layer.spectral.shape[1], *half_spectrum(grid)), complex)
    for spectral in layer.spectral:
        half[:, *np.ix_(*_bins(layer, grid))] = spectral
        yield np.fft.irfftn(half, s=grid, axes=range(1, half.ndim))


def _bins(layer: Layer, grid: Grid) -> list[NDArray[np.intp]]:
    """Along each axis, where the stored modes lie in `rfftn`'s output."""
    *rows, columns = layer.spectral.shape[2:]
    signed = [np.fft.ifftshift(np.arange(count) - count // 2) for count in rows]
    return [*(axis % size for axis, size in zip(signed, grid, strict=False)), np.arange(columns)]


def _kernel(layer: Layer) -> NDArray[np.float64]:
    if layer.kernel is None:
        return np.zeros(layer.spectral.shape[:2] + (1,) * (layer.spectral.ndim - 2))
    return widened(layer.kernel)


def _offsets(taps: tuple[int, ...]) -> NDArray[np.intp]:
    """Each tap's distance from the centre, (tap, axis)."""
    return np.indices(taps).reshape(len(taps), -1).T - np.array(taps) // 2


def _wrap_around_norm(kernel: NDArray[np.float64]) -> float:
    """The norm of the two corners by which a 1-D circular convolution differs from a padded one."""
    reach = kernel.shape[2] // 2
    corners = []
    for taps in (kernel, kernel[:, :, ::-1]):
        # Point x reads the point j - reach < 0 through tap j - x.
        blocks = [[taps[:, :, j - x] * (j >= x) for j in range(reach)] for x in range(reach)]
        corners.append(_largest_singular_value(np.block(blocks)))
    return max(corners)


def _shuffled(frequencies: list[Frequency]) -> list[Frequency]:
    """In a random order, n matrices set only about ln n records."""
    return [frequencies[i] for i in np.random.default_rng(0).permutation(len(frequencies))]


def _maximum_norm(matrices: Iterator[NDArray[Any]]) -> float:
    """The largest singular value of any of them.

    record^2 - M* M has a Cholesky factor only if ||M|| < record, and that test is far cheaper than
    an SVD, which is left to the matrices that fail it.
    """
    record = 0.0
    for matrix in matrices:
        try:
            np.linalg.cholesky(record**2 * np.eye(matrix.shape[1]) - matrix.conj().T @ matrix)
        except np.linalg.LinAlgError:
            record = max(record, _largest_singular_value(matrix))
    return record


def _largest_singular_value(matrix: NDArray[Any]) -> float:
    matrix = widened(matrix)
    return math.sqrt(max(np.linalg.eigvalsh(matrix.conj().T @ matrix)[-1], 0))
