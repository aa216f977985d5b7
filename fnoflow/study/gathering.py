"""An experiment's tables, from the measures and outcomes of its runs."""

from collections import defaultdict
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from fnoflow.errors import InputError
from fnoflow.evaluation import certificates
from fnoflow.evaluation.gate import Gate
from fnoflow.evaluation.rollout import Rollout
from fnoflow.formats.dataset import SPLITS
from fnoflow.formats.experiment import (
    CAUTION,
    COLUMNS,
    ROLLOUT_RESULTS,
    SAME_MODEL,
    Design,
    Experiment,
)
from fnoflow.formats.outcome import Errors, Outcome, read_outcome
from fnoflow.settings import LOSSES
from fnoflow.study.measuring import Cells, Measured
from fnoflow.study.plan import ExperimentPlan
from fnoflow.study.runs import Run
from fnoflow.study.sweeps import ListedModel


def gather(
    planned: ExperimentPlan,
    design: Design,
    folder: Path,
    outcome_files: dict[str, str],
    confidence: float,
    cap: float,
    models: int,
) -> Experiment:
    """The certificates have this `confidence` and `cap`, and hold for so many `models` at once."""
    members, measured = _distinct([*planned.runs, *planned.listed], folder)
    renamed = _renamed(planned.listed, measured)
    rows: dict[str, list[Cells]] = defaultdict(list)
    outcomes: dict[str, Outcome] = {}
    gates: dict[str, Gate] = {}
    rollouts: dict[str, Rollout] = {}
    copies = _copies(members, measured)
    reported = {model.id: model.entry.losses for model in planned.listed if model.entry.losses}
    for member in members:
        found = measured[member.id]
        row = {"run": member.id, **found.shape}
        path = outcome_files.get(member.id)
        outcome = read_outcome(path) if path else None
        if isinstance(member, Run):
            assert outcome
            row = _trained(member, row, outcome) | planned.axes[member.data.id]
        else:
            row = _listed(member, row, renamed)
        if found.diverged:
            rows["diverged"].append(row | {"reason": found.diverged})
            continue
        parts: dict[str, list[Any]]
        parts = {name: getattr(found, name) for name in ("measures", "estimates", "bounds")}
        if outcome:
            if found.errors:
                errors = {key: np.array(values) for key, values in found.errors.items()}
                outcome = replace(outcome, errors=Errors(**errors, split=outcome.errors.split))
            outcomes[member.id] = outcome
            gate = gates[member.id] = Gate.from_text(found.gate, outcome.errors.split)
            split = "holdout" if "holdout" in outcome.errors.split else "test"
            parts |= _details(outcome, gate, split, models, confidence, cap)
            parts["metrics"] = [cells for cells in found.metrics if gate[cells["split"]].draws]
            if found.rollout:
                rollout = rollouts[member.id] = Rollout(**found.rollout)
                parts["rollout"] = [cells for cells in rollout.curve if gate[cells["split"]].draws]
                risk = (1 - confidence) / models if found.certified else None
                row |= _horizon(rollout, gate, split, risk)
        else:
            train, unseen = reported[member.id]
            gap = (design.split, design.loss, train, unseen, unseen - train, np.nan)
            parts["gaps"] = [dict(zip(COLUMNS["gaps"][1:], gap, strict=True))]
        if not found.certified:
            parts["certificates"] = []
        row |= {CAUTION: found.caution} if found.caution else {}
        row |= {SAME_MODEL: copies[member.id]} if member.id in copies else {}
        rows["runs"].append(row | _headline(parts["gaps"]))
        for name, part in parts.items():
            rows[name] += [{"run": member.id, **cells} for cells in part]

    if planned.listed and len({one.start for one in rollouts.values()}) > 1:
        raise InputError(
            f"The checkpoints of {design.name} take different numbers of frames. State each one's "
            "in a column frames_in of the CSV, so that all are scored on the same frames."
        )
    tables = {name: _table(rows[name], columns) for name, columns in COLUMNS.items()}
    varied = [renamed.get(key, key) for key in design.varied]
    repeats = planned.repeats + len(planned.ids) - len(members)
    design = replace(design, varied=varied, repeats=repeats)
    samples = _samples(outcomes, gates, rollouts)
    return Experiment(design=design, samples=samples, **tables)


def warnings_on(experiment: Experiment, folder: Path) -> list[str]:
    """What the terminal says of an experiment, as soon as it is gathered."""
    lines = list(experiment.cautions)
    diverged = len(experiment.diverged)
    if diverged:
        total = diverged + len(experiment.runs)
        where = folder / "diverged.csv"
        lines.append(f"{diverged} of {total} runs diverged, and are left out. See {where}.")
    if experiment.design.repeats:
        lines.append(
            f"{experiment.design.repeats} of its runs are the same model as another, and count "
            "once. A setting that it varies has no effect, or a checkpoint is listed twice."
        )
    codes = sorted(set(experiment.runs["code"].dropna()))
    if len(codes) > 1:
        lines.append(
            f"It mixes runs trained by different code ({', '.join(codes)}); the column `code` of "
            "runs.csv says which. Run it without keep_runs to train all with today's."
        )
    return [f"{experiment.design.name}: {line}" for line in lines]


def _distinct(
    members: list[Run | ListedModel], folder: Path
) -> tuple[list[Run | ListedModel], dict[str, Measured]]:
    """The first member with each set of weights and data, and every member's measures.

    Copies of one model would pass for independent evidence.
    """
    first: dict[tuple[str, str], Run | ListedModel] = {}
    measured = {}
    for member in members:
        found = Measured.read(folder / "measures" / f"{member.id}.json")
        measured[member.id] = found
        model = member.id if found.diverged else found.weights
        first.setdefault((model, member.data.id if isinstance(member, Run) else ""), member)
    return list(first.values()), measured


def _copies(members: list[Run | ListedModel], measured: dict[str, Measured]) -> dict[str, str]:
    """For a model that was scored on several data sets, the run with the most samples, by run."""
    runs = [one for one in members if isinstance(one, Run) and not measured[one.id].diverged]
    first: dict[str, str] = {}
    for run in sorted(runs, key=lambda one: -sum(one.data.counts.values())):
        first.setdefault(measured[run.id].weights, run.id)
    original = {run.id: first[measured[run.id].weights] for run in runs}
    return {run: other for run, other in original.items() if run != other}


def _trained(run: Run, shown: Cells, outcome: Outcome) -> Cells:
    settings = asdict(run.architecture) | asdict(run.training)
    made = {key: outcome.notes.get(key) for key in ("device", "trained_by", "versions")}
    made["code"] = run.place.code
    return settings | shown | made | {"dataset": run.data.id, "seconds": outcome.seconds}


def _listed(model: ListedModel, shown: Cells, renamed: dict[str, str]) -> Cells:
    """A setting that the user lists stands over what the tensors show, unless it is `renamed`."""
    own = {renamed.get(key, key): value for key, value in model.entry.settings.items()}
    return shown | own | {"name": model.entry.name}


def _renamed(models: list[ListedModel], measured: dict[str, Measured]) -> dict[str, str]:
    """`depth` is the D of the paper's formulas, so a column that means another is kept apart."""
    for model in models:
        depth = measured[model.id].shape.get("depth")
        if depth and model.entry.settings.get("depth", depth) != depth:
            return {"depth": "own_depth"}
    return {}


def _details(
    outcome: Outcome, gate: Gate, split: str, models: int, confidence: float, cap: float
) -> dict[str, list[Any]]:
    """Certificates use the samples of `split`."""
    certified = certificates.of_split(
        gate.certifiable(outcome.errors), split, confidence=confidence, models=models, cap=cap
    )
    return {
        "gaps": gate.gaps(outcome.errors),
        "certificates": [row | {"split": split} for row in certified],
        "history": _history(outcome),
    }


def _horizon(rollout: Rollout, gate: Gate, split: str, risk: float | None) -> Cells:
    """The cells of runs.csv, which are empty if no trajectory of the split is unseen."""
    horizon = dict(rollout.horizon(split, gate[split], risk)) if gate[split].draws else {}
    return {key: horizon.get(key) for key in ROLLOUT_RESULTS}


def _history(outcome: Outcome) -> list[Cells]:
    rows: list[Cells] = [{"epoch": i, "loss": loss} for i, loss in enumerate(outcome.history, 1)]
    track = outcome.track
    if track:
        for row, test_loss, capacity in zip(rows, track.test_loss, track.capacity, strict=True):
            row |= {"test_loss": test_loss, "test_samples": track.samples, "capacity": capacity}
    return rows


def _headline(run_gaps: list[Cells]) -> Cells:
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


def _table(rows: list[Cells], leading: tuple[str, ...]) -> pd.DataFrame:
    table = pd.DataFrame(rows)
    return table.reindex(columns=[*leading, *(key for key in table if key not in leading)])


def _samples(
    outcomes: dict[str, Outcome], gates: dict[str, Gate], rollouts: dict[str, Rollout]
) -> xr.Dataset:
    """Every sample's error under every run."""
    if not outcomes:
        return xr.Dataset()
    split, places = _places([outcome.errors for outcome in outcomes.values()])
    content: dict[str, Any] = {"split": ("sample", split)}
    each = {loss: {run: one.errors.each(loss) for run, one in outcomes.items()} for loss in LOSSES}
    if rollouts:
        each["rollout"] = {run: np.array(one.errors) for run, one in rollouts.items()}
        content["start"] = (
            "run",
            [rollouts[run].start if run in rollouts else 1 for run in outcomes],
        )
    for loss, by_run in each.items():
        losses = np.full((len(outcomes), len(split)), np.nan)
        by_draw = losses.copy()
        for run, own in by_run.items():
            i = list(outcomes).index(run)
            losses[i, places[i]] = own
            for verdict in gates[run].verdicts.values():
                by_draw[i, places[i][verdict.one_per_draw]] = verdict.by_draw(own)
        content[loss] = (("run", "sample"), losses)
        if any(gate.reasons for gate in gates.values()):
            content[f"{loss}_by_draw"] = (("run", "sample"), by_draw)
    return xr.Dataset(content, coords={"run": list(outcomes)})


def _places(runs: list[Errors]) -> tuple[NDArray[np.str_], list[NDArray[np.intp]]]:
    """The splits (sample,) of a table with room for every run, and where each one's samples go.

    A sample that two runs share takes one place. Smaller sets are the front of larger ones, unless
    the sizes of the targets show them to be the end, as a file's test samples are.
    """
    if all(np.array_equal(run.split, runs[0].split) for run in runs):
        return runs[0].split, [np.arange(len(run.split)) for run in runs]
    places = [np.empty(len(run.split), dtype=np.intp) for run in runs]
    sizes: list[int] = []
    for split in SPLITS:
        targets = [run.target[run.split == split] for run in runs]
        longest = max(targets, key=len)
        for run, own, place in zip(runs, targets, places, strict=True):
            behind = len(longest) - len(own)
            start = behind if np.array_equal(own, longest[behind:]) else 0
            place[run.split == split] = sum(sizes) + start + np.arange(len(own))
        sizes.append(len(longest))
    return np.repeat(SPLITS, sizes), places
