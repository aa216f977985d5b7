"""`fnoflow generate`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

from fnoflow.commands.flags import Overwrite, given, with_flags
from fnoflow.declarations import FLAGS, Declaration
from fnoflow.equations import catalogue


def _settings() -> dict[str, Declaration]:
    """Those of every equation. Where two differ in a default, the help shows none."""
    declared = {"equation": catalogue.selector()}
    for equation in catalogue.known().values():
        for key, declaration in equation.declared().items():
            if declared.setdefault(key, declaration).default != declaration.default:
                declared[key] = replace(declared[key], default=None)
    return declared


@with_flags(Data=_settings())
def command(
    out: Annotated[Path, typer.Option(help="The netCDF file to write.")],
    overwrite: Overwrite = False,
    **flags: Any,
) -> None:
    """Make a data set. The defaults are the paper's, but for the length and the held-out split."""
    from fnoflow.equations.sampling import generate
    from fnoflow.formats.dataset import DATASET, write_dataset
    from fnoflow.formats.netcdf import refuse_to_replace
    from fnoflow.formats.provenance import provenance
    from fnoflow.study.numerics import stamp

    equation = catalogue.read_equation(given(flags), FLAGS)
    refuse_to_replace(out, DATASET, overwrite)
    record = provenance(equation.written(), stamp(equation.name()))
    with Console(stderr=True).status("Solving"):
        write_dataset(generate(equation, record), out)
    samples = f"{equation.train} training, {equation.test} test and {equation.holdout} held-out"
    typer.echo(f"Wrote {out}: {samples} samples on {' x '.join(map(str, equation.grid))} points.")
