"""Draw the scatter plots of one figure, an experiment to a column."""

from fnoflow.formats.experiment import read_experiment
from fnoflow.formats.tables import read_table
from fnoflow.report.scatter import Panel, scatter
from fnoflow.report.style import save
from fnoflow.steps.job import Job, run_step


def main(job: Job) -> None:
    columns = []
    for path, cells in zip(job.inputs, job.settings["panels"], strict=True):
        experiment = read_experiment(path.parent)
        pairs = [(p, q) for p, q in cells]
        columns.append(Panel(experiment.design, experiment.runs, read_table(path), pairs))
    figure = scatter(columns, notice=job.settings["notice"])
    for path in job.outputs:
        save(figure, path)


if __name__ == "__main__":
    run_step("plot", main)
