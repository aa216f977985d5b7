"""What every step does around its work: read its order, log, and record how it ran."""

import argparse
import json
import logging
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fnoflow.errors import InputError
from fnoflow.formats.provenance import Order, provenance, write_record
from fnoflow.study.fingerprint import snapshot
from fnoflow.study.numerics import code_of

log = logging.getLogger("fnoflow")


@dataclass
class Job:
    settings: dict[str, Any]  # these decide the result
    context: dict[str, Any]  # these do not: the machine, and where users' files are
    record: dict[str, str]  # how it ran, for the attributes of a netCDF output
    found: list[Path] = field(default_factory=list)  # inputs that the step finds by itself
    cores: int = 1


def run_step(name: str, work: Callable[..., None]) -> None:
    """Call `work` with the job, and with the rule's inputs and outputs under their names."""
    parser = argparse.ArgumentParser(prog=f"python -m fnoflow.steps.{name}")
    parser.add_argument("order", type=json.loads)
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--cores", type=int, default=1)
    parser.add_argument("--planned", nargs=2, metavar=("SNAPSHOT", "CODE"), default=["", ""])
    given = parser.parse_args()
    order = Order(**given.order)
    _log_to(given.log)

    files: dict[str, Any] = {}
    for key, paths in (order.inputs | order.outputs).items():
        files[key] = Path(paths) if isinstance(paths, str) else list(map(Path, paths))
    try:
        # The hash is of the code that runs now, which may have been edited since the planning.
        planned_snapshot, planned_code = given.planned
        code = planned_code if planned_snapshot == snapshot() else code_of(name, order.settings)
        record = provenance(order.settings, code)
        job = Job(order.settings, order.context, record, cores=given.cores)
        inputs = order.digests(order.read)
        work(job, **files)
        origin = {
            "config": order.config,
            "inputs": inputs,
            "found": order.digests(job.found),
            "outputs": order.digests(order.made),
        }
        write_record(order.made[0], record | origin)
    except Exception as error:
        log.error("%s", error, exc_info=not isinstance(error, InputError | OSError))
        sys.exit(1)


def _log_to(file: Path) -> None:
    """Warnings and errors reach the terminal as well."""
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.WARNING)
    handlers: list[logging.Handler] = [terminal, logging.FileHandler(file, "w", "utf-8")]
    logging.basicConfig(handlers=handlers, format="%(levelname)s: %(message)s")
    log.setLevel(logging.INFO)
