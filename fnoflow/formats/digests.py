"""Content hashes of users' files, so that a new content reruns a study and a touch does not."""

import hashlib
from pathlib import Path

from fnoflow.errors import InputError
from fnoflow.formats.atomic import write_text
from fnoflow.formats.settings import identifier


def file_digest(path: str | Path, cache: Path | None = None) -> str:
    """Files of gigabytes are common, so `cache` keeps each hash until the file next changes."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path} is not a file (looked for {path.absolute()}). Correct the path.")
    status = path.stat()
    state = [str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    kept = cache / identifier(state) if cache else None
    if kept and kept.is_file():
        return kept.read_text(encoding="utf-8")
    with path.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    if kept:
        write_text(kept, digest)
    return digest


def check_unchanged(path: str | Path, planned: str) -> None:
    """A result is filed under its source's hash, so it must come from exactly that content."""
    if file_digest(path) != planned:
        raise InputError(f"{path} changed after the study was planned. Run Snakemake again.")
