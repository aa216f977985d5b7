"""An experiment's learning curves: learning_curve.csv and learning_curve_powers.csv."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from fnoflow.formats.experiment import CURVE_FILES, DATA_TRAIN
from fnoflow.formats.tables import read_table

TRIVIAL = "trivial"  # the quantity of the bound that holds for any model
BOUND_LABELS = ("train", "squared")  # a bound's split and loss


class Labels(NamedTuple):
    quantity: str  # gap, error, or a bound's name
    split: str
    loss: str


_ESTIMATE = ("value", "low", "high")
POINTS = ("group", *Labels._fields, DATA_TRAIN, *_ESTIMATE, "runs", "training_sets")
POWERS = ("group", *Labels._fields, *_ESTIMATE, "log10_factor", "runs", "training_sets", "note")


class Curves(NamedTuple):
    points: pd.DataFrame  # a row per curve and size
    powers: pd.DataFrame  # a row per curve

    def of(self, labels: Labels) -> "Curves":
        """One quantity's curves."""
        keys = list(Labels._fields)
        return Curves(*(table[(table[keys] == list(labels)).all(axis=1)] for table in self))


def read_curves(folder: Path) -> Curves:
    return Curves(*(read_table(folder / name) for name in CURVE_FILES))
