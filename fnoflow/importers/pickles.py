"""Files from `torch.save`, opened without running any of their code.

torch's restricted unpickler builds tensors and plain containers only. Whole modules and
neuraloperator's metadata also name classes and functions, so each such name is bound to an inert
stand-in, which keeps the attributes that it is given and does nothing.
"""

import re
import warnings
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

import numpy as np
import torch
from numpy.typing import NDArray

from fnoflow.errors import InputError


class StandIn:
    """Takes the place of the class or function whose dotted name is `stands_for`."""

    stands_for = ""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict):
            self.__dict__.update(state)


def name_of(thing: Any) -> str:
    """The dotted name of a class or function, or of an object's class, real or stood in for."""
    named = thing if hasattr(thing, "__name__") else type(thing)
    return getattr(named, "stands_for", f"{named.__module__}.{named.__name__}")


def load(path: Path, *, lazily: bool = False) -> Any:
    """What was saved, on the CPU wherever it was saved from."""
    zipped = is_zipfile(path)  # torch has written zip archives since 1.6
    try:
        with warnings.catch_warnings(action="ignore"):
            names = torch.serialization.get_unsafe_globals_in_checkpoint(path) if zipped else []
            stand_ins: list[Any] = [(_stand_in(name), name) for name in names]
            with torch.serialization.safe_globals(stand_ins):
                return torch.load(path, "cpu", weights_only=True, mmap=lazily and zipped)
    except PermissionError:
        raise
    except Exception as error:  # a damaged pickle can raise anything
        # The rest of torch's message advises loading the file unsafely.
        unsafe = re.search(r"GLOBAL (\S+)", str(error))
        if unsafe:
            raise InputError(
                f"{path} asks for {unsafe[1]}, which is code, so it was not opened and nothing "
                "was run. If it is your own, save tensors alone: "
                "torch.save(model.state_dict(), path)."
            ) from None
        raise InputError(
            f"{path} is truncated, damaged or not what torch.save writes by default "
            f"({type(error).__name__}). Copy it again, or save it again with no pickle options."
        ) from None


def _stand_in(name: str) -> Any:
    if name == "collections.defaultdict":  # an optimizer's state; only a real dict can be filled
        return lambda *_: {}
    return type("StandIn", (StandIn,), {"stands_for": name})


def to_numpy(tensor: torch.Tensor) -> NDArray[Any]:
    """A copy. NumPy lacks most of torch's narrow floats, so they are widened, which is exact."""
    if tensor.is_complex() and tensor.itemsize < 8:
        tensor = tensor.to(torch.complex64)
    elif tensor.is_floating_point() and tensor.itemsize < 4:
        tensor = tensor.float()
    return np.array(tensor.numpy(force=True))
