"""Inputs that have no targets."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from fnoflow.errors import InputError
from fnoflow.formats.dataset import Dataset, write_dataset
from fnoflow.importers.data.datasets import import_dataset
from fnoflow.importers.data.inputs import import_inputs
from fnoflow.importers.data.selection import Selection
from saving import hdf5, tensors

pytestmark = pytest.mark.usefixtures("here")


def inputs(paths, frames_in=1, **choices):
    return import_inputs(paths, Selection(**choices), frames_in).a


@pytest.mark.parametrize("shape", [(5, 2, 8), (1, 1, 8), (3, 1, 4, 4), (2, 3, 4, 5, 2)])
def test_a_lone_array_of_inputs_has_channels(noise, shape):
    a = noise(*shape)
    np.save("a.npy", a)
    torch.save(torch.tensor(a), "a.pt")
    for path in ("a.npy", "a.pt", hdf5("a.h5", {"f": a})):
        assert_array_equal(inputs(path), a)
    assert_array_equal(inputs("a.npy", frames_in=2), a)


def test_inputs_are_those_that_import_takes(noise):
    x, y = noise(2, 5, 8, 8)
    assert_array_equal(inputs(tensors(x=x)), import_dataset(tensors(x=x, y=y)).a)
    assert_array_equal(inputs("data.pt", samples=2, subsample=2), x[:2, None, ::2, ::2])
    np.save("rows.npy", x[0])
    assert_array_equal(inputs("rows.npy"), x[0][:, None])
    assert_array_equal(inputs("rows.npy", axes="x,y"), x[:1, None])
    assert_array_equal(inputs(hdf5("bench.h5", {"tensor": y}), frames_in=3), y[:, :3])
    assert_array_equal(inputs("bench.h5", input_frames=-1), y[:, -1:])
    write_dataset(Dataset(x, y, np.full(5, "test")), "own.nc")
    assert_array_equal(inputs("own.nc"), x)
    with pytest.raises(InputError, match="--input"):
        inputs(tensors(x=x[0], f=y))
    with pytest.raises(InputError, match="at least 9 frames"):
        inputs("bench.h5", frames_in=9)
    with pytest.raises(InputError, match=r"^--test "):
        inputs("bench.h5", test=1)
