"""A user's own sweep: a CSV that lists checkpoints, with or without their train and test losses."""

import csv
import io
import logging
import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from fnoflow.errors import InputError

log = logging.getLogger("fnoflow")

LOSSES = ("train_loss", "test_loss")
REQUIRED = ("checkpoint", *LOSSES)
_SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")  # 1,234 and 1.234
_MISSING = ("", "na", "n/a", "nan", "#n/a", "null")
_KERNEL_WORDS = ("none", "dense")  # the kernels that have no size
_MOST_LINES = 10  # named in one warning

Setting = int | float | str | None
Rows = dict[int, dict[str, str]]  # by line number


@dataclass(frozen=True)
class Entry:
    """One row of the CSV."""

    name: str  # the checkpoint as written
    path: Path
    train_loss: float | None  # None where the whole file leaves the losses out
    test_loss: float | None
    settings: dict[str, Setting]  # the other columns; numbers where a whole column is numeric

    @property
    def losses(self) -> tuple[float, float] | None:
        if self.train_loss is None or self.test_loss is None:
            return None
        return self.train_loss, self.test_loss


def read_sweep(csv_path: str | Path, *, needs_losses: bool = True) -> list[Entry]:
    """The rows in the file's order. A cell that is missing from a setting's column is None."""
    path = Path(csv_path)
    rows = _rows(path, REQUIRED if needs_losses else REQUIRED[:1])
    mark = _decimal_mark(path, rows)
    header = next(iter(rows.values()))
    columns = {name: _column(path, rows, name, mark) for name in header if name not in REQUIRED}
    has_losses = needs_losses or any(row.get(name) for row in rows.values() for name in LOSSES)
    entries = []
    first_lines: dict[Path, int] = {}
    for line, row in rows.items():
        where = f"{path}, line {line}"
        checkpoint = _checkpoint(where, path.parent, row["checkpoint"])
        first_line = first_lines.setdefault(checkpoint.resolve(), line)
        if first_line != line:
            raise InputError(
                f"{where}: {row['checkpoint']} is already on line {first_line}. "
                "List each checkpoint once."
            )
        train_loss, test_loss = (
            _loss(where, name, row.get(name), mark) if has_losses else None for name in LOSSES
        )
        settings = {name: column.get(line) for name, column in columns.items()}
        entries.append(Entry(row["checkpoint"], checkpoint, train_loss, test_loss, settings))
    return entries


def _rows(path: Path, required: tuple[str, ...]) -> Rows:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the path.") from None
    start, separator = _find_header(path, text.split("\n"), required)
    body = io.StringIO(text.split("\n", start)[-1])
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True)
    try:
        header = [_name(cell) for cell in next(reader)]
        records = [(start + reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise InputError(f"{path} is not CSV ({error}). Check its quotes.") from None
    if not set(required) <= set(header):
        raise InputError(f"{path}, line {start + 1}: the header is not CSV. Check its quotes.")
    for name in header:
        if name and header.count(name) > 1:
            raise InputError(f"{path} has two columns named {name}. Rename or remove one.")
    last = max(i for i, name in enumerate(header) if name)
    rows = {}
    for line, cells in records:
        if not any(cells) or [_name(cell) for cell in cells] == header:
            continue
        if any(cells[last + 1 :]):
            raise InputError(
                f"{path}, line {line} has more cells than the header has names. Name every "
                f"column, and put quotes around a cell that holds {separator!r}."
            )
        cells += [""] * len(header)
        # A column without a name, before the last, is an index such as pandas writes.
        rows[line] = {name: cell for name, cell in zip(header, cells, strict=False) if name}
    if not rows:
        raise InputError(f"{path} lists no checkpoints. Add a row for each.")
    return rows


def _find_header(path: Path, lines: list[str], required: tuple[str, ...]) -> tuple[int, str]:
    """The first line that names the required columns, and the separator under which it does."""
    readings = [
        ([_name(cell) for cell in line.split(separator)], number, separator)
        for number, line in enumerate(lines[:100])
        for separator in _SEPARATORS
    ]
    whole = [reading for reading in readings if set(required) <= set(reading[0])]
    first = [reading for reading in whole if reading[1] == whole[0][1]]
    names, number, separator = max(first or readings, key=lambda reading: _likeness(reading[0]))
    absent = " or ".join(name for name in required if name not in names)
    if absent:
        seen = ", ".join(names)[:200] or "none"
        unless = ", or give the experiment `data` to score them on" if "checkpoint" in names else ""
        raise InputError(
            f"{path} has no column {absent}; its columns seem to be: {seen}. Start it with a "
            f"header such as {','.join(required)}{unless}."
        )
    return number, separator


def _likeness(names: list[str]) -> tuple[int, int]:
    """How much a line looks like the header: by its required names, and then by its names."""
    return len(set(names) & set(REQUIRED)), len(list(filter(None, names)))


def _name(cell: str) -> str:
    """`Train Loss`, `train-loss` and `trainLoss` are all train_loss."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell)
    words = re.findall(r"[^\W_]+", spaced)
    return "_".join(words).lower()


def _decimal_mark(path: Path, rows: Rows) -> str:
    """The file's one decimal mark. 1,234 may be a thousand, so such a cell proves nothing."""
    cells = [cell for row in rows.values() for cell in row.values()]
    seen = {
        mark
        for mark in ".,"
        for cell in cells
        if mark in cell and _number(cell, mark) is not None and not _GROUPED.fullmatch(cell)
    }
    mark = "," if seen == {","} else "."
    other = "." if mark == "," else ","
    for line, row in rows.items():
        for name in filter(row.get, LOSSES):
            if other in row[name] and _number(row[name], other) is not None:
                raise InputError(
                    f"{path}, line {line}: {name} is {row[name]}, where {other!r} may mark "
                    "decimals or thousands. Write every number with a decimal point, ungrouped."
                )
    return mark


def _number(cell: str, mark: str) -> int | float | None:
    """The finite number that the cell spells with this decimal mark, or None."""
    other = "." if mark == "," else ","
    if other in cell:
        return None
    text = cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    if not _NUMBER.fullmatch(text) or not math.isfinite(float(text)):
        return None
    return int(text) if text.lstrip("+-").isdecimal() else float(text)


def _column(path: Path, rows: Rows, name: str, mark: str) -> Mapping[int, Setting]:
    """The cells that are not missing, by line: as numbers if all of them are, or else as text."""
    cells = {line: row[name] for line, row in rows.items() if row[name].lower() not in _MISSING}
    numbers = {line: _number(cell, mark) for line, cell in cells.items()}
    words = {line: cells[line] for line, number in numbers.items() if number is None}
    if name == "weight_decay":
        _refuse_decay_words(path, words)
        _warn_of_missing_decays(path, rows, cells)
    if not words:
        return numbers
    _warn_of_strays(path, name, cells, words)
    _warn_of_spellings(path, name, words)
    return cells


def _refuse_decay_words(path: Path, words: dict[int, str]) -> None:
    """The weight decay is a baseline, and a word such as None may mean 0 or unknown."""
    if words:
        line = min(words)
        raise InputError(
            f"{path}, line {line}: weight_decay is {words[line]!r}, which is not a plain number. "
            "Write 0 for no decay, or a number such as 0.01 or 1e-4 with the same decimal mark "
            "as the losses. Leave the cell empty if it is unknown."
        )


def _warn_of_missing_decays(path: Path, rows: Rows, decays: dict[int, str]) -> None:
    """A baseline needs a number for every model."""
    missing = [line for line in rows if line not in decays]
    if not missing or not decays:
        return
    noun = "line" if len(missing) == 1 else "lines"
    lines = ", ".join(map(str, missing[:_MOST_LINES]))
    if len(missing) > _MOST_LINES:
        lines += f" and {len(missing) - _MOST_LINES} more"
    log.warning(
        f"{path}: weight_decay is missing on {noun} {lines}, so the weight-decay baseline is "
        "left out. Fill it in to keep the baseline, with 0 for no decay."
    )


def _warn_of_strays(path: Path, name: str, cells: dict[int, str], words: dict[int, str]) -> None:
    """Words in a column that is at least half numbers are likelier slips than categories."""
    allowed = _KERNEL_WORDS if name == "kernel" else ()
    strays = [line for line, word in words.items() if word.lower() not in allowed]
    # A number with the wrong decimal mark is a stray, and yet shows that numbers were meant.
    numeric = [cell for cell in cells.values() if _number(cell.replace(",", "."), ".") is not None]
    if 0 < len(strays) <= len(numeric):
        line = strays[0]
        log.warning(
            f"{path}, line {line}: {name} is {words[line]!r}, so the whole column is read as "
            "text, and its numbers have no order. Write a plain number with the same decimal "
            "mark as the losses, or leave the cell empty if it is unknown."
        )


def _warn_of_spellings(path: Path, name: str, words: dict[int, str]) -> None:
    """Adam and adam would part the runs of one setting into two groups."""
    spellings: dict[str, str] = {}
    for line, word in words.items():
        first = spellings.setdefault(word.casefold(), word)
        if word != first:
            log.warning(
                f"{path}, line {line}: {name} is {word!r}, which counts as another value than "
                f"{first!r} above it. Spell them alike if they are the same."
            )
            return


def _loss(where: str, name: str, cell: str | None, mark: str) -> float:
    if cell is None:
        raise InputError(f"{where} has one loss, but no column {name}. Give both, or neither.")
    value = _number(cell, mark)
    if value is None or value < 0:
        raise InputError(
            f"{where}: {name} is {repr(cell) if cell else 'empty'}. Give a plain finite number, "
            "0 or more, such as 0.012 or 1.2e-2, or remove the row if its run failed."
        )
    return float(value)


def _checkpoint(where: str, folder: Path, cell: str) -> Path:
    if not cell:
        raise InputError(f"{where}: checkpoint is empty. Give a file's path, or remove the row.")
    path = folder / cell.replace("\\", "/")
    if os.path.isfile(path):  # unlike Path.is_file, it takes any text
        return path
    raise InputError(
        f"{where}: checkpoint is {cell!r}, but there is no file {path}. Give its path from "
        "the CSV's folder, or in full."
    )
