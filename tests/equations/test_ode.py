"""What `ode.solve` takes as a function, what it refuses, and where its errors point."""

import functools
import inspect
import re

import numpy as np
import pytest

import eagle
import hawk
from eagle.ode.methods.control import roughly_to_the
from hawk import Index, Mutable, Param, Scalar, Table, Vector
from hawk.running import deployment

solve = functools.partial(eagle.ode.solve, targets=("numpy",))
RATE = 1.0


def decay(t, y, k):
    return -k * y


def end_of(f, *args):
    """One step, which is exact for a constant slope."""
    return solve(f, (0, 1), [0, 0], args, "rk4", dt=1).y_final.T.round(12).tolist()


def line_of(function, offset):
    return re.escape(f"{__file__}:{inspect.getsourcelines(function)[1] + offset}")


class Model:
    gain = 3

    def __call__(self, t, y, b: "Pair"):
        return self.gain * b

    def slope(self, t, y, b: "Pair", gain=1):
        return gain * b


Pair = Vector[2]


def filled(t, y, a: float, b: "the second, in m/s" = 5):  # noqa: F722
    slope = np.zeros(2)
    slope[0], slope[1] = a, b
    return slope


def test_any_plain_callable_will_do():
    assert end_of(Model(), [1, 2]) == [[3, 6]]
    assert end_of(Model().slope, [1, 2]) == [[1, 2]]
    assert end_of(functools.partial(Model().slope, gain=2), [1, 2]) == [[2, 4]]
    assert end_of(lambda t, y, *both: both, [1, 2], 7) == [[1, 7], [2, 7]]
    assert end_of(filled, 4) == [[4, 5]] and end_of(filled, 4, 6) == [[4, 6]]


def test_a_single_equation_as_scipy_takes_it():
    solution = solve(lambda t, y: [-y], (0, 1), [1], None)
    assert solution.y_final.item() == pytest.approx(np.exp(-1), rel=1e-5)


@pytest.mark.parametrize(
    ("f", "value", "remedy"),
    [
        (lambda t, y, p: p @ y, np.eye(2), r"Matrix\[R, C\]"),
        (lambda t, y, p: [*p], (1.0, 2.0), r"Vector\[W\]"),
        (lambda t, y, p: y * y[p], 1, "Index"),
        (lambda t, y, p: p["k"] * y, {"k": 1}, "closure"),
        (lambda t, y, p: p(y), np.sin, "closure"),
    ],
)
def test_an_argument_used_as_more_than_a_float_is_explained(f, value, remedy):
    with pytest.raises(hawk.HawkError, match=f"'p' in args is one float for each .*{remedy}"):
        solve(f, (0, 1), [1, 2], (value,))


def test_annotations_say_what_an_argument_is():
    def f(t, y, table: "Table[Scalar]", i: Index, gain: Param, b: "hawk.Vector[2]"):
        return gain * table[i] * b

    assert end_of(f, [5, 6, 7], [2, 0], 2, [1, 10]) == [[14, 140], [10, 100]]


def test_globals_are_read_at_each_call(monkeypatch):
    def f(t, y):
        return RATE, -RATE

    assert end_of(f) == [[1, -1]]
    monkeypatch.setitem(globals(), "RATE", 2.0)
    assert end_of(f) == [[2, -2]]


def test_new_values_compile_nothing(monkeypatch):
    compiled, compile = [], deployment.compile_program
    monkeypatch.setattr(
        deployment, "compile_program", lambda *args: compiled.append(1) or compile(*args)
    )
    for n in (1, 2, 3):
        k, times = [0.1, np.full(2, 0.2), [1] * 3][n - 1], np.linspace(0, 1 / n, n)
        options = {"rtol": 0.1**n, "atol": [0.1 / n], "max_steps": 90 + n, "max_step": n}
        options |= {"t_eval": times, "tstops": times / 2, "dt": [None, 0.1, 1][n - 1]}
        solve(lambda t, y, k: -k * y, (-n, n), [n], (k,), until=lambda t, y, k: t - k, **options)
    assert len(compiled) == 1


def test_a_fault_names_the_line_and_the_sample_and_tells_of_trial_states():
    def layered(t, y, speeds: Table[Scalar]):
        return speeds[int(y[0])]

    with pytest.raises(IndexError, match=line_of(layered, 1)) as caught:
        solve(layered, (0, [0.5, 5, 5]), [0], ([1, 1],), dt=1, first_sample=10)
    assert caught.value.sample == 11 and "beyond an event" in caught.value.__notes__[0]


def misspelt(t, y):
    return RAET * y  # noqa: F821


def silent(t, y):
    y = -y


def square(t, y):
    return np.outer(y, y)


def noisy(t, y):
    return hawk.math.rng(1).normal() * y


@pytest.mark.parametrize(
    ("f", "offset", "text"),
    [
        (misspelt, 1, "'RAET' is not defined; did you mean 'RATE'"),
        (silent, 0, "must be Python that returns a number .* not None"),
        (square, 0, "must be Python that returns a number or a flat sequence"),
        (noisy, 1, "draws random numbers"),
    ],
)
def test_an_error_in_a_function_names_its_line_and_none_of_ours(f, offset, text):
    for given in ({"f": f}, {"f": lambda t, y: y, "until": f}):
        with pytest.raises(hawk.HawkError, match=f"^{line_of(f, offset)}: .*{text}") as caught:
            solve(t_span=(0, 1), y0=[1, 2], **given)
        assert "equations.py" not in str(caught.value)


def written(t, y, k: Mutable[Scalar]): ...
def bare(t, y, k: Vector): ...
def unknown(t, y, k: "Vector[width]"): ...  # noqa: F821


def event(**attributes):
    def gap(t, y, k):
        return y[0]

    vars(gap).update(attributes)
    return gap


@pytest.mark.parametrize(
    ("given", "kind", "text"),
    [
        ({"f": lambda t, y, k: (1, 2, 3)}, ValueError, "f returns 3 values, but y0 has 2"),
        ({"f": lambda t, y, k: k}, ValueError, "f returns 1 value.*, but y0 has 2"),
        ({"f": 3}, TypeError, "f is 3; give a plain function"),
        ({"f": eval("lambda t, y, k: y")}, hawk.HawkError, "no source .* put it in a file$"),
        ({"f": written}, TypeError, "'k' as Mutable.*may only read"),
        ({"f": bare}, TypeError, "'k' as a bare Vector"),
        ({"f": unknown}, TypeError, r"'k' as Vector\[width\], which fails"),
        ({"args": ()}, TypeError, "f cannot take t, y and the 0 in args"),
        ({"args": 2.0}, TypeError, r"args is 2.0; give a tuple"),
        ({"args": ([1, 2, 3],), "y0": np.ones((2, 4))}, ValueError, "'k'"),
        ({"y0": 1.0}, ValueError, r"y0 has the shape \(\)"),
        ({"y0": []}, ValueError, r"y0 has the shape \(0,\)"),
        ({"y0": np.ones((50_000, 2))}, ValueError, "50,000 components.*put them last: y0.T"),
        ({"y0": ["1", "0"]}, hawk.HawkError, "'y0' holds text"),
        ({"t_span": (0, 1, 2)}, ValueError, r"give the pair \(t0, t1\)"),
        ({"method": "dopri"}, ValueError, "did you mean 'dopri5'"),
        ({"method": "rk45"}, ValueError, "did you mean 'RK45'"),
        ({"args": "RK45"}, TypeError, "write method='RK45'"),
        ({"dense_output": True}, TypeError, "no option 'dense_output'; .* t_eval="),
        ({"tstop": [1]}, TypeError, "did you mean 'tstops'"),
        ({"method": "BDF"}, ValueError, "use 'rosenbrock'"),
        ({"method": "rk4"}, ValueError, "give it as dt="),
        ({"rtol": 0}, ValueError, "rtol is 0.0; give a number above 0"),
        ({"rtol": [1e-3, np.nan]}, ValueError, "rtol is nan"),
        ({"atol": [1e-3, -1]}, ValueError, "atol is -1.0"),
        ({"atol": [1, 2, 3]}, ValueError, r"'atol' has the shape \(3,\)"),
        ({"dt": 0}, ValueError, "dt is 0.0"),
        ({"max_step": -1}, ValueError, "max_step is -1.0"),
        ({"max_steps": 2.5}, hawk.HawkError, "max_steps"),
        ({"t_eval": [0.5, 0.2]}, ValueError, "t_eval is not sorted"),
        ({"t_eval": [np.nan, 0.2]}, ValueError, "put any NaN last"),
        ({"t_eval": [0.2, 0.5], "t_span": (1, 0)}, ValueError, "t_eval is not sorted"),
        ({"t_eval": [[0, 0.5], [1, 0.2]]}, ValueError, "not sorted .* in sample 1"),
        ({"t_eval": [0.5, 1.5]}, ValueError, "t_eval has a time outside the span;"),
        ({"t_eval": [0.5], "t_span": (0, [1, 1, 0.4])}, ValueError, "outside the span in sample 2"),
        ({"t_eval": [np.inf], "t_span": (0, np.inf)}, ValueError, "outside the span"),
        ({"t_eval": np.zeros(10**4), "samples": 10**9}, MemoryError, r"would take [\d,.]+ GB"),
        ({"tstops": 0.5}, ValueError, "'tstops' has the shape"),
        ({"until": 0}, TypeError, "until is 0"),
        ({"until": [event(), decay]}, ValueError, r"until\[1\] returns 2 values"),
        ({"until": lambda t, y: t}, TypeError, r"until\[0\] cannot take t, y and the 1 in args"),
        ({"until": lambda t, y, k: y[0] < 0}, TypeError, "returns a bool"),
        ({"until": event(direction="up")}, ValueError, "direction is 'up'"),
        ({"until": event(terminal=False)}, ValueError, "every event stops its sample"),
    ],
)
def test_bad_input_is_refused_by_name(given, kind, text):
    with pytest.raises(kind, match=text) as caught:
        solve(**{"f": decay, "t_span": (0, 1), "y0": [1, 2], "args": (1,)} | given)
    assert isinstance(caught.value, hawk.HawkError)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("order", [4, 5, 8])
def test_the_rough_power_that_paces_steps(order, dtype):
    @hawk.kernel
    def rough(x: Scalar):
        return roughly_to_the(-0.5 / order, x)

    run = eagle.deploy(rough, targets=("numpy",)).run
    wanted = np.geomspace(1 / 8, 16, 5000)
    found = run((wanted ** (-2 * order)).astype(dtype))
    assert abs(found / wanted - 1).max() < 0.01 and (np.diff(found) >= 0).all()
    # Beyond that it passes the controller's limits, and a spoilt step shrinks the most.
    extremes = run(np.array([0, 1e-40, 1e38, np.inf, np.nan], dtype))
    np.testing.assert_allclose(extremes, [16, 16, 1 / 8, 1 / 8, 1 / 8], rtol=0.01)


def test_the_bar_and_the_repr(capsys):
    solution = solve(decay, (0, [1, 2]), [1], (1,), "rk4", dt=0.5, t_eval=[1], progress=True)
    assert "2/2" in capsys.readouterr().err
    assert repr(solution) == (
        "<eagle.ode.Solution of 2 samples: 2 reached the end; 2 to 4 steps; saved at 1 time>"
    )
