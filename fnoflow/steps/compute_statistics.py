"""Intervals, controls and tests for every measure of an experiment."""

from fnoflow.formats.experiment import read_experiment
from fnoflow.formats.tables import write_table
from fnoflow.stats.summary import statistics
from fnoflow.steps.job import Job, run_step


def main(job: Job) -> None:
    write_table(statistics(read_experiment(job.inputs[0].parent), **job.settings), job.outputs[0])


if __name__ == "__main__":
    run_step("compute_statistics", main)
