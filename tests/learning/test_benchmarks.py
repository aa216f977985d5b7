"""The benchmark compares like with like, and notices when it does not."""

import pytest
import torch

from benchmarks.steps import Shape, check_agreement, contenders


@pytest.mark.parametrize(
    "shape",
    [Shape((5,), 1, grid=(16,)), Shape((5,), 3, grid=(16,)), Shape((2, 3), 1, grid=(6, 8))],
    ids=str,
)
def test_peers_take_the_same_steps(shape):
    if shape.kernel == 1:
        pytest.importorskip("neuralop")
    builders = contenders(shape, torch.device("cpu"), compiled=False)
    steps = {name: build() for name, build in builders.items()}
    check_agreement(steps)
    steps["ours"]()
    with pytest.raises(AssertionError, match="ours differs"):
        check_agreement(steps)
