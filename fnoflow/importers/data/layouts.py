"""Which variables are the input and the target, and what each of their axes means.

The meaning of an axis comes from a flag, from its netCDF name or from a published layout, and
from nothing else: sizes alone can refute a reading, but never choose one.
"""

import math
from dataclasses import dataclass
from pathlib import Path

from fnoflow.errors import InputError
from fnoflow.importers.data.arrays import Contents, Variable
from fnoflow.importers.data.selection import Selection, flag
from fnoflow.importers.listing import listing

SIDES = ("input", "target")


@dataclass(frozen=True)
class Known:
    """A published layout: its two variables' names, and their axes."""

    name: str
    input: str
    target: str
    axes: str
    ranks: tuple[int, int]  # of the input and the target
    format: str = ""  # the start of the format's name, where the variables' names are too common


KNOWN = (
    Known("Li et al., Burgers", "a", "u", "sample,x", (2, 2)),
    Known("Li et al., Burgers in time", "input", "output", "sample,time,x", (2, 3)),
    Known("Li et al., Darcy", "coeff", "sol", "sample,x,y", (3, 3)),
    Known("Li et al., Navier-Stokes", "a", "u", "sample,x,y,time", (3, 4), "MATLAB"),
    Known("Li et al., Navier-Stokes", "u", "u", "sample,x,y,time", (4, 4), "MATLAB"),
    Known("PDEBench, 1-D", "tensor", "tensor", "sample,time,x", (3, 3), "HDF5"),
    Known("PDEBench, Darcy", "nu", "tensor", "sample,channel,x,y", (3, 4), "HDF5"),
    Known("neuraloperator, 1-D", "x", "y", "sample,x", (2, 2), "PyTorch"),
    Known("neuraloperator, 1-D in time", "x", "y", "sample,time,x", (2, 3), "PyTorch"),
    Known("neuraloperator, 2-D", "x", "y", "sample,x,y", (3, 3), "PyTorch"),
    Known("neuraloperator, 2-D in time", "x", "y", "sample,time,x,y", (3, 4), "PyTorch"),
    Known("neuraloperator, 2-D", "x", "y", "sample,channel,x,y", (4, 4), "PyTorch"),
)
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
    """One file, understood. The fields of a side become its channels, in order."""

    basis: str  # where the meaning of the axes came from
    input: tuple[Field, ...]
    target: tuple[Field, ...]


def understand(path: Path, contents: Contents, selection: Selection) -> Reading:
    try:
        return _understand(contents, selection)
    except InputError as error:
        raise InputError(f"{path}: {error} The file holds:{listing(contents.variables)}") from None


def _understand(contents: Contents, selection: Selection) -> Reading:
    names, known = _choose_variables(contents, selection)
    fields: dict[str, list[Field]] = {side: [] for side in SIDES}
    bases = []
    for side in SIDES:
        for name in names[side]:
            variable = contents.variables[name]
            axes, basis = _choose_axes(name, variable, side, selection, known)
            frames = _choose_frames(name, variable, axes, side, selection)
            fields[side].append(Field(name, variable, axes, frames))
            bases.append(basis)
    reading = Reading(
        basis="; ".join(dict.fromkeys(bases)),
        input=tuple(fields["input"]),
        target=tuple(fields["target"]),
    )
    _check_pairs(reading)
    if known and known.name in bases:
        _check_plausible(reading.input[0], contents, known)
    return reading


def _choose_variables(
    contents: Contents, selection: Selection
) -> tuple[dict[str, tuple[str, ...]], Known | None]:
    """Each side's variables, and the published layout that their names and ranks match, if any."""
    variables = contents.variables
    given = {side: selection.items(side) for side in SIDES}
    for side in SIDES:
        for name in given[side]:
            if name not in variables:
                raise InputError(f"{flag(side)} names {name}, which is not in the file.")
    usual = None  # from the first layout whose names match, though its ranks may not
    for known in KNOWN:
        names = {side: given[side] or (getattr(known, side),) for side in SIDES}
        if known.target not in variables or names["input"][0] not in variables:
            continue
        if not contents.format.startswith(known.format):
            continue
        usual = usual or names
        source = known.input if known.input in variables else names["input"][0]
        ranks = (len(variables[source].shape), len(variables[known.target].shape))
        if ranks == known.ranks:
            return names, known
    if not (usual or all(given.values())):
        raise InputError(
            "this is no known layout. Name the variables with --input and --target (the same "
            "one twice for two frames of a trajectory), and their axes with --axes."
        )
    return usual or given, None


def _choose_axes(
    name: str, variable: Variable, side: str, selection: Selection, known: Known | None
) -> tuple[tuple[str, ...], str]:
    """The meaning of each of the variable's axes, and where that came from."""
    key = "target_axes" if side == "target" and selection.target_axes else "axes"
    given = selection.items(key)
    named = tuple(_DIMENSIONS.get(dimension.lower(), "") for dimension in variable.dimensions)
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
    else:
        dimensions = f", named {', '.join(variable.dimensions)}" if named else ""
        raise InputError(
            f"{name} has axes of sizes {variable.shape}{dimensions}, and nothing says which is "
            "which. Give their order with --axes, out of sample, channel, time, x and y, as in "
            "--axes sample,x or --axes sample,time,x."
        )
    kept = axes
    for optional in ("time", "channel"):
        if len(kept) > len(variable.shape):
            kept = tuple(axis for axis in kept if axis != optional)
    if len(kept) != len(variable.shape) or 0 in variable.shape:
        raise InputError(
            f"{name} has shape {variable.shape}, which does not fit the axes {','.join(axes)}. "
            "Give one name per axis with --axes, and with --target-axes if the target's differ."
        )
    return kept, basis


def _choose_frames(
    name: str, variable: Variable, axes: tuple[str, ...], side: str, selection: Selection
) -> tuple[int, ...]:
    """By default the input is the first frame, and the target the last."""
    key = f"{side}_frames"
    if "time" in axes:
        count = variable.shape[axes.index("time")]
        default = 0 if side == "input" else count - 1
        return selection.frames(key, count) or (default,)
    if selection.items(key):
        raise InputError(
            f"{flag(key)} is {getattr(selection, key)}, but {name} has no time axis. "
            f"Choose another variable with {flag(side)}, or name the axis with --axes."
        )
    return ()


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
    inputs = {(field.name, field.frames) for field in reading.input}
    targets = {(field.name, field.frames) for field in reading.target}
    if inputs == targets:
        raise InputError(
            f"the input and the target are the same part of {first}. Choose another --target, "
            "or other --target-frames."
        )


def _check_plausible(field: Field, contents: Contents, known: Known) -> None:
    """Refuse a file that has a published layout's names, but sizes that speak against it."""
    x = contents.variables.get("x")
    points = math.prod(x.shape) if x and x.is_vector else None
    if len(set(field.grid)) > 1:
        doubt = "its 2-D grids are square, so one of these axes may be time or channel"
    elif points == field.size("sample") != field.size("x"):
        doubt = f"the coordinate x has {points} points, so the axes may be in another order"
    else:
        return
    raise InputError(
        f"the layout of {known.name} would read {field}, but {doubt}. Give the order with "
        "--axes, as in --axes sample,channel,x, --axes sample,x,y or --axes x,sample."
    )
