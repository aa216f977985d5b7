"""What a training job asks of a cluster, on its first attempt. Both estimates are generous."""

import math

from fnoflow.formats.settings import BYTES_PER_WEIGHT
from fnoflow.plan import Run

_LIBRARIES_MB = {False: 1000, True: 3000}  # torch, without and with CUDA
_OPERATIONS_PER_MINUTE = 60 * 10e9  # a slow core


def memory_mb(run: Run, cuda: bool) -> int:
    model, points = run.architecture, math.prod(run.data.grid)
    data = 3 * 8 * points * sum(run.data.counts.values()) * run.data.channels
    activations = 4 * run.activations * (6 * model.depth + 8)
    # A checkpoint and the files written hold further copies of the weights.
    weights = 3 * BYTES_PER_WEIGHT * model.depth * model.width**2 * (_bins(run) + _local(run))
    return _LIBRARIES_MB[cuda] + math.ceil((data + activations + weights) / 1e6)


def runtime_minutes(run: Run) -> int:
    """Long enough for a CPU, since `device: auto` may end up on one."""
    model, points, counts = run.architecture, math.prod(run.data.grid), run.data.counts
    local = _local(run) if model.kernel == "dense" else points * _local(run)
    transforms = 2 * points * 2 * max(model.modes) + 50 * points
    layer = 2 * model.width * (model.width * (local + 2 * _bins(run)) + transforms)
    passes = 3 * run.training.epochs * counts["train"] + sum(counts.values())
    return 5 + math.ceil(passes * model.depth * layer / _OPERATIONS_PER_MINUTE)


def _bins(run: Run) -> int:
    """Real numbers in R, per pair of channels."""
    return int(2 ** len(run.data.grid)) * math.prod(run.architecture.modes)


def _local(run: Run) -> int:
    """Weights of the convolution or dense map, per pair of channels."""
    kernel = run.architecture.kernel
    if isinstance(kernel, int):
        return int(kernel ** len(run.data.grid))
    return math.prod(run.data.grid) ** 2 if kernel == "dense" else 0
