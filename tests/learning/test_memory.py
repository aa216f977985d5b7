"""The memory that a study claims for a run covers what its tensors take."""

import itertools
import tracemalloc

import numpy as np
import pytest
from torch.profiler import ProfilerActivity, profile

from fnoflow.formats.dataset import Dataset
from fnoflow.formats.symmetry import read_symmetry
from fnoflow.learning.fast import choice
from fnoflow.learning.fast.native.backprop import NativeBackprop
from fnoflow.learning.runner import run_training
from fnoflow.settings import Architecture, Machine, Training
from fnoflow.study.costs import working_mb
from fnoflow.study.runs import Run, Source
from fnoflow.study.stored import Place


def claimed_mb(data, architecture, training):
    source = Source.of(Place(""), data)
    return working_mb(Run(source, architecture, training))


@pytest.mark.parametrize(
    ("train", "test", "batch_size"),
    [(19, 1, 10), (10, 50, 1000)],
    ids=["short last batch", "more test samples than a batch"],
)
def test_the_tuned_step_stays_within_the_claim(monkeypatch, train, test, batch_size):
    a = np.random.default_rng(0).normal(size=(train + test, 1, 4096))
    data = Dataset(a, a**2, np.repeat(["train", "test"], [train, test]))
    problem = (data, Architecture(kernel=7, depth=4, width=8), Training(1, batch_size))
    monkeypatch.setattr(NativeBackprop, "covers", lambda *_: False)  # as on a card
    monkeypatch.setattr(choice, "agrees", lambda *_: True)  # slow to profile
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as record:
        run_training(*problem, Machine("cpu"))
    events = sorted(record.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    sizes = (event.nbytes() for event in events if event.name() == "[memory]")
    used = max(itertools.accumulate(sizes)) / 1e6
    assert used <= claimed_mb(*problem) < 2 * used


@pytest.mark.parametrize(("samples", "frames"), [(1, 1200), (60, 20)])
def test_training_copies_the_frames_about_once_however_many_go_in(samples, frames):
    def train(data):
        model = Architecture(modes=2, width=2, depth=1, frames_in=10, normalize="both")
        training = Training(epochs=1, batch_size=4, noise=0.1)
        run_training(data, model, training, Machine("cpu"), symmetries=[read_symmetry("mirror")])

    values = np.random.default_rng(0).standard_normal((samples, frames, 1, 2048), np.float32)
    train(Dataset.of_frames(values[:1, :12], np.array(["train"])))  # loads what it needs
    tracemalloc.start()
    train(Dataset.of_frames(values, np.full(samples, "train")))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.7 * values.nbytes
