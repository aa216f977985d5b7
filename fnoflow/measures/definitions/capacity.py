"""gamma_{p,q} = ||P|| ||Q|| prod_t ||(K_t, R_t)||, exactly as in Definition 5."""

from fnoflow.measures.subject import Subject

DESCRIPTION = "The paper's capacity: the product of the layers' (p, q) norms"


def measure(subject: Subject, p: float, q: float) -> float:
    return subject.norms.capacity(p, q)
