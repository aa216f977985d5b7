"""A user's data file, or two, as a data set."""

import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fnoflow.errors import InputError
from fnoflow.formats.dataset import SPLITS, Dataset
from fnoflow.formats.netcdf import notes_of, open_netcdf
from fnoflow.importers.data import splits
from fnoflow.importers.data.arrays import Contents
from fnoflow.importers.data.files import open_arrays
from fnoflow.importers.data.layouts import SIDES, Field, Reading, understand
from fnoflow.importers.data.selection import Selection
from fnoflow.importers.data.slices import points, read_field

_EVERYTHING = Selection()


@dataclass(frozen=True)
class Layout:
    """The sizes of an imported data set."""

    grid: tuple[int, ...]
    channels: tuple[int, int]  # of the input and the target
    counts: dict[str, int]  # by split


@dataclass(frozen=True)
class _Part:
    """One open file, and what will be taken from it."""

    path: Path
    contents: Contents
    reading: Reading
    labels: NDArray[np.str_]  # per sample of the file, up to the last one used
    notes: dict[str, str]  # those that one of our own files came with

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
        split = np.concatenate([part.labels[part.labels != splits.UNUSED] for part in parts])
        notes = parts[0].notes | _describe(parts, layout, selection)
        warning = _warning(parts[0].grid, a, u, selection)
        if warning:
            notes["warning"] = warning
        return Dataset(a, u, split, notes, _coordinates(parts[0], selection))


@contextmanager
def _open(path: Path, selection: Selection) -> Iterator[tuple[list[_Part], Layout]]:
    wanted: dict[Path, tuple[str, ...]] = {path: SPLITS}
    if selection.test_file:
        test_path = Path(selection.test_file)
        if test_path.resolve() == path.resolve():
            raise InputError(f"--test-file is {path} itself. Leave it out to split this file.")
        wanted = {path: ("train", "holdout"), test_path: ("test",)}
    with ExitStack() as stack:
        parts = []
        for file, its_splits in wanted.items():
            contents = stack.enter_context(open_arrays(file))
            parts.append(_part(file, contents, selection, its_splits))
        yield parts, _layout(parts, selection)


def _part(path: Path, contents: Contents, selection: Selection, wanted: tuple[str, ...]) -> _Part:
    if _is_ours(contents):
        with open_netcdf(path, "data set", "Give the file that holds the samples.") as own:
            labels = splits.keep(path, own["split"].values.astype(str), selection, wanted)
            notes = notes_of(own, *SPLITS)
        return _Part(path, contents, understand(path, contents, selection), labels, notes)
    reading = understand(path, contents, selection)
    assign = splits.assign if "train" in wanted else splits.assign_test_file
    labels = assign(path, reading.input[0].size("sample"), selection)
    return _Part(path, contents, reading, labels, {})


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
    if len(parts) > 1:
        for part, split in ((first, "train"), (last, "test")):
            if not counts[split]:
                raise InputError(f"{part.path} has no {split} samples. Give a file that has.")
    needed = 4 * sum(counts.values()) * sum(first.channels) * math.prod(grid)  # bytes, as float32
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if needed > memory:
        raise InputError(
            f"{first.path}: the part asked for takes {needed / 1e9:,.0f} GB, and this machine "
            f"has {memory / 1e9:,.0f} GB. Take less with --samples, --subsample or fewer frames."
        )
    return Layout(grid, first.channels, counts)


def _read(part: _Part, side: str, selection: Selection) -> NDArray[np.floating]:
    rows = np.flatnonzero(part.labels != splits.UNUSED)
    fields = getattr(part.reading, side)
    values = _joined([read_field(part.path, field, rows, selection) for field in fields], axis=1)
    if not values.any():
        raise InputError(
            f"{part.path}: the {side}, {_side(part, side)}, is zero in every sample. "
            f"Choose another with --{side} or --{side}-frames."
        )
    return values


def _joined(arrays: list[NDArray[np.floating]], axis: int) -> NDArray[np.floating]:
    """`np.concatenate` would copy a lone array, which may fill most of the memory."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis)


def _coordinate(part: _Part, *names: str) -> NDArray[np.float64] | None:
    """The first of these variables that is a vector."""
    for name in names:
        variable = part.contents.variables.get(name)
        if variable and variable.is_vector and 0 not in variable.shape:
            return variable.whole().real.astype(np.float64).ravel()
    return None


def _coordinates(part: _Part, selection: Selection) -> tuple[NDArray[np.floating], ...]:
    """The kept points of each space axis, or nothing unless the file has them for every axis."""
    field = part.reading.input[0]
    names = field.variable.dimensions or field.axes
    found = []
    for axis, size in zip("xy", field.grid, strict=False):
        values = _coordinate(part, names[field.axes.index(axis)], f"{axis}-coordinate")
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
    notes = {
        "file": ", ".join(f"{part.path.name} ({part.contents.format})" for part in parts),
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
    nu = np.ravel(first.contents.attributes.get("Nu", []))
    if "tensor" in first.contents.variables and nu.size == 1 and nu.dtype.kind == "f":
        notes["Nu"] = f"{nu[0]:g}; in PDEBench's Burgers the viscosity is Nu/pi = {nu[0] / np.pi:g}"
    return notes


def _side(part: _Part, side: str) -> str:
    return " and ".join(_with_frames(part, field) for field in getattr(part.reading, side))


def _with_frames(part: _Part, field: Field) -> str:
    if not field.frames:
        return str(field)
    text = f"{field} at frame {', '.join(map(str, field.frames))}"
    times = _coordinate(part, "t-coordinate", "t", "time")
    # PDEBench stores one time more than it has frames.
    spare = 1 if "t-coordinate" in part.contents.variables else 0
    if times is not None and len(times) - field.size("time") in (0, spare):
        chosen = ", ".join(f"{times[frame]:g}" for frame in field.frames)
        text += f" (t = {chosen})"
    return text


def _warning(
    stored: tuple[int, ...], a: NDArray[np.floating], u: NDArray[np.floating], selection: Selection
) -> str:
    """Signs that the grid is not one period, evenly divided, as the FFT takes it to be."""
    space_axes = range(2, a.ndim)
    if not selection.drop_endpoint and any(_wraps(a, u, axis) for axis in space_axes):
        return (
            "the last point equals the first in every sample. If the domain is periodic, "
            "give --drop-endpoint."
        )
    if any((size - selection.drop_endpoint) % selection.subsample for size in stored):
        return (
            f"--subsample {selection.subsample} does not divide the grid. That is harmless "
            "unless the domain is periodic, where it leaves the last interval short."
        )
    return ""


def _wraps(a: NDArray[np.floating], u: NDArray[np.floating], axis: int) -> bool:
    """Whether the last point along this axis repeats the first."""
    for values in (a, u):
        first = values.take(0, axis)
        last = values.take(-1, axis)
        if np.abs(first - last).max() > 1e-6 * np.abs(first).max():
            return False
    # Fixed boundary values are equal at both ends too, but they do not vary between samples.
    return bool(np.ptp(a.take(0, axis), axis=0).any())


def _times(sizes: tuple[int, ...]) -> str:
    return " x ".join(map(str, sizes))
