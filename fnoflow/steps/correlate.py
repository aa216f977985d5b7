"""Correlate an experiment's capacities with its gaps, cell by cell."""

from fnoflow.formats.experiment import read_experiment
from fnoflow.formats.tables import write_table
from fnoflow.stats.correlation import correlations, points
from fnoflow.steps.job import Job, log, run_step


def main(job: Job) -> None:
    experiment = read_experiment(job.inputs[0].parent)
    table = correlations(experiment)
    for note, cells in table[table["correlation"].isna()].groupby("note"):
        name = experiment.design.name
        log.warning("%s: %d of %d cells are left empty: %s", name, len(cells), len(table), note)
    write_table(table, job.outputs[0])
    write_table(points(experiment), job.outputs[1])


if __name__ == "__main__":
    run_step("correlate", main)
