"""One run, from its data to its files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fnoflow.errors import InputError
from fnoflow.formats.atomic import together
from fnoflow.formats.dataset import Dataset, pairs_digest
from fnoflow.formats.marks import NOTHING, remember
from fnoflow.formats.outcome import (
    Errors,
    Examples,
    ImageErrors,
    Outcome,
    squared_norms,
    write_outcome,
)
from fnoflow.formats.symmetry import Symmetry
from fnoflow.formats.weights import Weights, write_weights
from fnoflow.learning.device import choose_device, computing, describe, when_there_is_room
from fnoflow.learning.divergence import DivergenceCheck
from fnoflow.learning.fast.choice import FastBackprop
from fnoflow.learning.fast.graph import GraphLoop
from fnoflow.learning.loop import Loop, initial_model
from fnoflow.learning.losses import RELATIVE
from fnoflow.learning.resume import ProgressSaver
from fnoflow.learning.scoring import EXAMPLES, predictions, sample_errors
from fnoflow.learning.track import Tracker
from fnoflow.learning.windows import Windows
from fnoflow.settings import Architecture, Machine, Training
from fnoflow.signals import deferring_sigterm

Progress = Callable[[int, float], None]  # gets the epochs done, and the last one's mean loss


class RunFiles(NamedTuple):
    model: Path
    initial: Path
    outcome: Path
    resume_file: Path  # only while the run lasts


@dataclass(frozen=True)
class TrainedRun:
    weights: Weights
    initial: Weights
    outcome: Outcome
    device: str  # "cpu", or the card's name
    trained_by: str  # native, tuned or autograd

    def write(self, files: RunFiles, record: dict[str, str], *, overwrite: bool = True) -> None:
        """An earlier run's files stay until all three of this one's are on the disk."""
        notes = record | {"device": self.device, "trained_by": self.trained_by}
        verdict = {"diverged": self.outcome.diverged}
        with together(overwrite=overwrite):
            write_weights(replace(self.initial, notes=self.initial.notes | notes), files.initial)
            write_outcome(replace(self.outcome, notes=notes), files.outcome)
            final = replace(self.weights, notes=self.weights.notes | notes | verdict)
            write_weights(final, files.model)
        files.resume_file.unlink(missing_ok=True)


def run_training(
    data: Dataset,
    start: Architecture | Weights,
    training: Training,
    machine: Machine,
    *,
    resume_file: Path | None = None,
    key: str = "",
    progress: Progress = lambda epoch, loss: None,
    track: bool = True,
    symmetries: Sequence[Symmetry] = (),
) -> TrainedRun:
    """Train on the `train` split, then score every sample. `outcome.diverged` tells of a failure.

    Progress is saved to `resume_file` as the run goes, and on SIGTERM, which then exits with status
    143. It is taken up again if `key`, the settings, the start and the training data are the same.
    With `track`, the test loss and the capacity are recorded along the way. A run that meets a full
    GPU waits, and tries again.

    data: As it is stored. The errors are on `data.given(frames_in)`.
    symmetries: The data's. With `augment` their images are trained on. Otherwise those of the
        training samples are scored, for the estimate of the gap.
    """
    train = Windows.of(data, start.frames_in, "train")
    _check_trainable(train, training, symmetries)
    memory = start.trained_on if isinstance(start, Weights) else NOTHING
    count = len(train.samples)
    chosen = slice(count) if train.samples[-1] < count else train.samples  # a slice is no copy
    memory = remember(data.a[chosen], data.u[chosen], memory, data.steps)
    device = choose_device(machine.device)
    loop_class = GraphLoop if machine.cuda_graph and device.type == "cuda" else Loop

    def attempt() -> TrainedRun:
        with (
            computing(device, threads=machine.threads, tf32=training.tf32),
            deferring_sigterm() as terminated,
        ):
            model = initial_model(data, start, training).to(device)
            loop = loop_class(FastBackprop(model, training.loss, data.grid), data, training)
            check = DivergenceCheck(loop)
            if training.augment:
                loop.augment(symmetries)
            tracker = Tracker(loop) if track else None
            saver = ProgressSaver(loop, terminated)
            if resume_file is not None:
                saver.resume(resume_file, key, [tracker.values] if tracker else [])
            outcome = _fit_and_score(loop, check, tracker, saver, progress)
            if symmetries and not model.augmented:
                outcome = replace(outcome, images=_score_images(loop, symmetries, saver))
        model.trained_on = memory
        weights = model.to_weights()
        return TrainedRun(weights, check.initial, outcome, describe(device), loop.backprop.name)

    return when_there_is_room(attempt)


def _fit_and_score(
    loop: Loop,
    check: DivergenceCheck,
    tracker: Tracker | None,
    saver: ProgressSaver,
    progress: Progress,
) -> Outcome:
    diverged = ""
    for epoch, loss in loop.epochs(saver.before_step):
        if tracker:
            tracker.look(epoch)
        progress(epoch, loss)
        if diverged := check.after_epoch(epoch, loss):
            saver.path = None  # from here on, one would resume as if nothing had happened
            break
    saver.tick()
    data = loop.train.data
    every = replace(loop.train, samples=np.arange(len(data.a)))
    errors = sample_errors(loop.backprop, every, loop.batch_size, saver.save_or_stop)
    a, u = every.take(np.flatnonzero(data.split == "test")[:EXAMPLES] * every.steps)
    epochs = loop.steps // loop.steps_per_epoch
    return Outcome(
        history=loop.history[:epochs].numpy(),
        errors=Errors(errors.squared, squared_norms(every.targets), data.split),
        examples=Examples(a, u, predictions(loop.backprop, a, loop.batch_size)),
        diverged=diverged or check.at_end(errors),
        seconds=saver.seconds,
        weights=loop.model.to_weights().digest(),
        track=tracker.track(epochs) if tracker else None,
    )


def _score_images(loop: Loop, symmetries: Sequence[Symmetry], saver: ProgressSaver) -> ImageErrors:
    images = replace(loop.train, symmetries=symmetries)
    errors = sample_errors(loop.backprop, images, loop.batch_size, saver.save_or_stop)
    first_inputs = (a for a, _ in images.batches(loop.batch_size, stride=images.steps))
    targets = (u for _, u in images.batches(loop.batch_size))
    return ImageErrors(errors.squared, pairs_digest(first_inputs, targets))


def _check_trainable(train: Windows, training: Training, symmetries: Sequence[Symmetry]) -> None:
    if not len(train):
        raise InputError("the data set has no training samples. Give its train split at least one.")
    if training.augment and not symmetries:
        raise InputError(
            "augment is true, but no symmetry of the data is known. State one, as in "
            "--symmetry 'flip_x periodic a=- u=-', or leave augment out."
        )
    targets = train.targets.reshape(len(train.targets), train.steps, -1)
    zero = train.samples[~np.all(targets.any(2), axis=1)[train.samples]]
    if training.loss in RELATIVE and len(zero):
        raise InputError(
            f"loss is {training.loss}, but a target of training sample {zero[0]} is zero "
            "everywhere, so its relative error is undefined. Use the squared loss, or remove such "
            "samples."
        )
