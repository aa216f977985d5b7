"""How well a Fourier neural operator generalizes, and why.

The four names below are the public Python interface. They load on first use, so that reading
weights never waits for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fnoflow.equations.burgers import solve_burgers
    from fnoflow.importers.checkpoints.load import load_weights
    from fnoflow.learning.model import FNO
    from fnoflow.measures.norms import capacity

__all__ = ["FNO", "capacity", "load_weights", "solve_burgers"]

_HOMES = {
    "FNO": "learning.model",
    "capacity": "measures.norms",
    "load_weights": "importers.checkpoints.load",
    "solve_burgers": "equations.burgers",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fnoflow' has no attribute {name!r}")
    return getattr(import_module(f"fnoflow.{_HOMES[name]}"), name)
