"""Correlate an experiment's capacities with its gaps, cell by cell."""

from pathlib import Path

from fnoflow.formats.experiment import read_experiment
from fnoflow.formats.tables import write_table
from fnoflow.stats import correlation
from fnoflow.steps.job import Job, log, run_step


def main(job: Job, *, tables: list[Path], correlations: Path, points: Path) -> None:
    experiment = read_experiment(tables[0].parent)
    table = correlation.correlations(experiment)
    for note, cells in table[table["correlation"].isna()].groupby("note"):
        name = experiment.design.name
        log.warning("%s: %d of %d cells are left empty: %s", name, len(cells), len(table), note)
    write_table(table, correlations)
    write_table(correlation.points(experiment), points)


if __name__ == "__main__":
    run_step("correlate", main)
