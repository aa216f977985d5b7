"""The benchmark compares like with like, and notices when it does not."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
import yaml

import warm
from benchmarks import accuracy, estimate, gpu_check, windows
from benchmarks.contender import Contender, Shape
from benchmarks.peers import peer
from benchmarks.steps import check_agreement
from fake_cuda import A100, fake_cuda
from fnoflow import FNO
from fnoflow.evaluation.errors import predict
from fnoflow.evaluation.estimate import estimate_on
from fnoflow.formats.dataset import Dataset
from fnoflow.formats.weights import read_weights
from fnoflow.settings import Architecture
from studies import ROOT, TINY


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("ours", Shape((5,), 3, grid=(16,))),
        ("ours", Shape((2, 3), 1, grid=(6, 8))),
        ("ours", Shape((5,), 1, grid=(16,), standard=True)),
        ("ours", Shape((2, 3), 1, grid=(6, 8), standard=True)),
        ("tuned", Shape((5,), 3, grid=(16,))),
        ("neuraloperator", Shape((5,), 1, grid=(16,))),
        ("neuraloperator", Shape((2, 3), 1, grid=(6, 8))),
        ("ours", Shape((1, 2, 3), 1, grid=(4, 6, 8), width=8)),
        ("neuraloperator", Shape((1, 2, 3), 1, grid=(4, 6, 8), width=8)),
    ],
    ids=str,
)
def test_peers_take_the_same_steps(name, shape):
    if name == "neuraloperator":
        pytest.importorskip("neuralop")
    both = {key: Contender(key, shape, torch.device("cpu")) for key in ("plain", name)}
    check_agreement({key: contender.losses() for key, contender in both.items()})
    both[name].step()
    with pytest.raises(AssertionError, match=f"{name} differs"):
        check_agreement({key: contender.losses() for key, contender in both.items()})


@pytest.mark.parametrize(
    ("modes", "grid"),
    [
        ((5,), (16,)),
        ((9,), (16,)),
        ((8,), (15,)),
        ((2, 3), (6, 8)),
        ((3, 5), (6, 8)),
        ((1, 2, 3), (4, 6, 4)),
    ],
    ids=str,
)
def test_on_a_card_the_peer_inverts_only_hermitian_spectra(modes, grid):
    torch.manual_seed(0)
    model = FNO(modes=modes, kernel=1, width=3).double()
    for layer in model.layers:
        torch.nn.init.normal_(layer.spectral)
    a = torch.randn(2, 1, *grid, dtype=torch.float64)
    on_cpu = peer(model)
    on_cpu(a).square().sum().backward()
    with fake_cuda(A100):
        on_card = peer(model).to("cuda")
        prediction = on_card(a.to("cuda"))
        prediction.square().sum().backward()
    torch.testing.assert_close(prediction, model(a))
    for ours, theirs in zip(on_card.parameters(), on_cpu.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad)


@pytest.mark.parametrize("name", ["ours", "tuned"])
def test_the_count_of_operations_is_that_of_the_products(name):
    counted = Contender(name, Shape((1,), 1, grid=(256,)), torch.device("cpu")).operations()
    kernel = 3 * 2 * 20 * 256 * 64 * 64  # three passes of the second layer's
    assert kernel < counted < 1.2 * kernel


def test_windows_are_timed_only_against_pairs_that_train_alike(monkeypatch):
    case = ((8,), 3, Architecture(modes=(2,), width=2, frames_in=2))
    assert windows.measure(*case, rounds=1)["ratio"] > 0
    as_pairs = windows.as_pairs
    monkeypatch.setattr(windows, "as_pairs", lambda data: as_pairs(replace(data, u=-data.u)))
    with pytest.raises(AssertionError, match="differently"):
        windows.measure(*case, rounds=1)


def test_the_gpu_check_tests_and_times_with_only_torch_numpy_and_pytest(tmp_path):
    for name in ["hypothesis", "netCDF4", "pandas", "scipy", "snakemake", "xarray", "yaml"]:
        (tmp_path / f"{name}.py").write_text("raise ImportError('absent')")
    script = (
        "from benchmarks import gpu_check, steps;"
        "steps.SHAPES = [steps.Shape((3,), 3, grid=(16,))];"
        "import sys; sys.argv[1:] = ['--no-compile', '--rounds', '1']; steps.main();"
        # In this process, which has torch loaded.
        "import pytest; gpu_check.python = lambda _, m, name, *words: not pytest.main(list(words));"
        "sys.exit(not gpu_check.tests('--quiet', '-k', 'default_device and cuda'))"
    )
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "plain / ours" in done.stdout
    assert " passed" in done.stdout


def test_the_gpu_check_fails_a_command_that_fails_or_hangs():
    assert gpu_check.python(600, "-c", "pass")
    assert not gpu_check.python(600, "-c", "raise SystemExit(1)")
    assert not gpu_check.python(0, "-c", "import time; time.sleep(600)")


def test_the_gpu_check_fails_a_table_unlike_the_published_one(capfd, monkeypatch):
    monkeypatch.setattr(gpu_check, "python", lambda _, *words: bool(warm.run(*words, cwd=ROOT)))
    tiny = yaml.safe_load(TINY.read_text()) | {"machine": {"device": "cpu"}}
    assert gpu_check.table1(**tiny) is False
    assert "Table 1 took" in capfd.readouterr().out


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_the_gpu_check_does_not_pass_without_a_card():
    command = subprocess.check_output(["make", "--dry-run", "gpu-check"], cwd=ROOT, text=True)
    assert f"-m {gpu_check.__name__}" in command
    with pytest.raises(SystemExit, match="CUDA"):
        gpu_check.main()


@pytest.mark.parametrize("train", [accuracy.train_ours, accuracy.train_peer])
def test_both_sides_of_the_race_learn_and_are_scored_on_both_grids(train):
    pytest.importorskip("neuralop")
    phases = np.random.default_rng(0).uniform(0, 7, (40, 1, 1))
    a = np.sin(np.arange(16) * np.pi / 8 + phases)
    split = np.repeat(["train", "test"], [32, 8])
    data = Dataset(a[..., ::2], 3 + a[..., ::2], split)
    problem = accuracy.Problem(data, (a[32:], 2 * (3 + a[32:])), 3)
    _, error, fine_error = accuracy.trial(train, problem, 40, 0)
    assert error < 0.02  # the mean target errs by 0.23
    assert fine_error == pytest.approx(0.5, abs=0.02)  # those targets were doubled


def test_the_benchmark_of_the_estimate_judges_what_a_study_reports(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(estimate, "MODELS", 2)
    monkeypatch.setattr(estimate, "SAMPLES", {"train": 8, "test": 4, "holdout": 4})
    monkeypatch.setattr(estimate, "DATA", {"darcy": {"points": 12}})
    estimate.report(tmp_path)
    assert capsys.readouterr().out.count("| darcy, ") == 6
    data, (files, _) = estimate.sweep(tmp_path, "report")["darcy, standard"]
    reported = estimate_on(data, partial(predict, read_weights(files.model))).gap
    assert estimate.variants(data, files)["in turn"] == pytest.approx(reported, rel=1e-4)
