"""docs/example.md, run as it is printed."""

import re

import pytest

import manual
import warm

DECIMAL = r"\d+\.\d+"


def decimals(text):
    return [float(number) for number in re.findall(DECIMAL, text)]


def test_the_example_chooses_the_model_that_it_shows(tmp_path, monkeypatch, capsys):
    kinds, blocks = manual.blocks("example.md")
    assert kinds == ("python", "yaml", "sh", "python", "text"), "give each example a test"
    make_data, config, command, choose, shown = blocks
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(make_data, names)
    (tmp_path / "study.yaml").write_text(config)
    warm.run(*warm.FNOFLOW, *command.removeprefix("fnoflow").split())
    exec(choose, names)

    printed = capsys.readouterr().out
    assert re.sub(DECIMAL, "#", printed) == re.sub(DECIMAL, "#", shown)
    # Training magnifies the rounding, which depends on the processor.
    assert decimals(printed) == pytest.approx(decimals(shown), rel=0.1)
    page = (tmp_path / "results/report.html").read_text(encoding="utf-8")
    assert re.findall(r'data-run="(\w+)"', page) == [names["best"].run]
