"""Data keys as axes of an experiment."""

import numpy as np
import pytest
import yaml

from fnoflow.errors import InputError
from fnoflow.importers.data.datasets import import_dataset
from fnoflow.study import params
from fnoflow.study.config import read_study
from fnoflow.study.config_files import read_config
from fnoflow.study.plan import plan_study
from fnoflow.study.runs import made_before
from fnoflow.study.study import Study


def plan(entry, top=""):
    return plan_study(read_study(yaml.safe_load(f"{top}\nexperiments: {{e: {entry}}}")))["e"]


@pytest.fixture
def file(tmp_path):
    a, u = np.random.default_rng(0).normal(size=(2, 50, 32))
    np.savez(tmp_path / "pairs.npz", a=a, u=u)
    return f"results: {tmp_path}\ndata: {{file: {tmp_path}/pairs.npz, test: 10, holdout: 5}}"


@pytest.mark.parametrize(
    ("key", "values"),
    [("train", [50, 800]), ("viscosity", [0.01, "1e-1"]), ("points", [64, 128]), ("seed", [0, 7])],
)
def test_a_run_has_one_id_however_its_data_is_given(key, values):
    ids = plan(f"{{grid: {{data.{key}: {values}}}}}").ids
    assert len(set(ids)) == 2
    assert plan(f"{{grid: {{data: {{{key}: {values}}}}}}}").ids == ids
    assert set(plan(f"{{runs: 1, draw: {{data.{key}: {values}}}}}").ids) < set(ids)
    for value, run in zip(values, ids, strict=True):
        assert plan("{}", f"data: {{{key}: {value}}}").ids == [run]
        assert plan(f"{{data: {{{key}: {value}}}}}").ids == [run]
        assert plan(f"{{fixed: {{data.{key}: {value}}}}}").ids == [run]


def test_the_data_seed_is_a_replicate_with_a_column():
    planned = plan("{grid: {data.train: [50, 100], data.seed: [0, 1], data.time: 1}, seeds: 2}")
    assert planned.varied == ["data.train"]
    assert len(planned.runs) == 8
    assert {"data.train": 100, "data.seed": 1, "data.time": 1.0} in planned.axes.values()


def test_a_batch_past_the_smallest_training_set_repeats_only_there():
    planned = plan("{grid: {data.train: [10, 100], batch_size: [20, 40]}}")
    assert (len(planned.runs), planned.repeats) == (3, 1)
    assert planned.varied == ["batch_size", "data.train"]


def test_a_files_training_sets_are_prefixes_with_the_same_unseen_samples(file):
    planned = plan("{grid: {data.train: [10, 0.5]}}", file)
    assert [axes["data.train"] for axes in planned.axes.values()] == [10, 25]
    assert planned.ids[0] == plan("{data: {train: 10}}", file).ids[0]
    chosen = [planned.config.data_with({"data.train": size}) for size in (10, 0.5)]
    small, large = (import_dataset(data.file, data.selection) for data in chosen)
    assert np.array_equal(small.part("train")[0], large.part("train")[0][:10])
    for split in ("test", "holdout"):
        assert np.array_equal(small.part(split), large.part(split))


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{grid: {data.trian: [1]}}", "grid.data.trian is 1. .* Did you mean data.train"),
        ("{grid: {viscosity: [1]}}", "Did you mean data.viscosity"),
        ("{grid: {data.train: [5, 0]}}", "grid.data.train is 0. Give a whole number"),
        ("{grid: {data.train: []}}", "grid.data.train is .*Give at least one value"),
        ("{grid: {data.train: [5, 5.0]}}", "twice. List each value once"),
        ("{grid: {data.train: [5], data: {train: [6]}}}", "It is given twice"),
        ("{grid: {data.train: [5]}, fixed: {data.train: 6}}", "It is under grid too"),
        ("{grid: {data.equation: [heat]}}", "data.equation is 'heat'"),
        ("{runs: 1, draw: {data.points: [64, 8]}}", "a grid of 8 points holds at most 5"),
    ],
)  # fmt: skip
def test_faults_are_named(entry, message):
    with pytest.raises(InputError, match=message):
        plan(entry)


def test_a_file_has_only_its_own_keys_and_samples(file):
    with pytest.raises(InputError, match=r"data.viscosity is 1\. There is no such key"):
        plan("{grid: {data.viscosity: [1]}}", file)
    with pytest.raises(InputError, match="too few for 40 train"):
        plan("{grid: {data.train: [10, 40]}}", file)


def test_a_comma_inside_a_size_is_refused(tmp_path):
    (tmp_path / "c.yaml").write_text("experiments: {e: {grid: {data.train: [500, 1,000]}}}")
    with pytest.raises(InputError, match="has 1,000"):
        read_config(tmp_path / "c.yaml")


def test_a_data_set_waits_for_those_that_hold_its_samples():
    runs = plan("{grid: {data.train: [10, 20, 400], data.test: [5, 50], data.seed: [0, 1]}}").runs
    sources = [run.data for run in runs if run.data.family == runs[0].data.family]
    assert len(sources) == 6
    *others, largest = sorted(sources, key=lambda one: sum(one.counts.values()))
    assert made_before(largest, sources) == []
    assert all(made_before(one, sources) == [largest] for one in others)


def test_the_reports_configuration_repeats_the_experiment():
    entry = {"grid": {"data.train": [5, 9], "data.seed": [1, 2]}, "fixed": {"data.time": 0.1}}
    study = Study({"experiments": {"e": entry}})
    shown = yaml.safe_load(yaml.safe_dump(params.report(study)["config"]))
    assert (
        Study({"experiments": shown["experiments"]}).experiments["e"].ids
        == study.experiments["e"].ids
    )
