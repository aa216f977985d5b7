"""What a release stored opens under today's code, and nothing is trained again."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch

import fnoflow
from studies import ROOT, TINY, Clone

RELEASE = "3f8bd7e"
CODE = ("fnoflow", "workflow", "config", "profiles", "slurm", "Snakefile")
SAVE_WHOLE = """
import fnoflow, torch
model = fnoflow.FNO(modes=3, width=2, activation="relu")
torch.save(model, "whole.pt")
torch.save(model(torch.ones(1, 1, 8)).detach(), "prediction.pt")
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A folder in which the release ran a study, and whose code was then replaced by today's."""
    archive = subprocess.run(["git", "archive", RELEASE, *CODE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this copy of the project lacks the commit {RELEASE}")
    folder = tmp_path_factory.mktemp("released")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    shutil.copy(TINY, folder / "study.yaml")
    study = Clone(folder)
    a = np.random.default_rng(0).standard_normal((10, 16))
    np.savez(folder / "mine.npz", a=a, u=np.tanh(a))
    data = {"file": "mine.npz", "input": "a", "target": "u", "axes": "sample,x", "test": 0.3}
    study.set("experiments.own", {"data": data, "fixed": {"kernel": "none"}})
    study.run()
    subprocess.run([sys.executable, "-c", SAVE_WHOLE], cwd=folder, check=True)
    assert fnoflow.load_weights(study.models()[0]).notes["code"] == "1b8fc727c4a9"
    for name in CODE[:-1]:
        shutil.rmtree(folder / name)
    config = study.config.read_text()
    Clone.fresh(folder).config.write_text(config)
    return study


def tables(study):
    """As text. The statistics are left out, since their p-values have been corrected."""
    paths = [path for path in study.results.rglob("*.csv") if path.name != "statistics.csv"]
    return {
        path.relative_to(study.results): pd.read_csv(path, dtype=str, keep_default_na=False)
        for path in paths
    }


def lost(before, after):
    """The tables that lack a row that they had. New rows and new columns are no loss."""
    return [
        path
        for path, old in before.items()
        if not set(map(tuple, old.values)) <= set(map(tuple, after[path][old.columns].values))
    ]


def test_a_stored_study_is_kept_byte_for_byte_without_a_warning(released, tmp_path):
    study = released.copy(tmp_path / "study")
    stored, before = study.stored(), tables(study)
    assert len(stored) == 2 + 4 * 3
    assert not {"generate", "import_data", "train"} & study.pending().keys()
    output = study.output + study.run()
    assert not re.search("NOTE|metadata\\b.*missing|missing.*metadata", output)
    assert all("own: 36 of 36 cells" in line for line in re.findall("(?i)warning.*", output))
    assert study.stored() == stored
    assert lost(before, tables(study)) == []
    assert (
        fnoflow.load_experiment(study.results / "experiments/random")["symmetry_gap"].count() == 3
    )
    assert "not the current code" not in (study.results / "report.html").read_text()
    assert study.pending() == {}

    study.set("experiments.random.runs", 4)
    assert "different code" not in study.run("results/table1.csv")
    assert stored.items() < study.stored().items()


def test_forcing_or_an_edit_still_retrains_to_the_same_weights_but_for_rounding(released, tmp_path):
    study = released.copy(tmp_path / "study")
    model = study.models()[0]
    before = fnoflow.load_model(model).state_dict()
    assert study.pending("-R", "train")["train"] == 4
    study.run("-R", "train", "--", str(model.relative_to(study.folder)))
    notes = fnoflow.load_weights(model).notes
    assert (notes["code"], notes["trained_by"]) == ("numerics 1", "native")
    torch.testing.assert_close(fnoflow.load_model(model).state_dict(), before, rtol=0, atol=1e-6)
    study.replace("fnoflow/equations/burgers.py", "setting(0.01,", "setting(0.1,")
    assert study.pending()["train"] == 3


def test_a_module_that_was_saved_whole_still_loads(released):
    expected = torch.load(released.folder / "prediction.pt")
    whole = released.folder / "whole.pt"
    for model in (torch.load(whole, weights_only=False), fnoflow.load_model(whole)):
        torch.testing.assert_close(model(torch.ones(1, 1, 8)), expected)
