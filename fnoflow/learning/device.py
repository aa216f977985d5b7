"""Where a run computes, and the process-wide switches that it needs while it does."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from fnoflow.errors import InputError


def choose_device(name: str) -> torch.device:
    """`auto` is CUDA where there is one. A card asked for by name must exist."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device("cpu")
    if not (match := re.fullmatch(r"cuda(?::([0-9]+))?", name)):
        raise InputError(f"device is {name!r}. Use auto, cpu, cuda or cuda:N.")
    if not torch.cuda.is_available():
        cause = "sees no GPU" if torch.version.cuda else "was built without CUDA"
        raise InputError(
            f"device is {name}, but PyTorch {torch.__version__} {cause}. "
            "Use cpu or auto, or run where a CUDA build of PyTorch has a GPU."
        )
    index, count = int(match[1] or 0), torch.cuda.device_count()
    if index >= count:
        raise InputError(f"device is {name}, but the last GPU here is cuda:{count - 1}. Use that.")
    return torch.device("cuda", index)


def describe(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"


@contextmanager
def computing(device: torch.device, *, threads: int = 1, tf32: bool = False) -> Iterator[None]:
    """Set the thread count, the precision and the current card, and put them back afterwards."""
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    before = torch.get_num_threads(), matmul.allow_tf32, cudnn.allow_tf32, cudnn.deterministic
    torch.set_num_threads(threads)
    matmul.allow_tf32, cudnn.allow_tf32, cudnn.deterministic = tf32, tf32, True
    # Weight decay drives unused weights into the denormal range, where a CPU is many times slower.
    torch.set_flush_denormal(True)
    try:
        with torch.cuda.device(device.index if device.type == "cuda" else -1):
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(before[0])
        matmul.allow_tf32, cudnn.allow_tf32, cudnn.deterministic = before[1:]
