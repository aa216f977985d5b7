"""One experiment with its results, and look-ups into its table of statistics."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from fnoflow.formats.experiment import Design, Experiment
from fnoflow.report.wording import fixed

Cell = tuple[float, float]


class Estimate(NamedTuple):
    """A row of the statistics. What is undefined is NaN, so every comparison with it is false."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan
    q: float = math.nan
    detail: str = ""
    note: str = ""

    @property
    def defined(self) -> bool:
        return not math.isnan(self.value)

    @property
    def has_interval(self) -> bool:
        return not (math.isnan(self.low) or math.isnan(self.high))

    @property
    def cell(self) -> Cell | None:
        return None if math.isnan(self.p) else (self.p, self.q)

    def __str__(self) -> str:
        interval = f" [{fixed(self.low)}, {fixed(self.high)}]" if self.has_interval else ""
        return fixed(self.value) + interval.replace(" ", "\N{NO-BREAK SPACE}")


@dataclass(frozen=True)
class Section:
    experiment: Experiment
    correlations: pd.DataFrame  # p, q, correlation, runs, note
    points: pd.DataFrame  # run, p, q, x, y
    statistics: pd.DataFrame  # docs/statistics.md has the columns
    table: str | None  # the study's table that this experiment gives, such as table1
    published: int | None  # the paper's table to compare it with
    figure: str | None  # the study's figure that shows it, such as figure3

    @property
    def design(self) -> Design:
        return self.experiment.design

    @property
    def evaluated(self) -> bool:
        """False for a sweep of checkpoints, whose losses are the user's own, of a kind unknown."""
        return self.design.loss in self.experiment.samples

    @cached_property
    def defined(self) -> pd.DataFrame:
        """The cells of the table that have a correlation, the highest first."""
        cells = self.correlations.dropna(subset="correlation")
        return cells.sort_values("correlation", ascending=False, kind="stable")

    @property
    def best_cell(self) -> Cell | None:
        return next(zip(self.defined["p"], self.defined["q"], strict=True), None)

    @property
    def undefined(self) -> list[str]:
        """The reasons why cells of the table are empty."""
        cells = self.correlations
        return list(cells.loc[cells["correlation"].isna(), "note"].dropna().unique())

    @property
    def entry(self) -> tuple[str, str]:
        """The measure and the statistic that the table's cells hold."""
        return (
            ("scaling", "table") if self.design.correlate == "scaling" else ("capacity", "pearson")
        )

    @cached_property
    def varied(self) -> list[str]:
        """The settings that differ among the runs that converged."""
        runs = self.experiment.runs
        return [name for name in self.design.varied if name in runs and runs[name].nunique() > 1]

    def estimates(
        self, measure: str, statistic: str, gap: tuple[str, str] | None = None
    ) -> list[Estimate]:
        """The statistic's rows, for a (split, loss) that by default is the design's."""
        key = (measure, statistic, *(gap or (self.design.split, self.design.loss)))
        return self._estimates.get(key, [])

    def estimate(
        self,
        measure: str,
        statistic: str,
        cell: Cell | None = None,
        gap: tuple[str, str] | None = None,
    ) -> Estimate:
        """The row for `cell`, or with no cell the only row. An absent row is all NaN."""
        rows = self.estimates(measure, statistic, gap)
        return next((row for row in rows if cell is None or row.cell == cell), Estimate())

    def test(self, measure: str, statistic: str) -> tuple[Estimate, float]:
        """The cell in which a permutation test's statistic is highest, and its p-value."""
        cells = [row for row in self.estimates(measure, statistic) if row.defined]
        best = max(cells, key=lambda row: row.value, default=Estimate())
        return best, self.estimate(measure, f"{statistic}_p", best.cell).value

    @cached_property
    def _estimates(self) -> dict[tuple[str, ...], list[Estimate]]:
        table = self.statistics
        keys = table[["measure", "statistic", "split", "loss"]].to_numpy().tolist()
        numbers = table[["value", "low", "high", "p", "q"]].to_numpy(float).tolist()
        texts = table[["detail", "note"]].astype(object).fillna("").to_numpy().tolist()
        found: dict[tuple[str, ...], list[Estimate]] = {}
        for key, values, words in zip(keys, numbers, texts, strict=True):
            found.setdefault(tuple(key), []).append(Estimate(*values, *words))
        return found
