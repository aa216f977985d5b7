"""Generate a Burgers data set."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from fnoflow.equations.problem import Burgers
from fnoflow.formats.dataset import write_dataset
from fnoflow.steps.job import Job, run_step


def generate_to(path: Path, settings: dict[str, Any], record: dict[str, str]) -> None:
    problem = {key: value for key, value in settings.items() if key != "equation"}
    data = Burgers(**problem).generate()
    write_dataset(replace(data, notes=data.notes | record), path)


def main(job: Job) -> None:
    generate_to(job.outputs[0], job.settings, job.record)


if __name__ == "__main__":
    run_step("generate", main)
