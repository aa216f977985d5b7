import dataclasses
import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oracle
from fnoflow import capacity
from fnoflow.errors import InputError
from fnoflow.formats.weights import Layer
from fnoflow.measures import norms
from tests.measures.models import EXPONENTS, INF, SHAPES, for_oracle, kind, random_model

exponents = st.one_of(st.floats(1, 500), st.just(INF))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_capacities_agree_with_the_oracle(shape):
    weights = random_model(shape)
    shared = norms.Norms(weights)
    for p, q in itertools.product(EXPONENTS, repeat=2):
        arguments = (*for_oracle(weights), p, q, kind(weights))
        paper, sharp = oracle.capacity(*arguments), oracle.capacity(*arguments, "sharp")
        assert capacity(weights, p, q) == pytest.approx(paper, rel=1e-12)
        assert shared.capacity(p, q, norms.sharp_factor) == pytest.approx(sharp, rel=1e-12)


def test_group_norm_by_hand():
    rows = np.array([[3 + 4j, 12], [0, -2]])
    assert norms.group_norm(rows, 1, INF) == 17
    assert norms.group_norm(rows, 2, 1) == pytest.approx(15)
    assert norms.group_norm(rows, INF, 2) == pytest.approx(math.hypot(12, 2))
    assert norms.group_norm(np.zeros((2, 3)), 1.2, 4) == 0


@given(exponents, exponents, st.sampled_from([1e-300, 1e-30, 1e30, 1e300]))
def test_no_power_overflows_or_underflows(p, q, scale):
    array = np.random.default_rng(0).standard_normal((3, 4))
    expected = oracle.group_norm(array, p, q)
    assert norms.group_norm(array * scale, p, q) / scale == pytest.approx(expected, rel=1e-12)


def test_single_precision_weights_are_measured_in_double():
    array = (np.random.default_rng(0).standard_normal((3, 50, 2)) @ [1, 1j]).astype(np.complex64)
    expected = oracle.group_norm(array, 20, 1.2)
    assert norms.group_norm(array, 20, 1.2) == pytest.approx(expected, rel=1e-13)


def test_a_tensor_of_several_blocks():
    array = np.random.default_rng(0).standard_normal((5, 2**19 - 1), np.float32)
    expected = np.linalg.norm(array.astype(float), axis=1).sum()
    assert norms.group_norm(array, 2, 1) == pytest.approx(expected, rel=1e-12)


def test_chains_enter_as_products_and_are_named_as_in_the_file():
    plain = random_model(SHAPES[1], depth=1)
    first, last = np.full((2, 2), 3.0), np.full((1, 2), 5.0)
    chained = dataclasses.replace(plain, lift=(first, *plain.lift), project=(*plain.project, last))
    assert capacity(chained, 1, 1) == pytest.approx(12 * 10 * capacity(plain, 1, 1))
    named = norms.Norms(chained)
    assert named.tensor("lift_0", 1, 1) == 12
    assert named.tensor("project_1", 1, 1) == 10
    assert named.tensor("spectral_0", 1, 1) == pytest.approx(np.abs(plain.layers[0].spectral).sum())


def test_the_corrected_factor_is_the_papers_but_for_p_near_one():
    for bins, p in itertools.product([4, 8, 20], EXPONENTS[1:]):
        assert norms.corrected_factor(bins, p) == pytest.approx(oracle.spectral_factor(bins, p))
    assert norms.corrected_factor(20, 1) == pytest.approx(math.sqrt(2))


@given(st.integers(2, 2000), exponents)
def test_the_corrected_factor_covers_the_proved_one(bins, p):
    assert norms.corrected_factor(bins, p) >= oracle.spectral_factor(bins, p, "sharp") - 1e-12


@pytest.mark.parametrize(
    ("p", "q", "message"), [(0.5, 2, "p is 0.5"), (2, -1, "q is -1"), (math.nan, 2, "p is nan")]
)
def test_an_exponent_below_one_is_refused(p, q, message):
    with pytest.raises(InputError, match=message):
        capacity(random_model(SHAPES[0]), p, q)


def test_weights_that_are_not_finite_are_named():
    broken = Layer(np.full((3, 3, 2), np.nan, complex))
    with pytest.raises(InputError, match="spectral_0 holds NaN"):
        capacity(dataclasses.replace(random_model(SHAPES[0]), layers=(broken,)), 2, 2)
