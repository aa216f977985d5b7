"""Checks an imported layer against the code that it came from."""

import torch
from numpy.testing import assert_allclose

import oracle

WIDTH = 3


def assert_layer_is(layer, function, grid):
    v = torch.randn(1, WIDTH, *grid)
    signal = v[0].movedim(0, -1).double().numpy()
    ours = oracle.apply_spectral(layer.spectral, signal)
    if layer.kernel is not None:
        ours += oracle.apply_local(layer.kernel, signal, "conv")
    with torch.no_grad():
        theirs = function(v) - function(0 * v)  # less the biases
    assert_allclose(ours, theirs[0].movedim(0, -1), atol=1e-5)
