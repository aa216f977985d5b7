"""`fnoflow import`: a user's data file as a fnoflow data set."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fnoflow.commands.flags import Overwrite, given, with_flags
from fnoflow.declarations import FLAGS
from fnoflow.errors import InputError
from fnoflow.importers.data.selection import Selection


@with_flags(Selection=Selection.declared())
def command(
    file: Annotated[Path, typer.Argument(help="A MATLAB, HDF5, netCDF, NumPy or .pt file.")],
    out: Annotated[Path, typer.Option(help="The data set to write, such as data.nc.")],
    overwrite: Overwrite = False,
    **flags: Any,
) -> None:
    """Turn a data file of your own into a fnoflow data set, and say what was understood."""
    from fnoflow.formats.dataset import DATASET, write_dataset
    from fnoflow.formats.netcdf import refuse_to_replace
    from fnoflow.importers.data.datasets import import_dataset

    selection = Selection.read(given(flags), FLAGS)
    sources = [file, *map(Path, selection.files.values())]
    if out.resolve() in [source.resolve() for source in sources]:
        raise InputError(f"--out is {out}, which would replace the file being read. Name another.")
    refuse_to_replace(out, DATASET, overwrite)
    data = import_dataset(file, selection)
    write_dataset(data, out)
    width = max(map(len, data.notes))
    for key, note in data.notes.items():
        typer.echo(f"{key.replace('_', ' '):{width}}  {note}")
    typer.echo(f"Wrote {out}")
