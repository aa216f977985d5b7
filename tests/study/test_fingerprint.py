"""Which edits change a hash of the code, and so the ids of what that code stores."""

import shutil
from pathlib import Path

import pytest

import warm
from fnoflow.bundle import PACKAGE, SCRIPTS
from fnoflow.study import fingerprint as hashing
from fnoflow.study.fingerprint import fingerprint, sources
from fnoflow.study.numerics import code_of

SCRIPT = '''"""A script."""
import numpy
import direct
from typing import TYPE_CHECKING
if TYPE_CHECKING:
    import unused
def main(x: int) -> str:
    from stage import nested
    return f"{x!r:>{nested.WIDTH}} é"
'''


def script(folder, **changes):
    files = {
        "script.py": SCRIPT,
        "direct.py": "A = 1",
        "unused.py": "B = 1",
        "stage/__init__.py": "",
        "stage/nested.py": "from .near import WIDTH\nFILES = 'templates', 'data/w.npy', 'k.c'",
        "stage/near.py": "class C:\n    def f(self, *, a=None):\n        return lambda: 0",
        "stage/data/w.npy": "\x93NUMPY\xff",
        "stage/k.c": "int a = 1;",
        "stage/templates/page.html": "<p>",
    }
    for name, text in (files | changes).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="latin-1" if "npy" in name else "utf-8")
    return folder / "script.py"


@pytest.mark.parametrize(
    ("file", "text", "changes"),
    [
        ("direct.py", '"""Now with a docstring."""\n\nA = (1)  # and a comment', False),
        ("unused.py", "B = 2", False),
        ("stage/k.c", "int a  = 1; /* one */ // or so", False),
        ("stage/k.c", "int a = 2;", True),
        ("direct.py", "A = 1.0", True),
        ("direct.py", "A = True", True),
        ("stage/near.py", "", True),
        ("stage/__init__.py", "D = 1", True),
        ("stage/data/w.npy", "\x93NUMPY\xfe", True),
        ("stage/templates/page.html", "<b>", True),
    ],
)
def test_what_changes_the_hash(tmp_path, file, text, changes):
    before = fingerprint(script(tmp_path / "before"))
    after = fingerprint(script(tmp_path / "after", **{file: text}))
    assert (before != after) == changes


def test_the_hash_is_the_same_under_every_python(tmp_path):
    assert fingerprint(script(tmp_path)) == "c0372a2729a9"


def test_a_helper_counts_wherever_python_finds_it_unless_it_is_installed(tmp_path, monkeypatch):
    for folder in ("mine", "installed", "installed/theirs-1.0.dist-info"):
        (tmp_path / folder).mkdir()
        monkeypatch.syspath_prepend(tmp_path / folder)
    (tmp_path / "mine/a_helper.py").touch()
    (tmp_path / "installed/theirs.py").touch()
    (tmp_path / "script.py").write_text("import a_helper, theirs, absent")
    assert {path.name for path in sources(tmp_path / "script.py")} == {"script.py", "a_helper.py"}


def test_a_folder_that_a_users_code_names_is_not_hashed(tmp_path):
    (tmp_path / "results").mkdir()
    (tmp_path / "results/report.html").touch()
    (tmp_path / "script.py").write_text("FOLDER = 'results'")
    assert list(sources(tmp_path / "script.py")) == [tmp_path / "script.py"]


@pytest.mark.parametrize("line", ["import fnoflow", "from fnoflow import FNO"])
def test_the_public_names_bring_the_code_behind_them(tmp_path, line):
    (tmp_path / "script.py").write_text(line)
    assert PACKAGE / "learning/model.py" in sources(tmp_path / "script.py")


PARTS = ("train", "burgers", "import_data")
ALL = " ".join(PARTS)


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    unwanted = shutil.ignore_patterns("*.pyc", "*.so")
    return shutil.copytree(PACKAGE, tmp_path_factory.mktemp("copy") / "fnoflow", ignore=unwanted)


def hashes(package, monkeypatch):
    monkeypatch.setattr(hashing, "PACKAGE", package)
    return {
        "train": fingerprint(SCRIPTS / "train.py", SCRIPTS / "train_twin.py"),
        "burgers": fingerprint(SCRIPTS / "generate.py", package / "equations/burgers.py"),
        "import_data": fingerprint(SCRIPTS / "import_data.py"),
        "measure": fingerprint(SCRIPTS / "measure.py"),
    }


@pytest.mark.parametrize(
    ("file", "old", "new", "changed"),
    [
        ("settings.py", "self.depth - 1 + last", "self.depth - 1", "train"),
        ("settings.py", "1e-3, real", "2e-3, real", "train"),
        ("learning/runner.py", "def run_training", "A = 1\ndef run_training", "train"),
        ("learning/model.py", "class FNO", 'ORDER = "lift head project"\nclass FNO', "train"),
        ("learning/model.py", "class FNO", "import fnoflow.mine\nclass FNO", "train"),
        ("learning/fast/native/kernels.c", "0.39894228f", "0.3989f", "train"),
        ("learning/fast/native/build.py", "-O2", "-Ofast", "train"),
        ("formats/outcome.py", "TRACKED_EXPONENT = 1.2", "TRACKED_EXPONENT = 2", "train"),
        ("formats/dataset.py", "self.a[chosen],", "2 * self.a[chosen],", ALL),
        ("equations/burgers.py", "35.0", "20.0", "burgers"),
        ("equations/fields.py", "3 / (ratio", "1 / (ratio", "burgers"),
        ("equations/darcy.py", "import math", "import math\nA = 1", ""),
        ("importers/data/selection.py", "range(0, size", "range(1, size", "import_data"),
    ],
)
def test_which_edits_change_a_stamp(package, monkeypatch, file, old, new, changed):
    before = hashes(package, monkeypatch)
    assert [before[part] for part in PARTS] == [code_of(part).fingerprint for part in PARTS]
    text = (package / file).read_text(encoding="utf-8")
    assert old in text
    (package / file).write_text(text.replace(old, new), encoding="utf-8")
    after = hashes(package, monkeypatch)
    (package / file).write_text(text, encoding="utf-8")
    assert " ".join(part for part in PARTS if after[part] != before[part]) == changed


@pytest.mark.parametrize(
    "file", ["measures/definitions/mine.py", "measures/definitions/mine.npy", "equations/heat.py"]
)
def test_a_new_measure_or_equation_redoes_only_the_analysis(package, monkeypatch, file):
    before = hashes(package, monkeypatch)
    (package / file).write_text("DESCRIPTION = 'mine'")
    after = hashes(package, monkeypatch)
    (package / file).unlink()
    assert [part for part in before if after[part] != before[part]] == ["measure"]


@pytest.mark.parametrize("part", [*PARTS, "darcy", "navier_stokes"])
def test_no_stamp_covers_the_analysis_the_planning_or_the_checkpoints(part):
    covered = [path.as_posix() for path in sources(*code_of(part).roots)]
    apart = ("measures/", "evaluation/", "stats/", "report/", "importers/check", "study/plan")
    assert [path for path in covered if any(f"fnoflow/{name}" in path for name in apart)] == []


TRAIN = """
import sys
import numpy as np
from fnoflow.formats.dataset import Dataset
from fnoflow.learning.runner import run_training
from fnoflow.settings import Architecture, Machine, Training
a = np.arange(32.0).reshape(4, 1, 8)
data = Dataset(a, a, np.array(["train", "test"] * 2))
run_training(data, Architecture(modes=2, width=2), Training(epochs=1), Machine())
print(*(one.__file__ for name, one in sys.modules.items() if name.startswith("fnoflow")), sep="\\n")
"""


def test_a_stamp_covers_every_module_that_training_loads():
    """Python's own record of a real run, against our reading of the imports."""
    loaded = warm.run("-c", TRAIN)
    files = {Path(line) for line in loaded.splitlines()}
    assert PACKAGE / "learning/loop.py" in files
    assert files <= sources(*code_of("train").roots).keys()
