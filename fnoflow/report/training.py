"""What training gave: a few predictions against the truth, and each run's course."""

from itertools import compress

import numpy as np
import xarray as xr
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fnoflow.formats.experiment import Experiment
from fnoflow.formats.outcome import TRACKED_EXPONENT
from fnoflow.report.key import Key
from fnoflow.report.style import GREY, PAGE_WIDTH, RED, new_figure, styled

_EXAMPLES = 3
_TRACKED = {
    "loss": "training loss",
    "test_loss": "loss on the first test samples",
    "capacity": f"capacity at p = q = {TRACKED_EXPONENT}",
}


@styled()
def predictions(samples: xr.Dataset, *, notice: str) -> Figure:
    """The first channel of `input`, `truth` and `prediction`, each (example, channel, *space)."""
    fields = [samples[name].to_numpy()[:_EXAMPLES, 0] for name in ("input", "truth", "prediction")]
    draw = _curves if fields[0].ndim == 2 else _images
    return draw(np.stack(fields, axis=1), notice)


@styled()
def histories(experiment: Experiment, *, notice: str) -> Figure:
    """A panel for each quantity that the runs recorded, and in it a line for each run."""
    key = Key(experiment.runs, experiment.design.varied, markers=False)
    history = experiment.history.reindex(columns=["run", "epoch", *_TRACKED]).sort_values("epoch")
    recorded = [column for column in _TRACKED if history[column].notna().any()]
    figure = new_figure(PAGE_WIDTH * (1 + len(recorded)) / 4, 2.3 + key.height * 1.3, notice=notice)
    grid = figure.add_gridspec(2, len(recorded), height_ratios=[2.3, key.height * 1.3])
    for place, column in enumerate(recorded):
        axes = figure.add_subplot(grid[0, place])
        by_run = dict(list(history.dropna(subset=column).groupby("run")[["epoch", column]]))
        lines = [
            np.array(by_run.get(run, []), float).reshape(-1, 2) for run in experiment.runs["run"]
        ]
        axes.add_collection(LineCollection(lines, colors=key.colours, lw=0.6, alpha=0.7))
        lone = [len(line) == 1 for line in lines]  # a line of one point is invisible
        if any(lone):
            epochs, values = np.concatenate(list(compress(lines, lone))).T
            axes.scatter(epochs, values, s=8, c=key.colours[lone])
        if history[column].max() > 10 * history[column].min() > 0:
            axes.set_yscale("log")
        axes.autoscale_view()
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        axes.set(xlabel="epoch", ylabel=_TRACKED[column])
    key.draw(figure.add_subplot(grid[1, :]))
    return figure


def _curves(examples: np.ndarray, notice: str) -> Figure:
    """`examples` is (example, 3, x): the input, the truth and the prediction."""
    figure = new_figure(PAGE_WIDTH, 3.0, notice=notice)
    panels = figure.subplots(2, len(examples), sharex=True, sharey="row", squeeze=False)
    for (above, below), (given, truth, predicted) in zip(panels.T, examples, strict=True):
        above.plot(given, c=GREY, lw=0.7)
        below.plot(truth, c="black", lw=0.9, label="truth")
        below.plot(predicted, c=RED, lw=0.9, ls=(0, (3, 1)), label="prediction")
        below.set_xlabel("grid point")
    panels[0, 0].set_ylabel("input $a$")
    panels[1, 0].set_ylabel("output $u$")
    figure.legend(handles=list(panels[1, 0].lines), loc="outside upper center", ncols=2)
    return figure


def _images(examples: np.ndarray, notice: str) -> Figure:
    """`examples` is (example, 3, x, y): the input, the truth and the prediction."""
    figure = new_figure(PAGE_WIDTH, 1.4 * len(examples) + 0.3, notice=notice)
    panels = figure.subplots(len(examples), 4, squeeze=False)
    for row, (given, truth, predicted) in zip(panels, examples, strict=True):
        # Truth and prediction share a scale, or a wrong amplitude would look right.
        shared = {"vmin": np.min([truth, predicted]), "vmax": np.max([truth, predicted])}
        error = predicted - truth
        largest = np.abs(error).max()
        centred = {"vmin": -largest, "vmax": largest, "cmap": "RdBu_r"}
        fields = [
            (given, {"cmap": "cividis"}),
            (truth, shared),
            (predicted, shared),
            (error, centred),
        ]
        for axes, (field, scale) in zip(row, fields, strict=True):
            image = axes.imshow(field.T, origin="lower", aspect="auto", **scale)
            figure.colorbar(image, ax=axes, ticks=MaxNLocator(3))
            axes.set(xticks=[], yticks=[])
    titles = ["input", "truth", "prediction", "prediction \N{MINUS SIGN} truth"]
    for axes, title in zip(panels[0], titles, strict=True):
        axes.set_title(title)
    return figure
