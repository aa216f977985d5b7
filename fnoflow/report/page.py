"""The report: one HTML file that holds its own style and pictures, and runs no script."""

import base64
import re
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
import yaml
from markupsafe import Markup, escape
from matplotlib.figure import Figure

from fnoflow.report import curves, estimates, guarantees, listings, provenance, training, wording
from fnoflow.report.findings import finding
from fnoflow.report.rademacher import rademacher_figure
from fnoflow.report.scatter import Panel, scatter
from fnoflow.report.section import Section
from fnoflow.report.style import png

__all__ = ["Section", "render"]

TEMPLATES = "templates"


def render(
    *,
    sections: list[Section],
    figures: dict[str, Path],
    rademacher: pd.DataFrame | None,
    settings: dict[str, Any],
    versions: dict[str, str],
    current_codes: list[str],
    notice: str,
    measures: dict[str, tuple[str, bool]],
    bounds: dict[str, dict[str, Any]],
    confidence: float = 0.95,
) -> str:
    """The page for any set of experiments.

    `figures` are the study's PNG files by name. `measures` gives each measure's description and
    whether it is a baseline, and `bounds` each bound's title, what it bounds and its assumptions.
    `confidence` is that of the intervals in the sections' statistics. `current_codes` are the
    training code's stamp, and the hashes that stand for it.
    """
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name(TEMPLATES)),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"label": _label, "typeset": _typeset, "percent": wording.percent}
    experiments = [section.experiment for section in sections]
    used = {name for experiment in experiments for name in experiment.bounds["bound"].unique()}
    ranked = {
        name for experiment in experiments for name in experiment.measures["measure"].unique()
    }
    has_estimate = rademacher is not None and not rademacher.empty
    return environment.get_template("report.html").render(
        notice=notice,
        confidence=confidence,
        parts=[_part(section, figures, bounds, notice, confidence) for section in sections],
        pictures={name: _embed(path.read_bytes()) for name, path in figures.items()},
        ranking_header=listings.RANKING,
        measures={name: measure for name, measure in measures.items() if name in ranked},
        assumptions=[bound for name, bound in bounds.items() if name in used],
        bound_finding=guarantees.bound_finding(experiments, bounds),
        rademacher=_picture(rademacher_figure(rademacher, notice=notice)) if has_estimate else "",
        code_warning=provenance.code_warning(experiments, current_codes),
        trainers=provenance.trainers(experiments, current_codes),
        configuration=yaml.safe_dump(
            settings, sort_keys=False, default_flow_style=None, allow_unicode=True
        ),
        versions=versions,
    )


def _part(
    section: Section,
    figures: dict[str, Path],
    bounds: dict[str, dict[str, Any]],
    notice: str,
    confidence: float,
) -> dict[str, Any]:
    """All that the page shows of one experiment."""
    experiment = section.experiment
    samples = experiment.samples
    pictures = {}
    if section.figure not in figures and section.best_cell:
        panel = Panel(section.design, experiment.runs, section.points, [section.best_cell])
        pictures["scatter"] = _picture(scatter([panel], notice=notice))
    if "prediction" in samples and samples["prediction"].size:
        pictures["predictions"] = _picture(training.predictions(samples, notice=notice))
    if not experiment.history.empty:
        pictures["curves"] = _picture(training.histories(experiment, notice=notice))
    if not estimates.compared(experiment).empty:
        pictures["estimates"] = _picture(estimates.figure(experiment, notice=notice))
    return {
        "samples": _samples(section, bounds, notice),
        "section": section,
        "design": section.design,
        "pictures": pictures,
        "example_run": samples.attrs.get("example_run", ""),
        "finding": finding(section, confidence),
        "certificate_finding": guarantees.certificate_finding(experiment),
        "estimate_finding": estimates.finding(experiment),
        "estimate_notes": estimates.notes(experiment),
        "estimates": estimates.accuracy_listing(experiment),
        "choices": estimates.choice_listing(experiment),
        "heats": listings.heats(section),
        "controls": listings.controls(section),
        "cells": listings.cells(section),
        "ranking": listings.ranking(section),
        "gaps": listings.gaps(section),
        "bounds": guarantees.bound_listing(experiment, bounds),
        "certificates": guarantees.certificate_listing(experiment),
        "settings": provenance.run_settings(experiment),
        "diverged": provenance.diverged(experiment),
    }


def _samples(section: Section, bounds: dict[str, dict[str, Any]], notice: str) -> dict[str, Any]:
    """The learning curves of an experiment that has some."""
    found = section.curves
    if found is None or found.points.empty:
        return {}
    return {
        "picture": _picture(curves.curve_figure(found, section.design, bounds, notice=notice)),
        "listing": curves.curve_listing(found, section.design, bounds),
        "bounds": curves.bound_finding(found, bounds),
    }


def _picture(figure: Figure) -> str:
    return _embed(png(figure))


def _embed(content: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(content).decode("ascii")


def _typeset(sentence: str) -> Markup:
    text = escape(sentence).replace("^(D/p*)", Markup("<sup>D/p*</sup>"))
    return text.replace("k_max", Markup("k<sub>max</sub>"))


def _label(name: str) -> str:
    """table1 reads Table 1."""
    numbered = re.fullmatch(r"(table|figure)(\d+)", name)
    return f"{numbered[1].title()} {numbered[2]}" if numbered else name
