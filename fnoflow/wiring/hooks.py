"""What happens before Snakemake plans, once it has, and after it ends."""

import atexit
import gc
import sys
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from snakemake.exceptions import WorkflowError
from snakemake.utils import update_config

from fnoflow.bundle import BUNDLE
from fnoflow.errors import InputError
from fnoflow.study.config_files import read_config
from fnoflow.wiring import compat, notices
from fnoflow.wiring.compat import Scheduled
from fnoflow.wiring.progress import Display
from fnoflow.wiring.server import Server
from fnoflow.wiring.wires import Wires


def default_config() -> str:
    """The working folder's config, as `fnoflow init` writes it, or else the paper's."""
    own = Path("config/config.yaml")
    file = own if own.is_file() else BUNDLE / own
    try:
        read_config(file)  # before Snakemake does, which would not say where a fault is
    except InputError as error:
        raise WorkflowError(f"Config error: {error}") from None
    return str(file)


def wire(workflow: Any, config: dict[str, Any]) -> Wires:
    compat.check()
    try:
        wires = Wires(_as_meant(workflow, config), workflow)
    except InputError as error:
        raise WorkflowError(f"Config error: {error}") from None
    compat.keep_stored_outputs()
    if compat.is_planner(workflow):
        # Planning thousands of jobs otherwise spends a sixth of its time on garbage collection.
        gc.set_threshold(100_000)
        compat.share_timers()
        display = Display(workflow)
        compat.judge_by_own_records(workflow, wires, partial(_open, workflow, wires, display))
    return wires


def _as_meant(workflow: Any, config: dict[str, Any]) -> dict[str, Any]:
    """Read the config's files again, unless an enclosing workflow has made it from more."""
    as_yaml: dict[str, Any] = {}
    as_meant: dict[str, Any] = {}
    for file in compat.config_files(workflow):
        update_config(as_meant, read_config(file))
        update_config(as_yaml, yaml.safe_load(file.read_bytes()))
    for reading in (as_yaml, as_meant):
        update_config(reading, compat.config_overrides(workflow))
    return as_meant if as_yaml == config else config


def _open(workflow: Any, wires: Wires, display: Display, jobs: list[Scheduled]) -> None:
    if compat.only_touches(workflow):
        _say(["NOTE: --touch makes no result current. To keep stored runs, use keep_runs."])
        return
    try:
        changed = notices.protect_foreign_files(jobs)
    except InputError as error:
        raise WorkflowError(str(error)) from None
    news = notices.opening(wires, jobs, compat.job_slots(workflow))
    if compat.is_dry_run(workflow):
        atexit.register(_say, [*changed, *news])  # or the list of jobs would push it off the screen
        return
    _say(news)
    if compat.runs_jobs_here(workflow):
        Server.start(sum(job.due for job in jobs))
    display.start(notices.seconds_of(wires, jobs))
    # Snakemake's `onsuccess` is skipped when there is nothing to do, and in a module.
    atexit.register(_close, wires, display, jobs, changed, Path.cwd(), workflow)


def _close(
    wires: Wires,
    display: Display,
    jobs: list[Scheduled],
    changed: list[str],
    folder: Path,
    workflow: Any,
) -> None:
    display.stop()
    finished = jobs and compat.has_finished(workflow)
    summary = notices.closing(wires, jobs, folder, trusted=not changed) if finished else []
    _say([*summary, *changed])


def _say(lines: list[str]) -> None:
    if lines:
        print("", *lines, sep="\n", file=sys.stderr)
