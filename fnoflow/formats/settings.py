"""An `FNO` that release 3f8bd7e saved whole names its architecture's class by this module."""

from fnoflow.settings import Architecture

__all__ = ["Architecture"]
