"""Write a table as LaTeX and as a heat map."""

from fnoflow.formats.atomic import write_text
from fnoflow.formats.tables import read_table
from fnoflow.report.heatmap import heatmap
from fnoflow.report.style import save
from fnoflow.report.tables import latex
from fnoflow.steps.job import Job, run_step


def main(job: Job) -> None:
    correlations = read_table(job.inputs[0])
    source, *images = job.outputs
    write_text(source, latex(correlations, **job.settings))
    figure = heatmap(correlations, **job.settings)
    for path in images:
        save(figure, path)


if __name__ == "__main__":
    run_step("typeset", main)
