"""A summary as plain tables. No cell is cut short, and a tensor's name is never markup."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from fnoflow.measures import bounds

Summary = dict[str, Any]
_WIDTH = 100


def as_text(summary: Summary) -> str:
    return "\n\n".join(_sections(summary))


def _sections(summary: Summary) -> Iterator[str]:
    architecture = summary["architecture"].items()
    yield _table("Architecture", [[key.replace("_", " "), value] for key, value in architecture])
    yield _norms(summary)
    yield _capacities(summary["capacities"])
    left_out = summary["left_out"]
    if left_out:
        yield _table(f"Left out of the capacity: {len(left_out)} tensors", [[k] for k in left_out])
    if summary["bounds"]:
        yield _bounds(summary["bounds"])
    if summary.get("errors"):
        title = "Mean errors: squared is ||h(a) - u||^2, summed over the grid; relative is L2"
        yield _records(title, summary["errors"])
    if summary.get("gaps"):
        yield _records("Gaps: the split's mean error less the training set's", summary["gaps"])
    if summary.get("certificates"):
        yield _certificates(summary["certificates"])
    yield from map(_wrapped, summary["notes"])


def _norms(summary: Summary) -> str:
    cells = [(row["p"], row["q"]) for row in summary["capacities"]]
    if len(cells) > 4:
        some = [(1, 1), (2, 2), (1, math.inf), (math.inf, math.inf)]
        cells = [cell for cell in some if cell in cells] or cells[:4]
    norm = {(row["tensor"], row["p"], row["q"]): row["norm"] for row in summary["norms"]}
    rows = [["tensor", "shape", *(f"({p:g}, {q:g})" for p, q in cells), "read from"]]
    for row in summary["tensors"]:
        name = row["tensor"]
        keys = row["keys"]
        origin = " and ".join(keys) if len(keys) < 3 else f"{keys[0]} and {len(keys) - 1} more"
        values = [norm[name, *cell] for cell in cells]
        rows.append([name, row["shape"], *values, origin or "the identity"])
    joint = {(row["layer"], row["p"], row["q"]): row["norm"] for row in summary["layer_norms"]}
    for i in range(summary["architecture"]["depth"]):
        rows.append([f"layer {i}", "jointly", *(joint[i, *cell] for cell in cells), ""])
    if all(row["keys"] == [row["tensor"]] for row in summary["tensors"]):
        rows = [row[:-1] for row in rows]
    return _table("Norms at (p, q)", rows)


def _capacities(records: list[Summary]) -> str:
    value = {(row["p"], row["q"]): row["capacity"] for row in records}
    ps = list(dict.fromkeys(row["p"] for row in records))
    qs = list(dict.fromkeys(row["q"] for row in records))
    rows = [["q", *(f"p={p:g}" for p in ps)], *([q, *(value[p, q] for p in ps)] for q in qs)]
    return _table("Capacity", rows)


def _bounds(records: list[Summary]) -> str:
    rows: list[list[Any]] = [["bound", "on the", "p", "q", "log10", "log10 trivial", ""]]
    for name in dict.fromkeys(row["bound"] for row in records):
        best = min((r for r in records if r["bound"] == name), key=lambda r: r["log10_value"])
        value = best["log10_value"]
        trivial = best["log10_trivial"]
        verdict = "vacuous" if trivial is not None and value >= trivial else ""
        title, kind = bounds.describe(name)[:2]
        rows.append([title, kind, best["p"], best["q"], value, trivial, verdict])
    table = _table("Bounds, each at its best (p, q)", rows)
    if all(row["log10_trivial"] is None for row in records):
        return table
    return f"{table}\n" + _wrapped(
        "Those on the gap and the risk hold with 95% confidence, for the squared loss clipped at "
        "the largest training loss. That clip is the trivial bound.",
        "  ",
    )


def _certificates(records: list[Summary]) -> str:
    rows = []
    for row in records:
        if row["certificate"].startswith("mean"):
            claim = f"its mean, capped at {row['level']:g}, is at most {row['value']:.4g}"
        elif math.isfinite(row["value"]):
            claim = f"it is at most {row['value']:.4g} on {row['level']:.0%} of new samples"
        else:
            claim = f"no finite limit on {row['level']:.0%} of new samples follows from these"
        rows.append([f"{row['samples']} {row['split']} samples", claim])
    confidence = records[0]["confidence"]
    return _table(
        f"Certificates on the relative error, each with {confidence:.0%} confidence", rows
    )


def _records(title: str, records: list[Summary]) -> str:
    header = [key.replace("_", " ") for key in records[0]]
    return _table(title, [header, *(list(row.values()) for row in records)])


def _table(title: str, rows: Sequence[Sequence[Any]]) -> str:
    cells = [[_cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
    return "\n  ".join([title, *lines])


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return " x ".join(map(str, value))
    if isinstance(value, float):
        return f"{value:.4g}"
    return "" if value is None else str(value)


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=indent, subsequent_indent=indent)
