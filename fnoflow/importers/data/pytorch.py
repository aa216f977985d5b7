"""Tensors from `torch.save`, as neuraloperator stores its data sets."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from fnoflow.importers.data.arrays import Contents, Variable
from fnoflow.importers.pickles import load, to_numpy


@contextmanager
def open_torch(path: Path) -> Iterator[Contents]:
    """A dict gives its keys as names; a list, a tuple or a TensorDataset gives 0, 1, ..."""
    saved = load(path, lazily=True)
    saved = getattr(saved, "tensors", saved)
    if not isinstance(saved, dict):
        items = saved if isinstance(saved, list | tuple) else [saved]
        saved = dict(enumerate(items))
    variables = {
        str(name): _variable(item)
        for name, item in saved.items()
        if torch.is_tensor(item) and item.ndim
    }
    yield Contents("PyTorch", variables)


def _variable(tensor: torch.Tensor) -> Variable:
    return Variable(tuple(tensor.shape), lambda index: to_numpy(tensor[index]))
