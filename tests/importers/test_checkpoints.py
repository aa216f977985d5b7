"""An imported layer must compute what its source does: the oracle applies it, and they agree."""

import math
import os
import re
import zipfile
from argparse import Namespace
from collections import defaultdict

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn

import fnoflow
import oracle
from fnoflow.errors import InputError
from fnoflow.formats.weights import read_weights, write_weights
from fnoflow.importers.checkpoints import load_weights

WIDTH = 3


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def saved(tmp_path):
    def saved(thing, **options):
        torch.save(thing, tmp_path / "model.pt", **options)
        return tmp_path / "model.pt"

    return saved


@pytest.fixture
def models():
    return pytest.importorskip("neuralop.models")


def assert_layer_is(layer, function, grid):
    v = torch.randn(1, WIDTH, *grid)
    signal = v[0].movedim(0, -1).double().numpy()
    ours = oracle.apply_spectral(layer.spectral, signal)
    if layer.kernel is not None:
        ours += oracle.apply_local(layer.kernel, signal, "conv")
    with torch.no_grad():
        theirs = function(v) - function(0 * v)  # less the biases
    assert_allclose(ours, theirs[0].movedim(0, -1), atol=1e-5)


class Spectral(nn.Module):
    def __init__(self, modes):
        super().__init__()
        for block in range(len(modes)):
            weight = torch.randn(WIDTH, WIDTH, *modes, dtype=torch.cfloat)
            setattr(self, f"weights{block + 1}", nn.Parameter(weight))

    def forward(self, v):
        spectrum = torch.fft.rfftn(v, dim=tuple(range(2, v.ndim)))
        mixed = torch.zeros_like(spectrum)
        *rows, columns = self.weights1.shape[2:]
        corners = [(slice(rows[0]),), (slice(-rows[0], None),)] if rows else [()]
        for corner, weight in zip(corners, self.parameters(), strict=True):
            at = (..., *corner, slice(columns))
            mixed[at] = (spectrum[at].unsqueeze(2) * weight).sum(1)
        return torch.fft.irfftn(mixed, s=v.shape[2:])


class Script(nn.Module):
    """The parameters of Li et al.'s model, under the names that their scripts use."""

    def __init__(self, modes=(3,), depth=2, hidden=5):
        super().__init__()
        convolution = nn.Conv1d if len(modes) == 1 else nn.Conv2d
        self.fc0 = nn.Linear(1 + len(modes), WIDTH)
        for i in range(depth):
            setattr(self, f"conv{i}", Spectral(modes))
        for i in range(depth):
            setattr(self, f"w{i}", convolution(WIDTH, WIDTH, 1))
        self.fc1, self.fc2 = nn.Linear(WIDTH, hidden), nn.Linear(hidden, 1)


@pytest.mark.parametrize(("modes", "grid"), [((3,), (8,)), ((2, 3), (5, 6))])
def test_li_layers_compute_the_same(saved, modes, grid):
    model = Script(modes)
    weights = load_weights(saved(model.state_dict()))
    assert_layer_is(weights.layers[0], lambda v: model.conv0(v) + model.w0(v), grid)
    assert_layer_is(weights.layers[1], lambda v: model.conv1(v) + model.w1(v), grid)
    assert weights.left_out == ("fc0.bias", "w0.bias", "w1.bias", "fc1.bias", "fc2.bias")


@pytest.mark.parametrize(("p", "q"), [(1, math.inf), (1.6, 4), (math.inf, 1)])
def test_an_mlp_enters_the_capacity_as_a_product(p, q):
    model = Script()
    t = {key: tensor.numpy() for key, tensor in model.state_dict().items()}
    layers = [(t[f"w{i}.weight"], t[f"conv{i}.weights1"].swapaxes(0, 1)) for i in range(2)]
    expected = oracle.capacity(t["fc0.weight"], layers, t["fc1.weight"], p, q, "conv")
    expected *= oracle.group_norm(t["fc2.weight"], p, q)
    assert fnoflow.capacity(fnoflow.load_weights(model), p, q) == pytest.approx(expected, 1e-6)


def prefixed(prefix, model):
    return {prefix + key: tensor for key, tensor in model.state_dict().items()}


def training_state(model):
    moments = {i: {"exp_avg": torch.zeros_like(t)} for i, t in enumerate(model.parameters())}
    return {
        "epoch": 3,
        "loss": np.float64(0.1),
        "history": np.ones(3),
        "mean": torch.zeros(1, 1, 8),
        "optimizer_state_dict": {"state": defaultdict(dict, moments), "param_groups": []},
        "arguments": Namespace(width=WIDTH),
        "model_state_dict": model.state_dict(),
    }


WAYS = {
    "state dict": lambda model: model.state_dict(),
    "nested": training_state,
    "nested under any name": lambda model: {"net": model.state_dict(), "step": 1},
    "beside an average": lambda model: {"ema": Script().state_dict(), "model": model.state_dict()},
    "parallel": lambda model: nn.DataParallel(model).state_dict(),
    "compiled": lambda model: prefixed("_orig_mod.", model),
    "both": lambda model: {"state_dict": prefixed("module._orig_mod.", model)},
    "whole": lambda model: model,
    "whole and parallel": nn.DataParallel,
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_of_saving(saved, way, monkeypatch):
    # pytest imports this module under a name that pickle cannot look up.
    for kind in (Script, Spectral):
        monkeypatch.setattr(kind, "__module__", "__main__")
        monkeypatch.setattr(f"__main__.{kind.__name__}", kind, raising=False)
    model = Script()
    weights, live = load_weights(saved(WAYS[way](model))), load_weights(model)
    assert weights.digest() == live.digest()
    assert weights.left_out == live.left_out


def test_old_files_and_files_from_a_gpu(saved, tmp_path):
    model = Script()
    expected = load_weights(model).digest()
    old = saved(model.state_dict(), _use_new_zipfile_serialization=False)
    assert load_weights(old).digest() == expected
    with (
        zipfile.ZipFile(saved(model.state_dict())) as cpu,
        zipfile.ZipFile(tmp_path / "gpu.pt", "w") as gpu,
    ):
        for name in cpu.namelist():
            gpu.writestr(name, cpu.read(name).replace(b"\x03\0\0\0cpu", b"\x06\0\0\0cuda:0"))
    assert b"cuda:0" in (tmp_path / "gpu.pt").read_bytes()
    assert load_weights(tmp_path / "gpu.pt").digest() == expected


def renamed(state, *rules):
    for pattern, name in rules:
        state = {re.sub(pattern, name, key): tensor for key, tensor in state.items()}
    return state


COPIES = {
    "lists": lambda s: renamed(s, (r"conv(\d+)", r"spectral.\1"), (r"^w(\d+)", r"bypass.\1")),
    "blocks": lambda s: renamed(s, (r"conv(\d+)", r"b.\1.k"), (r"^w(\d+)", r"b.\1.local")),
    "ends": lambda s: renamed(s, ("fc0", "up"), ("fc1", "head.0"), ("fc2", "head.2")),
    "no numbers": lambda s: renamed(s, (r"\d+(?=\.)", lambda digits: "x" * (int(digits[0]) + 1))),
    "sorted": lambda s: dict(sorted(s.items())),
    "real pairs": lambda s: {
        k: torch.view_as_real(t) if t.is_complex() else t for k, t in s.items()
    },
    "flat skips": lambda s: {
        k: t.flatten(2) if re.match(r"w\d+.w", k) else t for k, t in s.items()
    },
    "stored grid": lambda s: {"grid": torch.ones(1, 8, 1), **s},
}


@pytest.mark.parametrize("copy", COPIES)
@pytest.mark.parametrize(("modes", "depth"), [((3,), 1), ((3,), 11), ((2, 2), 2)])
@pytest.mark.parametrize("hidden", [5, WIDTH])
def test_copies_are_recognised_by_structure(copy, modes, depth, hidden):
    model = Script(modes, depth, hidden)
    found = load_weights(COPIES[copy](model.state_dict()))
    assert found.digest() == load_weights(model).digest()
    assert (len(found.lift), len(found.layers), len(found.project)) == (1, depth, 2)
    assert_array_equal(found.project[0], model.fc1.weight.detach())


@pytest.mark.parametrize("depth", [1, 2, 4])
def test_an_mlp_per_layer_is_left_out(depth):
    model = Script(depth=depth)
    items = list(model.state_dict().items())
    mlps = {
        f"mlp{i}.mlp{j}.weight": torch.randn(WIDTH, WIDTH, 1) for i in range(depth) for j in (1, 2)
    }
    weights = load_weights(dict(items[: 2 + depth]) | mlps | dict(items[2 + depth :]))
    assert weights.digest() == load_weights(model).digest()
    assert set(mlps) < set(weights.left_out)


def without(key):
    return {name: t for name, t in Script().state_dict().items() if not name.startswith(key)}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nn.Conv1d(2, 4, 3).state_dict(), r"no spectral weights.*weight \(4, 2, 3\)"),
        (lambda: without("w1"), "2 spectral layers.*conv0.weights1"),
        (lambda: without("fc0"), "do not form a lift"),
        (lambda: Script((2, 2, 2)).state_dict(), "only 1-D and 2-D"),
        (
            lambda: without("-") | {"w0.weight": torch.full((3, 3, 1), math.nan)},
            "w0.weight holds NaN",
        ),
        (lambda: {"a": without("-"), "b": without("-")}, "several models, under a, b"),
        (lambda: {"epoch": 3}, "keys epoch"),
    ],
)
def test_refusals_name_the_cause(saved, make, message):
    with pytest.raises(InputError, match=f"(?s)model.pt.*{message}"):
        load_weights(saved(make()))


def test_a_truncated_checkpoint(saved):
    path = saved(Script().state_dict())
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="truncated"):
        load_weights(path)


class Trap:
    def __init__(self, call, *arguments):
        self.reduced = call, arguments

    def __reduce__(self):
        return self.reduced


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("call", [open, os.open])
def test_opening_a_file_runs_none_of_its_code(saved, tmp_path, call, zipped):
    from fnoflow.importers.datasets import import_dataset

    marker = tmp_path / "marker"
    trap = Trap(call, str(marker), "w" if call is open else os.O_CREAT)
    path = saved({"trap": trap}, _use_new_zipfile_serialization=zipped)
    for reader in (load_weights, import_dataset):
        with pytest.raises(InputError):
            reader(path)
    assert not marker.exists()


def test_a_trap_beside_a_model_is_inert(saved, tmp_path):
    model, marker = Script(), tmp_path / "marker"
    trap = Trap(open, str(marker), "w")
    assert len(load_weights(saved({"model": model.state_dict(), "trap": trap})).layers) == 2
    assert not marker.exists()
    # The trap does work when it is sprung.
    call, arguments = trap.__reduce__()
    call(*arguments).close()
    assert marker.exists()


VARIANTS = [
    {},
    {"factorization": "tucker", "rank": 0.8},
    {"factorization": "cp", "rank": 0.8},
    {"factorization": "tt", "rank": 0.8},
    {"separable": True},
    {"separable": True, "factorization": "cp"},
    {"fno_skip": "soft-gating"},
    {"fno_skip": "identity"},
    {"fno_skip": None},
    {"max_n_modes": 7},
]


@pytest.mark.parametrize("options", VARIANTS, ids=str)
@pytest.mark.parametrize(("modes", "grid"), [((4,), (8,)), ((4, 2), (6, 4)), ((3, 4), (4, 6))])
def test_neuraloperator_layers_compute_the_same(models, tmp_path, options, modes, grid):
    if "max_n_modes" in options:
        options = {"max_n_modes": (options["max_n_modes"],) * len(modes)}
    model = models.FNO(modes, 1, 1, WIDTH, 2, **options)
    blocks = model.fno_blocks
    for parameter in blocks.parameters():
        nn.init.normal_(parameter, std=0.5)
    model.save_checkpoint(tmp_path, "fno")
    weights = load_weights(tmp_path / "fno_state_dict.pt")

    def last(v):
        return blocks.convs[1](v) + (blocks.fno_skips[1](v) if blocks.fno_skips else 0)

    assert_layer_is(weights.layers[1], last, grid)
    assert load_weights(model).digest() == weights.digest()
    assert weights.source == "neuraloperator 2.0"


def test_neuraloperator_accounts_for_every_tensor(models, saved):
    model = models.FNO((4,), 1, 2, WIDTH, norm="group_norm")
    state = model.state_dict()
    used = r"(lifting|projection).*weight|.*weight.tensor|.*fno_skips.*"
    expected = [key for key in state if key != "_metadata" and not re.fullmatch(used, key)]
    for thing in (state, model, nn.DataParallel(model).state_dict(), {"model": state}):
        weights = load_weights(saved(thing))
        assert list(weights.left_out) == expected
        assert [m.shape for m in weights.lift + weights.project] == [(6, 2), (3, 6), (6, 3), (2, 6)]


def test_neuraloperator_models_that_cannot_be_measured(models, saved):
    bare = models.FNO((4,), 1, 1, WIDTH, fno_skip="identity").state_dict()
    del bare["_metadata"]
    with pytest.raises(InputError, match="identity skip from none"):
        load_weights(saved(bare))
    with pytest.raises(InputError, match="complex data"):
        load_weights(saved(models.FNO((4,), 1, 1, WIDTH, complex_data=True).state_dict()))
    with pytest.raises(InputError, match="3-D"):
        load_weights(saved(models.FNO((2, 2, 2), 1, 1, WIDTH).state_dict()))


@pytest.mark.parametrize("factorization", [None, "tucker", "cp", "tt"])
@pytest.mark.parametrize("modes", [(4,), (4, 2)])
def test_the_layout_of_neuraloperator_0_3(models, saved, factorization, modes):
    model = models.FNO(modes, 1, 1, WIDTH, 2, use_channel_mlp=False, factorization=factorization)
    old = {"fno_blocks.convs.bias": torch.stack([c.bias for c in model.fno_blocks.convs])}
    for key, tensor in model.named_parameters():
        if tensor.is_complex():
            old[re.sub(r"(\d)\.weight", r"weight.\1", key)] = torch.view_as_real(tensor)
        elif ".convs." not in key:
            spread = tensor[..., None] if len(modes) == 2 and tensor.ndim == 3 else tensor
            old[key.replace(".conv.", ".")] = spread
    weights = load_weights(saved(old))
    assert weights.source == "neuraloperator 0.3"
    assert weights.digest() == load_weights(model).digest()


@pytest.mark.parametrize("kernel", [3, None, "dense"])
def test_our_own_model_in_a_torch_file(saved, kernel):
    model = fnoflow.FNO(modes=3, width=WIDTH, kernel=kernel, grid=8, activation="relu")
    whole, state = load_weights(saved(model)), load_weights(saved(model.state_dict()))
    assert whole.digest() == state.digest() == load_weights(model).digest()
    assert (whole.source, whole.activation, whole.grid) == ("fnoflow", "relu", (8,))
    assert state.activation == "unknown"


def test_imported_weights_survive_our_file_format(tmp_path):
    weights = load_weights(Script((2, 3)))
    write_weights(weights, tmp_path / "model.nc")
    again = read_weights(tmp_path / "model.nc")
    assert again.digest() == weights.digest()
    assert (again.left_out, again.source) == (weights.left_out, weights.source)


def test_a_constant_field_passes_an_imported_unit_weight_on_an_odd_grid(models):
    model = models.FNO((2, 1), 1, 1, 1, 1, use_channel_mlp=False)
    # The rows are frequencies -1 and 0.
    model.fno_blocks.convs[0].weight.tensor.data[0, 0, :, 0] = torch.tensor([0, 1 + 100j])
    field = np.full((15, 15, 1), 2.0)
    spectral = load_weights(model).layers[0].spectral
    assert_allclose(oracle.apply_spectral(spectral, field), field)


def test_metadata_beside_a_checkpoint_gives_the_bins_in_use(models, tmp_path):
    model = models.FNO((4, 2), 1, 1, WIDTH, 1, max_n_modes=(6, 6))
    path = tmp_path / "fno_state_dict.pt"
    torch.save(dict(model.named_parameters()), path)
    assert load_weights(path).layers[0].spectral.shape[2:] == (6, 6)
    metadata = {"_name": "FNO2d", "args": (4,), "n_modes_width": 2}
    torch.save(metadata, tmp_path / "fno_metadata.pkl")
    assert load_weights(path).digest() == load_weights(model).digest()
