"""Learning curves against known truths. As a script, it prints a table of docs/statistics.md."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import made_up
from fnoflow.formats.curves import Labels
from fnoflow.stats.curves import learning_curves

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
GAP = Labels("gap", "test", "squared")
ERROR = Labels("error", "test", "squared")


def curve(study, labels):
    return learning_curves(study, 0.95).of(labels)


def coverage(trials, **options):
    """The share of intervals that hold the truths of `made_up.curve`."""
    hits = []
    for seed in range(trials):
        study = made_up.curve(seed=seed, **options)
        curves = learning_curves(replace(study, gaps=study.gaps.query("loss == 'squared'")), 0.95)
        found = {}
        for labels, factor in ((GAP, 2), (ERROR, 6)):
            points, powers = curves.of(labels)
            truth = factor * 100 / points["data.train"]
            found[f"{labels.quantity} at m"] = truth.between(points["low"], points["high"]).mean()
            found[f"{labels.quantity} power"] = powers["low"].item() <= -1 <= powers["high"].item()
        hits.append(found)
    return pd.DataFrame(hits).mean()


@pytest.mark.parametrize("power", [-1.3, 0.4])
def test_an_exact_power_law_is_found(power):
    study = made_up.curve(power=power, noise=0, scatter=0)
    for labels, factor in ((GAP, 2), (ERROR, 6)):
        points, powers = curve(study, labels)
        sizes = points["data.train"].to_numpy()
        np.testing.assert_allclose(points["value"], factor * (sizes / 100) ** power)
        assert [*powers[["value", "low", "high"]].squeeze()] == pytest.approx([power] * 3)
        assert powers["log10_factor"].item() == pytest.approx(np.log10(factor) - 2 * power)


def test_without_single_losses_the_intervals_are_those_of_textbooks():
    several = replace(made_up.curve(draws=4), samples=xr.Dataset())
    points = curve(several, GAP).points.set_index("data.train")
    for size, gaps in several.runs.groupby("data.train")["gap"]:
        expected = stats.ttest_1samp(gaps, 0).confidence_interval()
        assert [*points.loc[size, ["low", "high"]]] == pytest.approx(expected)

    one = replace(made_up.curve(draws=1), samples=xr.Dataset())
    line = stats.linregress(np.log(one.runs["data.train"]), np.log(one.runs["test_loss"]))
    reach = stats.t.ppf(0.975, 3) * line.stderr
    (fit,) = curve(one, ERROR).powers.itertuples()
    assert [fit.low, fit.high] == pytest.approx([line.slope - reach, line.slope + reach])
    assert fit.note == "for one training set"


def test_one_runs_interval_is_that_of_its_own_samples():
    study = made_up.curve(draws=1, sizes=(200, 800))
    losses, split = study.samples["squared"].values[0], study.samples["split"].values
    errors = [stats.sem(losses[split == name], nan_policy="omit") for name in ("train", "test")]
    first = curve(study, GAP).points.iloc[0]
    assert first["high"] - first["value"] == pytest.approx(1.96 * np.hypot(*errors), rel=0.01)


@pytest.mark.parametrize("options", [{"draws": 1}, {"draws": 3, "noise": 0.05, "drift": 0.2}])
def test_intervals_cover(options):
    shares = coverage(60, **options)
    assert (shares >= 0.88).all(), shares


def test_one_training_set_cannot_show_how_another_changes_the_models():
    assert coverage(20, draws=1, noise=0.05, drift=0.2)["gap power"] < 0.7


def test_a_grid_has_a_curve_for_each_other_setting_and_random_draws_have_one():
    study = made_up.curve(modes=(8, 16))
    assert curve(study, GAP).powers[["group", "runs"]].values.tolist() == [
        ["modes: 8", 15],
        ["modes: 16", 15],
    ]
    drawn = replace(study, design=replace(study.design, drawn=True))
    assert curve(drawn, GAP).powers[["group", "runs"]].values.tolist() == [["all", 30]]


def test_a_bound_is_each_runs_smallest_and_may_pass_the_largest_float():
    study = made_up.with_bounds(made_up.curve(), lambda m: 400 + 0.5 * np.log10(m))
    assert curve(study, Labels("theorem4", "train", "squared")).powers["value"].item() == (
        pytest.approx(0.5)
    )


def test_gaps_that_are_not_positive_are_kept_and_named():
    study = made_up.curve(noise=0, scatter=0)
    study.gaps.loc[np.tile(study.runs["data.train"] == 400, 2), "gap"] = -0.1
    points, powers = curve(study, GAP)
    assert points["value"].iloc[-1] == pytest.approx(-0.1)
    assert powers["value"].item() < -1
    assert "not positive at m = 400" in powers["note"].item()
    assert "no power law fits" in curve(made_up.curve(gap=-2), GAP).powers["note"].item()


if __name__ == "__main__":
    studies = {
        "1 set": {"draws": 1},
        "1 set, drift": {"draws": 1, "noise": 0.05, "drift": 0.2},
        "3 sets, drift": {"draws": 3, "noise": 0.05, "drift": 0.2},
        "5 sets, skewed": {"draws": 5, "noise": 1.5},
    }
    shares = {name: coverage(int(sys.argv[1]), **options) for name, options in studies.items()}
    print((100 * pd.DataFrame(shares)).round().to_string())
