"""prod_t ||R_t||_{p,q} before training: a control for Tables 2 and 3."""

from fnoflow.measures.subject import Subject

DESCRIPTION = "The product of the initial spectral weights' (p, q) norms"


def measure(subject: Subject, p: float, q: float) -> float | None:
    return subject.initial_norms.product("spectral", p, q) if subject.initial_norms else None
