"""Which of a study's data sets and runs are on the disk and current, by their own attributes."""

import json
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Any

from fnoflow.formats.digests import canonical, file_digest
from fnoflow.formats.netcdf import read_header
from fnoflow.study.numerics import FIRST, name_of, stamp
from fnoflow.study.plan import Run, Source, digest_cache
from fnoflow.study.sweeps import ListedModel

RUN_FILES = ("model", "initial", "outcome")
Header = dict[str, str]


class Due(StrEnum):
    """Why a data set or a run has to be made. Each completes "because ..."."""

    NEW = "nothing is stored"
    DAMAGED = "a file is missing, truncated or damaged"
    CODE = "the code that decides the numbers has changed"
    SETTINGS = "the stored files record other settings"
    DATA = "the code or the settings behind the data have changed"


class Store:
    """Each file is looked at once, so the answers describe the disk as it was at the planning."""

    def __init__(self, results: str, keep: bool) -> None:
        self.results = results
        self.keep = keep
        self._header = cache(_header)
        self.digest = cache(self._digest)

    def _digest(self, path: str) -> str | None:
        return file_digest(path, digest_cache(self.results)) if Path(path).is_file() else None

    def dataset(self, source: str) -> str:
        return f"{self.results}/datasets/{source}.nc"

    def run_file(self, run: str, name: str) -> str:
        return f"{self.results}/runs/{run}/{name}.nc"

    def imported_file(self, run: str, name: str) -> str:
        return f"{self.results}/imported/{run}/{name}.nc"

    def outcome_file(self, member: Run | ListedModel) -> str | None:
        """A checkpoint that comes with its losses has none."""
        if isinstance(member, Run):
            return self.run_file(member.id, "outcome")
        return self.imported_file(member.id, "outcome") if member.dataset else None

    def why_due(self, stored: Run | Source) -> Due | None:
        if isinstance(stored, Run):
            return self._why_train(stored)
        headers = [self._header(self.dataset(stored.id))]
        return self._why(headers, _part(stored), stored.settings)

    def _why_train(self, run: Run) -> Due | None:
        headers = [self._header(self.run_file(run.id, name)) for name in RUN_FILES]
        due = self._why(headers, "train", run.settings)
        if due or self.keep:
            return due
        # The runs of release 3f8bd7e do not say what made their data, which had the first name.
        origin = headers[0] or {}
        code = name_of(_part(run.data), origin.get("data_code", FIRST))
        settings = json.loads(origin.get("data_settings", "{}"))
        current = code == stamp(_part(run.data)) and _agree(settings, run.data.settings)
        return None if current else Due.DATA

    def seconds(self, run: Run) -> float:
        """What a stored run took to train, or 0."""
        outcome = self._header(self.run_file(run.id, "outcome")) or {}
        return float(outcome.get("seconds", 0))

    def _why(self, found: list[Header | None], part: str, settings: Any) -> Due | None:
        if all(header is None for header in found):
            return Due.NEW
        headers = [header for header in found if header and "settings" in header]
        if len(headers) < len(found):
            return Due.DAMAGED
        if self.keep:
            return None
        if any(name_of(part, header["code"]) != stamp(part) for header in headers):
            return Due.CODE
        if not all(_agree(json.loads(header["settings"]), settings) for header in headers):
            return Due.SETTINGS
        return None


def data_notes(notes: dict[str, str]) -> dict[str, str]:
    """What a run records of the data set that has these attributes."""
    return {f"data_{key}": notes[key] for key in ("code", "settings") if key in notes}


def _header(path: str) -> Header | None:
    return read_header(path) if Path(path).exists() else None


def _part(data: Source) -> str:
    return "import_data" if data.files else data.settings["equation"]


def _agree(recorded: Any, planned: Any) -> bool:
    """A setting that only one side knows is newer than the other, and so at its default."""
    if isinstance(recorded, dict) and isinstance(planned, dict):
        return all(_agree(recorded[key], planned[key]) for key in recorded.keys() & planned.keys())
    return canonical(recorded) == canonical(planned)
