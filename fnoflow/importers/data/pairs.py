"""Which variables are the input and the target."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fnoflow.errors import InputError
from fnoflow.importers.data.arrays import Contents, Variable
from fnoflow.importers.data.selection import Selection, flag

SIDES = ("input", "target")
Names = dict[str, tuple[str, ...]]  # by side


@dataclass(frozen=True)
class Known:
    """A published layout: its two variables' names, and their axes."""

    name: str
    input: str
    target: str
    axes: str
    ranks: tuple[int, int]  # of the input and the target
    format: str = ""  # a word of the format's name, where the variables' names are too common

    def fits(self, source: tuple[int, ...], target: tuple[int, ...]) -> bool:
        """Whether these shapes have its ranks. An axis of size 1 in both is no space axis."""
        if (len(source), len(target)) != self.ranks:
            return False
        axes = self.axes.split(",")
        return source != target or source[axes.index("x")] != 1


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
    Known("neuraloperator, 1-D", "x", "y", "sample,channel,x", (3, 3), "PyTorch"),
    Known("neuraloperator, 2-D in time", "x", "y", "sample,time,x,y", (3, 4), "PyTorch"),
    Known("neuraloperator, 2-D", "x", "y", "sample,channel,x,y", (4, 4), "PyTorch"),
)
_TWO_FILES = Known("one matrix a file, with a sample in each row", "", "", "sample,x", (2, 2))


def choose_variables(
    files: Mapping[str, Contents], selection: Selection
) -> tuple[Names, Known | None]:
    """Each side's variables, and the published layout that their names and ranks match, if any.

    A flag decides, or else a published layout, or else the file itself.
    """
    given = {side: selection.items(side) for side in SIDES}
    _check_readable(files, given)
    inputs, targets = (files[side].variables for side in SIDES)
    # A published layout may lie in a group, as train/x and train/y do.
    head, slash, _ = next(iter(given["input"] + given["target"]), "").rpartition("/")
    usual = None  # from the first layout whose names match, though its ranks may not
    for known in KNOWN:
        source, target = (head + slash + getattr(known, side) for side in SIDES)
        names = {"input": given["input"] or (source,), "target": given["target"] or (target,)}
        present = target in targets and names["input"][0] in inputs
        if not present or known.format not in files["input"].format:
            continue
        if known.input == "x" and not any(given.values()):
            _refuse_coordinates(inputs, targets[target])
        usual = usual or names
        shape = inputs[source if source in inputs else names["input"][0]].shape
        if known.fits(shape, targets[target].shape):
            return names, known
    if usual:
        return usual, None
    names = {side: given[side] or _own_choice(files[side], side) for side in SIDES}
    if not all(names.values()):
        shapes = [variable.shape for variable in inputs.values()]
        stacked = any("*" in name for name in files["input"].entries)
        raise InputError(
            "this is no known layout. Name the variables with --input and --target (the same "
            "one twice for two frames of a trajectory), and their axes with --axes."
            f"{' In a name with *, each numbered group is one sample.' if stacked else ''}"
            f"{hints(max(shapes, key=len, default=()))}"
        )
    matrices = [len(one.shape) == 2 for side in SIDES for one in files[side].variables.values()]
    two_files = files["input"] is not files["target"] and matrices == [True, True]
    return names, _TWO_FILES if two_files else None


def hints(shape: tuple[int, ...]) -> str:
    """What may keep an array of this shape from being read, to add to a refusal."""
    text = " Its leading axis has size 1, and may be called channel." if shape[:1] == (1,) else ""
    return text + (" 3-D grids are not read." if sum(size > 1 for size in shape) > 3 else "")


def _own_choice(contents: Contents, side: str) -> tuple[str, ...]:
    """The variables that the file gives this side, or its only array besides coordinates."""
    arrays = tuple(name for name, one in contents.variables.items() if not one.is_vector)
    others = contents.entries.keys() - contents.variables.keys()
    return contents.sides.get(side) or (arrays if len(arrays) == 1 and not others else ())


def _check_readable(files: Mapping[str, Contents], names: Names) -> None:
    for side in SIDES:
        for name in names[side]:
            entry = files[side].entries.get(name, "is not in the file")
            if isinstance(entry, str):
                raise InputError(f"{flag(side)} names {name}, which {entry}.")


def _refuse_coordinates(variables: Mapping[str, Variable], y: Variable) -> None:
    """x and y also name coordinates, which have one shape. A field on them has their axes too."""
    x = variables["x"]
    if x.shape != y.shape:
        return
    others = {name: one for name, one in variables.items() if name not in ("x", "y")}
    fields = [name for name, one in others.items() if _spans(one.shape, x.shape)]
    if fields or _is_shared(x) or _is_shared(y):
        doubt = f" of {', '.join(fields[:5])}" if fields else ": one is the same in every sample"
        raise InputError(
            f"x and y may be the pair, or the coordinates{doubt}. Name the pair with "
            "--input and --target. Its points must lie on a regular grid, not on a mesh."
        )


def _spans(shape: tuple[int, ...], part: tuple[int, ...]) -> bool:
    """Whether `shape` has the sizes of `part`, in their order."""
    sizes = iter(shape)
    return all(size in sizes for size in part)


def _is_shared(variable: Variable) -> bool:
    """Whether its rows are alike, as those of a meshgrid are. Zeros are refused as such later."""
    count, *sizes = variable.shape
    if count < 2 or not sizes:
        return False
    rest = [slice(0, size) for size in sizes]
    rows = (variable.read((slice(row, row + 1), *rest)) for row in range(count))
    first = next(rows)
    return bool(first.any()) and all(np.array_equal(first, row) for row in rows)
