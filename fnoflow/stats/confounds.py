"""What is left of a rank correlation once the settings are held fixed."""

import numpy as np
import pandas as pd
from scipy import linalg, stats

from fnoflow.stats.cells import BASELINES, Cells
from fnoflow.stats.correlation import Array
from fnoflow.stats.groups import Indices, membership

MOST_CATEGORIES = 100
LEFT_OVER = 1e-6  # ranks move in halves, so a smaller residual is rounding


def within(cells: Cells, gap: Array, groups: Indices) -> tuple[Array, list[str]]:
    """The correlation of the ranks less their group's mean, and why it is NaN where it is."""
    freedom = len(groups) - groups.max() - 1
    return _correlate(_centred(cells.values, groups), _centred(gap[:, None], groups), freedom)


def within_p(cells: Cells, gap: Array, groups: Indices, shuffles: Indices) -> Array:
    """p-values of `within`, from `shuffles` (run, permutation) of the gaps inside the groups.

    Each cell is compared with the best cell of its measure in every shuffle (the max-T method of
    Westfall and Young), so the smallest p-value of a grid is valid for the whole grid.
    """
    x, y = _unit(_centred(cells.values, groups)), _unit(_centred(gap[:, None], groups))[:, 0]
    r = x.T @ np.column_stack([y, y[shuffles]])
    p = np.empty(len(cells))
    for measure, own in cells.by_measure().items():
        p[own] = max_t(np.abs(r[own]) if measure in BASELINES else r[own])
    return p


def max_t(statistics: Array) -> Array:
    """(1 + hits) / (1 + draws) from (cell, 1 + draws), whose first column is what was observed."""
    return np.mean(statistics.max(axis=0) >= statistics[:, :1] - 1e-9, axis=1)


def settings_basis(settings: pd.DataFrame) -> Array:
    """An orthonormal basis (run, rank) of the settings as categories whose effects add.

    A number that hardly repeats, such as a learning rate drawn from a range, enters by its rank.
    """
    columns = [np.ones((len(settings), 1))]
    for _, values in settings.items():
        codes, levels = pd.factorize(values, use_na_sentinel=False)
        many = len(levels) > min(len(values) / 2, MOST_CATEGORIES)
        if many and pd.api.types.is_numeric_dtype(values):
            columns += [values.rank().fillna(0).to_numpy()[:, None], values.isna().to_frame()]
        else:
            columns.append(codes[:, None] == np.arange(len(levels)))
    return linalg.orth(np.hstack(columns).astype(float))


def partial(cells: Cells, gap: Array, basis: Array) -> tuple[Array, list[str]]:
    """Partial rank correlation: of the ranks less their least-squares fit on `basis`."""
    x, y = stats.rankdata(cells.values, axis=0), stats.rankdata(gap[:, None], axis=0)
    x, y = (ranks - basis @ (basis.T @ ranks) for ranks in (x, y))
    return _correlate(x, y, len(gap) - basis.shape[1])


def _centred(values: Array, groups: Indices) -> Array:
    ranks = stats.rankdata(values, axis=0)
    return ranks - (membership(groups) @ ranks / np.bincount(groups)[:, None])[groups]


def _unit(residuals: Array) -> Array:
    length = np.linalg.norm(residuals, axis=0)
    return residuals / np.where(length > LEFT_OVER, length, np.inf)


def _correlate(x: Array, y: Array, freedom: int) -> tuple[Array, list[str]]:
    x, y = _unit(x), _unit(y)[:, 0]
    if freedom < 2:
        notes = ["too few runs are known to share the settings held fixed"] * x.shape[1]
    elif not y.any():
        notes = ["no variance: the settings held fixed decide the gap"] * x.shape[1]
    else:
        fixed = "no variance: the settings held fixed decide the measure"
        notes = ["" if column.any() else fixed for column in x.T]
    return np.where(np.equal(notes, ""), np.clip(y @ x, -1, 1), np.nan), notes
