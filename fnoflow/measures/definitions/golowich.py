"""The bound on V_m of `bounds.log_golowich`, at the model's own largest absolute row sums."""

import numpy as np

from fnoflow.measures.bounds import golowich_factors
from fnoflow.measures.subject import Subject

DESCRIPTION = "A Golowich-type bound on the Rademacher complexity, which falls as 1/sqrt(m)"


def measure(subject: Subject) -> float | None:
    factors = golowich_factors(subject)
    if factors is None:
        return None
    unit, radii = factors
    return float(np.exp(unit + sum(radii)))
