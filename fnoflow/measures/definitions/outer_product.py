"""||P||_{p,q} ||Q||_{p,q}: the part of the capacity that Tables 2 and 3 leave out."""

from fnoflow.measures.subject import Subject

DESCRIPTION = "The product of the lift's and the projection's (p, q) norms"


def measure(subject: Subject, p: float, q: float) -> float:
    return subject.norms.outer(p, q)
