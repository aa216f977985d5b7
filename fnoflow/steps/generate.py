"""Generate a data set from an equation."""

from pathlib import Path

from fnoflow.equations.catalogue import read_equation
from fnoflow.equations.sampling import generate
from fnoflow.formats.dataset import write_dataset
from fnoflow.steps.job import Job, run_step


def main(job: Job, *, dataset: Path) -> None:
    write_dataset(generate(read_equation(job.settings), job.record), dataset)


if __name__ == "__main__":
    run_step("generate", main)
