"""Fit the learning curves of an experiment that varies `data.train`."""

from pathlib import Path

from fnoflow.formats.experiment import read_experiment
from fnoflow.formats.tables import write_table
from fnoflow.stats.curves import learning_curves
from fnoflow.steps.job import Job, run_step


def main(job: Job, *, tables: list[Path], points: Path, powers: Path) -> None:
    curves = learning_curves(read_experiment(tables[0].parent), **job.settings)
    write_table(curves.points, points)
    write_table(curves.powers, powers)


if __name__ == "__main__":
    run_step("fit_curves", main)
