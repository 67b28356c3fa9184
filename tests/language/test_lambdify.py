"""What SymPy's `lambdify` writes runs as it is, with derivatives."""

import functools
import linecache

import numpy as np
import pytest

import eagle
import hawk
from hawk import Scalar, Vector
from hawk.generating import fingerprint

sp = pytest.importorskip("sympy")
x, y, t, n = sp.symbols("x y t n", real=True)
X, Y = np.array([[-2.0, -0.5, 0.0, 0.25, 1.0, 1.0, 3.5], [0.5, 4.0, -1.0, 0.25, 2.0, -3.0, 1.5]])
SMOOTH = [
    sp.Max(x, y, 0.7) * sp.Min(x + 0.1, y),
    sp.Piecewise((x * y, (x > 0) & (y < 1)), (y**2, (x < -1) | ~(y > 3)), (sp.exp(x), True)),
    sp.Piecewise((sp.sqrt(y), y > 0), (sp.log(-y), True)),
    sp.Abs(y) ** sp.Rational(3, 2) / 3 + sp.pi * x,
    sp.Sum(n * x**n, (n, 1, 20)),
    sp.erf(x * y) + sp.atan2(x, y) + sp.sec(y),
]
ROUGH = [
    sp.Heaviside(x) + 2 * sp.Heaviside(x - 1, 0) + sp.sign(x),
    sp.gamma(x + 2.2) + sp.loggamma(y + 4) + sp.Sum(y**n / sp.factorial(n), (n, 0, 5)),
    sp.Mod(x, y) + sp.floor(y),
    sp.Piecewise(
        (1, sp.Xor(x > 0, y > 0)), (2, sp.Eq(x, y)), (3, sp.Not(sp.And(x < 0, y > 1))), (4, True)
    ),
]


@pytest.mark.parametrize(
    "modules", [None, *(pytest.param(m, marks=pytest.mark.slow) for m in ("math", "numpy"))]
)
def test_values(backend, modules):
    function = sp.lambdify((x, y), SMOOTH + ROUGH, modules, cse=modules != "math")
    with np.errstate(invalid="ignore"):  # in the choices that np.select drops
        expected = np.array([function(*pair) for pair in zip(X, Y, strict=True)], float).T
    np.testing.assert_allclose(backend.run(hawk.kernel(function), X, Y), expected, rtol=1e-13)


@pytest.mark.slow
def test_derivatives_are_sympys():
    total = sum(SMOOTH)
    function, slope = (sp.lambdify([[x, y]], e) for e in (total, total.diff(y).doit()))

    @hawk.kernel
    def kernel(v: Vector[2]):
        return function(v)

    v = np.array([X, Y]) + 0.01
    with np.errstate(invalid="ignore"):
        expected = [slope(pair) for pair in v.T]
    np.testing.assert_allclose(hawk.diff.vjp(kernel)(v, 1.0)[1], expected, rtol=1e-12)
    np.testing.assert_allclose(hawk.diff.jvp(kernel)(v, [0.0, 1.0]), expected, rtol=1e-12)


def test_nested_arguments_and_matrices():
    matrix = sp.Matrix([[x, 1], [t, x * y]])
    function = sp.lambdify((t, [x, [y]]), matrix.inv() * sp.Matrix([1, y]), cse=True)

    @hawk.kernel
    def kernel(a: Scalar):
        return function(2, (a, [a + 1]))

    np.testing.assert_allclose(kernel([3.0])[..., 0], function(2, (3.0, [4.0])), strict=True)


@pytest.mark.slow
def test_a_column_is_an_equations_slope():
    def solved(lag):
        slopes = sp.Matrix([sp.Heaviside(t - lag) - x, sp.Max(n, 0)])
        f = sp.lambdify((t, sp.Matrix([x, y]), n), slopes)
        return eagle.ode.solve(f, (0, 2), [0.0, 0.0], ([-1.0, 3.0],), rtol=1e-9, atol=1e-12)

    for lag in 1.0, 1.5:
        expected = [[1 - np.exp(lag - 2)] * 2, [0, 6]]
        np.testing.assert_allclose(solved(lag).y_final, expected, atol=1e-8)


def test_each_function_has_a_fingerprint_of_its_own():
    one, other = (
        sp.lambdify((t, [x]), sp.Matrix([sp.Max(x, k) + sp.Heaviside(t)])) for k in (1, 2)
    )
    before = fingerprint(one)
    assert before is not None and before == fingerprint(one) != fingerprint(other)
    one.__globals__["maximum"] = np.minimum
    assert fingerprint(one) != before


def test_its_source_outlives_the_line_cache():
    function = sp.lambdify(x, 2 * x)
    del linecache.cache[function.__code__.co_filename]  # as after a pickle to a worker
    assert hawk.kernel(function)([4.0]) == 8


def test_select_and_reduce_by_hand(backend):
    def function(v: Vector[3]):
        a = np.arange(70.0) + v[0]
        return (
            np.select([v < 0, v > 1], [-v, v * v]),
            np.select(condlist=[v[0] > 0], choicelist=[1], default=v),
            np.select([a < 9, a < 20], [a, 1], -1.0),
            functools.reduce(lambda total, item: 2 * total + item, v, 1),
            np.logical_or.reduce([v > 1]),
            np.maximum.reduce([v, -v]),
        )

    v = np.array([-2.0, 0.5, 3.0])
    for found, right in zip(
        backend.run(hawk.kernel(function), v[:, None]), function(v), strict=True
    ):
        np.testing.assert_array_equal(found[..., 0], right)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("np.select([x], [1])", "compare it"),
        ("np.select([x > 0], [1, 2])", "a choice for each"),
        ("np.select([x > 0])", "choicelist"),
        ("functools.reduce(max, [])", "some items"),
    ],
)
def test_what_numpy_refuses_is_refused(call, words):
    with pytest.raises(hawk.HawkError, match=words):
        hawk.kernel(f"def f(x: Scalar): return {call}")
