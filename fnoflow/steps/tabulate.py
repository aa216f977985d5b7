"""Lay an experiment's correlations out as the paper does."""

from pathlib import Path

from fnoflow.formats.tables import read_table, write_table
from fnoflow.report.tables import paper_layout
from fnoflow.steps.job import Job, run_step


def main(job: Job, *, correlations: Path, table: Path) -> None:
    write_table(paper_layout(read_table(correlations)), table)


if __name__ == "__main__":
    run_step("tabulate", main)
