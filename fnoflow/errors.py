"""The one error that users are meant to see."""

import reprlib
from typing import Any


class InputError(ValueError):
    """A setting or a file is wrong. The message names it, its value and the fix.

    Commands and workflow steps print the message without a traceback.
    """


def wrong(key: str, value: Any, fix: str) -> InputError:
    shown = "empty" if value is None else reprlib.repr(value)
    return InputError(f"{key} is {shown}. {fix}")
