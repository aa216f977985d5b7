"""A config with its plan: all that the rules ask about."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from fnoflow.errors import InputError, wrong
from fnoflow.formats.experiment import DATA_TRAIN
from fnoflow.study.config import read_study
from fnoflow.study.costs import Solving
from fnoflow.study.numerics import FIRST, name_of
from fnoflow.study.outputs import notice, outputs_of
from fnoflow.study.plan import ExperimentPlan, plan_study
from fnoflow.study.runs import Run, Source, made_before
from fnoflow.study.stored import Store


class Study:
    def __init__(self, given: dict[str, Any]) -> None:
        self.config = read_study(given)
        self.results = self.config.results
        self.store = Store(self.results)
        self.experiments = plan_study(self.config, self.store)
        # For each value of keep_runs, the runs that it would spare from being trained.
        self.spared = self._spared()
        if self.config.keep_runs:
            self.store = self.store.keeping(self._kept())
            self.experiments = plan_study(self.config, self.store)

        plans = self.experiments.values()
        self.runs = {run.id: run for plan in plans for run in plan.runs}
        self.listed = {
            (name, model.id): model
            for name, plan in self.experiments.items()
            for model in plan.listed
        }
        self.checkpoints = {model.id: model for model in self.listed.values()}
        self.datasets = {run.data.id: run.data for run in self.runs.values()}
        self.datasets |= {plan.scored_on.id: plan.scored_on for plan in plans if plan.scored_on}
        with_twins = self.runs.values() if self.config.analysis.twin else []
        self.twins_to_train = [run for run in with_twins if not self.store.has_twin(run.place)]

        self.outputs = outputs_of(self.experiments)
        self.tables = {outputs.table: name for name, outputs in self.outputs.items()}
        self.curves = [name for name, plan in self.experiments.items() if DATA_TRAIN in plan.varied]
        self.figures: dict[str, list[str]] = {}
        for name, outputs in self.outputs.items():
            self.figures.setdefault(outputs.figure, []).append(name)

    def _spared(self) -> dict[tuple[str, ...], set[str]]:
        runs = _runs_in(self.experiments)
        if all(run.place.stored for run in runs):
            return {}
        spared = {}
        for keep in sorted(self.store.other_code - {run.stamps for run in runs}):
            others = _runs_in(plan_study(self.config, self.store.keeping(keep)))
            pairs = zip(runs, others, strict=True)
            stored = {run.id for run, other in pairs if other.place.stored and other.stamps == keep}
            spared[keep] = stored - {run.id for run in runs if run.place.stored}
        return {keep: ids for keep, ids in spared.items() if ids}

    def _kept(self) -> list[str]:
        """`keep_runs: true` stands for the other code's stamps, if that leaves no choice."""
        named = self.config.keep_runs
        if not isinstance(named, bool):
            named = tuple(map(name_of, named))
            known = {FIRST, *(code for keep in self.store.other_code for code in keep)}
            for code in sorted(set(named) - known):
                fix = f"No stored run has that stamp. Give some of: {', '.join(sorted(known))}."
                raise wrong("keep_runs", code, fix)
            return list(named)
        ids = [id for ids in self.spared.values() for id in ids]
        if len(set(ids)) < len(ids):
            choices = " or ".join(repr(",".join(keep)) for keep in self.spared)
            raise wrong("keep_runs", True, f"Some runs are stored more than once. Give {choices}.")
        return sorted({code for keep in self.spared for code in keep})

    def run(self, id: str) -> Run:
        if id not in self.runs:
            raise InputError(
                f"Run {id} is not in this study. If the config or the code was edited while this "
                "job was queued, run Snakemake again."
            )
        return self.runs[id]

    def notice_on(self, names: Iterable[str]) -> str:
        return notice([self.experiments[name] for name in names], self.config.analysis)

    def larger_datasets(self, id: str) -> list[str]:
        """Those that a data set waits for, to take its samples from and not solve them again."""
        own = self.datasets[id]
        return [one.id for one in made_before(own, self._families[own.family])]

    @cached_property
    def solving(self) -> dict[str, Solving]:
        """By the id of each generated data set."""
        generated = [one for one in self.datasets.values() if not one.files]
        return {one.id: Solving.of(one, self._families[one.family]) for one in generated}

    @cached_property
    def _families(self) -> dict[str, list[Source]]:
        families = defaultdict(list)
        for source in self.datasets.values():
            families[source.family].append(source)
        return families


def _runs_in(experiments: dict[str, ExperimentPlan]) -> list[Run]:
    return [run for plan in experiments.values() for run in plan.runs]
