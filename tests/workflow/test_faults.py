"""Nothing passes for complete that is not, and finished runs come to no harm."""

import os
import re
import shutil
import signal
import subprocess

import pandas as pd

from fnoflow import load_weights
from studies import Clone, wait_until


def test_a_killed_study_recovers_with_the_documented_command(study):
    finished = {path: path.read_bytes() for path in study.models()}
    study.set("experiments.long", {"fixed": {"epochs": 1500}})
    target = "results/experiments/long/runs.csv"
    with study.start(target, start_new_session=True, stderr=subprocess.DEVNULL) as snakemake:
        try:
            log = wait_until(lambda: study.log_that_says("epoch 5/1500"))
        finally:
            os.killpg(snakemake.pid, signal.SIGKILL)
    assert study.models() == list(finished)

    study.run("--unlock")
    study.run(target)
    assert pd.read_csv(study.folder / target, dtype=str)["run"].tolist() == [log.stem]
    assert all(path.read_bytes() == content for path, content in finished.items())


def test_diverged_runs_are_counted_and_an_undefined_table_is_left_empty(study):
    name = "=a&amp;b_% '$(x)', é"
    entry = {"grid": {"learning_rate": [1e-3, 1e9], "kernel": ["none"]}}
    study.set("experiments", {name: entry | {"correlate": "scaling", "p": 2, "q": 2}})
    output = study.run()
    folder = study.results / "experiments" / name
    assert "1 of 2 runs diverged" in output
    assert re.search("1 of 1 cells are left empty: .*runs", output)
    assert pd.read_csv(folder / "diverged.csv")["learning_rate"].tolist() == [1e9]
    assert pd.read_csv(folder / "runs.csv")["learning_rate"].tolist() == [1e-3]
    assert (folder / "table.csv").read_text() == "q,p=2\n2,\n"
    page = (study.results / "report.html").read_text()
    assert "=a&amp;amp;b_%" in page
    assert name not in page


def test_a_damaged_or_mismatched_run_is_named(study):
    truncated, swapped, other = study.models()
    truncated.write_bytes(truncated.read_bytes()[:2000])
    shutil.copy(other, swapped)
    output = study.run("--keep-going", "results/table1.csv", fails=True)
    assert re.search(f"{truncated.parent.name}/model.nc is truncated.*delete it", output)
    assert re.search(f"{swapped.parent.name}/model.nc and .* different trainings", output)


def test_a_job_for_a_run_that_the_config_has_lost_fails(study):
    """This is what a queued job meets when it reads an edited config."""
    model = study.models()[0]
    before = load_weights(model).digest()
    study.set("training.epochs", 3)
    output = study.run("--force", str(model.relative_to(study.folder)), fails=True)
    assert "edited while this job was queued" in output
    assert load_weights(model).digest() == before


def test_a_bad_config_stops_before_any_job(tmp_path):
    study = Clone.fresh(tmp_path)
    output = study.run("--config", "model={kernel: 4}", fails=True)
    assert "model.kernel is '4'. Give an odd size" in output
    assert "Traceback" not in output
    assert not study.results.exists()
