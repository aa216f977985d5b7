"""Saving a run's progress, so that it can be stopped and resumed.

The resume file holds a mark, the run's identity, its tensors' raw bytes, and a SHA-256.
The identity fixes every tensor's size and type, so the file holds nothing to parse or execute.
"""

import hashlib
import logging
import threading
import time
from pathlib import Path

import torch
from torch import Tensor

from fnoflow.formats.atomic import replacing
from fnoflow.formats.digests import canonical
from fnoflow.learning.loop import Loop
from fnoflow.signals import TERMINATED

logger = logging.getLogger(__name__)
SAVE_SECONDS = 15.0
_DIGEST = hashlib.sha256().digest_size
_MARK = b"fnoflow checkpoint\n"


def is_resume_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_MARK)) == _MARK


class ProgressSaver:
    """Between two steps: keeps the time, saves progress when that is due, and stops if told to."""

    def __init__(self, loop: Loop, terminated: threading.Event) -> None:
        self.loop = loop
        self.terminated = terminated
        self.path: Path | None = None
        self.seconds = 0.0  # spent in training, over all restarts
        self._ticked = time.monotonic()
        self._saved = self._ticked
        self._clock = torch.zeros(2, dtype=torch.float64)  # the steps and seconds, to be saved

    def resume(self, path: Path, key: str, tracked: list[Tensor]) -> None:
        """Before the first step: go on from this file if it is this run's, and save to it."""
        self.path = path
        self._head = _MARK + _identity(self.loop, key)
        self._tensors = [self._clock, *tracked, *self.loop.state]
        try:
            self._restore(path.read_bytes())
        except FileNotFoundError:
            return
        except (OSError, ValueError) as reason:
            logger.warning("Training from the start, and not from %s: %s", path, reason)
        else:
            logger.info("Resuming from %s after %d steps.", path, self.loop.steps)

    def tick(self) -> None:
        now = time.monotonic()
        self.seconds += now - self._ticked
        self._ticked = now

    def before_step(self) -> None:
        self.tick()
        self.save_or_stop()

    def save_or_stop(self) -> None:
        stop = self.terminated.is_set()
        if self.path and (stop or time.monotonic() - self._saved >= SAVE_SECONDS):
            try:
                self._save(self.path)
            except OSError as error:  # the run can still finish, and the last file stands
                logger.warning("Could not write the resume file %s (%s).", self.path, error)
            self._saved = time.monotonic()
        if stop:
            raise SystemExit(TERMINATED)

    def _save(self, path: Path) -> None:
        self._clock[0] = self.loop.steps
        self._clock[1] = self.seconds
        checksum = hashlib.sha256(self._head)
        with replacing(path) as partial, partial.open("wb") as file:
            file.write(self._head)
            for part in (tensor.numpy(force=True).data for tensor in self._tensors):
                checksum.update(part)
                file.write(part)
            file.write(checksum.digest())

    def _restore(self, content: bytes) -> None:
        sealed = memoryview(content)[:-_DIGEST]
        if hashlib.sha256(sealed).digest() != content[-_DIGEST:]:
            raise ValueError("it is damaged.")
        sizes = [tensor.nbytes for tensor in self._tensors]
        body = bytearray(sealed[len(self._head) :])
        if not content.startswith(self._head) or len(body) != sum(sizes):
            raise ValueError("it is from other settings, data or code.")
        stored = torch.frombuffer(body, dtype=torch.uint8)
        for tensor, part in zip(self._tensors, stored.split(sizes), strict=True):
            tensor.view(-1).view(torch.uint8).copy_(part)
        self.loop.steps = int(self._clock[0])
        self.seconds = float(self._clock[1])


def _identity(loop: Loop, key: str) -> bytes:
    """A SHA-256 of all that decides the run."""
    settings = [loop.model.architecture.changed(), loop.training.changed()]
    start = loop.model.to_weights().digest()
    identity = hashlib.sha256(canonical([key, *settings, start]).encode())
    identity.update(loop.model.augmented.encode())
    for samples in loop.windows.fields.cpu().split(loop.windows.channels, dim=1):
        identity.update(str(tuple(samples.shape)).encode())
        for sample in samples.numpy():
            identity.update(sample.data)
    return identity.digest()
