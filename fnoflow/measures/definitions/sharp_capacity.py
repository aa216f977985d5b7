"""gamma_{p,q} with 2^|1/p - 1/2| k_max^[1/2 - 2/p]_+ in place of k_max^(1/p*)."""

from fnoflow.measures.norms import sharp_factor
from fnoflow.measures.subject import Subject

DESCRIPTION = "The capacity with the sharp spectral factor, free of k_max for p <= 4"


def measure(subject: Subject, p: float, q: float) -> float:
    return subject.norms.capacity(p, q, sharp_factor)
