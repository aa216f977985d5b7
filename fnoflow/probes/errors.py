"""A model's predictions and errors. torch is loaded only when one is asked for."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fnoflow.errors import InputError
from fnoflow.formats.dataset import Dataset
from fnoflow.formats.outcome import Errors, squared_norms
from fnoflow.formats.weights import DERIVED, Weights


def predict(
    weights: Weights, a: NDArray[np.floating], *, source: Any = None, batch_size: int = 20
) -> NDArray[np.floating]:
    """h(a). Another library's model is run from its `source`: its file, or the live module."""
    if weights.source == "fnoflow":
        from fnoflow.learning import evaluate

        return evaluate.predict(weights, a, batch_size=batch_size)

    from fnoflow.importers.checkpoints import neuraloperator, neuraloperator_run

    known = weights.source == neuraloperator.CURRENT and isinstance(source, str | Path)
    live = weights.source in (neuraloperator.CURRENT, DERIVED) and callable(source)
    if known or live:
        return neuraloperator_run.predict(source, a, batch_size=batch_size)
    raise InputError(
        f"{_name(source)} ({weights.source}) cannot be scored: its tensors do not give its "
        "activation, padding or grid, and a guess would give wrong errors. Leave out the data "
        "for its norms, or list it with its own losses in a sweep's CSV."
    )


def errors_of(source: Any, weights: Weights, data: Dataset, *, batch_size: int = 20) -> Errors:
    if not len(data.a):
        raise InputError("the data set has no samples. Give one that has.")
    prediction = predict(weights, data.a, source=source, batch_size=batch_size)
    if prediction.shape != data.u.shape:
        raise InputError(
            f"{_name(source)} predicts {prediction.shape[1:]} per sample, as (channel, *space), "
            f"but the data's targets are {data.u.shape[1:]}. Give the data that it was made for."
        )
    difference = np.subtract(prediction, data.u, dtype=np.float64)
    return Errors(squared_norms(difference), squared_norms(data.u), data.split)


def _name(source: Any) -> str:
    return str(source) if isinstance(source, str | Path) else "the model"
