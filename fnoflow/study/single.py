"""Training one model outside a study, from Python or from the command line."""

import hashlib
import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from rich import progress
from rich.console import Console

from fnoflow.declarations import declared_in, label, parse_all
from fnoflow.errors import InputError, wrong
from fnoflow.evaluation import answer
from fnoflow.evaluation.errors import Predictor, one_step, per_step
from fnoflow.evaluation.estimate import checked, declared_symmetries, estimate_on
from fnoflow.evaluation.gate import Gate, judge
from fnoflow.evaluation.model import Model
from fnoflow.evaluation.rollout_estimate import estimates_of
from fnoflow.evaluation.scoring import Score
from fnoflow.evaluation.stated import converted
from fnoflow.formats.dataset import Dataset
from fnoflow.formats.digests import file_digest
from fnoflow.formats.marks import NOTHING, remember
from fnoflow.formats.netcdf import refuse_to_replace
from fnoflow.formats.outcome import OUTCOME
from fnoflow.formats.provenance import provenance
from fnoflow.formats.symmetry import Symmetry, read_symmetry
from fnoflow.formats.weights import MODEL, Weights
from fnoflow.importers.arrays import Data, as_dataset
from fnoflow.learning.resume import is_resume_file
from fnoflow.learning.runner import Progress, RunFiles, TrainedRun, run_training
from fnoflow.settings import Architecture, Machine, Training
from fnoflow.study.augmenting import refuse_if_false
from fnoflow.study.numerics import stamp
from fnoflow.study.runs import Run, Source, make_run
from fnoflow.study.stored import Place
from fnoflow.values import listed

_SETTINGS = declared_in(Architecture, Training, Machine)
_KEPT = ("loss", "optimizer")  # of the training of a model to start from
_EXTENSIONS = (".nc", ".nc4", ".cdf", ".h5", ".hdf5", ".pt", ".pth")


def fit(
    data: Data,
    given: dict[str, Any],
    *,
    where: str,
    out: str | Path | None,
    start: Any,
    overwrite: bool,
    log_epochs: bool = False,
    symmetry: Any = None,
    dataset: Dataset | None = None,
) -> tuple[TrainedRun, Gate]:
    """`where` is how the settings were given, for errors. A run that diverges is an error.

    symmetry: The data's, for `augment`. By default the equation's.
    dataset: What `data` holds, if it has been read.
    """
    settings = parse_all(given, _SETTINGS, where)
    dataset = dataset or as_dataset(data)
    files = None if out is None else files_at(Path(out).expanduser())
    if files:
        _protect(files, data, overwrite)
    source = Source.of(Place(_data_id(data, dataset)), dataset)
    weights = None if start is None else _starting_weights(start, dataset)
    run = make_run((_inherited(weights) if weights else {}) | settings, source)
    if run.training.augment:
        run = replace(run, symmetries=_symmetries(symmetry, dataset, where))
    record = provenance(run.settings, stamp("train"))
    if weights:
        _check_unchanged(run, weights, where)
        record["start"] = weights.digest()
    memory = NOTHING
    if weights:
        memory = remember(*dataset.part("train"), weights.trained_on, dataset.steps)
    gate = judge(dataset, memory)
    for reason in gate.reasons:
        logging.getLogger(__name__).warning(reason)
    with _showing(run.training.epochs, log_epochs) as report:
        trained = run_training(
            dataset,
            weights or run.architecture,
            run.training,
            Machine.among(settings),
            resume_file=files.resume_file if files else None,
            key=record["code"],
            progress=report,
            symmetries=run.symmetries,
        )
    if trained.outcome.diverged:
        if files:
            files.resume_file.unlink(missing_ok=True)
        raise InputError(
            f"Training diverged: {trained.outcome.diverged}. Nothing was written. "
            f"Try a lower {label(where, 'learning_rate')}."
        )
    if files:
        trained.write(files, record)
    notes = trained.weights.notes | record
    errors = per_step(trained.outcome.errors, dataset.given(run.architecture.frames_in))
    outcome = replace(trained.outcome, errors=errors)
    return replace(trained, weights=replace(trained.weights, notes=notes), outcome=outcome), gate


def closing_lines(trained: TrainedRun, data: Dataset, gate: Gate, symmetry: Any) -> str:
    """The estimates from the symmetry; on trajectories, after how far the test rollouts go."""
    weights = trained.weights
    run = Predictor(weights)
    if not data.steps:
        errors = trained.outcome.errors
        estimate = estimate_on(data, run, symmetry, errors, weights=weights)
        return answer.estimated(checked(estimate, errors, gate).rows())
    given = data.given(weights.frames_in)
    score = Score(Model("the model", weights, run), given, one_step(run, given), gate)
    split = "test" if gate["test"].draws else "train"
    horizon = next(row for row in score.horizons() if row["split"] == split)
    estimates = estimates_of(score, symmetry)
    return f"{answer.good_for(score, horizon)}\n{answer.estimated(estimates, 'one-step error')}"


def files_at(out: Path) -> RunFiles:
    """The end of a name such as decay_0.01 is no extension, and dropping it would join two runs."""
    if out.is_dir():
        raise InputError(f"--out is {out}, which is a folder. Name a file, such as model.nc.")
    stem = out.stem if out.suffix.lower() in _EXTENSIONS else out.name
    ends = (".initial.nc", ".outcome.nc", ".checkpoint")
    return RunFiles(out, *(out.with_name(stem + end) for end in ends))


def _symmetries(stated: Any, data: Dataset, where: str) -> tuple[Symmetry, ...]:
    if stated is None:
        return tuple(declared_symmetries(data))
    name = label(where, "symmetry")
    if not all(isinstance(one, str | Symmetry) for one in listed(stated)):
        raise wrong(name, stated, "To augment with it, give it as text, such as 'mirror'.")
    read = [read_symmetry(one, name) if isinstance(one, str) else one for one in listed(stated)]
    for symmetry in read:
        refuse_if_false(symmetry, data, name)
    return tuple(read)


def _protect(files: RunFiles, data: Any, overwrite: bool) -> None:
    written = [path.resolve() for path in files]
    if isinstance(data, str | os.PathLike) and Path(data).expanduser().resolve() in written:
        raise InputError(f"--out is {files.model}, which would replace the data set itself.")
    for path, kind in zip(files, (MODEL, MODEL, OUTCOME), strict=False):
        refuse_to_replace(path, kind, overwrite)
    if not is_resume_file(files.resume_file):
        refuse_to_replace(files.resume_file, "resume file", overwrite)


def _data_id(given: Any, data: Dataset) -> str:
    if isinstance(given, str | os.PathLike):
        return file_digest(Path(given).expanduser())[:12]
    digest = hashlib.sha256()
    for array in (data.a, data.u, data.split):
        digest.update(np.ascontiguousarray(array).tobytes())
    return digest.hexdigest()[:12]


def _starting_weights(start: Any, data: Dataset) -> Weights:
    trainable = {weight.requires_grad for weight in getattr(start, "parameters", list)()}
    if len(trainable) > 1:
        raise InputError("start has some frozen weights, but all would be trained. Unfreeze them.")
    model = converted(start, data, {})
    model.check_input(data.given(model.architecture.frames_in).a.shape)
    if len(model.project) != data.output_channels:
        raise InputError(
            f"start predicts {len(model.project)} channels, but the data's targets have "
            f"{data.output_channels}. Give data like that which it was made for."
        )
    margins = set(model.margins(data.grid))
    if len(margins) > 1:
        raise InputError(
            f"start pads a grid of {model.grid}, and on the data's, {data.grid}, its axes would "
            "need different padding. Give data of the same proportions."
        )
    scaled = replace(model.architecture, domain_padding=margins.pop())
    return replace(model.to_weights(), grid=data.grid, variant=scaled.variant)


def _inherited(start: Weights) -> dict[str, Any]:
    """Its architecture, and its loss and optimiser if it records them."""
    training = json.loads(start.notes.get("settings") or "{}").get("training", {})
    return start.settings() | {key: training[key] for key in _KEPT if key in training}


def _check_unchanged(run: Run, start: Weights, where: str) -> None:
    built = Architecture(**start.settings())
    for key in Architecture.declared():
        if getattr(run.architecture, key) != getattr(built, key):
            fix = f"The model to start from has {getattr(built, key)}. Leave the setting out."
            raise wrong(label(where, key), getattr(run.architecture, key), fix)


@contextmanager
def _showing(epochs: int, log_epochs: bool) -> Iterator[Progress]:
    """A bar on a terminal and in a notebook. Elsewhere a line per epoch, or nothing."""
    console = Console(stderr=True)
    live = console.is_terminal or console.is_jupyter
    with progress.Progress(console=console, disable=not live) as bar:
        task = bar.add_task("starting", total=epochs)

        def report(epoch: int, loss: float) -> None:
            status = f"epoch {epoch}/{epochs}, loss {loss:.6g}"
            bar.update(task, completed=epoch, description=status)
            if log_epochs and not live:
                print(status, file=console.file, flush=True)

        yield report
