import numpy as np
import pytest

from fnoflow.equations.darcy import Darcy, neumann_fields, solve_darcy


def poisson(points):
    """-Laplacian u = 1 on the square: x (1 - x) / 2, less the harmonic function that matches it."""
    x = np.linspace(0, 1, points)[:, None, None]
    y = x.reshape(1, -1, 1)
    k = np.pi * np.arange(1, 2000, 2)
    cosh_ratio = (np.exp(-k * y) + np.exp(k * (y - 1))) / (1 + np.exp(-k))
    return (x * (1 - x) / 2)[..., 0] - (4 / k**3 * np.sin(k * x) * cosh_ratio).sum(axis=-1)


def layered(points, terms=99):
    """u for a = exp(2x). Each sine in y leaves -u'' - 2u' + k^2 u = 4 exp(-2x) / k along x."""
    x = np.linspace(0, 1, points)
    u = np.zeros((points, points))
    for k in np.pi * np.arange(1, 2 * terms, 2):
        root = np.sqrt(1 + k**2)
        free = np.stack([np.exp((root - 1) * (x - 1)), np.exp(-(root + 1) * x)], axis=1)
        forced = 4 / k**3 * np.exp(-2 * x)
        profile = forced - free @ np.linalg.solve(free[[0, -1]], forced[[0, -1]])
        u += np.outer(profile, np.sin(k * x))
    return u


@pytest.mark.parametrize(
    ("a", "exact"),
    [
        (lambda x: 3 + 0 * x, lambda points: poisson(points) / 3),
        (lambda x: np.exp(2 * x), layered),
    ],
    ids=["uniform", "layered"],
)
def test_it_converges_to_a_closed_form_at_second_order(a, exact):
    errors = []
    for points in (17, 33, 65):
        field = np.outer(a(np.linspace(0, 1, points)), np.ones(points))
        expected = exact(points)
        errors.append(np.abs(solve_darcy(field) - expected).max() / expected.max())
    assert errors[-1] < 5e-4
    assert -np.diff(np.log2(errors)) == pytest.approx(2, abs=0.1)


def test_every_cell_of_a_drawn_medium_balances_its_fluxes():
    equation = Darcy(points=12)
    a = equation.draw(np.random.default_rng(0), 1)
    u = equation.solve(a)[0, 0]
    assert set(np.unique(a)) == {3, 12}
    assert not u[[0, -1]].any()
    assert not u[:, [0, -1]].any()
    for i, j in np.ndindex(10, 10):
        here = (i + 1, j + 1)
        around = [(i, j + 1), (i + 2, j + 1), (i + 1, j), (i + 1, j + 2)]
        outflow = sum((a[0, 0][here] + a[0, 0][n]) / 2 * (u[here] - u[n]) for n in around)
        assert outflow == pytest.approx(1 / 11**2)


def test_the_field_has_the_stated_covariance():
    """Against the inverse of a finite-difference Neumann Laplacian, on cell centres."""
    cells, samples = 24, 600
    steps = np.diff(np.eye(cells), axis=0) * cells
    line = steps.T @ steps
    operator = np.kron(line, np.eye(cells)) + np.kron(np.eye(cells), line) + 9 * np.eye(cells**2)
    expected = cells**2 * np.linalg.inv(operator @ operator) - 1 / 81
    x = (np.arange(cells) + 0.5) / cells
    fields = neumann_fields(np.random.default_rng(0), samples, x).reshape(samples, -1)
    variances, directions = np.linalg.eigh(expected)
    assert np.abs(fields.mean(axis=1)).max() < 1e-3  # no constant mode
    whitened = fields @ directions[:, -12:] / np.sqrt(variances[-12:])
    assert np.abs(whitened.T @ whitened / samples - np.eye(12)).max() < 0.2
    assert whitened.var() == pytest.approx(1, abs=0.06)


def test_a_seed_is_the_same_medium_on_every_grid():
    coarse, fine = (Darcy(points=n).draw(np.random.default_rng(1), 3) for n in (9, 33))
    np.testing.assert_array_equal(coarse, fine[..., ::4, ::4])
