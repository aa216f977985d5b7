"""A look-up that cannot be right fails. One that these runs leave undefined gives NaN."""

from dataclasses import replace

import pytest

import made_up
from fnoflow.formats.experiment import DEFAULT_BASELINES
from fnoflow.formats.statistics import Statistic
from fnoflow.report.findings import finding

SMALL = {"p": (1.2, 2.0), "q": (1.2,), "runs": 30}


@pytest.fixture(scope="module")
def section():
    return made_up.section(made_up.experiment(**SMALL))


@pytest.mark.parametrize("look_up", ["row", "rows", "test"])
def test_an_undeclared_statistic_raises(section, look_up):
    with pytest.raises(ValueError, match="best_paerson"):
        getattr(section, look_up)("capacity", "best_paerson")


def test_a_statistic_without_a_p_value_is_no_test(section):
    with pytest.raises(ValueError, match="pearson_p"):
        section.test("capacity", Statistic.PEARSON)


def test_a_misspelt_column_raises(section):
    with pytest.raises(AttributeError, match="hihg"):
        _ = section.row("capacity", Statistic.BEST_PEARSON).hihg
    damaged = replace(section, statistics=section.statistics.rename(columns={"high": "hihg"}))
    with pytest.raises(KeyError, match="high"):
        damaged.row("capacity", Statistic.BEST_PEARSON)


def test_a_declared_statistic_that_the_runs_lack_is_undefined(section):
    assert section.row("capacity", Statistic.BEST_PEARSON).defined
    assert not section.row("scaling", Statistic.TABLE).defined


def test_a_baseline_with_a_grid_is_reported_at_its_strongest_cell_of_either_sign():
    study = made_up.experiment(**SMALL)
    study = made_up.with_measure(study, "fifth", study.runs["seed"], p=1.2, q=1.2)
    study = made_up.with_measure(study, "fifth", -study.runs["gap"], p=2.0, q=1.2)
    design = replace(study.design, baselines=[*DEFAULT_BASELINES, "fifth"])
    section = made_up.section(replace(study, design=design))
    assert "fifth alone (r = \N{MINUS SIGN}1.00)" in finding(section, 0.95).verdict
    strongest, p = section.test("fifth", Statistic.WITHIN_DECAY)
    assert strongest.cell == (2.0, 1.2)
    assert p < 0.001
