"""The Fourier neural operator of Definitions 1 and 2, written to be read.

    v_0 = P a,    v_t = sigma(W_t v_{t-1} + irfft(R_t . rfft(v_{t-1}))),    h(a) = Q v_D

There are no biases, and the activation follows every Fourier layer, the last one too.
"""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from fnoflow.errors import InputError
from fnoflow.formats.settings import Architecture
from fnoflow.formats.weights import Layer, Weights

ACTIVATIONS: dict[str, Any] = {"gelu": functional.gelu, "relu": functional.relu}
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
        width, kernel, points = architecture.width, architecture.kernel, math.prod(grid)
        self.modes, self.padding = architecture.modes, architecture.padding
        bins = [len(axis) for axis in kept_frequencies(self.modes)]
        self.spectral = nn.Parameter(torch.rand(width, width, *bins, 2) / width**2)
        self.kernel = self.dense = None
        if isinstance(kernel, int):
            taps = [kernel] * len(bins)
            self.kernel = _uniform(width, width, *taps, fan_in=width * math.prod(taps))
        elif kernel == "dense":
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


class FNO(nn.Module):
    """Kim and Kang's FNO, from (sample, input_channels, *space) to (sample, output_channels, ...).

    modes: the rfft bins kept, 0..modes-1. A pair (k1, k2) makes a 2-D model with 2 k1 x k2 bins.
    kernel: the odd size of each layer's convolution; None, "none" or 0 for no convolution; or
        "dense" for Definition 1's map over all positions and channels, which needs `grid`.
    depth, width: the number of Fourier layers, and of their channels.
    activation: "gelu" or "relu".
    padding: "zeros" or "circular", for the convolution.
    grid: the points per axis. Only a dense model is tied to it.
    """

    def __init__(
        self,
        *,
        modes: int | Sequence[int] = 16,
        kernel: int | str | None = 1,
        depth: int = 2,
        width: int = 64,
        input_channels: int = 1,
        output_channels: int = 1,
        activation: str = "gelu",
        padding: str = "zeros",
        grid: int | Sequence[int] | None = None,
    ) -> None:
        super().__init__()
        self.architecture = Architecture(
            modes=_per_axis("modes", modes),
            kernel=_kernel(kernel),
            depth=_count("depth", depth),
            width=_count("width", width),
            activation=_choice("activation", activation, ACTIVATIONS),
            padding=_choice("padding", padding, PADDINGS),
        )
        self.grid = () if grid is None else _per_axis("grid", grid)
        if self.grid:
            self.architecture.check_fits(self.grid)
        elif kernel == "dense":
            raise InputError("kernel is dense, but grid is None. Give the points per axis.")
        self.lift = _uniform(width, _count("input_channels", input_channels), fan_in=input_channels)
        self.layers = nn.ModuleList(
            FourierLayer(self.architecture, self.grid) for _ in range(depth)
        )
        self.project = _uniform(_count("output_channels", output_channels), width, fan_in=width)

    def forward(self, a: Tensor) -> Tensor:
        self.check_input(tuple(a.shape))
        v = torch.einsum("bi...,oi->bo...", a, self.lift)
        for layer in self.layers:
            v = ACTIVATIONS[self.architecture.activation](layer(v))
        return torch.einsum("bi...,oi->bo...", v, self.project)

    def check_input(self, shape: tuple[int, ...]) -> None:
        """Refuse an input whose channels or grid do not suit the model."""
        channels, space = self.lift.shape[1], ", ".join("xy"[: len(self.architecture.modes)])
        if len(shape) != 2 + len(self.architecture.modes) or shape[1] != channels:
            raise InputError(
                f"the input has shape {shape}, but the model takes (sample, {channels}, {space})."
            )
        if self.architecture.kernel == "dense" and shape[2:] != self.grid:
            raise InputError(
                f"the input's grid is {shape[2:]}, but a dense model runs only on its own, "
                f"{self.grid}."
            )
        self.architecture.check_fits(shape[2:])

    def to_weights(self) -> Weights:
        """A copy of the parameters as NumPy arrays, as `fnoflow.capacity` takes them."""

        def array(tensor: Any) -> Any:
            return None if tensor is None else tensor.numpy(force=True).copy()

        layers: list[Any] = list(self.layers)
        return Weights(
            lift=(array(self.lift),),
            layers=tuple(
                Layer(array(torch.complex(*x.spectral.unbind(-1))), array(x.kernel), array(x.dense))
                for x in layers
            ),
            project=(array(self.project),),
            activation=self.architecture.activation,
            padding=self.architecture.padding,
            grid=self.grid,
        )

    @classmethod
    def from_weights(cls, weights: Weights) -> Self:
        """The model that `weights` describe, on the CPU and in their precision."""
        if weights.source != "fnoflow" or len(weights.lift) != 1 or len(weights.project) != 1:
            raise InputError(
                f"these weights ({weights.source}) are not a whole model of the paper's form, so "
                "FNO would compute another function. Run them with the code that trained them."
            )
        first = weights.layers[0]
        *rows, columns = first.spectral.shape[2:]
        taps = None if first.kernel is None else first.kernel.shape[-1]
        with torch.random.fork_rng(devices=[]):
            model = cls(
                modes=(*(count // 2 for count in rows), columns),
                kernel=taps if first.dense is None else "dense",
                depth=len(weights.layers),
                width=weights.lift[0].shape[0],
                input_channels=weights.lift[0].shape[1],
                output_channels=weights.project[0].shape[0],
                activation=weights.activation,
                padding=weights.padding,
                grid=weights.grid or None,
            )
        state = {}
        for name, array in weights.tensors():
            kind, _, index = name.partition("_")
            tensor = torch.tensor(array)
            state[f"layers.{index}.{kind}" if index else kind] = (
                torch.view_as_real(tensor) if kind == "spectral" else tensor
            )
        model.load_state_dict(state, assign=True)
        return model


def _uniform(*shape: int, fan_in: int) -> nn.Parameter:
    """The distribution that PyTorch's linear and convolution layers start from."""
    return nn.Parameter(torch.empty(shape).uniform_(-(fan_in**-0.5), fan_in**-0.5))


def _count(key: str, value: Any) -> int:
    if not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{key} is {value!r}. Use a whole number, 1 or more.")
    return int(value)


def _per_axis(key: str, value: Any) -> tuple[int, ...]:
    sizes = value if isinstance(value, list | tuple) else (value,)
    if len(sizes) not in (1, 2):
        raise InputError(f"{key} is {value!r}. Give one number in 1-D, or two in 2-D.")
    return tuple(_count(key, size) for size in sizes)


def _kernel(value: Any) -> Any:
    if value in (None, 0, "none", "dense"):
        return value or "none"
    if not isinstance(value, Integral) or int(value) < 1 or int(value) % 2 == 0:
        raise InputError(f'kernel is {value!r}. Use an odd size such as 3, None or "dense".')
    return int(value)


def _choice(key: str, value: Any, choices: dict[str, Any]) -> Any:
    if value not in choices:
        raise InputError(f"{key} is {value!r}. Use {' or '.join(choices)}.")
    return value
