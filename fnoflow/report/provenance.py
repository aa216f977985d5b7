"""Which settings, code and machines the runs came from."""

import json

import pandas as pd

from fnoflow.declarations import declared_in
from fnoflow.formats.experiment import DATA_SEED, Experiment
from fnoflow.report.key import Levels
from fnoflow.report.listings import Listing
from fnoflow.report.wording import count, listing, share
from fnoflow.settings import Architecture, Training

_SETTINGS = (*declared_in(Architecture, Training), "points", DATA_SEED, "dataset")
_MOST_VALUES = 20


def run_settings(experiment: Experiment) -> Listing:
    """The values that each setting took in the runs that converged."""
    runs = experiment.runs.dropna(axis="columns", how="all")
    rows = []
    for setting in dict.fromkeys([*experiment.design.varied, *_SETTINGS]):
        if setting in runs:
            values = Levels.of(runs, setting, digits=15).labels
            many = f"{len(values):,} values, from {values[0]} to {values[-1]}"
            rows.append([setting, many if len(values) > _MOST_VALUES else ", ".join(values)])
    return Listing(["setting", "values"], rows, labels=2)


def diverged(experiment: Experiment) -> Listing:
    table = experiment.diverged
    columns = [name for name in ("run", *experiment.design.varied, "reason") if name in table]
    return Listing(columns, table[columns].map(str).to_numpy().tolist(), labels=len(columns))


def trainers(experiments: list[Experiment], current_codes: list[str]) -> Listing:
    """A row for each combination of training code, device and library versions."""
    rows = []
    columns = ["code", "device", "versions"]
    for (code, device, versions), runs in _trained(experiments).groupby(columns, dropna=False):
        age = "current" if code in current_codes else "not the current code"
        seconds = f"{runs['seconds'].sum():,.0f}"
        libraries = ", ".join(" ".join(pair) for pair in json.loads(versions).items())
        rows.append([f"{code} ({age})", str(device), libraries, f"{len(runs):,}", seconds])
    return Listing(["training code", "device", "versions", "runs", "seconds"], rows, labels=3)


def code_warning(experiments: list[Experiment], current_codes: list[str]) -> str:
    codes = _trained(experiments)["code"]
    other = codes[~codes.isin(current_codes)]
    if other.empty:
        return ""
    others = (f"{code} ({count(runs, 'run')})" for code, runs in other.value_counts().items())
    return (
        f"Code other than the current training code ({current_codes[0]}) trained "
        f"{share(len(other), len(codes), 'run')}: {listing(others)}."
    )


def _trained(experiments: list[Experiment]) -> pd.DataFrame:
    """Each run that was trained here, once, though experiments may share it."""
    columns = ["run", "code", "device", "versions", "seconds"]
    # A sweep has no samples, and may have columns of the user's own with these names.
    tables = [one.runs if one.samples else one.runs[:0] for one in experiments]
    runs = pd.concat([table.reindex(columns=columns).astype(object) for table in tables])
    return runs.dropna(subset="code").drop_duplicates("run")
