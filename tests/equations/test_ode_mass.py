"""`mass @ y' = f`: regular and singular matrices, starts, events, gradients and refusals."""

from types import SimpleNamespace

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse

import eagle
from eagle.ode import Event, Schedule, solve
from eagle.ode.arguments import State
from eagle.ode.mass import Mass
from hawk.errors import BadType, BadValue

stiff_methods = pytest.mark.parametrize(
    "method", ["rosenbrock", pytest.param("radau", marks=pytest.mark.slow)]
)
TIGHT = {"rtol": 1e-9, "atol": 1e-11}
LAST_IS_FREE = np.diag([1.0, 0.0])


def drain(t, y, k):
    """The flow is the root of the level, which so falls as `(1 - k t / 2)**2` from 1."""
    level, flow = y
    return -k * flow, level - flow**2


def drained(t, k):
    return np.array([(1 - k * t / 2) ** 2, 1 - k * t / 2])


@pytest.mark.parametrize("method", ["rosenbrock", "radau"])
def test_a_start_is_moved_onto_its_constraint_and_stays_there(method):
    k, times = np.array([0.5, 1.0, 1.5]), np.linspace(0, 1, 5)
    y0 = [[1, 1, 1], [1, 30, 1e-3]]
    found = solve(drain, (0, 1), y0, (k,), method, mass=LAST_IS_FREE, t_eval=times, **TIGHT)
    assert (found.status == 0).all()
    np.testing.assert_allclose(found.y, drained(times[:, None], k), rtol=1e-8)


@stiff_methods
def test_a_regular_mass_in_any_form(method):
    mass = np.array([[2, 1, 0], [0, 0, 3], [1, 4, 1]])
    rates = np.array([[-300.0, 1, 0], [0, 2, -5], [1, -9, 0]])
    exact = scipy.linalg.expm(np.linalg.solve(mass, rates)) @ [1, 2, 3]

    def f(t, y):
        return rates @ y

    forms = mass, mass.tolist(), np.asfortranarray(mass), scipy.sparse.csr_array(mass)
    for form in forms:
        found = solve(f, (0, 1), [1, 2, 3], (), method, mass=form, **TIGHT)
        np.testing.assert_allclose(found.y_final[:, 0], exact, rtol=1e-7)


@stiff_methods
def test_constraints_that_hide_in_dependent_rows(method):
    """A capacitor between two resistors: its charge is kept at the start, and then decays."""
    mass = 0.1 * np.array([[1, -1], [-1, 1]])
    found = solve(lambda t, y: -y, (0, 0.3), [3, 1], (), method, mass=mass, t_eval=[0], **TIGHT)
    np.testing.assert_allclose(found.y[:, 0, 0], [1, -1])
    np.testing.assert_allclose(found.y_final[:, 0], np.exp(-1.5) * np.array([1, -1]), rtol=1e-8)


@pytest.mark.slow
@stiff_methods
def test_an_event_of_a_free_component_and_its_gradient(method):
    k = np.array([0.5, 2.0])
    options = {"mass": LAST_IS_FREE, "until": lambda t, y, k: y[1] - 0.25, "record": True}
    found = solve(drain, (0, 9), [1, 2], (k,), method, **options, **TIGHT)
    np.testing.assert_allclose(found.t_final, 1.5 / k, rtol=1e-8)
    by = eagle.diff.reverse(found.record, {"t_final": np.ones(2)})
    np.testing.assert_allclose(by["k"], -1.5 / k**2, rtol=1e-7)
    # The guess of the flow counts for nothing.
    np.testing.assert_allclose(by["y0"], [np.sum(1 / k), 0], rtol=1e-7, atol=1e-9)


@pytest.mark.slow
@stiff_methods
def test_the_constraint_is_met_again_after_each_action(method):
    refill = Event(lambda t, y, k: y[1] - 0.5, -1, lambda t, y, k: (1, y[1]), terminal=3)
    dose = Schedule([0.5], lambda t, y, i, k: (4, y[1]))
    options = {"mass": LAST_IS_FREE, "events": [refill, dose], "t_eval": [0.5, 4]}
    found = solve(drain, (0, 9), [1, 1], (1.0,), method, **options, **TIGHT)
    np.testing.assert_allclose(found.t_events[0][:, 0], [3.5, 4.5, 5.5], rtol=1e-8)
    np.testing.assert_allclose(found.y[:, :, 0], [[4, 0.5625], [2, 0.75]], rtol=1e-8)
    np.testing.assert_allclose(found.y_final[:, 0], [1, 1], rtol=1e-8)


@pytest.mark.slow
@stiff_methods
def test_a_constraint_that_jumps(method):
    def f(t, y, on):
        return y[1], (2 if t > on else 0) - y[0] - y[1]

    on = np.array([0.3, 0.7])
    found = solve(f, (0, 1), [0, 0], (on,), method, mass=LAST_IS_FREE, record=True, **TIGHT)
    left = 2 * np.exp(on - 1)
    np.testing.assert_allclose(found.y_final, [2 - left, left], rtol=1e-8)
    slopes = eagle.diff.jacobian(found.record, "y_final", "on")
    np.testing.assert_allclose(slopes, [-left, left], rtol=1e-7)


def robertson(t, y, k1, k2):
    slow, back, fast = k1 * y[0], k2 * y[1] * y[2], 3e7 * y[1] ** 2
    return back - slow, slow - back - fast, fast


def robertson_with_its_sum(t, y, k1, k2):
    return *robertson(t, y, k1, k2)[:2], y[0] + y[1] + y[2] - 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("f", "mass"),
    [(robertson, None), (robertson_with_its_sum, np.diag([1, 1, 0]))],
    ids=["stiff", "algebraic"],
)
@stiff_methods
def test_gradients_match_finite_differences(f, mass, method):
    def end(k):
        options = {"mass": mass, "rtol": 1e-10, "atol": 1e-16, "record": True}
        return solve(f, (0, 400), [1, 0, 0], tuple(k[:, None]), method, **options)

    k, weights = np.array([0.04, 1e4]), np.array([[1], [1e5], [-2]])
    by = eagle.diff.reverse(end(k).record, {"y_final": weights})
    for name, step in zip(("k1", "k2"), np.diag(1e-4 * k), strict=True):
        change = np.sum(weights * (end(k + step).y_final - end(k - step).y_final))
        np.testing.assert_allclose(by[name], change / (2 * step.sum()), rtol=1e-6)


@pytest.mark.slow
def test_a_guess_far_below_atol_is_not_taken_for_a_solution():
    def acid(t, y):
        return -0.1 * y[0], y[1] - 1e-14 / y[1] - 1e-3 * y[0]

    y0 = [np.ones(4), [1e-7, 1e-12, 1e-14, 1e-20]]
    found = solve(acid, (0, 1), y0, (), "rosenbrock", atol=1e-6, mass=LAST_IS_FREE, t_eval=[0])
    np.testing.assert_allclose(found.y[1, 0], 1e-3, rtol=1e-6)


@pytest.mark.slow
def test_a_mass_of_zeros():
    found = solve(lambda t, y: y**2 - t, (1, 4), [3], (), "rosenbrock", mass=[[0]])
    np.testing.assert_allclose(found.y_final, 2, rtol=1e-6)


@pytest.mark.parametrize("width", [4, 12, 30, 80])
def test_the_rank_of_a_dense_mass_is_found_through_its_rounding(width):
    for seed in range(400 // width):
        left, right = np.random.default_rng(seed).normal(size=(2, width, width))
        mass = left * (np.arange(width) <= width // 2) @ right
        matrix, mixture = Mass.of(mass, State(width, False, (width,))).separated()
        assert matrix.any(axis=1).sum() == width // 2 + 1
        np.testing.assert_allclose(mixture @ mass, matrix, atol=1e-11)


def test_a_tiny_mass_is_no_constraint():
    for mass in np.diag([1, 1e-30]), [[1, 0], [1, 1e-30]], [[1, 1], [1e-30, 0]]:
        assert Mass.of(mass, State(2, False, (2,))).separated()[0].any(axis=1).all()


def pendulum(t, y):
    x, z, u, v, tension = y
    return u, v, -tension * x, -tension * z - 1, x * x + z * z - 1


def test_a_higher_index_is_refused_where_the_pattern_shows_it():
    with pytest.raises(BadValue, match=r"index above 1.*differentiate a constraint"):
        solve(pendulum, (0, 1), [1, 0, 0, 0, 0], (), "radau", mass=np.diag([1, 1, 1, 1, 0]))


@stiff_methods
def test_a_sample_of_higher_index_or_with_no_consistent_start_fails_alone(method):
    def f(t, y, a, b):
        return 1, a * y[1] ** 2 + y[0] - b

    # Regular; singular, on its constraint and off it; with no root; with a root that ends.
    a, b = [1, 0, 0, 1, 1], [9, 1, 2, -1, 1.4]
    with pytest.warns(RuntimeWarning, match=r"singular matrix.*index 1"):
        found = solve(f, (0, 1), [1, 1], (a, b), method, mass=LAST_IS_FREE)
    assert found.status[:4].tolist() == [0, -5, -5, -5]
    assert found.status[4] < 0
    np.testing.assert_allclose(found.y_final[1, 0], np.sqrt(7), rtol=1e-5)
    assert (found.y_final[:, 1:4] == 1).all()
    np.testing.assert_allclose(found.t_final[1:], [0, 0, 0, 0.4], atol=1e-2)


@pytest.mark.slow
@stiff_methods
def test_constraints_that_repeat_each_other_but_for_rounding_are_singular(method):
    def f(t, y):
        unmet = 0.3 * y[1] + 0.7 * y[2] - y[0]
        return -y[1], unmet, 0.1 * unmet

    with pytest.warns(RuntimeWarning, match="status -5"):
        assert solve(f, (0, 1), [1, 1, 1], (), method, mass=np.diag([1, 0, 0])).status == -5


@pytest.mark.slow
@stiff_methods
def test_float32(method):
    found = solve(drain, (0, 1), np.float32([1, 3]), (1.0,), method, 1e-5, 1e-6, mass=LAST_IS_FREE)
    assert found.y_final.dtype == np.float32
    np.testing.assert_allclose(found.y_final[:, 0], drained(1, 1), rtol=1e-4)


@pytest.mark.parametrize(
    ("mass", "method", "error", "words"),
    [
        (np.eye(3), "radau", BadValue, r"shape \(3, 3\), but y0 has 2"),
        ([1, 0], "radau", BadValue, r"np\.diag\(mass\)"),
        (np.ones((2, 2, 5)), "radau", BadValue, "for all the samples"),
        ([[1, np.nan], [0, 1]], "radau", BadValue, "NaN"),
        (np.eye(2) * 1j, "radau", BadType, "real numbers"),
        ([[1, 0], [1]], "radau", BadType, "cannot be read"),
        (lambda t, y: np.eye(2), "radau", BadType, "constant matrix"),
        (SimpleNamespace(requires_grad=True), "radau", BadValue, "gradient, which would be lost"),
        (LAST_IS_FREE, "dopri5", BadValue, "takes no mass; give method='rosenbrock'"),
    ],
)
def test_a_bad_mass_is_refused(mass, method, error, words):
    with pytest.raises(error, match=words):
        solve(drain, (0, 1), [1, 1], (1.0,), method, mass=mass)
