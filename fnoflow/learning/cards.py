"""Sharing a machine's GPUs among runs: as many as fit in each card's memory, spread evenly.

A run's claim is a locked file that holds its megabytes, so it lapses however the job ends.
"""

import fcntl
import gc
import logging
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch

from fnoflow.formats.digests import identifier
from fnoflow.learning.device import offer
from fnoflow.settings import Machine

logger = logging.getLogger(__name__)
CONTEXT_MB = 1000  # allowed for a process's CUDA context, kernels and cuBLAS workspaces
SHARE = 0.9  # of a card's memory; the rest is for the driver, a display and fragmentation
POLL_SECONDS = 0.2


class Card(NamedTuple):
    number: int  # in this process, as CUDA_VISIBLE_DEVICES has it
    uuid: str  # the same in every process
    megabytes: int  # for all the runs on it


@contextmanager
def placed(machine: Machine, megabytes: int, invocation: str) -> Iterator[Machine]:
    """Where a study's job is to compute, for as long as the block lasts. It may wait for room.

    `megabytes` is what its tensors take, and `invocation` is shared by the jobs of one command.
    """
    offered = offer(machine.device)
    if offered.advice:
        level = logging.WARNING if _is_first_to_advise(invocation) else logging.INFO
        logger.log(level, "%s", offered.advice)
    if not offered.cards:
        yield replace(machine, device="cpu")
        return
    cards = [_card(number) for number in offered.cards]
    needed = megabytes + CONTEXT_MB
    logger.info("The run starts as soon as a GPU has room for %d MB.", needed)
    with claim_card(cards, needed, _folder()) as card:
        yield replace(machine, device=f"cuda:{card.number}")
        # The next run starts at once, while this process still has its files to write.
        gc.collect()
        with torch.cuda.device(card.number):
            torch.cuda.empty_cache()


@contextmanager
def claim_card(cards: list[Card], megabytes: int, folder: Path) -> Iterator[Card]:
    """Wait for room, and hold it on the card with the fewest runs.

    A run that fits no card takes the whole of the largest. Only the head of the queue looks for
    room, so small runs cannot keep a large one out. A run that holds a claim waits for nothing.
    """
    needed = min(megabytes, max(card.megabytes for card in cards))
    queue = folder / f"queue-{identifier(sorted(card.uuid for card in cards))}"
    with ExitStack() as held:
        with _locked(queue):
            while True:
                with _locked(folder / "claims"):  # another queue may lead to the same card
                    card = _emptiest(cards, needed, folder)
                    if card is not None:
                        held.enter_context(_claim(card, needed, folder))
                        break
                time.sleep(POLL_SECONDS)
        yield card


def _emptiest(cards: list[Card], needed: int, folder: Path) -> Card | None:
    claims = {card: _claims_on(card, folder) for card in cards}
    with_room = [card for card in cards if sum(claims[card]) + needed <= card.megabytes]
    return min(with_room, key=lambda card: len(claims[card]), default=None)


def _claims_on(card: Card, folder: Path) -> list[int]:
    """The megabytes of each run on the card. Lapsed claims are cleared away."""
    claims = []
    for path in folder.glob(f"{card.uuid}.*"):
        with path.open("r+") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                claims.append(int(file.read()))
            else:
                path.unlink()
    return claims


@contextmanager
def _claim(card: Card, megabytes: int, folder: Path) -> Iterator[None]:
    descriptor, _ = tempfile.mkstemp(prefix=f"{card.uuid}.", dir=folder)
    with open(descriptor, "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        print(megabytes, file=file, flush=True)
        yield


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _card(number: int) -> Card:
    """By its whole memory, since asking what is free would create a context."""
    properties = torch.cuda.get_device_properties(number)
    return Card(number, str(properties.uuid), int(SHARE * properties.total_memory / 1e6))


def _is_first_to_advise(invocation: str) -> bool:
    try:
        (_folder() / f"advised-{invocation}").touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def _folder() -> Path:
    folder = Path(tempfile.gettempdir()) / f"fnoflow-cards-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder
