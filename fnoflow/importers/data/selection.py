"""Which part of a user's file becomes the data set. Each setting is a flag and a config key."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from fnoflow.declarations import FLAGS, Settings, label, setting
from fnoflow.errors import InputError
from fnoflow.values import FILE, SWITCH, Kind, number, optional, require, whole

AXES = ("sample", "channel", "time", "x", "y")
FILES = ("test_file", "target_file", "test_target_file")


def _comma_list(valid: Callable[[list[str]], bool], wanted: str, metavar: str) -> Kind:
    """A list may be given as one, or as text with commas. It is kept as text, in one spelling."""

    def parse(value: Any) -> str:
        parts = value if isinstance(value, list | tuple) else str(value).split(",")
        items = [str(part).strip() for part in parts]
        if metavar == "ORDER":
            items = [item.lower() for item in items]
        require(items and valid(items))
        return ",".join(items)

    return optional(Kind(parse, wanted, metavar))


def _are_axes(items: list[str]) -> bool:
    return len(set(items)) == len(items) and {"sample", "x"} <= set(items) <= set(AXES)


def _are_frames(items: list[str]) -> bool:
    return all(re.fullmatch(r"-?[0-9]{1,9}(\.\.-?[0-9]{1,9})?", item) for item in items)


def _share(least: int) -> Kind:
    def parse(value: Any) -> int | float:
        share = number(value)
        # 1.0 could be one sample, or all of them.
        require(str(value) != "1.0")
        return share if 0 < share < 1 else whole(least).parse(value)

    return optional(Kind(parse, "a count of samples, such as 200, or a fraction below 1", "N"))


# A 1 stays a 1, as that is how the ids of stored data sets spell it.
_SWITCH = replace(SWITCH, parse=lambda value: value if value == 1 else SWITCH.parse(value))
_NAMES = _comma_list(all, "a variable's name, or several with commas between", "NAMES")
_ORDER = _comma_list(
    _are_axes, f"sample, x and any others of {', '.join(AXES)}, each once", "ORDER"
)
_ORDER = replace(_ORDER, hint="; 3-D grids are not read")
_FRAMES = _comma_list(_are_frames, "a frame (0, or -1), a list (0,5) or a range (0..9)", "FRAMES")


@dataclass(frozen=True)
class Selection(Settings):
    input: str | None = setting(None, _NAMES, "The input. Several variables become channels.")
    target: str | None = setting(None, _NAMES, "The target, likewise.")
    axes: str | None = setting(None, _ORDER, "The order of the axes in the file.")
    target_axes: str | None = setting(None, _ORDER, "The target's order, where it differs.")
    input_frames: str | None = setting(None, _FRAMES, "By default the first frame.")
    target_frames: str | None = setting(None, _FRAMES, "By default the last frame.")
    subsample: int = setting(1, whole(1), "Keep every N-th point of each space axis.")
    drop_endpoint: bool = setting(
        False, _SWITCH, "Drop each axis's last point, where it repeats the first."
    )
    samples: int | None = setting(None, optional(whole(1)), "Use only the first N samples.")
    train: int | float | None = setting(
        None, _share(0), "From the front; by default the rest. With 0, the data is for scoring."
    )
    test: int | float | None = setting(None, _share(1), "From the end; by default a fifth.")
    holdout: int | float | None = setting(
        None, _share(0), "From just before the test set; by default none."
    )
    test_file: str | None = setting(None, optional(FILE), "Take the test set from this file.")
    target_file: str | None = setting(None, optional(FILE), "Take the targets from this file.")
    test_target_file: str | None = setting(None, optional(FILE), "Likewise for the test file.")

    @property
    def files(self) -> dict[str, str]:
        """The other files that it names, by key."""
        return {key: getattr(self, key) for key in FILES if getattr(self, key)}

    def items(self, key: str) -> tuple[str, ...]:
        """The entries of a list field; none if it was not given."""
        value = getattr(self, key)
        return () if value is None else tuple(value.split(","))

    def frames(self, key: str, count: int) -> tuple[int, ...]:
        """The frames that field `key` picks out of `count`. Negative ones count from the end."""
        chosen: list[int] = []
        for item in self.items(key):
            ends = [int(end) for end in item.split("..")]
            ends = [end + count if end < 0 else end for end in ends]
            first = ends[0]
            last = ends[-1]
            if not 0 <= first <= last < count:
                raise InputError(
                    f"{flag(key)} is {getattr(self, key)}, but the frames run from 0 to "
                    f"{count - 1}. Name frames among these, a range's earlier end first."
                )
            chosen += range(first, last + 1)
        return tuple(chosen)


def flag(key: str) -> str:
    """A field as the command spells it."""
    return label(FLAGS, key)
