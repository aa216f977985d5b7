"""What an experiment found, in sentences.

A claim rests on an interval or a p-value, never on a bare coefficient. A claim about the best
(p, q) rests on one that allows for having picked it from the grid.
"""

from dataclasses import dataclass

import pandas as pd

from fnoflow.formats.statistics import Statistic
from fnoflow.report import capacity_verdict, curves, scaling_verdict
from fnoflow.report.section import Section
from fnoflow.report.tables import cell_name, comparison
from fnoflow.report.wording import (
    SAMPLES,
    count,
    fixed,
    listing,
    measure_name,
    number,
    percent,
    share,
    span,
)


@dataclass(frozen=True)
class Finding:
    scope: str
    verdict: str
    evidence: list[str]
    cautions: list[str]


def finding(section: Section, confidence: float) -> Finding:
    """A learning curve leads where there is one. With no verdict, the errors themselves do."""
    judge = scaling_verdict if section.design.correlate == "scaling" else capacity_verdict
    if section.defined.empty:
        reasons = "; ".join(section.undefined)
        verdict = f"No verdict: the correlation is undefined at every (p, q) ({reasons})."
        evidence = []
    else:
        verdict = judge.verdict(section, 1 - confidence)
        evidence = [_table(section), *judge.evidence(section), _paper(section)]
    decided = not verdict.startswith("No verdict")
    trend = curves.verdict(section.curves, section.design) if section.curves else ""
    if trend:
        on_capacity = [verdict, *evidence]
        if not decided:
            on_capacity = [verdict.replace("No verdict", "No verdict on the capacity")]
        evidence = [_errors(section), *on_capacity]
        verdict = f"{trend} {_reach(section)}"
    elif decided:
        evidence.append(_errors(section))
        verdict = f"{verdict} {_reach(section)}"
    else:
        verdict = f"{verdict} {_errors(section)}".strip()
    return Finding(_scope(section), verdict, list(filter(None, evidence)), _cautions(section))


def _errors(section: Section) -> str:
    """What was measured, which needs no second run."""
    design = section.design
    gaps = section.experiment.gaps
    gaps = gaps[gaps["split"] == design.split]
    named = gaps[gaps["loss"] == design.loss]
    if named.empty:
        return ""
    text = f"gap is {_range(named['gap'])}"
    if not section.evaluated:
        return f"The {text}."
    relative = _range(gaps.loc[gaps["loss"] == "relative", "split_loss"])
    unseen = SAMPLES[design.split]
    return (
        f"The relative {unseen} error is {relative}. In {design.loss} loss the {text}, with a "
        f"standard error of {_range(named['standard_error'])}."
    )


def _range(values: pd.Series) -> str:
    return span(number(values.min()), number(values.max()))


def _reach(section: Section) -> str:
    """For which samples a verdict holds."""
    if section.training_sets > 1:
        return f"That is over {section.training_sets} training sets."
    if not section.evaluated:
        return "That is for one training set and one test set."
    return (
        "That is for one training set, and another may give other models: to see, make data.seed "
        "an axis of generated data."
    )


def _scope(section: Section) -> str:
    runs = count(len(section.experiment.runs), "run")
    if not section.varied:
        return runs
    return f"{runs}, varying {listing(map(measure_name, section.varied))}"


def _table(section: Section) -> str:
    cells = section.defined
    best = cells.iloc[0]
    pair = {
        "capacity": "the capacity and the gap",
        "scaling": "the gap over the spectral norms and k_max^(D/p*)",
    }[section.design.correlate]
    values = span(fixed(cells["correlation"].min()), fixed(best["correlation"]))
    where = cell_name(best["p"], best["q"])
    if len(cells) == 1:
        return f"Pearson's r between {pair} is {values} at {where}."
    text = f"Pearson's r between {pair} is {values} over {len(cells)} cells, highest at {where}."
    measure, statistic = section.entry
    differences = section.rows(measure, Statistic(f"{statistic}_minus_best"))
    others = [row for row in differences if row.has_interval and row.cell != section.best_cell]
    if not others:
        return text
    beaten = sum(row.high < 0 for row in others)
    if not beaten:
        return f"{text} No other cell is clearly worse."
    return f"{text} That cell is clearly better than {share(beaten, len(others), 'other cell')}."


def _paper(section: Section) -> str:
    if section.published is None:
        return ""
    both = comparison(section.correlations, section.published).dropna()
    if both.empty:
        return ""
    published = span(fixed(both["published"].min()), fixed(both["published"].max()))
    peak = both.loc[both["published"].idxmax()]
    text = (
        f"In the same cells, the paper's Table {section.published} has {published}, highest at "
        f"{cell_name(peak['p'], peak['q'])}. The mean absolute difference is "
        f"{fixed(both['difference'].abs().mean())}"
    )
    opposite = int((both["ours"] * both["published"] < 0).sum())
    if opposite:
        text += f", and the sign differs in {count(opposite, 'cell')}"
    return text + "."


def _cautions(section: Section) -> list[str]:
    runs = section.experiment.runs
    diverged = len(section.experiment.diverged)
    cautions = section.experiment.cautions
    if section.evaluated and "name" in runs:
        cautions.append(
            "The gaps assume that the checkpoints were trained on the data's train split, and the "
            "certificates that they never saw the rest. The files cannot show that."
        )
    if diverged:
        total = len(runs) + diverged
        cautions.append(f"Diverged, and left out of every number: {diverged:,} of {total:,} runs.")
    if section.design.repeats:
        cautions.append(
            f"Left out, as the same model as another: {count(section.design.repeats, 'run')}. A "
            "setting that is varied has no effect, or a checkpoint is listed twice."
        )
    if section.undefined and not section.defined.empty:
        cells = len(section.correlations)
        empty = share(cells - len(section.defined), cells, "cell")
        cautions.append(f"r is undefined in {empty} ({'; '.join(section.undefined)}).")

    noisy = section.row("gap", Statistic.SHARE_WITHIN_NOISE).value
    mean = section.row("gap", Statistic.MEAN_GAP)
    error = section.row("gap", Statistic.STANDARD_ERROR)
    if noisy > 0.5:
        cautions.append(
            f"The gap is within its own noise in {percent(noisy)} of the runs: it averages "
            f"{number(mean.value)}, with a standard error of {number(error.value)}."
        )
    between = section.row("gap", Statistic.NOISE_SHARE).value
    if between > 0.5:
        cautions.append(
            f"About {percent(round(between, 2))} of the gap's variance between runs is "
            "sampling noise, which no measure can predict."
        )
    if mean.value < 0:
        cautions.append(
            f"The mean gap is negative ({number(mean.value)}): the models did worse on their "
            "training samples than on new ones."
        )
    if mean.defined and not error.defined:
        cautions.append("The gaps have no standard error, so they may be within their own noise.")

    failed = int((runs["test_relative_error"] >= 1).sum()) if "test_relative_error" in runs else 0
    if failed:
        cautions.append(
            f"The relative test error is 1 or more, no better than predicting zero, in "
            f"{share(failed, len(runs), 'run')}."
        )
    partial = int((runs["left_out"] > 0).sum()) if "left_out" in runs else 0
    if partial:
        cautions.append(
            f"The measures leave out tensors that the theory does not cover in "
            f"{share(partial, len(runs), 'checkpoint')}. fnoflow inspect lists them."
        )
    return cautions
