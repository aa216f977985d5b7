"""gamma_{p,q} before training: what the architecture and the seed alone explain."""

from fnoflow.measures.subject import Subject

DESCRIPTION = "The capacity of the initial weights"


def measure(subject: Subject, p: float, q: float) -> float | None:
    return subject.initial_norms.capacity(p, q) if subject.initial_norms else None
