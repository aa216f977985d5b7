"""Does the gap over the spectral norms grow as k_max^(D/p*), or would anything give that table?

The divisor itself depends on k_max, so a high r can come with no help from the gap or from
training. And r cannot tell one rising power of k_max from another: only the fitted exponent can.
"""

import math
from collections import Counter

from fnoflow.formats.statistics import Statistic
from fnoflow.report.section import Section
from fnoflow.report.wording import count, fixed, listing, p_value, share, with_interval

_CONTROLS = {
    Statistic.TABLE_CONSTANT_GAP: "with a constant gap",
    Statistic.TABLE_SHUFFLED_GAP: "with shuffled gaps",
    Statistic.TABLE_INITIAL_NORMS: "with the untrained norms as divisor",
    Statistic.TABLE_RAW_GAP: "with no divisor",
}


def verdict(section: Section, alpha: float) -> str:
    cells = [row for row in section.rows("scaling", Statistic.TABLE) if row.has_interval]
    if not cells:
        note = section.row("scaling", Statistic.TABLE, section.best_cell).note
        return f"No verdict: the correlation has no interval ({note or 'too few runs'})."
    rising = sum(row.low > 0 for row in cells)
    falling = sum(row.high < 0 for row in cells)
    if not rising:
        text = "These runs do not establish that the gap over the norms rises with k_max^(D/p*)."
        if falling:
            text += f" It falls in {share(falling, len(cells), 'cell')}."
        return f"{text} {_exponents(section)}".strip()

    text = "The gap over the spectral norms rises with k_max^(D/p*) in "
    text += share(rising, len(cells), "cell")
    if falling:
        text += f" and falls in {falling}"
    shuffled = section.row("scaling", Statistic.TABLE_SHUFFLED_P, section.best_cell).value
    trained = section.row("scaling", Statistic.TABLE_MINUS_INITIAL_NORMS, section.best_cell)
    if shuffled >= alpha:
        text += ", but it does not clearly beat shuffled gaps, so it is no evidence about the gap."
    elif trained.low <= 0:
        text += ", but trained norms do not clearly do better than untrained ones."
    elif shuffled < alpha and trained.low > 0:
        text += ". In the best cell, neither shuffled gaps nor untrained norms do as well."
    else:
        text += ", but not every control could be computed."
    return f"{text} {_exponents(section)}".strip()


def evidence(section: Section) -> list[str]:
    cell = section.best_cell
    found = []
    controls = {how: section.row("scaling", name, cell) for name, how in _CONTROLS.items()}
    values = [f"{fixed(row.value)} {how}" for how, row in controls.items() if row.defined]
    if values:
        text = f"In the best cell, r becomes {listing(values)}."
        shuffled = section.p_value("scaling", Statistic.TABLE_SHUFFLED_P, cell)
        if not math.isnan(shuffled):
            text += (
                f" The p-value against shuffled gaps is {p_value(shuffled)}, corrected for "
                "the choice of cell."
            )
        found.append(text)
    fitted = section.row("scaling", Statistic.EXPONENT, cell)
    if fitted.defined:
        predicted = fixed(section.row("scaling", Statistic.PREDICTED_EXPONENT, cell).value)
        text = (
            f"The fitted exponent of k_max there is {with_interval(fitted)}, "
            f"where D/p* is {predicted}."
        )
        raw = section.row("scaling", Statistic.GAP_EXPONENT)
        if raw.defined:
            text += f" That of the gap itself is {with_interval(raw)}."
        found.append(text)
    return found


def _exponents(section: Section) -> str:
    outcomes = exponents([section], "the predicted D/p*", "cell")
    return outcomes and f"The fitted exponent {outcomes}."


def exponents(sections: list[Section], prediction: str, cell: str) -> str:
    """In how many cells the fitted exponent agrees with D/p*, the commonest outcome first."""
    outcomes: Counter[str] = Counter()
    fits = [(one, row) for one in sections for row in one.rows("scaling", Statistic.EXPONENT)]
    for section, fitted in fits:
        predicted = section.row("scaling", Statistic.PREDICTED_EXPONENT, fitted.cell)
        if not (fitted.has_interval and predicted.defined):
            continue
        if fitted.high < predicted.value:
            outcomes["is below"] += 1
        elif fitted.low > predicted.value:
            outcomes["is above"] += 1
        elif math.isinf(fitted.high - fitted.low):
            outcomes["is too uncertain to compare with"] += 1
        else:
            outcomes["cannot be told from"] += 1
    if not outcomes:
        return ""
    (first, most), *rest = outcomes.most_common()
    parts = [f"{first} {prediction} in {share(most, outcomes.total(), cell)}"]
    parts += [f"{outcome} it in {count(cells, cell)}" for outcome, cells in rest]
    return listing(parts)
