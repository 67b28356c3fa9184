"""Spans, step sizes, stops and saved times, and the samples that fail."""

import numpy as np
import pytest

from eagle.ode import solve
from hawk.math import floor

NAN, INF, EPS = np.nan, np.inf, 2.0**-52
TIGHT = {"rtol": 1e-10, "atol": 1e-12}


def decay(t, y, k):
    return -k * y


def power(t, y, p):
    return y**p


def failing(*args, **options):
    with pytest.warns(RuntimeWarning, match="samples failed"):
        return solve(*args, **options)


def test_each_sample_has_its_own_span_and_direction():
    t0, t1 = np.array([0, 2, 1, -3]), np.array([1, -1, 1, -2.5])
    times = t0 + np.array([[0], [0.3], [0.3], [1]]) * (t1 - t0)
    solution = solve(decay, (t0, t1), [2], (1,), t_eval=times, **TIGHT)
    np.testing.assert_allclose(solution.y[0], 2 * np.exp(t0 - times), rtol=1e-9)
    assert np.array_equal(solution.t_final, t1) and np.array_equal(solution.t, times)
    assert (solution.y[0, 0] == 2).all() and np.array_equal(solution.y[:, -1], solution.y_final)
    assert (solution.steps == 0).tolist() == [False, False, True, False]
    assert not solution.status.any() and (solution.event == -1).all()


def test_saving_changes_no_step_and_padding_gives_nan():
    times = np.array([[0.1, 0.2, NAN], [0.5, NAN, NAN], [1.0, NAN, NAN]])
    saved, plain = (solve(decay, (0, 1), [1], ([1, 2, 3],), t_eval=t) for t in (times, None))
    np.testing.assert_allclose(saved.y[0], np.exp(-times * [1, 2, 3]), rtol=1e-5)
    assert np.array_equal(saved.y_final, plain.y_final) and plain.t is plain.y is None


@pytest.mark.parametrize("n", [0, 1, 3])
@pytest.mark.parametrize("times", [[], [1.0], [0, 0.5, 1], np.linspace(0, 1, 2000)], ids=len)
def test_shared_times_for_any_number_of_samples(n, times):
    k = np.arange(1.0, n + 1)
    solution = solve(decay, (0, 1), [1], (k,), t_eval=times)
    assert solution.y.shape == (1, len(times), n) and solution.y_final.shape == (1, n)
    np.testing.assert_allclose(solution.y[0], np.exp(-np.outer(times, k)), rtol=1e-5)
    assert np.array_equal(solution.t, times) and solution.n == n


def test_a_fixed_step_makes_no_step_too_many():
    t0, t1 = [0, 0, 0, 1, 1e6, 0, 0, -0.7], [1, 1.05, 0.3, 0, 1e6 + 1, 100, 1e-3, 0]
    solution = solve(decay, (t0, t1), [1], (0.1,), "rk4", dt=0.1)
    assert solution.steps.tolist() == [10, 11, 3, 10, 10, 1000, 1, 7]
    np.testing.assert_allclose(solution.y_final[0], np.exp(0.1 * np.subtract(t0, t1)), rtol=1e-8)


def test_max_step_and_the_first_step():
    assert solve(decay, (0, 1), [1], (0,), max_step=[0.1, 0.01], dt=1).steps.tolist() == [10, 100]
    first = failing(decay, ([0, 0], [1, -1]), [1], (1,), dt=0.01, max_steps=1)
    assert first.t_final.tolist() == [0.01, -0.01]


def test_atol_may_differ_by_component():
    def both(t, y):
        return -y[0], 1e-9 * np.cos(30 * t)

    loose, tight = (solve(both, (0, 1), [1, 0], atol=[1e-6, a]) for a in (1e-6, 1e-16))
    exact = 1e-9 * np.sin(30) / 30
    assert abs(tight.y_final[1] - exact) < 1e-15 < 1e-13 < abs(loose.y_final[1] - exact)


@pytest.mark.parametrize("method", ["dopri5", "rosenbrock"])
def test_large_times_and_steps_below_the_least(method):
    t0 = np.array([1.7e9, 1.0, 0, 0, -1e12])
    t1 = t0 + np.array([1, EPS, 1e-300, 1e-60, -1])
    for dt in (None, 1e-310):
        solution = solve(decay, (t0, t1), [1], (1,), method, dt=dt)
        np.testing.assert_allclose(solution.y_final[0], np.exp(t0 - t1), rtol=1e-5)


def test_a_rejected_step_near_the_end_is_not_tried_for_ever():
    k = np.geomspace(0.1, 10, 300) / (30 * EPS)
    solution = failing(decay, (1, 1 + 30 * EPS), [1], (k,))
    assert set(solution.status) == {0, -1}


@pytest.mark.parametrize("method", ["dopri5", "dop853", "rosenbrock"])
def test_a_step_that_shrinks_to_nothing_at_zero_fails(method):
    def wall(t, y, height):
        return height if t > 0 else 0.0

    solution = failing(wall, (0, 1), [0], ([NAN, INF, 1],), method)
    assert solution.status.tolist() == [-3, -3, 0] and solution.t_final.tolist() == [0, 0, 1]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_an_infinite_span_with_no_event_ends(dtype):
    solution = failing(decay, (0, [INF, -INF]), np.ones((1, 2), dtype), (0,), max_steps=5000)
    assert (solution.status < 0).all() and (solution.y_final == 1).all()


def test_one_that_blows_up_harms_no_other():
    solution = failing(power, (0, 1.5), [[0.25, 1, 0.5]], (2,), t_eval=[0.5, 1.25], **TIGHT)
    alone = solve(power, (0, 1.5), [[0.25, 0.5]], (2,), t_eval=[0.5, 1.25], **TIGHT)
    assert solution.status.tolist() == [0, -1, 0]
    assert np.array_equal(solution.y[..., ::2], alone.y)
    np.testing.assert_allclose(solution.y_final[0, ::2], [0.4, 2], rtol=1e-8)
    np.testing.assert_allclose(solution.y[0, :, 1], [2, NAN], rtol=1e-8)
    assert solution.t_final[1] == pytest.approx(1)


def test_each_failure_has_its_status_and_one_warning_counts_them():
    y0, p = [[0.1, 1, NAN, -1, 0.1, 0.1, 1]], [2, 2, 2, 0.5, 2, 2, 1]
    span = [0, 0, 0, 0, NAN, 0, 0], [1, 2, 1, 1, 1, NAN, 600]
    with pytest.warns(RuntimeWarning) as caught:
        solution = solve(power, span, y0, (p,), max_steps=1000)
    assert solution.status.tolist() == [0, -1, -3, -3, -3, -3, -2] and solution.steps[-1] == 1000
    assert np.array_equal(solution.y_final[0, 2:6], y0[0][2:6], equal_nan=True)
    (warning,) = caught
    assert warning.filename == __file__
    assert (
        "6 of 7 samples failed: 1 needed too small a step (status -1), 1 ran out of steps "
        "(status -2), 4 met NaN or inf (status -3)"
    ) in str(warning.message)


def test_max_steps_at_its_edges():
    fixed = decay, (0, 1), [1], (1,), "rk4"
    assert solve(*fixed, dt=0.25, max_steps=4).status == solve(*fixed, dt=1, max_steps=2**70).status
    for most in (0, 3):
        solution = failing(*fixed, dt=0.25, max_steps=most)
        assert (solution.status, solution.steps, solution.t_final) == (-2, most, most / 4)
    overflow = failing(decay, (0, 1000), [1], (1e3,), "rk4", dt=1)
    assert overflow.status == -3 and np.isfinite(overflow.y_final).all()


def switched(t, y, at, is_closed):
    return 1.0 if (t <= at if is_closed else t < at) else -2.0


@pytest.mark.parametrize("method", ["rk4", "dopri5", "dop853", "rosenbrock"])
def test_a_jump_at_a_stop_costs_no_accuracy(method):
    """Either side may own the stop, which may be 0 or an end, whichever way time runs."""
    grid = np.meshgrid([-1, 0, 0.33, 1], [0, 1], [-1, 1])
    at, is_closed, t1 = (values.ravel() for values in grid)
    stops = [1, 0.33, 7, 0, NAN, 0.33, -1, -INF, np.nextafter(0.33, 1)]
    solution = solve(switched, (-t1, t1), [0], (at, is_closed), method, dt=0.25, tstops=stops)
    np.testing.assert_allclose(solution.y_final[0], t1 * (3 * at - 1), atol=1e-13)
    assert solution.steps.max() <= 10


def test_many_stops_whose_jumps_are_a_rounding_away():
    def stairs(t, y):
        return floor(t / 0.1)

    stops, times = np.arange(1001) / 10, np.arange(0, 101, 10)
    solution = solve(stairs, (0, 100), [0], tstops=stops, t_eval=times, dt=1)
    np.testing.assert_allclose(solution.y[0, :, 0], times * (10 * times - 1) / 2, rtol=1e-13)
    assert solution.steps == 1000


def test_the_first_step_is_chosen_afresh_and_within_the_span():
    def pulse(t, y):
        assert 0 <= t <= 6
        return -y + (1e3 if 5 <= t < 5.001 else 0)

    solution = solve(pulse, (0, 6), [0], tstops=[5, 5.001])
    assert solution.y_final[0] == pytest.approx(1e3 * np.expm1(0.001) / np.e, rel=1e-5)
    assert solve(pulse, (0, 4), [0], tstops=[]).y_final == 0


@pytest.mark.parametrize("method", ["dopri5", "rosenbrock"])
def test_float32_arrays_give_float32(method):
    k, times = np.float32([0.5, 1, 3]), np.linspace(0, 0.7, 5)
    options = {"t_eval": times, "tstops": np.array([0, 0.3]), "atol": np.array([1e-7])}
    solution = solve(decay, (0, 0.7), [1], (k,), method, **options)
    assert solution.y.dtype == solution.y_final.dtype == np.float32
    assert solution.t_final.dtype == np.float64 and (solution.t_final == 0.7).all()
    np.testing.assert_allclose(solution.y[0], np.exp(-np.outer(times, k)), rtol=1e-5)


def test_float32_has_its_own_rounding_of_times():
    start, at = np.zeros((1, 2), np.float32), np.float32([0.33, 0.33])
    jumps = solve(switched, (0, 1), start, (at, [0, 1]), "rk4", dt=0.25, tstops=[0.33])
    np.testing.assert_allclose(jumps.y_final[0], 3 * at - 2, rtol=1e-6)
    ends = np.arange(1, 200, dtype=np.float32) / 10
    fixed = solve(switched, (0, ends), [0], (99, 0), "rk4", dt=0.1, tstops=[])
    assert fixed.steps.tolist() == [*range(1, 200)]
    assert failing(power, (0, 2), np.ones((1, 1), np.float32), (2,)).status == -1
