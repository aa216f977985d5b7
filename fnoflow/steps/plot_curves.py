"""Draw an experiment's learning curves."""

from pathlib import Path

from fnoflow.formats.curves import read_curves
from fnoflow.formats.experiment import read_design
from fnoflow.measures import bounds
from fnoflow.report.curves import curve_figure
from fnoflow.report.style import save
from fnoflow.steps.job import Job, run_step


def main(job: Job, *, curves: list[Path], design: Path, png: Path, pdf: Path) -> None:
    described = {name: bounds.describe(name)._asdict() for name in bounds.names()}
    found = read_curves(curves[0].parent)
    figure = curve_figure(found, read_design(design), described, notice=job.settings["notice"])
    save(figure, png)
    save(figure, pdf)


if __name__ == "__main__":
    run_step("plot_curves", main)
