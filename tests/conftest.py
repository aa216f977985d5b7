import fcntl
import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

from studies import Clone

# Tests run in parallel, a core each.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(name, "1")

gc.set_threshold(100_000)  # the libraries' objects make each collection slow

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """Files that others made, which are not part of this repository (see docs/development.md)."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("FNOFLOW_PUBLIC_DATA", default))
    if not folder.is_dir():
        pytest.skip("the public data files are absent; set FNOFLOW_PUBLIC_DATA")
    return folder


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A clone, in a path with a space, whose tiny study has been run. Copy it to change it."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    clone = Clone(shared / "built study")
    with open(shared / "built.log", "a+", encoding="utf-8") as log:
        fcntl.flock(log, fcntl.LOCK_EX)  # the first worker builds it for all
        if not os.path.getsize(log.name):
            log.write(Clone.fresh(clone.folder).run(cold=True))
        log.seek(0)
        clone.output = log.read()
    return clone


@pytest.fixture
def study(built, tmp_path):
    return built.copy(tmp_path / "my study")
