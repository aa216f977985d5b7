"""The estimates of the gap beside the measured gap, and the models that they would have picked."""

import numpy as np
import pandas as pd

from fnoflow.formats.experiment import Experiment
from fnoflow.report.charts import NEUTRAL, Chart, bars, colours, line, points
from fnoflow.report.listings import Listing
from fnoflow.report.wording import SAMPLES, fixed, number, percent, share


def compared(experiment: Experiment) -> pd.DataFrame:
    """A row per run and estimate, in the design's loss, with what the unseen samples measured."""
    gaps = experiment.unseen(experiment.design.loss)
    measured = gaps[["run", "split", "gap", "split_loss"]].rename(
        columns={"gap": "measured_gap", "split_loss": "measured_unseen_loss"}
    )
    estimates = experiment.estimates.dropna(subset="gap")
    estimates = estimates[estimates["loss"] == experiment.design.loss]
    datasets = experiment.runs[["run"]].assign(dataset=experiment.runs.get("dataset", ""))
    table = estimates.merge(measured, on="run").merge(datasets, on="run")
    return table[np.isfinite(table["measured_gap"].astype(float))]


def leading(experiment: Experiment) -> pd.DataFrame:
    """The rows of `compared` for the first estimate that the runs have."""
    table = compared(experiment)
    return table[table["measure"].isin(table["measure"][:1])]


def finding(experiment: Experiment) -> str:
    table = leading(experiment)
    if table.empty:
        return ""
    measure = table["measure"].iloc[0]
    samples = SAMPLES[table["split"].iloc[0]]
    text = (
        f"From the training samples alone, {measure} estimates the {samples} loss to within "
        f"{percent(misses(table).median())} in the median run, and "
        f"{percent(misses(table).max())} in the worst."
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
                percent(misses(table).median()),
                percent(misses(table).max()),
                number(table["margin"].median()),
                percent(inside.mean()),
            ]
        )
    missed = ["unseen loss: median miss", "worst miss"]
    header = ["estimate", "runs", "Kendall with the gap", *missed, "margin", "within the margin"]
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


def against_measured(experiment: Experiment) -> list[Chart]:
    """For each estimate, the gap and the unseen loss against what was measured."""
    by_run, _ = colours(experiment)
    loss = experiment.design.loss
    titles = {"gap": f"the gap in {loss} loss", "unseen_loss": f"the unseen {loss} loss"}
    measured = f"measured on the {SAMPLES[experiment.unseen_split]} samples"
    charts = []
    for measure, table in compared(experiment).groupby("measure"):
        runs = list(table["run"])
        for quantity, title in titles.items():
            x, y, margin = table[[f"measured_{quantity}", quantity, "margin"]].to_numpy(float).T
            ends = [min(x.min(), y.min()), max(x.max(), y.max())]
            diagonal = line(ends, ends, NEUTRAL, hoverinfo="skip")
            margins = bars(margin, margin, "rgba(136,136,136,0.35)")
            dots = points(x, y, [by_run[run] for run in runs], customdata=runs, error_y=margins)
            log = "xy" if ends[1] > 20 * ends[0] > 0 else ""
            # The margins must not set the limits, or wide ones would flatten the points.
            low, high = np.log10(ends) if log else ends
            room = (high - low) / 15
            y_range = [float(low - room), float(high + room)]
            labels = (title, measured, f"estimated by {measure}")
            charts.append(Chart(*labels, [diagonal, dots], log, y_range=y_range))
    return charts


def misses(table: pd.DataFrame) -> pd.Series:
    """By what share each estimate of the unseen loss is off."""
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
