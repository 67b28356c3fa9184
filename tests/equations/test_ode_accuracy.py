"""Every method converges at its order, and does the work that SciPy's does for a tolerance."""

import numpy as np
import pytest
from benchmarks.ivp_set import hires
from scipy.integrate import solve_ivp

from eagle.ode import solve
from eagle.ode.methods.tableaux import RODAS5P

#: The order of the step, and of the dense output.
ORDERS = {
    "rk4": (4, 3),
    "dopri5": (5, 4),
    "tsit5": (5, 4),
    "dop853": (8, 7),
    "rosenbrock": (5, 4),
    "radau": (5, 3),
}
MU = 0.012277471


def spiral(t, y):
    """Nonlinear, coupled and not autonomous."""
    x, z = y
    pull = 1 - x * x - z * z
    return pull * x - (1 + t) * z, pull * z + (1 + t) * x


def exact_spiral(t):
    return np.array([np.cos(t + t * t / 2), np.sin(t + t * t / 2)]) / np.sqrt(
        1 + 3 * np.exp(-2 * t)
    )


def rate(errors):
    coarse, fine = np.linalg.norm(errors, axis=0)
    return np.log2(coarse / fine)


@pytest.mark.parametrize("method", ORDERS)
def test_the_order_of_convergence_and_that_of_the_dense_output(method):
    def fixed(t1, h):
        loose = {"atol": 1e9, "dt": h, "max_step": h}
        return solve(spiral, (0, t1), [0.5, 0], method=method, t_eval=[0.3 * h], **loose)

    order, dense = ORDERS[method]
    h = np.array([1, 0.5]) / (6 if method == "dop853" else 128)
    whole = fixed(2, h)
    assert whole.steps.tolist() == (2 / h).tolist()
    assert rate(whole.y_final - exact_spiral(whole.t_final)) == pytest.approx(order, abs=0.3)
    # Within the first step, the error is a local one.
    assert rate(whole.y[:, 0] - exact_spiral(0.3 * h)) == pytest.approx(dense + 1, abs=0.3)


def test_the_order_of_vern9():
    """Its leading errors are so small that they show only in a long run, or hardly at all."""
    h = np.array([1 / 16, 1 / 32, 1 / 4, 1 / 8])
    options = {"atol": 1e9, "dt": h, "max_step": h, "t_eval": [0.3 * h]}
    whole = solve(spiral, (0, 6), [0.5, 0], method="vern9", **options)
    assert whole.steps.tolist() == (6 / h).tolist()
    assert rate((whole.y_final - exact_spiral(whole.t_final))[:, :2]) == pytest.approx(9, abs=0.3)
    assert 9 < rate((whole.y[:, 0] - exact_spiral(0.3 * h))[:, 2:]) < 10


def test_the_saved_states_of_vern9_are_within_the_tolerance():
    tolerances, times = np.array([1e-5, 1e-8, 1e-11, 1e-14]), np.linspace(0, 6, 500)
    options = {"rtol": tolerances, "atol": np.tile(tolerances, (2, 1)), "t_eval": times}
    found = solve(spiral, (0, 6), [0.5, 0], method="vern9", **options).y
    assert (abs(found - exact_spiral(times)[..., None]).max(axis=(0, 1)) < 3 * tolerances).all()


def arenstorf(t, y):
    x, z, u, v = y
    earth, moon = ((x + MU) ** 2 + z * z) ** 1.5, ((x - 1 + MU) ** 2 + z * z) ** 1.5
    du = x + 2 * v - (1 - MU) * (x + MU) / earth - MU * (x - 1 + MU) / moon
    return u, v, du, z - 2 * u - (1 - MU) * z / earth - MU * z / moon


def lorenz(t, y):
    return 10 * (y[1] - y[0]), y[0] * (28 - y[2]) - y[1], y[0] * y[1] - 8 / 3 * y[2]


def brusselator(t, y):
    return 1 + y[0] ** 2 * y[1] - 4 * y[0], 3 * y[0] - y[0] ** 2 * y[1]


def rigid_body(t, y):
    return y[1] * y[2], -y[0] * y[2], -0.51 * y[0] * y[1]


ORBIT = (0, 17.0652165601579626), [0.994, 0, 0, -2.00158510637908252]
STANDARD = {
    arenstorf: ORBIT,
    lorenz: ((0, 3), [1, 1, 1]),
    brusselator: ((0, 20), [1.5, 3]),
    rigid_body: ((12, 0), [0, 1, 1]),
    spiral: ((0, 6), [0.5, 0]),
}


@pytest.mark.parametrize("f", STANDARD)
def test_the_error_and_the_steps_are_like_scipys(f):
    tolerances = np.array([1e-5, 1e-8])
    exact = solve_ivp(f, *STANDARD[f], "DOP853", rtol=1e-13, atol=1e-13).y[:, -1]
    for method, peer in [("RK45", "RK45"), ("tsit5", "RK45"), ("DOP853", "DOP853")]:
        atol = np.tile(tolerances, (len(exact), 1))
        ours = solve(f, *STANDARD[f], method=method, rtol=tolerances[None], atol=atol)
        for i, tolerance in enumerate(tolerances):
            theirs = solve_ivp(f, *STANDARD[f], peer, rtol=tolerance, atol=tolerance)
            error, other = (abs(y - exact).max() for y in (ours.y_final[:, i], theirs.y[:, -1]))
            # Our steps are SciPy's within 1%, which can make one more or less of however few.
            steps = pytest.approx(len(theirs.t) - 1, rel=0.25 if method != peer else 0.02, abs=1)
            assert ours.steps[i] == steps
            assert error < (4 if method != peer else 1.1) * other


@pytest.mark.parametrize("method", ["dopri5", "tsit5", "dop853", "vern9"])
def test_the_arenstorf_orbit_closes(method):
    end = solve(arenstorf, *ORBIT, method=method, rtol=1e-10, atol=1e-10).y_final[:, 0]
    assert abs(end - ORBIT[1]).max() < 4e4 * 1e-10  # SciPy's RK45 is off by 3.3e4 tolerances


def robertson(t, y):
    slow, back, fast = 0.04 * y[0], 1e4 * y[1] * y[2], 3e7 * y[1] ** 2
    return back - slow, slow - back - fast, fast


def test_robertson_reaches_the_value_of_the_test_set():
    solution = solve(robertson, (0, 1e11), [1, 0, 0], method="rosenbrock", rtol=1e-8, atol=1e-20)
    known = [2.083340149701255e-8, 8.333360770334713e-14, 0.9999999791665050]
    np.testing.assert_allclose(solution.y_final[:, 0], known, rtol=1e-7)
    assert solution.steps < 3000


def van_der_pol(t, y):
    return y[1], 1e6 * ((1 - y[0] ** 2) * y[1] - y[0])


def prothero_robinson(t, y):
    return [-1e6 * (y[0] - np.sin(t)) + np.cos(t)]


def half_order(t, y):
    """Its derivatives by the time and by the state are both infinite at the start."""
    return [1 + np.sqrt(t) - np.sqrt(abs(y[0])), abs(y[1]) ** 0.5 + 1]


STIFF = {
    van_der_pol: ((0, 2), [2, 0]),
    hires: ((0, 321.8122), [1, 0, 0, 0, 0, 0, 0, 0.0057]),
    prothero_robinson: ((0, 10), [1]),
    half_order: ((0, 1), [0, 0]),
}


@pytest.mark.parametrize("method", ["rosenbrock", pytest.param("Radau", marks=pytest.mark.slow)])
@pytest.mark.parametrize("f", STIFF)
def test_stiff_problems(f, method):
    exact = solve_ivp(f, *STIFF[f], "LSODA", rtol=1e-11, atol=1e-13).y[:, -1]
    ours = solve(f, *STIFF[f], method=method)
    np.testing.assert_allclose(ours.y_final[:, 0], exact, rtol=1e-5)
    assert ours.steps < 3 * len(solve_ivp(f, *STIFF[f], "BDF", rtol=1e-6, atol=1e-9).t)


def valve(t, y, k):
    return np.cos(t) - k * max(y[0] - 1, 0)


@pytest.mark.parametrize("method", ["rosenbrock", pytest.param("auto", marks=pytest.mark.slow)])
def test_a_stiffness_may_end_at_a_kink(method):
    found = solve(valve, (0, 7), [0.5], (np.logspace(4, 11, 8),), method)
    np.testing.assert_allclose(found.y_final, np.sin(7), rtol=1e-5)


@pytest.mark.parametrize("method", ["rosenbrock", pytest.param("radau", marks=pytest.mark.slow)])
def test_a_stiffness_may_fade_within_a_step(method):
    def fading(t, y):
        return 0.1 * np.cos(t) - 1e12 * np.exp(-30 * t) * (y[0] - 1), y[2], -y[1]

    exact = solve_ivp(fading, (0, 2), [1, 1, 0], "Radau", rtol=1e-9, atol=1e-12, max_step=0.01)
    found = solve(fading, (0, 2), [1, 1, 0], method=method)
    np.testing.assert_allclose(found.y_final[:, 0], exact.y[:, -1], rtol=3e-6)


def test_rosenbrock_pivots_where_the_diagonal_vanishes():
    """With a step of 1 its matrix is 1 / gamma - J, whose corner is then 0."""
    corner = 1 / RODAS5P.gamma
    options = {"method": "rosenbrock", "dt": 1, "atol": 1e9}
    forth = solve(
        lambda t, y: (corner * y[0] - 9 * y[1], 3 * y[0] - 5 * y[1]), (0, 1), [1, 2], **options
    )
    back = solve(
        lambda t, y: (3 * y[1] - 5 * y[0], corner * y[1] - 9 * y[0]), (0, 1), [2, 1], **options
    )
    assert forth.steps == back.steps == 1
    np.testing.assert_allclose(forth.y_final, back.y_final[::-1], rtol=1e-12)
