import itertools

import numpy as np
import pytest
import yaml
from torch.profiler import ProfilerActivity, profile

from fnoflow.equations import burgers
from fnoflow.equations.sampling import generate
from fnoflow.formats.dataset import Dataset
from fnoflow.learning.runner import RunFiles, run_training
from fnoflow.settings import Architecture, Machine, Training
from fnoflow.study.costs import (
    dataset_bytes,
    needs_a_node,
    run_bytes,
    runtime_minutes,
    training_seconds,
    working_mb,
)
from fnoflow.study.runs import Run, Source
from fnoflow.study.stored import Place
from fnoflow.study.study import Study
from studies import ROOT


def curve(**data):
    experiment = {"grid": {"data.train": [10, 40]}, "fixed": {"modes": 4}}
    return Study({"data": data, "rademacher": None, "experiments": {"curve": experiment}})


@pytest.mark.parametrize(
    ("equation", "samples"), [("darcy", [0, 47]), ("navier_stokes", [0, 47]), ("burgers", [10, 47])]
)
def test_the_plan_counts_only_the_samples_that_get_solved(equation, samples):
    study = curve(equation=equation, test=4, holdout=3)
    assert sorted(one.samples for one in study.solving.values()) == samples


@pytest.mark.parametrize(
    ("data", "long"),
    [
        ({}, False),
        ({"viscosity": 1e-4}, True),
        ({"equation": "darcy"}, False),
        ({"equation": "darcy", "points": 128}, True),
        ({"equation": "navier_stokes"}, True),
    ],
    ids=str,
)
def test_only_short_solving_stays_on_a_login_node(data, long):
    assert needs_a_node(curve(**data).solving.values()) == long


@pytest.mark.parametrize("name", ["darcy", "navier_stokes"])
def test_the_2d_examples_solve_their_own_data(name):
    study = Study(yaml.safe_load((ROOT / "config" / f"{name}.yaml").read_text()))
    assert [one.equation.name() for one in study.solving.values()] == [name]


@pytest.mark.parametrize(
    "settings", [{"viscosity": 1e-5}, {"length": 1}, {"correlation_length": 0.5}], ids=str
)
def test_the_plan_foresees_the_terms_of_a_sharp_burgers_solution(settings, monkeypatch):
    terms = []

    def count(values, exponent, points, spread):
        terms.append(points * values.shape[1])
        return 0

    monkeypatch.setattr(burgers, "_weighted_means", count)
    equation = burgers.Burgers(train=3, test=3, holdout=0, **{"viscosity": 1e-4} | settings)
    generate(equation, {})
    assert equation.sample_seconds() / 1.2e-8 == pytest.approx(max(terms), rel=0.3)


def run_on(data, model=None, **training):
    config = {"data": data, "model": model or {}, "training": training, "rademacher": None}
    (run,) = Study(config | {"experiments": {"one": {"grid": {"seed": [0]}}}}).runs.values()
    return run


def test_no_request_passes_four_hours_and_a_card_needs_less_than_a_core():
    standard = {"preset": "standard", "width": 32, "modes": 12}
    darcy = {"equation": "darcy", "train": 600, "test": 50, "holdout": 0}
    middling, large = (
        run_on(darcy | {"points": points}, standard, epochs=500) for points in (141, 421)
    )
    assert 30 < runtime_minutes(middling, cuda=True) < 120
    assert runtime_minutes(middling, cuda=False) == runtime_minutes(large, cuda=True) == 240
    assert runtime_minutes(large, cuda=True, attempt=3) == 240
    assert 8 * runtime_minutes(large, cuda=True, attempt=3, sharing=8) == 240
    solving = curve(equation="navier_stokes", points=256, test=1000, holdout=0).solving.values()
    assert max(one.minutes(cores=1, attempt=3) for one in solving) == 240


def test_trajectories_cost_what_their_windows_would_as_pairs():
    counts = {"train": 10, "test": 4, "holdout": 0}
    windows = {split: 6 * count for split, count in counts.items()}
    stepper = run_on({"frames": 9, **counts}, {"frames_in": 3}, batch_size=7)
    pairs = run_on(windows, batch_size=7)
    assert training_seconds(stepper) == pytest.approx(training_seconds(pairs), rel=0.02)
    assert working_mb(stepper) == pytest.approx(working_mb(pairs), rel=0.1)
    assert dataset_bytes(stepper.data) == 8 * 14 * 9 * 1024


def test_the_claims_cover_a_3d_time_stepper(tmp_path):
    frames = np.random.default_rng(0).normal(size=(4, 8, 3, 24, 24, 24))
    data = Dataset.of_frames(frames, np.array(["train", "test", "test", "test"]))
    problem = Architecture(modes=(3, 3, 3), width=4, frames_in=4), Training(1, 3, noise=0.01)
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as record:
        trained = run_training(data, *problem, Machine("cpu"))
    events = sorted(record.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    sizes = (event.nbytes() for event in events if event.name() == "[memory]")
    used = (max(itertools.accumulate(sizes)) + 2 * frames.nbytes) / 1e6  # as read, and as given
    trained.write(RunFiles(*(tmp_path / name for name in "abcd")), {})
    written = sum(path.stat().st_size for path in tmp_path.iterdir())

    run = Run(Source.of(Place(""), data), *problem)
    assert used <= working_mb(run) < 2.5 * used
    assert run_bytes(run) == pytest.approx(written, rel=0.2)
