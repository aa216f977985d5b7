"""Which variables are the input and the target, and whether they make a pair."""

from collections.abc import Collection
from dataclasses import dataclass

from fnoflow.errors import InputError
from fnoflow.formats.netcdf import SPACE
from fnoflow.importers.data.arrays import Contents
from fnoflow.importers.data.axes import (
    ON_AXES,
    as_constant,
    choose_axes,
    choose_picks,
    is_table,
    named_axes,
)
from fnoflow.importers.data.fields import Field
from fnoflow.importers.data.published import KNOWN, Known, published_layout
from fnoflow.importers.data.selection import Files, Name, Names, Selection
from fnoflow.importers.listing import listing

_MANY_CHANNELS = 16
_LONE = "a lone array"
_TWO_FILES = Known("one matrix a file, with a sample in each row", "", "", "sample,x", (2, 2))


@dataclass(frozen=True)
class Reading:
    """A pair, or an input alone, understood."""

    basis: str  # where the meaning of the axes came from
    sides: dict[str, list[Field]]
    steps: int = 0  # the frames in the target, if it is the rest of a trajectory

    def listed(self, *sides: str) -> str:
        return " and ".join(str(field) for side in sides for field in self.sides[side])

    @property
    def fields(self) -> list[Field]:
        return [field for fields in self.sides.values() for field in fields]

    @property
    def first(self) -> Field:
        """The first with a grid, which all the others must fit."""
        return max(self.fields, key=lambda field: (bool(field.grid), "sample" in field.axes))

    @property
    def channels(self) -> tuple[int, ...]:
        return tuple(sum(field.channels for field in fields) for fields in self.sides.values())

    @property
    def depth(self) -> int:
        """The size of a channel axis that both sides share, as they would share a z axis."""
        sizes = {field.size("channel") for field in self.fields}
        return sizes.pop() if len(sizes) == 1 else 1


def understand(
    files: Files,
    selection: Selection,
    given: Names,
    differing: Collection[str] = (),
    lone: bool = False,
) -> Reading:
    """The sides that `files` has. A refusal lists what they hold.

    given: The names in the selection.
    differing: The single numbers that other files have other values of.
    lone: Whether a file's only array is (sample, channel, *space), unless something says otherwise.
    """
    try:
        names, known = _choose_variables(files, given, selection)
        file = files["input"]
        if selection.trajectories and not given["input"]:
            names["input"] += map(Name, _parameters(file, differing))
        if any(one.doubtful for one in files.values()):
            known = None
        elif lone and not known and file.offered("input") == (names["input"][0].variable,):
            rank = len(file.variables[names["input"][0].variable].shape)
            axes = ("sample", "channel", *SPACE)[: max(rank, 3)]
            known = Known(_LONE, "", "", ",".join(axes), (rank, rank))
        return _understand(files, selection, names, known)
    except InputError as error:
        distinct = {one.path: one.entries for one in files.values()}
        held = [f"{path.name} holds:{listing(entries)}" for path, entries in distinct.items()]
        raise InputError(f"{files['input'].path}: {error} " + "\n".join(held)) from None


def _parameters(file: Contents, differing: Collection[str]) -> list[str]:
    """Those that tell one trajectory from another."""
    held = {name: file.variables[name] for name in file.parameters if name in file.variables}
    return [name for name in held if name in differing or "sample" in named_axes(held[name])]


def _understand(files: Files, selection: Selection, names: Names, known: Known | None) -> Reading:
    bases = []

    def field(side: str, name: Name, beside: Field | None = None) -> Field:
        variable = files[side].variables[name.variable]
        if beside and (constant := as_constant(name, variable, beside)):
            variable, axes = constant
        else:
            axes, basis = choose_axes(name.variable, files[side], side, selection, known, beside)
            bases.append(basis)
        sizes = dict(zip(axes, variable.shape, strict=True))
        picks = choose_picks(name, sizes, side, selection)
        return Field(files[side], name.variable, variable, axes, picks)

    def lead(one: tuple[str, Name]) -> tuple[bool, int]:
        """The field that says most of the others has a grid, and the most axes."""
        side, name = one
        variable = files[side].variables[name.variable]
        return not (variable.is_vector or is_table(name, variable)), len(variable.shape)

    first = field(*max(((side, name) for side in names for name in names[side]), key=lead))
    sides = {side: [field(side, name, first) for name in names[side]] for side in names}
    for side, fields in sides.items():
        frames = getattr(selection, f"{side}_frames")
        if frames and not any("time" in field.axes for field in fields):
            raise InputError(
                f"--{side}-frames is {frames}, but {fields[0].name} has no time axis. Choose "
                f"another variable with --{side}, or name the axis with --axes."
            )
    reading = Reading("; ".join(dict.fromkeys(bases)), sides)
    _check_pairs(reading)
    if known in KNOWN and known.name in bases:
        _check_plausible(reading)
    return reading


def _choose_variables(
    files: Files, given: Names, selection: Selection
) -> tuple[Names, Known | None]:
    """Each side's variables, and the published layout that their names and ranks match, if any.

    A flag decides, or else a published layout, or else the file itself.
    """
    for side, names in given.items():
        for name in names:
            entry = files[side].entries.get(name.variable, "is not in the file")
            if isinstance(entry, str):
                raise InputError(f"--{side} names {name.variable}, which {entry}.")
    file = files["input"]
    usual, known = published_layout(files, given, selection.items("axes"))
    if selection.trajectories and usual.get("target") in file.variables:
        # A published target in time holds the whole trajectories.
        axes = selection.axes or (known.axes if known else "")
        if "time" in axes or "time" in named_axes(file.variables[usual["target"]]):
            usual["input"] = usual["target"]
    found = {side: [usual[side]] if usual else files[side].offered(side) for side in files}
    if selection.trajectories and not file.sides and not known:
        found["input"] = _named_in_time(file) or found["input"]
    chosen = {side: list(given[side] or map(Name, found[side])) for side in files}
    if not all(chosen.values()):
        pair = " and --target: the same one twice for two frames of a trajectory, and"
        raise InputError(
            f"this is no known layout. Name the variables with --input{pair * (len(files) > 1)} "
            f"with * if each numbered group is one sample. {ON_AXES}"
        )
    shapes = [one.shape for side in files for one in files[side].variables.values()]
    matrices = [len(shape) == 2 for shape in shapes if shape != (1,)]
    two_files = files.get("target", file) is not file and matrices == [True, True]
    return chosen, _TWO_FILES if two_files and not usual else known


def _named_in_time(file: Contents) -> list[str]:
    """If dimensions' names show trajectories: those, and the other fields and numbers of each."""
    axes = {name: set(named_axes(one)) for name, one in file.variables.items()}
    moving = [name for name in axes if {"time", "x"} <= axes[name]]
    if not moving:
        return []
    space = axes[moving[0]] & set(SPACE)
    fitting = [space, {"sample"}, space | {"sample"}]
    constants = [name for name in axes if axes[name] - {"channel"} in fitting]
    # A coordinate has its dimension's name.
    return moving + [name for name in constants if name not in file.variables[name].dimensions]


def _check_pairs(reading: Reading) -> None:
    first = reading.first
    for other in reading.fields:
        if "sample" in other.axes and other.size("sample") != first.size("sample"):
            raise InputError(
                f"the sample counts differ: {first.size('sample')} in {first} and "
                f"{other.size('sample')} in {other}. Each input needs one target; if the axes "
                "are misread, give --axes."
            )
        if other.grid and other.grid != first.grid:
            raise InputError(
                f"{first} and {other} are on different grids, and an FNO maps a grid to itself. "
                "If the axes are misread, give --axes and --target-axes."
            )
    if reading.sides["input"] == reading.sides.get("target"):
        raise InputError(
            f"the input and the target are the same part of {first}. Choose another --target, "
            "other --target-frames, or a --target-file."
        )


def _check_plausible(reading: Reading) -> None:
    """Refuse a file that has a published layout's names, but sizes that speak against it."""
    field = reading.first
    samples = field.size("sample")
    is_cube = field.size("time") == field.size("x") and len(field.grid) == 2
    is_deep = len(field.grid) < 3 and reading.depth >= min(field.size("x"), _MANY_CHANNELS) > 1
    if len(set(field.grid)) > 1:
        doubt = (
            "its grids have one size along every axis, so one of these axes may be time or channel"
        )
    elif is_cube or is_deep:
        axis = "time" if is_cube else "channel"
        doubt = f"its {axis} axis may be a further space axis"
    elif samples != field.size("x") and field.coordinate(samples, "x") is not None:
        doubt = f"the coordinate x has {samples} points, so the axes may be in another order"
    else:
        return
    raise InputError(
        f"the layout of {reading.basis} would read {field}, but {doubt}. Give the order with "
        f"--axes: {','.join(field.axes)} if that is right, or another such as sample,channel,x or "
        "sample,x,y,z."
    )
