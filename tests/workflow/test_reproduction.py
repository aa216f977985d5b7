"""The published results, and the command that refreshes them."""

import json
import math
import runpy
import shutil
from dataclasses import replace

import pandas as pd
import pytest
from scipy import stats

import made_up
import warm
from fnoflow.formats.experiment import write_experiment
from fnoflow.stats.summary import statistics
from studies import ROOT

PUBLISHED = ROOT / "docs" / "reproduction"
EXPERIMENTS = sorted(path.parent for path in PUBLISHED.rglob("runs.csv"))


def refresh(results, folder, fails=False):
    return warm.run(PUBLISHED / "refresh.py", results, folder, fails=fails)


def correlations(experiment):
    runs, capacities = (
        pd.read_csv(experiment / name, dtype={"run": str})
        for name in ("runs.csv", "capacities.csv")
    )
    cells = capacities.merge(runs, on="run").groupby(["p", "q"])
    return {cell: stats.pearsonr(rows["capacity"], rows["gap"])[0] for cell, rows in cells}


def test_the_published_folder_gets_both_studies_and_no_weights(built, tmp_path):
    results, folder = shutil.copytree(built.results, tmp_path / "results"), tmp_path / "published"
    shutil.copytree(built.results, results / "sensitivity")
    (results / "sensitivity" / "table1.csv").write_text("not the main study's")
    refresh(results, folder)
    assert (folder / "table1.csv").read_text() == (results / "table1.csv").read_text()
    for experiment in ("random", "sensitivity/random"):
        assert len(pd.read_csv(folder / experiment / "capacities.csv")) == 3 * 36
        assert "best_pearson" in set(pd.read_csv(folder / experiment / "statistics.csv").statistic)
    estimates = pd.read_csv(folder / "random/measures.csv")
    assert list(estimates["measure"]) == ["symmetry_gap"] * 3
    assert {path.suffix for path in folder.rglob("*.*")} == {".csv", ".png"}


def test_a_study_with_nothing_finished_is_refused(tmp_path):
    assert "no finished experiment" in refresh(tmp_path, tmp_path / "published", fails=True)


def test_each_gap_gets_the_intervals_that_a_study_naming_it_would(tmp_path):
    experiment, settings = tmp_path / "experiments" / "random", {"resamples": 50, "seed": 3}
    study = made_up.experiment(runs=20, p=(1.2,), q=(1.2,), rivals=False)
    study = made_up.with_measure(study, "symmetry_gap", study.runs["gap"])
    experiment.mkdir(parents=True)
    write_experiment(study, experiment)
    (experiment / "statistics.csv").touch()
    (experiment / "resampling.json").write_text(json.dumps(settings))
    refresh(tmp_path, tmp_path / "published")
    design = replace(study.design, split="holdout", loss="relative")
    expected, published = (
        table.query("split == 'holdout' and loss == 'relative' and statistic == 'best_pearson'")
        for table in (
            statistics(replace(study, design=design), **settings),
            pd.read_csv(tmp_path / "published" / "random" / "statistics.csv"),
        )
    )
    assert len(expected) == 6
    assert list(published["low"]) == pytest.approx(list(expected["low"]), abs=1e-4)


@pytest.mark.parametrize(("exponent", "sign"), [(0.3, -1), (1, 0), (2, 1)])
def test_the_bend_tells_concave_straight_and_convex_apart(exponent, sign):
    curvature = runpy.run_path(PUBLISHED / "curvature.py")["curvature"]
    cell = {"p": (math.inf,), "q": (math.inf,)}  # its axis is k_max, and its norms do not grow
    study = made_up.scaling(exponent=exponent, depth=2, scatter=0.01, noise=0.01, seeds=10, **cell)
    (row,) = curvature(study, "holdout").itertuples()
    assert (row.low > 0) - (row.high < 0) == sign


@pytest.mark.parametrize("experiment", EXPERIMENTS, ids=lambda path: path.name)
def test_published_correlations_follow_from_the_published_runs(experiment):
    rows = pd.read_csv(experiment / "statistics.csv").query(
        "measure == 'capacity' and statistic == 'pearson' and split == 'test' and loss == 'squared'"
    )
    published = rows.set_index(["p", "q"])["value"].to_dict()
    assert published == pytest.approx(correlations(experiment), abs=1e-4)
