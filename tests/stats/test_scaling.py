from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats

import made_up
from fnoflow.stats.correlation import correlations
from fnoflow.stats.intervals import Resampling
from fnoflow.stats.scaling import fit_exponent
from fnoflow.stats.summary import statistics

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def analyse(study):
    named = made_up.only(study, ["spectral_product", "initial_spectral_product"])
    table = statistics(named, resamples=200, permutations=999).query("measure == 'scaling'")
    return dict(list(table.groupby("statistic")))


def test_the_table_and_its_controls_are_scipys():
    study = made_up.scaling(depth=2)
    found = analyse(study)
    np.testing.assert_allclose(found["table"]["value"], correlations(study)["correlation"])
    cell = study.measures.query("p == 4 and q == 2").pivot(index="run", columns="measure")["value"]
    x, gap = study.runs["bins"] ** 1.5, study.runs["gap"].to_numpy()
    norms = cell["spectral_product"].to_numpy()
    at = {name: rows.query("p == 4 and q == 2").squeeze() for name, rows in found.items()}
    controls = {
        "table_constant_gap": 1 / norms,
        "table_initial_norms": gap / cell["initial_spectral_product"],
        "table_raw_gap": gap,
    }
    for name, y in controls.items():
        assert at[name]["value"] == pytest.approx(stats.pearsonr(x, y).statistic)
        assert at[name]["low"] < at[name]["value"] < at[name]["high"]
    by_setting = gap.reshape(-1, 3)
    means = by_setting.mean(axis=1)
    moved = np.random.default_rng(0).permuted(np.tile(means, (5000, 1)), axis=1) - means
    shuffled = gap + np.repeat(moved, 3, axis=1)
    null = stats.pearsonr(*np.broadcast_arrays(x, shuffled / norms), axis=1).statistic
    expected = [null.mean(), *np.quantile(null, [0.025, 0.975])]
    assert [*at["table_shuffled_gap"][["value", "low", "high"]]] == pytest.approx(
        expected, abs=0.04
    )
    assert at["predicted_exponent"]["value"] == 1.5
    assert at["exponent"]["low"] < 0.8 - 2 / 4 < at["exponent"]["high"] < 0.5


def test_a_high_r_that_needs_no_training_is_exposed_and_one_that_does_is_not():
    study = made_up.scaling()
    found = analyse(study)
    assert found["table"]["value"].min() > 0.85
    assert found["table_shuffled_p"]["value"].max() < 0.001
    assert (found["table_minus_initial_norms"]["low"] < 0).all()
    initial = study.measures["measure"] == "initial_spectral_product"
    study.measures.loc[initial, "value"] = np.resize(study.runs["gap"], initial.sum()) ** 2
    assert (analyse(study)["table_minus_initial_norms"]["low"] > 0).all()


def test_a_gap_that_ignores_the_modes_does_no_better_than_its_shuffles():
    found = analyse(made_up.scaling(exponent=0))
    assert found["table_shuffled_p"]["value"].min() > 0.05
    assert found["gap_exponent"]["low"].item() < 0 < found["gap_exponent"]["high"].item()


def test_an_exact_power_law_gives_its_exponent():
    found = analyse(made_up.scaling(exponent=-1.7, scatter=0, noise=0, modes=range(25, 39)))
    assert [*found["gap_exponent"][["value", "low", "high"]].squeeze()] == pytest.approx([-1.7] * 3)


def test_negative_gaps_take_part_in_the_fit():
    k = np.arange(10.0, 40)
    y = k / 20 + np.random.default_rng(0).normal(size=30)
    assert y.min() < 0
    fit = optimize.minimize(
        lambda c: np.sum(np.exp(c[0]) * k ** c[1] - y * (c[0] + c[1] * np.log(k))), [0, 0]
    )
    undrawn = Resampling(np.arange(30), "settings", 0.95, seed=0)
    assert fit_exponent(k, y, np.ones(30), undrawn).value == pytest.approx(fit.x[1], abs=1e-4)
    assert "not positive" in fit_exponent(k, -y, np.ones(30), undrawn).note


def test_a_gap_within_its_noise_leaves_the_exponent_unbounded():
    study = made_up.scaling()
    study.samples["squared"].values += np.random.default_rng(0).normal(
        0, 30, study.samples.sizes["sample"]
    )
    fit = analyse(study)["gap_exponent"].squeeze()
    assert fit["high"] == np.inf
    assert "too noisy" in fit["note"]


def test_mixed_depths_and_missing_initial_weights_are_named():
    study = made_up.scaling()
    study.runs.loc[0, "depth"] = 2
    found = analyse(replace(study, measures=study.measures.query("measure == 'spectral_product'")))
    assert found["table"]["value"].notna().all()
    assert found["exponent"]["note"].str.contains("differ in depth").all()
    assert found["table_initial_norms"]["note"].str.contains("initial norms is missing").all()
