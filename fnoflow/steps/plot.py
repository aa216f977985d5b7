"""Draw the scatter plots of one figure, an experiment to a column."""

from pathlib import Path

from fnoflow.formats.experiment import FILES, notice_on, read_experiment
from fnoflow.formats.tables import read_table
from fnoflow.report.scatter import Panel, scatter
from fnoflow.report.style import save
from fnoflow.steps.job import Job, run_step


def main(job: Job, *, points: list[Path], png: Path, pdf: Path) -> None:
    columns = []
    for path, cells in zip(points, job.settings["panels"], strict=True):
        experiment = read_experiment(path.parent)
        job.found += [path.with_name(name) for name in FILES]
        pairs = [(p, q) for p, q in cells]
        columns.append(Panel(experiment.design, experiment.runs, read_table(path), pairs))
    notice = notice_on([column.runs for column in columns], job.settings["notice"])
    figure = scatter(columns, notice=notice)
    save(figure, png)
    save(figure, pdf)


if __name__ == "__main__":
    run_step("plot", main)
