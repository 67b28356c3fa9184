"""Events stop a sample at the first crossing, found to rounding error."""

import numpy as np
import pytest

from eagle.ode import solve

ULPS = {"rtol": 4 * 2.0**-52, "atol": 0}


def fall(t, y, g):
    return y[1], -g


def ground(t, y, g):
    return y[0]


def drift(t, y, a, b):
    return 2


def at_a(t, y, a, b):
    return y[0] - a


def at_b(t, y, a, b):
    return b - y[0]


@pytest.mark.parametrize("method", ["rk4", "dopri5", "tsit5", "dop853", "vern9", "rosenbrock"])
def test_a_drop_lands_to_rounding_error_either_way_in_an_endless_span(method):
    height, t1 = np.geomspace(1e-3, 1e3, 40), np.resize([np.inf, -np.inf], 40)
    solution = solve(fall, (0, t1), [height, 0 * height], (10,), method, dt=0.3, until=ground)
    np.testing.assert_allclose(solution.t_final, np.sign(t1) * np.sqrt(height / 5), rtol=2e-13)
    # The least heights are rounded beside the 0.45 m that the first step falls.
    depth = -solution.y_final[0]
    assert ((depth >= 0) & (depth < 2e-15 * (height + np.sqrt(height)))).all()
    assert (solution.status == 1).all() and (solution.event == 0).all()


def test_the_earliest_of_several_in_one_step_wins():
    end = solve(drift, (0, 1), [0], (3, 3), "rk4", dt=1, until=[at_a, at_b]).y_final.item()
    a, b = [1.8, 1.2, 1.2, 3, end, 0], [1.2, 1.8, 1.2, 3, 3, 0]
    solution = solve(drift, (0, 1), [0], (a, b), "rk4", dt=1, until=[at_a, at_b])
    np.testing.assert_allclose(solution.t_final, [0.6, 0.6, 0.6, 1, 1, 1], **ULPS)
    # An end on the surface is an event, and a start on it is none.
    assert solution.event.tolist() == [1, 0, 0, -1, 0, -1]
    assert solution.status.tolist() == [1, 1, 1, 0, 1, 0] and (solution.steps == 1).all()


@pytest.mark.parametrize(
    ("direction", "times"), [(0, [1, 2, -1]), (1, [1, 4, -1]), (-1, [3, 2, -3])]
)
def test_the_direction_is_that_of_the_gap_as_the_solve_goes(direction, times):
    def level(t, y):
        return y[0]

    level.direction, level.terminal = direction, True
    y0, t1 = [[-1, 0, -1], [0, 1, 0]], [9, 9, -9]
    solution = solve(lambda t, y: (y[1], -y[0]), (0, t1), y0, until=level, rtol=1e-10, atol=1e-12)
    np.testing.assert_allclose(solution.t_final, np.multiply(times, np.pi / 2), rtol=1e-9)


def test_a_throw_from_the_ground_stops_when_it_is_back():
    speed = np.array([1e-3, 1, 1e3])
    solution = solve(fall, (0, 1e3), [0 * speed, speed], (10,), until=ground)
    np.testing.assert_allclose(solution.t_final, speed / 5, rtol=1e-13)


def test_times_are_saved_up_to_the_event_among_stops():
    times, g = np.array([0, 1, 1.999, 2.001, 3.9, 5]), np.array([10, 2.5, 1])
    solution = solve(fall, (0, 5), [20, 0], (g,), until=ground, t_eval=times, tstops=[1, 2, 3])
    heights = 20 - np.outer(times**2, g) / 2
    np.testing.assert_allclose(solution.y[0], np.where(heights > 0, heights, np.nan), atol=1e-12)
    np.testing.assert_allclose(solution.t_final, [2, 4, 5], rtol=1e-14)


def awkward(t, y, a, kind):
    gap = y[0] - a
    if kind == 0:
        return 1 if gap >= 0 else -1e-9
    if kind == 1:
        return min(gap, 0)
    if kind == 2:
        return gap**9
    if kind == 3:
        return np.cbrt(gap)
    if kind == 4:
        return np.inf if gap >= 0 else -np.inf
    if kind == 5:
        return np.log(1.01 - 2 * t + a - 0.01)  # NaN soon after it has crossed
    return t - a / 2


def test_gaps_that_jump_stay_at_zero_or_turn_nan():
    a, kind = (values.ravel() for values in np.meshgrid([1e-3, 0.7, 9.9], np.arange(7)))
    solution = solve(drift, (0, 5), [0], (a, kind), dt=5, until=awkward)
    np.testing.assert_allclose(solution.t_final, a / 2, rtol=1e-12)


def test_a_gap_of_nan_is_a_failure_and_one_of_inf_is_never_crossed():
    with pytest.warns(RuntimeWarning, match="1 met NaN"):
        solution = solve(drift, (0, 1), [0], ([np.nan, np.inf], 9), "rk4", dt=1, until=[at_a, at_b])
    assert solution.status.tolist() == [-3, 0]


@pytest.mark.parametrize("method", ["rk4", "dopri5"])
def test_a_sample_that_leaves_a_surface_and_is_back_within_its_first_step_stops(method):
    speeds = np.array([10.0, -10.0, 0.0, 0.5])
    solution = solve(
        lambda t, y: (y[1], -10), (0, 10), [0, speeds], until=lambda t, y: y[0], dt=5, method=method
    )
    assert solution.status.tolist() == [1, 0, 0, 1]
    np.testing.assert_allclose(solution.t_final, [2, 10, 10, 0.1], rtol=1e-13)
