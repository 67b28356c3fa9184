"""An `f` that jumps with the time or the state, with nothing declared."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eagle.ode import solve
from eagle.ode.arguments import State
from eagle.ode.equations import equations_of
from eagle.ode.functions import translated
from hawk import Scalar, Series, Table
from hawk.ir import Type
from hawk.math import interp, sign, where

slow = pytest.mark.slow
METHODS = ["dopri5", *(pytest.param(m, marks=slow) for m in ("dop853", "rosenbrock", "rk4"))]
STARTS = np.linspace(0.5, 9.5, 200)


def step_of(method):
    return {"dt": 0.7} if method == "rk4" else {}


def pulse(t, y, start, length):
    return 1 if start <= t < start + length else 0


@pytest.mark.parametrize("method", METHODS)
def test_a_short_pulse_is_met_wherever_it_lies(method):
    for length in 0.05, 1e-6:
        solution = solve(pulse, (0, 10), [0], (STARTS, length), method, **step_of(method))
        assert not solution.status.any() and solution.steps.max() < 60
        assert_allclose(solution.y_final[0], length, rtol=0, atol=1e-12)


def test_a_pulse_is_met_backwards_in_time():
    assert_allclose(solve(pulse, (10, 0), [0], (STARTS, 0.05)).y_final[0], -0.05, atol=1e-12)


def test_a_pulse_may_touch_either_end_of_the_span():
    starts = np.array([-1, -0.5, 0, 9, 9.5, 10])
    for span, way in ((0, 10), 1), ((10, 0), -1):
        found = solve(pulse, span, [0], (starts, 1)).y_final[0]
        assert_allclose(way * found, [0, 0.5, 1, 1, 0.5, 0], atol=1e-12)


def test_a_comparison_with_nan_never_switches():
    solution = solve(pulse, (0, 10), [0], (np.array([np.nan, np.inf, -np.inf, 3]), 1))
    assert not solution.status.any() and solution.steps.max() < 60
    assert_allclose(solution.y_final[0], [0, 0, 0, 1], atol=1e-12)


def test_a_sample_has_the_same_bits_alone_and_among_others():
    together = solve(pulse, (0, 10), [0], (STARTS, 0.05))
    alone = solve(pulse, (0, 10), [0], (STARTS[77:78], 0.05))
    assert (alone.y_final[0, 0], alone.steps[0]) == (together.y_final[0, 77], together.steps[77])


def infused(t, y, k, starts: Series[Scalar]):
    rate = 0.0
    for i in range(len(starts)):
        if starts[i] <= t < starts[i] + 0.1:
            rate += 10
    return rate - k * y


def left_of(starts, k, t1):
    return np.nansum(10 / k * np.expm1(0.1 * k) * np.exp(k * (starts - t1)), axis=0)


@pytest.mark.parametrize("doses", [4, 100])
def test_each_infusion_of_a_loop_over_a_patients_own_times_is_met(doses):
    random = np.random.default_rng(0)
    starts, k = random.uniform(0, 47, (doses, 300)), random.uniform(0.01, 0.1, 300)
    starts[2:, ::3] = np.nan
    solution = solve(infused, (0, 48), [0], (k, starts))
    assert_allclose(solution.y_final[0], left_of(starts, k, 48), rtol=1e-5)


def test_infusions_may_coincide_or_follow_each_other_at_once():
    starts, k = np.array([[1, 1, 0], [1, 1.1, 0.1], [1, 1.1 + 0.1, 0.2]]), np.full(3, 0.05)
    solution = solve(infused, (0, 48), [0], (k, starts))
    assert_allclose(solution.y_final[0], left_of(starts, k, 48), rtol=1e-5)


def test_a_decay_that_ends_at_a_time_keeps_the_tolerance_of_dop853():
    solution = solve(lambda t, y, end: -y if t < end else 0 * y, (0, 10), [1], (STARTS,), "dop853")
    assert_allclose(solution.y_final[0], np.exp(-STARTS), rtol=3e-6, atol=3e-9)


def daily(t, y, rain: Table[Scalar]):
    return 1 if t % 24 < 0.25 else 0, rain[int(t)]


def test_a_daily_dose_and_an_hourly_table_are_met_in_both_directions():
    rain = np.zeros(241)
    rain[[5, 100, 101, 239]] = 1, 2, 4, 8
    for span, way in ((0, 240), 1), ((240, 0), -1):
        solution = solve(daily, span, [0, 0], (rain,))
        assert_allclose(way * solution.y_final[:, 0], [2.5, 15], rtol=1e-10)


def test_a_table_need_not_reach_beyond_the_span():
    solution = solve(daily, (0, 2.999), [0, 0], (np.array([1.0, 2, 4]),))
    assert_allclose(solution.y_final[:, 0], [0.25, 3 + 4 * 0.999], rtol=1e-10)


def is_between(x, low, high):
    return (low < x) & (x < high)


def spellings(t, y, at):
    return (
        where(is_between(t, at, at + 0.01), 1, 0),
        (sign(t - at) - sign(t - at - 0.02)) / 2,
        math.floor((t - at) / 50) - math.floor((t - at - 0.03) / 50),
        (t - at) // 50 - (t - at - 0.04) // 50,
        float(abs(t - at) < 0.025),
    )


def test_every_spelling_of_a_jump_is_found():
    found = solve(spellings, (0, 10), np.zeros(5), (STARTS,)).y_final
    assert_allclose(found.T, np.tile([0.01, 0.02, 0.03, 0.04, 0.05], (200, 1)), atol=1e-11)


def swing_above(t, y, level):
    return y[1], -y[0], 1 if y[0] > level else 0


@pytest.mark.parametrize("method", METHODS[:3])
def test_a_threshold_on_the_state_is_met_though_it_is_left_within_a_step(method):
    level = 1 - np.geomspace(1e-4, 1, 100)
    solution = solve(swing_above, (0, 4 * np.pi), [0, 1, 0], (level,), method, 1e-8, 1e-8)
    # Near the top, an error of the height moves a crossing by that over the speed.
    errors = abs(solution.y_final[2] - 4 * np.arccos(level)) * np.sqrt(1 - level**2)
    assert errors.max() < 1e-6


def test_a_fine_staircase_costs_about_what_its_ramp_does():
    solution = solve(lambda t, y: math.floor(1e6 * t) / 1e6 - y, (0, 10), [0])
    assert solution.status[0] == 0 and solution.steps[0] < 200
    assert_allclose(solution.y_final[0], 9 + np.exp(-10) - 5e-7, rtol=2e-6)


def test_a_guarded_root_drains_a_tank_and_leaves_it_empty():
    def tank(t, y, k):
        return -k * math.sqrt(y[0]) if y[0] > 0 else 0

    k = np.geomspace(0.1, 10, 100)
    solution = solve(tank, (0, 10), [1], (k,))
    assert not solution.status.any() and solution.steps.max() < 200
    assert_allclose(solution.y_final[0], np.maximum(1 - 5 * k, 0) ** 2, atol=2e-6)


def rubbing(t, y, friction):
    return y[1], -y[0] - friction * sign(y[1])


def test_dry_friction_takes_the_same_from_each_swing():
    friction = np.linspace(0.01, 0.1, 50)
    solution = solve(rubbing, (0, 4 * np.pi), [1, 0], (friction,), rtol=1e-9)
    assert solution.steps.max() < 300
    assert_allclose(solution.y_final, [1 - 8 * friction, 0 * friction], atol=1e-7)


def test_friction_that_chatters_holds_the_mass_where_it_stuck():
    friction = np.linspace(0.22, 0.32, 20)
    solution = solve(rubbing, (0, 10), [1, 0], (friction,), rtol=1e-5, atol=1e-5)
    assert_array_equal(solution.status, 0)
    assert solution.steps.max() < 12_000  # about twice what error control alone takes
    assert_allclose(solution.y_final, [1 - 4 * friction, 0 * friction], atol=2e-3)


@pytest.mark.parametrize(
    ("f", "jumps"),
    [
        (lambda t, y, k: np.sin(t) * np.exp(-k * y) + np.tanh(y) ** k, False),
        (lambda t, y, k: np.arctan(y) + np.log(t) + np.cbrt(y) + math.erf(t), False),
        (lambda t, y, k: -abs(y[0] - t), False),
        (lambda t, y, k: min(y[0], t) + max(y[0], k) + np.clip(t, 0, 1), False),
        (lambda t, y, k: interp(t, (0, 1, 3), (2, 0, 5)) * interp(y[0], (0, 1), (1, k)), False),
        (lambda t, y, k: y if k > 0 else math.floor(k) * y, False),
        (lambda t, y, k: y if t > k else -y, True),
        (lambda t, y, k: sign(y), True),
        (lambda t, y, k: t % k, True),
        (lambda t, y, k: max(0, np.sin(t)), True),
    ],
    ids=["smooth", "special", "abs", "min", "interp", "argument", "if", "sign", "mod", "wave"],
)
def test_only_an_f_that_jumps_gets_switches(f, jumps):
    functions = translated(f, [], State(1, False, (1,)), (1.0,), Type.F64)
    holding = equations_of(functions, None, (), with_kinks=False).holding
    assert (holding is not None and (holding.has_choices or not holding.probes)) == jumps
