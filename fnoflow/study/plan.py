"""From experiments to the data sets and runs that they need, each with its id."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from fnoflow.equations.equation import Equation
from fnoflow.errors import InputError, wrong
from fnoflow.formats.digests import identifier
from fnoflow.formats.experiment import DATA, DATA_SEED
from fnoflow.formats.symmetry import check_stated
from fnoflow.settings import Architecture, Training
from fnoflow.study.augmenting import planned_symmetries
from fnoflow.study.config import Config, ExperimentConfig
from fnoflow.study.data import FileData, data_keys
from fnoflow.study.data_files import place_import
from fnoflow.study.keys import MAX_RUNS
from fnoflow.study.runs import Run, Source, make_run
from fnoflow.study.stored import Store
from fnoflow.study.sweeps import ListedModel, plan_sweep, read_entries

MOST_DRAWN_RUNS = 50_000_000  # runs x draws, which the statistics hold in several arrays at once


@dataclass(frozen=True)
class ExperimentPlan:
    config: ExperimentConfig
    varied: list[str]
    runs: list[Run] = field(default_factory=list)
    listed: list[ListedModel] = field(default_factory=list)
    repeats: int = 0  # runs that are left out, since each would be the same model as another
    axes: dict[str, dict[str, Any]] = field(default_factory=dict)  # `data.KEY`s, by data set
    scored_on: Source | None = None  # for a sweep that lists no losses

    @property
    def ids(self) -> list[str]:
        return [run.id for run in self.runs] + [model.id for model in self.listed]

    @property
    def digest(self) -> str:
        """A hash of the runs, and of all that a sweep says of them."""
        entries = [model.entry for model in self.listed]
        said = [(e.name, e.train_loss, e.test_loss, e.settings) for e in entries]
        return identifier([self.ids, said, self.repeats, self.axes])


def plan_study(study: Config, store: Store | None = None) -> dict[str, ExperimentPlan]:
    """Every experiment's runs, by its name. Whatever could not be trained is refused here."""
    store = store or Store(study.results)
    total = sum(map(_count, study.experiments))
    if total > MAX_RUNS:
        raise InputError(
            f"experiments has {total:,} runs in all, over the limit of {MAX_RUNS:,}. "
            "Use fewer runs, seeds or grid values."
        )
    source_of = cache(partial(_plan_split, study.analysis.split, store))
    stated = study.analysis.symmetry or ()
    planned = {}
    for config in study.experiments:
        try:
            if config.entry.checkpoints:
                planned[config.name] = _plan_listed(config, source_of, store.digests)
                continue
            planned[config.name] = _plan_runs(config, source_of, store, stated)
        except InputError as error:
            raise InputError(f"experiments.{config.name}: {error}") from None
    most = MOST_DRAWN_RUNS // max(len(entry.ids) for entry in planned.values())
    for key in ("resamples", "permutations"):
        draws = getattr(study.analysis, key)
        if draws > most:
            raise wrong(f"analysis.{key}", draws, f"With this many runs, give at most {most:,}.")
    return planned


def plan_data(data: Equation | FileData, store: Store) -> Source:
    if isinstance(data, Equation):
        changed = {"equation": data.name(), **data.changed()}
        place = store.place_dataset(changed, data.name(), data.written())
        return Source(
            place, data.written(), data.grid, data.counts, data.channels, data.rollout_steps
        )
    place, settings, sizes = place_import(data, store)
    return Source(place, settings, *sizes, files=data.files)


def _count(config: ExperimentConfig) -> int:
    cells = math.prod(map(len, config.choices.values()))
    return config.entry.runs or cells * (config.entry.seeds or 1)


def _variations(config: ExperimentConfig) -> Iterator[dict[str, Any]]:
    """A drawn value depends on the run's seed and the key alone, so more runs keep the old ones."""
    first = config.base["seed"]
    choices = dict(sorted(config.choices.items()))
    if config.entry.runs:
        for seed in range(first, first + config.entry.runs):
            variation = {"seed": seed}
            for key, values in choices.items():
                pick = int(identifier([seed, key]), 16)
                variation[key] = values[pick % len(values)]
            yield variation
        return
    for cell in itertools.product(*choices.values()):
        for seed in range(first, first + (config.entry.seeds or 1)):
            yield {"seed": seed} | dict(zip(choices, cell, strict=True))


def _plan_split(split: str, store: Store, data: Equation | FileData) -> Source:
    source = plan_data(data, store)
    if not source.counts["train"]:
        raise InputError(
            "the data has no training samples, which a gap needs. Give data.train a count above "
            "0, or name a file that has such samples."
        )
    if not source.counts.get(split):
        fix = "The data has no such samples. Add some under data, or use the other split."
        raise wrong("analysis.split", split, fix)
    return source


def _plan_listed(
    config: ExperimentConfig, source_of: Callable[[Equation | FileData], Source], digests: Path
) -> ExperimentPlan:
    entries = read_entries(config)
    source = None if entries[0].losses else source_of(config.data)
    dataset = source.id if source else None
    models, varied = plan_sweep(entries, digests, dataset, config.entry)
    return ExperimentPlan(config, varied, listed=models, scored_on=source)


def _plan_runs(
    config: ExperimentConfig,
    source_of: Callable[[Equation | FileData], Source],
    store: Store,
    stated: tuple[str, ...],
) -> ExperimentPlan:
    symmetries_of = cache(partial(planned_symmetries, stated, store))

    def run_with(variation: dict[str, Any]) -> Run:
        data = config.data_with(variation)
        run = make_run(config.base | variation, source_of(data))
        check_stated(stated, run.data.grid, "analysis.symmetry")
        augment = run.training.augment
        return replace(run, symmetries=symmetries_of(data, run.data.place)) if augment else run

    if "preset" in config.choices:
        fix = "A preset is several settings, and no axis. Vary those, or give it under `fixed`."
        raise wrong("preset", config.choices["preset"], fix)
    # Each value is checked even if no run happens to draw it.
    some = {key: values[0] for key, values in config.choices.items()}
    for key, values in config.choices.items():
        for value in values:
            run_with(some | {key: value})
    ids = set()
    axes = {}
    equal: dict[tuple[str, Architecture, Training], list[Run]] = {}
    for variation in _variations(config):
        run = run_with(variation).placed(store)
        if run.id in ids:
            raise InputError(f"grid gives {variation} twice. List each value once.")
        ids.add(run.id)
        equal.setdefault(run.effect, []).append(run)
        # A file's split may be asked for as a fraction, and its column has the count.
        given = data_keys(variation)
        axes[run.data.id] = {DATA + key: run.data.counts.get(key, given[key]) for key in given}
    runs = [min(group, key=_plainest) for group in equal.values()]
    varied = [key for key, values in config.choices.items() if len(set(values)) > 1]
    if len(runs) < len(ids):
        effects = [
            axes[group[0].data.id] | asdict(model) | asdict(training)
            for (_, model, training), group in equal.items()
        ]
        varied = [key for key in varied if len({effect[key] for effect in effects}) > 1]
    varied = sorted(set(varied) - {"seed", DATA_SEED})
    return ExperimentPlan(config, varied, runs, repeats=len(ids) - len(runs), axes=axes)


def _plainest(run: Run) -> tuple[int, int]:
    """Orders runs that are one model, so that the order of a grid's values does not choose."""
    return run.training.batch_size, len(run.architecture.changed())
