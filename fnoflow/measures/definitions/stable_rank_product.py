"""The product over the linear maps of (Frobenius norm of the weights / operator norm)^2."""

import math

from fnoflow.measures.subject import Subject

DESCRIPTION = "The product of the layers' stable ranks"


def measure(subject: Subject) -> float | None:
    # A map that is zero has no stable rank.
    if subject.operator_norms is None or not all(subject.operator_norms):
        return None
    pairs = zip(subject.norms.frobenius(), subject.operator_norms, strict=True)
    return math.prod((frobenius / operator) ** 2 for frobenius, operator in pairs)
