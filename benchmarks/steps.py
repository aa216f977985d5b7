"""Time one optimiser step, ours against its peers, interleaved in one process.

python -m benchmarks.steps [--device cuda] [--no-compile] [--rounds N]
"""

import argparse
import copy
import gc
import itertools
import statistics
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch.profiler import ProfilerActivity, profile
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.peers import PlainLayer, neuraloperator_layer, peer, squared_loss
from fnoflow.errors import InputError
from fnoflow.formats.settings import Training
from fnoflow.learning.device import choose_device, computing, describe
from fnoflow.learning.flat import flatten
from fnoflow.learning.model import FNO
from fnoflow.learning.optimiser import Optimiser

TRAINING = Training(weight_decay=0.02)
PRODUCTS = {"mm", "bmm", "addmm_", "baddbmm_"}
Step = Callable[[], torch.Tensor]  # takes one step, and returns the loss before it


@dataclass(frozen=True)
class Shape:
    modes: tuple[int, ...]
    kernel: int | None
    depth: int = 2
    grid: tuple[int, ...] = (1024,)

    def __str__(self) -> str:
        return f"{'x'.join(map(str, self.modes))}, {self.kernel or 'none'}, {self.depth}"


SHAPES = [
    *(Shape((modes,), 1) for modes in (8, 16, 50)),
    *(Shape((16,), kernel) for kernel in (3, 5, 7)),
    *(Shape((modes,), None, depth) for depth in (1, 2) for modes in (13, 39)),
    Shape((12, 12), 1, grid=(64, 64)),
]


def ours(model: FNO, a: torch.Tensor, u: torch.Tensor, graph: bool = True) -> Step:
    optimiser = Optimiser(flatten(copy.deepcopy(model)), a, u, TRAINING, graph)
    samples = torch.arange(len(a), device=a.device)

    def step() -> torch.Tensor:
        optimiser.loss_sum.zero_()
        optimiser.advance(samples, TRAINING.learning_rate)
        return optimiser.loss_sum / len(a)

    return step


def theirs(network: torch.nn.Module, a: torch.Tensor, u: torch.Tensor, loss=squared_loss) -> Step:
    adam = torch.optim.Adam(
        network.parameters(), TRAINING.learning_rate, weight_decay=TRAINING.weight_decay
    )

    def step() -> torch.Tensor:
        adam.zero_grad()
        value = loss(network, a, u)
        value.backward()
        adam.step()
        return value.detach()

    return step


def contenders(shape: Shape, device: torch.device, compiled: bool) -> dict[str, Callable[[], Step]]:
    """Builders of steps that start from the same weights and see the same batch."""
    torch.manual_seed(0)
    model = FNO(modes=shape.modes, kernel=shape.kernel, depth=shape.depth).to(device)
    with torch.no_grad():
        for layer in model.layers:  # as initialised, R is too small for a wrong one to show
            layer.spectral.normal_(std=0.1)
    a = torch.randn(TRAINING.batch_size, 1, *shape.grid, device=device).cumsum(-1)
    a /= a.std()
    u = a.roll(5, -1)
    builders = {"ours": lambda: ours(model, a, u), "plain": lambda: theirs(peer(model), a, u)}
    if compiled:
        torch.compiler.reset()
        loss = torch.compile(squared_loss)
        builders["compiled"] = lambda: theirs(peer(model, PlainLayer), a, u, loss)
    if shape.kernel == 1:
        builders["neuraloperator"] = lambda: theirs(peer(model, neuraloperator_layer), a, u)
    return builders


def check_agreement(steps: dict[str, Step]) -> None:
    """Equal losses over three steps need the same function, gradient and update."""
    losses = {name: [float(step()) for _ in range(3)] for name, step in steps.items()}
    for name, values in losses.items():
        torch.testing.assert_close(
            values, losses["plain"], rtol=2e-4, atol=0, msg=f"{name} differs: {losses}"
        )


def race(steps: dict[str, Callable], device: torch.device, rounds: int) -> dict[str, float]:
    """Median seconds per call. Each turn starts with an untimed call, which refills the caches."""
    wait, calls = (torch.cuda.synchronize, 20) if device.type == "cuda" else (lambda: None, 1)
    times: dict[str, list[float]] = {name: [] for name in steps}
    for _, (name, step) in itertools.product(range(rounds), steps.items()):
        step()
        wait()
        start = time.perf_counter()
        for _ in range(calls):
            step()
        wait()
        times[name].append((time.perf_counter() - start) / calls)
    return {name: statistics.median(values) for name, values in times.items()}


def peak_megabytes(build: Callable[[], Step], device: torch.device) -> float:
    """The most that tensors take while the step is built and taken twice."""
    gc.collect()
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        step = build()
        step(), step()
        return (torch.cuda.max_memory_allocated() - before) / 1e6
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as record:
        step = build()
        step(), step()
    events = sorted(record.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    return max(itertools.accumulate(e.nbytes() for e in events if e.name() == "[memory]")) / 1e6


class Tally(TorchDispatchMode):
    """The operations in matrix products, and on a CPU the seconds in them and in GELU."""

    operations, products, gelu = 0, 0.0, 0.0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        start = time.perf_counter()
        result = operator(*args, **(kwargs or {}))
        seconds, name = time.perf_counter() - start, operator.overloadpacket.__name__
        if name in PRODUCTS:
            self.operations += 2 * result.numel() * args[-1].shape[-2]
            self.products += seconds
        elif name.startswith("gelu"):
            self.gelu += seconds
        return result


def measure(shape: Shape, device: torch.device, compiled: bool, rounds: int) -> dict[str, dict]:
    builders = contenders(shape, device, compiled)
    steps = {name: build() for name, build in builders.items()}
    check_agreement(steps)
    size = 4096 if device.type == "cuda" else 1024
    square, out = torch.randn(2, size, size, device=device)
    seconds = race({**steps, "square": lambda: torch.mm(square, square, out=out)}, device, rounds)
    rate = 2 * size**3 / seconds.pop("square")

    model = FNO(modes=shape.modes, kernel=shape.kernel, depth=shape.depth).to(device)
    batch = torch.randn(TRAINING.batch_size, 1, *shape.grid, device=device)
    eager = ours(model, batch, batch, graph=False)
    eager()
    with Tally() as tally:
        eager()
    work = {
        "GFLOP": tally.operations / 1e9,
        "GFLOP/s of a square product": rate / 1e9,
        "% of that rate": 100 * tally.operations / seconds["ours"] / rate,
    }
    if device.type == "cpu":
        work |= {"products, ms": 1e3 * tally.products, "GELU, ms": 1e3 * tally.gelu}
    return {
        "Milliseconds per step": {name: 1e3 * value for name, value in seconds.items()},
        "Times ours": {k: value / seconds["ours"] for k, value in seconds.items() if k != "ours"},
        "Our work": work,
        "Peak MB": {name: peak_megabytes(build, device) for name, build in builders.items()},
    }


def print_table(rows: dict[str, dict[str, float]], corner: str) -> None:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    print(f"| {corner} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for label, row in rows.items():
        cells = (f"{float(f'{row[c]:.3g}'):g}" if c in row else "" for c in columns)
        print(f"| {label} | {' | '.join(cells)} |")
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=11, help="timings per median")
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile")
    options = parser.parse_args()
    try:
        device = choose_device(options.device)
    except InputError as error:
        parser.error(str(error))
    warnings.simplefilter("ignore")  # the compiler's, about complex numbers
    print(f"PyTorch {torch.__version__} on {describe(device)}, one thread\n", flush=True)
    results = {}
    with computing(device):
        torch.backends.cudnn.deterministic = False  # the peers may use their fastest convolution
        for shape in SHAPES:
            results[shape] = measure(shape, device, not options.no_compile, options.rounds)
            print(f"{shape}: {results[shape]['Times ours']['plain']:.2f} times plain", flush=True)
    for title in results[SHAPES[0]]:
        print(f"\n{title}\n")
        print_table({str(s): r[title] for s, r in results.items()}, "modes, kernel, depth")
    ratios = [r["Times ours"] for s, r in results.items() if s.kernel and len(s.grid) == 1]
    for name in ratios[0]:
        mean = statistics.geometric_mean(row[name] for row in ratios if name in row)
        print(f"Geometric mean over the 1-D shapes with a kernel: {mean:.2f} times {name}")


if __name__ == "__main__":
    main()
