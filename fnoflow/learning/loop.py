"""A training run: epochs of Adam under a cosine schedule, resumable after any step."""

import hashlib
import logging
import math
import signal
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from threading import Event

import numpy as np
import torch
from numpy.typing import NDArray

from fnoflow.errors import InputError
from fnoflow.formats.dataset import Dataset
from fnoflow.formats.outcome import Errors, Examples, Outcome
from fnoflow.formats.settings import Architecture, Machine, Training, canonical, identifier
from fnoflow.formats.weights import Weights
from fnoflow.learning.checkpoint import Checkpoint, deferring_sigterm
from fnoflow.learning.device import choose_device, computing, describe
from fnoflow.learning.evaluate import predict, predictions, squared_norms
from fnoflow.learning.flat import flatten
from fnoflow.learning.model import FNO
from fnoflow.learning.optimiser import Optimiser

logger = logging.getLogger(__name__)
CHECKPOINT_SECONDS = 15.0
EXAMPLES = 3
# Multiples of the starting loss that count as divergence. Adam often recovers from a spike, so the
# limit on an epoch is far looser than the one on the final weights.
EPOCH_LIMIT, FINAL_LIMIT = 1e6, 10.0


@dataclass(frozen=True)
class Trained:
    weights: Weights
    initial: Weights
    outcome: Outcome
    device: str  # "cpu", or the card's name


def train(
    data: Dataset,
    architecture: Architecture,
    training: Training,
    machine: Machine,
    *,
    checkpoint: Path | None = None,
    key: str = "",
    progress: Callable[[int, float], None] | None = None,
) -> Trained:
    """Train on the `train` split, then score every sample. `outcome.diverged` tells of a failure.

    Progress is saved to `checkpoint` as the run goes, and on SIGTERM, which then exits with status
    143. It is taken up again if `key`, the settings and the training data are the same; the caller
    deletes the file. `progress` gets the epochs done and the last one's mean loss.
    """
    device = choose_device(machine.device)
    with (
        computing(device, threads=machine.threads, tf32=training.tf32),
        deferring_sigterm() as terminated,
    ):
        run = _Run(data, architecture, training, device, machine.cuda_graph, terminated)
        if checkpoint is not None:
            run.resume(checkpoint, key)
        outcome = run.score(run.fit(progress))
    return Trained(run.flat.model.to_weights(), run.initial, outcome, describe(device))


class _Run:
    def __init__(
        self,
        data: Dataset,
        architecture: Architecture,
        training: Training,
        device: torch.device,
        graph: bool,
        terminated: Event,
    ) -> None:
        self.data, self.training, self.terminated = data, training, terminated
        self.target = _squared_targets(data, training.loss)
        # A grid crosses the same seeds with every shape, and its runs must be independent.
        shape = [architecture.modes, architecture.kernel, architecture.depth, architecture.width]
        self.seed = int(identifier([training.seed, *shape]), 16)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.seed)
            model = FNO(
                **asdict(architecture),
                input_channels=data.a.shape[1],
                output_channels=data.u.shape[1],
                grid=data.grid,
            )
        self.initial = model.to_weights()
        self.flat = flatten(model.to(device))
        a, u = (torch.from_numpy(np.ascontiguousarray(x, np.float32)) for x in data.part("train"))
        self.optimiser = Optimiser(self.flat, a.to(device), u.to(device), training, graph)
        self.history = torch.zeros(training.epochs, dtype=torch.float64)
        self.steps, self.seconds = 0, 0.0
        self._clock = torch.zeros(2, dtype=torch.float64)  # those two, as a checkpoint holds them
        self.checkpoint: Checkpoint | None = None
        self._saved_at = time.monotonic()

    def resume(self, path: Path, key: str) -> None:
        settings = [asdict(self.flat.model.architecture), asdict(self.training)]
        identity = hashlib.sha256(canonical([key, *settings]).encode())
        for samples in (self.optimiser.a, self.optimiser.u):
            identity.update(str(tuple(samples.shape)).encode())
            identity.update(samples.numpy(force=True).data)
        state = [self._clock, self.history, *self.optimiser.state]
        self.checkpoint = Checkpoint(path, identity.digest(), state)
        if self.checkpoint.restore():
            self.steps, self.seconds = int(self._clock[0]), float(self._clock[1])
            logger.info("Resuming from %s after %d steps.", path, self.steps)

    def fit(self, progress: Callable[[int, float], None] | None) -> str:
        """Take the steps that remain. Return why the run diverged, or nothing."""
        training, optimiser, count = self.training, self.optimiser, len(self.optimiser.a)
        per_epoch = math.ceil(count / training.batch_size)
        began = time.monotonic() - self.seconds
        for epoch in range(self.steps // per_epoch, training.epochs):
            # The order depends on the seed and the epoch alone, so no generator has to be saved.
            order = np.random.default_rng([self.seed, epoch]).permutation(count)
            batches = torch.from_numpy(order).to(optimiser.a.device).split(training.batch_size)
            for samples in batches[self.steps % per_epoch :]:
                self._pause()
                angle = math.pi * self.steps / (training.epochs * per_epoch)
                optimiser.advance(samples, training.learning_rate * (1 + math.cos(angle)) / 2)
                self.steps, self.seconds = self.steps + 1, time.monotonic() - began
            self.history[epoch] = loss = float(optimiser.loss_sum) / count
            self.seconds = time.monotonic() - began
            optimiser.loss_sum.zero_()
            if progress is not None:
                progress(epoch + 1, loss)
            if reason := self._divergence(loss, EPOCH_LIMIT, f"in epoch {epoch + 1}"):
                # A checkpoint from here on would resume as if nothing had happened.
                self.history, self.checkpoint = self.history[: epoch + 1], None
                return reason
        return ""

    def score(self, diverged: str) -> Outcome:
        data, squared = self.data, np.empty_like(self.target)
        shown = np.flatnonzero(data.split == "test")[:EXAMPLES]
        examples = np.empty((len(shown), *data.u.shape[1:]), np.float32)
        for samples, prediction in predictions(self.flat, data.a, self.training.batch_size):
            squared[samples] = squared_norms(prediction.astype(np.float64) - data.u[samples])
            here = (samples.start <= shown) & (shown < samples.stop)
            examples[here] = prediction[shown[here] - samples.start]
            self._pause()
        errors = Errors(squared, self.target, data.split)
        final = float(errors.of("train", self.training.loss).mean())
        diverged = diverged or self._divergence(final, FINAL_LIMIT, "at the end")
        if not diverged and not np.isfinite(squared).all():
            diverged = "some predictions are not finite"
        return Outcome(
            history=self.history.numpy(),
            errors=errors,
            examples=Examples(data.a[shown], data.u[shown], examples),
            diverged=diverged,
            seconds=self.seconds,
            weights=self.flat.model.to_weights().digest(),
        )

    def _pause(self) -> None:
        """Between two steps: save if it is time, and stop if told to."""
        stop = self.terminated.is_set()
        if self.checkpoint and (stop or time.monotonic() - self._saved_at >= CHECKPOINT_SECONDS):
            self._clock[0], self._clock[1] = self.steps, self.seconds
            self.checkpoint.save()
            self._saved_at = time.monotonic()
        if stop:
            raise SystemExit(128 + signal.SIGTERM)

    def _divergence(self, loss: float, limit: float, when: str) -> str:
        if not math.isfinite(loss):
            return f"the training loss was {loss} {when}"
        if not self.flat.weights.isfinite().all():
            return f"some weights were not finite {when}"
        # Comparing first with the loss of predicting zero spares a sound run a pass over its data.
        zero = Errors(self.target, self.target, self.data.split).of("train", self.training.loss)
        if loss > limit * zero.mean() and loss > limit * self._starting_loss:
            return f"the training loss grew from {self._starting_loss:.3g} to {loss:.3g} {when}"
        return ""

    @cached_property
    def _starting_loss(self) -> float:
        (a, u), chosen = self.data.part("train"), self.data.split == "train"
        squared = squared_norms(predict(self.initial, a) - u)
        errors = Errors(squared, self.target[chosen], self.data.split[chosen])
        return float(errors.of("train", self.training.loss).mean())


def _squared_targets(data: Dataset, loss: str) -> NDArray[np.float64]:
    """||u||^2 of every sample, once it is clear that the data can be trained on."""
    if not (chosen := data.split == "train").any():
        raise InputError("the data set has no training samples. Give its train split at least one.")
    target = squared_norms(data.u)
    if loss == "relative" and len(zero := np.flatnonzero(chosen & (target == 0))):
        raise InputError(
            f"loss is relative, but the target of training sample {zero[0]} is zero everywhere, "
            "so its relative error is undefined. Use the squared loss, or remove such samples."
        )
    return target
