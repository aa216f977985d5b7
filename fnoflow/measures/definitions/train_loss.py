"""A baseline: a model that fits its training set badly has little room for a gap."""

from fnoflow.measures.subject import Subject

DESCRIPTION = "The training loss alone"
BASELINE = True


def measure(subject: Subject) -> float | None:
    return subject.train_loss
