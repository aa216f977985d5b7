"""The manual's pages, for the tests that run their examples."""

import re

from studies import ROOT


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def blocks(name):
    """The languages of a page's fenced blocks, and their texts."""
    return zip(*re.findall(r"(?s)```(\w*)\n(.*?)```", page(name)), strict=True)
