"""The one error that users are meant to see."""


class InputError(ValueError):
    """A setting or a file is wrong. The message names it, its value and the fix.

    Commands and workflow steps print the message without a traceback.
    """
