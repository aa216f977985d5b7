"""What each axis of the input and the target means.

The meaning of an axis comes from a flag, from its name in the file or from a published layout, and
from nothing else: sizes alone can refute a reading, but never choose one.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from fnoflow.errors import InputError
from fnoflow.importers.data.arrays import Contents, Variable
from fnoflow.importers.data.pairs import SIDES, Known, choose_variables, hints
from fnoflow.importers.data.selection import Selection, flag
from fnoflow.importers.listing import listing

_MANY_CHANNELS = 16
_DIMENSIONS = {
    **dict.fromkeys(("sample", "samples", "batch", "member", "realization"), "sample"),
    **dict.fromkeys(("channel", "channels", "input_channel", "output_channel"), "channel"),
    **dict.fromkeys(("time", "t"), "time"),
    "x": "x",
    "y": "y",
}


@dataclass(frozen=True)
class Field:
    """One variable, understood."""

    name: str
    variable: Variable
    axes: tuple[str, ...]
    frames: tuple[int, ...]  # empty without a time axis

    def size(self, axis: str) -> int:
        return self.variable.shape[self.axes.index(axis)] if axis in self.axes else 1

    @property
    def grid(self) -> tuple[int, ...]:
        return tuple(self.size(axis) for axis in "xy" if axis in self.axes)

    @property
    def channels(self) -> int:
        return max(len(self.frames), 1) * self.size("channel")

    def __str__(self) -> str:
        sizes = ", ".join(f"{axis}={self.size(axis)}" for axis in self.axes)
        return f"{self.name}({sizes})"


@dataclass(frozen=True)
class Reading:
    """A pair, understood. The fields of a side become its channels, in order."""

    basis: str  # where the meaning of the axes came from
    input: tuple[Field, ...]
    target: tuple[Field, ...]

    @property
    def depth(self) -> int:
        """The size of a channel axis that both sides share, as they would share a z axis."""
        sizes = {field.size("channel") for field in (*self.input, *self.target)}
        return sizes.pop() if len(sizes) == 1 else 1


def understand(files: Mapping[str, tuple[Path, Contents]], selection: Selection) -> Reading:
    """`files` gives each side's file, which may be the same one."""
    try:
        return _understand({side: contents for side, (_, contents) in files.items()}, selection)
    except InputError as error:
        distinct = dict(files.values())
        held = [f"{path.name} holds:{listing(one.entries)}" for path, one in distinct.items()]
        raise InputError(f"{files['input'][0]}: {error} " + "\n".join(held)) from None


def _understand(files: Mapping[str, Contents], selection: Selection) -> Reading:
    names, known = choose_variables(files, selection)
    fields: dict[str, list[Field]] = {side: [] for side in SIDES}
    bases = []
    for side in SIDES:
        for name in names[side]:
            variable = files[side].variables[name]
            axes, basis = _choose_axes(name, variable, side, selection, known)
            frames = _choose_frames(variable, axes, side, selection)
            fields[side].append(Field(name, variable, axes, frames))
            bases.append(basis)
        key = f"{side}_frames"
        if selection.items(key) and not any(field.frames for field in fields[side]):
            raise InputError(
                f"{flag(key)} is {getattr(selection, key)}, but {names[side][0]} has no time "
                f"axis. Choose another variable with {flag(side)}, or name the axis with --axes."
            )
    reading = Reading(
        basis="; ".join(dict.fromkeys(bases)),
        input=tuple(fields["input"]),
        target=tuple(fields["target"]),
    )
    _check_pairs(reading)
    if known and known.name in bases:
        _check_plausible(reading, files["input"], known)
    return reading


def _choose_axes(
    name: str, variable: Variable, side: str, selection: Selection, known: Known | None
) -> tuple[tuple[str, ...], str]:
    """The meaning of each of the variable's axes, and where that came from."""
    key = "target_axes" if side == "target" and selection.target_axes else "axes"
    given = selection.items(key)
    dimensions = [dimension.lower() for dimension in variable.dimensions]
    named = tuple(_DIMENSIONS.get(dimension, "") for dimension in dimensions)
    distinct = len(set(named)) == len(named)
    if given:
        axes = given
        basis = flag(key)
    elif all(named) and distinct and {"sample", "x"} <= set(named):
        axes = named
        basis = "the dimensions' names"
    elif known and not named:
        axes = tuple(known.axes.split(","))
        basis = known.name
    elif {"x", "y", "z"} <= set(dimensions):
        raise InputError(f"{name} has three space axes, and 3-D grids are not read. Save a slice.")
    else:
        called = f", named {', '.join(variable.dimensions)}" if named else ""
        raise InputError(
            f"{name} has axes of sizes {variable.shape}{called}, and nothing says which is "
            "which. Give their order with --axes, out of sample, channel, time, x and y, as in "
            f"--axes sample,x or --axes sample,time,x.{hints(variable.shape)}"
        )
    kept = axes
    for optional in ("time", "channel"):
        if len(kept) > len(variable.shape):
            kept = tuple(axis for axis in kept if axis != optional)
    if len(kept) != len(variable.shape) or 0 in variable.shape:
        raise InputError(
            f"{name} has shape {variable.shape}, which does not fit the axes {','.join(axes)}. "
            "Give one name per axis with --axes, and with --target-axes if the target's differ."
            f"{hints(variable.shape)}"
        )
    return kept, basis


def _choose_frames(
    variable: Variable, axes: tuple[str, ...], side: str, selection: Selection
) -> tuple[int, ...]:
    """By default the input is the first frame, and the target the last."""
    if "time" not in axes:
        return ()
    count = variable.shape[axes.index("time")]
    return selection.frames(f"{side}_frames", count) or (0 if side == "input" else count - 1,)


def _check_pairs(reading: Reading) -> None:
    first, *others = (*reading.input, *reading.target)
    for other in others:
        if other.size("sample") != first.size("sample"):
            raise InputError(
                f"the sample counts differ: {first.size('sample')} in {first} and "
                f"{other.size('sample')} in {other}. Each input needs one target; if the axes "
                "are misread, give --axes."
            )
        if other.grid != first.grid:
            raise InputError(
                f"{first} and {other} are on different grids, and an FNO maps a grid to itself. "
                "If the axes are misread, give --axes and --target-axes."
            )
    inputs = {(id(field.variable), field.frames) for field in reading.input}
    targets = {(id(field.variable), field.frames) for field in reading.target}
    if inputs == targets:
        raise InputError(
            f"the input and the target are the same part of {first}. Choose another --target, "
            "other --target-frames, or a --target-file."
        )


def _check_plausible(reading: Reading, contents: Contents, known: Known) -> None:
    """Refuse a file that has a published layout's names, but sizes that speak against it."""
    field = reading.input[0]
    x = contents.beside(field.name, "x")
    points = math.prod(x.shape) if x else None
    is_cube = field.size("time") == field.size("x") and len(field.grid) == 2
    if len(set(field.grid)) > 1:
        doubt = "its 2-D grids are square, so one of these axes may be time or channel"
    elif is_cube or reading.depth >= min(field.size("x"), _MANY_CHANNELS) > 1:
        axis = "time" if is_cube else "channel"
        doubt = f"its {axis} axis may be a third space axis, and 3-D grids are not read"
    elif points == field.size("sample") != field.size("x"):
        doubt = f"the coordinate x has {points} points, so the axes may be in another order"
    else:
        return
    raise InputError(
        f"the layout of {known.name} would read {field}, but {doubt}. Give the order with "
        f"--axes: {','.join(field.axes)} if that is right, or another such as sample,channel,x."
    )
