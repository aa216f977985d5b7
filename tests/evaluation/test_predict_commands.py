"""`predict` and `export` on files: what they write, and what they refuse."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
import xarray as xr
from typer.testing import CliRunner

import fnoflow
from fake_cuda import A100, fake_cuda
from fnoflow.cli import app
from fnoflow.errors import InputError
from fnoflow.formats.dataset import write_dataset
from fnoflow.formats.weights import write_weights
from tests.evaluation.test_predict import burgers, noise


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_dataset(burgers(), "data.nc")
    np.save("a.npy", burgers().a[-6:])
    torch.manual_seed(0)
    model = fnoflow.FNO(modes=6, width=4, grid=64, coordinates=True, normalize="both")
    model.fit_normalizers(3 * burgers().a + 1, burgers().u - 2)
    write_weights(model.to_weights(), "model.nc")
    return model


def test_the_command_writes_what_the_function_returns(files, tmp_path):
    (tmp_path / "mine.py").write_text("def load(path):\n    return lambda a: 0.7 * a + 0.01\n")
    common = [
        "predict",
        "model.nc",
        "a.npy",
        "--data",
        "data.nc",
        "--out",
        "p.nc",
        "--plot",
        "p.png",
    ]
    invoke(*common, "--code", "mine.py:load")
    found = fnoflow.predict(lambda a: 0.7 * a + 0.01, burgers().a[-6:], "data.nc")
    assert set(found) == {"prediction", "spread", "error", "band", "familiar"}
    xr.testing.assert_allclose(xr.load_dataset("p.nc").drop_vars("x", errors="ignore"), found)
    assert (tmp_path / "p.png").stat().st_size > 10_000

    fine = np.repeat(burgers().a[:3], 2, -1)
    np.save("a.npy", fine)
    invoke(*common, "--steps", 2, "--device", "cpu")
    found = xr.load_dataset("p.nc")
    np.testing.assert_allclose(found.prediction[:, 1], files(files(fine)).detach(), atol=1e-5)
    assert set(found) == {"prediction", "spread", "familiar"}
    assert not found.familiar.any()


def test_a_card_gives_what_the_cpu_does(files):
    arguments = "model.nc", burgers().a[:3], "data.nc"
    expected = fnoflow.predict(*arguments, device="cpu")
    with fake_cuda(A100) as cuda:
        found = fnoflow.predict(*arguments)
    assert cuda.contexts == {0}
    xr.testing.assert_allclose(found, expected)


@pytest.mark.parametrize(
    ("inputs", "more", "cause"),
    [
        (np.ones((3, 2, 64)), [], r"takes \(sample, 1, x\)"),
        (np.ones((3, 1, 8)), [], "holds at most 5"),
        (np.full((3, 1, 64), np.nan), [], "NaN"),
        (None, ["--steps", 0], "--steps is 0"),
        (None, ["--steps", 10**12], "memory"),
        (None, ["--average"], "needs a symmetry"),
        (None, ["--symmetry", "transpose"], "does not fit"),
        (None, ["--symmetry", "flip_x u=-", "--data", "data.nc"], "contradict"),
        (None, ["--device", "tpu"], "--device"),
        (None, ["--plot", "p.txt"], ".png"),
        (None, ["--out", "data.nc"], "not a prediction"),
        (None, ["--out", "model.nc", "--overwrite"], "would be replaced"),
    ],
)
def test_bad_input_is_named_and_changes_no_file(files, tmp_path, inputs, more, cause):
    invoke("predict", "model.nc", "a.npy", "--out", "p.nc")
    if inputs is not None:
        np.save("a.npy", inputs)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=cause):
        invoke("predict", "model.nc", "a.npy", "--out", "p.nc", *more)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


ALONE = """
import sys
sys.modules["fnoflow"] = None
import torch
for name in ("line", "plane"):
    model = torch.export.load(f"{name}.pt2").module()
    for a, expected in torch.load(f"{name}.pt"):
        torch.testing.assert_close(model(a), expected)
"""


def test_an_export_runs_without_fnoflow_at_any_batch_size(files, tmp_path):
    settings = {"kernel": 3, "domain_padding": 2, "head": 3, "bias": True, "coordinates": True}
    plane = fnoflow.FNO(
        modes=(2, 2), width=2, depth=1, grid=(6, 6), input_channels=2, residual=True, **settings
    )
    write_weights(plane.to_weights(), "plane.nc")
    invoke("export", "model.nc", "--out", "line.pt2")
    invoke("export", "plane.nc", "--out", "plane.pt2", "--grid", "12x9")
    for name, model, shape in (("line", files, (1, 64)), ("plane", plane, (2, 12, 9))):
        batches = [torch.randn(size, *shape) for size in (1, 2, 5)]
        torch.save([(a, model(a).detach()) for a in batches], f"{name}.pt")
    subprocess.run([sys.executable, "-c", ALONE], check=True)

    (tmp_path / "other.pt2").write_text("mine")
    for out, more, cause in (("other.pt2", [], "exists"), ("line.pt2", ["--grid", 8], "at most")):
        before = (tmp_path / out).read_bytes()
        with pytest.raises(InputError, match=cause):
            invoke("export", "model.nc", "--out", out, *more)
        assert (tmp_path / out).read_bytes() == before


def test_a_model_that_diverged_is_neither_run_nor_exported(tmp_path):
    weights = fnoflow.FNO(modes=2, width=2, grid=32).to_weights()
    write_weights(replace(weights, notes={"diverged": "the loss was inf"}), tmp_path / "model.nc")
    with pytest.raises(InputError, match="the loss was inf"):
        fnoflow.predict(tmp_path / "model.nc", noise(2, 0), out=tmp_path / "out.nc")
    with pytest.raises(InputError, match="the loss was inf"):
        invoke("export", tmp_path / "model.nc", "--out", tmp_path / "model.pt2")
    assert [path.name for path in tmp_path.iterdir()] == ["model.nc"]
