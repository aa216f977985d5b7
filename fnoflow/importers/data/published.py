"""The layouts of the public benchmarks' files, and which of them a file has."""

from collections.abc import Mapping
from typing import NamedTuple

from fnoflow.errors import InputError
from fnoflow.importers.data.arrays import Variable
from fnoflow.importers.data.selection import SIDES, Files, Names


class Known(NamedTuple):
    """A published layout: its two variables' names, and their axes."""

    name: str
    input: str
    target: str
    axes: str
    ranks: tuple[int, int]  # of the input and the target
    format: str = ""  # a word of the format's name, where the variables' names are too common

    def fits(self, source: tuple[int, ...], target: tuple[int, ...] | None) -> bool:
        """Whether these shapes have its ranks. An axis of size 1 in both is no space axis."""
        if len(source) != self.ranks[0] or (target and len(target) != self.ranks[1]):
            return False
        alike = len(set(self.ranks)) == 1 and target in (source, None)
        return not alike or source[self.axes.split(",").index("x")] != 1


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
    Known("neuraloperator, 3-D", "x", "y", "sample,channel,x,y,z", (5, 5), "PyTorch"),
)


def published_layout(
    files: Files, given: Names, axes: tuple[str, ...]
) -> tuple[dict[str, str], Known | None]:
    """The names of the first published layout that fits, or else of one whose ranks do not."""
    file = files["input"]
    inputs, targets = file.variables, files.get("target", file).variables
    stated = [name.variable for names in given.values() for name in names]
    # A published layout may lie in a group, as train/x and train/y do.
    head, slash, _ = next(iter(stated), "").rpartition("/")
    # Without its target, a name counts only if nothing else could be the input.
    alone = () if "target" in files else stated or file.offered("input")
    usual: dict[str, str] = {}
    for known in KNOWN:
        names = {side: head + slash + getattr(known, side) for side in SIDES}
        source, target = names.values()
        first = given["input"][0].variable if given["input"] else source
        if first not in inputs or known.format not in file.format:
            continue
        if usual and source == target and axes and "time" not in axes:
            continue  # a pair of volumes has the ranks of frames on a plane
        shape = inputs.get(source, inputs[first]).shape
        if target in targets:
            if known.input == "x" and not stated:
                _refuse_coordinates(inputs, targets[target])
            usual = usual or names
            if known.fits(shape, targets[target].shape):
                return names, known
        elif source in alone and known.fits(shape, None):
            return names, known
    return usual, None


def _refuse_coordinates(variables: Mapping[str, Variable], y: Variable) -> None:
    """x and y also name coordinates, which have one shape. A field on them has their axes too."""

    def spans(shape: tuple[int, ...]) -> bool:
        sizes = iter(shape)
        return all(size in sizes for size in y.shape)

    others = [name for name in variables if name not in ("x", "y")]
    fields = [name for name in others if spans(variables[name].shape)]
    if fields and variables["x"].shape == y.shape:
        raise InputError(
            f"x and y may be the pair, or the coordinates of {', '.join(fields[:5])}. Name the "
            "pair with --input and --target. Its points must lie on a regular grid, not on a mesh."
        )
