"""The whole study in a few sentences, each of which explains its own terms.

Like an experiment's verdict, a claim rests on an interval and never on a bare coefficient.
"""

import pandas as pd

from fnoflow.formats.curves import Labels
from fnoflow.formats.statistics import Statistic
from fnoflow.report import estimates, runs, scaling_verdict
from fnoflow.report.section import Section
from fnoflow.report.wording import count, fixed, listing, measure_name, number, percent, share, span


def sentences(sections: list[Section]) -> list[str]:
    parts = (_errors, _samples, _capacity, _modes, _estimate)
    return list(filter(None, (part(sections) for part in parts)))


def _errors(sections: list[Section]) -> str:
    converged = {run for one in sections for run in one.experiment.runs["run"]}
    diverged = {run for one in sections for run in one.experiment.diverged["run"]}
    text = f"The study has {count(len(converged), 'model')}"
    if diverged:
        text += f", besides {len(diverged):,} whose training diverged"
    scored = [runs.errors(one)["split_loss"] for one in sections if one.evaluated]
    if scored:
        errors = pd.concat(scored)
        ends = span(number(errors.min()), number(errors.max()))
        text += f". The mean relative error on unseen samples is {ends}"
    return f"{text}. A model's *gap* is its loss on unseen samples minus that on its training set."


def _samples(sections: list[Section]) -> str:
    powers = [
        one.curves.of(Labels("gap", one.design.split, one.design.loss)).powers
        for one in sections
        if one.curves
    ]
    if not any(map(len, powers)):
        return ""
    fitted = pd.concat(powers)
    falling = fitted.loc[fitted["high"] < 0, "value"]
    if falling.empty:
        return "These runs do not establish that more training samples lower the gap."
    where = share(len(falling), len(fitted), "learning curve")
    power = span(fixed(falling.min()), fixed(falling.max()))
    return (
        f"More training samples clearly lower the gap in {where}, as their number to the power "
        f"{power}."
    )


def _capacity(sections: list[Section]) -> str:
    asked = [one for one in sections if one.design.correlate == "capacity"]
    judged = [one for one in asked if one.row("capacity", Statistic.BEST_PEARSON).has_interval]
    capacity = "the *capacity*, a product of norms of the weights,"
    if not judged:
        return f"These runs cannot tell whether {capacity} predicts the gap." if asked else ""
    bests = [one.row("capacity", Statistic.BEST_PEARSON) for one in judged]
    rising = [best.value for best in bests if best.low > 0]
    if not rising:
        return f"No experiment establishes that {capacity} rises with the gap."
    where = share(len(rising), len(judged), "experiment")
    r = span(fixed(min(rising)), fixed(max(rising)))
    text = f"In {where} on it, {capacity} clearly rises with the gap (correlation {r})."
    leads = [one.row("capacity", Statistic.BEST_PEARSON_MINUS_BASELINE) for one in judged]
    leads = [lead for lead in leads if lead.has_interval]
    if not leads:
        return text
    ahead = sum(lead.low > 0 for lead in leads)
    rivals = listing(dict.fromkeys(measure_name(lead.detail) for lead in leads))
    baseline = f"the best *baseline*, a plain number that needs no theory (here {rivals})"
    if not ahead:
        return f"{text} But it does not clearly beat {baseline}."
    return f"{text} In {share(ahead, len(leads), 'experiment')} it clearly beats {baseline}."


def _modes(sections: list[Section]) -> str:
    outcomes = scaling_verdict.exponents(sections, "the predicted one", "choice")
    if not outcomes:
        return ""
    return (
        "For each choice of norm, the theory predicts a power with which the gap grows as more "
        f"Fourier modes are kept. The fitted power {outcomes}."
    )


def _estimate(sections: list[Section]) -> str:
    tables = [estimates.leading(one.experiment) for one in sections]
    if not any(map(len, tables)):
        return ""
    misses = estimates.misses(pd.concat(tables).drop_duplicates("run"))
    return (
        "An *estimate* from the training samples alone gives the unseen loss to within "
        f"{percent(misses.median())} for the median model, and {percent(misses.max())} at worst."
    )
