"""From what the user wrote to a validated study."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from os.path import expanduser
from pathlib import Path
from typing import Any

import yaml

from fnoflow.bundle import BUNDLE
from fnoflow.config import schema
from fnoflow.config.section import check_keys, join, mapping, wrong
from fnoflow.config.values import file_name, is_nothing, listed, number
from fnoflow.errors import InputError
from fnoflow.importers.data.selection import Selection
from fnoflow.measures import catalogue

RUN_SETTINGS = {
    key: section for section in (schema.Model, schema.Training) for key in section.model_fields
}
MAX_VALUES = 2**27  # samples times points of generated data: 2 GB in all


@dataclass(frozen=True)
class FileData:
    file: str
    selection: Selection


@dataclass(frozen=True)
class Experiment:
    """An entry of `experiments`, with all that it takes from the rest of the config."""

    name: str
    entry: schema.Experiment
    data: schema.BurgersData | FileData
    base: dict[str, Any]  # every model and training setting
    choices: dict[str, list[Any]]  # the values of each setting that is drawn or gridded
    written: dict[str, Any]  # a config that holds just this experiment


@dataclass(frozen=True)
class Study:
    results: str
    keep_runs: bool
    machine: schema.Machine
    analysis: schema.Analysis
    rademacher: schema.Rademacher | None
    experiments: list[Experiment]


def read_study(config: dict[str, Any]) -> Study:
    top = schema.Top.read(config, "")
    entries = _bundled_experiments() if "experiments" not in config else top.experiments
    experiments = [
        _read_experiment(name, entry, top)
        for name, entry in mapping(entries, "experiments").items()
        if not is_nothing(entry)
    ]
    if not experiments:
        raise wrong("experiments", top.experiments, "Give at least one experiment.")
    sweeps_only = all(experiment.entry.checkpoints for experiment in experiments)
    off = is_nothing(top.rademacher) if "rademacher" in config else sweeps_only
    return Study(
        results=top.results,
        keep_runs=top.keep_runs,
        machine=schema.Machine.read(top.machine, "machine"),
        analysis=_read_analysis(top.analysis),
        rademacher=None if off else schema.Rademacher.read(top.rademacher, "rademacher"),
        experiments=experiments,
    )


def read_data(given: Any, where: str) -> schema.BurgersData | FileData:
    given = mapping(given, where)
    if "file" in given:
        check_keys(given, ["file", *(field.name for field in fields(Selection))], where)
        file = expanduser(str(given.pop("file")))
        try:
            return FileData(file, Selection(**{k: _typed(k, v) for k, v in given.items()}))
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
    return read_burgers(given, where)


def read_burgers(given: dict[str, Any], where: str) -> schema.BurgersData:
    data = schema.BurgersData.read(given, where)
    if (samples := data.train + data.test + data.holdout) * data.points > MAX_VALUES:
        fix = f"With {samples:,} samples that is over {MAX_VALUES:,} values. Use fewer of either."
        raise wrong(join(where, "points"), data.points, fix)
    return data


def refuse_repeated_keys(files: Iterable[str | Path]) -> None:
    """YAML keeps the last of two equal keys without a word, which would lose a setting."""
    for file in files:
        waiting = [yaml.compose(Path(file).read_bytes(), yaml.SafeLoader)]
        while waiting:
            if isinstance(node := waiting.pop(), yaml.MappingNode):
                lines: dict[str, int] = {}
                for key, value in node.value:
                    line = key.start_mark.line + 1
                    if first := lines.get(str(key.value)):
                        raise InputError(
                            f"{file} has the key {key.value} on lines {first} and {line}. "
                            "Merge the two."
                        )
                    lines[str(key.value)] = line
                    waiting.append(value)


def _typed(key: str, value: Any) -> Any:
    """An import's option as meant: `--config` gives numbers and switches as text."""
    if key == "test_file" and value is not None:
        return expanduser(str(value))
    if key == "drop_endpoint":
        return {"true": True, "false": False}.get(str(value).lower(), value)
    if key in ("subsample", "samples", "train", "test", "holdout") and number(value) >= 0:
        return int(number(value)) if number(value).is_integer() else number(value)
    return value


def _bundled_experiments() -> dict[str, Any]:
    return dict(yaml.safe_load((BUNDLE / "config" / "config.yaml").read_bytes())["experiments"])


def _read_analysis(given: Any) -> schema.Analysis:
    analysis = schema.Analysis.read(given, "analysis")
    known = catalogue.names()
    for name in analysis.measures:
        if name not in ("all", *known):
            raise wrong("analysis.measures", name, f"Give all, or some of: {', '.join(known)}.")
    chosen = known if "all" in analysis.measures else analysis.measures
    return analysis.model_copy(update={"measures": sorted({"capacity", *chosen})})


def _read_experiment(name: Any, given: Any, top: schema.Top) -> Experiment:
    where = join("experiments", name)
    try:
        name = file_name(name)
    except ValueError as error:
        raise wrong("The name of an experiment", name, str(error)) from None
    given = mapping(given, where)
    if not given.keys() & {"draw", "grid", "checkpoints"}:
        papers = _bundled_experiments().get(name) or {}
        fixed = papers.get("fixed", {}) | mapping(given.get("fixed"), join(where, "fixed"))
        given = papers | given | ({"fixed": fixed} if fixed else {})
    entry = schema.Experiment.read(given, where)
    _check_design(entry, where)

    base = schema.Model.read(top.model, "model").model_dump()
    base |= schema.Training.read(top.training, "training").model_dump()
    for key, value in (entry.fixed or {}).items():
        base[key] = _setting(key, value, join(where, "fixed"))
    kind = "grid" if entry.draw is None else "draw"
    choices = {}
    for key, values in (getattr(entry, kind) or {}).items():
        if values == []:
            raise wrong(f"{where}.{kind}.{key}", values, "Give at least one value.")
        choices[key] = [_setting(key, value, join(where, kind)) for value in listed(values)]
        if key in (entry.fixed or {}):
            raise wrong(f"{where}.fixed.{key}", base[key], f"It is under {kind} too. Keep one.")
    if "seed" in choices and (kind == "draw" or entry.seeds):
        fix = "`runs` and `seeds` already give each run a seed, from training.seed up. Remove it."
        raise wrong(f"{where}.{kind}.seed", choices["seed"], fix)

    data = read_data(top.data, "data")
    if entry.data:
        inherited = {} if {"file", "equation"} & entry.data.keys() else mapping(top.data, "data")
        data = read_data(inherited | entry.data, join(where, "data"))
    shared = {key: getattr(top, key) for key in ("results", "data", "model", "training")}
    return Experiment(name, entry, data, base, choices, shared | {"experiments": {name: given}})


def _setting(key: Any, value: Any, where: str) -> Any:
    check_keys({key: value}, list(RUN_SETTINGS), where)
    return getattr(RUN_SETTINGS[key].read({key: value}, where), key)


def _check_design(entry: schema.Experiment, where: str) -> None:
    design = next((key for key in ("checkpoints", "draw") if getattr(entry, key) is not None), "")
    foreign = {
        "checkpoints": ("draw", "runs", "grid", "seeds", "fixed", "data"),
        "draw": ("grid", "seeds"),
        "": ("runs",),
    }
    for key in foreign[design]:
        if (value := getattr(entry, key)) is not None:
            fix = (
                "An experiment is `draw` with `runs`, `grid` with `seeds`, or `checkpoints` alone."
            )
            raise wrong(join(where, key), value, fix)
    if design == "draw" and entry.runs is None:
        raise wrong(join(where, "runs"), None, "Give the number of runs to draw.")
