"""The step on a real card, against autograd on the CPU. `make gpu-check` runs this."""

import pytest
import torch

from gradients import compare

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
SHAPES = [((16,), 9), ((37,), 5), ((8, 10), (4, 6)), ((9, 7), (2, 2))]
STANDARD = {"bias": True, "coordinates": True, "head": 7, "domain_padding": 2, "normalize": "both"}
OTHER = {"activation": "relu", "padding": "circular", "loss": "relative", "input_channels": 2}


@pytest.mark.parametrize("more", [{}, STANDARD, OTHER], ids=["paper", "standard", "other"])
@pytest.mark.parametrize("kernel", ["none", 1, 3, 7])
@pytest.mark.parametrize(("grid", "modes"), SHAPES)
def test_cuda_equals_autograd(grid, modes, kernel, more):
    compare(grid, batch=3, modes=modes, kernel=kernel, width=5, depth=3, device="cuda", **more)


@pytest.mark.parametrize(("modes", "kernel"), [(50, 1), (16, 3), (16, 7), (100, 31)])
def test_cuda_keeps_five_digits_at_the_papers_size(modes, kernel):
    compare((1024,), modes=modes, kernel=kernel, dtype=torch.float32, device="cuda")


@pytest.mark.parametrize(
    ("grid", "modes", "kernel"), [((64, 64), (5, 33), 3), ((256,), 129, "dense"), ((300,), 9, 5)]
)
def test_cuda_with_split_sums_and_dead_imaginary_parts(grid, modes, kernel):
    compare(grid, batch=20, modes=modes, kernel=kernel, width=4, device="cuda")
