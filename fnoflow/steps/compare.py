"""Set a table beside the published one."""

from fnoflow.formats.tables import read_table, write_table
from fnoflow.report.tables import comparison
from fnoflow.steps.job import Job, run_step


def main(job: Job) -> None:
    write_table(comparison(read_table(job.inputs[0]), job.settings["published"]), job.outputs[0])


if __name__ == "__main__":
    run_step("compare", main)
