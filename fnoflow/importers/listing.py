"""What a refused file holds, so that its message shows the user what to choose from."""

from collections.abc import Mapping
from typing import Any

_MOST_LISTED = 40


def listing(arrays: Mapping[str, Any]) -> str:
    """Each array's name and `shape`, a line each, to end a message with."""
    if not arrays:
        return " no numeric arrays."
    lines = [f"\n  {name} {array.shape}" for name, array in arrays.items()]
    text = "".join(lines[:_MOST_LISTED])
    if len(lines) > _MOST_LISTED:
        text += f"\n  and {len(lines) - _MOST_LISTED} more"
    return text
