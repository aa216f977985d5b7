"""A baseline: the setting that moves both the norms and the gap."""

from fnoflow.measures.subject import Subject

DESCRIPTION = "The weight decay alone"
BASELINE = True


def measure(subject: Subject) -> float | None:
    return subject.weight_decay
