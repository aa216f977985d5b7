"""`fnoflow generate`."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from fnoflow.commands.flags import Overwrite, given, with_flags
from fnoflow.declarations import FLAGS, Declaration
from fnoflow.equations import catalogue
from fnoflow.equations.progress import Lines
from fnoflow.errors import wrong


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
    cores: Annotated[
        str,
        typer.Option(metavar="N", help="How many to solve on, or all. No number depends on it."),
    ] = "1",
    **flags: Any,
) -> None:
    """Make a data set. If it is interrupted, the same command goes on from where it was."""
    from fnoflow.equations.making import make_dataset
    from fnoflow.formats.dataset import DATASET
    from fnoflow.formats.netcdf import refuse_to_replace
    from fnoflow.formats.provenance import provenance
    from fnoflow.study.numerics import stamp

    equation = catalogue.read_equation(given(flags), FLAGS)
    workers = _read_cores(cores)
    out = out.expanduser()
    refuse_to_replace(out, DATASET, overwrite)
    record = provenance(equation.written(), stamp(equation.name()))
    with _progress() as report:
        make_dataset(equation, record, out, stored=[out], cores=workers, report=report)
    samples = f"{equation.train} training, {equation.test} test and {equation.holdout} held-out"
    typer.echo(f"Wrote {out}: {samples} samples on {' x '.join(map(str, equation.grid))} points.")


def _read_cores(text: str) -> int:
    """More than the machine has would only take memory."""
    present = os.cpu_count() or 1
    if text == "all":
        return present
    if not (text.isdecimal() and int(text)):
        raise wrong("--cores", text, "Give a whole number of at least 1, or all.")
    return min(int(text), present)


@contextmanager
def _progress() -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, and lines in a log."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield Lines(partial(typer.echo, err=True))
        return
    columns = ("Solving", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
