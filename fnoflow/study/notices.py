"""What a study says before its first job, and after its last."""

import math
import shlex
from collections.abc import Callable, Iterable
from pathlib import Path

from fnoflow.formats.netcdf import read_header
from fnoflow.formats.tables import read_table
from fnoflow.learning.fast.native.build import obstacle
from fnoflow.study import costs
from fnoflow.study.runs import Run
from fnoflow.study.study import Study


def retraining(study: Study) -> list[str]:
    """The runs that are stored from other code, and how to go on with them."""
    if not study.spared or study.config.keep_runs:
        return []
    runs = [study.runs[id] for id in set().union(*study.spared.values())]
    lines = [
        f"NOTE: the code that decides the numbers has changed, so {_count(len(runs), 'run')} will "
        f"be trained again, under new ids, in about {_duration(_training_seconds(study, runs))} of "
        "one core. The stored runs stay. To go on with those instead, stop, and add"
    ]
    for keep, ids in study.spared.items():
        option = shlex.quote(f"keep_runs={','.join(keep)}")
        lines.append(f"    --config {option}    # keeps {_count(len(ids), 'run')}")
    return lines


def opening(study: Study) -> list[str]:
    """What is left of the whole study, whatever the targets are."""
    runs = [run for run in study.runs.values() if not run.place.stored]
    twins = study.twins_to_train
    datasets = [data for data in study.datasets.values() if not data.place.stored]
    seconds = _training_seconds(study, [*runs, *twins])
    seconds += sum(study.solving[data.id].seconds for data in datasets if not data.files)
    size = sum(map(costs.run_bytes, runs)) + sum(map(costs.dataset_bytes, datasets))
    line = f"The study has {_count(len(study.runs), 'run')}, {len(runs):,} of them to train"
    line += f", and {_count(len(twins), 'twin')} to train." if twins else "."
    if seconds:
        megabytes = math.ceil(size / 1e6)
        line += f" Expect about {_duration(seconds)} of one core, and {megabytes:,} MB of disk."
    unbuilt = obstacle("DEFAULT") if runs else ""
    return [f"WARNING: {unbuilt}", line] if unbuilt else [line]


def _training_seconds(study: Study, runs: list[Run]) -> float:
    """The stored runs tell how fast this machine is."""
    stored = [run for run in study.runs.values() if run.place.stored]
    headers = [study.store.header(study.store.run_file(run.id, "outcome")) for run in stored]
    taken = sum(float(header["seconds"]) for header in headers if header)
    pace = taken / sum(map(costs.training_seconds, stored)) if taken else 1.0
    return sum(costs.JOB_SECONDS + pace * costs.training_seconds(run) for run in runs)


def closing(study: Study, is_new: Callable[[Path], bool]) -> list[str]:
    """The tables and the findings that this invocation made. Any other may be out of date."""
    results = Path(study.results)
    lines = []
    for name, outputs in study.outputs.items():
        path = results / f"{outputs.table}.csv"
        config = study.experiments[name].config
        named = config.entry.table or (config.asks_of_capacity and len(study.experiments) == 1)
        if named and is_new(path):
            lines += [*_table(path, results / "experiments" / name), ""]
    report = results / "report.html"
    if is_new(report):
        lines += (results / "findings.txt").read_text(encoding="utf-8").splitlines()
    lines += _slowly_trained(study, is_new)
    if lines:
        lines += filter(None, [study.notice_on(study.experiments)])
    return [*lines, f"The report is {report.absolute()}"] if is_new(report) else lines


def unfinished(study: Study) -> list[str]:
    """After a failure, such as a cluster's time limit on the last retry."""
    saved = [id for id in study.runs if any(Path(study.results, "runs", id).glob("*.checkpoint"))]
    if not saved:
        return []
    return [
        f"NOTE: {_count(len(saved), 'run')} ({some(saved)}) stopped early, as at a time limit. "
        "The same command goes on from the progress that was saved."
    ]


def _slowly_trained(study: Study, is_new: Callable[[Path], bool]) -> list[str]:
    files = {id: Path(study.store.run_file(id, "model")) for id in study.runs}
    headers = {id: read_header(file) for id, file in files.items() if is_new(file)}
    slow = [
        id
        for id, header in headers.items()
        if header.get("device") == "cpu" and header.get("trained_by") in ("tuned", "autograd")
    ]
    if not slow:
        return []
    return [
        f"NOTE: {_count(len(slow), 'run')} ({some(slow)}) trained on a CPU without the native "
        "step, which is the fastest. docs/training-step.md says which models it covers."
    ]


def _table(path: Path, experiment: Path) -> list[str]:
    table = read_table(path)
    runs = len(read_table(experiment / "runs.csv"))
    diverged = len(read_table(experiment / "diverged.csv"))
    table["q"] = table["q"].map("{:g}".format)
    return [
        f"{path}: Pearson's r over {runs} runs of {experiment.name} ({diverged} diverged)",
        table.to_string(index=False, na_rep="", float_format="{:.3f}".format),
    ]


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} hours"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(things: Iterable[object], most: int = 5) -> str:
    names = sorted(map(str, things))
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
