"""`fnoflow run`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from fnoflow.bundle import BUNDLE
from fnoflow.errors import InputError


def command(arguments: Annotated[list[str], typer.Argument(help="Snakemake's arguments.")]) -> None:
    """Run the study in this folder with Snakemake, as in `fnoflow run --cores 8`."""
    configs = [Path(argument.removeprefix("--configfile=")) for argument in arguments]
    configs = [path for path in configs if path.suffix in (".yaml", ".yml")]
    for config in filter(Path.is_file, configs or [Path("config/config.yaml")]):
        try:
            config.read_text(encoding="utf-8")
        except UnicodeDecodeError as error:  # Snakemake would name neither the file nor the fix
            raise InputError(f"{config} is not UTF-8 ({error}). Save it as UTF-8.") from None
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
