"""The paper's inequalities at one model's own norms, corrected so that each is true as printed.

docs/method.md has the statements and the proofs of the corrections. Products are sums of natural
logarithms until the last step, since (N H)^(D e) alone can overflow.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fnoflow.errors import InputError
from fnoflow.formats.weights import Weights
from fnoflow.measures.norms import (
    Factor,
    Norms,
    conjugate,
    corrected_factor,
    excess,
    row_norms,
    sharp_factor,
)
from fnoflow.measures.subject import Subject

# GELU's steepest slope is Phi(x) + x phi(x) at x = sqrt 2. Lemma 3 needs only |sigma(x)| <= |x|,
# which both meet, so there L = 1.
LIPSCHITZ = {"relu": 1.0, "gelu": (1 + math.erf(1)) / 2 + math.exp(-1) / math.sqrt(math.pi)}
_RUNG = math.log(1.01)


class Description(NamedTuple):
    title: str
    bounds: Literal["output norm", "Rademacher complexity", "gap", "risk"]
    assumptions: str


_MODEL = "Assumes no biases, a linear lift and projection, and GELU or ReLU"
_GAIN = f"{_MODEL}; it is per unit of input norm, with the spectral factor corrected near p = 1."
_CLASS = _MODEL + "; it is for the models whose {} at most this one's, on the training inputs."
_CLIPPED = (
    f"{_MODEL}, and independent samples of one distribution; it is for the squared loss clipped "
    "at the largest training loss, "
)
_ROUNDED = "with the norms and that clip rounded up, as they were not fixed in advance."
_EVERY_CELL = "and holds at every (p, q) at once."
_RADII = _CLASS.format("layer norms are")
_DESCRIPTIONS = {
    "lemma3": Description("Lemma 3", "output norm", _GAIN),
    "lemma3_prime": Description("Lemma 3'", "output norm", _GAIN),
    "lemma4": Description(
        "Lemma 4, sharp factor", "Rademacher complexity", _CLASS.format("sharp layer norms are")
    ),
    "theorem1": Description("Theorem 1", "Rademacher complexity", _RADII),
    "theorem2": Description("Theorem 2", "Rademacher complexity", _RADII),
    "corollary1": Description("Corollary 1", "Rademacher complexity", _CLASS.format("capacity is")),
    "theorem4": Description("Theorem 4", "gap", _CLIPPED + _ROUNDED),
    "corollary2": Description("Corollary 2", "gap", _CLIPPED + _EVERY_CELL),
    "corollary2_risk": Description("Corollary 2, risk", "risk", _CLIPPED + _EVERY_CELL),
    "golowich": Description("Golowich-type bound", "gap", _CLIPPED + _ROUNDED),
}


def names() -> list[str]:
    return list(_DESCRIPTIONS)


def describe(name: str) -> Description:
    if name not in _DESCRIPTIONS:
        raise InputError(f"bound is {name!r}, which is unknown. Use one of {', '.join(names())}.")
    return _DESCRIPTIONS[name]


def applies(weights: Weights) -> bool:
    """Whether this is the model of Definition 1 or 2, with nothing added to it."""
    return (
        weights.source == "fnoflow"
        and not weights.left_out
        and weights.activation in LIPSCHITZ
        and len(weights.lift) == len(weights.project) == 1
    )


def evaluate(
    subject: Subject, ps: Sequence[float], qs: Sequence[float], *, delta: float = 0.05
) -> list[dict[str, Any]]:
    """Rows of bound, p, q, log10_value and log10_trivial, for each bound whose assumptions hold.

    With probability 1 - delta, a bound on the gap or the risk holds at every (p, q) at once.
    """
    if not 0 < delta < 1:
        raise InputError(f"delta is {delta}, not a probability. Use a number between 0 and 1.")
    if not applies(subject.weights):
        return []
    clip = _log_clip(subject)
    found = [row for p in ps for row in _paper(subject, p, qs, clip, delta / len(set(ps)))]
    if clip is not None and (gap := _log_golowich_gap(subject, clip, delta)) is not None:
        found.append(("golowich", None, None, gap))
    trivial = None if clip is None else 2 * clip / math.log(10)
    return [
        {
            "bound": name,
            "p": p,
            "q": q,
            "log10_value": value / math.log(10),
            "log10_trivial": trivial if describe(name).bounds in ("gap", "risk") else None,
        }
        for name, p, q, value in found
    ]


def log_gain(norms: Norms, p: float, q: float, factor: Factor = corrected_factor) -> float:
    """ln(Lambda C_P C_1 ... C_D) of Lemmas 3 and 3', which bounds ||v_D||_p* / ||a||_p*.

    Lambda takes H^e from the lift and from each convolution, and (N H)^e from each dense layer.
    """
    weights = norms.weights
    outputs = [len(weights.lift[0])] + [
        len(layer.spectral) * (1 if layer.dense is None else len(layer.dense))
        for layer in weights.layers
    ]
    radii = [norms.tensor("lift", p, q), *norms.layers(p, q, factor)]
    return excess(p, q) * sum(map(_log, outputs)) + sum(map(_log, radii))


def log_golowich(inputs: NDArray[np.floating], outputs: int, depth: int, activation: str) -> float:
    """ln of a bound on V_m for the models whose linear maps have inf -> inf norms up to 1:

    N d_u L^D sqrt(2 ((D + 1) ln 2 + ln(N d_a)) / m) max_{x, channel} sqrt(mean_i a_i^2)
    """
    samples, points = len(inputs), math.prod(inputs.shape[2:])
    entropy = (depth + 1) * math.log(2) + math.log(inputs[0].size)
    power = np.mean(np.square(inputs, dtype=np.float64), axis=0).max()
    spread = points * outputs * math.sqrt(2 * entropy * power / samples)
    return _log(spread) + depth * math.log(LIPSCHITZ[activation])


def golowich_factors(subject: Subject) -> tuple[float, list[float]] | None:
    """`log_golowich` for this model and its inputs, and the ln of each of its radii."""
    weights = subject.weights
    if not applies(weights) or subject.inputs is None or subject.row_sums is None:
        return None
    shape = len(weights.project[0]), len(weights.layers), weights.activation
    return log_golowich(subject.inputs, *shape), [_log(norm) for norm in subject.row_sums]


def _paper(
    subject: Subject, p: float, qs: Sequence[float], clip: float | None, delta: float
) -> Iterator[tuple[str, float | None, float | None, float]]:
    """The rows of one p. Their random events depend on p alone, so every q comes free."""
    norms, inputs = subject.norms, subject.inputs
    dense = any(layer.dense is not None for layer in subject.weights.layers)
    last = _log(norms.tensor("project", p, math.inf))
    for q in qs:
        yield "lemma3" if dense else "lemma3_prime", p, q, log_gain(norms, p, q) + last
    if inputs is None:
        return
    sizes = row_norms(inputs, conjugate(p))
    lemma4 = math.log(math.prod(inputs.shape[2:])) / p + math.log(len(subject.weights.project[0]))
    mean, largest = lemma4 + _log(sizes.mean()), lemma4 + _log(sizes.max())
    for q in qs:
        hidden = log_gain(norms, p, q)
        gain = hidden + _log(norms.tensor("project", p, q))  # ln(Lambda gamma)
        yield "lemma4", p, q, log_gain(norms, p, q, sharp_factor) + last + mean
        yield "theorem1" if dense else "theorem2", p, q, hidden + last + mean
        yield "corollary1", p, q, gain + mean
        if clip is None:
            continue
        (fixed_clip, fixed_gain), share = _rounded_up([clip, gain])
        surprise = math.log(4 / delta)
        theorem4 = _log_gap(fixed_gain + mean, fixed_clip, surprise - share, len(inputs))
        corollary2 = _log_gap(gain + largest, clip, surprise, len(inputs))
        yield "theorem4", p, q, theorem4
        yield "corollary2", p, q, corollary2
        yield "corollary2_risk", p, q, float(np.logaddexp(corollary2, 2 * clip))


def _log_golowich_gap(subject: Subject, clip: float, delta: float) -> float | None:
    if subject.inputs is None or (factors := golowich_factors(subject)) is None:
        return None
    unit, radii = factors
    (clip, *radii), share = _rounded_up([clip, *radii])
    return _log_gap(unit + sum(radii), clip, math.log(1 / delta) - share, len(subject.inputs))


def _log_clip(subject: Subject) -> float | None:
    """ln eps, for the least eps with ||h(a) - u||_2 <= eps on every training sample."""
    if subject.errors is None or subject.inputs is None:
        return None
    losses = subject.errors.of("train", "squared")
    if len(losses) != len(subject.inputs):
        raise InputError(
            f"there are {len(subject.inputs)} training inputs but {len(losses)} training errors. "
            "Measure the model on the data set that its errors come from."
        )
    return _log(losses.max()) / 2 if np.isfinite(losses).all() else None


def _log_gap(complexity: float, clip: float, surprise: float, samples: int) -> float:
    """ln(4 sqrt2 eps V + eps^2 sqrt(2 surprise / m)), from ln V and ln eps."""
    deviation = 2 * clip + math.log(2 * surprise / samples) / 2
    return float(np.logaddexp(math.log(4 * math.sqrt(2)) + clip + complexity, deviation))


def _rounded_up(logs: Sequence[float]) -> tuple[list[float], float]:
    """Round each quantity up to a power of 1.01, and give ln of that choice's share of delta.

    A theorem about a class fixed in advance covers one chosen by the data if it is invoked for
    every choice at once. 1.01^j gets 1 / (2 (|j| + 1) (|j| + 2)) and zero gets 1/4: 1 in all.
    """
    rungs = [math.ceil(x / _RUNG) if x > -math.inf else x for x in logs]
    odds = (2 * (abs(j) + 1) * (abs(j) + 2) if j > -math.inf else 4 for j in rungs)
    return [j * _RUNG for j in rungs], -sum(map(math.log, odds))


def _log(value: float) -> float:
    return math.log(value) if value > 0 else -math.inf
