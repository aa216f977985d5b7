"""Copy a study's small results into this folder: python refresh.py RESULTS [FOLDER].

The sensitivity study is taken from RESULTS/sensitivity. Experiments that have not finished are
skipped, so a long study can be published in parts.
"""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd

from fnoflow.formats.experiment import read_experiment
from fnoflow.formats.provenance import read_record
from fnoflow.formats.tables import read_table, write_table
from fnoflow.stats.summary import statistics

LIMIT = 5_000_000  # bytes in all
WHOLE = [
    "table[123].csv",
    "table[123]_heatmap.png",
    "figure[345].png",
    "rademacher.csv",
    "rademacher.png",
]
PER_EXPERIMENT = ["runs.csv", "diverged.csv", "capacities.csv"]
OURS = ["gap", "capacity", "scaling"]
BRIEF = ["pearson", "best_pearson", "best_pearson_minus_baseline", "table", "exponent"]


def refresh(results: Path, folder: Path) -> None:
    main, sensitivity = finished(results), finished(results / "sensitivity")
    if not main + sensitivity:
        sys.exit(f"{results} holds no finished experiment.")
    for experiment in main:
        publish_in_full(experiment, folder / experiment.name)
    for experiment in sensitivity:
        publish_in_brief(experiment, folder / "sensitivity" / experiment.name)
    for path in (path for pattern in WHOLE for path in results.glob(pattern)):
        shutil.copyfile(path, folder / path.name)
    if (size := sum(path.stat().st_size for path in folder.rglob("*.*"))) > LIMIT:
        sys.exit(f"{folder} now holds {size:,} bytes, over the limit of {LIMIT:,}.")


def finished(results: Path) -> list[Path]:
    return sorted(path.parent for path in results.glob("experiments/*/statistics.csv"))


def copy(names: list[str], experiment: Path, target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for name in names:
        shutil.copyfile(experiment / name, target / name)


def publish_in_full(experiment: Path, target: Path) -> None:
    copy([*PER_EXPERIMENT, "certificates.csv"], experiment, target)

    # Of the rival measures, only the rows that sum up their grids, and the control among seeds.
    table = with_every_interval(experiment)
    summary = table["statistic"].str.startswith("best_") | table["p"].isna()
    cells = (table["loss"] == "squared") | table["statistic"].str.startswith("within_")
    ours = table["measure"].isin(OURS) & cells
    control = (table["measure"] == "initial_capacity") & (table["statistic"] == "within_settings")
    write_table(table[summary | ours | control].round(4), target / "statistics.csv")

    # Each bound on the gap, at its best cell.
    bounds = read_table(experiment / "bounds.csv").dropna(subset="log10_trivial")
    best = bounds.sort_values("log10_value").drop_duplicates(["run", "bound"]).sort_index()
    write_table(best.round(4), target / "bounds.csv")


def with_every_interval(folder: Path) -> pd.DataFrame:
    """A study has intervals for one gap. This gives each gap those that naming it would give."""
    if (record := read_record(folder / "statistics.csv")) is None:
        sys.exit(f"{folder} lacks the hidden file that records the settings of statistics.csv.")
    study, tables = read_experiment(folder), []
    for (split, loss), gaps in study.gaps.groupby(["split", "loss"], sort=False):
        named = replace(study, gaps=gaps, design=replace(study.design, split=split, loss=loss))
        tables.append(statistics(named, **json.loads(record["settings"])))
    return pd.concat(tables, ignore_index=True)


def publish_in_brief(experiment: Path, target: Path) -> None:
    copy(PER_EXPERIMENT, experiment, target)
    table = read_table(experiment / "statistics.csv")
    wanted = table["statistic"].isin(BRIEF) | table["p"].isna()
    write_table(table[wanted & table["measure"].isin(OURS)].round(4), target / "statistics.csv")


if __name__ == "__main__":
    refresh(Path(sys.argv[1]), Path(sys.argv[2]) if sys.argv[2:] else Path(__file__).parent)
