"""What each axis of a variable means, and which frames and channels are taken from it.

The meaning of an axis comes from a flag, from its name in the file or from a published layout, and
from nothing else: sizes alone can refute a reading, but never choose one.
"""

from fnoflow.errors import InputError
from fnoflow.formats.netcdf import SPACE
from fnoflow.importers.data.arrays import Contents, Variable
from fnoflow.importers.data.fields import Field
from fnoflow.importers.data.published import Known
from fnoflow.importers.data.selection import Name, Selection, are_axes, flag, indices

ON_AXES = (
    "Name each axis with --axes, out of sample, channel, time, x, y and z, as in --axes x,sample "
    "or --axes sample,time,x, and with --target-axes if the target's differ. Leave out sample for "
    "one to a file. An axis of size 1 may be called channel."
)
_DIMENSIONS = {
    **dict.fromkeys(("sample", "samples", "batch", "member", "realization"), "sample"),
    **dict.fromkeys(("trajectory", "run", "simulation"), "sample"),
    **dict.fromkeys(("channel", "channels", "input_channel", "output_channel"), "channel"),
    **dict.fromkeys(("time", "t"), "time"),
    **{axis: axis for axis in SPACE},
}


def named_axes(variable: Variable) -> tuple[str, ...]:
    """What its dimensions' names mean, with "" for one that means nothing."""
    return tuple(_DIMENSIONS.get(dimension.lower(), "") for dimension in variable.dimensions)


def is_table(name: Name, variable: Variable) -> bool:
    return len(variable.shape) == 2 and "channel" in name.slices


def as_constant(
    name: Name, variable: Variable, beside: Field
) -> tuple[Variable, tuple[str, ...]] | None:
    """A vector, or a table whose columns are chosen, with the axes that it has beside a field."""
    size, samples = max(variable.shape), beside.size("sample")
    if not variable.is_vector:
        tabular = is_table(name, variable) and variable.shape[1:] != beside.grid
        tabular |= named_axes(variable) == ("sample", "channel")
        return (variable, ("sample", "channel")) if tabular else None
    if size > 1 and len(variable.shape) > 1 and samples == 1 and "sample" in beside.axes:
        return None
    if (
        size == samples
        and size in beside.grid
        and not (name.slices or "sample" in named_axes(variable))
    ):
        raise InputError(
            f"{name.variable} may hold a number for each of {size} samples, or for each of {size} "
            f"points. If it is for each sample, name it as {name.variable}[0]."
        )
    if size != samples and (size,) == beside.grid and not name.slices:
        return variable.reshaped(size), ("x",)
    if size == 1 or "sample" not in beside.axes:
        return variable.reshaped(size), ("channel",)
    return variable.reshaped(size, 1), ("sample", "channel")


def choose_axes(
    name: str,
    file: Contents,
    side: str,
    selection: Selection,
    known: Known | None,
    beside: Field | None,
) -> tuple[tuple[str, ...], str]:
    """The meaning of each of the variable's axes, and where that came from."""
    shape, called = file.variables[name].shape, file.variables[name].dimensions
    key = "target_axes" if side == "target" and selection.target_axes else "axes"
    named = named_axes(file.variables[name])
    if selection.items(key):
        axes, basis = selection.items(key), flag(key)
    elif are_axes(list(named)):
        axes, basis = named, "the dimensions' names"
    elif known and not named:
        axes, basis = tuple(known.axes.split(",")), known.name
    else:
        names = f", named {', '.join(called)}" if called else ""
        doubt = ": with no MATLAB header, the file may be in either order" if file.doubtful else ""
        raise InputError(
            f"{name} has axes of sizes {shape}{names}, and nothing says which is which{doubt}. "
            f"{ON_AXES}"
        )
    kept = axes
    for optional in ("time", "channel", "sample") if beside else ("time", "channel"):
        if len(kept) > len(shape):
            kept = tuple(axis for axis in kept if axis != optional)
    if len(kept) != len(shape) or 0 in shape:
        fault = f"{name} has shape {shape}, which does not fit the axes {','.join(axes)}."
        raise InputError(f"{fault} {ON_AXES}")
    return kept, basis


def choose_picks(
    name: Name, sizes: dict[str, int], side: str, selection: Selection
) -> dict[str, tuple[int, ...]]:
    """By default the input is the first frame, the target the last, and a trajectory all."""
    default = "0..-1" if selection.trajectories else "0" if side == "input" else "-1"
    picks = {}
    if "time" in sizes and "time" not in name.slices:
        frames = getattr(selection, f"{side}_frames") or default
        picks["time"] = indices(frames, sizes["time"], f"--{side}-frames")
    for axis, text in name.slices.items():
        label = f"the {axis} of {name.variable}"
        if axis not in sizes or axis not in ("time", "channel"):
            axes = ",".join(sizes)
            raise InputError(f"{label} is {text}. Slice time or channel; its axes are {axes}.")
        picks[axis] = indices(text, sizes[axis], label)
    if "time" in picks:
        picks["time"] = picks["time"][:: selection.frame_stride]
    return picks
