"""Runs share the cards by their memory."""

import logging
import multiprocessing
import threading
from contextlib import ExitStack
from dataclasses import replace

import pytest

from fake_cuda import A100, V100, fake_cuda
from fnoflow.learning import cards
from fnoflow.learning.cards import Card, claim_card, placed
from fnoflow.settings import Machine
from studies import wait_until

ONE = Card(0, "one", 10_000)
TWO = Card(1, "two", 10_000)


class Waits(Exception):
    pass


@pytest.fixture
def impatient(monkeypatch):
    """A run that would wait raises instead."""

    def refuse(seconds):
        raise Waits

    monkeypatch.setattr(cards.time, "sleep", refuse)


def test_runs_are_spread_evenly_over_the_cards(tmp_path):
    def claim():
        return claim_card([ONE, TWO], 1000, tmp_path)

    with claim() as first:
        with claim() as second, claim() as third:
            assert (first.number, second.number, third.number) == (0, 1, 0)
        with claim() as freed:
            assert freed.number == 1


@pytest.mark.parametrize("device", ["auto", "cuda", "cuda:0"])
def test_only_as_many_runs_as_fit_start_and_the_next_has_no_context(impatient, device):
    def place():
        return placed(Machine(device), 2000, "command")

    with fake_cuda(replace(A100, total_memory=8e9)) as cuda, place() as first:
        with place() as second:
            with pytest.raises(Waits), place():
                pass
            assert not cuda.contexts
        with place() as third:
            assert first == second == third == Machine("cuda:0")


def test_a_claim_follows_the_card_when_it_is_renumbered(impatient):
    other = replace(A100, uuid="second")
    with fake_cuda(A100, other) as cuda, placed(Machine(), 50_000, "one") as first:
        cuda.gpus = (other, A100)
        with placed(Machine(), 50_000, "two") as second:
            assert first.device == second.device == "cuda:0"
            with pytest.raises(Waits), placed(Machine(), 50_000, "two"):
                pass


@pytest.mark.parametrize(("running", "next_one"), [(99_000, 1), (1, 99_000), (99_000, 99_000)])
def test_a_run_larger_than_the_card_runs_alone(impatient, tmp_path, running, next_one):
    with ExitStack() as stack:
        stack.enter_context(claim_card([ONE], running, tmp_path))
        with pytest.raises(Waits):
            stack.enter_context(claim_card([ONE], next_one, tmp_path))
    with claim_card([ONE], next_one, tmp_path) as card:
        assert card == ONE


@pytest.mark.parametrize("megabytes", [20_000, 99_000])
def test_a_large_run_takes_the_large_card(tmp_path, megabytes):
    large = TWO._replace(megabytes=40_000)
    with claim_card([ONE, large], megabytes, tmp_path) as card:
        assert card == large


def test_a_waiting_run_is_not_overtaken_and_holds_up_no_other_card(monkeypatch, tmp_path):
    looked = threading.Event()
    monkeypatch.setattr(cards.time, "sleep", lambda seconds: looked.set())
    started = []

    def run(megabytes):
        with claim_card([ONE], megabytes, tmp_path):
            started.append(megabytes)

    large, small = (threading.Thread(target=run, args=[size], daemon=True) for size in (10_000, 1))
    with claim_card([ONE], 1, tmp_path):
        large.start()
        assert looked.wait(60)
        small.start()
        with claim_card([TWO], 1, tmp_path) as card:
            assert card == TWO
    for thread in (large, small):
        thread.join(60)
    assert started == [10_000, 1]


def test_a_killed_job_frees_its_card(tmp_path, request):
    def hold():
        with claim_card([ONE], 10_000, tmp_path):
            (tmp_path / "held").touch()
            threading.Event().wait()

    job = multiprocessing.get_context("fork").Process(target=hold, daemon=True)
    job.start()
    wait_until((tmp_path / "held").exists)
    request.getfixturevalue("impatient")
    with pytest.raises(Waits), claim_card([ONE], 1, tmp_path):
        pass
    job.kill()
    job.join()
    with claim_card([ONE], 10_000, tmp_path):
        assert len(list(tmp_path.glob("one.*"))) == 1


def test_one_command_advises_once(caplog):
    with fake_cuda(V100, V100), caplog.at_level(logging.INFO):
        for invocation in ("one", "one", "two", "one"):
            with placed(Machine(), 10, invocation) as machine:
                assert machine.device == "cpu"
    assert [record.levelname for record in caplog.records] == ["WARNING", "INFO"] * 2
    assert all("cu126" in message for message in caplog.messages)
