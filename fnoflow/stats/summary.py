"""Every statistic of an experiment, as one long table. docs/statistics.md defines them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from fnoflow.errors import InputError
from fnoflow.formats.experiment import Experiment
from fnoflow.stats import bootstrap, confounds
from fnoflow.stats.bootstrap import Resamples
from fnoflow.stats.cells import BASELINES, Cells, Gap, Row, cells_of, gap_of
from fnoflow.stats.changes import Change, changes_of, granulated, sign_errors
from fnoflow.stats.correlation import Array, standardised, why_undefined
from fnoflow.stats.groups import Indices, groups_of, shuffles
from fnoflow.stats.intervals import FEWEST_RESAMPLED, NO_INTERVAL, Estimate
from fnoflow.stats.limits import MOST_DRAWN_RUNS
from fnoflow.stats.noise import noise
from fnoflow.stats.ranking import minus_best, ranking, trend
from fnoflow.stats.scaling import scaling

COLUMNS = {
    "measure": str,
    "p": float,
    "q": float,
    "split": str,
    "loss": str,
    "statistic": str,
    "detail": str,
    "value": float,
    "low": float,
    "high": float,
    "runs": int,
    "note": str,
}
COEFFICIENTS = ("pearson", "spearman", "kendall")
FEWEST_DRAWS = 20


@dataclass(frozen=True)
class _Settings:
    """What the runs' settings give, whichever the gap."""

    groups: dict[str, Indices]  # by the name of the statistic
    basis: Array
    changes: list[Change]


@dataclass(frozen=True)
class _Chance:
    """The random draws for one gap. Only the gap that the design names has any."""

    confidence: float
    seed: int
    resamples: Resamples | None = None
    permutations: int = 0

    def shuffles(self, groups: Indices) -> Indices | None:
        rng = np.random.default_rng([self.seed, 1])
        return shuffles(groups, self.permutations, rng) if self.permutations else None


def statistics(
    experiment: Experiment,
    *,
    resamples: int = 2000,
    permutations: int = 2000,
    confidence: float = 0.95,
    seed: int = 0,
) -> pd.DataFrame:
    """A row per measure, cell, gap and statistic. What is undefined is NaN, and `note` says why."""
    _check(len(experiment.runs), resamples, permutations, confidence, seed)
    design, runs = experiment.design, experiment.runs
    if runs.empty:
        return pd.DataFrame(columns=list(COLUMNS)).astype(COLUMNS)
    cells, varied = cells_of(experiment), runs.reindex(columns=design.varied)
    groups = {
        "within_decay": groups_of(runs.reindex(columns=["weight_decay"])),
        "within_settings": groups_of(varied),
    }
    changes = changes_of(varied, np.random.default_rng([seed, 2]))
    settings = _Settings(groups, confounds.settings_basis(varied), changes)

    table = []
    for split, loss in experiment.gaps[["split", "loss"]].drop_duplicates().to_numpy():
        gap, chance = gap_of(experiment, split, loss), _Chance(confidence, seed)
        named = (split, loss) == (design.split, design.loss)
        if named and np.isfinite(gap.values).all():
            drawn = None
            if len(runs) >= FEWEST_RESAMPLED:
                rng = np.random.default_rng([seed, 0])
                drawn = bootstrap.resample(gap.values, gap.losses, resamples, rng)
            chance = _Chance(confidence, seed, drawn, permutations)
        rows = noise(gap, chance.resamples, confidence) + _measures(cells, gap, settings, chance)
        if design.correlate == "scaling":
            shuffled = chance.shuffles(np.zeros(len(runs), dtype=np.intp))
            rows += scaling(experiment, gap.values, chance.resamples, shuffled, confidence)
        for row in rows:
            if named and len(runs) < FEWEST_RESAMPLED and "low" in row and np.isnan(row["low"]):
                row["note"] = row.get("note") or NO_INTERVAL
            table.append({"detail": "", "note": "", "split": split, "loss": loss} | row)
    return pd.DataFrame(table, columns=list(COLUMNS)).assign(runs=len(runs)).astype(COLUMNS)


def _measures(cells: Cells, gap: Gap, settings: _Settings, chance: _Chance) -> list[Row]:
    no_gap = why_undefined(gap.values, "the gap")
    notes = np.array([no_gap or why_undefined(x, "the measure") for x in cells.values.T], dtype=str)
    defined, rows = notes == "", []
    for name in COEFFICIENTS:
        rows += cells[~defined].rows(name, note=notes[~defined])
        for measure, own in cells.by_measure().items():
            if not defined[own].any():
                rows.append(
                    {"measure": measure, "statistic": f"best_{name}", "note": notes[own[0]]}
                )
    if not defined.any():
        return rows
    # A constant baseline is no rival, but one that could not be measured might have been.
    measured = cells.measure[np.isfinite(cells.values).all(axis=0)]
    unknown = ", ".join(name for name in BASELINES if name not in measured)
    caveat = f"not compared with {unknown}, which not every run has" if unknown else ""
    cells = cells[defined]

    estimates, within_draws = _estimates(cells, gap.values, settings.groups, chance)
    for name, estimate in estimates.items():
        low, high = estimate.interval()
        rows += cells.rows(name, estimate.value, low=low, high=high)
        rows += ranking(cells, estimate, caveat)
        for own in cells.by_measure().values():
            if not np.isnan(cells.p[own[0]]):
                rows += minus_best(name, cells[own], estimate[own])
                rows += trend(cells[own], estimate[own]) if name == "pearson" else []

    for name, groups in settings.groups.items():
        rows += _within(name, cells, gap.values, groups, within_draws.get(name), chance)
    r, why = confounds.partial(cells, gap.values, settings.basis)
    falling = np.isin(cells.measure, BASELINES) & (estimates["kendall"].value < 0)
    return [
        *rows,
        *cells.rows("partial_spearman", r, note=why),
        *granulated(cells, gap, settings.changes),
        *sign_errors(cells, gap, settings.changes, np.where(falling, -1.0, 1.0)),
    ]


def _estimates(
    cells: Cells, gap: Array, groups: dict[str, Indices], chance: _Chance
) -> tuple[dict[str, Estimate], dict[str, Array]]:
    """The three coefficients, and the replicates of the rank correlation within each grouping."""
    x, y = cells.values, gap[:, None]
    ranks_x, ranks_y = stats.rankdata(x, axis=0), stats.rankdata(y, axis=0)
    values = {
        "pearson": stats.pearsonr(standardised(x), standardised(y)).statistic,
        "spearman": stats.pearsonr(ranks_x, ranks_y).statistic,
        "kendall": np.array([stats.kendalltau(c, gap, method="asymptotic")[0] for c in x.T]),
    }
    draws, within = {}, {}
    if (drawn := chance.resamples) is not None:
        draws["pearson"] = bootstrap.pearson(x, drawn.gaps, drawn.counts)
        draws["spearman"], *inside = bootstrap.spearman(x, drawn, list(groups.values()))
        within = dict(zip(groups, inside, strict=True))
        draws["kendall"] = bootstrap.kendall(x, drawn, np.random.default_rng([chance.seed, 3]))
    return {
        name: Estimate(name, value, draws.get(name), len(gap), chance.confidence)
        for name, value in values.items()
    }, within


def _within(
    name: str, cells: Cells, gap: Array, groups: Indices, draws: Array | None, chance: _Chance
) -> list[Row]:
    r, notes = confounds.within(cells, gap, groups)
    runs = len(gap) - int(groups.max())  # each group after the first uses one up
    if draws is None:
        rows = cells.rows(name, r, note=notes)
    elif runs < FEWEST_RESAMPLED:
        rows = cells.rows(name, r, note=[note or NO_INTERVAL for note in notes])
    else:
        low, high = Estimate("spearman", r, draws, runs, chance.confidence).interval()
        rows = cells.rows(name, r, low=low, high=high, note=notes)
    if (shuffled := chance.shuffles(groups)) is not None:
        p = confounds.within_p(cells, gap, groups, shuffled)
        rows += cells.rows(f"{name}_p", np.where(np.isnan(r), np.nan, p), note=notes)
    return rows


def _check(runs: int, resamples: int, permutations: int, confidence: float, seed: int) -> None:
    for key, value in (("resamples", resamples), ("permutations", permutations)):
        if value < FEWEST_DRAWS:
            raise InputError(f"{key} is {value}. Use {FEWEST_DRAWS} or more; 2000 is usual.")
        if value * runs > MOST_DRAWN_RUNS:
            raise InputError(
                f"{key} is {value:,}, too many to hold in memory for {runs:,} runs. "
                f"Use at most {MOST_DRAWN_RUNS // runs:,}."
            )
    if not 0 < confidence < 1:
        raise InputError(f"confidence is {confidence}. Use a share between 0 and 1, such as 0.95.")
    if seed < 0:
        raise InputError(f"seed is {seed}. Use 0 or more.")
