"""The page's tables of statistics, as text that the template only has to lay out."""

import math
from dataclasses import dataclass

import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex

from fnoflow.formats.statistics import CONDITIONAL, Cell, Statistic, StatisticRow
from fnoflow.report.section import Section
from fnoflow.report.tables import blocks, exponent, grid
from fnoflow.report.wording import MISSING, fixed, number, p_value, percent, with_interval

_CONTROLS = {
    Statistic.TABLE_CONSTANT_GAP: "Control: a constant gap",
    Statistic.TABLE_SHUFFLED_GAP: "Control: shuffled gaps (mean)",
    Statistic.TABLE_INITIAL_NORMS: "Control: untrained norms",
}


@dataclass(frozen=True)
class Listing:
    """A table whose first `labels` columns are words, and the rest numbers."""

    header: list[str]
    rows: list[list[str]]
    labels: int = 1


@dataclass(frozen=True)
class Heat:
    """A grid over (p, q). A row is its q and, per p, a text and a background colour."""

    title: str
    columns: list[str]
    rows: list[tuple[str, list[tuple[str, str]]]]


@dataclass(frozen=True)
class Rank:
    """A measure's line in the ranking."""

    measure: str
    cell: str
    best: StatisticRow  # Pearson's r in that cell
    pearson: str  # the same as text
    columns: list[str]  # those that RANKING names


RANKING = [
    "lead over the best baseline",
    "minus capacity",
    "Spearman",
    "Kendall",
    "within decay",
    "p-value",
    "partial",
    "granulated",
    "sign-error",
]


def heats(section: Section) -> list[Heat]:
    """The table, and where there is one the paper's and the difference."""
    shown = blocks(section.correlations, section.published)
    return [_heat(title, table) for title, table in shown.items()]


def controls(section: Section) -> list[Heat]:
    """The controls of a scaling table. Other tables have none."""
    found = []
    for statistic, title in _CONTROLS.items():
        rows = section.rows("scaling", statistic)
        if rows:
            found.append(_heat(title, grid(pd.DataFrame(rows), "value")))
    return found


def cells(section: Section) -> Listing:
    """Every cell of the table with its intervals."""
    columns = {
        "Pearson": Statistic.PEARSON,
        "minus the best cell": Statistic.PEARSON_MINUS_BEST,
        "Spearman": Statistic.SPEARMAN,
        "Kendall": Statistic.KENDALL,
        "within decay": Statistic.WITHIN_DECAY,
    }
    if section.design.correlate == "scaling":
        columns = {
            "Pearson": Statistic.TABLE,
            "minus the best cell": Statistic.TABLE_MINUS_BEST,
            "shuffled gaps": Statistic.TABLE_SHUFFLED_GAP,
            "minus untrained norms": Statistic.TABLE_MINUS_INITIAL_NORMS,
            "fitted exponent": Statistic.EXPONENT,
            "D/p*": Statistic.PREDICTED_EXPONENT,
        }
    measure, _ = section.entry
    rows = []
    for cell in zip(section.correlations["p"], section.correlations["q"], strict=True):
        found = [section.row(measure, statistic, cell) for statistic in columns.values()]
        # The range of the shuffles is no interval, and would seem to contradict their p-value.
        shown = [
            fixed(row.value) if row.note == CONDITIONAL else with_interval(row) for row in found
        ]
        rows.append([_cell(cell), *shown])
    return Listing(["p, q", *columns], rows)


def ranking(section: Section) -> list[Rank]:
    """The measures by Pearson's r at their best cell. Those that have none come last."""
    ranks = [_rank(section, name) for name in section.experiment.measures["measure"].unique()]
    if not any(rank.best.defined for rank in ranks):
        return []
    return sorted(ranks, key=lambda rank: -rank.best.value if rank.best.defined else math.inf)


def gaps(section: Section) -> Listing:
    """The gap on each split and in each loss, and how the table's best cell fares against it."""
    measure, statistic = section.entry
    rows = []
    for gap, of_runs in section.experiment.gaps.groupby(["split", "loss"], sort=False):
        split, loss = gap
        rows.append(
            [
                f"{split}, {loss if section.evaluated else 'as listed'}",
                number(of_runs["train_loss"].mean()),
                number(of_runs["split_loss"].mean()),
                number(of_runs["gap"].mean()),
                number(section.row("gap", Statistic.STANDARD_ERROR, gap=gap).value),
                percent(section.row("gap", Statistic.SHARE_WITHIN_NOISE, gap=gap).value),
                fixed(section.row(measure, statistic, section.best_cell, gap).value),
            ]
        )
    header = ["samples, loss", "training loss", "loss on these", "gap", "standard error"]
    return Listing([*header, "runs within noise", "r in the best cell"], rows)


def _rank(section: Section, measure: str) -> Rank:
    best = section.row(measure, Statistic.BEST_PEARSON)

    def at_best(statistic: Statistic) -> float:
        return section.row(measure, statistic, best.cell).value

    lead = section.row(measure, Statistic.BEST_PEARSON_MINUS_CAPACITY)
    within, p = section.test(measure, Statistic.WITHIN_DECAY)
    mean_error = at_best(Statistic.SIGN_ERROR_MEAN)
    worst_error = at_best(Statistic.SIGN_ERROR_WORST)
    over_baseline = section.row(measure, Statistic.BEST_PEARSON_MINUS_BASELINE)
    columns = [
        "" if measure in section.design.baselines else with_interval(over_baseline),
        "" if measure == "capacity" else with_interval(lead),
        fixed(at_best(Statistic.SPEARMAN)),
        fixed(at_best(Statistic.KENDALL)),
        with_interval(within),
        p_value(p),
        fixed(at_best(Statistic.PARTIAL_SPEARMAN)),
        fixed(at_best(Statistic.GRANULATED_KENDALL_MEAN)),
        MISSING if math.isnan(mean_error) else f"{fixed(mean_error)}, {fixed(worst_error)}",
    ]
    return Rank(measure, _cell(best.cell), best, with_interval(best), columns)


def _cell(cell: Cell | None) -> str:
    return ",\N{NO-BREAK SPACE}".join(map(exponent, cell or ()))


def _heat(title: str, table: pd.DataFrame) -> Heat:
    palette = colormaps["PuOr" if title == "Difference" else "RdBu"]

    def shade(value: float) -> str:
        if math.isnan(value):
            return "#eeeeee"
        clipped = max(-1, min(value, 1))
        # Only the pale middle of the scale, so that black figures stay legible.
        return to_hex(palette(0.5 + clipped / 4))

    rows = []
    for q, values in table.iterrows():
        entries = [(fixed(value, 3), shade(value)) for value in values]
        rows.append((exponent(q), entries))
    return Heat(title, [exponent(p) for p in table.columns], rows)
