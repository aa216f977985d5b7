"""Single config values, read as the user meant them.

YAML leaves `1e-3` and `inf` as text, and `--config` leaves everything as text.
"""

import math
import re
from os.path import expanduser
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainValidator

from fnoflow.formats.settings import Kernel

_NOTHING = ("none", "null", "~", "")


def number(value: Any) -> float:
    """The number that `value` spells, `.inf` and `2pi` included, or NaN."""
    text = str(value).strip().lower()
    if multiple := re.fullmatch(r"(\d+\.?\d*)?\s*\*?\s*pi", text):
        return float(multiple[1] or 1) * math.pi
    try:
        return float(text.replace(".inf", "inf").replace("∞", "inf")) + 0.0  # never -0.0
    except ValueError:
        return math.nan


def is_nothing(value: Any) -> bool:
    return str(value).lower() in _NOTHING


def _whole(value: Any, low: int, high: int) -> int:
    parsed = number(value)
    if not (low <= parsed <= high and parsed.is_integer()):
        raise ValueError(f"Give a whole number from {low:,} to {high:,}.")
    return int(parsed)


def whole(low: int, high: int) -> BeforeValidator:
    return BeforeValidator(lambda value: _whole(value, low, high))


def real(low: float, high: float) -> BeforeValidator:
    def parse(value: Any) -> float:
        if not low <= (parsed := number(value)) <= high:
            raise ValueError(f"Give a number from {low:g} to {high:g}, with a point for decimals.")
        return parsed

    return BeforeValidator(parse)


def _kernel(value: Any) -> Kernel:
    if is_nothing(value) or number(value) == 0:
        return "none"
    if str(value).lower() == "dense":
        return "dense"
    if number(value) not in range(1, 256, 2):
        raise ValueError("Give an odd size from 1 to 255, none for no convolution, or dense.")
    return int(number(value))


def _modes(value: Any) -> tuple[int, ...]:
    parts = value if isinstance(value, list | tuple) else re.split("[x,]", str(value).lower())
    if len(parts) not in (1, 2):
        raise ValueError("Give one number, or two for a 2-D grid.")
    return tuple(_whole(part, 1, 32_769) for part in parts)


def listed(value: Any) -> list[Any]:
    """A lone value stands for a list of one."""
    values = list(value) if isinstance(value, list | tuple) else [value]
    if not values:
        raise ValueError("Give at least one value.")
    return values


def _exponents(value: Any) -> list[float]:
    parsed = [number(item) for item in listed(value)]
    if not all(item >= 1 for item in parsed):
        raise ValueError("Give a list of numbers of at least 1, such as [1, 1.2, inf].")
    if len(set(parsed)) > 32:
        raise ValueError("Give at most 32 values.")
    return sorted(set(parsed))


def file_name(value: Any) -> str:
    """Snakemake reads braces and angle brackets in a path as placeholders."""
    name = str(value)
    if not re.fullmatch(r"(?![.\-\s])[^/\\{}<>\x00-\x1f]{1,60}(?<!\s)", name):
        raise ValueError(
            "It becomes a file name: use 1 to 60 characters, without / \\ { } < or >, and do "
            "not start with a dot, a dash or a space."
        )
    return name


def _stem(value: Any) -> str:
    return file_name(re.sub(r"(?i)\.(csv|tex|png|pdf)$", "", str(value)))


def _folder(value: Any) -> str:
    if not re.fullmatch(r"[^{}<>]*[^{}<>/]/*", str(value)) or is_nothing(value):
        raise ValueError("Give the path of a folder, without { } < or >.")
    return expanduser(str(value)).rstrip("/").removeprefix("./")


def _device(value: Any) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device := str(value).lower()):
        raise ValueError("Give auto, cpu, cuda or cuda:N.")
    return device


Lower = BeforeValidator(lambda value: str(value).strip().lower())
Optional = BeforeValidator(lambda value: None if is_nothing(value) else value)
Seed = Annotated[int, whole(0, 2**32 - 1)]
KernelSize = Annotated[Kernel, BeforeValidator(_kernel)]
Modes = Annotated[tuple[int, ...], BeforeValidator(_modes)]
Exponents = Annotated[list[float], BeforeValidator(_exponents)]
Exponent = Annotated[float, real(1, math.inf)]
Name = Annotated[str, PlainValidator(_stem)]
File = Annotated[str, PlainValidator(lambda value: expanduser(str(value)))]
Folder = Annotated[str, PlainValidator(_folder)]
Device = Annotated[str, PlainValidator(_device)]
