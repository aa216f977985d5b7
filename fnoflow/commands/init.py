"""`fnoflow init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from fnoflow.bundle import BUNDLE
from fnoflow.formats.atomic import write_text


def command(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="The study's folder.")] = Path(),
) -> None:
    """Write the configs and the SLURM profile for a new study. Existing files are kept."""
    for source in [*sorted(BUNDLE.glob("config/*.yaml")), BUNDLE / "slurm" / "config.yaml"]:
        target = folder / source.relative_to(BUNDLE)
        if target.exists():
            typer.echo(f"Kept  {target}")
        else:
            write_text(target, source.read_text(encoding="utf-8"))
            typer.echo(f"Wrote {target}")
    enter = "" if folder == Path() else f"cd {shlex.quote(str(folder))} && "
    typer.echo(f"Next: {enter}fnoflow run --cores all --configfile config/quick.yaml")
