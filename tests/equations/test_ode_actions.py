"""Events that go on, act, count and are recorded, and schedules."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp

from eagle.ode import Event, Schedule, solve
from hawk import Scalar, Series

slow = pytest.mark.slow
METHODS = ["dopri5", *(pytest.param(m, marks=slow) for m in ("dop853", "rosenbrock", "rk4"))]
G, HEIGHTS, NAN = 9.81, np.linspace(1, 50, 200), np.nan
DROP = np.sqrt(2 * HEIGHTS / G)


def step_of(method):
    return {"dt": 0.1} if method == "rk4" else {}


def fall(t, y, e):
    return y[1], -G


def height(t, y, e):
    return y[0]


def rebound(t, y, e):
    return y[0], -e * y[1]


def bounced(t1, e, method="dopri5", y0=(HEIGHTS, 0), **event):
    bounce = Event(height, event.pop("direction", -1), rebound, **event)
    return solve(fall, (0, t1), list(y0), (e,), method, events=bounce, **step_of(method))


def landings(e, count):
    return DROP * (2 * np.cumsum(e ** np.arange(count)) - 1)[:, None]


@pytest.mark.parametrize("method", METHODS)
def test_a_ball_bounces_and_each_landing_is_recorded_before_its_action(method):
    solution, times = bounced(7, 0.9, method), landings(0.9, 40)
    counts = (times < 7).sum(0)
    expected = np.where(times < 7, times, NAN)[: counts.max()]
    assert_array_equal(solution.event_counts[0], counts, strict=True)
    assert_allclose(solution.t_events[0], expected, rtol=1e-9, strict=True)
    speeds = -G * DROP * 0.9 ** np.arange(counts.max())[:, None]
    assert_allclose(solution.y_events[0], 0 * expected + [0 * speeds, speeds], atol=1e-8)
    assert not solution.status.any() and (solution.event == -1).all()


def test_keep_bounds_the_record_and_changes_nothing_else():
    whole = bounced(7, 0.9)
    for keep in 0, 2, 300:
        kept = bounced(7, 0.9, keep=keep)
        padded = np.vstack([whole.t_events[0], np.full((300, 200), NAN)])
        assert_array_equal(kept.t_events[0], padded[:keep], strict=True)
        assert kept.y_events[0].shape == (2, keep, 200)
        assert_array_equal(kept.event_counts[0], whole.event_counts[0])
        assert_array_equal(kept.y_final, whole.y_final)


def test_thousands_of_events_are_all_recorded_and_then_none():
    solution = bounced(1500, 1.0)
    times = landings(1.0, len(solution.t_events[0]))
    assert len(times) == 1661
    assert_allclose(solution.t_events[0], np.where(times < 1500, times, NAN), rtol=1e-8)
    early = bounced(0.1, 1.0)
    assert (early.t_events[0].shape, early.y_events[0].shape) == ((0, 200), (2, 0, 200))


def test_a_terminal_count_stops_at_that_crossing():
    solution = bounced(99, 0.5, terminal=3, direction=0)
    assert (solution.status == 1).all() and not solution.event.any()
    assert_allclose(solution.t_events[0], landings(0.5, 3), rtol=1e-9)
    assert_array_equal(solution.t_final, solution.t_events[0][2])


@pytest.mark.parametrize("method", METHODS)
def test_a_ball_that_comes_to_rest_ends_there_and_never_falls_through(method):
    e = np.resize([0.0, 0.1, 0.5, 0.9], 200)
    with pytest.warns(RuntimeWarning, match=r"200 met events that pile up \(status -4\)"):
        solution = bounced(99, e, method)
    assert (solution.status == -4).all() and not solution.success.any()
    assert_allclose(solution.t_final, DROP * (1 + e) / (1 - e), rtol=1e-5)
    assert abs(solution.y_final[0]).max() < 1e-9


def test_a_pile_up_or_a_nan_harms_no_other_sample():
    e = np.full(200, 0.95)
    expected = bounced(7, e)
    e[[0, 5]] = 0.1, NAN
    with pytest.warns(RuntimeWarning, match="2 of 200 samples failed"):
        found = bounced(7, e)
    assert found.status[[0, 5]].tolist() == [-4, -3]
    assert_array_equal(found.y_final[:, e == 0.95], expected.y_final[:, e == 0.95])


def test_a_ball_that_starts_on_the_floor_leaves_it_and_lands():
    solution = bounced(2.5, 1.0, y0=(np.zeros(200), np.linspace(7, 12, 200)))
    assert_allclose(solution.t_events[0], [2 * np.linspace(7, 12, 200) / G], rtol=1e-9)


@pytest.mark.parametrize("method", METHODS[:2])
def test_a_new_solve_from_a_returned_state_meets_the_next_crossing(method):
    t, y, options = np.zeros(200), np.array([HEIGHTS, 0 * HEIGHTS]), step_of(method)
    for times in 1, 3, 5:
        solution = solve(fall, (t, 99), y, (1,), method, until=height, **options)
        assert_allclose(solution.t_final, times * DROP, rtol=1e-9)
        t, y = solution.t_final, solution.y_final * [[1], [-1]]
    onwards = solve(fall, (t, 99), solution.y_final, (1,), method, until=height, **options)
    assert not onwards.status.any()


def cubic(t, y):
    return 3 * t**2 + 12 * t - 4


def crossing(direction):
    def g(t, y):
        return y[0]

    g.direction = direction
    return g


@pytest.mark.parametrize("method", METHODS[:3])
def test_crossings_that_come_back_within_a_step_are_found_in_both_directions_of_time(method):
    events = [crossing(-1), crossing(1), crossing(0)]
    solution = solve(cubic, ([-8, 4], [4, -8]), [[-120, 120]], (), method, events=events)
    falls, rises, both = solution.t_events
    assert_allclose(falls, [[-2, 2], [NAN, -6]], atol=1e-5)
    assert_allclose(rises, [[-6, -2], [2, NAN]], atol=1e-5)
    assert_allclose(both, [[-6, 2], [-2, -2], [2, -6]], atol=1e-5)


@slow
def test_a_falling_stop_is_found_between_two_rises():
    assert_allclose(solve(cubic, (-8, 4), [-120], until=crossing(-1)).t_final, -2)


def pendulum(t, y, k):
    return [y[1], -k * np.sin(y[0]) - 0.05 * y[1]]


def through(t, y, k):
    return y[0]


def turning(t, y, k):
    return y[1]


def moving(t, y, k):
    return y[0] - 0.5 * np.cos(t)


turning.direction, through.terminal = 1, 5


def test_scipys_functions_give_scipys_events():
    k, t1 = np.tile([0.5, 1.3, 4], 2), np.repeat([12.0, -12], 3)
    options = {"events": [turning, through, moving], "atol": 1e-11}
    ours = solve(pendulum, (0, t1), [1, 0.1], (k,), rtol=1e-10, **options)
    assert {*ours.status} == {0, 1}
    for i in range(6):
        theirs = solve_ivp(pendulum, (0, t1[i]), [1, 0.1], args=(k[i],), rtol=1e-10, **options)
        assert (ours.status[i], ours.event[i]) == (theirs.status, 1 if theirs.status else -1)
        assert_allclose(ours.y_final[:, i], theirs.y[:, -1], atol=1e-7)
        for place, times in enumerate(theirs.t_events):
            assert ours.event_counts[place][i] == len(times) > 0
            assert_allclose(ours.t_events[place][: len(times), i], times, atol=1e-7)
            states = ours.y_events[place][:, : len(times), i]
            assert_allclose(states.T, theirs.y_events[place], atol=1e-7)


def clock(t, y, a, b, c):
    return 1, 0


TIED = [
    Event(lambda t, y, a, b, c: y[0] - a, action=lambda t, y, a, b, c: (y[0], 10 * y[1] + 1)),
    Event(lambda t, y, a, b, c: t - b, action=lambda t, y, a, b, c: (y[0], 10 * y[1] + 2)),
    Event(lambda t, y, a, b, c: y[0] - a),
    Event(lambda t, y, a, b, c: y[1] - 0.5),
]


def stamped(a, b, times, c=99.0):
    stamp = Schedule([times], lambda t, y, k, a, b, c: (y[0], 10 * y[1] + 3))
    stop = {"until": lambda t, y, a, b, c: t - c, "events": [*TIED, stamp]}
    return solve(clock, (0, 10), [0, 0], (a, b, c * np.ones(len(times))), **stop)


@slow
def test_actions_happen_in_the_order_of_their_times():
    solution = stamped([1, 2, 3, 1, 1 + 1e-9], [2, 1, 2, 3, 1], [3, 3, 1, 2, 1 + 2e-9])
    assert solution.y_final[1].tolist() == [123, 213, 321, 132, 213]


@slow
def test_events_at_one_time_each_happen_once():
    times = np.random.default_rng(0).uniform(0.1, 9, 200)
    solution = stamped(times, times, times)
    assert {"".join(sorted(f"{stamps:.0f}")) for stamps in solution.y_final[1]} == {"123"}
    for place in 0, 1, 2, 4:
        assert_allclose(solution.t_events[place], [times], rtol=1e-12)


def test_a_jump_across_a_surface_is_no_crossing_and_a_stop_ends_all_events():
    solution = stamped([1, 1], [2, 2], [3, 3], np.array([99, 1.5]))
    assert solution.y_final[1].tolist() == [123, 1] and solution.event.tolist() == [-1, 0]
    counts = np.array(solution.event_counts).T
    assert counts.tolist() == [[1, 1, 1, 0, 1], [1, 0, 1, 0, 0]]


def decay(t, y, rate, amounts: Series[Scalar]):
    return -rate * y


def dose(t, y, k, rate, amounts):
    return y + amounts[k]


def dosed(span, times, amounts, t_eval, rate=0.3, method="dopri5"):
    options = {"events": Schedule(times, dose), "t_eval": t_eval, "rtol": 1e-9, "atol": 1e-12}
    step = {"dt": 0.02} if method == "rk4" else {}
    return solve(decay, span, [0], (rate, np.array(amounts, float)), method, **options, **step)


@pytest.mark.parametrize("method", METHODS[::2])
def test_each_patient_gets_the_doses_of_a_schedule_of_their_own(method):
    random = np.random.default_rng(0)
    times, amounts = np.sort(random.uniform(0, 24, (5, 200)), 0), random.uniform(1, 2, (5, 200))
    times[np.arange(5)[:, None] >= np.arange(200) % 6] = NAN
    saved = np.linspace(0, 24, 9)
    solution = dosed((0, 24), times, amounts, saved, method=method)
    ages = saved[:, None, None] - times
    expected = np.where(ages >= 0, amounts * np.exp(-0.3 * ages), 0).sum(1)
    assert_allclose(solution.y[0], expected, rtol=1e-7)
    assert_array_equal(solution.t_events[0], times)
    assert_array_equal(solution.event_counts[0], np.arange(200) % 6)


@pytest.mark.parametrize("way", [1, -1])
def test_a_dose_acts_at_t0_and_not_at_t1_and_is_in_the_state_saved_at_its_time(way):
    times, amounts = way * np.array([-1.0, 0, 1, 1, 2, 3]), 10.0 ** np.arange(6)[:, None]
    solution = dosed((0, 2 * way), times, amounts, way * np.array([0, 0.5, 1, 2]), rate=0.0)
    assert solution.y[0, :, 0].tolist() == [10, 10, 1110, 1110]
    assert solution.event_counts[0].tolist() == [3]
    assert (way * solution.t_events[0][:, 0]).tolist() == [0, 1, 1]
    assert solution.y_events[0][0, :, 0].tolist() == [0, 10, 110]


def test_solves_that_follow_each_other_give_each_dose_once():
    times, amounts = [0, 1, 2, 3], np.ones((4, 1))
    halves = [dosed(span, times, amounts, [2], rate=0.0) for span in ((0, 2), (2, 4), (2, 2))]
    assert [half.y_final[0, 0] for half in halves] == [2, 2, 0]


def test_an_empty_schedule_does_nothing():
    solution = dosed((0, 1), [], np.ones((1, 1)), [1])
    assert solution.y_final[0, 0] == 0 and solution.t_events[0].shape == (0, 1)


def test_each_sample_lands_on_its_own_stops():
    def bump(t, y, at):
        return max(0, 1 - 1000 * abs(t - at))

    at = np.linspace(1, 9, 100)
    stops = np.array([at + 1e-3, at, at - 1e-3, NAN * at])
    for span, way in ((0, 10), 1), ((10, 0), -1):
        solution = solve(bump, span, [0], (at,), tstops=stops)
        assert_allclose(way * solution.y_final[0], 1e-3, rtol=1e-8)


def test_a_stiff_methods_saved_states_and_event_keep_the_tolerance():
    times = np.linspace(0, 10, 201)
    options = {"t_eval": times, "events": lambda t, y: y[0] - 0.9}
    solution = solve(lambda t, y: 1e9 * (np.sin(t) - y), (0, 10), [0], (), "rosenbrock", **options)
    assert_allclose(solution.y[0, :, 0], np.sin(times), atol=1e-5)
    first = np.arcsin(0.9)
    expected = np.array([first, np.pi - first, 2 * np.pi + first, 3 * np.pi - first])
    assert_allclose(solution.t_events[0][:, 0], expected, atol=1e-5)


def test_a_stiff_methods_saved_states_follow_a_smooth_solution():
    def tracking(t, y):
        return -1e6 * (y - np.sin(t)) + np.cos(t)

    times = np.linspace(0, 10, 201)
    solution = solve(tracking, (0, 10), [0], (), "rosenbrock", t_eval=times)
    assert_allclose(solution.y[0, :, 0], np.sin(times), rtol=0, atol=1e-5)


@slow
def test_a_float32_ball_bounces_late_in_time_with_times_in_float64():
    y0, t0 = np.float32([HEIGHTS, 0 * HEIGHTS]), 1.7e9
    bounce = Event(height, -1, rebound, terminal=3)
    solution = solve(fall, (t0, t0 + 99), y0, (0.5,), events=bounce, rtol=1e-5, atol=1e-5)
    assert solution.y_events[0].dtype == solution.y_final.dtype == np.float32
    assert_allclose(solution.t_events[0] - t0, landings(0.5, 3), rtol=2e-5, strict=True)
