"""What every step does around its work: read its arguments, log, and record how it ran."""

import argparse
import json
import logging
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fnoflow.errors import InputError
from fnoflow.fingerprint import fingerprint
from fnoflow.formats.provenance import provenance, write_record

log = logging.getLogger("fnoflow")


@dataclass
class Job:
    settings: dict[str, Any]  # these decide the result
    context: dict[str, Any]  # these do not: the machine, and where users' files are
    inputs: list[Path]
    outputs: list[Path]
    record: dict[str, str]


def run_step(name: str, work: Callable[[Job], None]) -> None:
    """Warnings and errors reach the terminal as well as the log."""
    parser = argparse.ArgumentParser(prog=f"python -m fnoflow.steps.{name}")
    parser.add_argument("--settings", type=json.loads, required=True)
    parser.add_argument("--context", type=json.loads, default={})
    parser.add_argument("--inputs", type=Path, nargs="*", default=[])
    parser.add_argument("--outputs", type=Path, nargs="+", required=True)
    parser.add_argument("--log", type=Path, required=True)
    given = parser.parse_args()

    terminal = logging.StreamHandler()
    terminal.setLevel(logging.WARNING)
    handlers = [terminal, logging.FileHandler(given.log, encoding="utf-8")]  # type: list[Any]
    logging.basicConfig(handlers=handlers, format="%(levelname)s: %(message)s")
    log.setLevel(logging.INFO)

    # The hash is of the code that runs now, which may have been edited since the job was planned.
    record = provenance(given.settings, fingerprint(name))
    job = Job(given.settings, given.context, given.inputs, given.outputs, record)
    try:
        work(job)
        write_record(job.outputs[0], job.record)
    except Exception as error:
        log.error("%s", error, exc_info=not isinstance(error, InputError | OSError))
        sys.exit(1)
