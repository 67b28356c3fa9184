"""Narrow pulses in the tables that `f` looks up by the time, which no step may pass over."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline

from eagle.diff import reverse
from eagle.ode import solve
from eagle.ode.arguments import State
from eagle.ode.equations import equations_of
from eagle.ode.functions import translated
from hawk import Scalar, Series, Table
from hawk.ir import Type
from hawk.math import interp, interp2

slow = pytest.mark.slow
TIMES, PULSE = np.array([-20, 0, 0.01, 0.02, 20]), np.array([0, 0, 100.0, 0, 0])
LAGS = np.linspace(0.5, 9.5, 200)
FINE = np.linspace(0, 10, 5000)


def tabled(t, y, times: Table[Scalar], values: Table[Scalar]):
    return np.interp(t, times, values)


def test_a_pulse_in_a_constant_table_is_taken_whole():
    solution = solve(lambda t, y, lag: np.interp(t - lag, TIMES, PULSE), (0, 10), [0], (LAGS,))
    assert_allclose(solution.y_final, 1, rtol=1e-3)


@slow
@pytest.mark.parametrize(
    ("f", "area"),
    [
        (lambda t, y, c: interp(t - c, TIMES[::-1], PULSE[::-1], left=0.0), 1),
        (lambda t, y, c: interp(t, (c, c + 0.01, c + 0.02), (0, 100, 0)), 1),
        (lambda t, y, c: interp((t - c) % 2.5, TIMES, PULSE), 4),
        (lambda t, y, c: interp(abs(t - c), TIMES[2:4] - 0.01, PULSE[2:4]), 1),
        (lambda t, y, c: interp(t - c, TIMES, np.outer(PULSE, [0, 1]))[1], 1),
        (lambda t, y, c: interp2(y[0], t - c, (0, 5), TIMES, np.outer([1, 1], PULSE)), 1),
    ],
    ids=["falling", "vector", "repeated", "turning", "rows", "grid"],
)
def test_so_is_one_in_any_form(f, area):
    solution = solve(f, (0, 10), [0], (LAGS[::7] + 0.0123,))
    assert_allclose(solution.y_final, area, rtol=1e-3)


@slow
def test_each_sample_meets_the_pulse_of_its_own_series_backwards_in_float32():
    def f(t, y, times: Series[Scalar], values: Series[Scalar]):
        return np.interp(t, times, values)

    times, values = np.float32(TIMES[:, None] + LAGS), np.float32(PULSE[:, None] + 0 * LAGS)
    solution = solve(f, (10, 0), np.zeros(1, np.float32), (times, values))
    assert solution.y_final.dtype == np.float32
    assert_allclose(solution.y_final, -1, rtol=1e-3)


@slow
def test_two_pulses_that_cancel_are_both_met():
    def delayed(t, y, c):
        return np.interp(t - c, TIMES, PULSE) - np.interp(t - c - 0.1, TIMES, PULSE), y[0]

    assert_allclose(solve(delayed, (0, 10), [0, 0], (LAGS,)).y_final[1], 0.1, rtol=1e-2)


@slow
def test_a_long_table_costs_steps_only_at_its_spike():
    smooth = np.cos(3 * FINE)
    spiked = smooth + (np.arange(5000) == 3111)
    for values in (smooth, spiked, smooth):
        solution = solve(tabled, (0, 10), [0], (FINE, values))
        assert_allclose(solution.y_final, np.trapezoid(values, FINE), atol=2e-5)
        assert solution.steps < 100


@slow
def test_a_derivative_meets_a_pulse_that_the_state_does_not_feel():
    def f(t, y, gain, times: Table[Scalar], values: Table[Scalar]):
        return gain * np.interp(t, times, values)

    spike = 1.0 * (np.arange(5000) == 4321)
    solution = solve(f, (0, 10), [0], (0.0, FINE, spike), record=True)
    by_gain = reverse(solution.record, {"y_final": np.ones((1, 1))}, "gain")["gain"]
    assert_allclose(by_gain, FINE[1], rtol=1e-3)


@slow
def test_a_stiff_method_meets_a_pulse_among_many_kinks():
    spike = 1.0 * (np.arange(5000) == 4321)
    solution = solve(tabled, (0, 10), [0], (FINE, spike), "rosenbrock")
    assert_allclose(solution.y_final, FINE[1], rtol=1e-3)


@slow
def test_an_even_table_is_a_pulse_from_outside_and_costs_no_steps_inside():
    times = np.linspace(0, 0.02, 1000)
    shape = 100 * np.sin(np.pi * times / 0.02) ** 2
    constant = solve(lambda t, y, lag: np.interp(t - lag, times, shape), (0, 10), [0], (LAGS,))
    assert_allclose(constant.y_final, 1, rtol=1e-3)
    assert_allclose(solve(tabled, (-LAGS, 10), [0], (times, shape)).y_final, 1, rtol=1e-3)
    wave = solve(tabled, (0, 10), [0], (500 * times, np.cos(1500 * times)))
    assert wave.steps < 150


def test_a_look_up_by_the_state_is_not_watched():
    def f(t, y):
        return np.interp(y[0] + t, TIMES, PULSE)

    functions = translated(f, [], State(1, False, (1,)), (), Type.F64)
    assert equations_of(functions, None, (), with_kinks=False).holding is None


EPOCH, RAMP = 1.7e9 + np.arange(10.0), np.arange(10.0)
PARABOLA = CubicSpline(EPOCH, RAMP**2)


@slow
@pytest.mark.parametrize(
    ("f", "area"),
    [
        (lambda t, y: np.interp(t, EPOCH, RAMP), 40.5),
        (lambda t, y: interp2(t, y[0], EPOCH, (0, 1), np.outer(RAMP, [1, 1])), 40.5),
        (lambda t, y: PARABOLA(t), 243),
        (lambda t, y: np.searchsorted(EPOCH, t), 45),
    ],
    ids=["interp", "grid", "spline", "search"],
)
def test_constant_times_keep_their_digits_in_float32(f, area):
    solution = solve(f, (EPOCH[0], EPOCH[-1]), np.zeros(1, np.float32))
    assert solution.y_final.dtype == np.float32
    assert_allclose(solution.y_final, area, rtol=1e-5)


@slow
def test_the_value_of_a_step_function_at_its_very_edge_counts_for_nothing():
    def step(x):
        return np.select([x < 0, x == 0], [0, 0.5], 1)

    solution = solve(lambda t, y, c: step(t - c) - step(t - c - 0.25), (0, 10), [0], (LAGS - 0.5,))
    assert_allclose(solution.y_final, 0.25, rtol=1e-12)
