"""Which part of a user's file becomes the data set. Each field is a flag and a config key."""

import re
from dataclasses import dataclass

from fnoflow.errors import InputError

AXES = ("sample", "channel", "time", "x", "y")
_FRAMES = re.compile(r"(-?[0-9]{1,9})(?:\.\.(-?[0-9]{1,9}))?")


@dataclass(frozen=True)
class Selection:
    """A list may be given as one, or as text with commas; it is kept as text, in one spelling."""

    input: str | list[str] | None = None  # variables; several become channels
    target: str | list[str] | None = None
    axes: str | list[str] | None = None  # a variable with fewer lacks time, then channel
    target_axes: str | list[str] | None = None  # where the target's differ from `axes`
    input_frames: int | str | list[int] | None = None  # 0, -1 or 0..9; several become channels
    target_frames: int | str | list[int] | None = None
    subsample: int = 1  # keep every n-th point of each space axis
    drop_endpoint: bool = False  # the last point repeats the first
    samples: int | None = None  # use only the file's first samples
    train: int | float | None = None  # a count, or a fraction below 1; by default all the rest
    test: int | float | None = None  # by default a fifth, or the whole of `test_file`
    holdout: int | float | None = None
    test_file: str | None = None

    def __post_init__(self) -> None:
        for key in ("input", "target", "axes", "target_axes", "input_frames", "target_frames"):
            if (value := getattr(self, key)) is not None:
                object.__setattr__(self, key, _as_text(key, value))
        for key in ("subsample", "samples"):
            value = getattr(self, key)
            if not (type(value) is int and value >= 1) and (key, value) != ("samples", None):
                raise InputError(f"{flag(key)} is {value!r}. Give a whole number of at least 1.")
        for key, least in (("train", 1), ("test", 1), ("holdout", 0)):
            value = getattr(self, key)
            count = type(value) is int and value >= least
            if not (value is None or count or (type(value) is float and 0 < value < 1)):
                raise InputError(
                    f"{flag(key)} is {value!r}. Give a count of samples, such as 200, "
                    "or a fraction between 0 and 1, such as 0.2."
                )

    def items(self, key: str) -> tuple[str, ...]:
        """The entries of a list field; none if it was not given."""
        value = getattr(self, key)
        return () if value is None else tuple(value.split(","))

    def frames(self, key: str, count: int) -> tuple[int, ...]:
        """The frames that field `key` picks out of `count`. Negative ones count from the end."""
        chosen: list[int] = []
        for item in self.items(key):
            ends = [int(end) for end in item.split("..")]
            first, last = (end + count if end < 0 else end for end in (ends[0], ends[-1]))
            if not 0 <= first <= last < count:
                raise InputError(
                    f"{flag(key)} is {getattr(self, key)}, but the frames run from 0 to "
                    f"{count - 1}. Name frames among these, a range's earlier end first."
                )
            chosen += range(first, last + 1)
        return tuple(chosen)


def flag(key: str) -> str:
    """A field as the command spells it."""
    return "--" + key.replace("_", "-")


def _as_text(key: str, value: object) -> str:
    parts = value if isinstance(value, list | tuple) else str(value).split(",")
    items = [str(part).strip() for part in parts]
    if key.endswith("axes"):
        items = [item.lower() for item in items]
        valid = len(set(items)) == len(items) and {"sample", "x"} <= set(items) <= set(AXES)
        fix = (
            f"Name each axis once, out of {', '.join(AXES)}; sample and x must be among them, "
            "as in sample,time,x."
        )
    elif key.endswith("frames"):
        valid = all(_FRAMES.fullmatch(item) for item in items)
        fix = "Give a frame (0, or -1 for the last), a list (0,5) or a range with both ends (0..9)."
    else:
        valid, fix = all(items), "Give a variable's name, or several with commas between."
    if not (items and valid):
        raise InputError(f"{flag(key)} is {value!r}. {fix}")
    return ",".join(items)
