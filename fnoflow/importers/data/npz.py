"""NumPy's .npz, compressed or not, streamed so that an array need not fit in memory."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from fnoflow.importers.data.arrays import Contents, Index, Variable


@contextmanager
def open_npz(path: Path) -> Iterator[Contents]:
    with ZipFile(path) as archive, ExitStack() as members:
        variables = {}
        for name in archive.namelist():
            if not name.endswith(".npy"):
                continue
            member = members.enter_context(archive.open(name))
            variable = _variable(member)
            if variable is not None:
                variables[name.removesuffix(".npy")] = variable
        yield Contents("NumPy .npz", variables)


def _variable(member: IO[bytes]) -> Variable | None:
    first_version = npy.read_magic(member) == (1, 0)
    read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    shape, fortran, dtype = read_header(member)
    # Arrays of objects are pickles, and are never read.
    if not shape or dtype.kind not in "biufc":
        return None
    start = member.tell()
    stored_shape = shape[::-1] if fortran else shape
    slab_shape = stored_shape[1:]  # under one index of the axis that varies slowest on disk
    slab_bytes = math.prod(slab_shape) * dtype.itemsize

    def read(index: Index) -> NDArray[Any]:
        outer, *inner = index[::-1] if fortran else index
        member.seek(start + outer.start * slab_bytes)
        slabs = []
        for _ in range(outer.start, outer.stop):
            slab = np.frombuffer(member.read(slab_bytes), dtype).reshape(slab_shape)
            slabs.append(slab[tuple(inner)].copy())  # a view would keep the whole slab alive
        values = np.stack(slabs)
        return values.T if fortran else values

    return Variable(shape, read)
