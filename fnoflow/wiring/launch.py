"""How a rule starts its step."""

import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fnoflow.bundle import PACKAGE
from fnoflow.formats.settings import canonical, identifier

# Snakemake does not count a param as a reason to rerun if its function takes `output`.


def launcher(step: str, conda: bool) -> Callable[..., str]:
    """The command that runs `step` from this very copy of fnoflow, the one that was hashed."""

    def command(wildcards: Any, output: Any) -> str:
        python, path = ("python", _linked()) if conda else (sys.executable, PACKAGE.parent)
        inherited = [] if conda else [os.environ.get("PYTHONPATH")]
        search = os.pathsep.join(filter(None, [str(path), *inherited]))
        words = ["env", f"PYTHONPATH={search}", python, "-P", "-m", f"fnoflow.steps.{step}"]
        return shlex.join(words)

    return command


def context(of: Callable[[Any], dict[str, Any]]) -> Callable[..., str]:
    """What a step needs that does not decide its result, as JSON."""
    return lambda wildcards, output: canonical(of(wildcards))


def _linked() -> Path:
    """A folder that shows a conda environment fnoflow, but not the packages installed beside it."""
    folder = Path(".snakemake/fnoflow", identifier(str(PACKAGE))).absolute()
    if not (folder / "fnoflow").is_symlink():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "fnoflow").symlink_to(PACKAGE)
    return folder
