"""The loss on the images of the training samples under a symmetry, minus that on the samples."""

from fnoflow.measures.subject import Subject

DESCRIPTION = "The gap as a symmetry of the data estimates it, from the training samples alone"


def measure(subject: Subject) -> float | None:
    return subject.estimated_gap("symmetry_gap")
