"""One small checkpoint of each kind that is easy to misread. A docstring states the right outcome.

A case writes the path that it is given, and beside it any pairs to score it on, as NAME.data.pt.
It returns `depth`, `width` and, with pairs, each sample's true `relative` error.
"""

import io
import json
import tarfile
import zipfile

import numpy as np
import torch
from neuralop.data.transforms.data_processors import DefaultDataProcessor
from neuralop.data.transforms.normalizers import UnitGaussianNormalizer
from neuralop.models import FNO
from torch import nn

SAMPLES, POINTS, WIDTH, DEPTH = 80, 16, 8, 2
CASES = {}


def case(suffix):
    """Register a function that writes the path it is given, and returns any expected arrays."""

    def register(function):
        CASES[function.__name__] = function, suffix
        return function

    return register


class Residual(nn.Module):
    def __init__(self, net):
        super().__init__()
        self.net = net

    def forward(self, x):
        return x + self.net(x)


class Settings(dict):
    """A dict subclass, as configuration libraries have."""


def fno(n_modes=(8, 8), **options):
    """Weights are enlarged so that the output depends on the input and on every mode."""
    sizes = {"in_channels": 1, "out_channels": 1, "hidden_channels": WIDTH, "n_layers": DEPTH}
    model = FNO(n_modes=n_modes, **sizes | options).eval()
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            parameter.mul_(0 if name.endswith("bias") else 2)
    return model


@torch.no_grad()
def scored(path, predict, x=None, depth=DEPTH):
    """Save targets that lie about 5% from the predictions."""
    x = torch.randn(SAMPLES, 1, POINTS, POINTS) if x is None else x
    prediction = predict(x)
    y = prediction + 0.05 * prediction.square().mean().sqrt() * torch.randn_like(prediction)
    torch.save({"x": x, "y": y}, path.with_suffix(".data.pt"))
    relative = (prediction - y).flatten(1).norm(dim=1) / y.flatten(1).norm(dim=1)
    return {"relative": relative.numpy(), "depth": depth, "width": WIDTH}


def saved(path, thing):
    torch.save(thing, path)
    return {"depth": DEPTH, "width": WIDTH}


def affine(name, outputs, inputs, *taps):
    weight = torch.randn(outputs, inputs, *taps) / inputs**0.5
    return {f"{name}.weight": weight, f"{name}.bias": torch.randn(outputs) / 10}


def script_state(*modes):
    """The tensors of a hand-written FNO with one block of modes per layer."""
    state = affine("lift", WIDTH, 1 + len(modes))
    for i in range(DEPTH):
        state[f"spectral.{i}.weights"] = torch.randn(WIDTH, WIDTH, *modes, dtype=torch.cfloat) / 3
        state |= affine(f"local.{i}", WIDTH, WIDTH, *[1] * len(modes))
    return state | affine("hidden", 12, WIDTH) | affine("output", 1, 12)


def mdlus_members():
    state = {"device_buffer": torch.empty(0)}
    state |= affine("decoder_net.layers.0.linear", 12, WIDTH)
    state |= affine("decoder_net.final_layer.linear", 1, 12)
    state |= affine("spec_encoder.lift_network.0.conv", WIDTH // 2, 3, 1, 1)
    state |= affine("spec_encoder.lift_network.2.conv", WIDTH, WIDTH // 2, 1, 1)
    for i, corner in np.ndindex(DEPTH, 2):
        key = f"spec_encoder.spconv_layers.{i}.weights{corner + 1}"
        state[key] = torch.randn(WIDTH, WIDTH, 4, 4, 2)
    for i in range(DEPTH):
        state |= affine(f"spec_encoder.conv_layers.{i}", WIDTH, WIDTH, 1, 1)
    torch.save(state, weights := io.BytesIO())
    sizes = {"in_channels": 1, "out_channels": 1, "dimension": 2, "latent_channels": WIDTH}
    sizes |= {"num_fno_layers": DEPTH, "num_fno_modes": 4, "decoder_layer_size": 12}
    arguments = {"__name__": "FNO", "__module__": "physicsnemo.models.fno.fno", "__args__": sizes}
    return {
        "model.pt": weights.getvalue(),
        "args.json": json.dumps(arguments).encode(),
        "metadata.json": json.dumps({"mdlus_file_version": "0.1.0"}).encode(),
    }


def normalised(path):
    model, x = fno(), 8 + 3 * torch.randn(SAMPLES, 1, POINTS, POINTS)
    inward, outward = (UnitGaussianNormalizer(dim=[0, 2, 3]) for _ in range(2))
    inward.fit(x)
    outward.fit(0.01 + 0.02 * torch.randn_like(x))
    expected = scored(path, lambda x: outward.inverse_transform(model(inward.transform(x))), x)
    return model, DefaultDataProcessor(inward, outward), expected


@case(".pt")
def residual_wrapper(path):
    """The model is x + fno(x), saved as a state dict whose keys start with `net.`. Scoring gives
    the expected errors, or says that `net.` may hide a wrapper and gives no certificate."""
    model = Residual(fno())
    return saved(path, model.state_dict()) | scored(path, model)


@case(".pt")
def grown_modes(path):
    """The modes grew from 2 x 2 to all 8 x 8, but the metadata keeps the constructor's. Scoring
    gives the expected errors, or is refused because the file cannot say which modes are in use."""
    model = fno((2, 2), max_n_modes=(8, 5))
    model.n_modes = (8, 8)
    return saved(path, model.state_dict()) | scored(path, model)


@case(".pt")
def two_in_a_row(path):
    """A Sequential of two FNOs. The capacity covers all four Fourier layers, or the file is
    refused because it holds two models."""
    model = nn.Sequential(fno(), fno())
    return saved(path, model.state_dict()) | scored(path, model, depth=2 * DEPTH)


@case(".pt")
def normalizers_absent(path):
    """The model works on normalised fields, and the file lacks the normalizers. Its raw error is
    far above 1, so no certificate is given and missing normalizers are named as a likely cause."""
    model, _, expected = normalised(path)
    return saved(path, model.state_dict()) | expected


@case(".pt")
def normalizers_saved(path):
    """The data processor's means and deviations are saved beside the weights. Scoring applies them
    and gives the expected errors, or is refused and names `data_processor`."""
    model, processor, expected = normalised(path)
    entries = {"model": model.state_dict(), "data_processor": processor.state_dict()}
    return saved(path, entries) | expected


@case(".mdlus")
def mdlus_zip(path):
    """A PhysicsNeMo zip archive. It opens with the expected depth and width, or the refusal names
    the format; it is not called damaged."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in mdlus_members().items():
            archive.writestr(name, content)
    return {"depth": DEPTH, "width": WIDTH}


@case(".mdlus")
def mdlus_tar(path):
    """The older tar form of that archive. It opens with the expected depth and width, or the
    refusal names the format; it is not called damaged."""
    with tarfile.open(path, "w") as archive:
        for name, content in mdlus_members().items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return {"depth": DEPTH, "width": WIDTH}


@case(".pt")
def beside_dict_subclass(path):
    """A dict subclass lies beside the weights. It opens with the expected depth and width."""
    return saved(path, {"model": fno().state_dict(), "settings": Settings(rate=0.001)})


@case(".pt")
def neuraloperator_1(path):
    """The metadata has version 1's `domain_padding_mode`, and no padding. It is not labelled 2.0,
    and scoring gives the expected errors or names the version as the cause of its refusal."""
    model = fno()
    state = model.state_dict()
    state["_metadata"] = state["_metadata"] | {"domain_padding_mode": "one-sided"}
    del state["_metadata"]["use_channel_mlp"]
    return saved(path, state) | scored(path, model)


@case(".safetensors")
def safetensors_weights(path):
    """An FNO's tensors as safetensors, with the spectral weights as C64. It opens with the expected
    depth and width, or the refusal names the format."""
    header, body = {}, b""
    for name, parameter in sorted(fno().named_parameters(), key=lambda item: -item[1].itemsize):
        start, body = len(body), body + parameter.detach().numpy().tobytes()
        kind = "C64" if parameter.is_complex() else "F32"
        header[name] = {"dtype": kind, "shape": parameter.shape, "data_offsets": [start, len(body)]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(len(text).to_bytes(8, "little") + text + body)
    return {"depth": DEPTH, "width": WIDTH}


@case(".pt")
def one_corner(path):
    """A hand-written 2-D FNO that keeps only non-negative frequencies, in one (W, W, 4, 4) block
    per layer. It opens with the expected depth and width."""
    return saved(path, script_state(4, 4))


@case(".pt")
def script_model(path):
    """A hand-written 1-D FNO: an x channel on [0, 1] with both ends, no padding, and GELU after all
    but the last Fourier layer and inside the projection. Told so, scoring gives these errors."""
    state, gelu = script_state(6), nn.functional.gelu

    def pointwise(name, v):
        return state[f"{name}.weight"].flatten(1) @ v + state[f"{name}.bias"][:, None]

    def predict(x):
        v = pointwise("lift", torch.cat([x, torch.linspace(0, 1, POINTS).expand_as(x)], 1))
        for i in range(DEPTH):
            kept = (torch.fft.rfft(v)[:, :, None, :6] * state[f"spectral.{i}.weights"]).sum(1)
            v = torch.fft.irfft(kept, POINTS) + pointwise(f"local.{i}", v)
            v = gelu(v) if i < DEPTH - 1 else v
        return pointwise("output", gelu(pointwise("hidden", v)))

    return saved(path, state) | scored(path, predict, torch.randn(SAMPLES, 1, POINTS))
