"""One experiment with its results, and look-ups into its table of statistics."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from fnoflow.formats.curves import Curves
from fnoflow.formats.experiment import DATA_SEED, Design, Experiment
from fnoflow.formats.statistics import CONDITIONAL, Cell, Statistic, StatisticRow


@dataclass(frozen=True)
class Section:
    experiment: Experiment
    correlations: pd.DataFrame  # p, q, correlation, runs, note
    points: pd.DataFrame  # run, p, q, x, y
    statistics: pd.DataFrame  # docs/statistics.md has the columns
    table: str | None  # the study's table that this experiment gives, such as table1
    published: int | None  # the paper's table to compare it with
    figure: str | None  # the study's figure that shows it, such as figure3
    curves: Curves | None = None  # if it varies the number of training samples

    @property
    def design(self) -> Design:
        return self.experiment.design

    @property
    def evaluated(self) -> bool:
        """False for a sweep whose losses are the user's own, of a kind unknown."""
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
        empty = self.correlations[self.correlations["correlation"].isna()]
        return list(empty["note"].dropna().unique())

    @property
    def entry(self) -> tuple[str, Statistic]:
        """The measure and the statistic that the table's cells hold."""
        if self.design.correlate == "scaling":
            return "scaling", Statistic.TABLE
        return "capacity", Statistic.PEARSON

    @cached_property
    def varied(self) -> list[str]:
        """The settings that differ among the runs that converged."""
        runs = self.experiment.runs
        return [name for name in self.design.varied if name in runs and runs[name].nunique() > 1]

    @property
    def training_sets(self) -> int:
        """Independent draws of the data. A set that is the front of another does not count."""
        runs = self.experiment.runs
        return int(runs[DATA_SEED].nunique(dropna=False)) if DATA_SEED in runs else 1

    def rows(
        self, measure: str, statistic: Statistic, gap: tuple[str, str] | None = None
    ) -> list[StatisticRow]:
        """The statistic's rows, for a (split, loss) that by default is the design's.

        A name that is not declared raises a ValueError, or a misspelling would pass for a
        statistic that these runs leave undefined.
        """
        split, loss = gap or (self.design.split, self.design.loss)
        return self._rows.get((measure, Statistic(statistic), split, loss), [])

    def row(
        self,
        measure: str,
        statistic: Statistic,
        cell: Cell | None = None,
        gap: tuple[str, str] | None = None,
    ) -> StatisticRow:
        """The row for `cell`, or with no cell the only row. An absent row is all NaN."""
        for row in self.rows(measure, statistic, gap):
            if cell is None or row.cell == cell:
                return row
        return StatisticRow(measure, statistic)

    def test(self, measure: str, statistic: Statistic) -> tuple[StatisticRow, float]:
        """The cell in which a test's statistic is strongest, and its p-value."""
        two_sided = measure in self.design.baselines
        best = max(
            (row for row in self.rows(measure, statistic) if row.defined),
            key=lambda row: abs(row.value) if two_sided else row.value,
            default=StatisticRow(measure, statistic),
        )
        return best, self.p_value(measure, Statistic(f"{statistic}_p"), best.cell)

    def p_value(self, measure: str, statistic: Statistic, cell: Cell | None) -> float:
        """NaN for one that takes the samples as given, since that does not hold its level."""
        row = self.row(measure, statistic, cell)
        return math.nan if row.note == CONDITIONAL else row.value

    @cached_property
    def _rows(self) -> dict[tuple[str, Statistic, str, str], list[StatisticRow]]:
        # CSV does not tell an empty text from a missing one.
        table = self.statistics.astype({"detail": object, "note": object})
        table = table.fillna({"detail": "", "note": ""})
        found = defaultdict(list)
        for record in table.to_dict("records"):
            record["statistic"] = Statistic(record["statistic"])
            row = StatisticRow._make(record[name] for name in StatisticRow._fields)
            found[row.measure, row.statistic, record["split"], record["loss"]].append(row)
        return found
