"""Snakemake's own timer method, with and without the guard against multiplying timers."""

import time
from unittest.mock import Mock

import pytest
from fnoflow.wiring.scheduler import share_timers
from snakemake.scheduling.job_scheduler import JobScheduler

METHOD = "_schedule_reevalutation"


@pytest.mark.parametrize(("shared", "expected"), [(False, 51), (True, 2)])
def test_many_passes_share_a_timer_and_the_pass_it_causes_sets_the_next(
    monkeypatch, shared, expected
):
    timer, clock, scheduler = Mock(), Mock(return_value=100.0), Mock()
    monkeypatch.setattr("threading.Timer", timer)
    monkeypatch.setattr(time, "monotonic", clock)
    monkeypatch.setattr(JobScheduler, METHOD, getattr(JobScheduler, METHOD))  # restored afterwards
    if shared:
        share_timers()
    for i in range(51):
        clock.return_value = 100 + i / 50
        getattr(JobScheduler, METHOD)(scheduler, 1)
    assert timer.return_value.start.call_count == expected
