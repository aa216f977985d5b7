"""Write a table as LaTeX and as a heat map."""

from pathlib import Path

from fnoflow.formats.atomic import write_text
from fnoflow.formats.experiment import notice_on
from fnoflow.formats.tables import read_table
from fnoflow.report import tables
from fnoflow.report.heatmap import heatmap
from fnoflow.report.style import save
from fnoflow.steps.job import Job, run_step


def main(job: Job, *, correlations: Path, latex: Path, png: Path, pdf: Path) -> None:
    table = read_table(correlations)
    runs = correlations.with_name("runs.csv")
    job.found.append(runs)
    settings = dict(job.settings)
    settings["notice"] = notice_on([read_table(runs)], settings["notice"])
    write_text(latex, tables.latex(table, **settings))
    figure = heatmap(table, **settings)
    save(figure, png)
    save(figure, pdf)


if __name__ == "__main__":
    run_step("typeset", main)
