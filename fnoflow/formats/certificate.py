"""A row of certificates.csv, and how it reads. docs/results.md has the columns."""

import math
from collections.abc import Mapping
from typing import Any

Certificate = dict[str, Any]
CLOSE = 2  # a certificate is close if it is at most this many times the measured mean


def claim(row: Mapping[str, Any]) -> str:
    """What a certificate is an upper bound on, as the subject of a sentence."""
    if row["certificate"] == "tolerance":
        return f"the relative error of {100 * row['level']:g}% of new inputs"
    if row["certificate"] == "gap":
        return f"the gap in squared loss (clipped at {row['level']:.3g})"
    return f"the mean relative error (capped at {row['level']:.3g})"


def floor_note(row: Mapping[str, Any]) -> str:
    """Why a certificate on a mean is far above the measured mean, and the cure; or nothing."""
    if not row["certificate"].startswith("mean") or row["value"] <= CLOSE * row["measured"]:
        return ""
    note = (
        f"From {int(row['samples']):,} samples, even a model with no error would be certified "
        f"only to {row['floor']:.2g}, since a rare input with an error at the cap of "
        f"{row['level']:.3g} may have been missed. That floor is in proportion to the cap, and "
        "falls as 1 / samples."
    )
    if not math.isfinite(row["samples_needed"]):
        return note
    return (
        f"{note} About {int(row['samples_needed']):,} samples like these would certify twice the "
        "measured mean."
    )
