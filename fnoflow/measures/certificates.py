"""Guarantees from samples that the model never saw, whatever their distribution.

The samples must be independent draws from the distribution of interest that played no part in
training. They may have served to choose among `models` models: delta is split between those.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special


def evaluate(
    relative_errors: ArrayLike,
    *,
    models: int = 1,
    delta: float = 0.05,
    cap: float = 1.0,
    coverage: float = 0.95,
) -> list[dict[str, Any]]:
    """Two rows, or none without samples. Each holds for all models with probability 1 - delta.

    mean_kl     E min(error, cap) <= value
    tolerance   Pr(error <= value) >= coverage; the value is infinite if the samples are too few
    """
    errors = np.asarray(relative_errors, dtype=np.float64).ravel()
    if not errors.size:
        return []
    # Dropping the samples on which a model gives NaN would flatter it.
    errors = np.sort(np.where(np.isnan(errors), np.inf, errors))
    risk = delta / models
    share = float(np.minimum(errors / cap, 1).mean())  # of the cap, so that it lies in [0, 1]
    budget = -math.log(risk) / errors.size
    shared = {"samples": errors.size, "models": models, "confidence": 1 - delta}
    mean = {
        "certificate": "mean_kl",
        "value": cap * _kl_inverse(share, budget),
        "measured": cap * share,
        **shared,
        "level": cap,
    }
    tolerance = {
        "certificate": "tolerance",
        "value": _tolerance_limit(errors, coverage, risk),
        "measured": float(np.quantile(errors, coverage, method="inverted_cdf")),
        **shared,
        "level": coverage,
    }
    return [mean, tolerance]


def _kl_inverse(mean: float, budget: float) -> float:
    """max{y: kl(mean || y) <= budget}, from above: Hoeffding's bound for a mean in [0, 1]."""
    low = mean
    high = 1.0
    middle = (low + high) / 2
    while low < middle < high:  # until the ends are neighbouring floats
        divergence = special.rel_entr(mean, middle) + special.rel_entr(1 - mean, 1 - middle)
        if divergence <= budget:
            low = middle
        else:
            high = middle
        middle = (low + high) / 2
    return high


def _tolerance_limit(ordered: NDArray[np.float64], coverage: float, risk: float) -> float:
    """The k-th smallest error, for the least k with Pr(Binomial(n, coverage) >= k) <= risk.

    That error lies below the true quantile only if k or more of the n samples do.
    """
    tails = special.bdtrc(np.arange(ordered.size), ordered.size, coverage)
    return float(ordered[tails <= risk].min(initial=math.inf))
