"""The `fnoflow` command."""

import logging
import sys
from importlib import metadata
from typing import Annotated

import typer

from fnoflow.commands import generate, import_data, init, inspect, run, train
from fnoflow.errors import InputError

app = typer.Typer(
    help="How well a Fourier neural operator generalizes, and why.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("init")(init.command)
app.command("run")(run.command)
app.command("generate")(generate.command)
app.command("import")(import_data.command)
app.command("train")(train.command)
app.command("inspect")(inspect.command)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"fnoflow {metadata.version('fnoflow')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    logging.basicConfig(format="%(levelname)s: %(message)s")
    try:
        # Snakemake's arguments must reach it untouched, `--` and `--help` among them.
        if sys.argv[1:2] == ["run"]:
            run.command(sys.argv[2:])
        app()
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
