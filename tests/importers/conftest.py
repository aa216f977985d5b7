import pytest
import torch


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def saved(tmp_path):
    def saved(thing, **options):
        torch.save(thing, tmp_path / "model.pt", **options)
        return tmp_path / "model.pt"

    return saved
