"""Draw the Monte-Carlo estimate against its bounds."""

from fnoflow.formats.tables import read_table
from fnoflow.report.rademacher import rademacher_figure
from fnoflow.report.style import save
from fnoflow.steps.job import Job, run_step


def main(job: Job) -> None:
    figure = rademacher_figure(read_table(job.inputs[0]))
    for path in job.outputs:
        save(figure, path)


if __name__ == "__main__":
    run_step("plot_rademacher", main)
