"""Every config key, with its type, default and limits. The defaults are the paper's."""

import math
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from fnoflow.config.section import Section
from fnoflow.config.values import (
    Device,
    Exponent,
    Exponents,
    File,
    Folder,
    KernelSize,
    Lower,
    Modes,
    Name,
    Optional,
    Seed,
    listed,
    real,
    whole,
)

MAX_RUNS = 20_000
TABLE1_GRID = [1.0, 1.2, 1.6, 2.0, 4.0, math.inf]
Loss = Annotated[Literal["squared", "relative"], Lower]


class BurgersData(Section):
    equation: Annotated[Literal["burgers"], Lower] = "burgers"
    points: Annotated[int, whole(4, 65_536)] = 1024
    length: Annotated[float, real(1e-3, 1e3)] = 2 * math.pi
    viscosity: Annotated[float, real(1e-6, 1e3)] = 0.01
    time: Annotated[float, real(0, 1e3)] = 0.5
    correlation_length: Annotated[float, real(1e-3, 1e3)] = 0.05
    train: Annotated[int, whole(1, 1_000_000)] = 800
    test: Annotated[int, whole(1, 1_000_000)] = 200
    holdout: Annotated[int, whole(0, 1_000_000)] = 2000
    seed: Seed = 0


class Model(Section):
    modes: Modes = (16,)
    kernel: KernelSize = 1
    depth: Annotated[int, whole(1, 32)] = 2
    width: Annotated[int, whole(1, 1024)] = 64
    activation: Annotated[Literal["gelu", "relu"], Lower] = "gelu"
    padding: Annotated[Literal["zeros", "circular"], Lower] = "zeros"


class Training(Section):
    epochs: Annotated[int, whole(1, 100_000)] = 50
    batch_size: Annotated[int, whole(1, 1_000_000)] = 20
    learning_rate: Annotated[float, real(1e-12, 1e12)] = 1e-3
    weight_decay: Annotated[float, real(0, 1e6)] = 0.0
    loss: Loss = "squared"
    seed: Seed = 0
    tf32: bool = False


class Machine(Section):
    device: Device = "auto"
    threads: Annotated[int, whole(1, 1024)] = 1
    cuda_graph: bool = False


class Analysis(Section):
    measures: Annotated[list[Annotated[str, Lower]], BeforeValidator(listed)] = ["all"]
    split: Annotated[Literal["test", "holdout"], Lower] = "test"
    loss: Loss = "squared"
    confidence: Annotated[float, real(0.5, 0.999)] = 0.95
    resamples: Annotated[int, whole(100, 100_000)] = 2000
    permutations: Annotated[int, whole(100, 100_000)] = 2000
    error_cap: Annotated[float, real(1e-9, 1e9)] = 1.0
    seed: Seed = 0


class Rademacher(Section):
    samples: Annotated[list[Annotated[int, whole(1, 4096)]], BeforeValidator(listed)] = [
        8,
        32,
        128,
        512,
    ]
    draws: Annotated[int, whole(2, 200)] = 20
    seed: Seed = 0


class Experiment(Section):
    """`draw`, `grid`, `fixed` and `data` hold other sections' keys, and are checked as those."""

    draw: dict[Any, Any] | None = None
    runs: Annotated[int, whole(1, MAX_RUNS)] | None = None
    grid: dict[Any, Any] | None = None
    seeds: Annotated[int, whole(1, MAX_RUNS)] | None = None
    checkpoints: File | None = None
    fixed: dict[Any, Any] | None = None
    data: dict[Any, Any] | None = None
    correlate: Annotated[Literal["capacity", "scaling"], Lower] = "capacity"
    p: Exponents = TABLE1_GRID
    q: Exponents = TABLE1_GRID
    table: Annotated[Name | None, Optional] = None
    figure: Annotated[Name | None, Optional] = None
    panels: list[tuple[Exponent, Exponent]] = [(1.2, 1.2)]


class Top(Section):
    """The top level. Each section is checked by its own class."""

    results: Folder = "results"
    keep_runs: bool = False
    data: Any = None
    model: Any = None
    training: Any = None
    machine: Any = None
    analysis: Any = None
    rademacher: Any = None
    experiments: Any = None
