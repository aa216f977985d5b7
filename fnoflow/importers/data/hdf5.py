"""HDF5, as PDEBench writes it, and MATLAB 7.3, which is HDF5 with every axis reversed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from fnoflow.importers.data.arrays import Contents, Variable


def is_netcdf4(path: Path) -> bool:
    with h5py.File(path, "r") as file:
        if "_NCProperties" in file.attrs:
            return True
        return any("_Netcdf4Dimid" in file[name].attrs for name in file)


@contextmanager
def open_hdf5(path: Path) -> Iterator[Contents]:
    """A MATLAB file's shapes are given as MATLAB shows them. Groups give names such as `g/u`."""
    with h5py.File(path, "r") as file:
        arrays: dict[str, h5py.Dataset] = {}

        def collect(name: str, item: h5py.HLObject) -> None:
            if isinstance(item, h5py.Dataset) and item.shape and item.dtype.kind in "biufc":
                arrays[name] = item

        file.visititems(collect)
        tagged = any("MATLAB_class" in array.attrs for array in arrays.values())
        matlab = tagged or path.suffix.lower() == ".mat"
        variables = {
            name: _reversed(array) if matlab else Variable(array.shape, array.__getitem__)
            for name, array in arrays.items()
        }
        yield Contents("MATLAB 7.3" if matlab else "HDF5", variables, dict(file.attrs))


def _reversed(array: h5py.Dataset) -> Variable:
    return Variable(array.shape[::-1], lambda index: array[index[::-1]].T)
