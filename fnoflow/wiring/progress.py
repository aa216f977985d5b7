"""How far a study is, and how long it has left."""

import logging
import sys
import time
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn
from snakemake_interface_logger_plugins.common import LogEvent

from fnoflow.wiring import compat
from fnoflow.wiring.notices import duration

_LINES = 10  # in a log, where a bar cannot be redrawn
_PRIOR_SECONDS = 30.0  # the expected pace counts for as much as this long a look at the real one


class Display:
    """Under `--quiet rules` it replaces Snakemake's lines on each job. Otherwise it joins them."""

    def __init__(self, workflow: Any) -> None:
        self.workflow = workflow
        self.alone = compat.hides_rules(workflow) and not compat.is_dry_run(workflow)
        self.waiting: dict[int, float] = {}  # each job's expected seconds
        self.bar: Progress | None = None
        compat.filter_terminal(self._keep)

    def start(self, seconds: dict[int, float]) -> None:
        self.waiting = dict(seconds)
        self.jobs = len(seconds)
        self.total = sum(seconds.values())
        self.began = time.monotonic()
        self.lines = 0
        if self.alone and self.waiting and sys.stderr.isatty():
            columns = (BarColumn(), TaskProgressColumn(), "{task.description}")
            self.bar = Progress(*columns, console=Console(stderr=True), transient=True)
            self.bar.add_task(self._status(), total=self.total)
            self.bar.start()

    def stop(self) -> None:
        if self.bar:
            self.bar.stop()

    def _keep(self, record: logging.LogRecord) -> bool:
        if getattr(record, "event", None) == LogEvent.JOB_FINISHED:
            self._finish(getattr(record, "job_id", -1))
        return not self.alone or record.levelno > logging.INFO or "Nothing to be" in str(record.msg)

    def _finish(self, job: int) -> None:
        if self.waiting.pop(job, None) is None:
            return
        done = self.total - sum(self.waiting.values())
        lines = int(_LINES * done / self.total)
        if self.bar:
            self.bar.update(self.bar.task_ids[0], completed=done, description=self._status())
        elif self.waiting and lines > self.lines:
            self.lines = lines
            print(f"{done / self.total:.0%}: {self._status()}", file=sys.stderr)

    def _status(self) -> str:
        left = sum(self.waiting.values())
        elapsed = time.monotonic() - self.began
        slots = compat.job_slots(self.workflow)
        seconds = time_left(self.total - left, left, elapsed, slots)
        done = self.jobs - len(self.waiting)
        return f"{done:,} of {self.jobs:,} jobs done, about {duration(seconds)} left"


def time_left(done: float, left: float, elapsed: float, slots: int) -> float:
    """`done` and `left` are expected seconds of work, which `slots` jobs share."""
    pace = (elapsed + _PRIOR_SECONDS) / (done + _PRIOR_SECONDS * slots)
    return left * pace
