"""Copy a study's small results into this folder: python refresh.py RESULTS [FOLDER].

Experiments that have not finished are skipped, so a long study can be published in parts.
"""

import shutil
import sys
from pathlib import Path

from fnoflow.formats.tables import read_table, write_table

LIMIT = 5_000_000  # bytes in all
WHOLE = ["table[123].csv", "table[123]_heatmap.png", "figure[345].png", "rademacher.png"]
PER_EXPERIMENT = ["runs.csv", "diverged.csv", "capacities.csv", "certificates.csv"]


def refresh(results: Path, folder: Path) -> None:
    finished = sorted(path.parent for path in results.glob("experiments/*/statistics.csv"))
    if not finished:
        sys.exit(f"{results} holds no finished experiment.")
    folder.mkdir(parents=True, exist_ok=True)
    for path in (path for pattern in WHOLE for path in results.glob(pattern)):
        shutil.copyfile(path, folder / path.name)
    for experiment in finished:
        target = folder / experiment.name
        target.mkdir(exist_ok=True)
        for name in PER_EXPERIMENT:
            shutil.copyfile(experiment / name, target / name)

        # Of the rival measures, only the rows that sum up their grids.
        table = read_table(experiment / "statistics.csv")
        summary = table["statistic"].str.startswith("best_") | table["p"].isna()
        ours = table["measure"].isin(["capacity", "scaling"]) & (table["loss"] == "squared")
        write_table(table[summary | ours].round(4), target / "statistics.csv")

        # Each bound on the gap, at its best cell.
        bounds = read_table(experiment / "bounds.csv").dropna(subset="log10_trivial")
        best = bounds.sort_values("log10_value").drop_duplicates(["run", "bound"]).sort_index()
        write_table(best.round(4), target / "bounds.csv")
    if (size := sum(path.stat().st_size for path in folder.rglob("*.*"))) > LIMIT:
        sys.exit(f"{folder} now holds {size:,} bytes, over the limit of {LIMIT:,}.")


if __name__ == "__main__":
    refresh(Path(sys.argv[1]), Path(sys.argv[2]) if sys.argv[2:] else Path(__file__).parent)
