"""The study's answer and its best model, on studies whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest

import made_up
from fnoflow.report import answer, runs

SMALL = {"p": (1.2, 2.0), "q": (1.2,), "rivals": False}


def said(*studies):
    return " ".join(answer.sentences([made_up.section(study) for study in studies]))


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"confound": 0}, "In the one experiment it clearly beats the best *baseline*"),
        ({"effect": 0}, "But it does not clearly beat the best *baseline*"),
        ({"effect": -1, "confound": 0}, "No experiment establishes"),
        ({"runs": 3}, "cannot tell whether"),
    ],
)
def test_the_answer_follows_the_truth(options, phrase):
    assert phrase in said(made_up.experiment(**SMALL | options))


def test_the_answer_counts_over_the_experiments_and_a_shared_run_once():
    real, none = (made_up.experiment(**SMALL, confound=0, effect=size) for size in (1, -1))
    text = said(real, none, made_up.curve(noise=0.1), made_up.scaling(exponent=0.2, p=(4.0,)))
    assert "The study has 100 models" in text
    assert "In 1 of 2 experiments on it" in text
    assert "clearly lower the gap in the one learning curve" in text
    assert "is below the predicted one in all 3 choices" in text


def test_the_best_run_is_by_the_held_out_samples():
    study = made_up.experiment(**SMALL, runs=12, effect=0.1, confound=0, noise=3)
    held_out = study.samples["relative"][:, study.samples["split"] == "holdout"]
    best = held_out.mean("sample").idxmin().item()
    section = made_up.section(study)
    (pick,) = runs.picks(section)
    own = held_out.sel(run=best).to_numpy()
    error, margin = map(float, pick.error.split(" ± "))
    assert (pick.run, pick.among) == (best, 12)
    assert (error, margin) == pytest.approx((own.mean(), 2 * own.std(ddof=1) / 20), rel=5e-3)
    assert next(iter(runs.table(section).rows)) == best

    misleading = study.gaps["split_loss"].mask(
        study.gaps.eval(f"split == 'test' and run == '{best}'"), 9
    )
    study = replace(study, gaps=study.gaps.assign(split_loss=misleading))
    assert runs.picks(made_up.section(study))[0].run == best


def test_each_problem_has_its_own_best_run_and_a_changed_setting_is_named():
    study = made_up.experiment(**SMALL, runs=12)
    columns = {"data.viscosity": np.repeat([0.1, 0.01], 6), "data.train": np.tile([40, 80], 6)}
    design = replace(study.design, varied=list(columns))
    study = replace(study, design=design, runs=study.runs.assign(**columns, batch_size=7))
    section = replace(made_up.section(made_up.experiment(**SMALL, runs=12)), experiment=study)
    picks = runs.picks(section)
    assert [(pick.problem, pick.among) for pick in picks] == [
        ("data.viscosity = 0.01", 6),
        ("data.viscosity = 0.1", 6),
    ]
    assert "batch_size = 7" in picks[0].settings
    assert "learning_rate" not in picks[0].settings
