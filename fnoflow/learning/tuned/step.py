"""The loss of one batch and its gradient: by the tuned step where it applies, else by autograd.

Both compute `FNO`'s function. docs/training-step.md derives the tuned one.
"""

import logging
import math
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from fnoflow.learning.model import FNO
from fnoflow.learning.tuned.convolution import Blocked, Gathered, Local, Pointwise, sum_over_rows
from fnoflow.learning.tuned.flat import Flat, flatten
from fnoflow.learning.tuned.spectral import Spectral, Transform, choose_radix, table_size
from fnoflow.settings import Architecture

logger = logging.getLogger(__name__)
TABLE_LIMIT = 2**22  # numbers in a transform's matrices; past it the FFT is the better tool
TRIAL_WIDTH = 16
aten = torch.ops.aten


class Activation(NamedTuple):
    forward: Callable[[Tensor, Tensor], object]  # (z, v): v = sigma(z)
    backward: Callable[[Tensor, Tensor], object]  # (g, z): z = g sigma'(z)


TUNED_ACTIVATIONS = {
    "gelu": Activation(
        lambda z, v: aten.gelu.out(z, out=v),
        lambda g, z: aten.gelu_backward.grad_input(g, z, grad_input=z),
    ),
    "relu": Activation(
        lambda z, v: torch.clamp_min(z, 0, out=v),
        lambda g, z: aten.threshold_backward.grad_input(g, z, 0, grad_input=z),
    ),
}


def loss_and_slope(prediction: Tensor, u: Tensor, loss: str) -> tuple[Tensor, Tensor]:
    """The sum of the samples' losses, and the objective's gradient with respect to `prediction`.

    The objective is the mean of ||h(a) - u||^2 (Definition 3), or the sum of ||h(a) - u|| / ||u||.
    """
    error = prediction - u
    if loss == "squared":
        return error.square().sum(), error * (2 / len(u))
    axes = tuple(range(1, u.ndim))
    distance = torch.linalg.vector_norm(error, dim=axes, keepdim=True)
    size = torch.linalg.vector_norm(u, dim=axes, keepdim=True)
    return (distance / size).sum(), (error / distance / size).masked_fill(distance == 0, 0)


class AutogradStep:
    """`FNO` itself, for dense layers, transforms too large to tabulate, and whatever is new."""

    def __init__(self, flat: Flat) -> None:
        self.flat = flat

    @torch.no_grad()
    def predict(self, a: Tensor) -> Tensor:
        return self.flat.model.eval()(a)

    @torch.enable_grad()
    def differentiate(self, a: Tensor, u: Tensor, loss: str) -> Tensor:
        prediction = self.flat.model.train()(a)
        total, slope = loss_and_slope(prediction.detach(), u, loss)
        self.flat.gradient.zero_()
        (prediction * slope).sum().backward()
        return total


class TunedStep:
    """A written-out forward and backward pass for one batch size and grid.

    Fields are (*space, sample, channel), in buffers allocated once. The first layer acts on the
    input itself, with weights R P and K P. The backward pass overwrites each field by its gradient.
    """

    def __init__(self, flat: Flat, batch: int, grid: tuple[int, ...], radix: int) -> None:
        architecture = flat.model.architecture
        width, channels = flat.model.lift.shape
        self.activation = TUNED_ACTIVATIONS[architecture.activation]
        self.lift, self.project, self.stacks = flat.split(flat.weights)
        self.d_lift, self.d_project, self.d_stacks = flat.split(flat.gradient)
        self.folded, self.d_folded = self.lift.new_empty(2, self.stacks.shape[1], channels)
        narrow = Transform(grid, architecture.modes, radix, batch * channels, self.lift)
        wide = Transform(grid, architecture.modes, radix, batch * width, self.lift)
        shape = (*grid, batch)

        self.layers: list[tuple[Spectral, Local]] = []
        for t in range(architecture.depth):
            first = t == 0
            r, k = _unstack(self.folded if first else self.stacks[t], width, wide.bins)
            d_r, d_k = _unstack(self.d_folded if first else self.d_stacks[t], width, wide.bins)
            spectral = Spectral(narrow if first else wide, wide, r, d_r, batch)
            self.layers.append((spectral, _local(architecture, shape, k, d_k, first)))
        self.last = self.lift.new_empty(*shape, width)
        self.activated = [local.v for _, local in self.layers[1:]] + [self.last]

    def predict(self, a: Tensor) -> Tensor:
        self.layers[0][1].v.copy_(a.movedim((0, 1), (-2, -1)))
        torch.mm(self.stacks[0], self.lift, out=self.folded)
        for (spectral, local), v in zip(self.layers, self.activated, strict=True):
            spectral.forward(local.v, local.z)
            local.forward()
            self.activation.forward(local.z, v)
        return (self.last @ self.project.T).movedim((-2, -1), (0, 1))

    def differentiate(self, a: Tensor, u: Tensor, loss: str) -> Tensor:
        """Fill the flat gradient, and return the sum of the samples' losses."""
        total, slope = loss_and_slope(self.predict(a), u, loss)
        slope = slope.movedim((0, 1), (-2, -1)).flatten(0, -2)
        last = self.last.flatten(0, -2)
        sum_over_rows(slope, last, self.d_project)
        torch.mm(slope, self.project, out=last)
        for t, (spectral, local) in reversed(list(enumerate(self.layers))):
            self.activation.backward(self.activated[t], local.z)
            spectral.differentiate(local.z)
            local.differentiate()
            if t > 0:
                spectral.pass_back(local.v)
                local.pass_back()
        torch.mm(self.d_folded, self.lift.T, out=self.d_stacks[0])
        sum_over_rows(self.stacks[0], self.d_folded, self.d_lift)
        return total


def _unstack(stack: Tensor, width: int, bins: int) -> tuple[Tensor, Tensor]:
    """A layer's matrices as R (bin, part x out, in) and K (tap, out, in)."""
    inputs = stack.shape[1]
    matrices = stack.view(-1, width, inputs)
    return matrices[: 2 * bins].view(bins, -1, inputs), matrices[2 * bins :]


def _local(
    architecture: Architecture, shape: tuple[int, ...], k: Tensor, d_k: Tensor, first: bool
) -> Local:
    taps, width, inputs = k.shape
    size = architecture.kernel
    circular = architecture.padding == "circular"
    if not isinstance(size, int):
        return Local(k.new_empty(*shape, inputs), k.new_empty(*shape, width))
    if size == 1:
        return Pointwise(shape, k, d_k)
    if first and taps * inputs <= 2 * width:
        return Gathered(shape, k, d_k, size, circular)
    return Blocked(shape, k, d_k, size, circular)


def make_step(flat: Flat, batch: int, grid: tuple[int, ...]) -> TunedStep | AutogradStep:
    architecture = flat.model.architecture
    radix = choose_radix(grid, architecture.modes, flat.weights.is_cuda)
    too_large = table_size(grid, architecture.modes, radix) > TABLE_LIMIT
    if architecture.kernel == "dense" or too_large:
        return AutogradStep(flat)
    channels = flat.model.lift.shape[1], len(flat.model.project)
    if not is_tuned(architecture, channels, grid):
        return AutogradStep(flat)
    return TunedStep(flat, batch, grid, radix)


@cache
@torch.inference_mode(False)
def is_tuned(architecture: Architecture, channels: tuple[int, int], grid: tuple[int, ...]) -> bool:
    """Whether the tuned step gives the gradients that `FNO` now does, in one trial in float64.

    A new activation, a new setting or a user's edit must not be trained as the paper's model. The
    trial has the run's own shape, on a narrow model and a coarse grid.
    """
    kernel = architecture.kernel if isinstance(architecture.kernel, int) else 1
    needed = max(2 * max(architecture.modes), kernel)
    grid = tuple(min(size, 64 * math.ceil(needed / 64)) for size in grid)
    radix = choose_radix(grid, architecture.modes, cuda=False)
    width = min(architecture.width, TRIAL_WIDTH)
    settings = asdict(replace(architecture, width=width))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        model = FNO(input_channels=channels[0], output_channels=channels[1], grid=grid, **settings)
        flat = flatten(model.double())
        # As it starts, R is too small for a change in its use to show.
        flat.weights.normal_(std=width**-0.5)
        a, u = (torch.randn(2, count, *grid, dtype=torch.float64) for count in channels)
        AutogradStep(flat).differentiate(a, u, "squared")
    expected = flat.gradient.clone()
    try:
        TunedStep(flat, len(a), grid, radix).differentiate(a, u, "squared")
        agrees = bool((flat.gradient - expected).norm() <= 1e-7 * expected.norm())
    except (KeyError, IndexError, RuntimeError):  # an activation or a weight that it lacks
        agrees = False
    if not agrees:
        logger.warning("The tuned step does not cover this model. The slower autograd serves.")
    return agrees
