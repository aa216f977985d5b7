"""Gather an experiment's runs into its tables.

The step plans the experiment again, so that its command line does not grow with the runs.
"""

from pathlib import Path

from fnoflow.errors import InputError
from fnoflow.formats.experiment import Design, Experiment, write_experiment
from fnoflow.measures import catalogue
from fnoflow.steps.job import Job, log, run_step
from fnoflow.study.config import read_study
from fnoflow.study.gathering import gather
from fnoflow.study.numerics import name_of
from fnoflow.study.plan import plan_study
from fnoflow.study.stored import Store


def main(job: Job, *, tables: list[Path]) -> None:
    folder = tables[0].parent
    study = read_study(job.context["config"])
    (planned,) = plan_study(study).values()
    if planned.digest != job.settings["runs"]:
        raise InputError(f"The files behind {folder} changed after it was planned. Run again.")
    design = Design(**job.settings["design"], baselines=catalogue.baselines())
    store = Store(study.results, study.keep_runs)
    experiment = gather(planned, design, folder, store, **job.settings["certificates"])
    job.found += [folder / "measures" / f"{run}.json" for run in planned.ids]
    outcomes = [store.outcome_file(run) for run in planned.runs]
    outcomes += map(store.outcome_file, planned.listed)
    job.found += map(Path, filter(None, outcomes))
    _warn(experiment, folder)
    write_experiment(experiment, folder)


def _warn(experiment: Experiment, folder: Path) -> None:
    name = experiment.design.name
    diverged = len(experiment.diverged)
    if diverged:
        total = diverged + len(experiment.runs)
        where = folder / "diverged.csv"
        message = "%s: %d of %d runs diverged, and are left out. See %s."
        log.warning(message, name, diverged, total, where)
    if experiment.design.repeats:
        log.warning(
            "%s: %d of its runs are the same model as another, and count once. A setting that it "
            "varies has no effect, or a checkpoint is listed twice.",
            name,
            experiment.design.repeats,
        )
    for caution in experiment.cautions:
        log.warning("%s: %s", name, caution)
    codes = sorted({name_of("train", code) for code in experiment.runs["code"].dropna()})
    if len(codes) > 1:
        log.warning(
            "%s mixes runs trained by different code (%s); the column `code` of runs.csv says "
            "which. Run it without keep_runs to train the older ones again.",
            name,
            ", ".join(codes),
        )


if __name__ == "__main__":
    run_step("collect", main)
