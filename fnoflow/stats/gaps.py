"""The generalization gap of one run, with its standard error."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fnoflow.formats.outcome import Errors
from fnoflow.settings import LOSSES


def gaps(errors: Errors) -> list[dict[str, Any]]:
    """A row per unseen split and loss: its mean loss less the training set's.

    The weights and the training set are given, so the standard error is that of the unseen mean.
    """
    rows = []
    for split in ("test", "holdout"):
        for loss in LOSSES:
            unseen = errors.of(split, loss)
            if not unseen.size:
                continue
            train_mean = float(errors.of("train", loss).mean())
            unseen_mean = float(unseen.mean())
            rows.append(gap_row(split, loss, train_mean, unseen_mean, _standard_error(unseen)))
    return rows


def gap_row(
    split: str, loss: str, train: float, unseen: float, standard_error: float = math.nan
) -> dict[str, Any]:
    """A row of gaps.csv, less the run, from the mean losses on the training set and the split."""
    return {
        "split": split,
        "loss": loss,
        "train_loss": train,
        "split_loss": unseen,
        "gap": unseen - train,
        "standard_error": standard_error,
    }


def _standard_error(losses: NDArray[np.float64]) -> float:
    if losses.size < 2 or not np.isfinite(losses).all():
        return math.nan
    return float(losses.std(ddof=1)) / math.sqrt(losses.size)
