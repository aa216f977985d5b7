"""Whole trajectories, from files and from arrays."""

import tracemalloc
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
import xarray as xr
from numpy.testing import assert_array_equal
from scipy.io import savemat
from typer.testing import CliRunner

from fnoflow.cli import app
from fnoflow.errors import InputError
from fnoflow.formats.dataset import Dataset, read_dataset, write_dataset
from fnoflow.importers.arrays import as_dataset
from fnoflow.importers.data import fields
from fnoflow.importers.data.datasets import import_dataset
from fnoflow.importers.data.selection import Selection
from saving import WRITERS, hdf5, the_well
from tests.importers.test_inputs import inputs

pytestmark = pytest.mark.usefixtures("here")


def read(paths, **choices):
    return import_dataset(paths, Selection(trajectories=True, **choices))


def test_the_public_burgers_file(public_data):
    path = public_data / "neuraloperator" / "burgers_train_16.pt"
    result = CliRunner().invoke(app, ["import", str(path), "--trajectories", "--out", "data.nc"])
    assert result.exit_code == 0, result.output
    assert "caution" not in result.output
    assert "warning" not in result.output
    data = read_dataset("data.nc")
    assert data.frames.shape == (800, 17, 1, 16)
    assert_array_equal(data.frames[:, :, 0], torch.load(path, weights_only=True)["y"])
    assert data.counts == {"train": 640, "test": 160, "holdout": 0}


def test_a_single_public_trajectory_is_all_for_training(public_data):
    data = read(public_data / "pinns" / "burgers_shock.mat", axes="x,time")
    assert data.frames.shape == (1, 100, 1, 256)
    assert data.split.tolist() == ["train"]


@pytest.mark.parametrize("block", [1, 300, 10**6])
@pytest.mark.parametrize("name", WRITERS)
def test_frames_then_constants_in_any_format(noise, monkeypatch, name, block):
    monkeypatch.setattr(fields, "BLOCK_VALUES", block)
    w, depth, mask, nu = noise(5, 8, 2, 6, 4), noise(5, 6, 4), noise(6, 4), noise(5)
    WRITERS[name](name, {"w": w, "depth": depth, "mask": mask, "nu": nu})
    choices = {"axes": "sample,time,channel,x,y", "input_frames": "1..-1", "frame_stride": 3}
    data = read(name, input="mask,w[1],nu,w[0],depth,w[time=0][1]", **choices)
    assert_array_equal(data.frames, w[:, 1::3, ::-1])
    constants = np.broadcast_arrays(mask, nu[:, None, None], depth, w[:, 0, 1])
    assert_array_equal(data.constants, np.stack(constants, 1))


@pytest.mark.parametrize("name", WRITERS)
def test_one_run_to_a_file(noise, name):
    u, depth, nu = noise(5, 4, 8), noise(5, 8), noise(5)
    paths = [f"run{i}.{name}" for i in range(5)]
    for i, path in enumerate(paths):
        WRITERS[name](path, {"u": u[i], "depth": depth[i], "nu": np.array(nu[i])})
    data = read(paths, input="u,depth,nu", axes="time,x")
    assert_array_equal(data.frames[:, :, 0], u)
    assert_array_equal(data.constants, np.stack(np.broadcast_arrays(depth, nu[:, None]), 1))
    assert data.split.tolist() == ["train"] * 4 + ["test"]
    assert "differ in nu," in read(paths, axes="time,x").notes["warning"]
    apart = read(paths[:2], input="u", axes="time,x", test_file=f"run[234].{name}")
    assert_array_equal(apart.part("test")[1], u[2:, 1:])


def test_dimensions_names_show_the_fields_and_the_constants(noise):
    p, v, depth, nu = noise(5, 3, 8), noise(8, 3, 5), noise(8), noise(5)
    content = {
        "nu": ("run", nu),
        "p": (("run", "time", "x"), p),
        "depth": ("x", depth),
        "v": (("x", "time", "run"), v),
        "energy": (("run", "time"), noise(5, 3)),
    }
    coordinates = {"run": range(5), "x": range(8), "time": [0, 1, 3]}
    xr.Dataset(content, coordinates).to_netcdf("named.nc")
    data = read("named.nc")
    assert_array_equal(data.frames, np.stack([p, v.T], 2))
    assert_array_equal(data.constants, np.stack(np.broadcast_arrays(nu[:, None], depth), 1))
    assert "unevenly spaced in time" in data.notes["warning"]
    assert "warning" not in read("named.nc", input_frames="0,2").notes


@pytest.mark.parametrize("grid", [{"x": 6, "y": 4}, {"x": 4, "y": 3, "z": 2}])
def test_the_well_with_a_file_for_each_parameter(noise, grid):
    space, varying = tuple(grid.values()), [True] * len(grid)
    heat, wind = noise(2, 5, 3, *space), noise(2, 5, 3, *space, len(grid))
    depth, tilt = noise(*space), noise(2, 5)
    for i in range(2):
        stored = {
            "t0_fields/depth": (depth, False, False, *varying),
            "t0_fields/heat": (heat[i], True, True, *varying),
            "t1_fields/wind": (wind[i], True, True, *varying),
            "scalars/cooling": (0.5 + i, False, False),
            "scalars/gravity": (9.8, False, False),
            "scalars/power": (noise(5, 3), True, True),
            "scalars/tilt": (tilt[i], True, False),
        }
        the_well(grid, stored, f"{i}.hdf5")
    data = read(["0.hdf5", "1.hdf5"])
    frames = np.moveaxis(np.concatenate([heat[..., None], wind], -1), -1, 3)
    assert_array_equal(data.frames, np.concatenate(frames))
    assert_array_equal(data.constants[7, 0], depth)
    numbers = data.constants.reshape(10, 3, -1)[:, 1:, 0]
    assert_array_equal(numbers, np.c_[np.repeat([0.5, 1.5], 5), tilt.ravel()])
    assert np.flatnonzero(data.split == "test").tolist() == [4, 9]
    assert "warning" not in data.notes
    assert_array_equal(inputs(["0.hdf5", "1.hdf5"], frames_in=2), data.given(2).a)


def test_pdebench(noise):
    frames = noise(2, 5, 4, 8)
    for i, tensor in enumerate(frames):
        arrays = {"tensor": tensor, "x-coordinate": np.arange(8), "t-coordinate": np.arange(5)}
        with h5py.File(hdf5(f"{i}.h5", arrays), "a") as file:
            file.attrs.update(Nu=1 + i, rho=1)
    assert_array_equal(read("0.h5").frames[:, :, 0], frames[0])
    assert read("0.h5").a.shape[1] == 1
    both = read(["0.h5", "1.h5"])
    assert_array_equal(both.constants[:, :, 0], [[1]] * 5 + [[2]] * 5)
    assert_array_equal(inputs("1.h5", input="tensor,Nu"), both.a[5:])

    flow, force = noise(5, 3, 6, 4, 3), noise(5, 6, 4, 2)
    arrays = {"velocity": flow[..., :2], "particles": flow[..., 2:], "force": force}
    data = read(hdf5("flow.h5", arrays | {"t": np.tile(np.arange(3), (5, 1))}))
    assert_array_equal(data.frames, np.moveaxis(flow, -1, 2))
    assert_array_equal(data.constants, np.moveaxis(force, -1, 1))

    arrays = {f"{i:04}/data": sample for i, sample in enumerate(flow)}
    for axis, size in zip("txy", flow.shape[1:4], strict=True):
        arrays |= {f"{i:04}/grid/{axis}": np.arange(size) for i in range(5)}
    assert_array_equal(read(hdf5("groups.h5", arrays)).frames, data.frames)

    names = ("density", "pressure", "Vx", "Vy", "Vz")
    gas = noise(5, 3, 5, 4, 4, 4)
    arrays = dict(zip(names, np.moveaxis(gas, 2, 0), strict=True))
    arrays |= {f"{axis}-coordinate": np.arange(4) for axis in "xyzt"}
    assert_array_equal(read(hdf5("gas.h5", arrays)).frames, gas)


def test_li_et_al(noise):
    u = noise(5, 4, 4, 7)
    savemat("ns.mat", {"a": noise(5, 4, 4), "u": u})
    assert_array_equal(read("ns.mat").frames[:, :, 0], np.moveaxis(u, -1, 1))
    frames = noise(5, 4, 8)
    frames[:, 0] = 0
    savemat("burgers.mat", {"input": noise(5, 8), "output": frames})
    with pytest.raises(InputError, match=r"zero in every sample.*--input-frames"):
        read("burgers.mat")


def test_our_own_trajectories_stay_whole_unless_a_target_is_chosen(noise):
    frames, split = noise(4, 5, 2, 8), np.array(["test", "train", "holdout", "train"])
    own = Dataset.of_frames(frames, split, noise(4, 1, 8))
    write_dataset(replace(own, notes={"equation": "heat"}), "own.nc")
    again = import_dataset("own.nc")
    for name in ("a", "u", "split", "steps"):
        assert_array_equal(getattr(again, name), getattr(own, name))
    assert again.notes["equation"] == "heat"
    thinned = import_dataset("own.nc", Selection(frame_stride=2, train=1))
    assert_array_equal(thinned.frames, frames[:3, ::2])
    assert "equation" not in thinned.notes  # its time step would be wrong
    pairs = import_dataset("own.nc", Selection(target_frames=2))
    assert_array_equal(pairs.a, own.a)
    assert_array_equal(pairs.u, frames[:, 2])
    for frames_in in (1, 3):
        assert_array_equal(inputs("own.nc", frames_in), own.given(frames_in).a)


@pytest.mark.parametrize("shape", [(1, 400, 8192), (100, 200, 160)])
def test_memory_stays_within_twice_the_data(shape):
    values = np.random.default_rng(0).standard_normal(shape, np.float32)
    hdf5("big.h5", {"u": values, "v": -values})
    tracemalloc.start()
    data = read("big.h5", input="u,v", axes="sample,time,x")
    write_dataset(data, "big.nc")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * (data.a.nbytes + data.u.nbytes)


@pytest.mark.parametrize(
    ("paths", "choices", "message"),
    [
        ("one.h5", {"axes": "sample,channel,x"}, "no time axis"),
        ("one.h5", {"axes": None}, "--axes"),
        ("one.h5", {"input": None}, "--input"),
        ("one.h5", {"target": "v"}, "^--target does not go"),
        ("one.h5", {"input_frames": "0,1,3"}, "evenly"),
        ("one.h5", {"input_frames": "2,1"}, "in order"),
        ("one.h5", {"frame_stride": 4}, "at least 2 frames"),
        ("one.h5", {"input": "u,v[time=1..3]"}, "differ in their frames"),
        ("one.h5", {"input": "w,v", "axes": "sample,time,channel,x"}, "may as well be frames"),
        (["one.h5", "./one.h5"], {}, "given 2 times"),
        (["one.h5", "short.h5"], {}, r"short.h5 has u\(sample=5, time=3.*--input-frames"),
        (["one.h5", "blown.h5"], {}, "blown.h5: u holds NaN.*sample 2"),
        (["one.h5", "absent.h5"], {}, "absent.h5 does not exist"),
    ],
)
def test_refusals(noise, paths, choices, message):
    hdf5("one.h5", {"u": noise(5, 4, 8), "v": noise(5, 4, 8), "w": noise(5, 4, 2, 8)})
    hdf5("short.h5", {"u": noise(5, 3, 8)})
    blown = noise(5, 4, 8)
    blown[2, -1] = np.inf
    hdf5("blown.h5", {"u": blown})
    with pytest.raises(InputError, match=message):
        read(paths, **{"input": "u", "axes": "sample,time,x"} | choices)


def test_a_wave_may_come_round_but_a_frame_must_change(noise):
    first = noise(5, 8)
    waves = np.stack([np.roll(first, 2 * step, 1) for step in range(6)], 1)
    assert read(hdf5("bench.h5", {"tensor": waves})).counts["test"] == 1
    hdf5("w.h5", {"w": np.stack([waves, np.repeat(noise(5, 1, 8), 6, 1)], 2)})
    with pytest.raises(InputError, match="as a constant"):
        read("w.h5", axes="sample,time,channel,x")
    assert read("w.h5", axes="sample,time,channel,x", input="w[0],w[time=0][1]").a.shape[1] == 2


def test_files_on_other_domains_are_noticed(noise):
    for name, length in (("a", 1), ("b", 1), ("c", 2)):
        np.savez(name, u=noise(3, 8), x=length * np.arange(8))
    assert "warning" not in read(["a.npz", "b.npz"], axes="time,x").notes
    assert "domains differ" in read(["a.npz", "c.npz"], axes="time,x").notes["warning"]


def timed(layout, path, frames, times):
    """Frames (5, 4, 8) in a published layout, with the 5 times of which theirs are the first 4."""
    each = np.tile(times[:4], (5, 1))
    if layout == "pdebench":
        hdf5(path, {"tensor": frames, "x-coordinate": np.arange(8), "t-coordinate": times})
    elif layout == "groups":
        parts = {"data": frames[..., None], "grid/t": each, "grid/x": [range(8)] * 5}
        hdf5(path, {f"{i:04}/{name}": parts[name][i] for name in parts for i in range(5)})
    elif layout == "flow":
        flow = frames.reshape(5, 4, 2, 2, 2)
        parts = {"velocity": flow, "particles": flow[..., :1] ** 2, "force": -flow[:, 0]}
        hdf5(path, parts | {"t": each})
    elif layout == "well":
        with h5py.File(the_well({"x": 8}, {"t0_fields/u": (frames, *[True] * 3)}, path), "a") as f:
            f["dimensions/time"] = times[:4]
    elif layout == "netcdf":
        xr.Dataset({"u": (("run", "Time", "x"), frames)}, {"Time": times[:4]}).to_netcdf(path)
    else:
        own = Dataset.of_frames(frames[:, :, None], np.array(["train"] * 4 + ["test"]))
        write_dataset(replace(own, notes={"settings": f'{{"time": {times[3]}}}'}), path)


@pytest.mark.parametrize("layout", ["pdebench", "groups", "flow", "well", "netcdf", "own"])
def test_files_with_other_time_steps_are_noticed(noise, layout):
    for path, start, step in (("a", 0, 0.01), ("b", layout != "own", 0.01), ("c", 0, 0.1)):
        timed(layout, path, noise(5, 4, 8), start + step * np.arange(5))
    assert "warning" not in read(["a", "b"]).notes
    assert "by 0.01 to 0.1," in read(["a", "c"]).notes["warning"]
    assert "by 0.02 to 0.2," in read("a", test_file="c", frame_stride=2).notes["warning"]
    pairs = Selection(target_frames="-1")
    assert "warning" not in import_dataset(["a", "b"], pairs).notes
    assert "by 0.03 to 0.3," in import_dataset(["a", "c"], pairs).notes["warning"]


@pytest.mark.parametrize("runs", [1, 2, 3])
def test_small_files_of_a_sorted_sweep_give_every_split_its_whole_range(noise, runs):
    paths = [hdf5(f"{i:02}.h5", {"tensor": noise(runs, 3, 8)}) for i in range(40)]
    data = read(paths, holdout=0.2)
    assert data.counts == {"train": 24 * runs, "test": 8 * runs, "holdout": 8 * runs}
    for split in ("test", "holdout"):
        by_quarter = (data.split == split).reshape(4, -1).sum(1)
        assert np.abs(by_quarter - 2 * runs).max() <= 1
    assert_array_equal(read(paths, train=5).part("test")[0], data.part("test")[0])


def test_the_wells_folders_are_not_mixed(noise):
    heat = {folder: noise(2, 5, 3, 8) for folder in ("train", "valid", "test")}
    for folder, files in heat.items():
        Path(folder).mkdir()
        for i, values in enumerate(files):
            stored = {"t0_fields/heat": (values, *[True] * 3), "scalars/Ra": (1 + i, False, False)}
            the_well({"x": 8}, stored, f"{folder}/{i}.hdf5")
    train = ["train/0.hdf5", "train/1.hdf5"]
    data = read(train, test_file="test/*")
    for split in ("train", "test"):
        assert_array_equal(data.frames[data.split == split, :, 0], np.concatenate(heat[split]))
    assert data.constants[:, 0, 0].tolist() == ([1] * 5 + [2] * 5) * 2
    with pytest.raises(InputError, match=r"--test-file 'test/\*'"):
        read(sorted(Path().glob("*/*.hdf5")))
    with pytest.raises(InputError, match=r"train/1.hdf5, which is itself"):
        read(train, test_file="*/1.hdf5")


def test_a_stride_needs_trajectories(noise):
    with pytest.raises(InputError, match="--trajectories"):
        import_dataset(hdf5("bench.h5", {"tensor": noise(5, 4, 8)}), Selection(frame_stride=2))


def test_arrays(noise):
    frames, nu, depth = noise(5, 3, 2, 4, 6, 2), noise(5), noise(5, 4, 6, 2)
    data = as_dataset({"train": frames[:3], "test": torch.tensor(frames[3:])})
    assert_array_equal(data.frames, frames)
    assert data.counts == {"train": 3, "test": 2, "holdout": 0}
    assert as_dataset(noise(5, 3, 8)).frames.shape == (5, 3, 1, 8)
    assert as_dataset((frames[:, 0], frames[:, 1])).grid == (4, 6, 2)
    for constants, expected in (
        (nu, nu),
        (np.c_[depth[:, 0, 0], nu], nu),
        (depth, depth.T[0, 0, 0]),
    ):
        data = as_dataset({"frames": frames, "constants": constants})
        assert_array_equal(data.constants[:, -1, 0, 0, 0], expected)
    for given in (
        {},
        noise(5, 1, 8),
        noise(5, 3, 8, 8),
        {"frames": frames, "constants": nu[:4]},
        {"frames": frames, "constant": nu},
        {"train": noise(5, 3, 8), "test": (noise(5, 1, 8), noise(5, 2, 8))},
    ):
        with pytest.raises(InputError):
            as_dataset(given)
