"""||P||_2 ||Q||_2 prod_t ||W_t + S_t||_{2->2}; times L^D, it bounds the Lipschitz constant."""

import math

from fnoflow.measures.subject import Subject

DESCRIPTION = "The product of the layers' operator norms"


def measure(subject: Subject) -> float | None:
    return math.prod(subject.operator_norms) if subject.operator_norms else None
