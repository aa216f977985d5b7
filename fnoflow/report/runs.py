"""An experiment's runs as a table, and the one to use."""

import math
from dataclasses import dataclass

import pandas as pd

from fnoflow.declarations import declared_in
from fnoflow.formats.experiment import CAUTION, DATA
from fnoflow.report import estimates, guarantees
from fnoflow.report.key import as_text
from fnoflow.report.section import Section
from fnoflow.report.wording import SAMPLES, number
from fnoflow.settings import Architecture, Training

_DECLARED = declared_in(Architecture, Training)
_ALWAYS_NAMED = ("modes", "kernel", "depth", "width", "epochs", "weight_decay", "seed")
_SAME_LAW = [DATA + key for key in ("train", "test", "holdout", "seed")]
_CERTIFIED = "certified mean (capped)"
Entry = tuple[str, float | None]  # a cell's text, and the number that it sorts by


@dataclass(frozen=True)
class Table:
    settings: list[str]
    results: list[str]
    rows: dict[str, list[Entry]]  # by run, from the lowest unseen error up


@dataclass(frozen=True)
class Pick:
    """The run with the lowest unseen error among those on one problem."""

    run: str
    among: int
    problem: str  # empty if the experiment has only one
    dataset: str
    value: float
    error: str
    settings: str
    certificate: str
    caution: str


def errors(section: Section) -> pd.DataFrame:
    """The rows of `gaps` in relative error, or in a sweep's own loss, from the lowest error up."""
    loss = "relative" if section.evaluated else section.design.loss
    return section.experiment.unseen(loss).sort_values("split_loss", kind="stable")


def error_name(section: Section) -> str:
    if not section.evaluated:
        return "test loss"
    return f"relative {SAMPLES[section.experiment.unseen_split]} error"


def table(section: Section) -> Table:
    experiment = section.experiment
    runs = experiment.runs.set_index("run")
    differing = [name for name in ("name", "seed") if name in runs and runs[name].nunique() > 1]
    settings = list(dict.fromkeys([*section.varied, *differing]))
    results = _results(section)
    rows = {}
    for run in errors(section)["run"]:
        rows[run] = [_setting(runs.at[run, name]) for name in settings]
        for name, values in results.items():
            value = float(values.get(run, math.nan))
            text = guarantees.rounded_up(value) if name == _CERTIFIED else number(value)
            rows[run].append((text, value if math.isfinite(value) else None))
    return Table(settings, list(results), rows)


def _setting(value: object) -> Entry:
    numeric = pd.api.types.is_number(value) and pd.notna(value)
    return as_text(value, 15), float(pd.to_numeric(value)) if numeric else None


def _results(section: Section) -> dict[str, pd.Series]:
    """Each column that some run has, by run. The gap is the one that the table correlates."""
    experiment = section.experiment
    design = section.design
    gaps = experiment.gaps.set_index("run")
    gaps = gaps[(gaps["split"] == design.split) & (gaps["loss"] == design.loss)]
    loss = f" ({design.loss})" if section.evaluated else ""
    capacity = experiment.measures[experiment.measures["measure"] == "capacity"]
    p, q = section.best_cell or (design.p[0], design.q[0])
    capacity = capacity[(capacity["p"] == p) & (capacity["q"] == q)]
    columns = {
        error_name(section): errors(section).set_index("run")["split_loss"],
        _CERTIFIED: experiment.certificates.drop_duplicates("run").set_index("run")["value"],
        f"training loss{loss}": gaps["train_loss"],
        f"{SAMPLES[design.split]} gap{loss}": gaps["gap"],
        "estimated gap": estimates.leading(experiment).set_index("run")["gap"],
        "capacity": capacity.set_index("run")["value"],
    }
    return {name: values for name, values in columns.items() if values.notna().any()}


def picks(section: Section) -> list[Pick]:
    """Errors on different problems, such as two viscosities, say nothing of which is the better."""
    runs = section.experiment.runs.set_index("run")
    axes = [name for name in section.varied if name.startswith(DATA) and name not in _SAME_LAW]
    ranked = errors(section).dropna(subset="split_loss")
    problems = [_named(runs.loc[run], axes) for run in ranked["run"]]
    found = []
    for problem, own in ranked.assign(problem=problems).groupby("problem"):
        best = own.iloc[0]
        run = runs.loc[best["run"]].dropna()
        margin = 2 * best["standard_error"]
        spread = f" ± {number(margin)}" if math.isfinite(margin) else ""
        pick = Pick(
            run=best["run"],
            among=len(own),
            problem=problem,
            dataset=run.get("dataset", ""),
            value=best["split_loss"],
            error=number(best["split_loss"]) + spread,
            settings=_named(run, _telling(run, section.varied)),
            certificate=guarantees.certificate_finding(section.experiment, best["run"]),
            caution=run.get(CAUTION, ""),
        )
        found.append(pick)
    return found


def _telling(run: pd.Series, varied: list[str]) -> list[str]:
    """The settings that vary, that shape any model, or that are not at their defaults."""
    defaults = {name: as_text(one.default, 15) for name, one in _DECLARED.items() if name in run}
    changed = [name for name, default in defaults.items() if as_text(run[name], 15) != default]
    names = dict.fromkeys(["name", *varied, *_ALWAYS_NAMED, *changed])
    return [name for name in names if name in run]


def _named(run: pd.Series, settings: list[str]) -> str:
    return ", ".join(f"{name} = {as_text(run[name], 15)}" for name in settings)
