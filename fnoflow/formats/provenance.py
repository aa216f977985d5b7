"""How an output was made: its settings, code hash, library versions and device."""

import json
import platform
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from fnoflow.formats.atomic import write_text
from fnoflow.formats.settings import canonical

_LIBRARIES = ("fnoflow", "numpy", "scipy", "torch", "xarray", "netCDF4", "pandas", "matplotlib")


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in _LIBRARIES:
        # A step's conda environment holds only what that step needs.
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def provenance(settings: Any, code: str, device: str = "cpu") -> dict[str, str]:
    """Text values, ready to be netCDF attributes."""
    return {
        "settings": canonical(settings),
        "code": code,
        "versions": canonical(versions()),
        "device": device,
    }


def write_record(output: Path, record: dict[str, str]) -> None:
    """A CSV file or a figure has no attributes, so each step leaves its record in a hidden file."""
    write_text(_beside(output), json.dumps(record, indent=1) + "\n")


def read_record(output: Path) -> dict[str, str] | None:
    try:
        return dict(json.loads(_beside(output).read_bytes()))
    except (OSError, ValueError):
        return None


def _beside(output: Path) -> Path:
    return output.with_name(f".{output.name}.json")
