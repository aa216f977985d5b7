"""The published results, and the command that refreshes them."""

import shutil
import subprocess
import sys

import pandas as pd
import pytest
from scipy import stats

from studies import ROOT

PUBLISHED = ROOT / "docs" / "reproduction"
EXPERIMENTS = sorted(path.parent for path in PUBLISHED.rglob("runs.csv"))


def refresh(results, folder):
    command = [sys.executable, PUBLISHED / "refresh.py", results, folder]
    return subprocess.run(command, capture_output=True, text=True, check=False)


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
    assert refresh(results, folder).returncode == 0
    assert (folder / "table1.csv").read_text() == (results / "table1.csv").read_text()
    for experiment in ("random", "sensitivity/random"):
        assert len(pd.read_csv(folder / experiment / "capacities.csv")) == 3 * 36
        assert "best_pearson" in set(pd.read_csv(folder / experiment / "statistics.csv").statistic)
    assert {path.suffix for path in folder.rglob("*.*")} == {".csv", ".png"}


def test_a_study_with_nothing_finished_is_refused(tmp_path):
    done = refresh(tmp_path, tmp_path / "published")
    assert done.returncode == 1
    assert "no finished experiment" in done.stderr


@pytest.mark.parametrize("experiment", EXPERIMENTS, ids=lambda path: path.name)
def test_published_correlations_follow_from_the_published_runs(experiment):
    rows = pd.read_csv(experiment / "statistics.csv").query(
        "measure == 'capacity' and statistic == 'pearson' and split == 'test' and loss == 'squared'"
    )
    published = rows.set_index(["p", "q"])["value"].to_dict()
    assert published == pytest.approx(correlations(experiment), abs=1e-4)
