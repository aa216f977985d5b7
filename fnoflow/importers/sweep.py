"""A user's own sweep: a CSV that lists checkpoints with their train and test losses."""

import csv
import io
import math
import os
import re
from dataclasses import dataclass
from pathlib import Path

from fnoflow.errors import InputError

REQUIRED = ("checkpoint", "train_loss", "test_loss")
_SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")  # 1,234 and 1.234
_MISSING = ("", "na", "n/a", "nan", "#n/a", "null")

Setting = int | float | str | None
Rows = dict[int, dict[str, str]]  # by line number


@dataclass(frozen=True)
class Entry:
    name: str  # the checkpoint as written
    path: Path
    train_loss: float
    test_loss: float
    settings: dict[str, Setting]  # the other columns; numbers where a whole column is numeric


def read_sweep(csv_path: str | Path) -> list[Entry]:
    path = Path(csv_path)
    rows = _rows(path)
    mark = _decimal_mark(path, rows)
    columns = [name for name in next(iter(rows.values())) if name not in REQUIRED]
    settings = {name: _column(rows, name, mark) for name in columns}
    entries = []
    lines: dict[Path, int] = {}
    for line, row in rows.items():
        where = f"{path}, line {line}"
        checkpoint = _checkpoint(where, path.parent, row["checkpoint"])
        if lines.setdefault(checkpoint.resolve(), line) != line:
            raise InputError(
                f"{where}: {row['checkpoint']} is already on line {lines[checkpoint.resolve()]}. "
                "List each checkpoint once."
            )
        train, test = (_loss(where, name, row[name], mark) for name in REQUIRED[1:])
        own = {name: values[line] for name, values in settings.items()}
        entries.append(Entry(row["checkpoint"], checkpoint, train, test, own))
    return entries


def _rows(path: Path) -> Rows:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the path.") from None
    start, separator = _find_header(path, text.split("\n"))
    body = io.StringIO(text.split("\n", start)[-1])
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True)
    try:
        header = [_name(cell) for cell in next(reader)]
        records = [(start + reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise InputError(f"{path} is not CSV ({error}). Check its quotes.") from None
    if not set(REQUIRED) <= set(header):
        raise InputError(f"{path}, line {start + 1}: the header is not CSV. Check its quotes.")
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{path} has two columns named {repeated[0]}. Rename or remove one.")
    rows, last = {}, max((i for i, name in enumerate(header) if name))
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


def _find_header(path: Path, lines: list[str]) -> tuple[int, str]:
    """The first line that names the required columns, and the separator under which it does."""
    best: list[str] = []
    for number, line in enumerate(lines[:100]):
        for separator in _SEPARATORS:
            names = [_name(cell) for cell in line.split(separator)]
            if set(REQUIRED) <= set(names):
                return number, separator
            best = max(best, names, key=lambda row: (len(set(row) & set(REQUIRED)), len(row)))
    raise InputError(
        f"{path} has no column {' or '.join(name for name in REQUIRED if name not in best)}; "
        f"its columns seem to be: {', '.join(best)[:200] or 'none'}. Start it with a header "
        f"such as {','.join(REQUIRED)}."
    )


def _name(cell: str) -> str:
    """`Train Loss`, `train-loss` and `trainLoss` are all train_loss."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell))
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
        for name in REQUIRED[1:]:
            if other in row[name] and _number(row[name], other) is not None:
                raise InputError(
                    f"{path}, line {line}: {name} is {row[name]}, where {other!r} may mark "
                    "decimals or thousands. Write every number with a decimal point, ungrouped."
                )
    return mark


def _number(cell: str, mark: str) -> int | float | None:
    if ("." if mark == "," else ",") in cell:
        return None
    text = cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    if not _NUMBER.fullmatch(text) or not math.isfinite(float(text)):
        return None
    return int(text) if text.lstrip("+-").isdecimal() else float(text)


def _column(rows: Rows, name: str, mark: str) -> dict[int, Setting]:
    cells = {line: row[name] for line, row in rows.items() if row[name].lower() not in _MISSING}
    numbers = {line: _number(cell, mark) for line, cell in cells.items()}
    return {line: (cells if None in numbers.values() else numbers).get(line) for line in rows}


def _loss(where: str, name: str, cell: str, mark: str) -> float:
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
