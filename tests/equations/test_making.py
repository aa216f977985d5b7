import os
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import numpy as np
import psutil
import pytest
import xarray as xr

from fnoflow.equations import making, progress, workers
from fnoflow.equations.burgers import Burgers
from fnoflow.equations.darcy import Darcy
from fnoflow.equations.making import make_dataset, unfinished
from fnoflow.equations.navier_stokes import NavierStokes
from fnoflow.equations.sampling import generate
from fnoflow.formats.dataset import read_dataset
from fnoflow.study.numerics import stamp
from studies import wait_until

RECORD = {"code": "some code"}
COUNTS = {"train": 5, "test": 2, "holdout": 1}
DARCY = Darcy(points=16, **COUNTS)
FLOW = NavierStokes(points=16, time=1, **COUNTS)
BURGERS = Burgers(points=64, **COUNTS)


def assert_as_if_afresh(path, equation):
    made, fresh = read_dataset(path), generate(equation, {})
    for name in ("a", "u", "split"):
        np.testing.assert_array_equal(getattr(made, name), getattr(fresh, name))


@pytest.mark.parametrize(
    ("equation", "to_solve"),
    [(DARCY, (8, 0, 2)), (FLOW, (8, 0, 2)), (BURGERS, (8, 3, 7))],
    ids=["darcy", "navier_stokes", "burgers reuses whole splits"],
)
def test_stored_samples_are_not_solved_again_and_change_no_bit(equation, to_solve, tmp_path):
    for train, expected in zip((5, 3, 7), to_solve, strict=True):
        sized = replace(equation, train=train)
        out = tmp_path / f"{train}.nc"
        assert make_dataset(sized, RECORD, out, stored=tmp_path.glob("*.nc")) == expected
        assert_as_if_afresh(out, sized)


def test_nothing_is_taken_from_other_settings_other_code_or_a_spoilt_file(tmp_path):
    make_dataset(replace(BURGERS, time=0.4), RECORD, tmp_path / "same inputs.nc")
    make_dataset(BURGERS, {"code": "other code"}, tmp_path / "other code.nc")
    whole = tmp_path / "whole"
    make_dataset(BURGERS, RECORD, whole)
    edited = xr.load_dataset(whole)
    edited["u"][0, 0, 0] += 1e-9
    edited.to_netcdf(tmp_path / "edited.nc")
    content = whole.read_bytes()
    (tmp_path / "truncated.nc").write_bytes(content[:-100])
    sample = read_dataset(whole).u[0].tobytes()
    assert sample in content
    (tmp_path / "damaged.nc").write_bytes(content.replace(sample, sample[::-1]))
    stored = [*tmp_path.glob("*.nc"), tmp_path / "missing.nc"]

    assert make_dataset(BURGERS, RECORD, tmp_path / "out", stored=stored) == 8
    assert make_dataset(BURGERS, RECORD, tmp_path / "out", stored=[*stored, whole]) == 0


def test_several_cores_give_the_same_bits(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_WORKER_SECONDS", 1e-9)
    monkeypatch.setattr(workers, "_TASK_SECONDS", 1e-9)
    before = dict(os.environ)
    alive = set()

    def look(done, total):
        alive.update(workers.multiprocessing.active_children())

    make_dataset(FLOW, RECORD, tmp_path / "out.nc", cores=2, report=look)
    assert len(alive) == 2
    assert not any(worker.is_alive() for worker in alive)
    assert dict(os.environ) == before
    assert_as_if_afresh(tmp_path / "out.nc", FLOW)


def sigterm_in_a_finalizer():
    with suppress(BaseException):
        signal.raise_signal(signal.SIGTERM)


@pytest.mark.parametrize(("equation", "kept"), [(DARCY, 6), (BURGERS, 7)], ids=["darcy", "burgers"])
@pytest.mark.parametrize("stop", [KeyboardInterrupt, SystemExit])
def test_ctrl_c_or_sigterm_loses_no_solved_sample(equation, kept, stop, tmp_path):
    def interrupt(done, total):
        if done >= 6 and stop is KeyboardInterrupt:
            raise KeyboardInterrupt
        if done >= 6:
            sigterm_in_a_finalizer()

    out = tmp_path / "out.nc"
    with pytest.raises(stop):
        make_dataset(equation, RECORD, out, report=interrupt)
    assert list(tmp_path.iterdir()) == [unfinished(out)]
    assert make_dataset(equation, RECORD, out) == 8 - kept
    assert list(tmp_path.iterdir()) == [out]
    assert_as_if_afresh(out, equation)


def test_a_failed_save_does_not_stop_the_work(tmp_path, monkeypatch, caplog):
    write = making.write_dataset

    def full(data, path):
        if path.suffix != ".nc":
            raise OSError("the disk is full")
        write(data, path)

    monkeypatch.setattr(making, "_SAVE_SECONDS", 0)
    monkeypatch.setattr(making, "write_dataset", full)
    make_dataset(BURGERS, RECORD, tmp_path / "out.nc")
    assert "not saved: the disk is full" in caplog.text
    assert_as_if_afresh(tmp_path / "out.nc", BURGERS)


@pytest.mark.parametrize(
    ("victim", "number"),
    [("both", signal.SIGTERM), ("command", signal.SIGKILL), ("worker", signal.SIGKILL)],
)
def test_a_kill_leaves_the_saved_samples_and_no_process(victim, number, tmp_path):
    out = tmp_path / "out.nc"
    program = "from fnoflow.equations import making; making._SAVE_SECONDS = 0.1\n"
    program += "from fnoflow.cli import main; main()"
    flags = ["--equation", "navier_stokes", "--points", "20", "--time", "20", "--holdout", "0"]
    flags += ["--train", "100", "--test", "1", "--out", out]
    command = [sys.executable, "-c", program, "generate", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: unfinished(out).exists() or process.poll() is not None)
            assert process.poll() is None, process.stderr.read()
            children = psutil.Process(process.pid).children()
            (worker,) = [one for one in children if "--multiprocessing-fork" in one.cmdline()]
            victims = {"command": [process], "worker": [worker], "both": [process, worker]}
            for one in victims[victim]:
                one.send_signal(number)
            _, said = process.communicate(timeout=120)  # ends once no child holds the pipe
        finally:
            process.kill()
    assert process.returncode != 0
    assert "Traceback" not in said
    assert ("a solver's process was killed" in said) == (victim == "worker")
    assert not out.exists()

    first = NavierStokes(points=20, time=20, train=1, test=1, holdout=0)
    assert make_dataset(first, {"code": stamp("navier_stokes")}, out) == 1
    assert_as_if_afresh(out, first)


@pytest.mark.parametrize(("seconds", "lines"), [(0.05, 0), (2, 10), (100, 40)])
def test_progress_is_told_in_tenths_and_at_least_every_five_minutes(seconds, lines, monkeypatch):
    said = []
    monkeypatch.setattr(progress.time, "monotonic", lambda: done * seconds)
    done = 0
    report = progress.Lines(said.append)
    for done in range(101):
        report(done, 100)
    monkeypatch.undo()
    assert len(said) == lines
    assert seconds != 2 or said[0] == "solved 10 of 100 samples, about 0:03:00 left"
