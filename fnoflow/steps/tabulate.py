"""Lay an experiment's correlations out as the paper does."""

from fnoflow.formats.tables import read_table, write_table
from fnoflow.report.tables import paper_layout
from fnoflow.steps.job import Job, run_step


def main(job: Job) -> None:
    write_table(paper_layout(read_table(job.inputs[0])), job.outputs[0])


if __name__ == "__main__":
    run_step("tabulate", main)
