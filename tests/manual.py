"""The manual's pages, for the tests that run their examples."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from studies import ROOT


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def blocks(name):
    """The languages of a page's fenced blocks, and their texts."""
    return zip(*re.findall(r"(?s)```(\w*)\n(.*?)```", page(name)), strict=True)


def run(line):
    """A command of this environment, on this checkout's code."""
    name, *arguments = shlex.split(line)
    command = [Path(sys.executable).with_name(name), *arguments]
    subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": str(ROOT)}, timeout=900)
