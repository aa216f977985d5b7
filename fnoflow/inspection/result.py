"""A summary as an object for a notebook."""

from typing import Any

import pandas as pd

from fnoflow.inspection.display import as_text


class Inspection:
    """Prints as `fnoflow inspect` does. docs/own-models.md has each table's columns.

    Without data, `errors`, `gaps` and `certificates` are empty.
    """

    def __init__(self, summary: dict[str, Any]) -> None:
        self._summary = summary
        self.architecture: dict[str, Any] = summary["architecture"]
        self.left_out: list[str] = summary["left_out"]
        self.notes: list[str] = summary["notes"]
        self.tensors = pd.DataFrame(summary["tensors"])
        self.norms = pd.DataFrame(summary["norms"])
        self.layer_norms = pd.DataFrame(summary["layer_norms"])
        self.capacities = pd.DataFrame(summary["capacities"])
        self.bounds = pd.DataFrame(summary["bounds"])
        self.errors = pd.DataFrame(summary.get("errors"))
        self.gaps = pd.DataFrame(summary.get("gaps"))
        self.certificates = pd.DataFrame(summary.get("certificates"))

    def __repr__(self) -> str:
        return as_text(self._summary)
