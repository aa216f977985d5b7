"""Compute one run's capacities, rival measures and bounds from its stored weights."""

import json
import math
from typing import Any

import numpy as np

from fnoflow.errors import InputError
from fnoflow.formats.atomic import write_text
from fnoflow.formats.dataset import read_dataset
from fnoflow.formats.outcome import read_outcome
from fnoflow.formats.weights import Weights, read_weights
from fnoflow.measures import bounds, catalogue
from fnoflow.measures.subject import Subject
from fnoflow.steps.job import Job, run_step


def main(job: Job) -> None:
    settings = job.settings
    weights = read_weights(job.inputs[0])
    subject, diverged = _trained(job, weights) if len(job.inputs) > 1 else _imported(job, weights)
    result: dict[str, Any] = {"shape": _shape(weights), "diverged": diverged}
    if not diverged:
        grid = settings["p"], settings["q"]
        result["measures"] = catalogue.evaluate(subject, settings["measures"], *grid)
        result["bounds"] = bounds.evaluate(subject, *grid, delta=1 - settings["confidence"])
    write_text(job.outputs[0], json.dumps(result))


def _trained(job: Job, weights: Weights) -> tuple[Subject, str]:
    model, initial, outcome_path, dataset = job.inputs
    outcome = read_outcome(outcome_path)
    if outcome.weights != weights.digest():
        raise InputError(
            f"{model} and {outcome_path} come from different trainings. "
            f"Delete {model.parent} and rerun."
        )
    subject = Subject(
        weights,
        initial=read_weights(initial),
        inputs=read_dataset(dataset).part("train")[0],
        errors=outcome.errors,
        weight_decay=job.settings["weight_decay"],
        train_loss=float(outcome.errors.of("train", "squared").mean()),
    )
    return subject, outcome.diverged


def _imported(job: Job, weights: Weights) -> tuple[Subject, str]:
    given = {key: job.settings[key] for key in ("weight_decay", "train_loss")}
    finite = all(np.isfinite(array).all() for _, array in weights.tensors())
    diverged = weights.notes.get("diverged") or ("" if finite else "its weights are not finite")
    return Subject(weights, **given), diverged


def _shape(weights: Weights) -> dict[str, Any]:
    """The architecture as the tensors show it, by the first layer."""
    first = weights.layers[0]
    *rows, columns = first.spectral.shape[2:]
    taps = "none" if first.kernel is None else first.kernel.shape[-1]
    return {
        "modes": "x".join(map(str, [*((count + 1) // 2 for count in rows), columns])),
        "bins": first.bins,
        "kernel": taps if first.dense is None else "dense",
        "depth": len(weights.layers),
        "width": first.spectral.shape[0],
        "points": math.prod(weights.grid) if weights.grid else None,
        "activation": weights.activation,
        "padding": weights.padding,
        "left_out": len(weights.left_out),
    }


if __name__ == "__main__":
    run_step("measure", main)
