"""The examples of docs/development.md, applied as they stand."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import torch

import fnoflow
import manual
import warm
from studies import ROOT

MANUAL = manual.page("development.md")
LARGEST = """
DESCRIPTION = "The largest spectral weight"
BASELINE = True


def measure(subject):
    return max(float(abs(layer.spectral).max()) for layer in subject.weights.layers)
"""


def add_file(study, name):
    (code,) = re.findall(rf"(?s)```python\n# (fnoflow/\S+/{name}.py)\n(.*?)```", MANUAL)
    (study.folder / code[0]).write_text(code[1])


def apply_diff(study):
    hunks = re.split(r"(?m)^--- ", re.search(r"(?s)```diff\n(.*?)```", MANUAL)[1])[1:]
    for hunk in hunks:
        file, *lines = hunk.splitlines(keepends=True)
        old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
        study.replace(file.strip(), old, new)
    return len(hunks)


def command(study, words):
    """With the study's copy of the package."""
    return warm.run(*warm.FNOFLOW, *words.split(), cwd=study.folder, stderr=None)


def test_a_setting_takes_two_files_and_keeps_the_stored_runs(study):
    stored = study.stored()
    assert apply_diff(study) == 2
    warm.run(ROOT / "tests" / "golden.py", cwd=study.folder)
    study.set("experiments.warm", {"grid": {"warmup": [0, 3]}})
    study.run("results/table1.csv", "results/experiments/warm/runs.csv")
    assert stored.items() < study.stored().items()
    runs = fnoflow.load_experiment(study.results / "experiments" / "warm")
    assert runs["warmup"].tolist() == [0, 3]
    for experiment in ("random", "warm"):  # the best model may be picked from either
        certificates = pd.read_csv(study.results / "experiments" / experiment / "certificates.csv")
        assert set(certificates["models"]) == {3 + 2}

    (data,) = study.results.glob("datasets/*.nc")
    flags = "--width 4 --modes 4 --epochs 2 --batch-size 8 --warmup 3 --out warm.nc"
    command(study, f"train {data.relative_to(study.folder)} {flags}")
    cold, eased = (fnoflow.load_weights(study.results / f"runs/{r}/model.nc") for r in runs["run"])
    assert (
        fnoflow.load_weights(study.folder / "warm.nc").digest() == eased.digest() != cold.digest()
    )

    study.set("experiments.warm", None)
    study.replace("fnoflow/settings.py", "warmup: int = setting(0,", "warmup: int = setting(5,")
    assert study.pending()["train"] == 3, (
        "runs from before the setting must not take its new default"
    )


def test_a_model_setting_is_trained_stored_and_given_no_bound(study):
    declared = "    depth: int = setting("
    bypass = '    bypass: bool = setting(False, SWITCH, "Add the input of each layer.")\n'
    study.replace("fnoflow/settings.py", declared, bypass + declared)
    layer = "z = layer(v)"
    study.replace("fnoflow/learning/model.py", layer, f"{layer} + self.architecture.bypass * v")
    data = next(study.results.glob("datasets/*.nc")).relative_to(study.folder)
    said = command(study, f"train {data} --width 4 --modes 4 --epochs 2 --bypass --out m.nc")
    found = json.loads(command(study, f"inspect m.nc --data {data} --json"))
    assert (found["architecture"]["bypass"], found["bounds"]) == (True, [])
    assert f"train {found['errors'][0]['squared']:.4g}," in said
    with pytest.raises(ValueError, match="bypass"):
        fnoflow.load_model(study.folder / "m.nc")


def test_an_equation_and_measures_take_a_file_each_and_retrain_nothing(study):
    stored = study.stored()
    add_file(study, "heat")
    add_file(study, "negated_loss")
    (study.folder / "fnoflow/measures/definitions/largest.py").write_text(LARGEST)
    data = {"equation": "heat", "train": 8, "test": 2, "holdout": 0}
    study.set("experiments.heat", {"data": data})
    study.run("results/experiments/random/statistics.csv", "results/experiments/heat/runs.csv")
    assert stored.items() < study.stored().items()

    command(study, "generate --equation heat --train 8 --test 2 --holdout 0 --out heat.nc")
    heat = fnoflow.load_dataset(study.folder / "heat.nc")
    np.testing.assert_allclose(
        np.fft.rfft(heat.u)[..., 2], np.exp(-0.4) * np.fft.rfft(heat.a)[..., 2]
    )
    (run,) = fnoflow.load_experiment(study.results / "experiments" / "heat").itertuples()
    np.testing.assert_equal(
        fnoflow.load_dataset(study.results / f"datasets/{run.dataset}.nc").u, heat.u
    )

    run = fnoflow.load_experiment(study.results / "experiments" / "random").iloc[0]
    model = fnoflow.load_model(study.results / "runs" / run["run"] / "model.nc")
    a, u = fnoflow.load_dataset(study.results / f"datasets/{run['dataset']}.nc").part("train")
    loss = (model(-a) + torch.tensor(u)).square().sum().item() / len(a)
    assert run["negated_loss"] == pytest.approx(loss, rel=1e-5)
    assert run["largest"] == max(abs(layer.spectral).max() for layer in model.to_weights().layers)
    statistics = (study.results / "experiments/random/statistics.csv").read_text()
    assert re.search("(?m)^negated_loss,.*_minus_baseline", statistics)
    assert not re.search("(?m)^largest,.*_minus_baseline", statistics)
