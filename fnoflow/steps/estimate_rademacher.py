"""Estimate a small class's Rademacher complexity from below, beside its bounds."""

from pathlib import Path

from fnoflow.formats.tables import write_table
from fnoflow.probes import rademacher
from fnoflow.steps.job import Job, run_step


def main(job: Job, *, estimate: Path) -> None:
    write_table(rademacher.estimate(**job.settings), estimate)


if __name__ == "__main__":
    run_step("estimate_rademacher", main)
