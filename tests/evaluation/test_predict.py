"""`predict`, against problems whose errors are known."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

import fnoflow
from benchmarks import predict as benchmark
from fnoflow.equations.burgers import Burgers
from fnoflow.equations.darcy import Darcy
from fnoflow.equations.navier_stokes import NavierStokes
from fnoflow.equations.sampling import generate
from fnoflow.evaluation.estimate import only
from fnoflow.evaluation.prediction import _UNCHECKED
from fnoflow.evaluation.shift import familiar
from fnoflow.evaluation.symmetry_orbit import advice, averaging, boosts_of, moves_of
from fnoflow.formats.dataset import Dataset
from fnoflow.formats.provenance import provenance
from fnoflow.report.predictions import likely_worst

TILT = 0.1 * np.linspace(-1, 1, 32)


def noise(samples, seed, shape=(1, 32)):
    return np.random.default_rng(seed).standard_normal((samples, *shape))


def identity(train=100, holdout=200):
    a = noise(train + holdout, 0)
    return Dataset(a, 2 * a, np.repeat(["train", "holdout"], [train, holdout]))


def tilted(a):
    """Its error on u = 2 a changes sign under flip_x, so the mean of the two is exact."""
    return 2 * a + TILT * a**3


def rms(fields):
    return np.sqrt(np.mean(np.square(fields), axis=(-2, -1)))


@cache
def burgers():
    equation = Burgers(
        points=64, correlation_length=0.6, viscosity=0.1, train=40, test=4, holdout=12
    )
    return generate(equation, provenance(equation.written(), ""))


@pytest.mark.parametrize("holdout", [0, 200])
def test_a_defect_that_is_the_error_gives_the_error(holdout):
    def model(a):
        return tilted(a) + a / 500

    a = noise(200, 1)
    found = fnoflow.predict(model, a, identity(holdout=holdout), symmetry="flip_x")
    known = found.familiar.values
    np.testing.assert_array_equal(found.prediction, model(a))
    np.testing.assert_allclose(found.spread, rms(TILT * a**3))
    true = rms(TILT * a**3) / rms(2 * a)
    np.testing.assert_allclose(found.error[known], true[known], rtol=0.2)
    assert float(found.error.mean()) == pytest.approx(true[known].mean(), rel=0.05)
    assert known.mean() >= 0.97
    assert ("band" in found) == bool(holdout)


def test_the_average_and_its_gain():
    a, data = noise(30, 1), identity()
    found = fnoflow.predict(tilted, a, symmetry="flip_x", average=True)
    np.testing.assert_allclose(found.prediction, 2 * a)
    assert set(found) == {"prediction", "spread"}
    (row,) = averaging(data, lambda a: tilted(a) + 0.02 * a, np.arange(100, 300), "flip_x")
    held = data.a[100:]
    assert row["averaged"] == pytest.approx(0.01)
    assert row["relative"] == pytest.approx(
        np.mean(rms(TILT * held**3 + held / 50) / rms(2 * held))
    )
    inspected = fnoflow.inspect(lambda a: tilted(a) + 0.02 * a, data, symmetry="flip_x")
    assert (
        advice(row).split()[:8] == str(inspected)[str(inspected).index("Averaging") :].split()[:8]
    )
    assert inspected.averaging["averaged"][0] == pytest.approx(0.01)
    assert not advice(row | {"averaged": row["relative"]})
    assert averaging(data, tilted, np.arange(9), lambda v: 1 - v) == []


@pytest.mark.parametrize("symmetry", ["flip_x", None])
def test_the_band_covers_what_it_says_and_rests_on_unseen_samples_alone(symmetry):
    data, a = identity(holdout=500), noise(1000, 1)

    def overfitted(inputs):
        seen = np.isin(inputs[:, 0, 0], data.a[:100, 0, 0])[:, None, None]
        return np.where(seen, 2 * inputs + 1e-3, tilted(inputs) + 0.05 * np.sin(9 * inputs))

    found = fnoflow.predict(overfitted, a, data, symmetry=symmetry)
    found = found.assign(inside=abs(found.prediction - 2 * a) <= found.band).sel(
        sample=found.familiar
    )
    assert float((found.inside.mean("x") >= 0.9).mean()) == pytest.approx(0.9, abs=0.04)
    assert ("error" in found) == bool(symmetry)
    assert bool((found.band == found.band[0]).all()) == (symmetry is None)


def test_copies_of_training_samples_calibrate_no_band():
    data = identity(100, 0)
    doubled = {"train": data.part("train"), "holdout": data.part("train")}
    assert "band" not in fnoflow.predict(tilted, data.a[:3], doubled, symmetry="flip_x")


def test_an_unfamiliar_input_or_batch_keeps_only_its_spread():
    a = noise(50, 1)
    a[7] *= 3
    found = fnoflow.predict(tilted, a, identity(), symmetry="flip_x")
    assert not found.familiar[7]
    assert found.familiar.sum() > 45
    np.testing.assert_array_equal(found.error.notnull(), found.familiar)
    np.testing.assert_array_equal(found.band.notnull().all(["channel", "x"]), found.familiar)
    assert 7 in likely_worst(found)[0][: int((~found.familiar).sum())]

    a = 1.2 * noise(200, 1)
    assert familiar(identity().a[:100], a).mean() > 0.5
    found = fnoflow.predict(tilted, a, identity(), symmetry="flip_x")
    assert not found.familiar.any()
    assert found.error.isnull().all()
    assert found.spread.notnull().all()


def test_larger_and_rougher_inputs_are_caught_one_by_one():
    equation, random = Burgers(points=128, correlation_length=0.3), np.random.default_rng(5)
    train, like = equation.draw(random, 300), equation.draw(random, 1000)
    rougher = replace(equation, correlation_length=0.15).draw(random, 100)
    assert familiar(train, like.astype(np.float32)).mean() >= 0.97
    assert familiar(train, 1.5 * like).mean() < 0.3
    assert not familiar(train, rougher).any()


@pytest.mark.parametrize(
    ("model", "reason"), [(lambda a: 2.1 * a, "obeys"), (lambda a: TILT * a - a, "not learned")]
)
@pytest.mark.parametrize("holdout", [0, 50])
def test_a_model_whose_defect_says_nothing_gets_no_error(model, reason, holdout):
    found = fnoflow.predict(model, noise(5, 1), identity(holdout=holdout), symmetry="flip_x")
    assert "error" not in found
    assert reason in found.notes


def test_after_augmentation_only_unseen_samples_scale_the_error():
    data, a = identity(holdout=10), noise(100, 1)
    trained = np.concatenate([data.a[:100, 0, 0], data.a[:100, 0, -1]])

    def forward(inputs):
        return tilted(inputs) + inputs / np.where(np.isin(inputs[:, :, :1], trained), 500, 2)

    weights = replace(fnoflow.FNO(modes=2, width=1).to_weights(), notes={"augmented": "flip_x"})
    model = fnoflow.FNO.from_weights(weights).double()
    model.forward = lambda inputs: torch.tensor(forward(inputs.numpy()))
    found = fnoflow.predict(model, a, data, symmetry="flip_x")
    true = np.mean(rms(forward(a) - 2 * a) / rms(2 * a))
    assert float(found.error.mean()) == pytest.approx(true, rel=0.25)
    assert "error" not in fnoflow.predict(model, a, only(data, slice(100)), symmetry="flip_x")


@pytest.mark.parametrize(
    "equation",
    [Burgers(points=64, correlation_length=0.6), Darcy(points=8), NavierStokes(points=8, time=0.2)],
)
def test_the_exact_solver_agrees_with_itself_under_every_move(equation):
    a = equation.draw(np.random.default_rng(0), 2)
    u = equation.solve(a)
    data = Dataset(a, u, np.full(2, "train"), provenance(equation.written(), ""))
    moves = moves_of(equation.revealing_symmetries(), a.shape[1:], 1, 1) + boosts_of(data)
    assert len(moves) == {"burgers": 3, "darcy": 7, "navier_stokes": 3}[equation.name()]
    for move in moves:
        assert np.abs(move.input(a) - a).max() > 0.01
        np.testing.assert_allclose(move.back(equation.solve(move.input(a))), u, atol=1e-6)


def test_a_rollout_has_an_error_at_each_step_that_the_data_reaches():
    def rolled(first, factor, steps):
        frames = list(first.swapaxes(0, 1))
        for _ in range(steps):
            frames.append(factor * (frames[-1] - frames[-2] / 3))
        return np.stack(frames, 1)[:, :, None]

    def step(a):
        return (1 + TILT / 5) * (a[:, 1:] - a[:, :1] / 3)

    frames = rolled(noise(140, 0, (2, 32)), 1, 3)
    data = Dataset.of_frames(frames, np.repeat(["train", "holdout"], [40, 100]))
    a = noise(40, 1, (2, 32))
    found = fnoflow.predict(step, a, data, symmetry="flip_x", steps=5, frames_in=2)
    expected, truth = rolled(a, 1 + TILT / 5, 5)[:, 2:], rolled(a, 1, 5)[:, 2:]
    np.testing.assert_allclose(found.prediction, expected)
    known = found.familiar.values
    true = rms(expected - truth) / rms(truth)
    np.testing.assert_allclose(found.error[known, :3], true[known, :3], rtol=0.05)
    assert found.error[:, 3:].isnull().all()
    assert found.band[known, :3].notnull().all()
    assert found.spread.notnull().all()


def test_the_benchmark_finds_a_trained_models_errors(tmp_path, monkeypatch):
    monkeypatch.setattr(benchmark, "SAMPLES", {"train": 40, "test": 40, "holdout": 40})
    monkeypatch.setattr(benchmark, "SHIFTED", 20)
    monkeypatch.setattr(benchmark, "EPOCHS", 30)
    figures = benchmark.judged(tmp_path, 1, "burgers_standard")
    assert figures["Estimated over true error"]["mean"] == pytest.approx(1, abs=0.2)
    assert figures["The band, and averaging"]["averaged over plain error"] < 1
    assert figures["Called unfamiliar"]["rougher, alone"] == 1


@pytest.mark.parametrize("shape", [(2, 6, 6), (1, 4, 4, 4)])
def test_a_plane_or_a_volume_is_drawn(shape, tmp_path):
    a = noise(40, 0, shape)
    data = {"train": (a[:20], 2 * a[:20]), "test": (a[20:], 2 * a[20:])}

    def model(a):
        return 2 * a + np.roll(a, 1, 2) / 9

    found = fnoflow.predict(model, a[:3], data, symmetry="flip_x", plot=tmp_path / "p.png")
    assert found.band.shape == (3, *shape)
    assert (tmp_path / "p.png").stat().st_size > 10_000


def test_only_the_models_own_data_gives_a_band_and_the_notes_say_if_that_is_unchecked():
    data = identity(train=20, holdout=12)
    model = fnoflow.train(data, modes=2, width=2, epochs=1)
    own = fnoflow.predict(model, noise(2, 1), data)
    assert "band" in own
    assert _UNCHECKED not in own.attrs["notes"]
    other = fnoflow.predict(model, noise(2, 1), replace(data, u=3 * data.a), symmetry="flip_x")
    assert set(other.data_vars) == {"prediction", "spread"}
    assert _UNCHECKED in fnoflow.predict(tilted, noise(2, 1), data).attrs["notes"]
