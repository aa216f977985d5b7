"""How often intervals hold on real models when all the data is drawn anew.

It prints a table of docs/statistics.md:  PYTHONPATH=tests python tests/stats/redrawn.py

A study takes one or a few of the draws, and the other draws stand in for the truth. Their own
noise then counts as misses, so the shares err on the low side.
"""

from dataclasses import replace
from itertools import chain, product

import numpy as np
import pandas as pd

import fnoflow
import made_up
from fnoflow.equations.burgers import Burgers
from fnoflow.equations.sampling import generate
from fnoflow.formats.experiment import Design
from fnoflow.stats.curves import learning_curves
from fnoflow.stats.summary import statistics

DRAWS = 30
CELLS = [(1.0, 1.0), (2.0, 2.0), (np.inf, np.inf)]
COMMON = {"width": 16, "depth": 2, "epochs": 30, "learning_rate": 0.01}
SWEEP = [
    {"data.train": 200, "weight_decay": decay, "modes": modes, "seed": seed}
    for seed, (decay, modes) in enumerate(product([0, 0.02, 0.04, 0.08], [6, 10, 16, 24]))
]
CURVE = [{"data.train": m, "weight_decay": 0, "modes": 16, "seed": 0} for m in (40, 80, 160, 320)]


def train(runs, draw):
    """For each run: its settings, its capacities, each sample's squared error, and the splits."""
    most = max(run["data.train"] for run in runs)
    data = generate(Burgers(points=64, train=most, test=200, holdout=0, seed=draw), {})
    trained = []
    for run in runs:
        kept = (data.split != "train") | (np.arange(len(data.a)) < run["data.train"])
        own = type(data)(data.a[kept], data.u[kept], data.split[kept])
        settings = {key: value for key, value in run.items() if key != "data.train"}
        model = fnoflow.train(own, **COMMON, **settings)
        squared = ((model(data.a).detach().numpy() - data.u) ** 2).sum(axis=(1, 2))
        capacities = [fnoflow.capacity(model, p, q) for p, q in CELLS]
        losses = np.where(kept, squared, np.nan)
        trained.append((run | {"data.seed": draw}, capacities, losses, data.split))
    return trained


def study(draws, varied):
    settings, capacities, losses, splits = zip(*chain(*draws), strict=True)
    measures = {"capacity": dict(zip(CELLS, np.transpose(capacities), strict=True))}
    design = Design("redrawn", "capacity", [], [], varied)
    losses = np.array(losses, dtype=float)
    found = made_up.from_losses(design, pd.DataFrame(settings), losses, splits[0], measures)
    return replace(found, gaps=found.gaps.query("loss == 'squared'"))


def of_sweep(draws, *, given_training_set=False):
    found = study(draws, ["modes", "weight_decay"])
    if given_training_set:
        found = replace(found, samples=found.samples.isel(sample=found.samples["split"] != "train"))
    table = statistics(found, resamples=500, permutations=0).query("measure in ['capacity', 'gap']")
    table = table.query("statistic in ['mean_gap', 'pearson', 'kendall', 'within_decay']")
    return table.reset_index(drop=True)


def of_curve(draws):
    points, powers = learning_curves(study(draws, ["data.train"]), 0.95)
    table = pd.concat([points.assign(what="at each m"), powers.assign(what="power")])
    table = table.query("split == 'test'").reset_index(drop=True)
    return table.assign(statistic=table["quantity"] + ", " + table["what"])


def coverage(analyse, draws, size):
    """The percentage of intervals that hold, by statistic, in studies of `size` draws in a row."""
    ring = [[draws[(i + j) % len(draws)] for j in range(size)] for i in range(len(draws))]
    tables = list(map(analyse, ring))
    hits = []
    for i, table in enumerate(tables):
        apart = [tables[(i + j) % len(tables)] for j in range(size, len(tables) - size + 1)]
        truth = pd.concat([other["value"] for other in apart], axis=1).mean(axis=1)
        held = (table["low"] <= truth) & (truth <= table["high"])
        hits.append(held[table["low"].notna()].groupby(table["statistic"]).mean())
    return 100 * pd.concat(hits, axis=1).mean(axis=1)


def show(sweeps, curves):
    given = coverage(lambda draws: of_sweep(draws, given_training_set=True), sweeps, 1)
    columns = {"1 set, taken as given": given}
    for size in (1, 3, 5):
        parts = [coverage(of_sweep, sweeps, size), coverage(of_curve, curves, size)]
        columns[f"{size} sets"] = pd.concat(parts)
    print(pd.DataFrame(columns).round().to_string())


if __name__ == "__main__":
    show(*([train(runs, draw) for draw in range(DRAWS)] for runs in (SWEEP, CURVE)))
