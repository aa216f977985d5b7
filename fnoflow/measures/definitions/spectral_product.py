"""prod_t ||R_t||_{p,q}: what Tables 2 and 3 divide the gap by."""

from fnoflow.measures.subject import Subject

DESCRIPTION = "The product of the spectral weights' (p, q) norms"


def measure(subject: Subject, p: float, q: float) -> float:
    return subject.norms.product("spectral", p, q)
