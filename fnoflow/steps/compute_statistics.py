"""Intervals, controls and tests for every measure of an experiment."""

from pathlib import Path

from fnoflow.formats.experiment import read_experiment
from fnoflow.formats.tables import write_table
from fnoflow.stats import summary
from fnoflow.steps.job import Job, run_step


def main(job: Job, *, tables: list[Path], statistics: Path) -> None:
    experiment = read_experiment(tables[0].parent)
    write_table(summary.statistics(experiment, **job.settings), statistics)


if __name__ == "__main__":
    run_step("compute_statistics", main)
