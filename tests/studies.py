"""Copies of the project in which the real workflow runs a tiny study."""

import atexit
import os
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import yaml

import warm

ROOT = Path(__file__).parents[1]
STORING = {"generate", "import_data", "train", "train_twin"}  # the rules whose outputs never change
TINY = ROOT / "tests" / "tiny.yaml"
PARTS = ("fnoflow", "snakemake_logger_plugin_fnoflow", "workflow", "config", "profiles", "slurm")
COMPILE = """
import compileall, pathlib
from fnoflow.learning.fast.native import build
from fnoflow.study.fingerprint import fingerprint

compileall.compile_dir("fnoflow", quiet=2)
fingerprint(*pathlib.Path("workflow/scripts").glob("*.py"))
for variant in build.VARIANTS:
    build.obstacle(variant)
"""


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


def has_text(path, text):
    try:
        return text in path.read_text()
    except FileNotFoundError:
        return False


class _Named(dict):
    """As Snakemake gives a script its inputs, outputs and params."""

    __getattr__ = dict.__getitem__

    def __iter__(self):
        return iter(self.values())

    def __getitem__(self, key):
        return list(self.values())[key] if isinstance(key, int) else super().__getitem__(key)


def run_script(name, *, threads=1, **parts):
    """Run a rule's script in this process."""
    snakemake = SimpleNamespace(threads=threads, **{k: _Named(v) for k, v in parts.items()})
    with patch("fnoflow.study.job.start"), patch.dict(os.environ, FNOFLOW_INVOCATION="test"):
        runpy.run_path(ROOT / "workflow" / "scripts" / f"{name}.py", {"snakemake": snakemake})


@cache
def _template():
    """The project with its bytecode, hashes and binaries, or each clone would make them again."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    for name in PARTS:
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "Snakefile", folder)
    shutil.copy(TINY, folder / "study.yaml")
    subprocess.run([sys.executable, "-c", COMPILE], cwd=folder, check=True)
    return folder


class Clone:
    def __init__(self, folder):
        self.folder = folder
        self.results = folder / "results"
        self.config = folder / "study.yaml"

    @classmethod
    def fresh(cls, folder):
        shutil.copytree(_template(), folder, dirs_exist_ok=True)
        return cls(folder)

    def copy(self, folder):
        return Clone(shutil.copytree(self.folder, folder))

    def set(self, key, value):
        config = section = yaml.safe_load(self.config.read_text())
        *parents, last = key.split(".")
        for parent in parents:
            section = section.setdefault(parent, {})
        section[last] = value
        self.config.write_text(yaml.safe_dump(config, sort_keys=False))

    def append(self, module, text="\nEDITED = True\n"):
        path = self.folder / "fnoflow" / module
        path.write_text(path.read_text() + text)

    def replace(self, file, old, new):
        text = (self.folder / file).read_text()
        assert old in text, f"{file} lacks {old!r}"
        (self.folder / file).write_text(text.replace(old, new))

    def stored(self):
        """The bytes of every data set and run."""
        files = [*self.results.glob("datasets/*.nc"), *self.results.glob("runs/*/*.nc")]
        return {path.relative_to(self.results): path.read_bytes() for path in files}

    def command(self, *arguments):
        return ["-m", "snakemake", "--configfile", self.config.name, "--cores", "2", *arguments]

    def start(self, *arguments, **options):
        """Cold, so that a signal meets the processes that a user's command has."""
        return warm.start(*self.command(*arguments), cwd=self.folder, cold=True, **options)

    def run(self, *arguments, **options):
        return warm.run(*self.command(*arguments), cwd=self.folder, **options)

    def pending(self, *arguments):
        """The number of jobs that each rule would run."""
        return self.done("--dry-run", *arguments)

    def done(self, *arguments):
        """Run, and give the number of jobs of each rule."""
        output = self.output = self.run(*arguments)
        counts = {rule: int(n) for rule, n in re.findall(r"(?m)^(\w+) +(\d+)$", output)}
        assert counts or "Nothing to be done" in output, output
        return {rule: n for rule, n in counts.items() if rule not in ("all", "total")}

    def table(self):
        return (self.results / "table1.csv").read_text()

    def models(self):
        return sorted(self.results.glob("runs/*/model.nc"))

    def log_that_says(self, text):
        logs = self.results.glob("logs/train/*.log")
        return next((log for log in logs if has_text(log, text)), None)
