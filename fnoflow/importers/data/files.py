"""Opening a data file in whichever format its first bytes announce."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import h5py
from scipy.io.matlab import MatReadError

from fnoflow.errors import InputError
from fnoflow.importers.data.arrays import Contents
from fnoflow.importers.data.hdf5 import is_netcdf4, open_hdf5
from fnoflow.importers.data.matlab import open_matlab
from fnoflow.importers.data.netcdf import open_foreign_netcdf
from fnoflow.importers.data.npz import open_npy, open_npz

_DAMAGE = (OSError, EOFError, RuntimeError, ValueError, TypeError, LookupError)
_OLD_TORCH = b"\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19"  # the first thing that torch pickled before 1.6


@contextmanager
def open_arrays(path: Path) -> Iterator[Contents]:
    """Any fault of the file, on opening or in a later read, is an `InputError` that names it."""
    if not path.is_file():
        raise InputError(f"{path} does not exist, or is not a file.")
    with ExitStack() as stack:
        with _blaming(path):
            open_format = _reader(path)
            contents = stack.enter_context(open_format(path))
        guarded = {
            name: replace(variable, read=_blaming(path)(variable.read))
            for name, variable in contents.variables.items()
        }
        yield replace(contents, entries={**contents.entries, **guarded})


def _reader(path: Path) -> Callable[[Path], AbstractContextManager[Contents]]:
    with path.open("rb") as file:
        start = file.read(128)
    # A MATLAB 7.3 file starts with the same kind of text as a MATLAB 5 file, so HDF5 goes first.
    if h5py.is_hdf5(path):
        return open_foreign_netcdf if is_netcdf4(path) else open_hdf5
    if start.startswith(b"CDF"):
        return open_foreign_netcdf
    if start.startswith(b"MATLAB"):
        return open_matlab
    if start.startswith(b"\x93NUMPY"):
        return open_npy
    if start.startswith(b"\x80") and _OLD_TORCH not in start:
        raise InputError(
            f"{path} is a Python pickle, which can run code and is never read. If it is your own, "
            "load it and save its arrays with numpy.savez."
        )
    if start.startswith(b"PK"):
        with ZipFile(path) as archive:
            if not any(name.endswith("data.pkl") for name in archive.namelist()):
                return open_npz
    elif _OLD_TORCH not in start:
        raise InputError(
            f"{path} is {'not' if start else 'empty, not'} a MATLAB, HDF5, netCDF, .npy, .npz or "
            f".pt file; it starts with {start[:32]!r}. Check that its download finished, or save "
            "its arrays with numpy.savez."
        )
    from fnoflow.importers.data.pytorch import open_torch  # torch is slow to load

    return open_torch


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, PermissionError):
        raise
    except (*_DAMAGE, BadZipFile, MatReadError, zlib.error) as error:
        raise InputError(
            f"{path} is truncated or damaged ({error}). Download or copy it again."
        ) from error
