"""The only module that touches what Snakemake does not document.

`check` refuses a Snakemake that lacks one of these names, since going on could retrain or delete
stored runs. tests/workflow/test_compat.py tries each use on the installed Snakemake.
"""

import dataclasses
import logging
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import snakemake.api  # first, since the modules below import one another in a circle
from snakemake.exceptions import WorkflowError
from snakemake.logging import logger

from fnoflow.wiring.tasks import Task

try:
    from snakemake.dag import DAG
    from snakemake.jobs import Job, Reason
    from snakemake.persistence import PersistenceBase
    from snakemake.scheduling.job_scheduler import JobScheduler
    from snakemake.settings.enums import Quietness
    from snakemake.workflow import Workflow
except ImportError:
    DAG = Job = Reason = PersistenceBase = JobScheduler = Quietness = Workflow = None

# What Snakemake asks its records about a job, with the answer that reruns nothing.
_SET_ASIDE = {
    "has_outdated_metadata": False,
    "input_changed": (),
    "code_changed": (),
    "software_stack_changed": (),
}
_SET_TIMER = "_schedule_reevalutation"  # as Snakemake spells it
NEEDED = [
    (Workflow, ["_build_dag", "dag", "persistence", "executor_plugin", "is_main_process"]),
    (DAG, ["cleanup", "jobs", "needrun", "needrun_jobs", "reason", "update_jobids"]),
    (Job, ["remove_existing_output", "cleanup"]),
    (Reason and Reason(), ["missing_output", "params_changed"]),
    (PersistenceBase, ["has_metadata", "params_changed", "incomplete", *_SET_ASIDE]),
]


@dataclasses.dataclass(frozen=True)
class Scheduled:
    """A task in the planned workflow."""

    task: Task
    number: int  # Snakemake's id of the job
    due: bool
    reads: list[Path]
    reclaimed: list[Path]  # outputs that a killed job left


class _Change(list[str]):
    """What Snakemake wants of a change in params: the outputs that it touches, and as text, why."""

    def __init__(self, why: str, outputs: Iterable[str]) -> None:
        super().__init__(outputs)
        self.why = why

    def __str__(self) -> str:
        return self.why


def check() -> None:
    missing = [name for owner, names in NEEDED for name in names if not hasattr(owner, name)]
    if missing:
        raise WorkflowError(
            f"Snakemake {snakemake.__version__} lacks {', '.join(missing)}, which fnoflow needs to "
            "keep stored runs safe. Upgrade fnoflow, or: pip install 'snakemake==9.27.*'"
        )


def is_planner(workflow: Any) -> bool:
    """False in the Snakemake that a cluster starts for one job."""
    return bool(workflow.is_main_process)


def uses_cluster(workflow: Any) -> bool:
    return bool(workflow.non_local_exec or workflow.remote_exec)


def runs_jobs_here(workflow: Any) -> bool:
    """On this machine, and in this environment."""
    return not uses_cluster(workflow) and not workflow.deployment_settings.deployment_method


def is_dry_run(workflow: Any) -> bool:
    return bool(workflow.dryrun)


def only_touches(workflow: Any) -> bool:
    return bool(workflow.touch)


def config_files(workflow: Any) -> list[Path]:
    return [Path(file) for file in workflow.configfiles]


def config_overrides(workflow: Any) -> dict[str, Any]:
    """What `--config` gave."""
    return dict(workflow.config_settings.config or {})


def has_own_config_file(workflow: Any) -> bool:
    return bool(workflow.overwrite_configfiles)


def uses_conda(workflow: Any) -> bool:
    return any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method)


def job_slots(workflow: Any) -> int:
    """How many one-core jobs can run at once."""
    given = workflow.resource_settings
    return max(given.cores or 1, 1) if given.nodes in (None, 1) else int(given.nodes)


def hides_rules(workflow: Any) -> bool:
    return Quietness.RULES in (workflow.output_settings.quiet or ())


def is_forced(workflow: Any, paths: Iterable[str]) -> bool:
    """Whether -R, -f or -F asks for one of these files."""
    dag = workflow.dag
    return any(
        path in dag.forcefiles or any(rule.is_producer(path) for rule in dag.forcerules)
        for path in paths
    )


def filter_terminal(keep: Callable[[logging.LogRecord], bool]) -> None:
    """Let `keep` see, and hide, what Snakemake is about to print. Its log file gets everything."""
    for handler in logger.handlers:
        if handler.name == "DefaultStreamHandler":
            handler.addFilter(keep)


def judge_by_own_records(
    workflow: Any, study: Any, planned: Callable[[list[Scheduled]], None]
) -> None:
    """Have each task of `study` say whether it is due, in place of the records in `.snakemake/`.

    Those records hold the shell line and the params, so every upgrade would retrain. `planned` is
    called once the jobs are known, if they are to be executed, and before any starts.
    """
    build = workflow._build_dag

    def own(job: Any) -> Task | None:
        task = _task_of(job)
        return task if task and task.study is study else None

    def build_and_tell() -> None:
        dag = workflow.dag
        forced = set(dag.forcefiles)
        # `--rerun-triggers mtime` asks to keep what other code made. That holds for stored runs,
        # but no table may pass for one of other settings.
        if not any(trigger.name == "PARAMS" for trigger in workflow.rerun_triggers):
            study.store.keep = True
        _answer_for(workflow, own)
        build()
        if workflow.executor_plugin is None:
            return
        dag.cleanup()  # of the jobs past --until
        # Snakemake would start no job after one that --until names, even another that it names.
        dag.untilrules, dag.untilfiles = set(), set()
        dag.update_jobids()
        half_written = dag.forcefiles - forced
        scheduled = []
        for job in dag.jobs:
            task = own(job)
            if task:
                reclaimed = [Path(path) for path in job.output if path in half_written]
                reads = [Path(path) for path in job.input]
                scheduled.append(Scheduled(task, job.jobid, dag.needrun(job), reads, reclaimed))
        planned(scheduled)

    workflow._build_dag = build_and_tell


def has_finished(workflow: Any) -> bool:
    return not any(workflow.dag.needrun_jobs())


def _answer_for(workflow: Any, own: Callable[[Any], Task | None]) -> None:
    records = workflow.persistence

    def set_aside(name: str, answer: Any) -> None:
        ask = getattr(records, name)
        setattr(records, name, lambda job, **more: answer if own(job) else ask(job, **more))

    for name, answer in _SET_ASIDE.items():
        set_aside(name, answer)
    has_metadata = records.has_metadata
    params_changed = records.params_changed
    incomplete = records.incomplete

    def judge(job: Any) -> bool:
        """Snakemake asks this first, whatever the rerun triggers."""
        task = own(job)
        if task is None:
            return bool(has_metadata(job))
        reason = workflow.dag.reason(job)
        # Left to itself, Snakemake does not miss a file from which the targets were already made.
        reason.missing_output.update(path for path in job.output if not Path(path).exists())
        why = "" if reason.missing_output else task.why_due()
        reason.params_changed = _Change(why, job.output if why else [])
        return True

    def why_due(job: Any, **more: Any) -> Any:
        return workflow.dag.reason(job).params_changed if own(job) else params_changed(job, **more)

    async def half_written(job: Any) -> list[Any]:
        return [] if _stores(job) else list(await incomplete(job))

    records.has_metadata = judge
    records.params_changed = why_due
    records.incomplete = half_written


def keep_stored_outputs() -> None:
    """Stop Snakemake from deleting a data set or a run before its job starts, and if it fails.

    Their steps replace them whole. Snakemake's `update` flag would not do: it restores a copy,
    and on a cluster the planner then deletes what the job restored.
    """

    def unless_stored(remove: Callable[..., Any]) -> Callable[..., Any]:
        async def guarded(job: Any, *arguments: Any, **options: Any) -> None:
            if not _stores(job):
                await remove(job, *arguments, **options)

        return guarded

    Job.remove_existing_output = unless_stored(Job.remove_existing_output)
    Job.cleanup = unless_stored(Job.cleanup)


def share_timers() -> None:
    """Keep the scheduler idle while jobs run. A Snakemake without that method is left as it is.

    In Snakemake 9.27 each pass of the scheduler sets a timer for another pass, and each job that
    ends causes a pass of its own. After n jobs it goes through all waiting jobs n times a second.
    """
    set_timer = getattr(JobScheduler, _SET_TIMER, None)
    if set_timer is None:
        return
    due: dict[tuple[Any, float], float] = {}

    def set_one_timer(scheduler: Any, delay: float) -> None:
        # A timer never fires before it is due, so the pass that it causes sets the next one.
        now = time.monotonic()
        if now >= due.get((scheduler, delay), now):
            due[scheduler, delay] = now + delay
            set_timer(scheduler, delay)

    setattr(JobScheduler, _SET_TIMER, set_one_timer)


def _task_of(job: Any) -> Task | None:
    # Another workflow's params are not evaluated, as they may need files that are yet to be made.
    if "fnoflow" not in job.rule.params.keys():  # noqa: SIM118
        return None
    task = job.params.fnoflow
    return task if isinstance(task, Task) else None


def _stores(job: Any) -> bool:
    task = _task_of(job)
    return task is not None and task.makes is not None
