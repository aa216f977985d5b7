"""How an output was made: its settings, code, inputs, library versions and device."""

import json
import os
import platform
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from fnoflow.formats.atomic import write_text
from fnoflow.formats.digests import canonical, file_digest

_LIBRARIES = ("fnoflow", "numpy", "scipy", "torch", "xarray", "netCDF4", "pandas", "matplotlib")
Files = dict[str, str | list[str]]  # by the names that the rule gives them


@dataclass(frozen=True)
class Order:
    """What a rule asks of its step."""

    settings: dict[str, Any]  # these decide the result
    context: dict[str, Any]  # these do not
    inputs: Files
    outputs: Files
    config: str  # the files that describe the study

    @property
    def made(self) -> list[Path]:
        """The outputs. The job's record lies beside the first."""
        return _paths(self.outputs)

    @property
    def read(self) -> list[Path]:
        return _paths(self.inputs)

    def name(self, path: Path) -> str:
        """A file as seen from the record, so that the results can be moved."""
        return os.path.relpath(path, self.made[0].parent)

    def digests(self, paths: list[Path]) -> dict[str, str]:
        return {self.name(path): file_digest(path) for path in paths}


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in _LIBRARIES:
        # A step's conda environment holds only what that step needs.
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def provenance(settings: Any, code: str) -> dict[str, str]:
    """Text values, ready to be netCDF attributes."""
    return {
        "settings": canonical(settings),
        "code": code,
        "versions": canonical(versions()),
        "device": "cpu",
    }


def write_record(output: Path, record: dict[str, Any]) -> None:
    """A CSV file or a figure has no attributes, so each step leaves its record in a hidden file."""
    write_text(_beside(output), json.dumps(record, indent=1) + "\n")


def read_record(output: Path) -> dict[str, Any] | None:
    try:
        return dict(json.loads(_beside(output).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def _beside(output: Path) -> Path:
    return output.with_name(f".{output.name}.json")


def _paths(files: Files) -> list[Path]:
    groups = [[group] if isinstance(group, str) else group for group in files.values()]
    return [Path(path) for group in groups for path in group]
