"""How much room the bounds leave above a Monte-Carlo estimate of the Rademacher complexity."""

import pandas as pd
from matplotlib.figure import Figure

from fnoflow.report.style import BLUE, GREEN, RED, new_figure, styled


@styled()
def rademacher_figure(table: pd.DataFrame, *, notice: str = "") -> Figure:
    """`table` has a row per sample count: samples, estimate, low, high, theorem2, golowich."""
    table = table.sort_values("samples")
    samples = table["samples"]
    figure = new_figure(4.6, 3.4, notice=notice)
    axes = figure.subplots()
    axes.plot(samples, table["theorem2"], "s-", c=RED, ms=4, label="Theorem 2")
    axes.plot(samples, table["golowich"], "^--", c=GREEN, ms=4, label="Golowich-type bound")
    axes.plot(samples, table["estimate"], "o-", c=BLUE, ms=4, label="Monte-Carlo lower estimate")
    axes.set(xscale="log", yscale="log", xlabel="samples $m$", ylabel="Rademacher complexity $V_m$")
    axes.fill_between(samples, table["low"], table["high"], color=BLUE, alpha=0.2, lw=0)
    axes.set_xticks(samples, [f"{count:g}" for count in samples])
    axes.set_xticks([], minor=True)
    figure.legend(loc="outside upper center", ncols=3, columnspacing=1, handletextpad=0.4)
    return figure
