import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.signal import resample

from fnoflow.equations.catalogue import read_equation
from fnoflow.equations.navier_stokes import NavierStokes
from fnoflow.equations.vorticity import Flow
from fnoflow.errors import InputError

TAU = 2 * np.pi


def mesh(points):
    return np.meshgrid(*NavierStokes(points=points).coordinates(), indexing="ij")


def drawn(equation, samples=1):
    return equation.draw(np.random.default_rng(0), samples)


def on_grid(values, points):
    return resample(resample(values, points, axis=-1), points, axis=-2)


@pytest.mark.parametrize(("points", "viscosity"), [(16, 1e-3), (15, 0.01), (8, 1)])
def test_a_taylor_green_vortex_decays_while_the_forcing_grows(points, viscosity):
    """Both have |k|^2 = 8 pi^2, so w is a multiple of psi, and nothing is advected."""
    x, y = mesh(points)
    vortex = np.sin(TAU * x) * np.cos(TAU * y)
    forcing = 0.1 * (np.sin(TAU * (x + y)) + np.cos(TAU * (x + y)))
    rate = 2 * TAU**2 * viscosity
    exact = vortex * np.exp(-3 * rate) + forcing * (1 - np.exp(-3 * rate)) / rate
    w = NavierStokes(points=points, viscosity=viscosity, time=3).solve(vortex[None, None])
    np.testing.assert_allclose(w[0, 0], exact, atol=1e-12)


def test_the_right_forcing_holds_an_advected_flow_still():
    """psi = sin X + cos 2Y, whose v . grad w is worked out by hand."""
    x, y = (TAU * axis for axis in mesh(16))
    w = np.sin(x) + 4 * np.cos(2 * y)  # with psi over (2 pi)^2
    advection = 6 * np.cos(x) * np.sin(2 * y)
    diffusion = -0.01 * TAU**2 * (np.sin(x) + 16 * np.cos(2 * y))
    np.testing.assert_allclose(Flow(0.01, advection - diffusion).advance(w, 1), w, atol=1e-10)


def test_a_drawn_flow_agrees_with_a_plain_solver():
    """The advective form on a finer grid, by SciPy's Runge-Kutta."""
    equation = NavierStokes(points=32, time=4)
    a = drawn(equation)
    x, y = mesh(48)
    kx, ky = np.meshgrid(*[TAU * np.fft.fftfreq(48, 1 / 48)] * 2, indexing="ij")
    square = kx**2 + ky**2

    def rate(_, values):
        w = np.fft.fft2(values.reshape(48, 48))
        psi = w / np.where(square, square, 1)
        spectra = [1j * ky * psi, -1j * kx * psi, 1j * kx * w, 1j * ky * w, -square * w]
        vx, vy, wx, wy, laplacian = np.fft.ifft2(spectra).real
        forcing = 0.1 * (np.sin(TAU * (x + y)) + np.cos(TAU * (x + y)))
        return (forcing + 1e-3 * laplacian - vx * wx - vy * wy).ravel()

    plain = solve_ivp(rate, (0, 4), on_grid(a, 48).ravel(), rtol=1e-8, atol=1e-9).y[:, -1]
    np.testing.assert_allclose(on_grid(equation.solve(a), 48).ravel(), plain, atol=1e-6)


def test_the_step_is_of_fourth_order():
    flow = Flow(1e-3, np.zeros((16, 16)))
    results = []
    for steps in (16, 32, 64, 128):
        w = flow._spectrum(10 * drawn(NavierStokes(points=16))[0, 0])
        for _ in range(steps):
            w = flow.step(w, 1 / steps)
        results.append(w)
    changes = np.abs(np.diff(results, axis=0)).max(axis=(1, 2))
    assert -np.diff(np.log2(changes)) == pytest.approx(4, abs=0.2)


def test_a_seed_is_one_flow_to_which_grids_converge_faster_than_a_power():
    *coarse, fine = (NavierStokes(points=points) for points in (12, 16, 24, 40))
    reference = fine.solve(drawn(fine))
    errors = [np.abs(on_grid(one.solve(drawn(one)), 40) - reference).max() for one in coarse]
    orders = -np.diff(np.log(errors)) / np.diff(np.log([12, 16, 24]))
    assert 6 < orders[0] < orders[1]
    assert errors[1] < 1e-3  # the coarsest grid that is allowed


def test_the_input_has_the_stated_covariance():
    fields = drawn(NavierStokes(points=9), 400)[:, 0]
    power = (np.abs(np.fft.fft2(fields) / 81) ** 2).mean(axis=0)
    k = TAU * np.fft.fftfreq(9, 1 / 9)
    ratios = (power / (7**3 * (np.add.outer(k**2, k**2) + 49) ** -2.5)).ravel()
    assert ratios[0] < 1e-20
    assert ratios[1:] == pytest.approx(1, abs=0.2)
    assert ratios[1:].mean() == pytest.approx(1, abs=0.03)


def test_a_viscosity_that_the_grid_cannot_resolve_is_refused_with_a_grid_that_can():
    given = {"equation": "navier_stokes", "viscosity": 1e-5, "time": 20, "holdout": 0}
    with pytest.raises(InputError, match=r"data.viscosity is 1e-05. 64 .*points of at least 229"):
        read_equation(given, "data")
    assert read_equation(given | {"points": 229}, "data").grid == (229, 229)
