"""Turn a user's file into a data set."""

from dataclasses import replace

from fnoflow.formats.dataset import write_dataset
from fnoflow.formats.digests import check_unchanged
from fnoflow.importers.data.datasets import import_dataset
from fnoflow.importers.data.selection import Selection
from fnoflow.steps.job import Job, log, run_step


def main(job: Job) -> None:
    file, *test_file = files = job.context["files"]
    selection = Selection(**job.settings["selection"], test_file=next(iter(test_file), None))
    data = import_dataset(file, selection)
    for path, digest in zip(files, job.settings["digests"], strict=True):
        check_unchanged(path, digest)
    log.info("%s", data.notes)
    write_dataset(replace(data, notes=data.notes | job.record), job.outputs[0])


if __name__ == "__main__":
    run_step("import_data", main)
