"""Predictions of a neuraloperator 2.0 checkpoint, made by neuraloperator itself.

The model is built again from its recorded constructor arguments. Only plain values and the
activations listed here are passed on, so the file still cannot name code to run.
"""

import copy
import inspect
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional

from fnoflow.errors import InputError
from fnoflow.importers.checkpoints.neuraloperator import CURRENT, arguments_of
from fnoflow.importers.checkpoints.states import read_state
from fnoflow.importers.pickles import name_of

_FUNCTIONS = ("gelu", "relu", "silu", "elu", "selu", "leaky_relu", "softplus", "mish", "tanh")
_MODULES = ("GELU", "ReLU", "SiLU", "ELU", "SELU", "LeakyReLU", "Softplus", "Mish", "Tanh")
_FIX = "Score it with the code that trained it; without --data, inspect still gives its norms."


def predict(
    source: str | Path | nn.Module, a: NDArray[np.floating], *, batch_size: int = 20
) -> NDArray[np.floating]:
    """The output for `a`, both (sample, channel, *space), in evaluation mode and on the CPU."""
    if isinstance(source, nn.Module):
        model = copy.deepcopy(source).cpu().float().eval()
        path = type(source).__name__
    else:
        model = _rebuild(Path(source).expanduser())
        path = str(source)
        if a.shape[1] != model.in_channels or a.ndim - 2 != model.n_dim:
            raise InputError(
                f"the data has {a.shape[1]} input channels in {a.ndim - 2}-D, but {path} takes "
                f"{model.in_channels} in {model.n_dim}-D. Give the data that it was made for."
            )
    try:
        with torch.inference_mode():
            batches = torch.tensor(a, dtype=torch.float32).split(batch_size)
            return torch.cat([model(batch) for batch in batches]).numpy()
    except RuntimeError as error:
        raise InputError(f"{path} does not run on the CPU with this data ({error}).") from error


def _rebuild(path: Path) -> Any:
    try:
        from neuralop import models
    except ImportError:
        raise InputError(
            f"scoring {path} needs neuraloperator: pip install 'neuraloperator>=2,<3'."
        ) from None
    state = read_state(path)
    recorded = arguments_of(state, CURRENT)
    name = recorded.get("_name")
    if name not in ("FNO", "TFNO"):
        cause = f"is a {name}, not an FNO or a TFNO" if name else "has no _metadata"
        raise InputError(f"{path} {cause}, so its forward pass is unknown. {_FIX}")
    arguments = {
        key: _plain(path, key, value)
        for key, value in recorded.items()
        # Reading the weights has already checked that conv_module is the default.
        if not key.startswith("_") and key not in ("args", "conv_module")
    }
    try:
        with torch.random.fork_rng(devices=[]), warnings.catch_warnings(action="ignore"):
            model = getattr(models, name)(**arguments)
        model.load_state_dict({key: torch.tensor(array) for key, array in state.tensors.items()})
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"the installed neuraloperator cannot build {path} again ({error}). {_FIX}"
        ) from error
    if recorded.get("_active_modes"):
        model.n_modes = recorded["_active_modes"]
    return model.eval()


def _plain(path: Path, key: str, value: Any) -> Any:
    """A recorded argument as plain data or as one of torch's activations; all else is refused."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if type(value) in (list, tuple):
        return type(value)(_plain(path, key, item) for item in value)
    if type(value) is dict:
        return {name: _plain(path, key, item) for name, item in value.items()}
    name = name_of(value)
    if name == "builtins.getattr":  # how torch.tanh and torch.relu are pickled
        owner, function = value.arguments
        name = f"{name_of(owner)}.{function}"
    short = name.rpartition(".")[2]
    if key == "non_linearity" and name.startswith("torch."):
        if short in _FUNCTIONS:
            return getattr(functional, short)
        if short in _MODULES:
            kind = getattr(nn, short)
            settings = set(inspect.signature(kind).parameters) & set(vars(value))
            options = {name: _plain(path, name, vars(value)[name]) for name in settings}
            return kind(**options)
    raise InputError(f"{path} was built with {key}={name}, which is code and is not run. {_FIX}")
