"""A job as fnoflow sees it: the command that runs its step, and whether its outputs are current."""

import json
import os
import shlex
import sys
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from fnoflow.bundle import PACKAGE
from fnoflow.formats.digests import canonical, identifier
from fnoflow.formats.provenance import Order, read_record
from fnoflow.study.numerics import code_of
from fnoflow.study.plan import Run, Source
from fnoflow.wiring.server import Server, search_path


@dataclass(frozen=True, repr=False)
class Task:
    """A rule's one param. In the shell line it reads as the step's command."""

    step: str
    order: Order
    study: Any  # the `Wires` that it belongs to, since a workflow may hold several as modules
    makes: Run | Source | None  # what it stores; the other tasks are analysis, and cheap to redo
    conda: bool

    def __repr__(self) -> str:
        python, path = ("python", _linked()) if self.conda else (sys.executable, search_path())
        settings = json.loads(canonical(self.order.settings))  # as the record will have them
        order = json.dumps(asdict(self.order) | {"settings": settings}, default=str)
        launcher = ["fnoflow.launch", Server.address] if Server.address else []
        words = [python, "-P", "-m", *launcher, f"fnoflow.steps.{self.step}", order]
        planned = ["--planned", self.study.snapshot, code_of(self.step, self.order.settings)]
        return shlex.join(["env", f"PYTHONPATH={path}", *words, *planned])

    @cached_property
    def record(self) -> dict[str, Any]:
        """What the step wrote down when it last ran; empty if it has not."""
        return read_record(self.order.made[0]) or {}

    def why_due(self) -> str:
        """Why outputs that exist must be made again, or nothing. Their own records decide."""
        if self.makes is not None:
            return self.study.store.why_due(self.makes) or ""
        if not self.record:
            return "nothing records what made the outputs"
        if self.record.get("code") != code_of(self.step, self.order.settings):
            return "the step's code has changed"
        if self.record.get("settings") != canonical(self.order.settings):
            return "the step's settings have changed"
        inputs = self.record.get("inputs", {})
        if list(inputs) != [self.order.name(path) for path in self.order.read]:
            return "the outputs were made from other files"
        for name, digest in (inputs | self.record.get("found", {})).items():
            path = os.path.normpath(self.order.made[0].parent / name)
            if self.study.store.digest(path) != digest:
                return f"{path} has changed"
        return ""

    def foreign(self) -> list[Path]:
        """The files at an analysis's outputs that are not what the step wrote."""
        if self.makes is not None:
            return []
        present = [path for path in self.order.made if path.exists()]
        if self.record and "outputs" not in self.record:  # release 3f8bd7e kept no digests
            return []
        written = self.record.get("outputs", {})
        return [
            path
            for path in present
            if written.get(self.order.name(path), "") != self.study.store.digest(str(path))
        ]


def _linked() -> Path:
    """A folder that shows a conda environment fnoflow, but not the packages installed beside it."""
    folder = Path(".snakemake/fnoflow", identifier(str(PACKAGE))).absolute()
    if not (folder / "fnoflow").is_symlink():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "fnoflow").symlink_to(PACKAGE)
    return folder
