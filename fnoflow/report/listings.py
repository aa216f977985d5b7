"""The page's tables of statistics, as text that the template only has to lay out."""

import math
from dataclasses import dataclass

import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex

from fnoflow.report.section import Cell, Estimate, Section
from fnoflow.report.tables import blocks, exponent, grid
from fnoflow.report.wording import MISSING, fixed, number, p_value, percent

_CONTROLS = {
    "table_constant_gap": "Control: a constant gap",
    "table_shuffled_gap": "Control: shuffled gaps (mean)",
    "table_initial_norms": "Control: untrained norms",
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
    measure: str
    cell: str
    best: Estimate
    columns: list[str]


RANKING = [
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
    return [_heat(*block) for block in blocks(section.correlations, section.published).items()]


def controls(section: Section) -> list[Heat]:
    found = {title: section.estimates("scaling", name) for name, title in _CONTROLS.items()}
    return [
        _heat(title, grid(pd.DataFrame(rows), "value")) for title, rows in found.items() if rows
    ]


def cells(section: Section) -> Listing:
    """Every cell of the table with its intervals."""
    columns = {
        "Pearson": "pearson",
        "minus the best cell": "pearson_minus_best",
        "Spearman": "spearman",
        "Kendall": "kendall",
        "within decay": "within_decay",
    }
    if section.design.correlate == "scaling":
        columns = {
            "Pearson": "table",
            "minus the best cell": "table_minus_best",
            "shuffled gaps": "table_shuffled_gap",
            "minus untrained norms": "table_minus_initial_norms",
            "fitted exponent": "exponent",
            "D/p*": "predicted_exponent",
        }
    rows = [
        [_cell(cell), *(str(section.estimate(section.entry[0], s, cell)) for s in columns.values())]
        for cell in zip(section.correlations["p"], section.correlations["q"], strict=True)
    ]
    return Listing(["p, q", *columns], rows)


def ranking(section: Section) -> list[Rank]:
    """The measures by Pearson's r at their best cell. Those that have none come last."""
    ranks = []
    for measure in section.experiment.measures["measure"].unique():
        best = section.estimate(measure, "best_pearson")
        spearman, kendall, partial, granulated, mean, worst = (
            section.estimate(measure, statistic, best.cell).value
            for statistic in (
                "spearman",
                "kendall",
                "partial_spearman",
                "granulated_kendall_mean",
                "sign_error_mean",
                "sign_error_worst",
            )
        )
        within, p = section.test(measure, "within_decay")
        lead = section.estimate(measure, "best_pearson_minus_capacity")
        columns = [
            "" if measure == "capacity" else str(lead),
            *map(fixed, (spearman, kendall, within.value)),
            p_value(p),
            *map(fixed, (partial, granulated)),
            MISSING if math.isnan(mean) else f"{fixed(mean)}, {fixed(worst)}",
        ]
        ranks.append(Rank(measure, _cell(best.cell), best, columns))
    return sorted(ranks, key=lambda rank: -rank.best.value if rank.best.defined else math.inf)


def gaps(section: Section) -> Listing:
    """The gap on each split and in each loss, and how the table's best cell fares against it."""
    rows = []
    for (split, loss), of_runs in section.experiment.gaps.groupby(["split", "loss"], sort=False):
        gap = (split, loss)
        rows.append(
            [
                f"{split}, {loss if section.evaluated else 'as listed'}",
                *(number(of_runs[column].mean()) for column in ("train_loss", "split_loss", "gap")),
                number(section.estimate("gap", "standard_error", gap=gap).value),
                percent(section.estimate("gap", "share_within_noise", gap=gap).value),
                fixed(section.estimate(*section.entry, section.best_cell, gap).value),
            ]
        )
    header = ["samples, loss", "training loss", "loss on these", "gap", "standard error"]
    return Listing([*header, "runs within noise", "r in the best cell"], rows)


def _cell(cell: Cell | None) -> str:
    return ",\N{NO-BREAK SPACE}".join(map(exponent, cell or ()))


def _heat(title: str, table: pd.DataFrame) -> Heat:
    palette = colormaps["PuOr" if title == "Difference" else "RdBu"]

    def shade(value: float) -> str:
        # Only the pale middle of the scale, so that black figures stay legible.
        return "#eeeeee" if math.isnan(value) else to_hex(palette(0.5 + max(-1, min(value, 1)) / 4))

    rows = [(exponent(q), [(fixed(v, 3), shade(v)) for v in row]) for q, row in table.iterrows()]
    return Heat(title, [exponent(p) for p in table.columns], rows)
