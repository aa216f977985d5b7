"""Spreading the runs on one machine over its GPUs."""

import fcntl
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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
