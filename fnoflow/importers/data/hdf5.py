"""HDF5, as PDEBench writes it, and MATLAB 7.3, which is HDF5 with every axis reversed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from fnoflow.importers.data.arrays import Contents, Variable

UNMARKED = "HDF5, with no MATLAB header"  # a file that has only its name from MATLAB


def is_netcdf4(path: Path) -> bool:
    with h5py.File(path, "r") as file:
        items = [item for item in file.values() if item is not None]  # a link may lead nowhere
        return "_NCProperties" in file.attrs or any("_Netcdf4Dimid" in i.attrs for i in items)


@contextmanager
def open_hdf5(path: Path) -> Iterator[Contents]:
    """A MATLAB file's shapes are given as MATLAB shows them."""
    with h5py.File(path, "r") as file:
        items: dict[str, h5py.HLObject] = {}
        file.visititems(items.__setitem__)
        marks = {key for item in items.values() for key in item.attrs}
        named = path.suffix.lower() == ".mat"
        with path.open("rb") as raw:
            signed = raw.read(6) == b"MATLAB" or "OCTAVE_NEW_FORMAT" in marks
        matlab = "MATLAB_class" in marks or (named and signed)
        entries = {
            name: _entry(item, reverse=matlab)
            for name, item in items.items()
            if isinstance(item, h5py.Dataset) and item.shape
        }
        format = "MATLAB 7.3" if matlab else UNMARKED if named else "HDF5"
        groups = {name: item.attrs for name, item in items.items() if isinstance(item, h5py.Group)}
        yield Contents(format, entries, dict(file.attrs), groups)


def _entry(array: h5py.Dataset, reverse: bool) -> Variable | str:
    if array.dtype.kind not in "biufc":
        return "holds text, records or references"
    storage = array.id.get_create_plist()
    filters = [storage.get_filter(number)[0] for number in range(storage.get_nfilters())]
    if not all(map(h5py.h5z.filter_avail, filters)):
        return "is compressed by an HDF5 plug-in that is not installed"
    variable = Variable(array.shape, array.__getitem__, attributes=array.attrs)
    return variable.reversed() if reverse else variable
