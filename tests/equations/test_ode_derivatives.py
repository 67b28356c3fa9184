"""Derivatives of solves in every mode: at rest, and through events, actions and switches."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import expm

import hawk
from eagle.diff import forward, jacobian, reverse
from eagle.ode import Event, Schedule, derivatives, solve
from hawk import Scalar, Series
from hawk.math import sign

slow = pytest.mark.slow
TIGHT = {"rtol": 1e-10, "atol": 1e-12, "record": True}


def modes(*quick, later=()):
    marked = [*quick, *(pytest.param(mode, marks=slow) for mode in later)]
    return pytest.mark.parametrize("slopes", marked, indirect=True)


@pytest.fixture
def slopes(request, monkeypatch):
    """Gives each sample's slopes of one item of an output, by each item of some inputs.

    The inputs are given by name, with the samples last. `reverse` has two routes.
    """
    monkeypatch.setattr(derivatives, "_FEW", 0 if request.param == "adjoint" else 99)

    def by_forward(solution, of, item, **inputs):
        found = {name: np.zeros(np.shape(x)) for name, x in inputs.items()}
        for name, rows in found.items():
            for place in np.ndindex(rows.shape[:-1]):
                dots = {other: np.zeros_like(x) for other, x in found.items()}
                dots[name][place] = 1
                rows[place] = forward(solution.record, dots)[of][item]
        return found

    def by_jacobian(solution, of, item, **inputs):
        blocks = jacobian(solution.record, of, [*inputs])
        return {name: block[item] for name, block in blocks.items()}

    def by_reverse(solution, of, item, **inputs):
        name, _, place = of.partition("[")
        output = getattr(solution, name)
        seed = np.zeros_like(output[int(place[:-1])] if place else output)
        seed[item] = 1
        return reverse(solution.record, {of: seed}, [*inputs])

    return {"forward": by_forward, "jacobian": by_jacobian}.get(request.param, by_reverse)


def close(found, tolerance=1e-7, **expected):
    for name, value in expected.items():
        value = np.broadcast_to(value, found[name].shape)
        assert_allclose(found[name], value, rtol=tolerance, atol=tolerance, err_msg=name)


def relax(t, y, a, k):
    return a - k * y


def at_rest(method="dopri5", dtype=np.float64):
    a = np.array([5, 5e6, 5e-6, 0], dtype)
    return solve(relax, (0, 100), (2 * a)[None], (a, 0.5), method, record=True), a


@modes("forward", "jacobian", "tangents", "adjoint")
def test_a_steady_state_has_its_slopes(slopes):
    solution, a = at_rest()
    close(slopes(solution, "y_final", 0, a=a), 1e-5, a=2)


@slow
@modes("tangents", "adjoint")
@pytest.mark.parametrize(("method", "dtype"), [("rosenbrock", np.float64), ("tsit5", np.float32)])
def test_a_steady_state_has_its_slopes_when_stiff_and_in_float32(slopes, method, dtype):
    solution, a = at_rest(method, dtype)
    found = slopes(solution, "y_final", 0, a=a)
    close(found, 2e-5, a=2)


def test_a_tangent_or_a_seed_of_any_size_is_as_accurate():
    record = at_rest()[0].record
    for size in 1e-200, 1e-20, 1e20, 1e200:
        assert_allclose(forward(record, {"a": [size] * 4})["y_final"], 2 * size, rtol=1e-5)
        assert_allclose(reverse(record, {"y_final": [[size] * 4]})["a"], 2 * size, rtol=1e-5)


def test_a_record_changes_no_result():
    a = np.array([5.0, 1, 2, 3])
    plain, recorded = (solve(relax, (0, 9), [a], (a, 0.5), record=r) for r in (False, True))
    forward(recorded.record, {"a": a})
    assert_array_equal(recorded.y_final, plain.y_final)
    assert_array_equal(recorded.steps, plain.steps)


def test_a_derivative_that_runs_out_of_steps_is_nan_and_harms_no_other():
    k = np.array([1e6, 0.5])
    solution = solve(relax, (0, 100), [[0, 0]], (np.zeros(2), k), max_steps=500, record=True)
    assert not solution.status.any()
    for found in forward(solution.record, {"a": [1, 1]})["y_final"][0], by_a(solution):
        assert_allclose(found, [np.nan, 2], rtol=1e-5)


def by_a(solution):
    return reverse(solution.record, {"y_final": np.ones_like(solution.y_final)})["a"]


@modes("tangents", later=["adjoint"])
def test_a_spring_at_rest_has_the_slopes_of_a_swing(slopes):
    y0, options = np.zeros((2, 1)), {"rtol": 1e-12, "atol": 1e-12, "record": True}
    solution = solve(lambda t, y: (y[1], -y[0]), (0, 20), y0, **options)
    close(slopes(solution, "y_final", 0, y0=y0), 1e-10, y0=[[np.cos(20)], [np.sin(20)]])


@slow
def test_a_jacobian_of_many_directions_is_the_matrix_exponential():
    def ring(t, y, k):
        return k * (np.roll(y, 1) - y)

    k, matrix = np.array([0.5, 2]), np.roll(np.eye(18), 1, 0) - np.eye(18)
    solution = solve(ring, (0, 3), np.zeros(18), (k,), rtol=1e-8, record=True)
    expected = np.stack([expm(3 * rate * matrix) for rate in k], -1)
    assert_allclose(jacobian(solution.record, "y_final", "y0"), expected, atol=1e-7)


def switched(t, y, a, lag):
    return a if y[0] < 1 else 3, (1 if t >= lag else 0) - y[1]


@modes("tangents", later=["adjoint"])
def test_a_switch_of_the_state_or_the_time_adds_its_term(slopes):
    a, lag = np.array([1, 2, 0.25, 0.8]), np.array([1, 0.3, 5, 1.25])
    solution = solve(switched, (0, 2), [0, 0], (a, lag), **TIGHT)
    close(slopes(solution, "y_final", 0, a=a, lag=lag), a=np.where(a > 0.5, 3 / a**2, 2), lag=0)
    close(slopes(solution, "y_final", 1, a=a, lag=lag), a=0, lag=-np.exp(lag - 2) * (lag < 2))


def infused(t, y, starts: Series[Scalar], ends: Series[Scalar]):
    rate = 0.0
    for i in range(len(starts)):
        if starts[i] <= t < ends[i]:
            rate += i + 1
    return rate - y


@modes(later=["jacobian", "adjoint"])
def test_switches_at_one_time_each_have_their_own_term(slopes):
    # Apart, back to back, starting together, and ending together.
    starts, ends = (
        np.array([[1.0, 1, 1, 1], [3, 2, 1, 2]]),
        np.array([[2.0, 2, 2, 3], [4, 3, 3, 3]]),
    )
    solution = solve(infused, (0, 5), [0], (starts, ends), **TIGHT)
    found, rates = slopes(solution, "y_final", 0, starts=starts, ends=ends), np.array([[1], [2]])
    close(found, starts=-rates * np.exp(starts - 5), ends=rates * np.exp(ends - 5))


def fall(t, y, g, e):
    return y[1], -g


BOUNCE = Event(lambda t, y, g, e: y[0], -1, lambda t, y, g, e: (y[0], -e * y[1]))
BALLS = {
    "y0": np.array([[4.0, 5, 6], [0, 1, -1]]),
    "g": np.array([9.0, 10, 11]),
    "e": np.array([0.8, 0.7, 0.9]),
}


def exact_ball(y0, g, e):
    """The time and the speed of the second landing, and the height at 3, before the third."""
    speed = np.sqrt(y0[1] ** 2 + 2 * g * y0[0])
    second = (y0[1] + speed + 2 * e * speed) / g
    return second, -e * speed, e * e * speed * (3 - second) - g * (3 - second) ** 2 / 2


def by_complex_steps(exact, given):
    found = {name: np.zeros_like(x) for name, x in given.items()}
    for name, x in given.items():
        for place in np.ndindex(x.shape[:-1]):
            moved = x.astype(complex)
            moved[place] += 1e-30j
            found[name][place] = exact(**given | {name: moved}).imag * 1e30
    return found


def bouncing(dtype=np.float64, **options):
    y0, *args = (x.astype(dtype) for x in BALLS.values())
    return solve(fall, (0, 3), y0, args, events=BOUNCE, **TIGHT | options)


def check_ball(slopes, solution, tolerance):
    assert solution.event_counts[0].tolist() == [2, 2, 2]
    for i, (of, item) in enumerate([("t_events[0]", 1), ("y_events[0]", (1, 1)), ("y_final", 0)]):
        expected = by_complex_steps(lambda i=i, **given: exact_ball(**given)[i], BALLS)
        close(slopes(solution, of, item, **BALLS), tolerance, **expected)


@modes("forward", later=["adjoint"])
def test_slopes_pass_through_event_times_and_actions(slopes):
    check_ball(slopes, bouncing(), 1e-7)


@slow
@modes("tangents")
def test_slopes_pass_through_actions_in_float32(slopes):
    solution = bouncing(np.float32, rtol=1e-5, atol=1e-5)
    check_ball(slopes, solution, 2e-4)
    assert slopes(solution, "t_events[0]", 0, g=BALLS["g"])["g"].dtype == np.float32


@slow
def test_a_list_seeds_the_events_and_the_two_modes_are_transposes():
    solution, random = bouncing(), np.random.default_rng(0)
    dots = {name: random.normal(size=x.shape) for name, x in BALLS.items()}
    seed = random.normal(size=(2, 3))
    pushed = forward(solution.record, dots)["t_events[0]"]
    pulled = reverse(solution.record, {"t_events": [seed]}, [*BALLS])
    assert_allclose(sum(np.vdot(pulled[name], dots[name]) for name in dots), np.vdot(seed, pushed))


def decay(t, y, k, amounts: Series[Scalar]):
    return -k * y


def dose(t, y, i, k, amounts):
    return y + amounts[i]


@modes("tangents", later=["adjoint"])
def test_a_schedules_times_and_amounts_have_slopes(slopes):
    # Apart, at one time, and with one beyond the end and one missing.
    times = np.array([[0.5, 1, 1], [1.5, 1, 7], [3, 2, np.nan]])
    k, amounts = np.array([0.3, 0.5, 1]), np.arange(1.0, 10).reshape(3, 3)
    solution = solve(decay, (0, 4), [0], (k, amounts), events=Schedule(times, dose), **TIGHT)
    inputs, ages = {"k": k, "amounts": amounts, "events[0].times": times}, np.fmax(4 - times, 0)
    shares = np.exp(-k * ages) * (ages > 0)
    expected = -(ages * amounts * shares).sum(0), shares, k * amounts * shares
    close(slopes(solution, "y_final", 0, **inputs), **dict(zip(inputs, expected, strict=True)))
    close(slopes(solution, "t_events[0]", 0, **inputs), **{"events[0].times": [[1], [0], [0]]})


@hawk.ext.primitive("cubed", vjp=lambda x, bar: 3 * x * x * bar)
def cubed(x):
    return x * x * x


@slow
def test_a_primitive_with_only_a_vjp_has_gradients_and_no_tangents():
    k = np.array([0.5, 2])
    solution = solve(lambda t, y, k: -k * cubed(y[0]), (0, 1), [1], (k,), **TIGHT)
    close(reverse(solution.record, {"y_final": [[1, 1]]}), k=-((1 + 2 * k) ** -1.5))
    with pytest.raises(hawk.HawkError, match="cubed"):
        forward(solution.record, {"k": [1, 1]})


@slow
@modes("tangents", "adjoint")
def test_a_slope_through_chatter_is_nan_and_harms_no_other(slopes):
    a = np.array([0.25, 2])
    options = {"rtol": 1e-4, "atol": 1e-4, "record": True}
    solution = solve(lambda t, y, a: -a * sign(y), (0, 1), [1], (a,), **options)
    assert_allclose(solution.y_final[0], [0.75, 0], atol=1e-2)
    close(slopes(solution, "y_final", 0, a=a), a=[-1, np.nan])
