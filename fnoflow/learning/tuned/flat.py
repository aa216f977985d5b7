"""All of a model's parameters in one buffer, and all of their gradients in another."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fnoflow.learning.model import FNO


@dataclass(frozen=True)
class Flat:
    """The order is the lift, the projection, then each layer's R and its K or A."""

    model: FNO
    weights: Tensor
    gradient: Tensor

    def split(self, buffer: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Either buffer as P, Q and the layers' stacks, (layer, matrix x out, in)."""
        p = self.model.lift
        q = self.model.project
        lift, project, layers = buffer.tensor_split([p.numel(), p.numel() + q.numel()])
        stacks = layers.view(len(self.model.layers), -1, len(p))
        return lift.view_as(p), project.view_as(q), stacks


def flatten(model: FNO) -> Flat:
    """Make each parameter of `model`, and its `.grad`, a view into the two buffers.

    Shapes and values stay as they are. In memory R becomes (*bins, part, out, in) and K becomes
    (*taps, out, in), so that a layer is one stack of channel matrices.
    """
    sizes = [parameter.numel() for parameter in model.parameters()]
    weights = model.lift.new_zeros(sum(sizes))
    gradient = torch.zeros_like(weights)
    parts = zip(model.named_parameters(), weights.split(sizes), gradient.split(sizes), strict=True)
    for (name, parameter), own_weights, own_gradient in parts:
        stored = (0, 1) if name.endswith("dense") else (-2, -1)
        shape = parameter.movedim((0, 1), stored).shape
        with torch.no_grad():
            parameter.data = own_weights.view(shape).movedim(stored, (0, 1)).copy_(parameter)
        parameter.grad = own_gradient.view(shape).movedim(stored, (0, 1))
    return Flat(model, weights, gradient)
