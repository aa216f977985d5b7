"""Keep Snakemake's scheduler idle while jobs run.

In Snakemake 9.27 each pass of the scheduler sets a timer for another pass, and each job that ends
causes a pass of its own. The timers therefore multiply: after n jobs it goes through all waiting
jobs n times a second, on a core that training needs. No option turns this off.
"""

import time
from collections.abc import Callable
from typing import Any

from snakemake.scheduling.job_scheduler import JobScheduler

_SET_TIMER = "_schedule_reevalutation"  # as Snakemake spells it


def share_timers() -> None:
    """A Snakemake without that private method is left as it is."""
    if set_timer := getattr(JobScheduler, _SET_TIMER, None):
        setattr(JobScheduler, _SET_TIMER, _unless_pending(set_timer))


def _unless_pending(set_timer: Callable[[Any, float], None]) -> Callable[[Any, float], None]:
    due: dict[tuple[Any, float], float] = {}

    def set_one_timer(scheduler: Any, delay: float) -> None:
        # A timer never fires before it is due, so the pass that it causes sets the next one.
        if (now := time.monotonic()) >= due.get((scheduler, delay), now):
            due[scheduler, delay] = now + delay
            set_timer(scheduler, delay)

    return set_one_timer
