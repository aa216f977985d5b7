"""How far the solving is, as lines for a log."""

import math
import time
from collections.abc import Callable
from datetime import timedelta

_LEAST_SECONDS, _MOST_SECONDS = 10, 300  # between two lines


class Lines:
    """A line for each tenth of the samples. Short work gets none, and long work more."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self.say = say
        self.began = self.said = time.monotonic()
        self.tenths = 0

    def __call__(self, done: int, total: int) -> None:
        now = time.monotonic()
        if done == 0:
            self.began = self.said = now
            return
        tenths = 10 * done // total
        if now - self.said >= (_LEAST_SECONDS if tenths > self.tenths else _MOST_SECONDS):
            left = timedelta(seconds=math.ceil((now - self.began) * (total - done) / done))
            self.say(f"solved {done:,} of {total:,} samples, about {left} left")
            self.said, self.tenths = now, tenths
