from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import made_up
from fnoflow.formats.experiment import read_experiment, write_experiment
from fnoflow.stats.correlation import correlations, points

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:fnoflow")
SMALL = {"p": (1.0, np.inf), "q": (1.2, 2.0, 4.0), "rivals": False}


def values(experiment, measure, p, q):
    rows = experiment.measures.query("measure == @measure and p == @p and q == @q")
    return rows["value"].to_numpy()


def test_table_1_is_scipys_r_with_the_named_gap_in_any_order_of_rows():
    study = made_up.experiment(runs=20, **SMALL)
    gap = study.gaps.query("split == 'holdout' and loss == 'relative'")["gap"]
    table = correlations(
        replace(
            study,
            design=replace(study.design, split="holdout", loss="relative"),
            gaps=study.gaps.sample(frac=1, random_state=1),
            measures=study.measures.sample(frac=1, random_state=2),
        )
    )
    assert len(table) == 6
    for row in table.itertuples():
        expected = stats.pearsonr(values(study, "capacity", row.p, row.q), gap).statistic
        assert (row.correlation, row.runs, row.note) == (pytest.approx(expected), 20, "")


def test_scaling_divides_by_the_norms_and_raises_the_modes_to_depth_over_p_star():
    study = made_up.scaling(depth=2, p=(1.0, 4.0))
    cell = points(study).query("p == 4 and q == 2")
    assert list(cell["run"]) == list(study.runs["run"])
    np.testing.assert_allclose(cell["x"], study.runs["bins"] ** 1.5)
    np.testing.assert_allclose(
        cell["y"], study.runs["gap"] / values(study, "spectral_product", 4, 2)
    )
    table = correlations(study).set_index(["p", "q"])
    assert table.at[(4, 2), "correlation"] == pytest.approx(stats.pearsonr(cell["x"], cell["y"])[0])
    assert table.at[(1, 2), "note"] == "no variance: k_max^(D/p*) is the same in every run"


@pytest.mark.parametrize("runs", [0, 1, 2])
@pytest.mark.parametrize("correlate", ["capacity", "scaling"])
def test_too_few_runs(runs, correlate, tmp_path):
    study = made_up.experiment(runs=runs, **SMALL)
    write_experiment(replace(study, design=replace(study.design, correlate=correlate)), tmp_path)
    study = read_experiment(tmp_path)
    table = correlations(study)
    assert table["correlation"].isna().all()
    assert set(table["note"]) == {f"too few runs: {runs}, and a correlation needs 3"}
    assert len(points(study)) == 6 * runs


@pytest.mark.parametrize(
    ("change", "note"),
    [
        (lambda v: 0 * v, "no variance"),
        (lambda v: (v * 0.1) / v * 1e200, "no variance"),
        (lambda v: v.where(v.index % 10 > 0, np.inf), "not finite in 1 of 10 runs"),
        (lambda v: v.where(v.index % 10 > 1), "missing or not finite in 2 of 10 runs"),
    ],
)
def test_an_undefined_correlation_says_why(change, note):
    study = made_up.experiment(runs=10, **SMALL)
    study.measures["value"] = change(study.measures["value"])
    table = correlations(study)
    assert table["correlation"].isna().all()
    assert table["note"].str.contains(note).all()


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_the_scale_of_the_capacity_plays_no_part(scale):
    study = made_up.experiment(runs=10, **SMALL)
    expected = correlations(study)["correlation"]
    study.measures["value"] *= scale
    np.testing.assert_allclose(correlations(study)["correlation"], expected)
