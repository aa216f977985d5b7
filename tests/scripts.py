"""A model as Li et al.'s scripts and their copies write it, and data that a model fits."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from fnoflow.formats.dataset import Dataset

WIDTH = 6


class Modes(nn.Module):
    def __init__(self, modes, corners):
        super().__init__()
        for corner in range(corners):
            weight = torch.randn(WIDTH, WIDTH, *modes, dtype=torch.cfloat) / WIDTH**0.5
            setattr(self, f"weights{corner + 1}", nn.Parameter(weight))

    def forward(self, v):
        spectrum = torch.fft.rfftn(v, dim=tuple(range(2, v.ndim)))
        mixed = torch.zeros_like(spectrum)
        *rows, columns = self.weights1.shape[2:]
        corners = [(slice(rows[0]),), (slice(-rows[0], None),)] if rows else [()]
        for corner, weight in zip(corners, self.parameters(), strict=False):
            at = (..., *corner, slice(columns))
            mixed[at] = (spectrum[at].unsqueeze(2) * weight).sum(1)
        return torch.fft.irfftn(mixed, s=v.shape[2:])


class Copy(nn.Module):
    """Its fields have the channel last. `options` are named as fnoflow's flags."""

    def __init__(self, modes=(4,), corners=None, head=True, **options):
        super().__init__()
        self.options = options
        convolution = nn.Conv1d if len(modes) == 1 else nn.Conv2d
        self.fc0 = nn.Linear(1 + len(modes) * options.get("coordinates", True), WIDTH)
        self.conv0, self.conv1 = (Modes(modes, corners or len(modes)) for _ in range(2))
        self.w0, self.w1 = (convolution(WIDTH, WIDTH, 1) for _ in range(2))
        self.fc1 = nn.Linear(WIDTH, 9) if head else None
        self.fc2 = nn.Linear(9 if head else WIDTH, 1)
        with torch.no_grad():
            self.fc2.bias.zero_()
            (self.fc1 or self.fc2).weight.mul_(3)

    def forward(self, a):
        option = self.options.get
        sigma = getattr(functional, option("activation", "gelu"))
        grid = a.shape[1:-1]
        ends = option("coordinate_endpoint", True)
        axes = [torch.tensor(np.linspace(0, option("coordinate_length", 1), n, ends)) for n in grid]
        parts = [axis.expand(a.shape[:-1]) for axis in torch.meshgrid(axes, indexing="ij")]
        named = dict(zip("axy", [a[..., 0], *parts], strict=False))
        order = option("lift_order", "axy") if option("coordinates", True) else "a"
        v = torch.stack([named[name].to(a) for name in order if name in named], -1)
        v = functional.pad(self.fc0(v).movedim(-1, 1), [0, option("domain_padding", 0)] * len(grid))
        v = sigma(self.conv0(v) + self.w0(v))
        v = self.conv1(v) + self.w1(v)
        v = sigma(v) if option("last_activation", False) else v
        v = v[(..., *map(slice, grid))].movedim(1, -1)
        return self.fc2(sigma(self.fc1(v)) if self.fc1 else v)

    @torch.no_grad()
    def predict(self, a):
        return self(torch.tensor(a).movedim(1, -1)).movedim(-1, 1).numpy()


def inputs(grid, samples=100, channels=1):
    return np.random.default_rng(0).normal(size=(samples, channels, *grid)).astype(np.float32)


def near(prediction, a, noise=0.05, train=40):
    """A data set whose targets lie near these predictions."""
    spread = (prediction - prediction.mean(0)).std()
    u = prediction + noise * spread * np.random.default_rng(1).normal(size=prediction.shape)
    split = np.repeat(["train", "test"], [train, len(a) - train])
    return Dataset(a, u.astype(np.float32), split)


def true_error(prediction, data, split="test"):
    flat = [
        array[data.split == split].reshape(data.counts[split], -1) for array in (prediction, data.u)
    ]
    return float(
        np.mean(np.linalg.norm(flat[0] - flat[1], axis=1) / np.linalg.norm(flat[1], axis=1))
    )


def error_in(found, split="test"):
    return found.errors.set_index("split")["relative"][split]


def said(found):
    """Its text on one line."""
    return " ".join(str(found).split())
