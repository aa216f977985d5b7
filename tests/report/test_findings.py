"""The verdict must be true of every outcome: on studies whose answer is known, and row by row."""

import math
from dataclasses import replace

import pandas as pd
import pytest

import made_up
from fnoflow.report.findings import finding
from fnoflow.report.section import Section
from fnoflow.stats.correlation import correlations

NAN = math.nan
SMALL = {"p": (1.2, 2.0), "q": (1.2,), "rivals": False, "runs": 60}
SCALING = {"p": (2.0, math.inf), "q": (2.0,)}


def found(experiment, published=None):
    return finding(made_up.section(experiment, published), 0.95)


def given(experiment, rows, confidence=0.95):
    """The finding from statistics written by hand: {(measure, statistic): (value, low, high)}."""
    cells = correlations(experiment)
    common = {"p": cells["p"][0], "q": cells["q"][0], "split": "test", "loss": "squared"}
    table = pd.DataFrame(
        [(*key, *values) for key, values in rows.items()],
        columns=["measure", "statistic", "value", "low", "high"],
    ).assign(**common, detail="weight_decay", note=NAN)
    return finding(Section(experiment, cells, None, table, None, None, None), confidence)


def test_a_real_effect_is_found():
    verdict = found(made_up.experiment(confound=0, **SMALL)).verdict
    assert "better than every baseline" in verdict
    assert "still holds among runs with the same weight decay" in verdict


def test_a_pure_confound_is_called_one():
    verdict = found(made_up.experiment(effect=0, **SMALL)).verdict
    assert "weight decay alone (r = \N{MINUS SIGN}0.9" in verdict
    assert "does better" in verdict
    assert "not established" in verdict


def test_a_negative_correlation_is_not_called_a_success():
    verdict = found(made_up.experiment(effect=-1, confound=0, **SMALL)).verdict
    assert verdict.startswith("The capacity points the wrong way")


def test_noise_is_not_called_an_effect():
    result = found(made_up.experiment(effect=0, confound=0, **SMALL))
    assert result.verdict.startswith("These runs do not establish")


def test_a_sweep_is_not_said_to_beat_baselines_that_it_lacks():
    result = found(made_up.sweep(confound=0, **SMALL))
    assert "every baseline" not in result.verdict
    assert "not compared with weight_decay" in result.verdict
    assert any("no standard error" in caution for caution in result.cautions)


@pytest.mark.parametrize(("runs", "reason"), [(0, "undefined"), (2, "undefined"), (5, "interval")])
def test_few_runs_give_no_verdict(runs, reason):
    verdict = found(made_up.experiment(**SMALL | {"runs": runs})).verdict
    assert verdict.startswith("No verdict")
    assert reason in verdict
    assert "too few runs" in verdict


@pytest.mark.parametrize(
    ("exponent", "phrases"),
    [
        (1, ["in all 2 cells", "untrained", "cannot be told from the predicted D/p* in all 2"]),
        (2, ["is above the predicted D/p* in all 2 cells"]),
        (-1, ["do not establish", "falls in all 2 cells", "is below the predicted D/p* in all 2"]),
    ],
)
def test_scaling_verdict_follows_the_true_exponent(exponent, phrases):
    verdict = found(made_up.scaling(exponent=exponent, **SCALING)).verdict
    assert [phrase for phrase in phrases if phrase not in verdict] == []


@pytest.mark.parametrize(
    ("best", "lead", "phrase"),
    [
        ((0.9, 0.8, 0.95), (0.1, -0.01, 0.2), "does as well"),
        ((0.9, 0.8, 0.95), (-0.1, -0.2, 0.01), "does as well"),
        ((0.9, 0.8, 0.95), (NAN, NAN, NAN), "could not be compared"),
        ((0.7, -0.01, 0.9), (0.6, 0.1, 0.9), "do not establish"),
        ((0.1, -0.2, 0.4), (-0.8, -1, -0.5), "does better"),
        ((0.87, -0.05, 0.99), (0.1, -0.5, 0.6), "does as well"),
    ],
)
def test_verdict_follows_the_interval_not_the_coefficient(best, lead, phrase):
    rows = {("capacity", "best_pearson"): best, ("capacity", "best_pearson_minus_baseline"): lead}
    assert phrase in given(made_up.experiment(**SMALL), rows).verdict


@pytest.mark.parametrize(
    ("within", "phrase"),
    [
        ((0.27, -0.63, 0.86), "is not established"),  # as in the published Table 1
        ((-0.41, -0.67, -0.04), "is reversed"),
        ((0.27, 0.05, 0.5), "still holds"),
        ((0.27, NAN, NAN), "is not established"),
    ],
)
def test_the_link_at_equal_decay_is_judged_by_its_interval(within, phrase):
    rows = {("capacity", "best_pearson"): (0.79, 0.51, 0.92), ("capacity", "within_decay"): within}
    assert phrase in given(made_up.experiment(**SMALL), rows).verdict


def test_a_verdict_says_for_which_samples_it_holds():
    study = made_up.experiment(confound=0, **SMALL)
    one = found(study)
    assert "for one training set" in one.verdict
    assert "data.seed" in one.verdict
    assert "p-value" in " ".join(one.evidence)
    several = replace(study, runs=study.runs.assign(**{"data.seed": study.runs["seed"] % 4}))
    assert found(several).verdict.endswith("That is over 4 training sets.")
    listed = found(made_up.sweep(confound=0, **SMALL))
    assert listed.verdict.endswith("one training set and one test set.")
    assert "p-value" not in " ".join(listed.evidence)


def test_the_held_out_samples_are_quoted_beside_the_test_set():
    study = made_up.experiment(confound=0, **SMALL)
    study.gaps.loc[study.gaps["split"] == "holdout", "gap"] *= -1
    text = " ".join(found(study).evidence)
    assert "same weight decay, the best rank correlation is 0.9" in text
    assert "On the held-out samples it is \N{MINUS SIGN}0.9" in text
    assert "held-out" not in " ".join(found(made_up.sweep(confound=0, **SMALL)).evidence)


@pytest.mark.parametrize(
    ("shuffled", "trained", "phrase"),
    [(0.3, 0.1, "no evidence"), (0.01, 0.1, "neither"), (0.01, NAN, "not every control")],
)
def test_a_high_scaling_table_counts_only_if_it_beats_its_controls(shuffled, trained, phrase):
    rows = {
        ("scaling", "table"): (0.9, 0.8, 0.95),
        ("scaling", "table_shuffled_p"): (shuffled, NAN, NAN),
        ("scaling", "table_minus_initial_norms"): (0.2, trained, 0.3),
    }
    assert phrase in given(made_up.scaling(p=(2.0,), q=(2.0,)), rows).verdict


def test_an_exponent_without_limits_is_not_said_to_agree_with_the_theory():
    rows = {
        ("scaling", "table"): (0.2, -0.5, 0.7),
        ("scaling", "exponent"): (0.2, -math.inf, math.inf),
        ("scaling", "predicted_exponent"): (0.5, NAN, NAN),
    }
    assert "too uncertain" in given(made_up.scaling(p=(2.0,), q=(2.0,)), rows).verdict


def test_a_clean_study_has_no_cautions_and_a_troubled_one_has_each():
    clean = made_up.experiment(**SMALL)
    assert found(clean).cautions == []
    runs = clean.runs.assign(test_relative_error=[1.2] + [0.2] * 59, left_out=[3, 1] + [0] * 58)
    troubled = replace(clean, runs=runs, diverged=pd.DataFrame({"run": ["a", "b"]}))
    values = {"share_within_noise": 0.6, "mean_gap": -2, "standard_error": 3, "noise_share": 0.7}
    rows = {("gap", name): (value, NAN, NAN) for name, value in values.items()}
    text = " ".join(given(troubled, rows).cautions)
    phrases = ["2 of 62 runs", "noise in 60%", "About 70%", "negative", "1 of 60 runs", "2 of 60 c"]
    assert [phrase for phrase in phrases if phrase not in text] == []


def test_the_paper_is_compared_only_where_asked_and_only_in_shared_cells():
    experiment = made_up.experiment(effect=-1, confound=0, **SMALL)
    compared = " ".join(found(experiment, published=1).evidence)
    assert "Table 1 has 0.76 to 0.94" in compared
    assert "sign differs in 2 cells" in compared
    assert "paper" not in " ".join(given(experiment, {}).evidence)
