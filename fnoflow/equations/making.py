"""Writing an equation's data set, without solving what is stored or losing what is solved.

A generated file carries two attributes for this. `solver` stands for the code and the settings that
turn an input into its target. `seal` is a hash of the samples, so that a file which was edited
afterwards passes nothing on.
"""

import hashlib
import logging
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from fnoflow.equations.equation import Array, Equation
from fnoflow.equations.sampling import batched, dataset_of, draw_batches
from fnoflow.equations.workers import solving
from fnoflow.errors import InputError
from fnoflow.formats.atomic import together
from fnoflow.formats.dataset import SPLITS, read_dataset, write_dataset
from fnoflow.formats.digests import identifier
from fnoflow.formats.netcdf import read_header
from fnoflow.signals import TERMINATED, deferring_sigterm

logger = logging.getLogger(__name__)
Report = Callable[[int, int], None]  # the samples solved so far, and those to solve in all

_SAVE_SECONDS = 30.0
_SAVE_SHARE = 0.05  # of the time, at most


def make_dataset(
    equation: Equation,
    record: dict[str, str],
    out: Path,
    *,
    stored: Iterable[Path] = (),
    cores: int = 1,
    overwrite: bool = True,
    report: Report = lambda done, total: None,
) -> int:
    """Write what `generate` gives, to the bit. Return how many samples had to be solved."""
    work = _Work(equation, record, unfinished(out))
    for file in [work.unfinished, *stored]:
        work.take(file)
    with deferring_sigterm() as terminated:
        try:
            work.solve_the_rest(cores, report, terminated)
            with together(overwrite=overwrite):
                work.write(out)
        except BaseException:
            work.save()
            if terminated.is_set():  # a cluster ends the workers too, which is no fault of theirs
                raise SystemExit(TERMINATED) from None
            raise
    work.unfinished.unlink(missing_ok=True)
    return work.solved


def unfinished(out: Path) -> Path:
    """Where the samples solved so far are kept, until `out` is written."""
    return out.with_name(f".{out.name}.unfinished")


class _Work:
    """A data set's inputs, and the targets that are known so far."""

    def __init__(self, equation: Equation, record: dict[str, str], unfinished: Path) -> None:
        self.equation = equation
        self.record = record
        self.unfinished = unfinished
        settings = {key: value for key, value in equation.changed().items() if key not in SPLITS}
        self.solver = identifier([equation.name(), record["code"], settings])
        self.batches = draw_batches(equation)
        self.keys = [_digest(a) for _, a in self.batches]
        self.targets: dict[str, Array] = {}  # by key
        self.solved = 0

    def missing(self) -> dict[str, Array]:
        """By key, the inputs that have no target yet."""
        pairs = zip(self.keys, self.batches, strict=True)
        return {key: a for key, (_, a) in pairs if key not in self.targets}

    def take(self, file: Path) -> None:
        """The targets in `file`, if it is whole, unedited and made by this solver."""
        missing = self.missing()
        try:
            if not missing or read_header(file).get("solver") != self.solver:
                return
            data = read_dataset(file)
        except (InputError, OSError):
            return
        if data.notes.get("seal") != _digest(data.a, data.u):
            return
        for split in SPLITS:
            parts = (batched(self.equation, np.asarray(x, np.float64)) for x in data.part(split))
            for a, u in zip(*parts, strict=True):
                if (key := _digest(a)) in missing:
                    self.targets[key] = u.copy()  # a view would keep the whole file in memory

    def solve_the_rest(self, cores: int, report: Report, terminated: threading.Event) -> None:
        missing = self.missing()
        total = sum(map(len, missing.values()))
        report(0, total)
        due = time.monotonic() + _SAVE_SECONDS
        with solving(self.equation, list(missing.values()), cores) as targets:
            for key, u in zip(missing, targets, strict=True):
                self.targets[key] = u
                self.solved += len(u)
                report(self.solved, total)
                if terminated.is_set():
                    raise SystemExit(TERMINATED)
                now = time.monotonic()
                if now >= due:
                    self.save()
                    due = now + max(_SAVE_SECONDS, (time.monotonic() - now) / _SAVE_SHARE)

    def write(self, path: Path) -> None:
        """The samples that have a target."""
        known = [index for index, key in enumerate(self.keys) if key in self.targets]
        batches = [self.batches[index] for index in known]
        targets = [self.targets[self.keys[index]] for index in known]
        data = dataset_of(self.equation, batches, targets, self.record)
        seals = {"solver": self.solver, "seal": _digest(data.a, data.u)}
        write_dataset(replace(data, notes=data.notes | seals), path)

    def save(self) -> None:
        """A failure is only a warning: the work can still finish, and the last file stands."""
        try:
            if self.solved:
                self.write(self.unfinished)
        except OSError as error:
            logger.warning("The samples solved so far are not saved: %s", error)


def _digest(*arrays: np.ndarray) -> str:
    total = hashlib.sha256()
    for array in arrays:
        total.update(np.ascontiguousarray(array).data)
    return total.hexdigest()
