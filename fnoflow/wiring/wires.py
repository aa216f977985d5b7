"""A planned study as the rules see it: its paths, its wildcards and its tasks."""

import os
import re
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.io import ancient

from fnoflow.errors import InputError
from fnoflow.formats.experiment import CURVE_FILES, DATA_TRAIN, FILES
from fnoflow.formats.provenance import Files, Order
from fnoflow.study.config import read_study
from fnoflow.study.costs import Solving
from fnoflow.study.fingerprint import snapshot
from fnoflow.study.outputs import notice, outputs_of
from fnoflow.study.plan import Run, Source, made_before, plan_study
from fnoflow.study.stored import RUN_FILES, Store
from fnoflow.wiring import compat
from fnoflow.wiring.tasks import Task

Wildcards = Any
Lookup = Callable[["Wires", Wildcards], dict[str, Any]]
_LOGIN_NODE_SECONDS = 30  # of one core, to solve all of a study's data
_CLUSTER_CORES = 8  # for one data set


def one_of(names: Iterable[str]) -> str:
    """A wildcard constraint that admits exactly these names."""
    return "|".join(map(re.escape, names)) or "(?!)"


def _nothing(wires: "Wires", wildcards: Wildcards) -> dict[str, Any]:
    return {}


class Wires:
    def __init__(self, config: dict[str, Any], workflow: Any = None) -> None:
        self.workflow = workflow
        self.snapshot = snapshot()  # before any other hash of the code is taken
        self.invocation = uuid.uuid4().hex
        self.study = read_study(config)
        self.results = self.study.results
        self.store = Store(self.results, self.study.keep_runs)
        self.plan = plan_study(self.study)
        self.outputs = outputs_of(self.plan)
        self.notice = self.notice_on(self.plan)
        self.runs = {run.id: run for planned in self.plan.values() for run in planned.runs}
        self.sources = {run.data.id: run.data for run in self.runs.values()}
        self.sources |= {p.scored_on.id: p.scored_on for p in self.plan.values() if p.scored_on}
        self.listed = {
            (name, model.id): model
            for name, planned in self.plan.items()
            for model in planned.listed
        }
        self.imported = {model.id: model for model in self.listed.values()}
        self.tables = {outputs.table: name for name, outputs in self.outputs.items()}
        self.curves = [name for name, planned in self.plan.items() if DATA_TRAIN in planned.varied]
        self.figures: dict[str, list[str]] = {}
        for name, outputs in self.outputs.items():
            self.figures.setdefault(outputs.figure, []).append(name)

    def notice_on(self, names: Iterable[str]) -> str:
        return notice([self.plan[name] for name in names], self.study.analysis)

    def targets(self) -> list[str]:
        return self.in_results(["report.html", *self.tables_and_figures])

    @cached_property
    def tables_and_figures(self) -> list[str]:
        """As paths from the results folder."""
        paths = []
        for table, name in self.tables.items():
            paths += [table + end for end in (".csv", ".tex", "_heatmap.png", "_heatmap.pdf")]
            paths += [f"{table}_comparison.csv"] if self.outputs[name].published else []
        curves = [f"experiments/{name}/learning_curve" for name in self.curves]
        for figure in [*self.figures, *curves, *(["rademacher"] if self.study.rademacher else [])]:
            paths += [f"{figure}.png", f"{figure}.pdf"]
        return paths

    def in_results(self, paths: Iterable[str]) -> list[str]:
        return [f"{self.results}/{path}" for path in paths]

    def step(
        self,
        name: str,
        settings: Lookup = _nothing,
        *,
        context: Lookup = _nothing,
        finds: tuple[str, ...] = (),
    ) -> Callable[..., Task]:
        """The param that runs `steps/<name>.py` on the rule's named inputs and outputs.

        `settings` decide the result, and `context` does not. The step `finds` some inputs by
        itself, which keeps its command short.
        """
        conda = compat.uses_conda(self.workflow)
        config = ", ".join(os.path.relpath(file) for file in compat.config_files(self.workflow))

        def task(wildcards: Wildcards, input: Any, output: Any) -> Task:
            inputs = {key: paths for key, paths in _named(input).items() if key not in finds}
            order = Order(
                settings(self, wildcards), context(self, wildcards), inputs, _named(output), config
            )
            return Task(name, order, self, self._stored_by(name, wildcards, order), conda)

        return task

    def _stored_by(self, step: str, wildcards: Wildcards, order: Order) -> Run | Source | None:
        stored: Run | Source
        if step == "train":
            stored = self.run(wildcards.run)
            place = self.store.run_file(stored.id, "model")
        elif step in ("generate", "import_data"):
            stored = self.sources[wildcards.dataset]
            place = self.store.dataset(stored.id)
        else:
            return None
        if os.path.abspath(order.made[0]) != os.path.abspath(place):
            raise InputError(
                f"{order.made[0]} would never be found again, as it is looked for at {place}. "
                "Choose the folder with the config's `results`, not with a module's prefix."
            )
        return stored

    # With `keep_runs`, no rule claims a stored file, so that not even -F can replace it.

    def datasets_to_make(self, *, imported: bool) -> str:
        sources = [source for source in self.sources.values() if bool(source.files) == imported]
        return one_of(source.id for source in sources if not self._is_kept(source))

    def runs_to_train(self) -> str:
        """Also admits an unknown id, so that `run` can say what went wrong."""
        kept = [run.id for run in self.runs.values() if self._is_kept(run)]
        return f"(?!{one_of(kept)})[0-9a-f]+"

    def _is_kept(self, stored: Run | Source) -> bool:
        keeps = self.study.keep_runs and compat.is_planner(self.workflow)
        return keeps and not self.store.why_due(stored)

    def run(self, run: str) -> Run:
        if run not in self.runs:
            raise InputError(
                f"Run {run} is not in the config. If the config was edited while this job was "
                "queued, run Snakemake again."
            )
        return self.runs[run]

    def data_to_train_on(self, wildcards: Wildcards) -> Any:
        """A current run does not wait on its data set, which may be touched, lost or made again."""
        run = self.run(wildcards.run)
        dataset = self.store.dataset(run.data.id)
        files = [dataset, *(self.store.run_file(run.id, name) for name in RUN_FILES)]
        planner = compat.is_planner(self.workflow)
        if not planner or self.store.why_due(run) or compat.is_forced(self.workflow, files):
            return dataset
        # Snakemake would rerun whatever follows a missing file, even an ancient one.
        return ancient(dataset) if Path(dataset).exists() else []

    def larger_datasets(self, wildcards: Wildcards) -> list[str]:
        """What a data set waits for, so as to take its samples from there and not solve them again.

        Only one that is due waits, and only for others that are, so no stored file is made again.
        """
        own = self.sources[wildcards.dataset]
        if not compat.is_planner(self.workflow) or not self.store.why_due(own):
            return []
        due = [one for one in self.families[own.family] if self.store.why_due(one)]
        return [self.store.dataset(one.id) for one in made_before(own, due)]

    @cached_property
    def families(self) -> dict[str, list[Source]]:
        families = defaultdict(list)
        for source in self.sources.values():
            families[source.family].append(source)
        return families

    @cached_property
    def solving(self) -> dict[str, Solving]:
        """By the id of each generated data set."""
        generated = [one for one in self.sources.values() if not one.files]
        return {one.id: Solving.of(one, self.families[one.family]) for one in generated}

    def solves_for_long(self) -> bool:
        """If so, the data sets are a cluster's jobs too."""
        return sum(one.seconds for one in self.solving.values()) > _LOGIN_NODE_SECONDS

    def cores_to_solve_on(self, wildcards: Wildcards) -> int:
        """On one machine, Snakemake lowers this to `--cores`."""
        cores = self.solving[wildcards.dataset].cores
        if not compat.uses_cluster(self.workflow):
            return cores
        return min(cores, _CLUSTER_CORES) if self.solves_for_long() else 1

    def checkpoints(self, *, scored: bool) -> str:
        return one_of(id for id, model in self.imported.items() if bool(model.dataset) == scored)

    def data_to_score_on(self, wildcards: Wildcards) -> str:
        return self.store.dataset(str(self.imported[wildcards.run].dataset))

    def model_of(self, wildcards: Wildcards) -> str:
        if wildcards.run in self.imported:
            return self.store.imported_file(wildcards.run, "model")
        return self.store.run_file(self.run(wildcards.run).id, "model")

    def if_trained(self, name: str) -> Callable[[Wildcards], Any]:
        """A run's `initial`, `outcome`, `twin` or `dataset`. A scored checkpoint's `outcome`."""

        def path(wildcards: Wildcards) -> Any:
            if wildcards.run in self.imported:
                outcome = self.store.outcome_file(self.imported[wildcards.run])
                return outcome if outcome and name == "outcome" else []
            run = self.run(wildcards.run)
            if name == "dataset":
                return self.store.dataset(run.data.id)
            return self.store.run_file(run.id, name)

        return path

    def measure_files(self, wildcards: Wildcards) -> list[str]:
        name = wildcards.experiment
        return [self.in_experiment(name, f"measures/{run}.json") for run in self.plan[name].ids]

    def correlations_of(self, wildcards: Wildcards) -> str:
        return self.in_experiment(self.tables[wildcards.table], "correlations.csv")

    def curve_files(self, names: Iterable[str]) -> list[str]:
        return self.in_experiments(names, CURVE_FILES)

    def in_experiment(self, name: str, file: str) -> str:
        return f"{self.results}/experiments/{name}/{file}"

    def in_experiments(self, names: Iterable[str], files: Iterable[str] = FILES) -> list[str]:
        """By default, all the tables that `collect` writes."""
        return [self.in_experiment(name, file) for name in names for file in files]


def _named(files: Any) -> Files:
    named: Files = {}
    for key, paths in files.items():
        if paths:
            named[key] = str(paths) if isinstance(paths, str) else [str(path) for path in paths]
    return named
