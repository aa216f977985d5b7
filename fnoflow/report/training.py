"""What training gave: a few predictions against the truth, and the learning curves."""

import numpy as np
import xarray as xr
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fnoflow.formats.experiment import Experiment
from fnoflow.report.key import Key
from fnoflow.report.style import GREY, PAGE_WIDTH, RED, new_figure, styled

_EXAMPLES = 3


@styled()
def predictions(samples: xr.Dataset, *, notice: str) -> Figure:
    """The first channel of `input`, `truth` and `prediction`, each (example, channel, *space)."""
    fields = [samples[name].to_numpy()[:_EXAMPLES, 0] for name in ("input", "truth", "prediction")]
    draw = _curves if fields[0].ndim == 2 else _images
    return draw(np.stack(fields, axis=1), notice)


@styled()
def learning_curves(experiment: Experiment, *, notice: str) -> Figure:
    key = Key(experiment.runs, experiment.design.varied, markers=False)
    loss = experiment.history.pivot(index="run", columns="epoch", values="loss")
    loss = loss.reindex(experiment.runs["run"])
    epochs = np.broadcast_to(loss.columns.to_numpy(float), loss.shape)
    lines = np.stack([epochs, loss.to_numpy(float)], axis=-1)  # (run, epoch, 2)
    heights = [2.3, key.height * 1.3]
    figure = new_figure(PAGE_WIDTH / 2, sum(heights), notice=notice)
    axes, legend = figure.subplots(2, height_ratios=heights)
    axes.add_collection(LineCollection(list(lines), colors=key.colours, lw=0.6, alpha=0.7))
    if loss.shape[1] == 1:  # a line of one point is invisible
        axes.scatter(*lines[:, 0].T, s=8, c=key.colours)
    if loss.max(axis=None) > 10 * loss.min(axis=None) > 0:
        axes.set_yscale("log")
    axes.autoscale_view()
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    axes.set(xlabel="epoch", ylabel="training loss")
    key.draw(legend)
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
