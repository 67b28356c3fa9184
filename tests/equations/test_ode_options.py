"""SciPy's options and results, bad input, and calls that follow each other."""

import types

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hawk
from eagle.ode import Event, Schedule, solve

LOOSE, TIGHT = 1e-3, 1e-10


def pair(t, y, k):
    return -k * y[0], -y[1] / 100


def steps(rtol, k, **options):
    return solve(pair, (0, 5), [1, 1], (k,), rtol=rtol, atol=1e-30, **options).steps.tolist()


def test_a_list_of_rtol_for_one_sample_is_by_component():
    solution = solve(pair, (0, 5), [1, 1], (1,), rtol=[TIGHT, LOOSE], atol=1e-30)
    assert solution.n == 1
    assert_allclose(solution.y_final[0], np.exp(-5), rtol=10 * TIGHT)
    assert 5 * steps([LOOSE, TIGHT], 1)[0] < solution.steps[0]


def test_every_form_of_rtol_means_what_its_shape_says():
    (few,), (many,), (mixed,) = (steps(rtol, 1) for rtol in (LOOSE, TIGHT, [LOOSE, TIGHT]))
    two, three = np.ones(2), np.ones(3)
    assert steps([LOOSE, TIGHT], three) == [mixed] * 3
    assert steps([LOOSE, TIGHT, LOOSE], three) == [few, many, few]
    assert steps([LOOSE, TIGHT, LOOSE], 1) == [few, many, few]
    for form in list, np.array:
        assert steps(form([[LOOSE], [TIGHT]]), two) == [mixed] * 2
        assert steps(form([[LOOSE, TIGHT]]), two) == [few, many]
        assert steps(form([[LOOSE, TIGHT], [TIGHT, TIGHT]]), two) == [mixed, many]


@pytest.mark.parametrize(("k", "options"), [(np.ones(2), {}), (1, {"samples": 2})])
def test_an_rtol_that_could_be_either_is_refused_with_both_remedies(k, options):
    with pytest.raises(ValueError, match=r"rtol.*\(2, 1\) for components, or \(1, 2\) for samples"):
        steps([LOOSE, TIGHT], k, **options)


def test_first_step_is_the_first_step():
    with pytest.warns(RuntimeWarning, match="ran out of steps"):
        solution = solve(pair, (0, 5), [1, 1], (1,), first_step=[1e-3, 1e-2], max_steps=1)
    assert solution.t_final.tolist() == [1e-3, 1e-2]


def test_success_and_message_tell_how_the_samples_ended():
    solution = solve(pair, (0, 5), [1, 1], (np.ones(3),))
    assert solution.success.tolist() == [True] * 3
    assert solution.message == "Of 3 samples, 3 reached the end."
    assert (solution.t_events, solution.y_events, solution.event_counts) == (None, None, None)
    with pytest.warns(RuntimeWarning, match="2 of 3 samples failed"):
        solution = solve(pair, (0, 5), [1, 1], (np.array([1, np.nan, 1e9]),), max_steps=100)
    assert solution.success.tolist() == [True, False, False]
    for words in "1 reached the end", "1 ran out of steps", "1 met NaN", "raise max_steps":
        assert words in solution.message


@pytest.mark.parametrize("method", ["dopri5", "rosenbrock", "rk4"])
def test_the_advice_fits_the_method(method):
    with pytest.warns(RuntimeWarning, match="raise max_steps") as caught:
        solution = solve(pair, (0, 5), [1, 1], (1,), method, dt=1e-3, max_steps=2)
    for text in str(caught[0].message), solution.message:
        assert ("auto" in text) == (method == "dopri5")
        assert (" dt" in text) == (method == "rk4")
    assert caught[0].filename == __file__


def test_time_keeps_the_resolution_of_float64_in_a_float32_solve():
    t0, t1 = [33_696_000, 1.7e9], [33_696_150, 1.7e9 + 10]
    args = np.float32([1, 0]), np.float32([0, 0.1])
    solution = solve(lambda t, y, a, k: a - k * y, (t0, t1), np.float32([[0, 1]]), args)
    assert_array_equal(solution.t_final, t1, strict=True)
    assert_allclose(solution.y_final, np.float32([[150, np.exp(-1)]]), rtol=1e-5, strict=True)


def first(t, y, k):
    return y[0] - 0.5


def halve(t, y, i, k):
    return y / 2


def marked(**attributes):
    def g(t, y, k):
        return y[0]

    vars(g).update(attributes)
    return g


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"events": Event(first, action=first)}, r"action of events\[0\] returns 1 value.*has 2"),
        (
            {"events": [first, Schedule([1], lambda t, y, i, k: (1, 2, 3))]},
            r"action of events\[1\] returns 3 values",
        ),
        ({"events": Event(first, action=lambda t, y, k: None)}, r"action of events\[0\].*not None"),
        ({"events": Event(first, action=lambda y: y)}, r"action of events\[0\]"),
        ({"events": Event(first, action=3)}, r"action of events\[0\]"),
        ({"events": Schedule([1], lambda t, y, k: y)}, r"action of events\[0\]"),
        ({"events": Schedule([1], None)}, r"action of events\[0\] is None"),
        ({"events": Schedule([2, 1], halve)}, r"events\[0\]\.times is not sorted"),
        ({"events": Schedule([np.nan, 1], halve)}, r"events\[0\]\.times.*NaN last"),
        ({"events": Schedule([[1, 2], [2, 1]], halve)}, r"events\[0\]\.times.*in sample 1"),
        ({"events": Schedule(1.0, halve)}, r"events\[0\]\.times' has the shape \(\)"),
        ({"events": Schedule(None, halve)}, r"events\[0\]\.times"),
        ({"events": Schedule(["noon"], halve)}, r"events\[0\]\.times"),
        ({"events": Event(None)}, r"events\[0\] is None"),
        ({"events": [3]}, r"events\[0\]"),
        ({"events": "ground"}, "events is 'ground'"),
        ({"events": Event(pair)}, r"events\[0\] returns 2 values"),
        ({"events": lambda t, y, k: y[0] > 0}, r"events\[0\] returns a bool"),
        ({"events": Event(first, direction="up")}, r"events\[0\]\.direction is 'up'"),
        ({"events": Event(first, halve)}, r"events\[0\]\.direction"),
        ({"events": Event(first, terminal=-1)}, r"events\[0\]\.terminal is -1"),
        ({"events": marked(terminal=1.5)}, r"events\[0\]\.terminal is 1\.5"),
        ({"events": Event(first, keep=-1)}, r"events\[0\]\.keep is -1"),
        ({"until": Event(first)}, r"until\[0\].*pass it in events="),
        ({"until": marked(terminal=False)}, r"until\[0\]\.terminal"),
        ({"tstops": np.ones((2, 2, 2))}, "'tstops' has the shape"),
        ({"rtol": np.ones((3, 3))}, "'rtol' has the shape"),
        ({"rtol": [1e-3, -1]}, "rtol is -1"),
        ({"first_step": 0.1, "dt": 0.1}, "dt and first_step"),
        ({"first_step": -1}, "first_step is -1"),
        ({"first_step": np.ones((2, 2))}, "'first_step' has the shape"),
    ],
)
def test_bad_input_is_refused_by_name(options, words):
    with pytest.raises(hawk.HawkError, match=words):
        solve(pair, (0, 5), [1, 1], (1,), **options)


def test_a_warm_call_still_refuses_bad_values():
    for _ in range(3):
        solve(pair, (0, 5), [1, 1], (1.0,), rtol=1e-3)
    with pytest.raises(ValueError, match="rtol is -1"):
        solve(pair, (0, 5), [1, 1], (1.0,), rtol=-1.0)
    assert solve(pair, (0, 5), [1, 1], (1.0,), rtol=1e-3).success.all()


RATE, WEIGHTS, SETTINGS = 1.0, np.array([0.0, 1.0]), types.SimpleNamespace(gain=1.0)


def gain():
    return SETTINGS.gain


def test_a_warm_call_sees_each_change_of_what_f_reads(monkeypatch):
    factor, table = 1.0, {"share": 1.0}

    def f(t, y):
        return RATE * WEIGHTS[1] * gain() * factor * table["share"]

    def slopes():
        return [round(solve(f, (0, 1), [0]).y_final[0, 0], 9) for _ in range(3)]

    # Each change undoes the last, so that two solvers serve them all.
    monkeypatch.setitem(globals(), "WEIGHTS", WEIGHTS.copy())
    assert slopes() == [1] * 3
    monkeypatch.setitem(globals(), "RATE", 2.0)
    assert slopes() == [2] * 3
    WEIGHTS[1] = 0.5
    assert slopes() == [1] * 3
    monkeypatch.setattr(SETTINGS, "gain", 2.0)
    assert slopes() == [2] * 3
    factor = 0.5
    assert slopes() == [1] * 3
    table["share"] = 2.0
    assert slopes() == [2] * 3
    monkeypatch.setitem(globals(), "gain", lambda: 1.0)
    assert slopes() == [1] * 3


def scheduled(y0, k, times, t_eval):
    return solve(pair, (0, 5), y0, (k,), t_eval=t_eval, events=Schedule(times, halve), rtol=1e-9)


def arrays_of(solution):
    names = "t_final", "y_final", "t", "y", "steps", "event", "status"
    lists = solution.t_events, solution.y_events, solution.event_counts
    return [getattr(solution, name) for name in names] + [one for (one,) in lists]


def test_a_warm_call_sees_arrays_that_changed_in_place():
    y0, k, times, saved = np.ones((2, 3)), np.ones(3), np.array([1.0, 2]), np.array([1.5])
    for _ in range(4):
        expected = y0[0] * np.exp(-k * saved) / 2 ** np.sum(times < saved)
        assert_allclose(scheduled(y0, k, times, saved).y[0, 0], expected, rtol=1e-6)
        y0 += 1
        k *= 0.9
        times += 0.3
        saved += 0.1


def test_a_warm_call_leaves_earlier_results_and_its_arguments_as_they_were():
    solutions, copies = [], []
    for i in range(5):
        y0 = np.full((2, 3), 1.0 + i)
        solutions.append(scheduled(y0, np.full(3, 1.0 + i), [1.0 + i, 2.0 + i], [i / 2]))
        copies.append([array.copy() for array in arrays_of(solutions[-1])])
        assert (y0 == 1 + i).all()
    assert [len(solution.t_events[0]) for solution in solutions] == [2, 2, 2, 1, 0]
    for solution, arrays in zip(solutions, copies, strict=True):
        for found, expected in zip(arrays_of(solution), arrays, strict=True):
            assert_array_equal(found, expected)


def test_a_view_of_a_result_outlives_its_solution():
    views = [scheduled([1.0, 1.0], 0.0, [i + 0.5], [5.0]).t_events[0][0] for i in range(5)]
    assert np.ravel(views).tolist() == [0.5, 1.5, 2.5, 3.5, 4.5]
