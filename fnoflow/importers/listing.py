"""What a refused file holds, so that its message shows the user what to choose from."""

from collections.abc import Mapping
from typing import Any

_MOST_LISTED = 40


def listing(arrays: Mapping[str, Any]) -> str:
    """Each array's name and `shape`, or the text in its place, a line each, to end a message."""
    if not arrays:
        return " no numeric arrays."
    lines = [f"\n  {name} {getattr(array, 'shape', array)}" for name, array in arrays.items()]
    text = "".join(lines[:_MOST_LISTED])
    if len(lines) > _MOST_LISTED:
        text += f"\n  and {len(lines) - _MOST_LISTED} more"
    return text
