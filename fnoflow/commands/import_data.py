"""`fnoflow import`: a user's data file as a fnoflow data set."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fnoflow.errors import InputError
from fnoflow.importers.data.selection import Selection, flag


def _option(panel: str, metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


_READ, _GRID, _SPLIT = "What to read", "Grid", "Split (a count, or a fraction such as 0.2)"


def command(
    file: Annotated[Path, typer.Argument(help="A MATLAB, HDF5, netCDF, .npz or .pt file.")],
    out: Annotated[Path, typer.Option(help="The data set to write, such as data.nc.")],
    input: Annotated[
        str | None, _option(_READ, "NAMES", "The input's variable. Several (a,b) become channels.")
    ] = None,
    target: Annotated[str | None, _option(_READ, "NAMES", "The target's variable.")] = None,
    axes: Annotated[
        str | None,
        _option(_READ, "ORDER", "The axes in the file, out of sample, channel, time, x and y."),
    ] = None,
    target_axes: Annotated[
        str | None, _option(_READ, "ORDER", "The target's axes, where they differ.")
    ] = None,
    input_frames: Annotated[
        str | None, _option(_READ, "FRAMES", "Such as 0 (the default), 0,5 or 0..9.")
    ] = None,
    target_frames: Annotated[
        str | None, _option(_READ, "FRAMES", "The default is -1, the last frame.")
    ] = None,
    subsample: Annotated[int, _option(_GRID, "N", "Keep every N-th point of each axis.")] = 1,
    drop_endpoint: Annotated[
        bool,
        typer.Option(
            "--drop-endpoint",
            help="Drop each axis's last point, where it repeats the first.",
            rich_help_panel=_GRID,
        ),
    ] = False,
    samples: Annotated[int | None, _option(_READ, "N", "Use only the first N samples.")] = None,
    train: Annotated[
        str | None, _option(_SPLIT, "N", "From the front. The default is all that is left.")
    ] = None,
    test: Annotated[
        str | None, _option(_SPLIT, "N", "From the end. The default is a fifth.")
    ] = None,
    holdout: Annotated[
        str | None, _option(_SPLIT, "N", "From just before the test set. The default is none.")
    ] = None,
    test_file: Annotated[
        str | None, _option(_SPLIT, "FILE", "Take the test set from this file instead.")
    ] = None,
) -> None:
    """Turn a data file of your own into a fnoflow data set, and say what was understood."""
    from fnoflow.formats.dataset import write_dataset
    from fnoflow.importers.data.datasets import import_dataset

    selection = Selection(
        input=input,
        target=target,
        axes=axes,
        target_axes=target_axes,
        input_frames=input_frames,
        target_frames=target_frames,
        subsample=subsample,
        drop_endpoint=drop_endpoint,
        samples=samples,
        train=_share("train", train),
        test=_share("test", test),
        holdout=_share("holdout", holdout),
        test_file=test_file,
    )
    if out.resolve() in {Path(source).resolve() for source in (file, test_file) if source}:
        raise InputError(f"--out is {out}, which would replace the file being read. Name another.")
    data = import_dataset(file, selection)
    write_dataset(data, out)
    width = max(map(len, data.notes))
    for key, note in data.notes.items():
        typer.echo(f"{key.replace('_', ' '):{width}}  {note}")
    typer.echo(f"Wrote {out}")


def _share(key: str, text: str | None) -> int | float | None:
    if text is None:
        return None
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        raise InputError(
            f"{flag(key)} is {text!r}. Give a count, such as 200, or a fraction, such as 0.2."
        ) from None
