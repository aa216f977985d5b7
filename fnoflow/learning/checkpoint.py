"""Saved progress: the run's identity, its tensors' raw bytes, and a SHA-256 of both.

The identity fixes every tensor's size and type, so the file holds nothing to parse or execute.
"""

import hashlib
import logging
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from fnoflow.formats.atomic import replacing

logger = logging.getLogger(__name__)
_DIGEST = hashlib.sha256().digest_size


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    identity: bytes  # a SHA-256 of all that decides the run
    tensors: Sequence[Tensor]  # the run's live state, each with one axis

    def save(self) -> None:
        """A failure is only a warning: the run can still finish, and the last file stands."""
        checksum = hashlib.sha256(self.identity)
        try:
            with replacing(self.path) as partial, partial.open("wb") as file:
                file.write(self.identity)
                for part in (tensor.numpy(force=True).data for tensor in self.tensors):
                    checksum.update(part)
                    file.write(part)
                file.write(checksum.digest())
        except OSError as error:
            logger.warning("Could not write the checkpoint %s (%s).", self.path, error)

    def restore(self) -> bool:
        """Fill the tensors from the file, if it is whole and this run's. Say whether it was."""
        try:
            content = memoryview(bytearray(self.path.read_bytes()))
        except FileNotFoundError:
            return False
        except OSError as error:
            return self._ignore(f"cannot be read ({error})")
        if hashlib.sha256(content[:-_DIGEST]).digest() != content[-_DIGEST:]:
            return self._ignore("is damaged")
        sizes = [tensor.nbytes for tensor in self.tensors]
        if content[:_DIGEST] != self.identity or len(content) != sum(sizes) + 2 * _DIGEST:
            return self._ignore("is from other settings, data or code")
        stored = torch.frombuffer(content[_DIGEST:-_DIGEST], dtype=torch.uint8)
        for tensor, part in zip(self.tensors, stored.split(sizes), strict=True):
            tensor.view(torch.uint8).copy_(part)
        return True

    def _ignore(self, reason: str) -> bool:
        logger.warning("The checkpoint %s %s. Training from the start.", self.path, reason)
        return False


@contextmanager
def deferring_sigterm() -> Iterator[threading.Event]:
    """Turn SIGTERM into an event, so that the run stops between two steps, not inside one."""
    received = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield received  # Python gives signals to the main thread alone
        return
    previous = signal.signal(signal.SIGTERM, lambda *_: received.set())
    try:
        yield received
    finally:
        signal.signal(signal.SIGTERM, previous)
