"""The Fourier neural operator of Definitions 1 and 2, written to be read.

    v_0 = P a,    v_t = sigma(W_t v_{t-1} + irfft(R_t . rfft(v_{t-1}))),    h(a) = Q v_D

There are no biases, and the activation follows every Fourier layer, the last one too.
"""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fnoflow.declarations import takes
from fnoflow.errors import InputError
from fnoflow.formats.weights import DERIVED, Layer, Weights
from fnoflow.settings import Architecture, Signals

PADDINGS = {"zeros": "constant", "circular": "circular"}


def kept_frequencies(modes: tuple[int, ...]) -> list[list[int]]:
    """Per axis, in R's order: 0..k-1 on the last axis, and 0..k-1, -k..-1 on the one before."""
    return [[*range(k), *range(-k, 0)] for k in modes[:-1]] + [[*range(modes[-1])]]


class FourierLayer(nn.Module):
    """v -> W v + irfft(R . rfft(v)) on (sample, width, *space), before the activation.

    `spectral` is R as (out, in, *bins, real and imaginary). W is the centred cross-correlation
    with `kernel` (out, in, *taps), the map `dense` (position, out, position, in), or absent.
    """

    def __init__(self, architecture: Architecture, grid: tuple[int, ...]) -> None:
        super().__init__()
        self.modes = architecture.modes
        self.padding = architecture.padding
        width = architecture.width
        bins = [len(axis) for axis in kept_frequencies(self.modes)]
        self.spectral = nn.Parameter(torch.rand(width, width, *bins, 2) / width**2)
        self.kernel = None
        self.dense = None
        if isinstance(architecture.kernel, int):
            taps = [architecture.kernel] * len(bins)
            self.kernel = _uniform(width, width, *taps, fan_in=width * math.prod(taps))
        elif architecture.kernel == "dense":
            points = math.prod(grid)
            self.dense = _uniform(points, width, points, width, fan_in=points * width)

    def forward(self, v: Tensor) -> Tensor:
        result = self._spectral_part(v)
        if self.kernel is not None:
            margins = [self.kernel.shape[-1] // 2] * 2 * len(self.modes)
            convolve = functional.conv1d if len(self.modes) == 1 else functional.conv2d
            padded = functional.pad(v, margins, PADDINGS[self.padding])
            return result + convolve(padded, self.kernel)
        if self.dense is not None:
            mapped = torch.tensordot(v.flatten(2).mT, self.dense, ([1, 2], [2, 3]))
            return result + mapped.mT.reshape(v.shape)
        return result

    def _spectral_part(self, v: Tensor) -> Tensor:
        spectrum = torch.fft.rfftn(v, dim=tuple(range(2, v.ndim)))[..., : self.modes[-1]]
        weights = torch.complex(*self.spectral.unbind(-1))
        if len(self.modes) == 1:
            mixed = torch.einsum("bik,oik->bok", spectrum, weights)
        else:
            k = self.modes[0]
            positive, dropped, negative = spectrum.tensor_split([k, -k], dim=2)
            mixed = torch.einsum("bijk,oijk->bojk", torch.cat([positive, negative], 2), weights)
            mixed = torch.cat([mixed[:, :, :k], torch.zeros_like(dropped), mixed[:, :, k:]], 2)
            mixed = torch.fft.ifft(mixed, dim=2)
        # A real signal has no imaginary part at frequency 0 or at Nyquist. The CPU's irfft ignores
        # one there, but cuFFT's result is undefined.
        alive = 2 * torch.arange(self.modes[-1], device=v.device) % v.shape[-1] != 0
        return torch.fft.irfft(torch.complex(mixed.real, mixed.imag * alive), n=v.shape[-1])

    def to_layer(self) -> Layer:
        spectral = torch.complex(*self.spectral.unbind(-1))
        return Layer(_array(spectral), _array(self.kernel), _array(self.dense))


class FNO(nn.Module):
    """Kim and Kang's FNO, from (sample, input_channels, *space) to (sample, output_channels, ...).

    The input may be a tensor or an array, in any precision.

    >>> model = fnoflow.FNO(modes=4, kernel=3, width=8)
    >>> model(torch.zeros(5, 1, 64)).shape
    torch.Size([5, 1, 64])
    """

    @takes(Architecture)
    def __init__(
        self,
        *,
        input_channels: int = 1,
        output_channels: int = 1,
        grid: int | Sequence[int] | None = None,
        **settings: Any,
    ) -> None:
        """grid: The points per axis. Only a dense model needs it, and is tied to it."""
        super().__init__()
        self.architecture = Architecture(**settings)
        signals = Signals(input_channels, output_channels, grid)  # type: ignore[arg-type]
        self.grid = signals.grid or ()
        if self.grid:
            self.architecture.check_fits(self.grid)
        elif self.architecture.kernel == "dense":
            raise InputError("kernel is dense, but grid is None. Give the points per axis.")
        width = self.architecture.width
        self.lift = _uniform(width, signals.input_channels, fan_in=signals.input_channels)
        self.layers = nn.ModuleList(
            FourierLayer(self.architecture, self.grid) for _ in range(self.architecture.depth)
        )
        self.project = _uniform(signals.output_channels, width, fan_in=width)

    def forward(self, a: Any) -> Tensor:
        a = np.ascontiguousarray(a) if isinstance(a, np.ndarray) else a
        a = torch.as_tensor(a, dtype=self.lift.dtype, device=self.lift.device)
        self.check_input(tuple(a.shape))
        activation = getattr(functional, self.architecture.activation)
        v = torch.einsum("bi...,oi->bo...", a, self.lift)
        for layer in self.layers:
            v = activation(layer(v))
        return torch.einsum("bi...,oi->bo...", v, self.project)

    def check_input(self, shape: tuple[int, ...]) -> None:
        """Refuse an input whose channels or grid do not suit the model."""
        channels = self.lift.shape[1]
        dimension = len(self.architecture.modes)
        if len(shape) != 2 + dimension or shape[1] != channels:
            raise InputError(
                f"the input has shape {shape}, but the model takes "
                f"(sample, {channels}, {', '.join('xy'[:dimension])})."
            )
        if self.architecture.kernel == "dense" and shape[2:] != self.grid:
            raise InputError(
                f"the input's grid is {shape[2:]}, but a dense model runs only on its own, "
                f"{self.grid}."
            )
        self.architecture.check_fits(shape[2:])

    def to_weights(self) -> Weights:
        """A copy of the parameters as NumPy arrays."""
        layers: list[Any] = list(self.layers)
        forwards = {type(module).forward for module in (self, *layers)}
        return Weights(
            lift=(_array(self.lift),),
            layers=tuple(layer.to_layer() for layer in layers),
            project=(_array(self.project),),
            activation=self.architecture.activation,
            padding=self.architecture.padding,
            grid=self.grid,
            source="fnoflow" if forwards == {FNO.forward, FourierLayer.forward} else DERIVED,
            variant=self.architecture.variant,
        )

    @classmethod
    def from_weights(cls, weights: Weights) -> Self:
        """The model that `weights` describe, on the CPU and in their precision."""
        if weights.source != "fnoflow" or len(weights.lift) != 1 or len(weights.project) != 1:
            raise InputError(
                f"these weights ({weights.source}) are not a whole model of the paper's form, so "
                "FNO would compute another function. Run them with the code that trained them; "
                "a state dict of fnoflow's own goes into FNO(...).load_state_dict."
            )
        if not weights.variant.keys() <= Architecture.declared().keys():
            raise InputError(
                f"these weights have the settings {weights.variant}, which this fnoflow lacks. "
                "Use the code that trained them."
            )
        with torch.random.fork_rng(devices=[]):
            model = cls(
                input_channels=weights.lift[0].shape[1],
                output_channels=weights.project[0].shape[0],
                grid=weights.grid or None,
                **weights.settings(),
            )
        state = {}
        for name, array in weights.tensors():
            kind, _, index = name.partition("_")
            key = f"layers.{index}.{kind}" if index else kind
            tensor = torch.tensor(array)
            state[key] = torch.view_as_real(tensor) if kind == "spectral" else tensor
        model.load_state_dict(state, assign=True)
        return model


def _uniform(*shape: int, fan_in: int) -> nn.Parameter:
    """The distribution that PyTorch's linear and convolution layers start from."""
    return nn.Parameter(torch.empty(shape).uniform_(-(fan_in**-0.5), fan_in**-0.5))


def _array(tensor: Tensor | None) -> Any:
    return None if tensor is None else tensor.numpy(force=True).copy()
