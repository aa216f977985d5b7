"""From experiments to the data sets and runs that they need, each with its id."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from fnoflow.config.schema import MAX_RUNS, BurgersData
from fnoflow.config.section import wrong
from fnoflow.config.study import Experiment, FileData, Study
from fnoflow.errors import InputError
from fnoflow.formats.digests import file_digest
from fnoflow.formats.experiment import RESULTS
from fnoflow.formats.settings import Architecture, Training, identifier, run_id
from fnoflow.importers.sweep import Entry, read_sweep
from fnoflow.stats.limits import MOST_DRAWN_RUNS

MAX_WEIGHTS = 2**28  # real numbers in the spectral weights and kernels
MAX_ACTIVATIONS = 2**30  # batch size x points x width x depth
# A sweep's columns whose names we use for ids and results. They are kept, but are not settings.
_RENAMED = {
    key: f"own_{key}"
    for key in (*RESULTS, "run", "name", "bins", "left_out", "reason", "code", "seconds")
}


@dataclass(frozen=True)
class Source:
    """A data set: generated from `settings`, or imported from `files` as `settings` say."""

    id: str
    settings: dict[str, Any]
    grid: tuple[int, ...]
    counts: dict[str, int]
    channels: int = 2  # of the input and the target together
    files: tuple[str, ...] = ()


@dataclass(frozen=True)
class Run:
    data: Source
    architecture: Architecture
    training: Training

    @cached_property
    def id(self) -> str:
        return run_id(self.data.id, self.architecture, self.training)

    @property
    def activations(self) -> int:
        """Numbers in one layer's output, for one batch."""
        batch = min(self.training.batch_size, self.data.counts["train"])
        return batch * math.prod(self.data.grid) * self.architecture.width


@dataclass(frozen=True)
class Checkpoint:
    """A model that the user trained, with the losses that they report."""

    id: str
    digest: str
    entry: Entry


@dataclass(frozen=True)
class Planned:
    experiment: Experiment
    runs: list[Run]
    checkpoints: list[Checkpoint]
    varied: list[str]

    @property
    def ids(self) -> list[str]:
        return [run.id for run in self.runs] + [model.id for model in self.checkpoints]

    @property
    def digest(self) -> str:
        """A hash of the runs, and of all that a sweep says of them."""
        entries = [model.entry for model in self.checkpoints]
        said = [(e.name, e.train_loss, e.test_loss, e.settings) for e in entries]
        return identifier([self.ids, said])


def plan_study(study: Study) -> dict[str, Planned]:
    """Every experiment's runs, by its name. Whatever could not be trained is refused here."""
    cache = Path(study.results) / ".digests"
    if (total := sum(map(_count, study.experiments))) > MAX_RUNS:
        raise InputError(
            f"experiments has {total:,} runs in all, over the limit of {MAX_RUNS:,}. "
            "Use fewer runs, seeds or grid values."
        )
    sources: dict[BurgersData | FileData, Source] = {}
    planned = {}
    for experiment in study.experiments:
        try:
            if experiment.entry.checkpoints:
                planned[experiment.name] = _plan_sweep(experiment, cache)
                continue
            if experiment.data not in sources:
                sources[experiment.data] = plan_data(experiment.data, cache)
            source = sources[experiment.data]
            if not source.counts.get(study.analysis.split):
                fix = "The data has no such samples. Add some under data, or use the other split."
                raise wrong("analysis.split", study.analysis.split, fix)
            planned[experiment.name] = _plan_runs(experiment, source)
        except InputError as error:
            raise InputError(f"experiments.{experiment.name}: {error}") from None
    most = MOST_DRAWN_RUNS // max(len(entry.ids) for entry in planned.values())
    for key in ("resamples", "permutations"):
        if (draws := getattr(study.analysis, key)) > most:
            raise wrong(f"analysis.{key}", draws, f"With this many runs, give at most {most:,}.")
    return planned


def plan_data(data: BurgersData | FileData, cache: Path | None = None) -> Source:
    """As with a run, the id leaves out settings at their defaults."""
    if isinstance(data, BurgersData):
        counts = {"train": data.train, "test": data.test, "holdout": data.holdout}
        chosen = data.model_dump(exclude_defaults=True) | {"equation": data.equation}
        return Source(identifier(chosen), data.model_dump(), (data.points,), counts)

    from fnoflow.importers.data.datasets import probe

    files = tuple(filter(None, [data.file, data.selection.test_file]))
    selection = {
        field.name: value
        for field in fields(data.selection)
        if (value := getattr(data.selection, field.name)) != field.default
        and field.name != "test_file"
    }
    settings = {"digests": [file_digest(file, cache) for file in files], "selection": selection}
    layout = probe(data.file, data.selection)
    size = tuple(layout.grid), layout.counts, sum(layout.channels)
    return Source(identifier(settings), settings, *size, files)


def make_run(settings: dict[str, Any], data: Source) -> Run:
    """One number of modes stands for that many along each axis."""
    if len(settings["modes"]) == 1:
        settings = settings | {"modes": settings["modes"] * len(data.grid)}
    model = Architecture(**{field.name: settings[field.name] for field in fields(Architecture)})
    training = Training(**{field.name: settings[field.name] for field in fields(Training)})
    model.check_fits(data.grid)
    taps = model.kernel ** len(data.grid) if isinstance(model.kernel, int) else 0
    weights = model.depth * model.width**2 * (2 ** len(data.grid) * math.prod(model.modes) + taps)
    if weights > MAX_WEIGHTS:
        fix = f"That makes {weights:,} weights, over {MAX_WEIGHTS:,}. Lower it, or the modes."
        raise wrong("width", model.width, fix)
    run = Run(data, model, training)
    if (size := run.activations * model.depth) > MAX_ACTIVATIONS:
        fix = f"A batch has {size:,} activations, over {MAX_ACTIVATIONS:,}. Lower it, or the width."
        raise wrong("batch_size", training.batch_size, fix)
    return run


def _count(experiment: Experiment) -> int:
    cells = math.prod(map(len, experiment.choices.values()))
    return experiment.entry.runs or cells * (experiment.entry.seeds or 1)


def _variations(experiment: Experiment) -> Iterator[dict[str, Any]]:
    """A drawn value depends on the run's seed and the key alone, so more runs keep the old ones."""
    first, choices = experiment.base["seed"], dict(sorted(experiment.choices.items()))
    if experiment.entry.runs:
        for seed in range(first, first + experiment.entry.runs):
            picks = {key: int(identifier([seed, key]), 16) for key in choices}
            yield {"seed": seed} | {k: v[picks[k] % len(v)] for k, v in choices.items()}
        return
    for values in itertools.product(*choices.values()):
        for seed in range(first, first + (experiment.entry.seeds or 1)):
            yield {"seed": seed} | dict(zip(choices, values, strict=True))


def _plan_runs(experiment: Experiment, source: Source) -> Planned:
    # Each value is checked even if no run happens to draw it.
    some = experiment.base | {key: values[0] for key, values in experiment.choices.items()}
    for key, values in experiment.choices.items():
        for value in values:
            make_run(some | {key: value}, source)
    runs: dict[str, Run] = {}
    for variation in _variations(experiment):
        run = make_run(experiment.base | variation, source)
        if runs.setdefault(run.id, run) is not run:
            raise InputError(f"grid gives {variation} twice. List each value once.")
    varied = [k for k, values in experiment.choices.items() if len(set(values)) > 1 and k != "seed"]
    return Planned(experiment, list(runs.values()), [], sorted(varied))


def _plan_sweep(experiment: Experiment, cache: Path) -> Planned:
    entries = [
        replace(entry, settings={_RENAMED.get(k, k): v for k, v in sorted(entry.settings.items())})
        for entry in read_sweep(str(experiment.entry.checkpoints))
    ]
    models: dict[str, Checkpoint] = {}
    for entry in entries:
        digest = file_digest(entry.path, cache)
        model = Checkpoint(identifier({"checkpoint": digest}), digest, entry)
        if (first := models.setdefault(model.id, model)) is not model:
            raise InputError(f"{first.entry.name} and {entry.name} are the same model. Keep one.")
    varied = [
        key
        for key in entries[0].settings
        if key not in ("seed", *_RENAMED.values())
        and _is_varied([entry.settings[key] for entry in entries])
    ]
    return Planned(experiment, [], list(models.values()), varied)


def _is_varied(column: list[Any]) -> bool:
    """Text that is new in most rows is a remark, not a setting."""
    remark = any(isinstance(value, str) for value in column) and 2 * len(set(column)) > len(column)
    return len(set(column)) > 1 and not remark


def run_settings(run: Run) -> dict[str, Any]:
    """All that the training step is told."""
    model, training = asdict(run.architecture), asdict(run.training)
    return {"dataset": run.data.id, "model": model, "training": training}
