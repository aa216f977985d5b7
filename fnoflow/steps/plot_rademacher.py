"""Draw the Monte-Carlo estimate against its bounds."""

from pathlib import Path

from fnoflow.formats.tables import read_table
from fnoflow.report.rademacher import rademacher_figure
from fnoflow.report.style import save
from fnoflow.steps.job import Job, run_step


def main(job: Job, *, estimate: Path, png: Path, pdf: Path) -> None:
    figure = rademacher_figure(read_table(estimate))
    save(figure, png)
    save(figure, pdf)


if __name__ == "__main__":
    run_step("plot_rademacher", main)
