"""||P||_F ||Q||_F prod_t sqrt(||K_t||_F^2 + ||R_t||_F^2): the norms that weight decay acts on."""

import math

from fnoflow.measures.subject import Subject

DESCRIPTION = "The product of the layers' Frobenius norms"


def measure(subject: Subject) -> float:
    return math.prod(subject.norms.frobenius())
