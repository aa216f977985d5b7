"""A grid of correlations, laid out as in the paper and set beside the published values."""

import math
from pathlib import Path

import pandas as pd

# Tables 1 to 3 of Kim and Kang, arXiv:2209.05150: table, p, q, correlation.
PUBLISHED = "paper_tables.csv"

_LATEX = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def exponent(value: float, infinity: str = "∞") -> str:
    """A p or a q as people write it: 1, 1.2, ∞."""
    return infinity if math.isinf(value) else f"{value:.12g}"


def cell_name(p: float, q: float) -> str:
    return f"p = {exponent(p)}, q = {exponent(q)}".replace(" ", "\N{NO-BREAK SPACE}")


def grid(cells: pd.DataFrame, column: str) -> pd.DataFrame:
    """`column` with a row per q and a column per p, both ascending."""
    return cells.pivot(index="q", columns="p", values=column).astype(float)


def paper_layout(correlations: pd.DataFrame) -> pd.DataFrame:
    """The columns q, p=1, p=1.2, ..., p=inf, and a row per q. Undefined cells are NaN."""
    table = grid(correlations, "correlation")
    table.columns = [f"p={exponent(p, 'inf')}" for p in table.columns]
    table.insert(0, "q", [exponent(q, "inf") for q in table.index])
    return table.reset_index(drop=True)


def comparison(correlations: pd.DataFrame, published: int) -> pd.DataFrame:
    """p, q, ours, published and difference = ours - published, for each of our cells.

    `published` is the number of the paper's table. A cell that the paper lacks is NaN.
    """
    paper = pd.read_csv(Path(__file__).with_name(PUBLISHED))
    theirs = paper[paper["table"] == published].drop(columns="table")
    theirs = theirs.rename(columns={"correlation": "published"})
    ours = correlations[["p", "q", "correlation"]].astype(float)
    ours = ours.rename(columns={"correlation": "ours"})
    both = ours.merge(theirs, on=["p", "q"], how="left")
    return both.assign(difference=both["ours"] - both["published"])


def blocks(correlations: pd.DataFrame, published: int | None) -> dict[str, pd.DataFrame]:
    """The grids to show, by heading: ours, then the paper's and the difference if there are any."""
    shown = {"This study": grid(correlations, "correlation")}
    if published is not None:
        both = comparison(correlations, published)
        shown[f"Kim and Kang, Table {published}"] = grid(both, "published")
        shown["Difference"] = grid(both, "difference")
    return shown


def latex(correlations: pd.DataFrame, *, title: str, published: int | None, notice: str) -> str:
    """A `table` float that needs no package. A cell with no value is a dash."""
    shown = blocks(correlations, published)
    columns = shown["This study"].columns
    runs = int(correlations["runs"].max())
    sentences = [title, f"Pearson's r over {runs} {'run' if runs == 1 else 'runs'}", notice]
    caption = " ".join(_escape(sentence).rstrip(".") + "." for sentence in sentences if sentence)
    infinity = r"\infty"
    lines = [
        r"\begin{table}",
        r"\centering",
        r"\caption{" + caption + "}",
        r"\begin{tabular}{l" + "r" * len(columns) + "}",
        r"\hline",
        _row(["", *(f"$p = {exponent(p, infinity)}$" for p in columns)]),
    ]
    for heading, table in shown.items():
        lines.append(r"\hline")
        if len(shown) > 1:
            lines.append(_row([rf"\multicolumn{{{len(columns) + 1}}}{{l}}{{\emph{{{heading}}}}}"]))
        for q, values in table.iterrows():
            cells = ["--" if math.isnan(value) else f"${value:z.4f}$" for value in values]
            lines.append(_row([f"$q = {exponent(q, infinity)}$", *cells]))
    return "\n".join([*lines, r"\hline", r"\end{tabular}", r"\end{table}", ""])


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _escape(text: str) -> str:
    # A blank line inside \caption is an error.
    return " ".join(text.split()).translate(_LATEX)
