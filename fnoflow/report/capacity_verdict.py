"""Does the capacity predict the gap, and does it tell more than the settings do?"""

import math

from fnoflow.report.section import Estimate, Section
from fnoflow.report.tables import cell_name
from fnoflow.report.wording import fixed, measure_name, p_value

_SAME = {
    "within_decay": "with the same weight decay",
    "within_settings": "with the same settings",
}


def verdict(section: Section, alpha: float) -> str:
    best = section.estimate("capacity", "best_pearson")
    if not best.has_interval:
        return f"No verdict: the correlation has no interval ({best.note or 'too few runs'})."
    lead = section.estimate("capacity", "best_pearson_minus_baseline")
    signed = fixed(section.estimate(lead.detail, "pearson").value)
    baseline = f"{measure_name(lead.detail)} alone (r = {signed})"
    rival = ""
    if lead.high < 0:
        rival = f"{baseline} does better"
    elif lead.low <= 0:
        rival = f"{baseline} does as well, as far as these runs can tell"

    if best.low <= 0:
        text = (
            "These runs do not establish that a larger capacity means a larger gap: r is "
            f"{best} at best, and that interval holds 0."
        )
        if best.high < 0:
            text = (
                "The capacity points the wrong way: a larger capacity goes with a smaller gap "
                f"(r = {fixed(best.value)} at best)."
            )
        return text + (f" As a predictor, {rival}." if rival else "")

    text = f"The capacity tracks the gap (r = {fixed(best.value)} at best)"
    if rival:
        text += f", but {rival}."
    elif not lead.has_interval:
        text += ", but it could not be compared with a baseline."
    elif lead.note:
        text += f", and does so better than the baselines that are known ({lead.note})."
    else:
        text += ", and does so better than every baseline."
    # The first test holds fixed the strongest common cause that the experiment has.
    for statistic, within, p in _tests(section)[:1]:
        text += " " + _link(f"among runs {_SAME[statistic]}", within, significant=p <= alpha)
    return text


def _link(among: str, within: Estimate, *, significant: bool) -> str:
    """The p-value takes the unseen samples as given. Only the interval allows for other ones."""
    if within.high < 0:
        return f"The link is reversed {among}."
    if not significant or within.low <= 0:
        return f"The link is not established {among}."
    return f"The link still holds {among}{'' if within.has_interval else ', on these samples'}."


def evidence(section: Section) -> list[str]:
    found = []
    best = section.estimate("capacity", "best_pearson")
    lead = section.estimate("capacity", "best_pearson_minus_baseline")
    if lead.defined:
        baseline = section.estimate(lead.detail, "best_pearson")
        found.append(
            f"At its best cell the capacity has r = {best}. The best baseline, "
            f"{measure_name(lead.detail)}, has |r| = {baseline}. The difference is {lead}."
        )
    elif best.has_interval:
        found.append(f"At its best cell the capacity has r = {best}.")

    for statistic, within, p in _tests(section):
        text = (
            f"Among runs {_SAME[statistic]}, the best rank correlation is {within}, "
            f"at {cell_name(within.p, within.q)} (permutation p-value {p_value(p)} "
            "on these samples, corrected for the choice of cell)."
        )
        held_out = ("holdout", section.design.loss)
        again = section.estimate("capacity", statistic, within.cell, held_out)
        if again.defined and section.design.split != "holdout":
            text += f" On the held-out samples it is {fixed(again.value)}."
        found.append(text)

    initial = section.estimate("initial_capacity", "best_pearson_minus_capacity")
    if best.low > 0 and initial.has_interval and initial.high >= 0:
        found.append(
            f"The capacity of the untrained weights is not clearly worse: its r minus the trained "
            f"capacity's is {initial}."
        )
    trend = section.estimate("capacity", "pearson_trend")
    if trend.high < 0 or trend.low > 0:
        found.append(
            f"r {'falls' if trend.high < 0 else 'rises'} as p = q grows: the fitted change from 1 "
            f"to ∞ is {trend}."
        )
    return found


def _tests(section: Section) -> list[tuple[str, Estimate, float]]:
    """The permutation tests that hold something fixed: name, strongest cell, p-value."""
    applies = {
        "within_decay": "weight_decay" in section.varied,
        "within_settings": bool(set(section.varied) - {"weight_decay"}),
    }
    tests = [(name, *section.test("capacity", name)) for name in applies if applies[name]]
    return [(name, within, p) for name, within, p in tests if within.defined and not math.isnan(p)]
