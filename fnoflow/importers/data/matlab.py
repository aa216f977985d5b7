"""MATLAB 5, which is also what `save -v6` and `save -v7` write. A variable is read whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Literal

from numpy.typing import NDArray
from scipy.io import loadmat, whosmat

from fnoflow.importers.data.arrays import Contents, Variable

_NUMERIC = ("double", "single", "logical", "int", "uint")
_HEADER_BYTES = 128


@contextmanager
def open_matlab(path: Path) -> Iterator[Contents]:
    _check_length(path)

    @cache
    def load(name: str) -> NDArray[Any]:
        return loadmat(path, variable_names=[name], appendmat=False)[name]

    def variable(name: str, shape: tuple[int, ...]) -> Variable:
        return Variable(shape, lambda index: load(name)[index])

    variables = {
        name: variable(name, shape)
        for name, shape, kind in whosmat(path, appendmat=False)
        if kind.startswith(_NUMERIC)
    }
    yield Contents("MATLAB 5", variables)


def _check_length(path: Path) -> None:
    """SciPy lists the variables of a truncated file without complaint, less those it lost."""
    size = path.stat().st_size
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
        order: Literal["little", "big"] = "little" if header.endswith(b"IM") else "big"
        end = _HEADER_BYTES
        while end < size:
            file.seek(end + 4)  # a variable starts with its type and its length, 4 bytes each
            end += 8 + int.from_bytes(file.read(4), order)
    if end > size:
        raise EOFError(f"it has {size:,} bytes and needs at least {end:,}")
