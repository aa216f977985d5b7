"""netCDF, classic or 4. Packed values are unpacked, and missing ones become NaN."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
from numpy.typing import NDArray
from scipy.io import netcdf_file

from fnoflow.importers.data.arrays import Contents, Index, Variable


@contextmanager
def open_foreign_netcdf(path: Path) -> Iterator[Contents]:
    with netCDF4.Dataset(path) as file:
        arrays = dict(_walk(file))
        # The netCDF library reads the lost end of a classic file as zeros. SciPy, which maps the
        # file, notices any loss, but knows only the two older classic formats.
        if file.data_model in ("NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET"):
            netcdf_file(path, mmap=True).close()
        elif file.data_model == "NETCDF3_64BIT_DATA":
            needed = sum(int(stored.size) * stored.dtype.itemsize for stored in arrays.values())
            if path.stat().st_size < needed:
                raise EOFError(f"its variables need {needed:,} bytes")
        entries = {name: _entry(stored) for name, stored in arrays.items()}
        attributes = {key: file.getncattr(key) for key in file.ncattrs()}
        yield Contents("netCDF", entries, attributes)


def _walk(group: netCDF4.Dataset) -> Iterator[tuple[str, netCDF4.Variable]]:
    for name, stored in group.variables.items():
        if stored.ndim:
            yield f"{group.path}/{name}".lstrip("/"), stored
    for inner in group.groups.values():
        yield from _walk(inner)


def _entry(stored: netCDF4.Variable) -> Variable | str:
    if isinstance(stored.datatype, netCDF4.VLType) or np.dtype(stored.dtype).kind not in "biuf":
        return "holds text, records or rows of unequal length"

    def read(index: Index) -> NDArray[Any]:
        values = stored[index]
        floats = values.astype(np.result_type(values.dtype, np.float32))
        return np.ma.filled(floats, np.nan)

    return Variable(stored.shape, read, stored.dimensions)
