import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.io import loadmat
from scipy.signal import resample

from fnoflow import solve_burgers
from fnoflow.equations import burgers
from fnoflow.equations.burgers import Burgers
from fnoflow.equations.fields import gaussian_fields
from fnoflow.equations.sampling import generate


def fields(samples, points, length=2 * np.pi, scale=0.05):
    rng = np.random.default_rng(0)
    return gaussian_fields(rng, samples, points=points, length=length, correlation_length=scale)


@pytest.mark.parametrize("points", [127, 128])
@pytest.mark.parametrize("length", [1.0, 2 * np.pi])
@pytest.mark.parametrize(
    ("viscosity", "time", "mean"), [(0.01, 0.5, 0), (0.3, 0.1, 1.7), (0.2, 0.5, -1), (5, 90, 2)]
)
def test_matches_the_closed_form(points, length, viscosity, time, mean):
    x, k = np.arange(points) * length / points, 2 * np.pi / length

    def exact(t):
        decay, phase = np.exp(-viscosity * k**2 * t), k * (x - mean * t)
        return mean + 2 * viscosity * k * decay * np.sin(phase) / (1.5 + decay * np.cos(phase))

    solved = solve_burgers(exact(0)[None], length=length, viscosity=viscosity, time=time)
    np.testing.assert_allclose(solved[0], exact(time), atol=1e-12, rtol=0)


def test_the_sums_converge_faster_than_a_power_of_their_nodes(monkeypatch):
    x = np.arange(128) * 2 * np.pi / 128

    def exact(t):
        decay = np.exp(-0.1 * t)
        return 0.2 * decay * np.sin(x) / (1.5 + decay * np.cos(x))

    counts = (8, 16, 32)
    errors = []
    for nodes in counts:
        monkeypatch.setattr(burgers, "_nodes_needed", lambda *_, nodes=nodes: nodes)
        solved = solve_burgers(exact(0)[None], viscosity=0.1, time=0.5)[0]
        errors.append(np.abs(solved - exact(0.5)).max())
    orders = -np.diff(np.log2(errors))
    assert 4 < orders[0] < orders[1] / 2
    assert errors[-1] < 1e-12


@pytest.mark.parametrize(("points", "length"), [(32, 1.0), (33, 2.0)])
def test_matches_a_time_stepper_on_rough_input(points, length):
    """White noise on a coarse grid has a mean and a Nyquist term, and needs refining."""
    u0, fine = np.random.default_rng(1).standard_normal(points), 16 * points
    k = 2j * np.pi * np.fft.rfftfreq(fine, length / fine)

    def rate(_, spectrum):
        return 0.02 * k**2 * spectrum - k * np.fft.rfft(np.fft.irfft(spectrum) ** 2 / 2)

    start = np.fft.rfft(resample(u0, fine))
    stepped = solve_ivp(rate, (0, 0.05), start, method="DOP853", rtol=1e-10, atol=1e-10).y[:, -1]
    solved = solve_burgers(u0[None], length=length, viscosity=0.02, time=0.05)
    np.testing.assert_allclose(solved[0], np.fft.irfft(stepped)[::16], atol=1e-8, rtol=0)


def test_small_viscosity_approaches_the_characteristics():
    """The exponent spans 1e5 here, so the sums run in logarithms."""
    x = np.arange(64) * 2 * np.pi / 64
    u = solve_burgers(np.sin(x)[None], viscosity=1e-5, time=0.5)[0]
    np.testing.assert_allclose(u, np.sin(x - 0.5 * u), atol=3e-5)


@pytest.mark.parametrize("viscosity", [0.01, 3e-4])
def test_the_answer_does_not_depend_on_the_grid_or_the_batch(viscosity):
    u0 = fields(3, 256) * [[1], [0.01], [2]]
    together = solve_burgers(u0, viscosity=viscosity)
    for row, solved in zip(u0, together, strict=True):
        alone = solve_burgers(resample(row, 768)[None], viscosity=viscosity)[0, ::3]
        np.testing.assert_allclose(solved, alone, atol=1e-9, rtol=0)


def test_matches_the_published_shock(public_data):
    published = loadmat(public_data / "pinns" / "burgers_shock.mat")
    frames = published["usol"][:-1].T
    for time, frame in list(zip(published["t"].ravel(), frames, strict=True))[::9]:
        solved = solve_burgers(frames[:1], length=2, viscosity=0.01 / np.pi, time=time)
        np.testing.assert_allclose(solved[0], frame, atol=1e-8, rtol=0)


def test_matches_neuraloperator_data(public_data):
    import torch

    published = torch.load(public_data / "neuraloperator/burgers_train_16.pt", weights_only=True)
    solved = solve_burgers(published["x"].numpy(), length=1, viscosity=0.01, time=16 * 0.06)
    truth = published["y"][:, 16].numpy()
    error = np.linalg.norm(solved - truth, axis=1) / np.linalg.norm(truth, axis=1)
    assert np.median(error) < 1e-3
    assert error.max() < 1e-2


@pytest.mark.parametrize(
    ("u0", "settings", "message"),
    [
        (fields(1, 64), {"viscosity": 0}, "viscosity is 0"),
        (fields(1, 64), {"viscosity": 1e-9}, "out of reach"),
        (fields(1, 64), {"time": 1e-14}, "out of reach"),
        (fields(1, 64), {"time": -1}, "time is -1"),
        (fields(1, 64), {"length": np.nan}, "length is nan"),
        (np.zeros(8), {}, r"\(sample, x\)"),
        (np.full((1, 8), np.nan), {}, "NaN"),
    ],
)
def test_refuses_what_it_cannot_solve(u0, settings, message):
    with pytest.raises(ValueError, match=message):
        solve_burgers(u0, **settings)


def test_a_constant_stays_constant():
    np.testing.assert_allclose(solve_burgers(np.full((1, 9), 3.0)), 3.0, atol=1e-14)


@pytest.mark.parametrize(
    ("points", "length", "scale"), [(256, 2 * np.pi, 0.05), (63, 1.0, 0.4), (16, 1.0, 0.05)]
)
def test_fields_have_the_stated_covariance(points, length, scale):
    drawn = fields(20_000, points, length, scale)
    distance = np.arange(points) * length / points
    expected = sum(np.exp(-(((distance + m * length) / scale) ** 2)) for m in range(-3, 4))
    for start in (0, points // 3):
        observed = np.roll(drawn.T @ drawn[:, start] / len(drawn), -start)
        np.testing.assert_allclose(observed, expected, atol=0.04)


def test_splits_are_independent_and_stable_under_growth():
    small = generate(Burgers(points=64, train=3, test=3, holdout=0), {})
    large = generate(Burgers(points=64, train=5, test=3, holdout=2), {})
    np.testing.assert_array_equal(large.part("train")[0][:3], small.part("train")[0])
    np.testing.assert_array_equal(large.part("test")[0], small.part("test")[0])
    assert len(np.unique(large.a[:, 0, 0])) == 10
    np.testing.assert_allclose(large.u[:, 0], solve_burgers(large.a[:, 0]), atol=1e-12)
