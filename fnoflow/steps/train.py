"""Train one run."""

import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import torch

from fnoflow.errors import InputError
from fnoflow.formats.dataset import Dataset, read_dataset
from fnoflow.formats.outcome import Outcome, write_outcome
from fnoflow.formats.settings import Architecture, Machine, Training, identifier, run_id
from fnoflow.formats.weights import write_weights
from fnoflow.learning.loop import train
from fnoflow.steps.cards import claim_card
from fnoflow.steps.job import Job, log, run_step


def train_to(
    paths: Sequence[Path],
    data: Dataset,
    architecture: Architecture,
    training: Training,
    machine: Machine,
    record: dict[str, str],
    progress: Callable[[int, float], None],
    *,
    store_diverged: bool,
) -> Outcome:
    """Write the model, the initial weights and the outcome to `paths`, resuming if possible."""
    model, initial, outcome = paths
    # Snakemake deletes a killed job's declared outputs, so the checkpoint is not one of them.
    checkpoint = model.with_suffix(".checkpoint")
    key = identifier([record["settings"], record["code"]])
    trained = train(
        data, architecture, training, machine, checkpoint=checkpoint, key=key, progress=progress
    )
    record["device"] = trained.device
    if store_diverged or not trained.outcome.diverged:
        notes = record | {"diverged": trained.outcome.diverged}
        write_weights(replace(trained.initial, notes=record), initial)
        write_outcome(replace(trained.outcome, notes=record), outcome)
        write_weights(replace(trained.weights, notes=notes), model)
    checkpoint.unlink(missing_ok=True)
    return trained.outcome


def main(job: Job) -> None:
    model = job.settings["model"]
    architecture = Architecture(**model | {"modes": tuple(model["modes"])})
    training = Training(**job.settings["training"])
    folder = job.outputs[0].parent
    if run_id(job.settings["dataset"], architecture, training) != folder.name:
        raise InputError(f"These settings are not those of {folder}. Run Snakemake again.")

    def progress(epoch: int, loss: float) -> None:
        log.info("epoch %d/%d, loss %.6g", epoch, training.epochs, loss)

    data = read_dataset(job.inputs[0])
    machine = Machine(**job.context)
    with ExitStack() as stack:
        if machine.device in ("auto", "cuda") and (cards := torch.cuda.device_count()) > 1:
            slots = Path(tempfile.gettempdir()) / f"fnoflow-cards-{os.getuid()}"
            card = stack.enter_context(claim_card(cards, slots))
            machine = replace(machine, device=f"cuda:{card}")
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", "unset")
        log.info("%s, CUDA_VISIBLE_DEVICES=%s", machine, visible)
        outcome = train_to(
            job.outputs,
            data,
            architecture,
            training,
            machine,
            job.record,
            progress,
            store_diverged=True,
        )
    if outcome.diverged:
        log.warning("Run %s diverged, and is left out: %s", folder.name, outcome.diverged)


if __name__ == "__main__":
    run_step("train", main)
