"""A user's data files as a data set."""

import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fnoflow.errors import InputError
from fnoflow.formats.dataset import SPLITS, Dataset
from fnoflow.formats.netcdf import notes_of, open_netcdf
from fnoflow.importers.data import splits
from fnoflow.importers.data.arrays import Contents
from fnoflow.importers.data.cautions import cautions
from fnoflow.importers.data.conventions import with_conventions
from fnoflow.importers.data.files import open_arrays
from fnoflow.importers.data.hdf5 import UNMARKED
from fnoflow.importers.data.layouts import Field, Reading, understand
from fnoflow.importers.data.pairs import SIDES
from fnoflow.importers.data.selection import Selection, flag
from fnoflow.importers.data.slices import points, read_field

_EVERYTHING = Selection()
Files = dict[str, tuple[Path, Contents]]  # by side


@dataclass(frozen=True)
class Layout:
    """The sizes of an imported data set."""

    grid: tuple[int, ...]
    channels: tuple[int, int]  # of the input and the target
    counts: dict[str, int]  # by split
    unmarked: bool = False  # whether a .mat file is plain HDF5, and so not reversed


@dataclass(frozen=True)
class _Part:
    """The open files of some samples, and what will be taken from them."""

    files: Files
    reading: Reading
    labels: NDArray[np.str_]  # per sample of the file, up to the last one used
    notes: dict[str, str]  # those that one of our own files came with

    @property
    def path(self) -> Path:
        return self.files["input"][0]

    @property
    def rows(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.labels != splits.UNUSED)

    @property
    def grid(self) -> tuple[int, ...]:
        """As stored, before any subsampling."""
        return self.reading.input[0].grid

    @property
    def channels(self) -> tuple[int, int]:
        inputs = sum(field.channels for field in self.reading.input)
        targets = sum(field.channels for field in self.reading.target)
        return inputs, targets


def probe(path: str | Path, selection: Selection = _EVERYTHING) -> Layout:
    """The sizes that `import_dataset` would give, from the files' headers."""
    with _open(Path(path), selection) as (_, layout):
        return layout


def import_dataset(path: str | Path, selection: Selection = _EVERYTHING) -> Dataset:
    """Values are kept as they are: float64 stays, and every other type becomes float32."""
    with _open(Path(path), selection) as (parts, layout):
        a = _joined([_read(part, "input", selection) for part in parts], axis=0)
        u = _joined([_read(part, "target", selection) for part in parts], axis=0)
        split = np.concatenate([part.labels[part.rows] for part in parts])
        notes = parts[0].notes | _describe(parts, layout, selection)
        data = Dataset(a, u, split, notes, _coordinates(parts[0], selection))
        places = [f"{row} of {part.path.name}" for part in parts for row in part.rows]
        said = " ".join(cautions(data, places, parts[0].reading, selection))
        return replace(data, notes=notes | {"warning": said}) if said else data


@contextmanager
def _open(path: Path, selection: Selection) -> Iterator[tuple[list[_Part], Layout]]:
    taken = [path.resolve()]
    for key, other in selection.files.items():
        if Path(other).resolve() in taken:
            raise InputError(f"{flag(key)} is {other}, which is itself being read. Leave it out.")
        taken.append(Path(other).resolve())
    if bool(selection.test_target_file) != bool(selection.test_file and selection.target_file):
        raise InputError(
            "--test-target-file goes with both --test-file and --target-file, and they with it."
        )
    wanted: list[tuple[Path, str | None, tuple[str, ...]]] = [(path, selection.target_file, SPLITS)]
    if selection.test_file:
        test = (Path(selection.test_file), selection.test_target_file, ("test",))
        wanted = [(path, selection.target_file, ("train", "holdout")), test]
    with ExitStack() as stack:
        parts = []
        for inputs, targets, its_splits in wanted:
            paths = [inputs, Path(targets)] if targets else [inputs]
            opened = [(one, stack.enter_context(_contents(one, selection))) for one in paths]
            parts.append(_part({"input": opened[0], "target": opened[-1]}, selection, its_splits))
        yield parts, _layout(parts, selection)


@contextmanager
def _contents(path: Path, selection: Selection) -> Iterator[Contents]:
    axes = selection.items("axes")
    with open_arrays(path) as contents:
        # MATLAB's order puts the samples first, so other axes describe the file as it is stored.
        if contents.format == UNMARKED and axes[:1] in ((), ("sample",)):
            contents = _oriented(path, contents)
        yield with_conventions(path, contents, axes_given=bool(axes))


def _oriented(path: Path, contents: Contents) -> Contents:
    """HDF5 named .mat is read as stored, unless only MATLAB's order gives a published layout."""
    backwards = {name: variable.reversed() for name, variable in contents.variables.items()}
    for candidate in (contents, Contents("MATLAB 7.3", backwards, contents.attributes)):
        with suppress(InputError):
            understand(dict.fromkeys(SIDES, (path, candidate)), _EVERYTHING)
            return candidate
    return contents


def _part(files: Files, selection: Selection, wanted: tuple[str, ...]) -> _Part:
    path, contents = files["input"]
    if _is_ours(contents):
        with open_netcdf(path, "data set", "Give the file that holds the samples.") as own:
            labels = splits.keep(path, own["split"].values.astype(str), selection, wanted)
            notes = notes_of(own, "warning", *SPLITS)
        return _Part(files, understand(files, selection), labels, notes)
    reading = understand(files, selection)
    assign = splits.assign if "train" in wanted else splits.assign_test_file
    return _Part(files, reading, assign(path, reading.input[0].size("sample"), selection), {})


def _is_ours(contents: Contents) -> bool:
    if "format_version" not in contents.attributes:
        return False
    a = contents.variables.get("a")
    return "kind" in contents.attributes or (a is not None and "input_channel" in a.dimensions)


def _layout(parts: list[_Part], selection: Selection) -> Layout:
    first = parts[0]
    last = parts[-1]
    if last.grid != first.grid or last.channels != first.channels:
        raise InputError(
            f"{first.path} has {first.reading.input[0]} and {first.reading.target[0]}, but "
            f"{last.path} has {last.reading.input[0]} and {last.reading.target[0]}. "
            "Give a --test-file with the same grid and channels."
        )
    grid = tuple(len(points(size, selection)) for size in first.grid)
    if min(grid) < 2:
        raise InputError(
            f"{first.path}: {first.reading.input[0]} with --subsample {selection.subsample} "
            f"leaves a grid of {_times(grid)}. An axis needs at least 2 points: check --axes "
            "and --subsample."
        )
    counts = {split: sum(int((part.labels == split).sum()) for part in parts) for split in SPLITS}
    for part in parts:
        if not len(part.rows):
            raise InputError(
                f"{part.path} has no samples for the splits that are taken from it. Give a file "
                "that has, or to score on one file, import it alone with --train 0."
            )
    needed = 4 * sum(counts.values()) * sum(first.channels) * math.prod(grid)  # bytes, as float32
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if needed > memory:
        raise InputError(
            f"{first.path}: the part asked for takes {needed / 1e9:,.0f} GB, and this machine "
            f"has {memory / 1e9:,.0f} GB. Take less with --samples, --subsample or fewer frames."
        )
    formats = [contents.format for part in parts for _, contents in part.files.values()]
    return Layout(grid, first.channels, counts, UNMARKED in formats)


def _read(part: _Part, side: str, selection: Selection) -> NDArray[np.floating]:
    path, _ = part.files[side]
    fields = getattr(part.reading, side)
    values = _joined([read_field(path, field, part.rows, selection) for field in fields], axis=1)
    if not values.any():
        raise InputError(
            f"{path}: the {side}, {_side(part, side)}, is zero in every sample. "
            f"Choose another with --{side} or --{side}-frames."
        )
    return values


def _joined(arrays: list[NDArray[np.floating]], axis: int) -> NDArray[np.floating]:
    """`np.concatenate` would copy a lone array, which may fill most of the memory."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis)


def _coordinate(contents: Contents, field: Field, *names: str) -> NDArray[np.float64] | None:
    found = contents.beside(field.name, *names)
    return found.whole().real.astype(np.float64).ravel() if found else None


def _coordinates(part: _Part, selection: Selection) -> tuple[NDArray[np.floating], ...]:
    """The kept points of each space axis, or nothing unless the file has them for every axis."""
    field = part.reading.input[0]
    names = field.variable.dimensions or field.axes
    found = []
    for axis, size in zip("xy", field.grid, strict=False):
        name = names[field.axes.index(axis)]
        values = _coordinate(part.files["input"][1], field, name, f"{axis}-coordinate")
        if values is None or len(values) != size:
            return ()
        found.append(values[points(size, selection)])
    return tuple(found)


def _describe(parts: list[_Part], layout: Layout, selection: Selection) -> dict[str, str]:
    """The data set's notes: what was read from where, and how."""
    first = parts[0]
    grid = f"{_times(layout.grid)} points"
    if first.grid != layout.grid:
        grid += f", of {_times(first.grid)}: every {selection.subsample}"
        grid += ", without the end point" if selection.drop_endpoint else ""
    files = dict(file for part in parts for file in part.files.values())
    notes = {
        "file": ", ".join(f"{path.name} ({contents.format})" for path, contents in files.items()),
        "axes_from": first.reading.basis,
        **{side: _side(first, side) for side in SIDES},
        "channels": "{} in, {} out".format(*layout.channels),
        "grid": grid,
    }
    for part in parts:
        for split in SPLITS:
            rows = np.flatnonzero(part.labels == split)
            if len(rows):
                notes[split] = f"{len(rows)} samples, {rows[0]} to {rows[-1]} of {part.path.name}"
    nu = np.ravel(files[first.path].attributes.get("Nu", []))
    if "tensor" in files[first.path].variables and nu.size == 1 and nu.dtype.kind == "f":
        notes["Nu"] = f"{nu[0]:g}; in PDEBench's Burgers the viscosity is Nu/pi = {nu[0] / np.pi:g}"
    return notes


def _side(part: _Part, side: str) -> str:
    _, contents = part.files[side]
    return " and ".join(_with_frames(contents, field) for field in getattr(part.reading, side))


def _with_frames(contents: Contents, field: Field) -> str:
    if not field.frames:
        return str(field)
    text = f"{field} at frame {', '.join(map(str, field.frames))}"
    times = _coordinate(contents, field, "t-coordinate", "t", "time", "dimensions/time")
    # PDEBench stores one time more than it has frames.
    spare = 1 if "t-coordinate" in contents.variables else 0
    if times is not None and len(times) - field.size("time") in (0, spare):
        chosen = ", ".join(f"{times[frame]:g}" for frame in field.frames)
        text += f" (t = {chosen})"
    return text


def _times(sizes: tuple[int, ...]) -> str:
    return " x ".join(map(str, sizes))
