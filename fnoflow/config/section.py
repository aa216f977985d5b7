"""Config sections, and errors that give the key, the value and the fix."""

import difflib
import reprlib
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from fnoflow.errors import InputError


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @classmethod
    def read(cls, given: Any, where: str) -> Self:
        """Validate the mapping found under the key `where`, reporting the first fault."""
        given = mapping(given, where)
        check_keys(given, list(cls.model_fields), where)
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            fault = error.errors()[0]
            key = str(fault["loc"][0])
            fix = fault["msg"].removeprefix("Value error, ").replace("Input should be", "Give")
            raise wrong(join(where, key), given.get(key), fix.rstrip(".") + ".") from None


def join(where: str, key: Any) -> str:
    return f"{where}.{key}" if where else str(key)


def wrong(key: str, value: Any, fix: str) -> InputError:
    return InputError(f"{key} is {'empty' if value is None else reprlib.repr(value)}. {fix}")


def mapping(given: Any, where: str) -> dict[Any, Any]:
    """A section with nothing under it takes its defaults."""
    if given is not None and not isinstance(given, dict):
        raise wrong(where, given, "Give keys and values under it, as in `key: value`.")
    return dict(given or {})


def check_keys(given: dict[Any, Any], known: list[str], where: str) -> None:
    for key, value in given.items():
        if key not in known:
            near = difflib.get_close_matches(str(key).lower(), known, n=1)
            hint = f"Did you mean {near[0]}? " if near else ""
            fix = f"There is no such key. {hint}The keys here are: {', '.join(known)}."
            raise wrong(join(where, key), value, fix)
