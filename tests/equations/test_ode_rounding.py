"""Rounding stays near the last digit over long runs, and through whatever interrupts them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hawk
from eagle.diff import jacobian, reverse
from eagle.ode import Event, Schedule, derivatives, solve, solvers

slow = pytest.mark.slow
EPS = np.finfo(float).eps
LAST_DIGIT = {"rtol": 1e-16, "atol": 1e-16}
TEN_ORBITS = 0, 20 * np.pi


def kepler(t, y):
    squared = y[0] ** 2 + y[1] ** 2
    pull = -1 / (squared * np.sqrt(squared))
    return y[2], y[3], pull * y[0], pull * y[1]


def periapsis(eccentricities):
    e = np.array(eccentricities, float)
    return np.array([1 - e, 0 * e, 0 * e, np.sqrt((1 + e) / (1 - e))])


def misses(start, **options):
    solution = solve(kepler, TEN_ORBITS, start, method="vern9", **LAST_DIGIT | options)
    assert solution.success.all() and solution.steps.max() < 15_000
    return abs(solution.y_final - start).max(axis=0)


def test_ten_orbits_close():
    # Plain sums leave half of those near 0.5 more than 1e-12 off.
    assert misses(periapsis([0, 0.1, 0.3, 0.5, *np.linspace(0.45, 0.55, 60)])).max() < 1e-12
    # The rounding of the start alone changes these periods by a good part of that.
    assert (misses(periapsis([0.7, 0.9])) < [5e-12, 2e-10]).all()


@pytest.mark.parametrize(("rtol", "atol"), [(1e-16, 1e-30), (1e-20, 1e-20), (1e-300, 1e-300)])
def test_a_tolerance_below_the_rounding_of_the_estimate_does_not_stall_the_steps(rtol, atol):
    assert misses(periapsis([0, 0.3, 0.5]), rtol=rtol, atol=atol).max() < 1e-12


def test_vern9_has_the_interpreters_bits():
    problem = kepler, (0, 1), periapsis([0, 0.5]), (), "vern9"
    host, judge = (solve(*problem, **LAST_DIGIT, targets=one) for one in (None, ("numpy",)))
    assert_array_equal(host.y_final, judge.y_final)


@slow
@pytest.mark.parametrize(
    "options",
    [
        {"tstops": np.linspace(*TEN_ORBITS, 5000)},
        {"events": Event(lambda t, y: np.sin(100 * t), action=lambda t, y: y)},
        {"events": Event(lambda t, y: y[1]), "atol": 1e-30},
    ],
    ids=["stops", "actions", "an event at zero"],
)
def test_the_orbits_close_through_interruptions(options):
    assert np.median(misses(periapsis(np.linspace(0.45, 0.55, 16)), **options)) < 5e-13


def creep(t, y, rate):
    return rate


def methods(*quick):
    every = "rk4", "dopri5", "dop853", "vern9", "rosenbrock"
    marked = [name if name in quick else pytest.param(name, marks=slow) for name in every]
    return pytest.mark.parametrize("method", marked)


@methods("rk4", "rosenbrock")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_many_steps_add_up_though_each_is_below_an_ulp(method, dtype):
    eps = np.finfo(dtype).eps
    rate, times = np.array([10 * eps, -7 * eps, 0.1], dtype), np.array([123.456, 500])
    limit = {"dt" if method == "rk4" else "max_step": 0.01}
    solution = solve(creep, (0, 500), np.ones(1, dtype), (rate,), method, t_eval=times, **limit)
    # Large weights sum to 1 only within more ulps. Plain sums would be thousands off.
    bound = {"dop853": 8, "rosenbrock": 32}.get(method, 4) * eps
    assert_allclose(solution.y[0], 1 + rate.astype(float) * times[:, None], rtol=bound)
    assert_array_equal(solution.y[:, -1], solution.y_final)


def ticking(t, y):
    """A slow drift, and a timer that runs while a fast clock is in the first half of a period."""
    return 3e-16, 1.0, 1.0 if y[1] % 0.25 < 0.125 else 0.0


def test_switches_actions_and_doses_keep_what_the_other_components_have_gained():
    rewind = Event(lambda t, y: y[1] - 1, 1, lambda t, y: (y[0], 0.0, y[2]))
    doses = Schedule(np.arange(1000) + 0.3, lambda t, y, k: (y[0], y[1], y[2] + 1))
    solution = solve(ticking, (0, 999.5), [1, 0, 0], events=[rewind, doses], **LAST_DIGIT)
    assert solution.event_counts[0] == 999
    assert_allclose(solution.y_final[0], 1 + 999.5 * 3e-16, rtol=EPS)
    assert_allclose(solution.y_final[2], 1499.75, rtol=8 * EPS)


@slow
def test_the_times_of_many_events_do_not_drift_where_time_is_coarse():
    wall = Event(lambda t, y: y[0] ** 2 - 1, 1, lambda t, y: (y[0], -y[1]), terminal=2000)
    speed = np.linspace(3, 4, 8)
    solution = solve(
        lambda t, y: (y[1], 0), (1e9, 2e9), [0 * speed, speed], events=wall, **LAST_DIGIT
    )
    exact = 1e9 + np.arange(1, 4000, 2)[:, None] / speed
    assert abs(solution.t_events[0] - exact).max() <= np.spacing(1e9)


def swing(t, y, k):
    return y[1], -k * np.sin(y[0]) + (t > 0.4)


def bits(rtol, samples=slice(None), **options):
    k, bounce = np.linspace(20, 50, 40), Event(lambda t, y, k: y[0], -1, lambda t, y, k: -y)
    options |= {"rtol": rtol[None, samples], "atol": 1e-9, "events": bounce, "t_eval": [0.2, 0.6]}
    found = solve(swing, (0, 0.6), [1, 0], (k[samples],), **options)
    return np.vstack([*found.y, found.t_events[0][:1], found.steps])


@slow
def test_a_sample_has_the_same_bits_beside_any_others_and_on_every_backend(monkeypatch):
    rtol = np.resize([1e-6, 1e-16], 40)
    expected = bits(rtol, targets=("numpy",))
    for _ in range(3):  # a spare job has one of the two kernels
        for samples in slice(0, None, 2), slice(1, None, 2), slice(20), slice(1, 21):
            assert_array_equal(bits(rtol, samples), expected[:, samples])
    monkeypatch.setenv("HAWK_HOST_VECTORS", "1x1")
    hawk.set_num_threads(3)
    solvers.solver_for.cache_clear()
    assert_array_equal(bits(rtol), expected)


def test_a_warm_call_compensates_just_the_samples_that_ask_for_it():
    for rtol in [[1e-6, 1e-6], [1e-6, 1e-16], [1e-16, 1e-6]] * 2 + [[1e-6, 1e-6]]:
        for _ in range(2):
            solution = solve(creep, (0, 10), [1.0], (1e-15,), "rk4", np.array(rtol), dt=0.01)
            assert_array_equal(solution.y_final[0], np.where(np.less(rtol, EPS), 1 + 1e-14, 1))


@slow
@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_derivatives_through_an_action_are_right(mode, monkeypatch):
    monkeypatch.setattr(derivatives, "_FEW", 0)
    k = np.array([0.5, 1.0, 2.0])
    refill = Event(lambda t, y, k: y[0] - 0.5, -1, lambda t, y, k: y + 1, terminal=3)
    options = {"events": refill, "record": True, **LAST_DIGIT}
    record = solve(lambda t, y, k: -k * y, (0, 99), np.ones((1, 3)), (k,), **options).record
    if mode == "forward":
        found = jacobian(record, "t_final", ["y0", "k"])
    else:
        found = reverse(record, {"t_final": np.ones(3)})
    assert_allclose(found["k"], -np.log(18) / k**2, rtol=1e-13)
    assert_allclose(found["y0"][0], 1 / k, rtol=1e-13)
