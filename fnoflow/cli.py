"""The `fnoflow` command."""

import logging
import sys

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


def main() -> None:
    logging.basicConfig(format="%(levelname)s: %(message)s")
    try:
        # Snakemake's arguments must reach it untouched, `--` and `--help` among them.
        if sys.argv[1:2] == ["run"]:
            run.command(sys.argv[2:])
        app()
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
