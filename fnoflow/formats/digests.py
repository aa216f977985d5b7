"""Hashes: of settings, for ids, and of files, so that new content counts and a touch does not."""

import hashlib
import json
from pathlib import Path
from typing import Any

from fnoflow.errors import InputError
from fnoflow.formats.atomic import write_text

_WORTH_CACHING = 2**20  # bytes


def canonical(settings: Any) -> str:
    """The one JSON spelling of `settings`."""
    return json.dumps(settings, sort_keys=True, separators=(",", ":"))


def identifier(settings: Any) -> str:
    """The id of a data set or a run: a hash of its canonical settings."""
    return hashlib.sha256(canonical(settings).encode()).hexdigest()[:12]


def file_digest(path: str | Path, cache: Path | None = None) -> str:
    """Files of gigabytes are common, so `cache` keeps each hash until the file next changes."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path} is not a file (looked for {path.absolute()}). Correct the path.")
    status = path.stat()
    if cache is None or status.st_size < _WORTH_CACHING:
        with path.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()
    state = [str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    kept = cache / identifier(state)
    if not kept.is_file():
        write_text(kept, file_digest(path))
    return kept.read_text(encoding="utf-8")


def check_unchanged(path: str | Path, planned: str) -> None:
    """A result is filed under its source's hash, so it must come from exactly that content."""
    if file_digest(path) != planned:
        raise InputError(f"{path} changed after the study was planned. Run Snakemake again.")
