"""The loss of one batch and its gradient: by the tuned step where it applies, else by autograd.

Both compute `FNO`'s function. docs/training-step.md derives the tuned one.
"""

import torch
from torch import Tensor

from fnoflow.learning.convolution import Blocked, Gathered, Local, Pointwise, sum_over_rows
from fnoflow.learning.flat import Flat
from fnoflow.learning.spectral import Spectral, Transform, choose_radix, table_size

TABLE_LIMIT = 2**22  # numbers in a transform's matrices; past it the FFT is the better tool
aten = torch.ops.aten


def loss_and_slope(prediction: Tensor, u: Tensor, loss: str) -> tuple[Tensor, Tensor]:
    """The sum of the samples' losses, and the objective's gradient with respect to `prediction`.

    The objective is the mean of ||h(a) - u||^2 (Definition 3), or the sum of ||h(a) - u|| / ||u||.
    """
    error = prediction - u
    if loss == "squared":
        return error.square().sum(), error * (2 / len(u))
    axes = tuple(range(1, u.ndim))
    distance, size = (torch.linalg.vector_norm(x, dim=axes, keepdim=True) for x in (error, u))
    return (distance / size).sum(), (error / distance / size).masked_fill(distance == 0, 0)


class AutogradStep:
    """`FNO` itself, for dense layers and for transforms too large to tabulate."""

    def __init__(self, flat: Flat) -> None:
        self.flat = flat

    @torch.no_grad()
    def predict(self, a: Tensor) -> Tensor:
        return self.flat.model(a)

    @torch.enable_grad()
    def differentiate(self, a: Tensor, u: Tensor, loss: str) -> Tensor:
        prediction = self.flat.model(a)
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
        model, architecture = flat.model, flat.model.architecture
        width, channels = model.lift.shape
        self.gelu = architecture.activation == "gelu"
        self.lift, self.project, self.stacks = flat.split(flat.weights)
        self.d_lift, self.d_project, self.d_stacks = flat.split(flat.gradient)
        self.folded, self.d_folded = self.lift.new_empty(2, self.stacks.shape[1], channels)
        narrow, wide = (
            Transform(grid, architecture.modes, radix, batch * n, self.lift)
            for n in (channels, width)
        )
        shape, size, circular = (*grid, batch), architecture.kernel, architecture.padding != "zeros"

        self.layers: list[tuple[Spectral, Local]] = []
        for t in range(architecture.depth):
            stacks = (self.stacks[t], self.d_stacks[t]) if t else (self.folded, self.d_folded)
            inputs = stacks[0].shape[1]
            r, d_r = (x.view(-1, width, inputs)[: 2 * wide.bins] for x in stacks)
            k, d_k = (x.view(-1, width, inputs)[2 * wide.bins :] for x in stacks)
            r, d_r = (x.view(wide.bins, -1, inputs) for x in (r, d_r))
            if not isinstance(size, int):
                local = Local(r.new_empty(*shape, inputs), r.new_empty(*shape, width))
            elif size == 1:
                local = Pointwise(shape, k, d_k)
            elif t == 0 and len(k) * inputs <= 2 * width:
                local = Gathered(shape, k, d_k, size, circular)
            else:
                local = Blocked(shape, k, d_k, size, circular)
            self.layers.append((Spectral(wide if t else narrow, wide, r, d_r, batch), local))
        self.last = self.lift.new_empty(*shape, width)
        self.activated = [local.v for _, local in self.layers[1:]] + [self.last]

    def predict(self, a: Tensor) -> Tensor:
        self.layers[0][1].v.copy_(a.movedim((0, 1), (-2, -1)))
        torch.mm(self.stacks[0], self.lift, out=self.folded)
        for (spectral, local), v in zip(self.layers, self.activated, strict=True):
            spectral.forward(local.v, local.z)
            local.forward()
            if self.gelu:
                aten.gelu.out(local.z, out=v)
            else:
                torch.clamp_min(local.z, 0, out=v)
        return (self.last @ self.project.T).movedim((-2, -1), (0, 1))

    def differentiate(self, a: Tensor, u: Tensor, loss: str) -> Tensor:
        """Fill the flat gradient, and return the sum of the samples' losses."""
        total, slope = loss_and_slope(self.predict(a), u, loss)
        slope, last = slope.movedim((0, 1), (-2, -1)).flatten(0, -2), self.last.flatten(0, -2)
        sum_over_rows(slope, last, self.d_project)
        torch.mm(slope, self.project, out=last)
        for t, (spectral, local) in reversed(list(enumerate(self.layers))):
            if self.gelu:
                aten.gelu_backward.grad_input(self.activated[t], local.z, grad_input=local.z)
            else:
                aten.threshold_backward.grad_input(
                    self.activated[t], local.z, 0, grad_input=local.z
                )
            spectral.differentiate(local.z)
            local.differentiate()
            if t > 0:
                spectral.pass_back(local.v)
                local.pass_back()
        torch.mm(self.d_folded, self.lift.T, out=self.d_stacks[0])
        sum_over_rows(self.stacks[0], self.d_folded, self.d_lift)
        return total


def make_step(flat: Flat, batch: int, grid: tuple[int, ...]) -> TunedStep | AutogradStep:
    architecture = flat.model.architecture
    radix = choose_radix(grid, architecture.modes, flat.weights.is_cuda)
    if architecture.kernel == "dense" or table_size(grid, architecture.modes, radix) > TABLE_LIMIT:
        return AutogradStep(flat)
    return TunedStep(flat, batch, grid, radix)
