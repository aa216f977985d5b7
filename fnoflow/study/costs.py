"""What data sets and runs take: expected time and disk, and generous requests to a cluster."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from fnoflow.equations.equation import Equation, equation_from
from fnoflow.equations.workers import useful_cores
from fnoflow.settings import BYTES_PER_WEIGHT
from fnoflow.study.runs import Run, Source, made_before

JOB_SECONDS = 3.0  # to start Python and read the inputs
_OPERATIONS_PER_SECOND = 225e9  # one core, fitted to the runs in docs/reproduction
_SLOW_CORE = 9  # times slower than that one
_SLOW_STEP = 2.5  # times slower than the native step, which not every run can use
_SLOW_CARD = 0.5  # times the seconds of that core; assumed, as is the next
_LAYER_SECONDS = 0.004  # to launch the kernels of one layer in one step
_MOST_MINUTES = 240  # which most partitions allow; a job that asks for more may never start
_LIBRARIES_MB = {False: 1000, True: 3000}  # torch, without and with CUDA
_TABLES_BYTES = 250_000  # a run's share of its experiment's tables, logs and figures
_MOST_CORES = 8  # for one data set, which any cluster's nodes have
_LOGIN_NODE_SECONDS = 30  # of one core
_WORKER_MB = 200  # Python with NumPy, SciPy and xarray
_DATASET_COPIES = 6  # as drawn and solved, as joined, and a stored one as read and as split


@dataclass(frozen=True)
class Solving:
    """What is left to do for a generated data set, once the larger ones of its family are there."""

    equation: Equation
    samples: int  # that none of those has
    largest: int  # the bytes of the largest data set that it reads or writes

    @classmethod
    def of(cls, data: Source, family: list[Source]) -> "Solving":
        equation = equation_from(data.settings)
        ahead = made_before(data, family)
        samples = 0
        for split, count in data.counts.items():
            others = [one.counts[split] for one in ahead]
            if equation.one_by_one:
                samples += max(count - max(others, default=0), 0)
            elif count not in others:
                samples += count
        return cls(equation, samples, max(map(dataset_bytes, family)))

    @property
    def seconds(self) -> float:
        """On one core."""
        return self.samples * self.equation.sample_seconds()

    @property
    def cores(self) -> int:
        return min(useful_cores(self.equation, self.samples), _MOST_CORES)

    def memory_mb(self, cores: int) -> int:
        solvers = cores * self.equation.working_bytes()
        arrays = math.ceil((_DATASET_COPIES * self.largest + solvers) / 1e6)
        return (2 + cores) * _WORKER_MB + arrays

    def minutes(self, cores: int, attempt: int = 1) -> int:
        """Long enough for a slow CPU."""
        return _request(_SLOW_CORE * self.seconds / min(cores, self.cores), attempt)


def needs_a_node(work: Iterable[Solving]) -> bool:
    """If so, a cluster solves the data sets in its queue, and not on the login node."""
    return sum(one.seconds for one in work) > _LOGIN_NODE_SECONDS


def training_seconds(run: Run) -> float:
    """On one CPU core."""
    model = run.architecture
    points = math.prod(size + model.domain_padding for size in run.data.grid)
    positions = 1 if model.kernel == "dense" else points
    products = positions * model.local_weights(run.data.grid) + 2 * model.spectral_weights
    modes = min(max(model.modes), 20)  # past that, a transform has two stages and hardly grows
    transforms = model.depth * model.width * points * (4 * modes + 50)
    head = points * model.head * (model.width + 50)
    passes = 3 * run.training.epochs * run.windows + run.steps * sum(run.data.counts.values())
    return passes * 2 * (products + transforms + head) / _OPERATIONS_PER_SECOND


def dataset_bytes(data: Source) -> int:
    return 8 * math.prod(data.grid) * sum(data.counts.values()) * data.channels


def run_bytes(run: Run) -> int:
    """On the disk: the initial and final weights, three examples, the errors, and the analysis."""
    channels = run.data.input_channels + (run.architecture.frames_in + 1) * run.data.output_channels
    examples = 3 * 8 * math.prod(run.data.grid) * channels
    return 2 * 4 * _weights(run) + examples + 100 * sum(run.data.counts.values()) + _TABLES_BYTES


def working_mb(run: Run) -> int:
    """The tensors of a run in training, wherever they lie."""
    model = run.architecture
    padding = math.prod(1 + model.domain_padding / size for size in run.data.grid)
    fields = 6 * model.depth + 8 + 4 * model.head / model.width
    # A short last batch has buffers of its own.
    batches = 1 + run.windows % run.batch / run.batch
    activations = 4 * run.activations * batches * padding * fields
    # A batch is gathered, perturbed and laid out anew, and scored in float64.
    channels = run.data.input_channels + model.frames_in * run.data.output_channels
    windows = 4 * 4 * run.batch * math.prod(run.data.grid) * channels
    # The resume file and the files written hold further copies of the weights.
    weights = 3 * BYTES_PER_WEIGHT * _weights(run)
    return math.ceil((3 * dataset_bytes(run.data) + activations + windows + weights) / 1e6)


def memory_mb(run: Run, cuda: bool) -> int:
    return _LIBRARIES_MB[cuda] + working_mb(run)


def runtime_minutes(run: Run, cuda: bool = False, attempt: int = 1, sharing: int = 1) -> int:
    """Long enough for a slow CPU, or a slow card. So many runs are `sharing` one job's time."""
    steps = run.training.epochs * math.ceil(run.windows / run.batch)
    launches = steps * (run.architecture.depth + 1) * _LAYER_SECONDS
    on_a_card = launches + _SLOW_CARD * training_seconds(run)
    on_a_core = _SLOW_CORE * _SLOW_STEP * training_seconds(run)
    return _request(on_a_card if cuda else on_a_core, attempt, sharing)


def _request(seconds: float, attempt: int, sharing: int = 1) -> int:
    """In minutes. Work that needs more than the most goes on in a retry."""
    most = max(_MOST_MINUTES // sharing, 1)
    return min(attempt * (5 + math.ceil(seconds / 60)), most)


def _weights(run: Run) -> int:
    return run.architecture.spectral_weights + run.architecture.local_weights(run.data.grid)
