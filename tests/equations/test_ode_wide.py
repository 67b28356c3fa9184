"""Systems of many components: their sparsity, their pivots, and all else that a solve offers."""

import numpy as np
import pytest
import scipy.linalg

import eagle
from eagle.ode import Event, Schedule, solve, solvers
from eagle.ode.methods.tableaux import RODAS5P
from hawk import Index, Param, Scalar, Table

slow = pytest.mark.slow
WIDTH = 40
RING = np.roll(np.eye(WIDTH), 1, 0) + np.roll(np.eye(WIDTH), -1, 0) - 2 * np.eye(WIDTH)
START = 1 + np.cos(np.arange(WIDTH) ** 2)
NEIGHBOURS = (np.arange(WIDTH) + np.array([[-1], [1]])) % WIDTH


@pytest.fixture
def planned(monkeypatch):
    """What each stiff kernel that is made knows of its matrices."""
    found, plain = [], solvers.equations_of

    def noted(*args, **options):
        found.append((equations := plain(*args, **options)).implicit)
        return equations

    solvers.solver_for.cache_clear()
    monkeypatch.setattr(solvers, "equations_of", noted)
    return found


def by_roll(t, y, k):
    return k * (np.roll(y, 1) + np.roll(y, -1) - 2 * y)


def by_loop(t, y, k):
    slope = np.zeros(len(y))
    for i in range(len(y)):
        slope[i] = k * (y[(i - 1) % len(y)] + y[(i + 1) % len(y)] - 2 * y[i])
    return slope


def by_slices(t, y, k):
    padded = np.concatenate([y[-1:], y, y[:1]])
    return k * (padded[:-2] + padded[2:] - 2 * padded[1:-1])


def by_matrix(t, y, k):
    return k * (RING @ y)


def by_indices(t, y, k):
    return k * (y[NEIGHBOURS[0]] + y[NEIGHBOURS[1]] - 2 * y)


def diffused(kt):
    return np.transpose([scipy.linalg.expm(one * RING) @ START for one in kt])


@pytest.mark.parametrize(
    ("f", "method"),
    [
        (by_roll, "rosenbrock"),
        pytest.param(by_loop, "radau", marks=slow),
        *(pytest.param(f, "rosenbrock", marks=slow) for f in (by_slices, by_matrix, by_indices)),
    ],
)
def test_the_pattern_is_found_however_f_is_written(f, method, planned):
    k = np.array([1, 30, 1e6])
    found = solve(f, (0, 1), START, (k,), method)
    np.testing.assert_allclose(found.y_final, diffused(k), rtol=1e-6)
    assert found.steps.max() < 200
    assert ((planned[0].jacobian.sources >= 0) == (RING != 0)).all()
    assert len(planned[0].factorings[0].sparse.columns) < 5 * WIDTH


@slow
def test_a_pattern_that_cannot_be_known_is_dense(planned):
    def f(t, y, shift: Param[Index]):
        slope = np.zeros(len(y))
        for i in range(len(y)):
            slope[i] = 30 * (y[(i - shift) % len(y)] + y[(i + shift) % len(y)] - 2 * y[i])
        return slope

    found = solve(f, (0, 1), START, (1,), "rosenbrock")
    np.testing.assert_allclose(found.y_final, diffused([30]), rtol=1e-6)
    assert (planned[0].jacobian.sources >= 0).all()


@slow
def test_a_hub_is_eliminated_last(planned):
    def f(t, y):
        return np.concatenate([[np.sum(y[1:] - y[0])], y[0] - y[1:]]) * 1e5

    found = solve(f, (0, 1), START, method="rosenbrock")
    np.testing.assert_allclose(found.y_final, START.mean(), rtol=1e-9)
    assert len(planned[0].factorings[0].sparse.columns) == 3 * WIDTH - 2


@pytest.mark.parametrize("width", [10, pytest.param(80, marks=slow)])
def test_a_sample_whose_pivots_vanish_gets_others(width, planned):
    """With a step of 1 the matrix is 1 / gamma - J. The pairs are apart, so each can be checked."""

    def pairs(t, y, corner):
        u, v = y[0::2], y[1::2]
        return np.stack([corner * u - 9 * v, 3 * u + corner * v], axis=1).reshape(-1)

    edge = 1 / RODAS5P.gamma
    corners = np.array([-1, edge, edge + 1e-12, 2, edge - 1e-8])
    options = {"args": (corners,), "method": "rosenbrock", "dt": 1, "atol": 1e12}
    found = solve(pairs, (0, 1), np.tile([1, 2], width // 2), **options)
    assert planned[0].factorings[0].sparse
    assert (found.steps == 1).all()
    alone = solve(pairs, (0, 1), [1, 2], **options).y_final
    np.testing.assert_allclose(found.y_final, np.tile(alone, (width // 2, 1)), rtol=1e-10)


def test_a_step_whose_matrix_is_singular_is_made_shorter():
    rate = 1 / RODAS5P.gamma
    found = solve(lambda t, y: rate * y, (0, 1), [1], method="rosenbrock", dt=1)
    np.testing.assert_allclose(found.y_final, np.exp(rate), rtol=1e-5)


@slow
@pytest.mark.parametrize("method", ["rosenbrock", "radau"])
def test_a_dense_system(method):
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(100, 100)))[0]
    matrix, y0 = basis * -np.logspace(-1, 6, 100) @ basis.T, np.linspace(1, 2, 100)

    def f(t, y, rates: Table[Scalar]):
        return rates.reshape(100, 100) @ y

    found = solve(f, (0, 1), y0, (matrix.ravel(),), method)
    np.testing.assert_allclose(found.y_final[:, 0], scipy.linalg.expm(matrix) @ y0, atol=1e-6)


@pytest.mark.parametrize(
    ("width", "method"),
    [(10_000, "tsit5"), *(pytest.param(1000, one, marks=slow) for one in ("auto", "radau"))],
)
def test_the_widest_systems(width, method):
    angle, k = 2 * np.pi * 7 / width, np.array([0.5, 3 if method == "tsit5" else 3000])
    wave = np.cos(angle * np.arange(width))
    found = solve(by_roll, (0, 1), 2 + wave, (k,), method)
    exact = 2 + np.outer(wave, np.exp(2 * k * (np.cos(angle) - 1)))
    np.testing.assert_allclose(found.y_final, exact, rtol=1e-6)
    assert found.steps.max() < 100


@slow
@pytest.mark.parametrize(
    ("method", "width", "dtype"),
    [("dop853", 70, np.float64), ("rosenbrock", 70, np.float32), ("radau", 20, np.float64)],
)
def test_events_schedules_switches_and_saved_states(method, width, dtype):
    rates = np.linspace(1, 2, width)

    def f(t, y, on):
        return -rates * y if t > on else 0 * y

    double = Event(lambda t, y, on: y[0] - 0.5, -1, lambda t, y, on: 2 * y, terminal=2)
    swap = Schedule([0.25], lambda t, y, k, on: y[::-1])
    on, y0 = dtype([0.5, 0.75]), np.linspace(3, 1, width, dtype=dtype)
    found = solve(f, (0, 9), y0, (on,), method, events=[double, swap], t_eval=[0.1, 1])
    assert found.y_final.dtype == dtype
    np.testing.assert_allclose(found.t_events[0], on + np.log([[2], [4]]), rtol=1e-5)
    np.testing.assert_allclose(found.y[:, 0, 0], y0)
    decayed = y0[::-1, None] * np.exp(np.outer(rates, on - 1))
    np.testing.assert_allclose(found.y[:, 1], decayed, rtol=1e-5)
    np.testing.assert_allclose(found.y_final[:, 1], y0[::-1] * 4 ** (1 - rates), rtol=1e-5)


@slow
@pytest.mark.parametrize("method", ["tsit5", "rosenbrock"])
def test_both_modes_of_derivative(method):
    k, seed = np.array([1.0, 20.0]), np.sin(np.arange(2 * WIDTH)).reshape(WIDTH, 2)
    found = solve(by_roll, (0, 1), START, (k,), method, rtol=1e-8, record=True)
    by_k = RING @ diffused(k)
    np.testing.assert_allclose(eagle.diff.jacobian(found.record, "y_final", "k"), by_k, atol=1e-7)
    by = eagle.diff.reverse(found.record, {"y_final": seed})
    np.testing.assert_allclose(by["k"], np.sum(seed * by_k, axis=0), atol=1e-7)
    by_y0 = sum(scipy.linalg.expm(one * RING) @ w for one, w in zip(k, seed.T, strict=True))
    np.testing.assert_allclose(by["y0"], by_y0, atol=1e-7)


@slow
def test_the_true_reverse_of_radau():
    """It has too many inputs for tangents, and few enough components to compile soon."""
    times = np.linspace(0.1, 0.9, 9)
    doses = Schedule(times, lambda t, y, i, k: y + 1)
    options = {"events": doses, "rtol": 1e-8, "record": True}
    found = solve(lambda t, y, k: -k * y, (0, 1), [0], (20.0,), "radau", **options)
    by = eagle.diff.reverse(found.record, {"y_final": np.ones((1, 1))})
    np.testing.assert_allclose(by["events[0].times"], 20 * np.exp(20 * (times - 1)), atol=1e-6)


@slow
def test_ends_that_are_constraints():
    def rod(t, y, k):
        return np.concatenate([[y[0] - 1], k * (y[:-2] + y[2:] - 2 * y[1:-1]), [y[-1] - 3]])

    mass = np.diag([0, *np.ones(98), 0])
    found = solve(rod, (0, 1), np.zeros(100), (1e6,), "rosenbrock", mass=mass)
    np.testing.assert_allclose(found.y_final[:, 0], np.linspace(1, 3, 100), rtol=1e-6)
