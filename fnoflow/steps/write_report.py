"""Write the report: one page that opens offline."""

from fnoflow.formats.atomic import write_text
from fnoflow.formats.experiment import read_experiment
from fnoflow.formats.provenance import versions
from fnoflow.formats.tables import read_table
from fnoflow.measures import bounds, catalogue
from fnoflow.report.page import Section, render
from fnoflow.steps.job import Job, run_step


def main(job: Job) -> None:
    settings, results = job.settings, job.outputs[0].parent
    sections = []
    for name, labels in settings["sections"]:
        folder = results / "experiments" / name
        tables = {
            table: read_table(folder / f"{table}.csv")
            for table in ("correlations", "points", "statistics")
        }
        sections.append(Section(experiment=read_experiment(folder), **tables, **labels))
    estimated = settings["study"]["rademacher"] is not None
    page = render(
        sections=sections,
        figures={name: results / f"{name}.png" for name in settings["figures"]},
        rademacher=read_table(results / "rademacher.csv") if estimated else None,
        settings=settings["study"],
        versions=versions(),
        current_code=settings["training_code"],
        notice=settings["notice"],
        confidence=settings["study"]["analysis"]["confidence"],
        measures={name: catalogue.describe(name) for name in catalogue.names()},
        bounds={name: bounds.describe(name)._asdict() for name in bounds.names()},
    )
    write_text(job.outputs[0], page)


if __name__ == "__main__":
    run_step("write_report", main)
