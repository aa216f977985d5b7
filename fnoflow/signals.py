"""SIGTERM, which is how a cluster tells a job to save its progress and stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

TERMINATED = 128 + signal.SIGTERM  # the exit status


@contextmanager
def deferring_sigterm() -> Iterator[threading.Event]:
    """Turn SIGTERM into an event, so that the work stops between two steps, not inside one.

    An exception from a handler could be swallowed by a finalizer, or leave a library's lock held.
    """
    received = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield received  # Python gives signals to the main thread alone
        return
    previous = signal.signal(signal.SIGTERM, lambda *_: received.set())
    try:
        yield received
    finally:
        signal.signal(signal.SIGTERM, previous)
