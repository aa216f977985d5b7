import shutil

import pytest
from fnoflow.fingerprint import fingerprint, sources

from fnoflow.bundle import PACKAGE

STEP = '''"""A step."""
import fnoflow.direct
def main(x: int) -> str:
    from fnoflow.stage import nested
    return f"{x!r:>{nested.WIDTH}} é"
'''


def package(folder, **changes):
    files = {
        "__init__.py": "",
        "steps/step.py": STEP,
        "direct.py": "A = 1",
        "unused.py": "B = 1",
        "stage/__init__.py": "",
        "stage/nested.py": "from .near import WIDTH\nPAGE = 'templates'\nDATA = 'table.csv'",
        "stage/near.py": "class C:\n    def f(self, *, a=None):\n        return lambda: 0",
        "stage/table.csv": "1",
        "stage/templates/page.html": "<p>",
    }
    for name, text in (files | changes).items():
        path = folder / "fnoflow" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return folder / "fnoflow"


@pytest.mark.parametrize(
    ("file", "text", "changes"),
    [
        ("direct.py", '"""Now with a docstring."""\n\nA = (1)  # and a comment', False),
        ("unused.py", "B = 2", False),
        ("__init__.py", "C = 2", False),
        ("direct.py", "A = 1.0", True),
        ("direct.py", "A = True", True),
        ("stage/near.py", "", True),
        ("stage/__init__.py", "D = 1", True),
        ("stage/table.csv", "2", True),
        ("stage/templates/page.html", "<b>", True),
    ],
)
def test_what_changes_the_hash(tmp_path, file, text, changes):
    before = fingerprint("step", package(tmp_path / "before"))
    after = fingerprint("step", package(tmp_path / "after", **{file: text}))
    assert (before != after) == changes


def test_the_hash_is_the_same_under_every_python(tmp_path):
    """Python 3.11, 3.12 and 3.13 all give this value."""
    assert fingerprint("step", package(tmp_path)) == "7c62163c9006"


def test_a_new_measure_file_reruns_the_measures_and_no_training(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "fnoflow")
    (copy / "measures" / "definitions" / "mine.py").write_text("DESCRIPTION = 'mine'")
    assert fingerprint("measure", copy) != fingerprint("measure")
    assert fingerprint("train", copy) == fingerprint("train")


@pytest.mark.parametrize("step", ["generate", "import_data", "train"])
def test_costly_steps_do_not_depend_on_the_analysis(step):
    parts = {path.relative_to(PACKAGE).parts[0] for path in sources(step)}
    assert not parts & {"config", "plan.py", "measures", "stats", "report", "__init__.py"}
