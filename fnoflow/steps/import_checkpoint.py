"""Turn a user's checkpoint into a model file."""

from dataclasses import replace
from pathlib import Path

from fnoflow.formats.digests import check_unchanged
from fnoflow.formats.weights import write_weights
from fnoflow.importers.checkpoints.load import load_weights
from fnoflow.steps.job import Job, run_step


def main(job: Job, *, model: Path) -> None:
    weights = load_weights(job.context["file"])
    check_unchanged(job.context["file"], job.settings["digest"])
    # One of our own models keeps the record of its training.
    write_weights(replace(weights, notes=job.record | weights.notes), model)


if __name__ == "__main__":
    run_step("import_checkpoint", main)
