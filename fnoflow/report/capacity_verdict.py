"""Does the capacity predict the gap, and does it tell more than the settings do?"""

import math

from fnoflow.formats.statistics import Statistic, StatisticRow
from fnoflow.report.section import Section
from fnoflow.report.tables import cell_name
from fnoflow.report.wording import fixed, measure_name, p_value, with_interval

_SAME = {
    Statistic.WITHIN_DECAY: "with the same weight decay",
    Statistic.WITHIN_SETTINGS: "with the same settings",
}


def verdict(section: Section, alpha: float) -> str:
    best = section.row("capacity", Statistic.BEST_PEARSON)
    if not best.has_interval:
        return f"No verdict: the correlation has no interval ({best.note or 'too few runs'})."
    lead = section.row("capacity", Statistic.BEST_PEARSON_MINUS_BASELINE)
    rival = _rival(section, lead)

    if best.low <= 0:
        if best.high < 0:
            text = (
                "The capacity points the wrong way: a larger capacity goes with a smaller gap "
                f"(r = {fixed(best.value)} at best)."
            )
        else:
            text = (
                "These runs do not establish that a larger capacity means a larger gap: r is "
                f"{with_interval(best)} at best, and that interval holds 0."
            )
        return f"{text} As a predictor, {rival}." if rival else text

    text = f"The capacity tracks the gap (r = {fixed(best.value)} at best)"
    if rival:
        text += f", but {rival}."
    elif not lead.has_interval:
        text += ", but it could not be compared with a baseline."
    elif lead.note:
        text += f", and does so better than the baselines that are known ({lead.note})."
    else:
        text += ", and does so better than every baseline."
    tests = _tests(section)
    if tests:
        # The first test holds fixed the strongest common cause that the experiment has.
        within, _ = tests[0]
        text += " " + _link(within)
    return text


def evidence(section: Section) -> list[str]:
    found = []
    best = section.row("capacity", Statistic.BEST_PEARSON)
    lead = section.row("capacity", Statistic.BEST_PEARSON_MINUS_BASELINE)
    at_best = f"At its best cell the capacity has r = {with_interval(best)}."
    if lead.defined:
        baseline = section.row(lead.detail, Statistic.BEST_PEARSON)
        found.append(
            f"{at_best} The best baseline, {measure_name(lead.detail)}, has "
            f"|r| = {with_interval(baseline)}. The difference is {with_interval(lead)}."
        )
    elif best.has_interval:
        found.append(at_best)

    for within, p in _tests(section):
        text = (
            f"Among runs {_SAME[within.statistic]}, the best rank correlation is "
            f"{with_interval(within)}, at {cell_name(within.p, within.q)}"
        )
        text += "." if math.isnan(p) else f" (p-value of a positive link: {p_value(p)})."
        held_out = ("holdout", section.design.loss)
        again = section.row("capacity", within.statistic, within.cell, held_out)
        if again.defined and section.design.split != "holdout":
            text += f" On the held-out samples it is {fixed(again.value)}."
        found.append(text)

    initial = section.row("initial_capacity", Statistic.BEST_PEARSON_MINUS_CAPACITY)
    if best.low > 0 and initial.has_interval and initial.high >= 0:
        found.append(
            "The capacity of the untrained weights is not clearly worse: its r minus the trained "
            f"capacity's is {with_interval(initial)}."
        )
    trend = section.row("capacity", Statistic.PEARSON_TREND)
    if trend.high < 0 or trend.low > 0:
        moves = "falls" if trend.high < 0 else "rises"
        found.append(
            f"r {moves} as p = q grows: the fitted change from 1 to ∞ is {with_interval(trend)}."
        )
    return found


def _rival(section: Section, lead: StatisticRow) -> str:
    """How the best baseline fares, unless the capacity clearly beats it or there is none."""
    best = section.row(lead.detail, Statistic.BEST_PEARSON)
    signed = section.row(lead.detail, Statistic.PEARSON, best.cell)
    baseline = f"{measure_name(lead.detail)} alone (r = {fixed(signed.value)})"
    if lead.high < 0:
        return f"{baseline} does better"
    if lead.low <= 0:
        return f"{baseline} does as well, as far as these runs can tell"
    return ""


def _link(within: StatisticRow) -> str:
    among = f"among runs {_SAME[within.statistic]}"
    if within.high < 0:
        return f"The link is reversed {among}."
    if within.low > 0:
        return f"The link still holds {among}."
    return f"The link is not established {among}."


def _tests(section: Section) -> list[tuple[StatisticRow, float]]:
    """The tests that hold something fixed: each one's strongest cell and p-value."""
    tests = []
    if "weight_decay" in section.varied:
        tests.append(section.test("capacity", Statistic.WITHIN_DECAY))
    if set(section.varied) - {"weight_decay"}:
        tests.append(section.test("capacity", Statistic.WITHIN_SETTINGS))
    return [(within, p) for within, p in tests if within.defined]
