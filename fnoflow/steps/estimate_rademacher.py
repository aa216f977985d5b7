"""Estimate a small class's Rademacher complexity from below, beside its bounds."""

from fnoflow.formats.tables import write_table
from fnoflow.rademacher.estimate import estimate
from fnoflow.steps.job import Job, run_step


def main(job: Job) -> None:
    write_table(estimate(**job.settings), job.outputs[0])


if __name__ == "__main__":
    run_step("estimate_rademacher", main)
