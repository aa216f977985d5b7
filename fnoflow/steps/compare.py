"""Set a table beside the published one."""

from pathlib import Path

from fnoflow.formats.tables import read_table, write_table
from fnoflow.report import tables
from fnoflow.steps.job import Job, run_step


def main(job: Job, *, correlations: Path, comparison: Path) -> None:
    table = tables.comparison(read_table(correlations), job.settings["published"])
    write_table(table, comparison)


if __name__ == "__main__":
    run_step("compare", main)
