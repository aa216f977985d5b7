"""A data set and a run as a study plans them, with their sizes and ids."""

import math
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from fnoflow.errors import wrong
from fnoflow.formats.dataset import SPLITS, Dataset
from fnoflow.formats.digests import identifier
from fnoflow.formats.symmetry import Symmetry
from fnoflow.settings import MAX_WEIGHTS, Architecture, Training
from fnoflow.study.stored import Place, Store

MAX_ACTIVATIONS = 2**30  # batch size x (padded points x width x depth + points x head)


@dataclass(frozen=True)
class Source:
    """A data set: generated from `settings`, or imported from `files` as `settings` say."""

    place: Place
    settings: dict[str, Any]
    grid: tuple[int, ...]
    counts: dict[str, int]
    channels: int = 2  # of the input and the target together, over all frames
    steps: int = 0  # as in `Dataset`
    output_channels: int = 1  # of a target, or of one frame. An equation does not state them
    files: tuple[str, ...] = ()

    @classmethod
    def of(cls, place: Place, data: Dataset) -> Self:
        channels = data.a.shape[1] + data.u.shape[1]
        return cls(place, {}, data.grid, data.counts, channels, data.steps, data.output_channels)

    @property
    def input_channels(self) -> int:
        """Of a pair's input, or of one frame and the constants."""
        return self.channels - max(self.steps, 1) * self.output_channels

    @property
    def id(self) -> str:
        return self.place.id

    @cached_property
    def family(self) -> str:
        """Shared by the data sets that differ only in how many samples each split has."""
        settings = self.settings.get("selection", self.settings)
        kept = {key: value for key, value in settings.items() if key not in SPLITS}
        return identifier([kept, self.settings.get("digests")])


@dataclass(frozen=True)
class Run:
    data: Source
    architecture: Architecture
    training: Training
    place: Place = field(default=Place(""))  # only a study's run has one
    symmetries: tuple[Symmetry, ...] = ()  # what a study's run is augmented with

    def placed(self, store: Store) -> "Run":
        changed = self.architecture.changed() | self.training.changed()
        changed["dataset"] = self.data.id
        if self.symmetries:
            changed["symmetries"] = [one.name for one in self.symmetries]
        place = store.place_run(changed, self.settings, self.data.place.code)
        return replace(self, place=place)

    @property
    def id(self) -> str:
        return self.place.id

    @property
    def stamps(self) -> tuple[str, ...]:
        """Its own and its data's, as `keep_runs` takes them."""
        return tuple(sorted({self.place.code, self.data.place.code}))

    @property
    def settings(self) -> dict[str, Any]:
        """All that decides the training, as the run's files record it."""
        symmetries = [asdict(one) for one in self.symmetries]
        return {
            "dataset": self.data.id,
            "model": asdict(self.architecture),
            "training": asdict(self.training),
            **({"symmetries": symmetries} if symmetries else {}),
        }

    @property
    def steps(self) -> int:
        """The windows in a sample. A pair is one."""
        return max(self.data.steps, 1) - (self.architecture.frames_in - 1)

    @property
    def windows(self) -> int:
        """Those that an epoch trains on."""
        return self.data.counts["train"] * self.steps

    @property
    def batch(self) -> int:
        return min(self.training.batch_size, self.windows)

    @property
    def activations(self) -> int:
        """Numbers in one layer's output, for one batch."""
        return self.batch * math.prod(self.data.grid) * self.architecture.width

    @property
    def effect(self) -> tuple[str, Architecture, Training]:
        """The settings less what makes no difference. Runs that agree on this are one model."""
        architecture = self.architecture
        if architecture.kernel in (1, "none", "dense"):
            architecture = replace(architecture, padding=Architecture.padding)
        if not architecture.coordinates:
            architecture = replace(architecture, coordinate_length=1, coordinate_endpoint=True)
        optimizer = self.training.optimizer if self.training.weight_decay else Training.optimizer
        training = replace(self.training, batch_size=self.batch, optimizer=optimizer)
        data = identifier([self.data.family, self.data.counts])
        return data, architecture, training


def made_before(own: Source, family: list[Source]) -> list[Source]:
    """Those of its family that are larger, less any whose samples another of them has too."""
    ahead: list[Source] = []
    for other in sorted(family, key=lambda one: (-sum(one.counts.values()), one.id)):
        if other.id == own.id:
            break
        if not any(all(one.counts[s] >= other.counts[s] for s in SPLITS) for one in ahead):
            ahead.append(other)
    return ahead


def make_run(settings: dict[str, Any], data: Source) -> Run:
    """One number of modes stands for that many along each axis."""
    model = Architecture.among(settings)
    if len(model.modes) == 1:
        model = replace(model, modes=model.modes * len(data.grid))
    model.check_fits(data.grid)
    convolutions = 0 if model.kernel == "dense" else model.local_weights(data.grid)
    weights = model.spectral_weights + convolutions
    if weights > MAX_WEIGHTS:
        fix = f"That makes {weights:,} weights, over {MAX_WEIGHTS:,}. Lower it, or the modes."
        raise wrong("width", model.width, fix)
    run = Run(data, model, Training.among(settings))
    if run.steps < 1:
        held = f"has {data.steps + 1} frames" if data.steps else "holds pairs"
        fix = f"The data set {held}. Give trajectories with more frames than go in."
        raise wrong("frames_in", model.frames_in, fix)
    if not data.steps:
        model.check_channels(data.input_channels, data.output_channels)
    _check_activations(run)
    return run


def _check_activations(run: Run) -> None:
    """Names the setting without which a batch would fit."""
    model = run.architecture
    padded = math.prod(size + model.domain_padding for size in run.data.grid)
    layers = run.batch * padded * model.width * model.depth
    head = run.batch * math.prod(run.data.grid) * model.head
    if layers + head <= MAX_ACTIVATIONS:
        return
    fix = f"A batch has {layers + head:,} activations, over {MAX_ACTIVATIONS:,}. Lower it, or the"
    if run.activations * model.depth + head <= MAX_ACTIVATIONS:
        raise wrong("domain_padding", model.domain_padding, f"{fix} batch_size.")
    if layers <= MAX_ACTIVATIONS:
        raise wrong("head", model.head, f"{fix} batch_size.")
    raise wrong("batch_size", run.training.batch_size, f"{fix} width.")
