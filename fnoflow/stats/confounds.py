"""What is left of a rank correlation once the settings are held fixed."""

import numpy as np
import pandas as pd
from scipy import linalg, stats

from fnoflow.stats.cells import MeasureColumns
from fnoflow.stats.correlation import Array
from fnoflow.stats.groups import Indices, membership

MOST_CATEGORIES = 100
LEFT_OVER = 1e-6  # ranks move in halves, so a smaller residual is rounding


def within(cells: MeasureColumns, gap: Array, groups: Indices) -> tuple[Array, list[str]]:
    """The correlation (cell,) of the ranks less their group's mean, and why any is NaN."""
    x = _less_group_means(cells.values, groups)
    y = _less_group_means(gap[:, None], groups)
    group_count = groups.max() + 1
    return _correlate(x, y, freedom=len(groups) - group_count)


def settings_basis(settings: pd.DataFrame) -> Array:
    """An orthonormal basis (run, rank) of the settings as categories whose effects add.

    A number that hardly repeats, such as a learning rate drawn from a range, enters by its rank.
    """
    columns = [np.ones((len(settings), 1))]
    for _, values in settings.items():
        codes, levels = pd.factorize(values, use_na_sentinel=False)
        many = len(levels) > min(len(values) / 2, MOST_CATEGORIES)
        if many and pd.api.types.is_numeric_dtype(values):
            columns.append(values.rank().fillna(0).to_numpy()[:, None])
            columns.append(values.isna().to_numpy()[:, None])
        else:
            columns.append(codes[:, None] == np.arange(len(levels)))
    return linalg.orth(np.hstack(columns).astype(float))


def partial(cells: MeasureColumns, gap: Array, basis: Array) -> tuple[Array, list[str]]:
    """Partial rank correlation (cell,): of the ranks less their least-squares fit on `basis`."""
    x = _less_fit(cells.values, basis)
    y = _less_fit(gap[:, None], basis)
    return _correlate(x, y, freedom=len(gap) - basis.shape[1])


def _less_group_means(values: Array, groups: Indices) -> Array:
    ranks = stats.rankdata(values, axis=0)
    means = membership(groups) @ ranks / np.bincount(groups)[:, None]
    return ranks - means[groups]


def _less_fit(values: Array, basis: Array) -> Array:
    ranks = stats.rankdata(values, axis=0)
    return ranks - basis @ (basis.T @ ranks)


def _unit(residuals: Array) -> Array:
    """Columns of length 1, or of zeros where only rounding is left."""
    length = np.linalg.norm(residuals, axis=0)
    return residuals / np.where(length > LEFT_OVER, length, np.inf)


def _correlate(x: Array, y: Array, freedom: int) -> tuple[Array, list[str]]:
    """The cosine of residuals x (run, cell) and y (run, 1), or NaN and the reason."""
    x = _unit(x)
    y = _unit(y)[:, 0]
    if freedom < 2:
        notes = ["too few runs are known to share the settings held fixed"] * x.shape[1]
    elif not y.any():
        notes = ["no variance: the settings held fixed decide the gap"] * x.shape[1]
    else:
        fixed = "no variance: the settings held fixed decide the measure"
        notes = ["" if column.any() else fixed for column in x.T]
    r = np.clip(y @ x, -1, 1)
    return np.where(np.equal(notes, ""), r, np.nan), notes
