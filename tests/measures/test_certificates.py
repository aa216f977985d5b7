import math

import numpy as np
import pytest
from scipy import special, stats

from fnoflow.measures import certificates


def values(errors, **options):
    return [row["value"] for row in certificates.evaluate(errors, **options)]


def test_rows():
    mean, tolerance = certificates.evaluate(np.arange(1, 201) / 100, models=3, delta=0.1, cap=0.5)
    shared = {"samples": 200, "models": 3, "confidence": 0.9}
    assert mean.pop("value") > mean["measured"]
    assert mean.pop("measured") == pytest.approx((12.75 + 150 * 0.5) / 200)
    assert mean == {"certificate": "mean_kl", "level": 0.5, **shared}
    assert tolerance.pop("value") > 1.9
    assert tolerance == {"certificate": "tolerance", "measured": 1.9, "level": 0.95, **shared}


def test_the_mean_solves_the_kl_equation():
    assert values(np.zeros(200), cap=2)[0] == pytest.approx(2 * (1 - 0.05 ** (1 / 200)))
    assert values(np.full(200, 5.0), cap=2)[0] == 2
    y = values(np.full(300, 0.2), models=10)[0]
    assert stats.entropy([0.2, 0.8], [y, 1 - y]) == pytest.approx(math.log(200) / 300)
    assert 0.2 < y < 0.2 + math.sqrt(math.log(200) / 600)  # Hoeffding's square root


@pytest.mark.parametrize(("n", "coverage", "models"), [(200, 0.95, 1), (2000, 0.9, 100)])
def test_the_tolerance_is_the_first_order_statistic_that_suffices(n, coverage, models):
    ranks = np.random.default_rng(0).permutation(n) + 1
    k = values(ranks, coverage=coverage, models=models)[1]
    # The share of the distribution under the k-th smallest of n is Beta(k, n + 1 - k).
    fails, one_less = (stats.beta.cdf(coverage, j, n + 1 - j) for j in (k, k - 1))
    assert fails <= 0.05 / models < one_less


def test_the_tolerance_needs_wilks_59_samples():
    assert values(np.arange(59.0))[1] == 58
    assert values(np.arange(58.0))[1] == math.inf


def test_coverage_of_the_mean_by_simulation():
    # Errors of 0 or past the cap are the worst case of a mean in [0, 1].
    counts = np.random.default_rng(0).binomial(100, 0.3, 20_000)
    upper = np.array([values(7.0 * (np.arange(100) < k), delta=0.2)[0] for k in range(101)])
    assert 0.02 < np.mean(upper[counts] < 0.3) <= 0.2


def test_coverage_holds_for_the_best_of_many_models_only_if_they_are_counted():
    random, trials, models = np.random.default_rng(0), 150, 20
    quantile = math.exp(-2 + special.ndtri(0.9))
    mean = stats.lognorm(1, scale=math.exp(-2)).expect(lambda x: min(x, 1))
    failures = {1: np.zeros(2), models: np.zeros(2)}
    for _ in range(trials):
        errors = random.lognormal(-2, 1, (models, 200))
        luckiest = errors[np.quantile(errors, 0.93, axis=1).argmin()]
        for counted, failed in failures.items():
            found = values(luckiest, models=counted, delta=0.1, coverage=0.9)
            failed += np.less(found, [mean, quantile]) / trials
    assert np.all(failures[models] <= 0.1)
    assert failures[models][1] > 0.01
    assert failures[1][1] > 0.5


def test_errors_that_are_not_finite_count_against_the_model():
    errors = np.r_[np.zeros(90), [np.nan] * 5, [np.inf] * 5]
    mean, tolerance = certificates.evaluate(errors)
    assert mean["measured"] == pytest.approx(0.1)
    assert tolerance["value"] == tolerance["measured"] == math.inf


def test_no_samples_give_no_certificate():
    assert certificates.evaluate([]) == []
