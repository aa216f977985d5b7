"""A model on a data set: its errors, its gaps, and certificates from the samples it never saw."""

from typing import Any

from fnoflow.formats.dataset import SPLITS, Dataset
from fnoflow.formats.outcome import Errors
from fnoflow.formats.weights import Weights
from fnoflow.importers.checkpoints import neuraloperator
from fnoflow.measures import certificates
from fnoflow.settings import LOSSES
from fnoflow.stats.gaps import gaps


def scores(errors: Errors) -> dict[str, list[dict[str, Any]]]:
    """A gap is a split's mean loss less the training set's."""
    present = [split for split in SPLITS if split in errors.split]
    unseen = [split for split in present if split != "train"]
    losses = {(split, loss): errors.of(split, loss) for split in present for loss in LOSSES}
    mean = {key: float(values.mean()) for key, values in losses.items()}
    return {
        "errors": [
            {"split": split, "samples": len(losses[split, LOSSES[0]])}
            | {loss: mean[split, loss] for loss in LOSSES}
            for split in present
        ],
        "gaps": [
            {key: row[key] for key in ("split", "loss", "gap", "standard_error")}
            for row in (gaps(errors) if "train" in present else [])
        ],
        "certificates": [
            {"split": split, **row}
            for split in unseen
            for row in certificates.evaluate(losses[split, "relative"])
        ],
    }


def caveats(weights: Weights, data: Dataset) -> list[str]:
    notes = [
        "A certificate needs samples that the model never saw: independent draws that played no "
        "part in training, stopping, normalising or choosing it. The file cannot show that.",
        "A gap means something only if the data's train split is what the model was trained on.",
    ]
    if weights.grid and weights.grid != data.grid:
        notes.append(f"The model was trained on a grid of {weights.grid}; this is {data.grid}.")
    if weights.source == neuraloperator.CURRENT:
        notes.append(
            "The data went in as it is. neuraloperator's normalizers are not in a checkpoint: "
            "if training used one, give data that is normalised in the same way."
        )
        if len(data.grid) == 2 and data.grid[0] % 2:
            notes.append("neuraloperator 2.0.0's spectral layer is faulty on odd 2-D grids.")
    return notes
