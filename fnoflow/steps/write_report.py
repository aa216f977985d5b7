"""Write the report: one page that opens offline."""

from pathlib import Path

from fnoflow.formats.atomic import write_text
from fnoflow.formats.curves import read_curves
from fnoflow.formats.experiment import CURVE_FILES, DATA_TRAIN, FILES, read_experiment
from fnoflow.formats.provenance import versions
from fnoflow.formats.tables import read_table
from fnoflow.measures import bounds, catalogue
from fnoflow.report.findings import finding
from fnoflow.report.page import render
from fnoflow.report.section import Section
from fnoflow.steps.job import Job, run_step


def main(
    job: Job,
    *,
    statistics: list[Path],
    figures: list[Path],
    page: Path,
    rademacher: Path | None = None,
) -> None:
    settings = job.settings
    confidence = settings["study"]["analysis"]["confidence"]
    sections = []
    for path, labels in zip(statistics, settings["sections"], strict=True):
        experiment = read_experiment(path.parent)
        curves = None
        if DATA_TRAIN in experiment.design.varied:
            curves = read_curves(path.parent)
            job.found += [path.with_name(name) for name in CURVE_FILES]
        section = Section(
            experiment=experiment,
            curves=curves,
            correlations=read_table(path.with_name("correlations.csv")),
            points=read_table(path.with_name("points.csv")),
            statistics=read_table(path),
            **labels,
        )
        sections.append(section)
        job.found += [path.with_name(name) for name in (*FILES, "correlations.csv", "points.csv")]
    html = render(
        sections=sections,
        figures=dict(zip(settings["figures"], figures, strict=True)),
        rademacher=read_table(rademacher) if rademacher else None,
        settings=settings["study"],
        versions=versions(),
        current_codes=settings["training_codes"],
        notice=settings["notice"],
        confidence=confidence,
        measures={name: catalogue.describe(name) for name in catalogue.names()},
        bounds={name: bounds.describe(name)._asdict() for name in bounds.names()},
    )
    write_text(page, html)
    verdicts = [f"{one.design.name}: {finding(one, confidence).verdict}" for one in sections]
    job.record["findings"] = "\n".join(verdicts)


if __name__ == "__main__":
    run_step("write_report", main)
