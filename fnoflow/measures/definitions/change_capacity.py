"""gamma_{p,q} of the trained weights minus the initial ones, tensor by tensor."""

from fnoflow.measures.subject import Subject

DESCRIPTION = "The capacity of the change in the weights since initialisation"


def measure(subject: Subject, p: float, q: float) -> float | None:
    return subject.change_norms.capacity(p, q) if subject.change_norms else None
