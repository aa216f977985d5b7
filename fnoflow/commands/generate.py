"""`fnoflow generate`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    out: Annotated[Path, typer.Option(help="The netCDF file to write.")],
    points: Annotated[int, typer.Option(help="Grid points.")] = 1024,
    length: Annotated[str, typer.Option(help="The circle's length.", metavar="NUMBER")] = "2pi",
    viscosity: float = 0.01,
    time: Annotated[float, typer.Option(help="When the target is taken.")] = 0.5,
    correlation_length: Annotated[float, typer.Option(help="Of the input field.")] = 0.05,
    train: Annotated[int, typer.Option(help="Training samples.")] = 800,
    test: Annotated[int, typer.Option(help="Test samples.")] = 200,
    holdout: Annotated[int, typer.Option(help="Held-out samples.")] = 2000,
    seed: int = 0,
) -> None:
    """Make a Burgers data set. The defaults are the paper's."""
    given = {key: value for key, value in locals().items() if key != "out"}

    from rich.console import Console

    from fnoflow.config.study import read_burgers
    from fnoflow.fingerprint import fingerprint
    from fnoflow.formats.provenance import provenance
    from fnoflow.steps.generate import generate_to

    settings = read_burgers(given, "").model_dump()
    with Console(stderr=True).status("Solving"):
        generate_to(out, settings, provenance(settings, fingerprint("generate")))
    samples = f"{train} training, {test} test and {holdout} held-out samples"
    typer.echo(f"Wrote {out}: {samples} on {points} points.")
