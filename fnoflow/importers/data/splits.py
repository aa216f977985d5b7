"""Which samples go to which split. All keep the file's order."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fnoflow.errors import InputError
from fnoflow.formats.dataset import SPLITS
from fnoflow.importers.data.selection import Selection, flag

UNUSED = ""
MAX_SAMPLES = 10**7
_DEFAULT_TEST = 0.2


def assign(path: Path, total: int, selection: Selection) -> NDArray[np.str_]:
    """A label per sample: train from the front, test from the end, holdout just before test.

    Asking for more training samples therefore never changes the test set.
    """
    used = _count(path, selection, "samples", total, total)
    holdout = _count(path, selection, "holdout", used, 0)
    default_test = max(used - holdout if selection.train == 0 else round(_DEFAULT_TEST * used), 1)
    test = 0 if selection.test_file else _count(path, selection, "test", used, default_test)
    room = used - test - holdout
    train = _count(path, selection, "train", used, max(room, 0 if selection.test else 1))
    shares = (selection.train, selection.test, selection.holdout)
    fractions = [share for share in shares if isinstance(share, float)]
    fractions_fit = isinstance(selection.train, float) and sum(fractions) < 1 + 1e-9
    # Fractions that sum to 1 can each round up.
    if fractions_fit and room > 0 and train == room + 1:
        train = room
    if train > room:
        raise InputError(
            f"{path} gives {used} samples, too few for {train} train, {test} test and {holdout} "
            "holdout. Lower --train, --test or --holdout; --train 0 gives data for scoring alone."
        )
    return _labels(path, {"train": train, UNUSED: room - train, "holdout": holdout, "test": test})


def assign_test_file(path: Path, total: int, selection: Selection) -> NDArray[np.str_]:
    """A test file gives its first samples, by default all of them."""
    test = _count(path, selection, "test", total, total)
    return _labels(path, {"test": test})


def _labels(path: Path, counts: dict[str, int]) -> NDArray[np.str_]:
    total = sum(counts.values())
    if total > MAX_SAMPLES:
        raise InputError(
            f"{path} gives {total:,} samples, and the limit is {MAX_SAMPLES:,}. "
            "Check --axes, or take fewer with --samples."
        )
    return np.repeat(list(counts), list(counts.values()))


def keep(
    path: Path, stored: NDArray[np.str_], selection: Selection, splits: tuple[str, ...]
) -> NDArray[np.str_]:
    """For one of our own files: no sample changes its split, and a count takes the first ones."""
    unknown = sorted(set(stored.tolist()) - set(SPLITS))
    if unknown:
        raise InputError(f"{path}: split holds {unknown}; each must be one of {SPLITS}.")
    if selection.samples is not None and "train" in splits:
        raise InputError(
            f"--samples is {selection.samples}, but {path} is already split. "
            "Take fewer with --train, --test and --holdout."
        )
    labels = np.full(len(stored), UNUSED, dtype=np.array(SPLITS).dtype)
    for split in splits:
        rows = np.flatnonzero(stored == split)
        count = _count(path, selection, split, len(rows), len(rows))
        labels[rows[:count]] = split
    return labels


def _count(path: Path, selection: Selection, key: str, available: int, default: int) -> int:
    """How many samples the selection's `key` asks for, as a count or a fraction of `available`."""
    asked = getattr(selection, key)
    if asked is None:
        return default
    count = round(asked * available) if isinstance(asked, float) else asked
    if count > available or (asked and not count):
        raise InputError(
            f"{flag(key)} is {asked}, which asks for {count} of the {available} samples that "
            f"{path} has for it. Ask for {'fewer' if count else 'more'}."
        )
    return count
