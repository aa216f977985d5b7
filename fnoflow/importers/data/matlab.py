"""MATLAB 5, which is also what `save -v6` and `save -v7` write. A variable is read whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

from numpy.typing import NDArray
from scipy.io import loadmat, whosmat
from scipy.sparse import issparse

from fnoflow.importers.data.arrays import Contents, Variable

_NUMERIC = ("double", "single", "logical", "int", "uint")
_HEADER_BYTES = 128
_START_BYTES = 2**18  # of a variable: enough for its name and shape, even if it is compressed


@contextmanager
def open_matlab(path: Path) -> Iterator[Contents]:
    @cache
    def load(name: str) -> NDArray[Any]:
        values = loadmat(path, variable_names=[name], appendmat=False)[name]
        return values.toarray() if issparse(values) else values

    def variable(name: str, shape: tuple[int, ...]) -> Variable:
        return Variable(shape, lambda index: load(name)[index])

    entries: dict[str, Variable | str] = {}
    for number, start in enumerate(_starts(path), 1):
        try:
            name, shape, kind = whosmat(start)[0]
        except TypeError:  # SciPy cannot list a string, a table or a date
            name, shape, kind = f"variable {number}", (), "object"
        entries[name] = (
            variable(name, shape) if kind.startswith(_NUMERIC) else f"is a MATLAB {kind}"
        )
    yield Contents("MATLAB 5", entries)


def _starts(path: Path) -> Iterator[BytesIO]:
    """Each variable's start, as a file of its own. SciPy would not notice a truncated file."""
    size = path.stat().st_size
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
        order: Literal["little", "big"] = "little" if header.endswith(b"IM") else "big"
        end = _HEADER_BYTES
        while end < size:
            file.seek(end)
            tag = file.read(8)  # its type and its length, 4 bytes each
            length = int.from_bytes(tag[4:], order)
            end += 8 + length
            if end > size:
                raise EOFError(f"it has {size:,} bytes and needs at least {end:,}")
            yield BytesIO(header + tag + file.read(min(length, _START_BYTES)))
