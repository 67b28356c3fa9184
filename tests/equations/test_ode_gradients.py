"""Gradients of solutions, against closed forms and finite differences."""

import numpy as np
import pytest

import hawk
from eagle.diff import reverse
from eagle.ode import solve
from hawk import Index, Param, Scalar, Series, Table, Vector
from hawk.math import interp

TIGHT = {"rtol": 1e-10, "atol": 1e-12}


def close(found, expected, rtol=1e-7):
    np.testing.assert_allclose(found, expected, rtol=rtol, atol=rtol / 100)


def fall(t, y, g):
    return y[1], -g


def decay(t, y, k):
    return -k * y


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_time_of_a_drop(dtype):
    y0, rounding = np.array([[20], [0]], dtype), 100 * np.finfo(dtype).eps
    solution = solve(fall, (0, 9), y0, (10,), until=lambda t, y, g: y[0], record=True)
    gradients = reverse(solution.record, {"t_final": [1]})
    assert list(gradients) == ["y0", "g"] and gradients["y0"].dtype == dtype
    close(
        [*solution.t_final, *gradients["y0"].flat, gradients["g"]], [2, 0.05, 0.1, -0.1], rounding
    )


def dosed(t, y, k, level):
    return -k * y + (1 if t > 0.5 else 0)


def exact_dosed(y0, k, level):
    """The saved states, and the time and the state at the event or the end."""
    half = y0 * np.exp(-k / 2)
    later = 1 / k + (half - 1 / k) * np.exp(-k * np.array([[0.2], [1.5]]))
    t = 0.5 + np.log((half - 1 / k) / (level - 1 / k)) / k
    is_stopped = t.real < 2
    saved = [y0, y0 * np.exp(-k / 4), later[0]]
    return np.array(saved), np.where(is_stopped, t, 2), np.where(is_stopped, level, later[1])


def methods(quick, *others):
    slow = [pytest.param(other, marks=pytest.mark.slow) for other in others]
    return pytest.mark.parametrize("method", [quick, *slow])


@methods("dopri5", "rk4", "tsit5", "dop853", "vern9", "rosenbrock")
def test_every_output_through_a_stop_and_an_event(method):
    given = {"y0": np.array([4.0, 6, 30]), "k": np.array([1.5, 2, 1.2]), "level": np.ones(3)}
    y0, *args = given.values()
    options = {"t_eval": [0, 0.25, 0.7], "tstops": [0.5], "dt": 0.005, "record": True, **TIGHT}
    solution = solve(
        dosed, (0, 2), [y0], args, method, until=lambda t, y, k, level: y[0] - level, **options
    )
    assert solution.status.tolist() == [1, 1, 0]
    weights = np.array([[0.3], [-2], [1]]) * np.ones(3)
    for by_y, by_t, by_final in np.eye(3):
        seeds = {"y": [by_y * weights], "t_final": [by_t] * 3, "y_final": [[by_final] * 3]}
        gradients = reverse(solution.record, seeds)
        for name, value in given.items():  # by a complex step through the closed form
            saved, t, final = exact_dosed(**given | {name: value + 1e-30j})
            loss = by_y * (weights * saved).sum(0) + by_t * t + by_final * final
            close(gradients[name].ravel(), loss.imag * 1e30)


def rich(t, y, k, b: Vector[2], c: Param, rho: Table[Scalar], own: Series[Scalar], turns: Index):
    push = interp(y[0], (-9, 9), rho) + own[1] * np.sin(t)
    for _ in range(turns):
        push *= c
    return y[1] + b[0], push - k * np.sin(y[0]) + b[1]


@methods("tsit5", "rosenbrock")
def test_every_kind_of_argument_against_finite_differences(method):
    random = np.random.default_rng(0)
    shapes = {"y0": (2,), "k": (3,), "b": (2, 3), "c": (), "rho": (2,), "own": (2, 3), "t0": (3,)}
    given = {name: random.uniform(0.5, 1, shape) for name, shape in shapes.items()}
    given |= {"t1": np.array(-1.0), "t_eval": np.array([[0.2, 0.1, 0], [-0.5, -0.6, -0.9]])}
    seeds = {"y": random.normal(size=(2, 2, 3)), "y_final": random.normal(size=(2, 3))}

    def run(y0, t0, t1, t_eval, **args):
        args = *args.values(), [0, 1, 3]
        solution = solve(rich, (t0, t1), y0, args, method, t_eval=t_eval, record=True, **TIGHT)
        return solution, sum(np.sum(seed * getattr(solution, name)) for name, seed in seeds.items())

    gradients = reverse(run(**given)[0].record, seeds, list(given))
    for name, value in given.items():
        way = 1e-5 * random.normal(size=value.shape)
        ahead, behind = (run(**given | {name: value + sign * way})[1] for sign in (1, -1))
        assert gradients[name].shape == value.shape
        assert np.sum(gradients[name] * way) == pytest.approx((ahead - behind) / 2, rel=1e-6), name


def test_the_times_have_gradients_in_a_span_of_nothing():
    solution = solve(decay, ([0, 1], [1, 1]), [3], (2,), record=True, **TIGHT)
    gradients = reverse(solution.record, {"y_final": [[1, 1]], "t_final": [5, 5]}, ["t0", "t1"])
    close(gradients["t0"], 2 * solution.y_final[0])
    close(gradients["t1"], 5 - 2 * solution.y_final[0])


def test_rejected_steps_of_nan_and_failed_samples_spoil_no_gradient():
    def drain(t, y, k):
        return -k * np.sqrt(y)

    k = np.array([1, 1, 1.5])
    with pytest.warns(RuntimeWarning, match="1 met NaN"):
        solution = solve(drain, (0, 1.2), [[1, -1, 1]], (k,), dt=1.2, record=True, **TIGHT)
    gradients = reverse(solution.record, {"y_final": np.ones((1, 3))})
    # The sample that failed is still at its start.
    close(gradients["y0"][0], [0.4, 1, 0.1])
    close(gradients["k"], [-0.48, 0, -0.12])


def test_seeds_on_times_that_were_not_reached_add_nothing():
    options = {"until": lambda t, y, g: y[0], "t_eval": [1, 3, np.nan], "record": True}
    solution = solve(fall, (0, 9), [20, 0], (10,), **options)
    gradients = reverse(solution.record, {"y": np.where(np.isnan(solution.y), np.nan, 1)})
    close([*gradients["y0"], gradients["g"]], [1, 2, -1.5])


@pytest.mark.slow
def test_an_event_that_only_jumps_has_no_gradient():
    options = {"until": lambda t, y, k: 1 if y[0] > 0.5 else -1, "record": True}
    solution = solve(decay, (0, 9), [1], (1,), **options)
    assert np.isnan(reverse(solution.record, {"t_final": [1]})["k"])


def test_an_argument_whose_name_is_taken_goes_by_its_place():
    def clashing(t, u, y0, dt, rate, *rest):
        return y0 + 2 * dt + 3 * rate + 4 * rest[0]

    record = solve(clashing, (0, 1), [0], (1, 1, 1, 1), record=True).record
    gradients = reverse(record, {"y_final": [[1]]})
    assert list(gradients) == ["y0", "args[0]", "args[1]", "rate", "args[3]"]
    close(np.hstack([*gradients.values()]), [1, 1, 2, 3, 4])
    with pytest.raises(hawk.HawkError, match="rtol"):
        reverse(record, {"y_final": [[1]]}, "rtol")
