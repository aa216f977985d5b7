"""Generate a data set from an equation."""

import sys
from pathlib import Path

from fnoflow.equations.catalogue import read_equation
from fnoflow.equations.making import make_dataset
from fnoflow.equations.progress import Lines
from fnoflow.steps.job import Job, log, run_step


def main(job: Job, *, dataset: Path) -> None:
    equation = read_equation(job.settings)

    def say(line: str) -> None:
        log.info(line)
        print(f"Data set {dataset.stem} ({equation.name()}): {line}", file=sys.stderr)

    others = sorted(set(dataset.parent.glob("*.nc")) - {dataset})
    solved = make_dataset(
        equation, job.record, dataset, stored=others, cores=job.cores, report=Lines(say)
    )
    total = sum(equation.counts.values())
    log.info("solved %d of %d samples; cores: %d", solved, total, job.cores)


if __name__ == "__main__":
    run_step("generate", main)
