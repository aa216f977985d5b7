"""`fnoflow run`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from fnoflow.bundle import BUNDLE


def command(arguments: Annotated[list[str], typer.Argument(help="Snakemake's arguments.")]) -> None:
    """Run the study in this folder with Snakemake, as in `fnoflow run --cores 8`."""
    # Without `fnoflow init` there is no slurm/ here, and the bundled profile serves.
    if not Path("slurm/config.yaml").is_file():
        bundled = str(BUNDLE / "slurm")
        for i, argument in enumerate(arguments):
            if argument == "--profile=slurm":
                arguments[i] = f"--profile={bundled}"
            elif arguments[i : i + 2] == ["--profile", "slurm"]:
                arguments[i + 1] = bundled
    snakemake = [sys.executable, "-m", "snakemake", "--snakefile", str(BUNDLE / "Snakefile")]
    os.execv(sys.executable, [*snakemake, *arguments])
