"""Does a measure move with the gap when one setting changes and the others stay?

Granulated Kendall follows Jiang et al. (2020), and the sign-error Dziugaite et al. (2020).
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special, stats

from fnoflow.stats.bootstrap import blocks
from fnoflow.stats.cells import Cells, Gap, Row
from fnoflow.stats.correlation import Array
from fnoflow.stats.groups import Indices, groups_of, membership, pairs_within

FEWEST_PAIRS = 5  # effective pairs behind a sign-error; the worst of single pairs is always 1
SAMPLED = "from a random share of the pairs of runs"


@dataclass(frozen=True)
class Change:
    """The pairs of runs that differ in one setting alone; each array is (pair,)."""

    setting: str
    values: np.ndarray  # (run,): the setting
    first: Indices
    second: Indices
    group: Indices  # shared by pairs whose other settings are equal
    step: Indices  # shared by pairs between the same two values of the setting
    complete: bool

    def describe(self, step: int) -> str:
        pair = np.argmax(self.step == step)
        before, after = self.values[[self.first[pair], self.second[pair]]]
        return f"{self.setting}: {before} to {after}"


def changes_of(settings: pd.DataFrame, rng: np.random.Generator) -> list[Change]:
    changes = []
    for setting, values in settings.items():
        others = groups_of(settings.drop(columns=setting))
        level, levels = pd.factorize(values, sort=True)
        a, b, complete = pairs_within(others, rng)
        a, b = np.where(level[a] < level[b], [a, b], [b, a])
        differ = (level[a] >= 0) & (level[a] != level[b])  # an unknown value has the level -1
        a, b = a[differ], b[differ]
        step = np.unique(level[a] * len(levels) + level[b], return_inverse=True)[1]
        changes.append(Change(str(setting), values.to_numpy(), a, b, others[a], step, complete))
    return changes


def granulated(cells: Cells, gap: Gap, changes: list[Change]) -> list[Row]:
    """Per setting, Kendall's tau-a in each group of equal other settings, averaged over groups."""
    rows, taus = [], []
    for change in changes:
        if len(change.first):
            weights = 1 / np.bincount(change.group)[change.group] / len(np.unique(change.group))
            taus.append(_agreement(cells, gap, change, weights, 0 * change.group)[0])
            result = {"value": taus[-1], "note": _sampling([change])}
        else:
            result = {"note": "no two runs differ in this setting alone"}
        rows += cells.rows("granulated_kendall", detail=change.setting, **result)
    if not taus:
        return rows + cells.rows(
            "granulated_kendall_mean", note="no two runs differ in one setting"
        )
    mean = np.mean(taus, axis=0)
    return rows + cells.rows("granulated_kendall_mean", mean, note=_sampling(changes))


def sign_errors(cells: Cells, gap: Gap, changes: list[Change], direction: Array) -> list[Row]:
    """The share of pairs that a measure orders wrongly: mean and worst over steps of a setting.

    `direction` (cell,) is -1 for a measure that predicts a smaller gap as it grows.
    """
    errors, steps = [], []
    for change in (change for change in changes if len(change.first)):
        weights = _certainty(gap, change.first, change.second)
        total, squares = (np.bincount(change.step, w) for w in (weights, weights**2))
        enough = (total > 0) & (total**2 >= FEWEST_PAIRS * squares)
        if enough.any():
            # Steps with too few pairs go to row 0, and are dropped with it.
            label = np.where(enough, np.cumsum(enough), 0)[change.step]
            agreement = _agreement(cells, gap, change, weights, label)[1:] / total[enough, None]
            errors.append(np.clip((1 - direction * agreement) / 2, 0, 1))
            steps += [(change, int(step)) for step in np.flatnonzero(enough)]
    if not errors:
        note = f"no change of one setting has {FEWEST_PAIRS} pairs of runs with distinct gaps"
        return cells.rows("sign_error_mean", note=note) + cells.rows("sign_error_worst", note=note)
    error, note = np.concatenate(errors), _sampling(changes)
    worst = [change.describe(step) for change, step in (steps[i] for i in error.argmax(axis=0))]
    return [
        *cells.rows("sign_error_mean", error.mean(axis=0), note=note),
        *cells.rows("sign_error_worst", error.max(axis=0), detail=worst, note=note),
    ]


def _agreement(cells: Cells, gap: Gap, change: Change, weights: Array, label: Indices) -> Array:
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
    return "" if all(change.complete for change in changes) else SAMPLED
