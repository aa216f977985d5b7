"""What a checkpoint's tensors cannot show about its forward pass, and how a user states it."""

import math
from dataclasses import dataclass
from typing import Any

from fnoflow.declarations import FLAGS, Settings, label, setting
from fnoflow.settings import ACTIVATIONS, NORMALIZE
from fnoflow.values import PER_AXIS, SWITCH, choice, optional, real, whole

Stated = dict[str, Any]  # some of `ForwardPass`'s settings, with their values
_WORDS = {
    "normalize": "{no}normalizers",
    "wrapper": "no wrapper",
    "activation": "{}",
    "domain_padding": "a padding of {}",
    "last_activation": "{no}activation after the last Fourier layer",
    "coordinate_length": "coordinates from 0 to {}",
    "coordinate_endpoint": "{no}end point included",
    "padding": "{} around the convolution",
    "n_modes": "that {} modes are in use",
}


@dataclass(frozen=True)
class ForwardPass(Settings):
    """The defaults are what is assumed where neither the file nor the user says."""

    normalize: str = setting(
        "none", NORMALIZE, "What was standardised, by the file's normalizers or the training split."
    )
    per_point: bool = setting(
        False, SWITCH, "Whether that was done at each grid point, and not over the grid."
    )
    wrapper: str = setting(
        "none", choice("none", "residual"), "What a module around it did; residual is x + fno(x)."
    )
    activation: str = setting("gelu", choice(*ACTIVATIONS), "In the layers and the projection.")
    domain_padding: int = setting(0, whole(0, 4096), "The number of zeros after each axis.")
    last_activation: bool = setting(False, SWITCH, "Whether one follows the last Fourier layer.")
    coordinates: bool = setting(
        True, SWITCH, "Whether it appends coordinates. With data, the channels show that."
    )
    coordinate_length: float = setting(1.0, real(1e-6, 1e6), "Coordinates run from 0 to this.")
    coordinate_endpoint: bool = setting(True, SWITCH, "Whether the last point is at that length.")
    lift_order: str = setting(
        "axy", choice("axy", "ayx", "xya", "yxa"), "Of the input a and the coordinates x and y."
    )
    padding: str = setting("zeros", choice("zeros", "circular"), "Of a convolution wider than 1.")
    n_modes: tuple[int, ...] | None = setting(
        None, optional(PER_AXIS), "neuraloperator's n_modes at the end of training."
    )
    first_n_modes: tuple[int, ...] | None = setting(
        None, optional(PER_AXIS), "Those of layer 0, if it alone grew."
    )

    def standardises(self, side: str) -> bool:
        """Whether the "input", or the "target", was standardised."""
        return self.normalize in (side, "both")


def as_flags(stated: Stated) -> str:
    """The settings as a user would type them."""
    return " ".join(_flag(key, value) for key, value in stated.items())


def in_words(stated: Stated) -> str:
    """The same, as the object of "assume"."""
    return ", ".join(
        _WORDS[key].format(_typed(value), no="no " if value in (False, "none") else "")
        for key, value in stated.items()
    )


def _flag(key: str, value: Any) -> str:
    if isinstance(value, bool):
        return label(FLAGS, key if value else f"no_{key}")
    return f"{label(FLAGS, key)} {_typed(value)}"


def _typed(value: Any) -> str:
    if isinstance(value, tuple):
        return "x".join(map(str, value))
    if isinstance(value, float):
        return "2pi" if value == math.tau else f"{value:.10g}"
    return str(value)
