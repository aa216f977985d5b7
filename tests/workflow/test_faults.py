"""Nothing passes for complete that is not, and finished runs come to no harm."""

import os
import re
import shutil
import signal
import subprocess

import pandas as pd

from fnoflow import load_weights
from studies import Clone, has_text, wait_until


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


def test_a_kill_while_retraining_loses_nothing_and_undoing_the_edit_costs_nothing(study):
    stored = study.stored()
    endless = (
        "\nLoop.rate = lambda self: print('stuck', flush=True) or __import__('time').sleep(600)\n"
    )
    study.append("learning/loop.py", endless)
    with (study.folder / "out").open("w") as out:
        snakemake = study.start(start_new_session=True, stdout=out, stderr=out)
    with snakemake:
        try:
            wait_until(lambda: has_text(study.folder / "out", "stuck"))
        finally:
            os.killpg(snakemake.pid, signal.SIGKILL)
    said = (study.folder / "out").read_text()
    assert said.index("3 stored runs") < said.index("rule train")
    assert study.stored() == stored

    study.replace("fnoflow/learning/loop.py", endless, "")
    study.run("--unlock")
    assert study.pending() == {}


def test_a_failed_retraining_leaves_the_old_runs(study):
    stored = study.stored()
    study.append("learning/loop.py", "\nLoop.rate = lambda self: 1 / 0\n")
    assert "ZeroDivisionError" in study.run("--keep-going", fails=True)
    assert study.stored() == stored


def test_a_truncated_data_set_and_damaged_runs_are_named_and_made_again(study):
    stored = study.stored()
    table = (study.results / "table1.csv").read_text()
    (data,) = study.results.glob("datasets/*.nc")
    sound, truncated, deleted = study.models()
    for path in (data, truncated):
        path.write_bytes(path.read_bytes()[:2000])
    deleted.unlink()
    output = study.run("--keep-going", "results/table1.csv")
    assert re.search(f"{data.name} will be made again, because .* truncated", output)
    assert f"2 stored runs ({truncated.parent.name}, {deleted.parent.name})" in output
    kept = {name: old for name, old in stored.items() if name.parent.name == sound.parent.name}
    assert kept.items() < study.stored().items()
    assert study.stored().keys() == stored.keys()
    assert (study.results / "table1.csv").read_text() == table


def test_a_lost_or_moved_data_set_retrains_nothing(study):
    study.set("experiments.random.runs", 4)
    moved = shutil.copytree(study.results, study.folder / "moved", copy_function=shutil.copy)
    next(moved.glob("datasets/*.nc")).touch()
    assert study.pending("--config", "results=moved")["train"] == 1
    next(study.results.glob("datasets/*.nc")).unlink()
    pending = study.pending()
    assert (pending["generate"], pending["train"]) == (1, 1)
    assert study.pending("-R", "train")["train"] == 4


def test_kept_runs_are_never_measured_against_the_wrong_files(study):
    _, swapped, other = study.models()
    shutil.copy(other, swapped)
    study.replace("fnoflow/equations/burgers.py", "return result + mean", "return result")
    next(study.results.glob("datasets/*.nc")).unlink()
    output = study.run("--config", "keep_runs=true", "--keep-going", fails=True)
    assert re.search(f"{swapped.parent.name}/model.nc and .* different trainings", output)
    assert f"{other.parent.name}/model.nc was trained on other data" in output


def test_a_users_file_at_an_output_is_named_and_left(study):
    table = study.results / "table1.csv"
    table.write_text("my,own\n1,2\n")
    output = study.run()
    assert "WARNING: results/table1.csv: this is no longer what fnoflow wrote" in output
    assert "Traceback" not in output
    study.set("experiments.random.runs", 4)
    assert "makes results/table1.csv, but what is there" in study.run(fails=True)
    assert "but what is there" in study.run("--force", "results/table1.csv", fails=True)
    (study.results / ".table1.csv.json").unlink()
    assert "makes results/table1.csv, but what is there" in study.run("--forceall", fails=True)
    assert table.read_text() == "my,own\n1,2\n"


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
