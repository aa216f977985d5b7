"""It takes one more training, so a study has it only under `analysis.twin: true`."""

from fnoflow.measures.subject import Subject

DESCRIPTION = "The gap as a twin, trained on half of the training samples, estimates it"


def measure(subject: Subject) -> float | None:
    return subject.estimated_gap("twin_gap")
