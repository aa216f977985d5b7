import math

import pytest

from fnoflow.report.wording import fixed, number, power_of_ten, share


def plain(text):
    return text.replace("\N{MINUS SIGN}", "-").replace("\N{MULTIPLICATION SIGN}", "x")


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0, "0"),
        (2.5, "2.50"),
        (-0.012345, "-0.0123"),
        (999.7, "1000"),
        (9996, "1.00x10⁴"),
        (3e-7, "3.00x10⁻⁷"),
        (-math.inf, "-∞"),
        (math.nan, "n/a"),
    ],
)
def test_numbers_have_three_digits(value, text):
    assert plain(number(value)) == text


def test_a_bound_too_large_for_a_float_is_still_printed():
    assert plain(power_of_ten(400 + math.log10(2))) == "2.00x10⁴⁰⁰"
    assert power_of_ten(-math.inf) == "0"


def test_a_small_value_keeps_its_sign_and_rounding_noise_has_none():
    values = (-0.001, 0.0044, 0.0003, 0.006, -1e-12)
    assert [plain(fixed(x)) for x in values] == ["-0.001", "0.004", "0.0003", "0.01", "0.00"]


def test_shares():
    assert [share(part, 3, "run") for part in (0, 1, 3)] == [
        "none of the 3 runs",
        "1 of 3 runs",
        "all 3 runs",
    ]
