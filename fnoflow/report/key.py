"""Which colour and marker stand for which value of a setting, and the legend that says so."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_hex, to_rgba_array
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

from fnoflow.report.style import BLUE, COLOURS, GREY

MARKERS = "os^Dv"
_MOST_LISTED = 6  # with more values than this, colours come from a scale
_LINE = 56  # characters that fit under one plot


@dataclass(frozen=True)
class Levels:
    """The values that one setting takes, in order, and each run's index among them."""

    setting: str
    labels: list[str]
    index: np.ndarray

    @classmethod
    def of(cls, runs: pd.DataFrame, setting: str, digits: int = 4) -> "Levels":
        texts = [as_text(value, digits) for value in runs[setting]]
        labels = sorted(set(texts), key=_natural)
        return cls(setting, labels, pd.Index(labels).get_indexer(texts))

    @property
    def title(self) -> str:
        return _shortened(self.setting.replace("_", " "), _LINE - 8)

    @property
    def abreast(self) -> int:
        """How many labels, each with its dot, fit on a line of the legend."""
        longest = max(map(len, self.labels))
        fitting = _LINE // (longest + 5)
        return max(1, min(len(self.labels), fitting))

    @property
    def height(self) -> float:
        """The inches that its legend takes."""
        if len(self.labels) > _MOST_LISTED:
            return 0.4
        return 0.2 + 0.13 * math.ceil(len(self.labels) / self.abreast)


class Key:
    """Colour shows one varied setting, and the marker another if it has few values.

    Weight decay gets the colour where it varies: it moves both norms and gap, so it is what a
    reader has to see in order to judge a correlation.
    """

    def __init__(self, runs: pd.DataFrame, varied: list[str]) -> None:
        ordered = sorted(varied, key=lambda setting: setting != "weight_decay")
        levels = [Levels.of(runs, setting) for setting in ordered if setting in runs]
        levels = [one for one in levels if len(one.labels) > 1]
        few = [one for one in levels[1:] if len(one.labels) <= len(MARKERS)]
        self.colour = levels[0] if levels else None
        self.marker = few[0] if few else None
        self.colours = to_rgba_array([BLUE] * len(runs))
        self.markers = np.full(len(runs), MARKERS[0])
        if self.colour:
            self.colours = _palette(len(self.colour.labels))[self.colour.index]
        if self.marker:
            self.markers = np.array(list(MARKERS))[self.marker.index]

    @property
    def height(self) -> float:
        """The inches that `draw` needs."""
        return 0.02 + sum(levels.height for levels in (self.colour, self.marker) if levels)

    def entries(self) -> list[tuple[str, str]]:
        """The legend of the colours as labels and hex codes. Of many values, it has a few."""
        if not self.colour:
            return []
        labels = self.colour.labels
        palette = _palette(len(labels))
        shown = np.linspace(0, len(labels) - 1, min(len(labels), _MOST_LISTED)).round().astype(int)
        entries = [(labels[i], to_hex(palette[i])) for i in shown]
        return [(f"{self.colour.title}:", ""), *entries]

    def draw(self, axes: Axes) -> None:
        """Fill a low, wide `axes` with the legend."""
        axes.set_axis_off()
        if self.colour and len(self.colour.labels) > _MOST_LISTED:
            self._scale(axes, self.colour)
        elif self.colour:
            colours = _palette(len(self.colour.labels))
            _legend(axes, self.colour, [_dot(colour, "o") for colour in colours], "upper center")
        if self.marker:
            shapes = [_dot(GREY, marker) for marker in MARKERS[: len(self.marker.labels)]]
            _legend(axes, self.marker, shapes, "lower center")

    def _scale(self, axes: Axes, levels: Levels) -> None:
        last = len(levels.labels) - 1
        bottom = 1 - 0.24 / self.height
        thickness = 0.08 / self.height
        inset = axes.inset_axes((0.15, bottom, 0.7, thickness))
        scale = ScalarMappable(Normalize(0, last), "viridis")
        bar = axes.figure.colorbar(scale, cax=inset, orientation="horizontal")
        ticks = np.linspace(0, last, 4).round().astype(int)
        labels = [_shortened(levels.labels[i], _LINE // 5) for i in ticks]
        bar.set_ticks(ticks.tolist(), labels=labels, parse_math=False)
        inset.set_title(levels.title, size=7.5, pad=3, parse_math=False)


def as_text(value: Any, digits: int) -> str:
    if pd.isna(value):
        return "unknown"
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)


def _shortened(text: str, most: int) -> str:
    """Cut the middle: names often differ only at one end."""
    kept = (most - 1) // 2
    return text if len(text) <= most else f"{text[:kept]}…{text[-kept:]}"


def _natural(label: str) -> tuple[list[float], str]:
    """Sort 8 before 12, and 4x4 before 12x12."""
    numbers = re.findall(r"(?:^-)?\d+\.?\d*(?:e[-+]?\d+)?", label)
    return [float(number) for number in numbers], label


def _palette(count: int) -> np.ndarray:
    if count <= _MOST_LISTED:
        return to_rgba_array(COLOURS[:count])
    return colormaps["viridis"](np.linspace(0, 1, count))


def _dot(colour: Any, marker: str) -> Line2D:
    return Line2D([], [], color=colour, marker=marker, markersize=4.5, linestyle="")


def _legend(axes: Axes, levels: Levels, handles: list[Line2D], place: Any) -> None:
    legend = Legend(
        axes,
        handles,
        [_shortened(label, _LINE - 8) for label in levels.labels],
        title=levels.title,
        loc=place,
        ncols=levels.abreast,
        handlelength=1,
        handletextpad=0.2,
        columnspacing=0.9,
        labelspacing=0.3,
        borderaxespad=0,
        borderpad=0.1,
    )
    for text in [legend.get_title(), *legend.get_texts()]:
        text.set_parse_math(False)
    axes.add_artist(legend).set_clip_on(False)
