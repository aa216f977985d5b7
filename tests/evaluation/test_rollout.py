"""Rollouts of waves that travel and decay, by models whose errors have a closed form."""

import json
import math
import shlex
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import fnoflow
import manual
from fnoflow.errors import InputError
from fnoflow.evaluation.certificates import at_least
from fnoflow.evaluation.gate import judge
from fnoflow.formats.dataset import Dataset, write_dataset
from fnoflow.formats.marks import remember

STEPS = 12


def waves(train=8, test=70, grid=(16,), channels=1, decay=0.9):
    """Each frame is the last, moved by a cell and scaled by `decay`."""
    first = np.random.default_rng(0).normal(size=(train + test, channels, *grid))
    frames = np.stack([decay**t * np.roll(first, t, 2) for t in range(STEPS + 1)], 1)
    return Dataset.of_frames(frames, np.repeat(["train", "test"], [train, test]))


def gaining(gain):
    """Its relative error at step t is |gain^t - 1|."""
    return lambda a: gain * 0.9 * np.roll(a, 1, 2)


def of_test(table):
    return table[table["split"] == "test"]


@pytest.mark.parametrize("grid", [(16,), (6, 4), (4, 4, 3)])
def test_the_curve_and_its_horizon_follow_the_closed_form(grid):
    data = waves(grid=grid, channels=2)
    found = fnoflow.inspect(gaining(1.02), data, plot="rollout.png" if len(grid) > 2 else None)
    curve = of_test(found.rollout)
    expected = 1.02 ** np.arange(1, STEPS + 1) - 1
    assert list(curve) == ["split", "step", "relative", "standard_error", "persistence"]
    assert list(curve["step"]) == list(range(1, STEPS + 1))
    assert curve["relative"].to_numpy() == pytest.approx(expected)
    frames = data.frames[8:].reshape(70, STEPS + 1, -1)
    kept = np.linalg.norm(frames - frames[:, :1], axis=2) / np.linalg.norm(frames, axis=2)
    assert curve["persistence"].to_numpy() == pytest.approx(kept.mean(0)[1:])
    horizon = of_test(found.horizons).iloc[0]
    assert (horizon["good_steps"], horizon["certified_steps"]) == (4, 4)
    assert horizon["rollout_error"] == pytest.approx(expected.mean())
    assert found.errors["relative"].to_numpy() == pytest.approx(0.02)
    assert found.channels["relative"].to_numpy() == pytest.approx([0.02] * 4)
    assert "good for 4 steps" in repr(found)
    metrics = of_test(found.metrics).set_index("metric")["value"]
    assert metrics["pdebench_nrmse"] == pytest.approx(expected.mean())
    assert metrics["neuraloperator_h1"] == pytest.approx(2 * 0.02)


def test_the_interval_is_over_trajectories():
    data = waves()
    curve = of_test(fnoflow.inspect(lambda a: a, data).rollout)
    frames = data.frames[8:, :, 0]
    each = np.linalg.norm(frames - frames[:, :1], axis=2) / np.linalg.norm(frames, axis=2)
    assert curve["standard_error"].to_numpy() == pytest.approx(stats.sem(each)[1:])


def test_several_frames_go_in_before_the_constants():
    plain = waves()
    gains = np.random.default_rng(1).uniform(1, 1.01, (78, 1, 1)) * np.ones((1, 1, 16))
    data = Dataset.of_frames(plain.frames, plain.split, gains)

    def from_the_oldest(a):
        return a[:, 3:] * 0.9**3 * np.roll(a[:, :1], 3, 2)

    found = fnoflow.inspect(from_the_oldest, data, frames_in=3, tolerance=0.012)
    expected = (gains[8:, 0, :1] ** np.ceil(np.arange(1, STEPS - 1) / 3) - 1).mean(0)
    assert of_test(found.rollout)["relative"].to_numpy() == pytest.approx(expected)
    horizon = of_test(found.horizons).iloc[0]
    assert (horizon["good_steps"], horizon["certified_steps"]) == (6, 3)


def test_certified_steps_hold_as_often_as_they_claim():
    draws = np.random.default_rng(0).integers(0, 1000, (2000, 100))
    failures = np.mean([at_least(steps, 0.05) > 50 for steps in draws])
    assert 0.02 < failures < 0.055
    assert (at_least(np.arange(58), 0.05), at_least(np.arange(59), 0.05)) == (-math.inf, 0)


def test_a_comparison_ranks_by_the_rollout_and_certifies_all_at_once():
    def biased(a):
        """Worse at one step, but its error never grows: it removes the offset that it added."""
        a = a - a.mean(2, keepdims=True)
        return 0.9 * np.roll(a, 1, 2) + 0.03 * a.std(2, keepdims=True)

    data = waves()
    centred = data.frames - data.frames.mean(3, keepdims=True)
    data = Dataset.of_frames(centred, data.split)
    found = fnoflow.inspect([gaining(1.02), biased], data, full=True)
    best, other = (row for _, row in found.models.iterrows())
    assert best["model"] == "biased"
    assert best["relative"] > other["relative"]
    assert best["good_steps"] == STEPS
    assert found.models["certified_steps"].isna().all()  # two models take 72 trajectories
    difference = other["rollout_error"] - best["rollout_error"]
    assert found.differences["difference"][0] == pytest.approx(difference)


@pytest.mark.filterwarnings("error:.*encountered in:RuntimeWarning")
def test_a_blow_up_is_a_result(tmp_path, command):
    data = waves()
    write_dataset(replace(data, a=data.a.astype("f4"), u=data.u.astype("f4")), "data.nc")
    (tmp_path / "any.bin").write_text("no weights")
    (tmp_path / "mine.py").write_text(
        "import numpy as np\n"
        "def load(path):\n"
        "    return lambda a: np.asarray_chkfinite(a) * np.float32(1e9)\n"
    )
    words = "inspect any.bin --code mine.py:load --data data.nc"
    found = json.loads(command(f"{words} --json --plot p.png"), parse_constant=pytest.fail)
    curve = [row for row in found["rollout"] if row["split"] == "test"]
    assert [row["relative"] == "inf" for row in curve] == [False] * 4 + [True] * 8
    assert None not in [value for row in curve for value in row.values()]
    horizon = found["horizons"][1]
    assert (horizon["blown_up"], horizon["good_steps"], horizon["rollout_error"]) == (70, 0, 1)
    assert " nan" not in command(f"{words} --full")


def test_one_blow_up_leaves_the_other_trajectories_alone():
    data = waves(test=100)

    def predict(a):
        return np.where(
            (a == data.frames[-1, 3]).all(2, keepdims=True), np.nan, 0.9 * np.roll(a, 1, 2)
        )

    frames = data.frames
    for t in range(STEPS):  # to the last bit as the model computes them
        frames[:, t + 1] = 0.9 * np.roll(frames[:, t], 1, 2)
    data = Dataset.of_frames(frames, data.split)
    horizon = of_test(fnoflow.inspect(predict, data).horizons).iloc[0]
    assert (horizon["blown_up"], horizon["good_steps"]) == (1, 3)
    assert horizon["rollout_error"] == pytest.approx(9 / STEPS / 100)


def test_a_single_trajectory_is_neither_unseen_nor_certified():
    found = fnoflow.inspect(gaining(1.02), waves(1, 0), plot="one.png")
    assert not found.errors["unseen"].any()
    assert found.certificates.empty
    assert found.horizons["certified_steps"].isna().all()
    assert "is good for" not in repr(found)


def test_no_steps_are_certified_from_copies_or_of_a_stated_model():
    data = waves()
    rows = [*range(78), 0]
    copied = replace(data, a=data.a[rows], u=data.u[rows], split=np.append(data.split, "test"))
    assert fnoflow.inspect(gaining(1.02), copied).horizons["certified_steps"].isna().all()
    stated = fnoflow.inspect(lambda a: gaining(1.02)(a) - a, data, wrapper="residual").horizons
    assert list(stated["good_steps"]) == [4, 4]
    assert stated["certified_steps"].isna().all()


def test_a_trajectory_that_leads_into_a_training_input_is_not_unseen():
    data = waves(0, 5)
    later = data.frames[:2, 4:6, 0]
    assert list(judge(data, remember(later[:, :1], later[:, 1:]))["test"].samples) == [2, 3, 4]


def test_the_images_estimate_the_rollout_error_of_a_model_that_memorised():
    data = waves(train=30)
    seen = data.frames[:30, :, 0].reshape(-1, 16)

    def predict(a):
        known = np.isclose(a[:, :, :2], seen[:, :2]).all(2).any(1)
        return np.where(known[:, None, None], gaining(1)(a), gaining(1.02)(a))

    found = fnoflow.inspect(predict, data, symmetry="a=- u=-")
    row = found.estimates.set_index("loss").loc["rollout"]
    assert row["train_loss"] == pytest.approx(0, abs=1e-9)
    assert row["unseen_loss"] == pytest.approx((1.02 ** np.arange(1, STEPS + 1) - 1).mean())
    obeying = fnoflow.inspect(gaining(1.02), data, symmetry="a=- u=-").estimates
    assert obeying["unseen_loss"].isna().all()


def test_pairs_have_metrics_and_no_rollout():
    a, u = waves().window(0)
    found = fnoflow.inspect(data=(a, u), predictions=1.1 * u)
    assert found.rollout.empty
    assert found.metrics.set_index("metric")["value"]["pdebench_nrmse"] == pytest.approx(0.1)
    with pytest.raises(InputError, match="tolerance"):
        fnoflow.inspect(data=(a, u), predictions=u, tolerance=0.2)


def test_stored_predictions_serve_only_for_a_single_step():
    data = waves()
    with pytest.raises(InputError, match="code"):
        fnoflow.inspect(data=data, predictions=data.u)
    found = fnoflow.inspect(data=data, predictions=1.05 * data.u[:, -1:], frames_in=STEPS)
    assert found.rollout["relative"].to_numpy() == pytest.approx([0.05, 0.05])


@pytest.mark.parametrize(
    "given",
    [{"tolerance": value} for value in (0, -1, math.nan, "a")]
    + [{"frames_in": value} for value in (0, 1.5, STEPS + 1)],
)
def test_bad_settings_are_refused(given):
    with pytest.raises(InputError, match=next(iter(given))):
        fnoflow.inspect(gaining(1), waves(), **given)


def test_the_manual_goes_from_an_hdf5_file_to_the_good_steps(tmp_path, command):
    kinds, blocks = manual.blocks("rollouts.md")
    assert kinds == ("sh", "sh", "text")
    script = "".join(blocks[:2])
    smaller = {"--time 50 --frames 51": "--time 1 --frames 6", "--width 24": "--width 8"}
    for usual, small in (smaller | {"--epochs 20": "--epochs 3"}).items():
        assert usual in script
        script = script.replace(usual, small)
    said = []
    for line in script.splitlines():
        if line.startswith("python"):
            exec(shlex.split(line)[-1], {})
        else:
            said.append(command(line.removeprefix("fnoflow")))
    horizon = of_test(fnoflow.inspect("model.nc", "data.nc").horizons).iloc[0]
    assert 0 < horizon["certified_steps"] <= horizon["good_steps"]
    for answer in said[-2:]:
        assert f"good for {horizon['good_steps']} step" in answer
    assert (tmp_path / "rollout.png").is_file()


def test_a_model_of_fnoflow_says_its_frames_and_whether_it_saw_the_images():
    data = waves(train=10, test=4)
    small = {"modes": 4, "width": 4, "epochs": 1, "frames_in": 2}
    model = fnoflow.train(data, augment=True, symmetry="a=- u=-", out="model.nc", **small)
    for source in (model, "model.nc", fnoflow.train(data, start=model, epochs=1)):
        found = fnoflow.inspect(source, data, symmetry="a=- u=-")
        assert list(found.horizons["steps"]) == [STEPS - 1] * 2
        assert found.estimates["unseen_loss"].isna().all()
    with pytest.raises(InputError, match="frames_in"):
        fnoflow.inspect(model, data, frames_in=3)
    later = Dataset.of_frames(data.frames[:, 3:], np.full(14, "test"))
    assert list(fnoflow.inspect(model, later).errors["samples"]) == [4]


def test_the_squared_error_is_that_of_one_step():
    data = waves(train=30)
    found = fnoflow.inspect(lambda a: gaining(1)(a) + 0.01, data)
    assert found.errors["squared"].to_numpy() == pytest.approx(16 * 0.01**2)

    def lopsided(a):
        return gaining(1)(a) + 0.01 * (a > 0)

    found = fnoflow.inspect(lopsided, data, symmetry="a=- u=-")
    row = found.estimates.set_index("loss").loc["squared"]
    assert row["train_loss"] == pytest.approx(found.errors["squared"][0])


def test_compared_models_predict_the_same_frames():
    data = waves()
    one = fnoflow.train(data, modes=4, width=4, epochs=1)
    found = fnoflow.inspect([one, lambda a: one(a[:, -1:])], data, frames_in=5)
    assert found.models["rollout_error"][0] == pytest.approx(found.models["rollout_error"][1], 1e-4)
    assert found.models["relative"][0] == pytest.approx(found.models["relative"][1], 1e-4)
    assert [set(each.horizons["steps"]) for each in found.inspections] == [{STEPS - 4}] * 2


def test_a_model_of_pairs_takes_the_frames_that_are_stated():
    data = waves()
    pairs = data.given(3).window(0)
    model = fnoflow.train(
        tuple(side[:8] for side in pairs), modes=4, width=4, epochs=1, coordinates=True
    )
    assert set(fnoflow.inspect(model, data, frames_in=3).horizons["steps"]) == {STEPS - 2}


def test_any_cut_of_a_training_trajectory_is_known():
    whole = waves(0, 6)
    frames, constants = whole.frames, np.ones((6, 1, 16)) * np.arange(6)[:, None, None]
    trained = Dataset.of_frames(frames[:4, 1:], np.full(4, "train"), constants[:4])
    memory = remember(trained.a, trained.u, steps=trained.steps)
    for cut in (frames, frames[:, ::2]):
        data = Dataset.of_frames(cut, whole.split, constants)
        assert list(judge(data, memory)["test"].samples) == [4, 5]
    pairs = Dataset(frames[:, 2:5, 0], frames[:, 5], whole.split)
    assert list(judge(pairs, memory)["test"].samples) == [4, 5]
    shorter = Dataset.of_frames(frames[:4, 1:6], trained.split, constants[:4])
    assert not judge(shorter, memory).reasons
