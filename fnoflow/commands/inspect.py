"""`fnoflow inspect`: what one trained model is, and how large its capacity."""

from pathlib import Path
from typing import Annotated

import typer

from fnoflow.errors import InputError

_TABLE_1 = "1,1.2,1.6,2,4,inf"


def command(
    model: Annotated[
        Path,
        typer.Argument(help="A model.nc, or a checkpoint from neuraloperator or Li's scripts."),
    ],
    data: Annotated[
        Path | None,
        typer.Option(help="A fnoflow data set: adds errors, gaps and certificates."),
    ] = None,
    p: Annotated[str, typer.Option(metavar="LIST", help="The inner exponents.")] = _TABLE_1,
    q: Annotated[str, typer.Option(metavar="LIST", help="The outer exponents.")] = _TABLE_1,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Print a trained FNO's architecture, norms and capacity. No code in the file is run."""
    ps, qs = _exponents("--p", p), _exponents("--q", q)

    from fnoflow.inspection.display import as_text
    from fnoflow.inspection.summary import as_json, summarise

    summary = summarise(model, data, ps, qs)
    typer.echo(as_json(summary) if json else as_text(summary))


def _exponents(flag: str, text: str) -> list[float]:
    try:
        values = list(dict.fromkeys(float(item) for item in text.split(",")))
    except ValueError:
        values = []
    if not values or not all(value >= 1 for value in values):
        raise InputError(f"{flag} is {text!r}. Give numbers from 1 to inf, as in 1,1.5,inf.")
    return values
