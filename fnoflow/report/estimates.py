"""The estimates of the gap beside the measured gap, and the models that they would have picked."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fnoflow.formats.experiment import Experiment
from fnoflow.report.key import Key
from fnoflow.report.listings import Listing
from fnoflow.report.scatter import in_units
from fnoflow.report.style import GREY, PAGE_WIDTH, new_figure, styled
from fnoflow.report.wording import fixed, number, percent, share

_SAMPLES = {"holdout": "held-out", "test": "test"}


def compared(experiment: Experiment) -> pd.DataFrame:
    """A row per run and estimate, in the design's loss, with what the unseen samples measured.

    Those are the held-out samples if every run has some, and otherwise the test samples.
    """
    gaps = experiment.gaps[experiment.gaps["loss"] == experiment.design.loss]
    held_out = (gaps["split"] == "holdout").sum() == len(experiment.runs)
    gaps = gaps[gaps["split"] == ("holdout" if held_out else "test")]
    measured = gaps[["run", "split", "gap", "split_loss"]].rename(
        columns={"gap": "measured_gap", "split_loss": "measured_unseen_loss"}
    )
    estimates = experiment.estimates.dropna(subset="gap")
    estimates = estimates[estimates["loss"] == experiment.design.loss]
    datasets = experiment.runs[["run"]].assign(dataset=experiment.runs.get("dataset", ""))
    table = estimates.merge(measured, on="run").merge(datasets, on="run")
    return table[np.isfinite(table["measured_gap"].astype(float))]


def finding(experiment: Experiment) -> str:
    """One sentence or two on the first estimate that the runs have."""
    table = compared(experiment)
    if table.empty:
        return ""
    measure = table["measure"].iloc[0]
    table = table[table["measure"] == measure]
    samples = _SAMPLES[table["split"].iloc[0]]
    text = (
        f"From the training samples alone, {measure} estimates the {samples} loss to within "
        f"{percent(_misses(table).median())} in the median run, and "
        f"{percent(_misses(table).max())} in the worst."
    )
    picks = _picks(table, "unseen_loss")
    if picks.empty:
        return text
    worst = picks.loc[picks["cost"].idxmax()]
    if worst["cost"] == 0:
        outcome = f"which has the lowest {samples} loss"
    else:
        outcome = f"whose {samples} loss is {percent(worst['cost'])} above the lowest"
    where = f"Of its choices on {len(picks)} data sets, the worst is" if len(picks) > 1 else ""
    return f"{text} {where or 'It would have picked'} run {worst['run']}, {outcome}."


def accuracy_listing(experiment: Experiment) -> Listing:
    rows = []
    for measure, table in compared(experiment).groupby("measure"):
        inside = (table["gap"] - table["measured_gap"]).abs() <= table["margin"]
        rows.append(
            [
                measure,
                f"{len(table):,}",
                fixed(_kendall(table)),
                percent(_misses(table).median()),
                percent(_misses(table).max()),
                number(table["margin"].median()),
                percent(inside.mean()),
            ]
        )
    misses = ["unseen loss: median miss", "worst miss"]
    header = ["estimate", "runs", "Kendall with the gap", *misses, "margin", "within the margin"]
    return Listing(header, rows)


def choice_listing(experiment: Experiment) -> Listing:
    """On each data set, the run that each estimate picks, and the one that training loss picks."""
    table = compared(experiment)
    picks = {name: _picks(own, "unseen_loss") for name, own in table.groupby("measure")}
    picks["training loss"] = _picks(table.drop_duplicates("run"), "train_loss")
    rows = [
        [
            name,
            pick["dataset"],
            pick["run"],
            f"{pick['among']:,}",
            number(pick["measured_unseen_loss"]),
            percent(pick["cost"]),
        ]
        for name, chosen in picks.items()
        for _, pick in chosen.iterrows()
    ]
    header = ["picked by", "data set", "run", "out of", "measured loss", "above the lowest"]
    return Listing(header, sorted(rows, key=lambda row: row[1]), labels=3)


def notes(experiment: Experiment) -> list[str]:
    """What each estimate assumes, and why some runs have none."""
    table = experiment.estimates.drop_duplicates(["run", "measure"])
    lines = []
    for (measure, note), own in table.groupby(["measure", "note"]):
        runs = share(len(own), len(experiment.runs), "run")
        lead = f"No {measure}" if own["gap"].isna().all() else measure
        lines.append(f"{lead} for {runs}. {note}")
    return lines


@styled()
def figure(experiment: Experiment, *, notice: str) -> Figure:
    """A row per estimate: the gap, and the unseen loss, against what was measured."""
    measures = list(compared(experiment).groupby("measure"))
    loss = experiment.design.loss
    titles = {"gap": f"the gap in {loss} loss", "unseen_loss": f"the unseen {loss} loss"}
    key = Key(experiment.runs, experiment.design.varied)
    heights = [*[2.9] * len(measures), key.height * 1.3]
    drawn = new_figure(PAGE_WIDTH, sum(heights), notice=notice)
    slots = drawn.add_gridspec(len(heights), 2, height_ratios=heights)
    for row, (measure, table) in enumerate(measures):
        places = pd.Index(experiment.runs["run"]).get_indexer(table["run"])
        samples = _SAMPLES[table["split"].iloc[0]]
        for column, (quantity, title) in enumerate(titles.items()):
            axes = drawn.add_subplot(slots[row, column])
            unit = _plot(axes, table, quantity, key.colours[places], key.markers[places])
            axes.set_title(title + unit)
            axes.set(xlabel=f"measured on the {samples} samples", ylabel=f"estimated by {measure}")
    key.draw(drawn.add_subplot(slots[-1, :]))
    return drawn


def _plot(
    axes: Axes, table: pd.DataFrame, quantity: str, colours: np.ndarray, markers: np.ndarray
) -> str:
    """Returns the power of ten that both axes leave out, as words for the title."""
    values, unit = in_units(table[[f"measured_{quantity}", quantity, "margin"]].to_numpy(float))
    x, y, margin = values.T
    ends = np.array([min(x.min(), y.min()), max(x.max(), y.max())])
    axes.plot(ends, ends, c="black", lw=0.7)
    if ends[1] > 20 * ends[0] > 0:
        axes.set(xscale="log", yscale="log")
    # The margins must not set the limits, or wide ones would squeeze the points into a line.
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
    axes.vlines(x, y - margin, y + margin, GREY, lw=0.5, alpha=0.35)
    for marker in np.unique(markers):
        these = markers == marker
        style = {"marker": marker, "edgecolors": "white", "lw": 0.3, "zorder": 3}
        axes.scatter(x[these], y[these], 20, colours[these], **style)
    return unit


def _misses(table: pd.DataFrame) -> pd.Series:
    return (table["unseen_loss"] / table["measured_unseen_loss"] - 1).abs()


def _kendall(table: pd.DataFrame) -> float:
    """Over the pairs of runs that share a data set; a tie counts as half right."""
    agreement = 0.0
    pairs = 0
    for _, own in table.groupby("dataset"):
        estimated, measured = own[["gap", "measured_gap"]].to_numpy(float).T
        for one, other in zip(estimated, measured, strict=True):
            agreement += np.sign(estimated - one) @ np.sign(measured - other)
        pairs += len(own) * (len(own) - 1)
    return agreement / pairs if pairs else np.nan


def _picks(table: pd.DataFrame, by: str) -> pd.DataFrame:
    """On each data set with several runs, the one with the lowest `by`, and what that costs."""
    losses = table.groupby("dataset")["measured_unseen_loss"]
    cost = table["measured_unseen_loss"] / losses.transform("min") - 1
    table = table.assign(cost=cost.fillna(0), among=losses.transform("size"))
    return table[table["among"] > 1].sort_values(by, kind="stable").drop_duplicates("dataset")
