"""A planned study as the rules see it: its paths, wildcard values and step settings."""

import math
import re
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fnoflow.config.study import FileData, read_study
from fnoflow.errors import InputError
from fnoflow.fingerprint import fingerprint
from fnoflow.formats.experiment import FILES
from fnoflow.formats.settings import canonical
from fnoflow.plan import Run, plan_study, run_settings
from fnoflow.wiring.outputs import notice, outputs_of

RUN_FILES = ("model", "initial", "outcome")
_SCALING_MEASURES = ("spectral_product", "initial_spectral_product", "outer_product")


def one_of(names: Iterable[str]) -> str:
    """A wildcard constraint that admits exactly these names."""
    return "|".join(map(re.escape, names)) or "(?!)"


def any_id_but(ids: Iterable[str]) -> str:
    return f"(?!{one_of(ids)})[0-9a-f]+"


class Wires:
    """Each `*_settings` method returns the one JSON string that decides a step's result."""

    def __init__(self, config: dict[str, Any]) -> None:
        self.study = read_study(config)
        self.results = self.study.results
        self.plan = plan_study(self.study)
        self.outputs = outputs_of(self.plan)
        self.notice = self._notice(self.plan)
        self.runs = {run.id: run for planned in self.plan.values() for run in planned.runs}
        self.sources = {run.data.id: run.data for run in self.runs.values()}
        self.checkpoints = {
            (name, model.id): model
            for name, planned in self.plan.items()
            for model in planned.checkpoints
        }
        self.imported = {model.id: model for model in self.checkpoints.values()}
        self.tables = {outputs.table: name for name, outputs in self.outputs.items()}
        self.figures: dict[str, list[str]] = {}
        for name, outputs in self.outputs.items():
            self.figures.setdefault(outputs.figure, []).append(name)

    def _notice(self, names: Iterable[str]) -> str:
        return notice([self.plan[name] for name in names], self.study.analysis)

    def targets(self) -> list[str]:
        paths = ["report.html"]
        for table, name in self.tables.items():
            paths += [table + end for end in (".csv", ".tex", "_heatmap.png", "_heatmap.pdf")]
            paths += [f"{table}_comparison.csv"] if self.outputs[name].published else []
        for figure in [*self.figures, *(["rademacher"] if self.study.rademacher else [])]:
            paths += [f"{figure}.png", f"{figure}.pdf"]
        return [f"{self.results}/{path}" for path in paths]

    # With `keep_runs`, no rule claims a stored file, so Snakemake takes it as a given input.

    def datasets_to_make(self, *, imported: bool) -> str:
        return one_of(
            source.id
            for source in self.sources.values()
            if bool(source.files) == imported and not self._kept([self.dataset(source.id)])
        )

    def runs_to_train(self) -> str:
        """Also admits an unknown id, so that `run` can say what went wrong."""
        return any_id_but(run for run in self.runs if self._kept(self._run_files(run)))

    def _kept(self, paths: list[str]) -> bool:
        return self.study.keep_runs and all(Path(path).is_file() for path in paths)

    def run(self, run: str) -> Run:
        if run not in self.runs:
            raise InputError(
                f"Run {run} is not in the config. If the config was edited while this job was "
                "queued, run Snakemake again."
            )
        return self.runs[run]

    def dataset(self, source: str) -> str:
        return f"{self.results}/datasets/{source}.nc"

    def _run_files(self, run: str) -> list[str]:
        return [f"{self.results}/runs/{run}/{name}.nc" for name in RUN_FILES]

    def in_experiment(self, name: str, file: str) -> str:
        return f"{self.results}/experiments/{name}/{file}"

    def experiment_files(self, name: str) -> list[str]:
        return [self.in_experiment(name, file) for file in FILES]

    def train_settings(self, run: str) -> str:
        return canonical(run_settings(self.run(run)))

    def measure_inputs(self, run: str) -> list[str]:
        if run in self.imported:
            return [f"{self.results}/imported/{run}/model.nc"]
        return [*self._run_files(run), self.dataset(self.run(run).data.id)]

    def measure_settings(self, name: str, run: str) -> str:
        entry, analysis = self.plan[name].experiment.entry, self.study.analysis
        needed = _SCALING_MEASURES if entry.correlate == "scaling" else ()
        if model := self.checkpoints.get((name, run)):
            decay = model.entry.settings.get("weight_decay")
            known = {
                "weight_decay": decay if isinstance(decay, int | float) else None,
                "train_loss": model.entry.train_loss,
            }
        else:
            known = {"weight_decay": self.run(run).training.weight_decay}
        measures = sorted({*analysis.measures, *needed})
        grid = {"p": entry.p, "q": entry.q}
        return canonical({"measures": measures, "confidence": analysis.confidence} | grid | known)

    def measure_files(self, name: str) -> list[str]:
        return [self.in_experiment(name, f"measures/{run}.json") for run in self.plan[name].ids]

    def collect_settings(self, name: str) -> str:
        planned, analysis = self.plan[name], self.study.analysis
        design = planned.experiment.entry.model_dump(include={"correlate", "p", "q"})
        design |= {"name": name, "varied": planned.varied, "loss": analysis.loss}
        design["split"] = "test" if planned.checkpoints else analysis.split
        certificates = analysis.model_dump(include={"confidence", "error_cap"})
        return canonical({"runs": planned.digest, "design": design} | certificates)

    def statistics_settings(self) -> str:
        keys = {"resamples", "permutations", "confidence", "seed"}
        return canonical(self.study.analysis.model_dump(include=keys))

    def rademacher_settings(self) -> str:
        if self.study.rademacher is None:
            raise InputError(
                "rademacher is off in this study. Give `rademacher: {}` to estimate it."
            )
        return canonical(self.study.rademacher.model_dump())

    def table_settings(self, table: str) -> str:
        name = self.tables[table]
        published = self.outputs[name].published
        title = f"Table {published} ({name})" if published else name
        return canonical({"title": title, "published": published, "notice": self._notice([name])})

    def figure_settings(self, figure: str) -> str:
        names = self.figures[figure]
        panels = [self.outputs[name].panels for name in names]
        return canonical({"panels": panels, "notice": self._notice(names)})

    def report_inputs(self) -> list[str]:
        analysed = ("correlations.csv", "points.csv", "statistics.csv", *FILES)
        paths = [self.in_experiment(name, file) for name in self.plan for file in analysed]
        paths += [f"{self.results}/{figure}.png" for figure in self.figures]
        return paths + ([f"{self.results}/rademacher.csv"] if self.study.rademacher else [])

    def report_settings(self) -> str:
        sections = [
            (name, {"table": made.table, "published": made.published, "figure": made.figure})
            for name, made in self.outputs.items()
        ]
        rademacher = self.study.rademacher
        study = {
            "keep_runs": self.study.keep_runs,
            "analysis": self.study.analysis.model_dump(),
            "rademacher": rademacher.model_dump() if rademacher else None,
            "experiments": {name: self._resolved(name) for name in self.plan},
        }
        return canonical(
            {
                "sections": sections,
                "figures": list(self.figures),
                "study": study,
                "notice": self.notice,
                "training_code": fingerprint("train"),
            }
        )

    def _resolved(self, name: str) -> dict[str, Any]:
        """Every setting of an experiment, defaults included, as a config entry that repeats it."""
        experiment = self.plan[name].experiment
        entry = experiment.entry.model_dump(exclude_none=True, exclude={"panels"})
        entry |= {axis: [x if math.isfinite(x) else "inf" for x in entry[axis]] for axis in "pq"}
        if experiment.entry.checkpoints:
            return entry
        if isinstance(data := experiment.data, FileData):
            chosen = {key: v for key, v in asdict(data.selection).items() if v is not None}
            entry["data"] = {"file": data.file, **chosen}
        else:
            entry["data"] = data.model_dump()
        fixed = {key: v for key, v in experiment.base.items() if key not in experiment.choices}
        return entry | {"fixed": fixed, "draw" if "draw" in entry else "grid": experiment.choices}
