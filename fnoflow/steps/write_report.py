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
from fnoflow.study.stored import RUN_FILES, Store


def main(job: Job, *, statistics: list[Path], page: Path, rademacher: Path | None = None) -> None:
    settings = job.settings
    study = settings["study"]
    confidence = study["analysis"]["confidence"]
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
    runs = [run for one in sections for run in one.experiment.runs["run"]]
    in_order = {one.design.name: study["experiments"][one.design.name] for one in sections}
    html = render(
        sections=sections,
        files=settings["linked"] + _tables(page.parent, statistics),
        run_files={run: _run_files(page.parent, run) for run in runs},
        rademacher=read_table(rademacher) if rademacher else None,
        settings={"results": str(page.parent)} | study | {"experiments": in_order},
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


def _tables(results: Path, statistics: list[Path]) -> list[str]:
    names = ("runs.csv", "measures.csv", "certificates.csv", "statistics.csv")
    folders = [path.parent.relative_to(results) for path in statistics]
    return [(folder / name).as_posix() for folder in folders for name in names]


def _run_files(results: Path, run: str) -> dict[str, str]:
    """Those that a trained run or a listed checkpoint has, as paths from `results`."""
    store = Store(".", keep=True)
    places = (store.run_file, store.imported_file)
    paths = [(name, Path(place(run, name))) for place in places for name in RUN_FILES]
    paths.append(("log", Path(f"logs/train/{run}.log")))
    return {name: path.as_posix() for name, path in paths if (results / path).exists()}


if __name__ == "__main__":
    run_step("write_report", main)
