import os
import pty
import re
import shutil
import signal
import subprocess
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from typer.testing import CliRunner

import warm
from fnoflow import load_model, load_weights, solve_burgers
from fnoflow.cli import app
from fnoflow.errors import InputError
from fnoflow.formats.dataset import read_dataset, write_dataset
from fnoflow.formats.outcome import read_outcome
from studies import ROOT, TINY

FNOFLOW = Path(sys.executable).with_name("fnoflow")
SMALL = ["--modes", "4", "--width", "4"]


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "data.nc"
    invoke("generate", "--out", path, "--points", 32, "--train", 40, "--test", 5, "--holdout", 0)
    return path


def test_train_prints_the_estimate_and_checks_a_symmetry_before_it_trains(data, tmp_path):
    out = tmp_path / "m.nc"
    arguments = ["train", data, *SMALL, "--epochs", 1, "--out", out]
    with pytest.raises(InputError, match=r"--symmetry is 'transpose'.*does not fit the grid of 32"):
        invoke(*arguments, "--symmetry", "transpose")
    assert not out.exists()
    output = " ".join(invoke(*arguments).split())
    a, u = read_dataset(data).part("train")
    mirror = -np.arange(32)
    unseen = (load_model(out)(-a[..., mirror]).detach().numpy() + u[..., mirror]) ** 2
    assert f"squared error is {unseen.sum() / len(a):.4g} ±" in output
    assert "the equation's symmetry (mirror)" in output
    assert "symmetry flip_x a=- u=-" in " ".join(
        invoke(*arguments, "--symmetry", "flip_x a=- u=-").split()
    )


def test_train_gives_no_gap_on_copies_and_refuses_a_target_among_the_inputs(data, tmp_path, caplog):
    made = read_dataset(data)
    again = np.r_[:40, :5]
    write_dataset(replace(made, a=made.a[again], u=made.u[again]), tmp_path / "copies.nc")
    arguments = [*SMALL, "--epochs", 1, "--out", tmp_path / "m.nc"]
    write_dataset(replace(made, a=np.concatenate([made.a, made.u], 1)), tmp_path / "leak.nc")
    with pytest.raises(InputError, match="input"):
        invoke("train", tmp_path / "leak.nc", *arguments)
    assert not (tmp_path / "m.nc").exists()
    output = invoke("train", tmp_path / "copies.nc", *arguments)
    assert re.search(r"(?m)^Squared error: train [\d.]+$", output)
    assert "5 of the 5 test samples" in caplog.text


def test_generate(data):
    made = read_dataset(data)
    assert made.a.shape == (45, 1, 32)
    np.testing.assert_allclose(made.u[:, 0], solve_burgers(made.a[:, 0]), atol=1e-12)


def test_train_resumes_after_sigterm_to_the_same_weights(data, tmp_path):
    arguments = ["train", data, *SMALL, "--epochs", "600", "--device", "cpu", "--out"]
    with warm.start(
        *warm.FNOFLOW, *arguments, tmp_path / "stopped.nc", stderr=subprocess.PIPE
    ) as process:
        assert process.stderr.readline().startswith("epoch 1/600, loss ")
        process.send_signal(signal.SIGTERM)
        process.stderr.read()
    assert os.listdir(tmp_path) == ["stopped.checkpoint"]

    assert "epoch 1/600" not in invoke(*arguments, tmp_path / "stopped.nc")
    assert "epoch 1/600" in invoke(*arguments, tmp_path / "whole.nc")
    stopped, whole = (load_weights(tmp_path / name) for name in ("stopped.nc", "whole.nc"))
    assert stopped.digest() == whole.digest()
    assert not list(tmp_path.glob("*.checkpoint"))


def test_two_jobs_on_one_run_leave_one_whole_result(data, tmp_path):
    words = ["train", data, *SMALL, "--epochs", "50", "--out", tmp_path / "m.nc"]
    jobs = [warm.start(*warm.FNOFLOW, *words, stderr=subprocess.DEVNULL) for _ in range(2)]
    assert [job.wait() for job in jobs] == [0, 0]
    assert sorted(os.listdir(tmp_path)) == ["m.initial.nc", "m.nc", "m.outcome.nc"]
    outcome = read_outcome(tmp_path / "m.outcome.nc")
    assert load_weights(tmp_path / "m.nc").digest() == outcome.weights


def test_train_draws_a_bar_on_a_terminal(data, tmp_path, monkeypatch):
    screen, terminal = pty.openpty()
    monkeypatch.setenv("TERM", "xterm")
    words = ["train", data, *SMALL, "--epochs", "2", "--out", tmp_path / "m.nc"]
    assert warm.start(*warm.FNOFLOW, *words, stderr=terminal).wait() == 0
    shown = os.read(screen, 65536).decode()
    for descriptor in (screen, terminal):
        os.close(descriptor)
    assert re.search("epoch 2/2.*100%", shown)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--kernel", "4"], "kernel is '4'. Give an odd size"),
        (["--modes", "20"], "modes is 20, but a grid of 32 points"),
        (["--epochs", "0"], "--epochs is '0'"),
        (["--device", "cuda:99"], "cuda:99"),
        ([*SMALL, "--learning-rate", "1e9"], "Training diverged"),
    ],
)
def test_train_says_what_is_wrong(data, tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        invoke("train", data, "--out", tmp_path / "m.nc", *arguments)
    assert os.listdir(tmp_path) == []


def test_train_does_not_overwrite_its_data(data):
    with pytest.raises(InputError, match="the data set itself"):
        invoke("train", data, "--out", data)


def test_init_keeps_what_is_there(tmp_path):
    invoke("init", tmp_path)
    (tmp_path / "config" / "config.yaml").write_text("mine")
    (tmp_path / "slurm" / "config.yaml").unlink()
    invoke("init", tmp_path)
    assert (tmp_path / "config" / "config.yaml").read_text() == "mine"
    assert "executor: slurm" in (tmp_path / "slurm" / "config.yaml").read_text()


def test_run_names_a_config_in_another_encoding(tmp_path):
    (tmp_path / "mine.yaml").write_text("# réglages", encoding="cp1252")
    command = [FNOFLOW, "run", "--configfile", "mine.yaml"]
    done = subprocess.run(command, cwd=tmp_path, text=True, capture_output=True)
    assert done.stderr.startswith("error: mine.yaml is not UTF-8")


@pytest.fixture
def mine(data, tmp_path):
    """Each command, and files that are not what it writes."""
    (tmp_path / "thesis.tex").write_text("three years")
    (tmp_path / "notes.checkpoint").write_text("another program's")
    (tmp_path / "old.outcome.nc").write_bytes(data.read_bytes())
    (tmp_path / "other.nc").write_bytes(data.read_bytes())
    xr.Dataset({"mine": 1}, attrs={"kind": "data set"}).to_netcdf(tmp_path / "plain.nc")
    return {
        "generate": ["generate", "--points", 8, "--holdout", 0],
        "import": ["import", data],
        "train": ["train", data, *SMALL, "--epochs", 1],
    }


@pytest.mark.parametrize(
    ("command", "out", "message"),
    [
        ("generate", "thesis.tex", "thesis.tex exists, and is not a fnoflow data set"),
        ("import", "plain.nc", "plain.nc exists, and is not a fnoflow data set"),
        ("train", "other.nc", "other.nc exists, and is a fnoflow data set, not a model"),
        ("train", "notes.nc", "notes.checkpoint exists, and is not a fnoflow resume file"),
        ("train", "old.nc", "old.outcome.nc exists, and is a fnoflow data set"),
    ],
)
def test_a_command_replaces_only_its_own_kind_of_file(mine, tmp_path, command, out, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    arguments = [*mine[command], "--out", tmp_path / out]
    with pytest.raises(InputError, match=f"{message}.*--overwrite"):
        invoke(*arguments)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert "Wrote" in invoke(*arguments, "--overwrite")
    assert "Wrote" in invoke(*arguments)


def test_names_that_differ_after_a_point_share_no_file(data, tmp_path):
    for name in ("decay_0.01", "decay_0.02"):
        invoke("train", data, *SMALL, "--epochs", 1, "--out", tmp_path / name)
    assert len(os.listdir(tmp_path)) == 6


def test_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert invoke("--version") == f"fnoflow {project['version']}\n"


@pytest.mark.parametrize(
    ("words", "cold"),
    [
        ("--configfile tiny.yaml results/table1.csv", True),
        ("--configfile tiny.yaml --quiet rules results/table1.csv", False),
        ("--configfile tiny.yaml --config keep_runs=true results/table1.csv", False),
    ],
)
def test_run_tells_a_target_from_an_options_value(tmp_path, words, cold):
    shutil.copy(TINY, tmp_path)
    output = warm.run(*warm.FNOFLOW, "run", "--dry-run", *words.split(), cwd=tmp_path, cold=cold)
    assert re.search(r"(?m)^total +10$", output)
