"""Solving in several processes, each on one core."""

import math
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing.connection import Connection

from fnoflow.equations.equation import Array, Equation

_TASK_SECONDS = 0.5  # long enough that handing it over costs little
_WORKER_SECONDS = 3.0  # less work than this does not repay a process's start
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def useful_cores(equation: Equation, samples: int) -> int:
    """The most that would make these samples come sooner."""
    repaid = math.ceil(samples * equation.sample_seconds() / _WORKER_SECONDS)
    return max(min(samples, repaid), 1) if equation.one_by_one else 1


@contextmanager
def solving(equation: Equation, batches: list[Array], cores: int) -> Iterator[Iterator[Array]]:
    """The targets of `batches`, in order. Leaving the block ends the workers at once.

    Even one core gets a worker, since a BLAS with several threads may round differently.
    """
    if not equation.one_by_one or not batches:
        yield map(equation.solve, batches)
        return
    context = multiprocessing.get_context("spawn")
    lifeline, held = context.Pipe(duplex=False)
    workers = min(cores, useful_cores(equation, len(batches)))
    chunk = math.ceil(_TASK_SECONDS / equation.sample_seconds())
    chunks = [batches[start : start + chunk] for start in range(0, len(batches), chunk)]
    with lifeline, ProcessPoolExecutor(workers, context, _follow, (lifeline,)) as pool, held:
        try:
            with _one_thread():
                # Not `pool.map`, which cancels its tasks when it is left: on Python 3.11 a pool
                # whose workers then end prints a traceback.
                tasks = deque(pool.submit(_solve, equation, one) for one in chunks)
            yield (target for _ in chunks for target in tasks.popleft().result())
        except BrokenProcessPool:
            raise OSError(
                "a solver's process was killed, perhaps for lack of memory. Run it again with "
                "more memory or fewer cores."
            ) from None


def _solve(equation: Equation, batches: list[Array]) -> list[Array]:
    return [equation.solve(batch) for batch in batches]


@contextmanager
def _one_thread() -> Iterator[None]:
    """For the processes that the block starts."""
    before = dict(os.environ)
    os.environ.update(dict.fromkeys(_THREADS, "1"))
    try:
        yield
    finally:
        for name in _THREADS:
            del os.environ[name]
        os.environ.update(before)


def _follow(lifeline: Connection) -> None:
    """Leave Ctrl-C to the parent, and exit when it closes its end of the pipe, or dies."""

    def wait() -> None:
        lifeline.poll(None)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()
