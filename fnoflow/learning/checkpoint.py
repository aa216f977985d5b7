"""Saved progress: a mark, the run's identity, its tensors' raw bytes, and a SHA-256 of them all.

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
_MARK = b"fnoflow checkpoint\n"


def is_checkpoint(path: Path) -> bool:
    """Whether fnoflow wrote this file. Release 3f8bd7e left out the mark, but not the checksum."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_MARK)) == _MARK or _is_whole(memoryview(path.read_bytes()))


def _is_whole(content: memoryview) -> bool:
    return hashlib.sha256(content[:-_DIGEST]).digest() == content[-_DIGEST:]


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    identity: bytes  # a SHA-256 of all that decides the run
    tensors: Sequence[Tensor]  # the run's live state, each with one axis

    def save(self) -> None:
        """A failure is only a warning: the run can still finish, and the last file stands."""
        head = _MARK + self.identity
        checksum = hashlib.sha256(head)
        try:
            with replacing(self.path) as partial, partial.open("wb") as file:
                file.write(head)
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
        if not _is_whole(content):
            return self._ignore("is damaged")
        sizes = [tensor.nbytes for tensor in self.tensors]
        head = _MARK + self.identity
        body = content[len(head) : -_DIGEST]
        if content[: len(head)] != head or len(body) != sum(sizes):
            return self._ignore("is from other settings, data or code")
        stored = torch.frombuffer(body, dtype=torch.uint8)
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
