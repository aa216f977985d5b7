"""The benchmark compares like with like, and notices when it does not."""

import pytest
import torch

from benchmarks.contender import Contender, Shape
from benchmarks.steps import check_agreement


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("ours", Shape((5,), 3, grid=(16,))),
        ("ours", Shape((2, 3), 1, grid=(6, 8))),
        ("neuraloperator", Shape((5,), 1, grid=(16,))),
        ("neuraloperator", Shape((2, 3), 1, grid=(6, 8))),
    ],
    ids=str,
)
def test_peers_take_the_same_steps(name, shape):
    if name == "neuraloperator":
        pytest.importorskip("neuralop")
    both = {key: Contender(key, shape, torch.device("cpu")) for key in ("plain", name)}
    check_agreement({key: contender.losses() for key, contender in both.items()})
    both[name].step()
    with pytest.raises(AssertionError, match=f"{name} differs"):
        check_agreement({key: contender.losses() for key, contender in both.items()})
