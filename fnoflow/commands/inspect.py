"""`fnoflow inspect`: what one trained model is, and how large its capacity."""

from pathlib import Path
from typing import Annotated

import typer

from fnoflow.settings import TABLE1_GRID

_GRID = ",".join(f"{exponent:g}" for exponent in TABLE1_GRID)


def command(
    model: Annotated[
        Path,
        typer.Argument(help="A model.nc, or a checkpoint from neuraloperator or Li's scripts."),
    ],
    data: Annotated[
        Path | None,
        typer.Option(help="A fnoflow data set: adds errors, gaps and certificates."),
    ] = None,
    p: Annotated[str, typer.Option(metavar="LIST", help="The inner exponents.")] = _GRID,
    q: Annotated[str, typer.Option(metavar="LIST", help="The outer exponents.")] = _GRID,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Print a trained FNO's architecture, norms and capacity. No code in the file is run."""
    from fnoflow.formats.dataset import read_dataset
    from fnoflow.inspection.display import as_text
    from fnoflow.inspection.summary import as_json, exponents, summarise

    ps = exponents(p, "--p")
    qs = exponents(q, "--q")
    summary = summarise(model, read_dataset(data) if data else None, ps, qs)
    typer.echo(as_json(summary) if json else as_text(summary))
