"""NumPy's .npy and .npz, compressed or not, read in parts: an array need not fit in memory."""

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
        entries: dict[str, Variable | str] = {}
        for name in archive.namelist():
            try:
                member = members.enter_context(archive.open(name))
            except RuntimeError:
                entries[name] = "is encrypted, or compressed by a method that Python lacks"
                continue
            is_array = member.read(len(npy.MAGIC_PREFIX)) == npy.MAGIC_PREFIX
            entries[name.removesuffix(".npy")] = _entry(member) if is_array else "is no .npy file"
        yield Contents("NumPy .npz", entries)


@contextmanager
def open_npy(path: Path) -> Iterator[Contents]:
    with path.open("rb") as file:
        entry = _entry(file)
    if isinstance(entry, Variable):
        entry = Variable(entry.shape, np.load(path, mmap_mode="r").__getitem__)
    yield Contents("NumPy .npy", {"array": entry})


def _entry(member: IO[bytes]) -> Variable | str:
    member.seek(0)
    first_version = npy.read_magic(member) == (1, 0)
    read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    shape, fortran, dtype = read_header(member)
    if dtype.hasobject:
        return "holds Python objects, pickled and so never read"
    if not shape or dtype.kind not in "biufc":
        return "holds text, records or a single number"
    start = member.tell()
    stored_shape = shape[::-1] if fortran else shape
    slab_shape = stored_shape[1:]  # under one index of the axis that varies slowest on disk
    slab_bytes = math.prod(slab_shape) * dtype.itemsize

    def read(index: Index) -> NDArray[Any]:
        outer, *inner = index
        member.seek(start + outer.start * slab_bytes)
        slabs = []
        for _ in range(outer.start, outer.stop):
            slab = np.frombuffer(member.read(slab_bytes), dtype).reshape(slab_shape)
            slabs.append(slab[tuple(inner)].copy())  # a view would keep the whole slab alive
        return np.stack(slabs)

    stored = Variable(stored_shape, read)
    return stored.reversed() if fortran else stored
