"""What is left of a measure's correlation with the gap when the settings are held fixed.

Granulated Kendall follows Jiang et al. (2020), and the sign-error Dziugaite et al. (2020).
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg, special, stats

from fnoflow.formats.arrays import Array, Indices
from fnoflow.formats.statistics import Statistic, StatisticRow
from fnoflow.stats.bootstrap import blocks, membership, pairs_within
from fnoflow.stats.gaps import Gap, groups_of
from fnoflow.stats.ranking import MeasureColumns

MOST_CATEGORIES = 100
LEFT_OVER = 1e-6  # ranks move in halves, so a smaller residual is rounding
FEWEST_PAIRS = 5  # effective pairs behind a sign-error; the worst of single pairs is always 1


def spearman_within(cells: MeasureColumns, gap: Array, groups: Indices) -> tuple[Array, list[str]]:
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


def partial_spearman(cells: MeasureColumns, gap: Array, basis: Array) -> tuple[Array, list[str]]:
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


@dataclass(frozen=True)
class Change:
    """The pairs of runs that differ in one setting alone; each array of indices is (pair,)."""

    setting: str
    values: np.ndarray  # (run,): the setting
    first: Indices  # the run with the lower value
    second: Indices
    group: Indices  # shared by pairs whose other settings are equal
    step: Indices  # shared by pairs between the same two values of the setting
    complete: bool  # False if these are a random share of the pairs

    def describe(self, step: int) -> str:
        pair = np.argmax(self.step == step)
        before = self.values[self.first[pair]]
        after = self.values[self.second[pair]]
        return f"{self.setting}: {before} to {after}"


def changes_of(settings: pd.DataFrame, rng: np.random.Generator) -> list[Change]:
    """One for each column of `settings`, which has a row per run."""
    changes = []
    for setting, values in settings.items():
        others = groups_of(settings.drop(columns=setting))
        level, levels = pd.factorize(values, sort=True)  # an unknown value has the level -1
        a, b, complete = pairs_within(others, rng)
        lower, upper = np.where(level[a] < level[b], [a, b], [b, a])
        differ = (level[lower] >= 0) & (level[lower] != level[upper])
        first = lower[differ]
        second = upper[differ]
        _, step = np.unique(level[first] * len(levels) + level[second], return_inverse=True)
        group = others[first]
        changes.append(
            Change(str(setting), values.to_numpy(), first, second, group, step, complete)
        )
    return changes


def granulated(cells: MeasureColumns, gap: Gap, changes: list[Change]) -> list[StatisticRow]:
    """Per setting, Kendall's tau-a in each group of equal other settings, averaged over groups."""
    rows = []
    taus = []
    for change in changes:
        if not len(change.first):
            note = "no two runs differ in this setting alone"
            rows += cells.rows(Statistic.GRANULATED_KENDALL, detail=change.setting, note=note)
            continue
        pairs_in_group = np.bincount(change.group)[change.group]
        weights = 1 / pairs_in_group / len(np.unique(change.group))
        (tau,) = _agreement(cells, gap, change, weights, label=np.zeros_like(change.group))
        taus.append(tau)
        note = _sampling([change])
        rows += cells.rows(Statistic.GRANULATED_KENDALL, tau, detail=change.setting, note=note)
    if not taus:
        note = "no two runs differ in one setting"
        return rows + cells.rows(Statistic.GRANULATED_KENDALL_MEAN, note=note)
    mean = np.mean(taus, axis=0)
    return rows + cells.rows(Statistic.GRANULATED_KENDALL_MEAN, mean, note=_sampling(changes))


def sign_errors(
    cells: MeasureColumns, gap: Gap, changes: list[Change], direction: Array
) -> list[StatisticRow]:
    """The share of pairs that a measure orders wrongly: mean and worst over steps of a setting.

    With each pair's certainty as its weight w, a step's error is (1 - direction x agreement) / 2,
    and it has (sum w)^2 / sum w^2 effective pairs. `direction` (cell,) is -1 for a measure that
    predicts a smaller gap as it grows.
    """
    errors = []
    steps = []
    for change in changes:
        if not len(change.first):
            continue
        weights = _certainty(gap, change.first, change.second)
        total = np.bincount(change.step, weights)
        squares = np.bincount(change.step, weights**2)
        enough = (total > 0) & (total**2 >= FEWEST_PAIRS * squares)
        if not enough.any():
            continue
        # Steps with too few pairs go to row 0, and are dropped with it.
        label = np.where(enough, np.cumsum(enough), 0)[change.step]
        agreement = _agreement(cells, gap, change, weights, label)[1:] / total[enough, None]
        errors.append(np.clip((1 - direction * agreement) / 2, 0, 1))
        steps += [(change, int(step)) for step in np.flatnonzero(enough)]
    if not errors:
        note = f"no change of one setting has {FEWEST_PAIRS} pairs of runs with distinct gaps"
        return [
            *cells.rows(Statistic.SIGN_ERROR_MEAN, note=note),
            *cells.rows(Statistic.SIGN_ERROR_WORST, note=note),
        ]
    error = np.concatenate(errors)  # (step, cell)
    worst_steps = [steps[index] for index in error.argmax(axis=0)]
    worst = [change.describe(step) for change, step in worst_steps]
    note = _sampling(changes)
    return [
        *cells.rows(Statistic.SIGN_ERROR_MEAN, error.mean(axis=0), note=note),
        *cells.rows(Statistic.SIGN_ERROR_WORST, error.max(axis=0), detail=worst, note=note),
    ]


def _agreement(
    cells: MeasureColumns, gap: Gap, change: Change, weights: Array, label: Indices
) -> Array:
    """The sum of weight x sign(measures' difference) x sign(gaps' difference), (label, cell)."""
    ranks = np.ascontiguousarray(stats.rankdata(cells.values, axis=0), dtype=np.float32)
    signed = weights * np.sign(gap.values[change.first] - gap.values[change.second])
    sums = membership(label).multiply(signed).tocsc()
    total = np.zeros((sums.shape[0], len(cells)))
    for part in blocks(len(label), len(cells) // 4):
        difference = ranks[change.first[part]] - ranks[change.second[part]]
        total += sums[:, part] @ np.sign(difference)
    return total


def _certainty(gap: Gap, first: Indices, second: Indices) -> Array:
    """2 Phi(|difference| / its standard error) - 1: 0 for a coin toss, 1 for a certain order."""
    difference = np.abs(gap.values[first] - gap.values[second])
    if gap.losses is None or gap.losses.shape[1] < 2:
        error = np.nan_to_num(np.hypot(gap.standard_error[first], gap.standard_error[second]))
    else:
        # Both runs saw the same samples, so most of their noise cancels.
        covariance = np.cov(gap.losses) / gap.losses.shape[1]
        variance = covariance.diagonal()
        paired = variance[first] + variance[second] - 2 * covariance[first, second]
        error = np.sqrt(np.maximum(paired, 0))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(difference > 0, special.erf(difference / error / np.sqrt(2)), 0)


def _sampling(changes: list[Change]) -> str:
    complete = all(change.complete for change in changes)
    return "" if complete else "from a random share of the pairs of runs"
