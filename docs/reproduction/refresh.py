"""Copy what reproduction.md quotes into this folder: python refresh.py RESULTS [FOLDER].

The two further studies are taken from their folders in RESULTS. Experiments that have not finished
are skipped.
"""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
from curvature import curvature
from matplotlib.figure import Figure

from fnoflow.formats.experiment import Experiment, read_experiment
from fnoflow.formats.tables import read_table, write_table
from fnoflow.report.style import COLOURS, new_figure, save, styled
from fnoflow.stats.summary import statistics

LIMIT = 5_000_000  # bytes in all
STUDIES = ["", "robustness", "sensitivity"]
WHOLE = ["table[123].csv", "table[123]_heatmap.png", "figure[345].png", "rademacher.png"]
OURS = ["gap", "capacity", "scaling"]
BRIEF = ["pearson", "within_decay", "table", "exponent"]
PREDICTORS = {
    "estimate": "estimate from the training samples",
    "test": "gap on 200 test samples",
    "capacity": "capacity at $p = q = 2$",
}


def refresh(results: Path, folder: Path) -> None:
    finished = {
        study: sorted(
            path.parent for path in (results / study).glob("experiments/*/statistics.csv")
        )
        for study in STUDIES
    }
    if not any(finished.values()):
        sys.exit(f"{results} holds no finished experiment.")
    for study, experiments in finished.items():
        for experiment in experiments:
            publish(experiment, folder / study / experiment.name, study)
    for path in (path for pattern in WHOLE for path in results.glob(pattern)):
        shutil.copyfile(path, folder / path.name)
    if finished[""]:
        save(headline([folder / one.name for one in finished[""]]), folder / "headline.png")
    if (size := sum(path.stat().st_size for path in folder.rglob("*.*"))) > LIMIT:
        sys.exit(f"{folder} now holds {size:,} bytes, over the limit of {LIMIT:,}.")


def publish(experiment: Path, target: Path, study: str) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for name in ("runs.csv", "capacities.csv"):
        shutil.copyfile(experiment / name, target / name)
    if study == "sensitivity":
        table = read_table(experiment / "statistics.csv")
        named = table.query("split == 'test' and loss == 'squared'")  # the gap that has intervals
        write_table(in_brief(named), target / "statistics.csv")
        return

    found = read_experiment(experiment)
    table = with_every_interval(experiment, found)
    write_table(in_brief(table) if study else in_full(table), target / "statistics.csv")
    write_table(found.gaps, target / "gaps.csv")
    write_table(found.measures.query("measure == 'symmetry_gap'"), target / "measures.csv")
    if not study:
        shutil.copyfile(experiment / "certificates.csv", target / "certificates.csv")
        # Each bound on the gap, at its best cell.
        bounds = found.bounds.dropna(subset="log10_trivial")
        best = bounds.sort_values("log10_value").drop_duplicates(["run", "bound"]).sort_index()
        write_table(best.round(4), target / "bounds.csv")
    if found.design.correlate == "scaling":
        bends = [curvature(found, split) for split in found.gaps["split"].unique()]
        write_table(pd.concat(bends).round(4), target / "curvature.csv")


def in_brief(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that sum up a grid, and a few statistics of our own cells."""
    cells = table["measure"].isin(OURS) & table["statistic"].isin(BRIEF)
    summary = table["statistic"].str.fullmatch("best_(pearson|kendall)(_minus_baseline)?")
    return table[cells | summary].round(4)


def in_full(table: pd.DataFrame) -> pd.DataFrame:
    """Of the rival measures, only the rows that sum up their grids, and the control among seeds."""
    summary = table["statistic"].str.startswith("best_") | table["p"].isna()
    cells = (table["loss"] == "squared") | table["statistic"].str.startswith("within_")
    ours = table["measure"].isin(OURS) & cells
    control = (table["measure"] == "initial_capacity") & (table["statistic"] == "within_settings")
    return table[summary | ours | control].round(4)


def with_every_interval(folder: Path, experiment: Experiment) -> pd.DataFrame:
    """A study has intervals for one gap. This gives each gap those that naming it would give."""
    resampling = json.loads((folder / "resampling.json").read_bytes())
    tables = []
    for (split, loss), gaps in experiment.gaps.groupby(["split", "loss"], sort=False):
        design = replace(experiment.design, split=split, loss=loss)
        named = replace(experiment, gaps=gaps, design=design)
        tables.append(statistics(named, **resampling))
    return pd.concat(tables, ignore_index=True)


def predictors(folder: Path) -> pd.DataFrame:
    """By run, from the published tables: the gap on each split, the estimate and the capacity."""
    gaps = read_table(folder / "gaps.csv").query("loss == 'squared'")
    estimate = read_table(folder / "measures.csv").set_index("run")["value"]
    capacity = read_table(folder / "capacities.csv").query("p == 2 and q == 2").set_index("run")
    by_split = gaps.pivot(index="run", columns="split", values="gap")
    return by_split.assign(estimate=estimate, capacity=capacity["capacity"])


@styled()
def headline(folders: list[Path]) -> Figure:
    figure = new_figure(8.4, 3.0)
    panels = dict(zip(PREDICTORS, figure.subplots(1, 3, sharey=True), strict=True))
    for folder, colour in zip(folders, COLOURS, strict=False):
        table = predictors(folder)
        for column, axes in panels.items():
            axes.scatter(table[column], table["holdout"], 7, colour, lw=0, label=folder.name)
    for column, axes in panels.items():
        axes.set_xlabel(PREDICTORS[column])
        if column == "capacity":
            axes.set_xscale("log")
        else:
            axes.axline((1, 1), slope=1, c="black", lw=0.7)
    panels["estimate"].set_ylabel("gap on 2,000 held-out samples")
    handles, labels = panels["estimate"].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=5, markerscale=2)
    return figure


if __name__ == "__main__":
    refresh(Path(sys.argv[1]), Path(sys.argv[2]) if sys.argv[2:] else Path(__file__).parent)
