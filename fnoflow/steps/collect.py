"""Gather an experiment's runs into its tables.

The step plans the experiment again, so that its command line does not grow with the runs.
"""

import json
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fnoflow.config.study import read_study
from fnoflow.errors import InputError
from fnoflow.formats.experiment import COLUMNS, Design, Experiment, write_experiment
from fnoflow.formats.netcdf import SPACE
from fnoflow.formats.outcome import LOSSES, Outcome, read_outcome
from fnoflow.measures import certificates
from fnoflow.plan import Checkpoint, Run, plan_study
from fnoflow.stats.gaps import gap_row, gaps
from fnoflow.steps.job import Job, log, run_step

Row = dict[str, Any]


def main(job: Job) -> None:
    folder = job.outputs[0].parent
    study = read_study(job.context["config"])
    (planned,) = plan_study(study).values()
    if planned.digest != job.settings["runs"]:
        raise InputError(f"The files behind {folder} changed after it was planned. Run again.")
    design = Design(**job.settings["design"])

    rows: dict[str, list[Row]] = defaultdict(list)
    outcomes: dict[str, Outcome] = {}
    members: list[Run | Checkpoint] = [*planned.runs, *planned.checkpoints]
    for member in members:
        measured = _read_measures(folder / "measures" / f"{member.id}.json")
        row = {"run": member.id, **measured["shape"]}
        if isinstance(member, Run):
            outcome = read_outcome(Path(study.results) / "runs" / member.id / "outcome.nc")
            row |= _trained(member, outcome)
        else:
            row = _imported(member, row)
        if measured["diverged"]:
            rows["diverged"].append(row | {"reason": measured["diverged"]})
            continue
        parts = {"measures": measured["measures"], "bounds": measured["bounds"]}
        if isinstance(member, Run):
            outcomes[member.id] = outcome
            parts |= _details(outcome, job.settings, models=len(members))
        else:
            losses = member.entry.train_loss, member.entry.test_loss
            parts["gaps"] = [gap_row(design.split, design.loss, *losses)]
        rows["runs"].append(row | _headline(parts["gaps"]))
        for name, part in parts.items():
            rows[name] += [{"run": member.id, **entry} for entry in part]

    tables = {name: _table(rows[name], columns) for name, columns in COLUMNS.items()}
    _warn(design.name, tables["runs"], tables["diverged"], folder)
    samples = _samples(outcomes, tables["runs"])
    write_experiment(Experiment(design=design, samples=samples, **tables), folder)


def _read_measures(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Delete it and rerun.") from error


def _trained(run: Run, outcome: Outcome) -> Row:
    made = {key: outcome.notes.get(key) for key in ("device", "code", "versions")}
    return asdict(run.training) | {"dataset": run.data.id, "seconds": outcome.seconds} | made


def _imported(model: Checkpoint, found: Row) -> Row:
    """A setting that the user lists stands over what the tensors show."""
    return found | model.entry.settings | {"name": model.entry.name}


def _details(outcome: Outcome, settings: dict[str, Any], models: int) -> dict[str, list[Row]]:
    """Certificates use the held-out samples, or the test samples where there are none."""
    split = "holdout" if "holdout" in outcome.errors.split else "test"
    certified = certificates.evaluate(
        outcome.errors.of(split, "relative"),
        models=models,
        delta=1 - settings["confidence"],
        cap=settings["error_cap"],
    )
    return {
        "gaps": gaps(outcome.errors),
        "certificates": [row | {"split": split} for row in certified],
        "history": [{"epoch": i, "loss": loss} for i, loss in enumerate(outcome.history, 1)],
    }


def _headline(run_gaps: list[Row]) -> Row:
    """The first row is the paper's gap, or the one that a sweep reports."""
    first = run_gaps[0]
    relative = [row for row in run_gaps if (row["split"], row["loss"]) == ("test", "relative")]
    return {
        "train_loss": first["train_loss"],
        "test_loss": first["split_loss"],
        "gap": first["gap"],
        "gap_standard_error": first["standard_error"],
        "test_relative_error": relative[0]["split_loss"] if relative else None,
    }


def _table(rows: list[Row], columns: tuple[str, ...]) -> pd.DataFrame:
    table = pd.DataFrame(rows)
    return table.reindex(columns=[*columns, *(key for key in table if key not in columns)])


def _warn(name: str, runs: pd.DataFrame, diverged: pd.DataFrame, folder: Path) -> None:
    if len(diverged):
        counts = len(diverged), len(diverged) + len(runs)
        where = folder / "diverged.csv"
        log.warning("%s: %d of %d runs diverged, and are left out. See %s.", name, *counts, where)
    if len(codes := runs["code"].dropna().unique()) > 1:
        log.warning(
            "%s mixes runs trained by different code (%s); the column `code` of runs.csv says "
            "which. `snakemake -R train` trains them all again.",
            name,
            ", ".join(codes),
        )


def _samples(outcomes: dict[str, Outcome], runs: pd.DataFrame) -> xr.Dataset:
    """Every sample's error under every run, and the predictions of the run with the median loss."""
    if not outcomes:
        return xr.Dataset()
    typical = runs.sort_values("test_loss")["run"].iloc[(len(runs) - 1) // 2]
    examples = outcomes[typical].examples
    space = SPACE[: examples.input.ndim - 2]
    content: dict[str, Any] = {"split": ("sample", outcomes[typical].errors.split)}
    for loss in LOSSES:
        losses = np.stack([outcome.errors.each(loss) for outcome in outcomes.values()])
        content[loss] = (("run", "sample"), losses)
    for name, array in asdict(examples).items():
        channel = "input_channel" if name == "input" else "output_channel"
        content[name] = (("example", channel, *space), array)
    return xr.Dataset(content, coords={"run": list(outcomes)}, attrs={"example_run": typical})


if __name__ == "__main__":
    run_step("collect", main)
