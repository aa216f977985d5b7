"""Whatever changed is redone, and nothing else."""

import shutil

import numpy as np
import pandas as pd
import pytest

import oracle
from fnoflow import load_weights

TRAINING = {"generate", "train"}


def test_table1_is_the_correlation_of_the_oracles_capacity_with_the_gap(built):
    """The whole chain, recomputed from the stored weights and data by the reference code."""
    import xarray as xr
    from scipy.special import ndtr

    runs = pd.read_csv(built.results / "experiments/random/runs.csv", dtype={"run": str})
    data = xr.load_dataset(next(built.results.glob("datasets/*.nc")))
    capacities, gaps = [], []
    for run in runs["run"]:
        weights = load_weights(built.results / "runs" / run / "model.nc")
        layers = [(layer.kernel, layer.spectral) for layer in weights.layers]
        model = weights.lift[0], layers, weights.project[0]
        capacities.append(oracle.capacity(*model, 1.2, 4, "conv"))
        losses = np.array(
            [
                np.sum((oracle.forward(*model, a.T, lambda x: x * ndtr(x), "conv") - u.T) ** 2)
                for a, u in zip(data["a"].values[:32], data["u"].values[:32], strict=True)
            ]
        )
        gaps.append(losses[24:].mean() - losses[:24].mean())

    np.testing.assert_allclose(runs["gap"], gaps, atol=1e-4)
    table = pd.read_csv(built.results / "table1.csv", index_col="q")
    assert list(table.columns) == ["p=1", "p=1.2", "p=1.6", "p=2", "p=4", "p=inf"]
    assert table.loc[4, "p=1.2"] == pytest.approx(np.corrcoef(capacities, gaps)[0, 1], abs=1e-3)


def test_the_study_ends_with_its_table_and_says_that_it_is_small(built):
    closing = built.output[built.output.index("table1.csv: Pearson") :]
    assert "p=1.2" in closing
    assert "Not the paper's size: 32 points" in closing
    assert str(built.results) in closing
    assert "32 points" in (built.results / "report.html").read_text()


def test_comments_touches_and_machine_settings_rerun_nothing(study):
    study.append("learning/loop.py", '\n# A comment.\n\n"""A docstring."""\n')
    study.set("machine", {"device": "cpu", "threads": 2})
    study.set("training.learning_rate", "1e-3")
    for path in [*study.folder.rglob("*.py"), *study.results.glob("datasets/*.nc"), study.config]:
        path.touch()
    assert study.pending() == {}


def test_editing_a_measure_retrains_nothing(study):
    study.append("measures/definitions/capacity.py")
    pending = study.pending()
    assert pending["measure"] == 3
    assert not TRAINING & pending.keys()


def test_editing_a_figure_redraws_only(study):
    study.append("report/scatter.py")
    pending = study.pending()
    assert "plot" in pending
    assert pending.keys() <= {"plot", "typeset", "write_report"}


def test_a_new_grid_retrains_nothing(study):
    pending = study.pending("--config", "experiments={random: {p: [1, 3, .inf]}}")
    assert pending["measure"] == 3
    assert not TRAINING & pending.keys()


def test_editing_training_code_retrains(study):
    study.append("learning/loop.py")
    pending = study.pending()
    assert pending["train"] == 3
    assert "generate" not in pending


def test_editing_the_solver_redoes_the_data_and_the_runs(study):
    study.append("equations/burgers.py")
    pending = study.pending()
    assert (pending["generate"], pending["train"]) == (1, 3)


def test_new_epochs_retrain(study):
    assert study.pending("--config", "training={epochs: 3}")["train"] == 3


def test_added_runs_and_experiments_leave_finished_runs_alone(study):
    study.set("experiments.random.runs", 5)
    assert study.pending()["train"] == 2
    draw = {"modes": [3, 5], "kernel": [1, 3], "weight_decay": [0, 0.5]}
    study.set("experiments", {"renamed": {"runs": 3, "draw": draw}})
    assert not TRAINING & study.pending().keys()


def test_keep_runs_redoes_the_analysis_alone(study):
    old = load_weights(study.models()[0]).notes["code"]
    for module in ("learning/loop.py", "equations/burgers.py"):
        study.append(module)
    study.set("keep_runs", True)
    assert study.pending() == {"write_report": 1}
    study.run()
    assert old in (study.results / "report.html").read_text()
    study.set("experiments.random.runs", 4)
    assert study.pending()["train"] == 1


def test_stale_results_are_named_once_snakemakes_records_are_gone(study):
    shutil.rmtree(study.folder / ".snakemake")
    assert "WARNING" not in study.run()
    study.append("learning/loop.py")
    study.set("analysis.resamples", 101)
    warning = study.run().split("WARNING")[1]
    assert all(model.parent.name in warning for model in study.models())
    assert "statistics.csv" in warning
    assert "table1.csv" not in warning


def test_snakemakes_own_report(study):
    study.run("--report", "snakemake.html")
    assert "figure3.png" in (study.folder / "snakemake.html").read_text()
