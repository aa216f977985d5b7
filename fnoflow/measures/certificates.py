"""Guarantees from samples that the model never saw, whatever their distribution.

The samples must be independent draws from the distribution of interest that played no part in
training. They may have served to choose among `models` models: delta is split between those.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from fnoflow.errors import InputError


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
    for name, value in (("delta", delta), ("coverage", coverage)):
        if not 0 < value < 1:
            raise InputError(f"{name} is {value}. Use a number between 0 and 1, such as 0.5.")
    if not 0 < cap < math.inf:
        raise InputError(f"cap is {cap}. Use a positive, finite error: no bound exists without.")
    if not models >= 1:
        raise InputError(f"models is {models}. Give the number of models compared, at least 1.")
    errors = np.asarray(relative_errors, dtype=np.float64).ravel()
    if (errors < 0).any():
        raise InputError(f"a relative error is {np.nanmin(errors)}. Give norms, not differences.")
    if not errors.size:
        return []
    # Dropping the samples on which a model gives NaN would flatter it.
    errors = np.sort(np.where(np.isnan(errors), np.inf, errors))
    risk = delta / models
    share = float(np.minimum(errors / cap, 1).mean())
    quantile = float(np.quantile(errors, coverage, method="inverted_cdf"))
    rows = [
        ("mean_kl", cap * _kl_inverse(share, -math.log(risk) / errors.size), cap * share, cap),
        ("tolerance", _tolerance_limit(errors, coverage, risk), quantile, coverage),
    ]
    return [
        {
            "certificate": name,
            "value": value,
            "measured": measured,
            "samples": errors.size,
            "models": models,
            "confidence": 1 - delta,
            "level": level,
        }
        for name, value, measured, level in rows
    ]


def _kl_inverse(mean: float, budget: float) -> float:
    """max{y: kl(mean || y) <= budget}, from above: Hoeffding's bound for a mean in [0, 1]."""
    low, high = mean, 1.0
    while low < (middle := (low + high) / 2) < high:
        divergence = special.rel_entr(mean, middle) + special.rel_entr(1 - mean, 1 - middle)
        low, high = (middle, high) if divergence <= budget else (low, middle)
    return high


def _tolerance_limit(ordered: NDArray[np.float64], coverage: float, risk: float) -> float:
    """The k-th smallest error, for the least k with Pr(Binomial(n, coverage) >= k) <= risk.

    That error lies below the true quantile only if k or more of the n samples do.
    """
    tails = special.bdtrc(np.arange(ordered.size), ordered.size, coverage)
    return float(ordered[tails <= risk].min(initial=math.inf))
