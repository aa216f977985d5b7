"""Spreading the runs on one machine over its GPUs."""

import fcntl
import itertools
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import torch

from fnoflow.settings import Machine


@contextmanager
def placed(machine: Machine, megabytes: int, invocation: str) -> Iterator[Machine]:
    """Where a study's job is to compute, for as long as the block lasts.

    `megabytes` is what its tensors take, and `invocation` is shared by the jobs of one command.
    """
    cards = torch.cuda.device_count()
    if machine.device not in ("auto", "cuda") or cards < 2:
        yield machine
        return
    slots = Path(tempfile.gettempdir()) / f"fnoflow-cards-{os.getuid()}"
    with claim_card(cards, slots) as card:
        yield replace(machine, device=f"cuda:{card}")


@contextmanager
def claim_card(cards: int, folder: Path) -> Iterator[int]:
    """Hold the first free slot, and yield its card. Slots go round the cards in turn.

    A slot is a lock on a file, so it is freed however the job ends.
    """
    folder.mkdir(parents=True, exist_ok=True)
    for slot in itertools.count():
        with (folder / str(slot)).open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            yield slot % cards
            return
