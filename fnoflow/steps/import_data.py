"""Turn a user's file into a data set."""

from dataclasses import replace
from pathlib import Path

from fnoflow.formats.dataset import write_dataset
from fnoflow.formats.digests import check_unchanged
from fnoflow.importers.data.datasets import import_dataset
from fnoflow.importers.data.selection import Selection
from fnoflow.steps.job import Job, log, run_step


def main(job: Job, *, dataset: Path) -> None:
    files = job.context["files"]
    others = dict(zip(job.settings.get("roles", ["test_file"]), files[1:], strict=False))
    data = import_dataset(files[0], Selection(**job.settings["selection"], **others))
    for path, digest in zip(files, job.settings["digests"], strict=True):
        check_unchanged(path, digest)
    log.info("%s", data.notes)
    if "warning" in data.notes:
        log.warning("%s: %s", files[0], data.notes["warning"])
    write_dataset(replace(data, notes=data.notes | job.record), dataset)


if __name__ == "__main__":
    run_step("import_data", main)
