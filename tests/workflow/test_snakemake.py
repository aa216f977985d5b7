"""The workflow uses Snakemake as its manual describes, and works as a module."""

import re
import shutil
import threading
from functools import partial

from typer.testing import CliRunner

import warm
from fnoflow.bundle import PACKAGE
from fnoflow.cli import app
from fnoflow.study.workarounds import cancel_spare_timers
from studies import ROOT, TINY, wait_until

HOST = """
import yaml
from fnoflow.bundle import BUNDLE

module fno:
    snakefile: str(BUNDLE / "Snakefile")
    config: yaml.safe_load(open("study.yaml")) | {keys}
    {prefix}

use rule * from fno as fno_*
"""
HOOKS = re.search(r"(?s)\nonstart:.*?(?=```)", (ROOT / "docs/workflow.md").read_text())[0]


def test_three_attributes_are_read_that_snakemake_does_not_document():
    public = r"snakemake\.(exceptions|utils)\b"
    reaches = []
    for path in [*PACKAGE.rglob("*.py"), *ROOT.glob("workflow/[rs]*/*.[sp]*"), ROOT / "Snakefile"]:
        text = path.read_text(encoding="utf-8")
        imported = re.findall(r"(?m)^ *(?:from|import) (snakemake\S*)", text)
        reaches += [name for name in imported if not re.match(public, name)]
        reaches += re.findall(r"\bworkflow\.\w+|torch\._[a-zA-Z]", text)
    assert sorted(set(reaches)) == [
        f"workflow.{name}" for name in ("config_settings", "get_rule", "group_settings")
    ]


def test_the_schedulers_spare_timers_are_cancelled_and_no_others():
    from snakemake.scheduling.job_scheduler import JobScheduler

    before = set(threading.enumerate())
    for _ in range(5):
        JobScheduler._schedule_reevalutation(None, 600)
    other = threading.Timer(600, print)
    other.start()
    timers = [one for one in threading.enumerate() if one not in before]
    try:
        cancel_spare_timers()
        wait_until(lambda: sum(timer.is_alive() for timer in timers) == 2, seconds=30)
        assert [timer.is_alive() for timer in timers[-2:]] == [True, True]
    finally:
        for timer in timers:
            timer.cancel()


def test_one_display_replaces_the_lines_on_each_job(study):
    study.set("experiments.random.runs", 4)
    output = study.run("--quiet", "rules", "--", "results/table1.csv")
    assert re.findall(r"(\d) of 5 jobs", output) == ["1", "2", "3", "4"]
    assert output.index("4 of 5") < output.index("Pearson")
    assert not re.search("Finished jobid|Select jobs|Job stats", output)


def test_plan_gives_the_hours_and_the_disk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    said = CliRunner().invoke(app, ["plan"]).output
    hours, disk = re.search(r"362 .* ([\d.]+) hours.* ([\d,]+) MB", said).groups()
    assert 2.5 < float(hours) < 4.5  # the published study took 3.3
    assert 900 < int(disk.replace(",", "")) < 1400  # 2 x 362 models of 1.4 MB on average
    assert not list(tmp_path.iterdir())


def host(folder, *arguments, prefix="", hooks="", cold=False, fails=False, **keys):
    folder.mkdir(exist_ok=True)
    (folder / "Snakefile").write_text(HOST.format(prefix=prefix, keys=keys) + hooks)
    shutil.copy(TINY, folder / "study.yaml")
    return warm.run("-m", "snakemake", "-c2", *arguments, cwd=folder, cold=cold, fails=fails)


def test_as_a_module_it_gives_the_same_table_and_notices_another_hosts(built, tmp_path):
    table = tmp_path / "results/table1.csv"
    first = partial(host, tmp_path / "first", table, hooks=HOOKS, results=str(table.parent))
    first(cold=True)
    assert table.read_text() == built.table()
    assert "Nothing to be done" in first()

    host(tmp_path / "second", table, results=str(table.parent), analysis={"loss": "relative"})
    assert table.read_text() != built.table()
    first()
    assert table.read_text() == built.table()


def test_a_modules_prefix_is_refused(tmp_path):
    output = host(tmp_path, "--dry-run", prefix="prefix: 'pre'", fails=True)
    assert "not with a module's prefix" in output
