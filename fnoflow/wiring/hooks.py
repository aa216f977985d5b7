"""What happens before Snakemake plans, and after it ends."""

import atexit
import gc
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from snakemake.exceptions import WorkflowError

from fnoflow.bundle import BUNDLE
from fnoflow.config.study import refuse_repeated_keys
from fnoflow.errors import InputError
from fnoflow.formats.provenance import read_record
from fnoflow.formats.tables import read_table
from fnoflow.wiring.scheduler import share_timers
from fnoflow.wiring.wires import Wires

_NAMED = 5  # stale files listed per rule


def default_config() -> str:
    """The working folder's config, as `fnoflow init` writes it, or else the paper's."""
    own = Path("config/config.yaml")
    return str(own if own.is_file() else BUNDLE / own)


def wire(workflow: Any, config: dict[str, Any]) -> Wires:
    try:
        refuse_repeated_keys(workflow.configfiles)
        wires = Wires(config)
    except InputError as error:
        raise WorkflowError(f"Config error: {error}") from None
    if workflow.is_main_process:
        # Planning thousands of jobs otherwise spends a sixth of its time on garbage collection.
        gc.set_threshold(100_000)
        share_timers()
        # Snakemake's `onsuccess` is skipped when there is nothing to do, and in a module.
        atexit.register(_close, workflow, wires, Path.cwd())
    return wires


def _close(workflow: Any, wires: Wires, folder: Path) -> None:
    dag = workflow.dag
    if dag is None or workflow.executor_plugin is None:
        return
    jobs = [job for job in dag.jobs if "code" in job.rule.params.keys()]  # noqa: SIM118
    lines = []
    if jobs and not workflow.dryrun and not any(dag.needrun_jobs()):
        made = {str(path) for job in jobs for path in job.output}
        lines += _summary(wires, made, folder)
    lines += _stale([job for job in jobs if not dag.needrun(job)], folder)
    if lines:
        print("", *lines, sep="\n", file=sys.stderr)


def _summary(wires: Wires, made: set[str], folder: Path) -> list[str]:
    lines = []
    for name, outputs in wires.outputs.items():
        path = f"{wires.results}/{outputs.table}.csv"
        files = [path, *(wires.in_experiment(name, f"{n}.csv") for n in ("runs", "diverged"))]
        present = path in made and all((folder / file).is_file() for file in files)
        if present and (wires.plan[name].experiment.entry.table or len(wires.plan) == 1):
            table, runs, diverged = (read_table(folder / file) for file in files)
            table["q"] = table["q"].map("{:g}".format)
            lines += [
                f"{path}: Pearson's r over {len(runs)} runs of {name} ({len(diverged)} diverged)",
                table.to_string(index=False, na_rep="", float_format="{:.3f}".format),
                "",
            ]
    lines += [wires.notice] if wires.notice else []
    report = " Open report.html first." if f"{wires.results}/report.html" in made else ""
    return [*lines, f"The results are in {folder / wires.results}.{report}"]


def _stale(jobs: list[Any], folder: Path) -> list[str]:
    """Name outputs that Snakemake takes as current although other code or settings made them.

    That happens once its own records in `.snakemake/` are gone.
    """
    stale = defaultdict(list)
    for job in jobs:
        record = read_record(folder / job.output[0])
        if record and any(record.get(key) != job.params[key] for key in ("code", "settings")):
            stale[job.rule.name].append(str(job.output[0]))
    if not stale:
        return []
    lines = ["WARNING: older code or other settings made these results, and they were not redone:"]
    for rule, paths in stale.items():
        more = f", and {len(paths) - _NAMED} more" if len(paths) > _NAMED else ""
        lines.append(f"  {rule}: {', '.join(sorted(paths)[:_NAMED])}{more}")
    return [*lines, f"To redo them, end the same command with `-R {' '.join(stale)}`."]
