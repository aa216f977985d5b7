"""An experiment on models that the user trained: their ids, and which columns are settings."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fnoflow.errors import InputError
from fnoflow.formats.digests import file_digest, identifier
from fnoflow.formats.experiment import RESULTS
from fnoflow.importers.sweep import Entry, read_sweep

# Columns whose names we use for ids and results. They are kept, but are not settings.
_TAKEN = (*RESULTS, "run", "name", "bins", "left_out", "reason", "code", "seconds")
_RENAMED = {key: f"own_{key}" for key in _TAKEN}


@dataclass(frozen=True)
class ListedModel:
    """A checkpoint, with the losses that the user reports."""

    id: str
    digest: str
    entry: Entry


def plan_sweep(csv_path: str, cache: Path) -> tuple[list[ListedModel], list[str]]:
    """The models, and the settings that vary among them."""
    models: dict[str, ListedModel] = {}
    for entry in read_sweep(csv_path):
        settings = {_RENAMED.get(key, key): entry.settings[key] for key in sorted(entry.settings)}
        digest = file_digest(entry.path, cache)
        model = ListedModel(
            identifier({"checkpoint": digest}), digest, replace(entry, settings=settings)
        )
        first = models.setdefault(model.id, model)
        if first is not model:
            raise InputError(f"{first.entry.name} and {entry.name} are the same model. Keep one.")
    rows = [model.entry.settings for model in models.values()]
    candidates = [key for key in rows[0] if key not in ("seed", *_RENAMED.values())]
    varied = [key for key in candidates if _is_varied([row[key] for row in rows])]
    return list(models.values()), varied


def _is_varied(column: list[Any]) -> bool:
    """Text that is new in most rows is a remark, not a setting."""
    remark = any(isinstance(value, str) for value in column) and 2 * len(set(column)) > len(column)
    return len(set(column)) > 1 and not remark
