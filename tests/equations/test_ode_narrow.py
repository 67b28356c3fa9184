"""What is easy to step over, or to fall through: narrow features, flat stretches, moving floors."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eagle.diff import reverse
from eagle.ode import Event, solve
from hawk.math import sign

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:eagle.ode.solve.*failed")]
G, PLACES = 9.81, np.linspace(5, 95, 300)
KNOTS = np.arange(101.0)
HILL = np.where(KNOTS == 60, 1.0, 0.0)


@pytest.mark.parametrize(
    "gap",
    [
        lambda t, y, c: min(1.0, abs(y[0] - c) - 0.5),
        lambda t, y, c: min(abs(y[0] - c), math.hypot(y[0], 3), math.hypot(y[0] - 110, 3)) - 0.5,
        lambda t, y, c: 0.5 - max(0.0, 1 - abs(y[0] - c)),
        lambda t, y, c: 0.5 - (1.0 if abs(y[0] - c) < 0.5 else 0.0),
        lambda t, y, c: 0.5 - np.interp(y[0] - c + 60, KNOTS, HILL),
    ],
    ids=["clamped", "nearest", "tent", "gate", "terrain"],
)
def test_an_event_is_found_in_any_piece_of_its_gap(gap):
    solution = solve(lambda t, y, c: 1, (0, 100), [0], (PLACES,), until=gap)
    assert_allclose(solution.t_final, PLACES - 0.5, rtol=1e-12)


@pytest.mark.parametrize(
    "f",
    [
        lambda t, y, c: 1 if math.exp(-4 * (t - c) ** 2) > math.exp(-1) else 0,
        lambda t, y, c: 1 if 1 / (1 + 4 * (t - c) ** 2) > 0.5 else 0,
        lambda t, y, c: 1 if min(1.0, abs(t - c)) < 0.5 else 0,
        lambda t, y, c: 1 if np.interp(t - c + 60, KNOTS, HILL) > 0.5 else 0,
        lambda t, y, c: max(0.0, 1 - abs(t - c)),
        lambda t, y, c: np.clip(6 * (0.25 - (t - c) ** 2), 0, 9),
    ],
    ids=["bell", "lorentzian", "clamped", "table", "tent", "parabola"],
)
def test_a_pulse_in_a_flat_stretch_is_taken_whole(f):
    assert_allclose(solve(f, (0, 100), [0], (PLACES,)).y_final, 1, rtol=1e-5)


@pytest.mark.parametrize("direction", [1, -1, 0])
def test_a_sawtooth_crosses_on_each_ramp_and_at_each_drop(direction):
    phase = np.linspace(1e-6, 0.999, 50)
    tooth = Event(lambda t, y, phase: y[0] % 1 - phase, direction)
    solution = solve(lambda t, y, phase: 1, (0, 9.9995), [0], (phase,), events=tooth)
    rises, drops = np.arange(10)[:, None] + phase, np.arange(1, 10)[:, None] + 0 * phase
    expected = np.sort(np.vstack([rises] * (direction >= 0) + [drops] * (direction <= 0)), 0)
    assert_allclose(solution.t_events[0], expected, rtol=1e-12)


def test_sunlight_is_taken_on_each_day():
    def light(t, y, shade):
        return max(0.0, math.sin(2 * math.pi * t / 24) - shade)

    shade = np.array([0, 0.3, 0.6, 0.9, 0.99])
    dawn = np.arcsin(shade)
    daily = 12 / np.pi * (2 * np.cos(dawn) - shade * (np.pi - 2 * dawn))
    assert_allclose(solve(light, (0, 720), [0], (shade,)).y_final[0], 30 * daily, rtol=1e-4)


def test_a_switch_in_time_does_not_depend_on_the_units_of_the_state():
    def emission(t, y):
        return 1e6 if math.sin(2 * math.pi * t) > 0.5 else 0

    for atol in 1e-9, 1, 1e3:
        assert_allclose(solve(emission, (0, 9), [1e10], atol=atol).y_final, 1e10 + 3e6, rtol=1e-12)


def test_pulses_too_many_for_max_steps_are_refused_and_never_dropped():
    def chopped(t, y, height):
        return (height if t % 1e-3 < 1e-4 else 0) + 1 - y

    height, ends = np.array([1, 1e-3, 1e-3]), np.array([30, 30, 100])
    solution = solve(chopped, (0, ends), [1], (height,))
    assert_array_equal(solution.status, [0, 0, -2])
    assert_allclose(solution.y_final[0] - 1, 0.1 * height, rtol=1e-3)


@pytest.mark.parametrize("method", ["dopri5", "tsit5"])
def test_a_relay_slides_along_its_set_point(method):
    def relay(t, y, gain):
        return 0.3 * math.sin(t) - gain * sign(y[0] - 1)

    solution = solve(relay, (0, 10), [3], (np.linspace(0.35, 2, 400),), method, rtol=1e-3)
    assert_array_equal(solution.status, 0)
    assert np.median(solution.steps) < 700  # error control alone takes about 550
    assert_allclose(solution.y_final, 1, atol=0.1)


def test_a_fine_staircase_has_the_slope_of_its_ramp():
    def lagging(t, y, stairs, lag):
        return math.floor(stairs * (t - lag)) / stairs - y

    args = np.array([1e3, 1e4, 1e6]), np.full(3, 0.123)
    solution = solve(lagging, (0, 10), [0], args, record=True)
    by_lag = reverse(solution.record, {"y_final": np.ones((1, 3))})["lag"]
    assert_allclose(by_lag, np.exp(-10) - 1, rtol=1e-3)


def test_a_finely_rounded_state_has_the_slope_of_the_state():
    def spring(t, y, stairs):
        return y[1], -round(stairs * y[0]) / stairs

    solution = solve(spring, (0, 2), [1.0123, 0], ([1e6, 1e9],), record=True)
    by_start = reverse(solution.record, {"y_final": np.array([[1.0, 1], [0, 0]])})["y0"]
    assert_allclose(by_start, [2 * np.cos(2), 2 * np.sin(2)], rtol=0.01)


def test_a_sample_with_no_seed_adds_no_nan_to_a_shared_gradient():
    def rubbing(t, y, friction, k):
        return y[1], -k * y[0] - friction * sign(y[1])

    def by_k(friction, seed):
        solution = solve(rubbing, (0, 10), [1, 0], (friction, 1.0), atol=1e-4, record=True)
        return reverse(solution.record, {"y_final": np.array(seed)})["k"]

    assert_allclose(by_k([0.01, 0.3], [[1.0, 0], [0, 0]]), by_k([0.01], [[1.0], [0]]), rtol=1e-12)


def test_a_ball_never_sinks_into_a_floor_that_shakes():
    def floor(t, y, size, rate, e):
        return y[0] - size * math.sin(rate * t)

    def rebound(t, y, size, rate, e):
        return y[0], (1 + e) * size * rate * math.cos(rate * t) - e * y[1]

    size, rate, e = map(np.ravel, np.meshgrid([0.01, 0.05, 0.2], [3, 10, 20], [0, 0.1, 0.5, 0.9]))
    bounce = Event(floor, -1, rebound, keep=0)
    ball = solve(lambda t, y, *_: (y[1], -G), (0, 20), [1, 0], (size, rate, e), events=bounce)
    assert {*ball.status} == {0, -4}
    assert (ball.y_final[0] > size * np.sin(rate * ball.t_final) - 1e-9).all()


def test_a_ball_never_leaves_a_bowl():
    def rebound(t, y, e):
        outward = (1 + e) * (y[0] * y[2] + y[1] * y[3]) / (y[0] ** 2 + y[1] ** 2)
        return y[0], y[1], y[2] - outward * y[0], y[3] - outward * y[1]

    rng = np.random.default_rng(0)
    y0 = np.vstack([rng.uniform(-0.6, 0.6, (2, 500)), rng.normal(0, 3, (2, 500))])
    wall = Event(lambda t, y, e: 1 - y[0] ** 2 - y[1] ** 2, -1, rebound, keep=0)
    e = rng.choice([0, 0.1, 0.5, 0.9, 1], 500)
    ball = solve(lambda t, y, e: (y[2], y[3], 0, -G), (0, 20), y0, (e,), events=wall)
    assert {*ball.status} == {0, -4}
    assert np.hypot(*ball.y_final[:2]).max() < 1 + 1e-9


def test_a_ball_at_rest_stays_on_the_floor_in_the_next_solve():
    def fall(t, y):
        return y[1], -G

    bounce = Event(lambda t, y: y[0], -1, lambda t, y: (y[0], -0.5 * y[1]))
    first = solve(fall, (0, 10), [np.linspace(1, 5, 8), 0], events=bounce)
    second = solve(fall, (first.t_final, 10), first.y_final, events=bounce)
    assert_array_equal([first.status, second.status], -4)
    assert_allclose(second.y_final[0], 0, atol=1e-12)


def test_all_the_actions_at_the_very_end_are_made():
    def end(t, y):
        return t - 1

    events = Event(end, action=lambda t, y: 2 * y), Event(end, action=lambda t, y: y + 10)
    assert solve(lambda t, y: 0, (0, 1), [1], events=events).y_final == 12


@pytest.mark.parametrize("start", [1.7e9 + 100.25, [1.7e9 + 100.25, 1.7e9 + 7.5]])
def test_a_plain_number_that_meets_the_time_stays_exact_in_float32(start):
    def pulse(t, y, start, rate):
        return (1 if start <= t < start + 1 else 0) - rate * y

    span, y0 = (1.7e9, 1.7e9 + 200), np.zeros(1, np.float32)
    solution = solve(pulse, span, y0, (start, 0.01), record=True)
    exact = 100 * np.expm1(0.01) * np.exp(-0.01 * (span[1] - np.array(start)))
    assert solution.y_final.dtype == np.float32
    assert_allclose(solution.y_final[0], exact, rtol=1e-5)
    by = reverse(solution.record, {"y_final": np.ones_like(solution.y_final)})
    assert_allclose(by["start"], 0.01 * exact, rtol=1e-3)
