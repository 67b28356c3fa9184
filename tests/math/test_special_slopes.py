"""The derivatives of the special functions, of several orders, against mpmath."""

import math

import numpy as np
import pytest
from mpmath import mp, mpf
from numpy.testing import assert_allclose, assert_array_equal

import eagle
import hawk
from hawk.diff import jvp, vjp
from hawk.math import logsumexp


def kernel_of(expression, letters="x"):
    return hawk.kernel(f"def f({', '.join(f'{x}: Scalar' for x in letters)}): return {expression}")


def derivative(kernel, by, mode=jvp):
    """By each letter of `by` in turn, with the seeds 1. The last is taken in `mode`."""
    for level, letter in enumerate(by):
        kernel = (mode if level == len(by) - 1 else jvp)(kernel, letter, f"d{level}_")
    run = eagle.deploy(kernel, targets=("numpy",)).run
    return lambda *values: run(*map(np.atleast_1d, values), *[1.0] * len(by))


def exact(function, by, letters, point):
    orders = [by.count(letter) for letter in letters]
    with mp.workdps(40):
        return float(mp.re(mp.diff(function, [mpf(x) for x in point], orders)))


def scaled_erfc(x):
    return mp.exp(x * x) * mp.erfc(x)


def scaled(n):
    return lambda x: mp.besseli(n, x) * mp.exp(-abs(x))


AROUND_ZERO = [0, 1e-9, -0.01, 0.6, 0.7, 1.9, -2.1, 7, 30]
UNARY = {
    "gamma": (mp.gamma, [1e-5, 0.7, 5, 30.5, -0.3, -7.6]),
    "lgamma": (lambda x: mp.log(abs(mp.gamma(x))), [1e-5, 1, 9.5, 1e9, -2.2]),
    "digamma": (mp.digamma, [1e-5, 1.5, 12, 1e12, -0.4, -20.7]),
    "erfcx": (scaled_erfc, [-20, -1, 0, 1.4, 1.6, 4, 30, 1e4, 1e9]),
    "erfinv": (mp.erfinv, [0, 0.3, -0.99999]),
    "ndtr": (mp.ncdf, [0, -0.5, 3, -20]),
    "ndtri": (lambda p: mp.sqrt(2) * mp.erfinv(2 * p - 1), [1e-8, 0.2, 0.9]),
    "log_ndtr": (lambda x: mp.log(mp.ncdf(x)), [-1e8, -1e3, -40, -2.1, -1.9, 0, 3, 7]),
    "expit": (lambda x: 1 / (1 + mp.exp(-x)), [-40, -1, 0, 40]),
    "logit": (lambda p: mp.log(p / (1 - p)), [1e-9, 0.3, 1 - 1e-9]),
    "i0": (lambda x: mp.besseli(0, x), AROUND_ZERO),
    "i1": (lambda x: mp.besseli(1, x), AROUND_ZERO),
    "i0e": (scaled(0), [1e-9, -1, 3, 26, -400, 1e9]),
    "i1e": (scaled(1), [1e-9, -1, 3, 26, -400, 1e9]),
    "j0": (mp.j0, [*AROUND_ZERO, 1e9]),
    "j1": (mp.j1, [*AROUND_ZERO, 1e9]),
    "sinc": (mp.sincpi, [*AROUND_ZERO, 1e9 + 0.25]),
}


def check(expression, function, letters, by, points, rtol=1e-12):
    kernel = kernel_of(expression, letters)
    expected = [exact(function, by, letters, point) for point in points]
    for mode in jvp, vjp:
        found = derivative(kernel, by, mode)(*np.array(points, float).T)
        assert_allclose(found, expected, rtol=rtol, atol=1e-40)


@pytest.mark.parametrize(
    "by", ["x", *(pytest.param("x" * n, marks=pytest.mark.slow) for n in (2, 3))]
)
@pytest.mark.parametrize("name", UNARY)
def test_a_function_of_one_argument(name, by):
    function, points = UNARY[name]
    check(f"{name}(x)", function, "x", by, [(x,) for x in points], rtol=10.0 ** (len(by) - 14))


def lower(a, x):
    return mp.gammainc(a, 0, x, regularized=True)


def upper(a, x):
    return mp.gammainc(a, x, mp.inf, regularized=True)


GAMMA_POINTS = [
    (1e-3, 0.4),
    (0.5, 1e-9),
    (1, 0.3),
    (2, 1e-7),
    (1, 3),
    (3, 9),
    (20.5, 17),
    (70.5, 80),
    (70.5, 40),
]
BINARY = {
    "gammainc": (lower, GAMMA_POINTS),
    "gammaincc": (upper, GAMMA_POINTS),
    "betaln": (
        lambda a, b: mp.log(abs(mp.beta(a, b))),
        [(0.3, 2), (1, 1), (1e12, 1.5), (2, 1e-9), (40, 90), (-1.3, 4.1)],
    ),
    "logaddexp": (lambda a, b: mp.log(mp.exp(a) + mp.exp(b)), [(1, 1), (-3, 30), (900, 899)]),
    "xlogy": (lambda a, b: a * mp.log(b), [(0, 2), (3, 0.1)]),
}


@pytest.mark.parametrize(
    "by", ["a", "x", *(pytest.param(b, marks=pytest.mark.slow) for b in ("xx", "ax", "xa", "xxx"))]
)
@pytest.mark.parametrize("name", BINARY)
def test_a_function_of_two_arguments(name, by):
    function, points = BINARY[name]
    check(f"{name}(a, x)", function, "ax", by, points)


@pytest.mark.parametrize(
    "by", ["x", *(pytest.param("x" * n, marks=pytest.mark.slow) for n in (2, 3))]
)
def test_betainc_by_its_end(by):
    points = [(0.5, 0.5, 0.1), (2, 3, 1e-9), (3, 2, 1 - 1e-9), (1, 4, 0.1), (60, 70, 0.4)]
    check("betainc(a, b, x)", lambda a, b, x: mp.betainc(a, b, 0, x, True), "abx", by, points)


def test_the_slope_by_a_huge_shape():
    """Where x is a, it is minus the density, to a part in a."""
    kernel, density = kernel_of("gammainc(a, x)", "ax"), 1 / math.sqrt(math.tau * 1e15)
    assert_allclose(derivative(kernel, "a")(1e15, 1e15), -density, rtol=1e-13)
    assert_allclose(derivative(kernel, "ax")(1e15, 1e15), density / 2e15, rtol=1e-13)


@pytest.mark.parametrize(
    ("expression", "by", "x", "expected"),
    [
        ("gammainc(x, 0.0) + gammaincc(x, inf)", "x", 2.0, 0),
        ("gammainc(1.0, x)", "x", 0.0, 1),
        ("gammainc(2.0, x)", "xx", 0.0, 1),
        ("gammainc(0.5, x)", "x", 0.0, math.inf),
        ("betainc(2.0, 1.0, x)", "x", [0.0, 1.0], [0, 2]),
        ("betainc(2.0, 2.0, x)", "xx", [0.0, 1.0], [6, -6]),
        ("betainc(0.5, 0.5, x)", "xx", [0.0, 1.0], [-math.inf, math.inf]),
        ("logit(x)", "xx", 1e-200, -math.inf),
        ("xlogy(0.0, x)", "x", 0.0, 0),
        ("logaddexp(x, -inf)", "x", 3.0, 1),
        ("log_ndtr(x)", "xx", [-1e200, 50.0], [-1, 0]),
        ("expit(exp(x)) + 1 / gamma(x) + 1 / i0(x)", "x", 800.0, 0),
        ("1 / gamma(x)", "x", 0.0, math.nan),  # a pole is no plateau: the slope is not 0
        ("ldexp(x, 3) + nextafter(x, 9)", "x", 1.0, 9),
        ("frexp(x)[0] + heaviside(x, 0)", "x", 12.0, 1 / 16),
    ],
)
def test_the_ends_of_a_domain(expression, by, x, expected):
    for mode in jvp, vjp:
        assert_allclose(derivative(kernel_of(expression), by, mode)(x), expected, rtol=1e-14)


@pytest.mark.parametrize("mode", [jvp, vjp])
@pytest.mark.parametrize(
    ("expression", "by", "message"),
    [
        ("betainc(a, 2, x)", "a", "betainc has no derivative by its shapes; .* stop_gradient"),
        ("betainc(2, a, x)", "xa", "betainc has no derivative by its shapes"),
        ("gammaincc(a, x)", "aa", "no second derivative by their shape"),
    ],
)
def test_what_has_no_rule_is_refused(expression, by, message, mode):
    with pytest.raises(hawk.HawkError, match=message):
        derivative(kernel_of(expression, "ax"), by, mode)


def test_the_remedy_for_a_shape_works():
    found = derivative(kernel_of("a * betainc(stop_gradient(a), 1, x)", "ax"), "a")(2.0, 0.5)
    assert_allclose(found, 0.25, rtol=1e-14)


def test_the_gradient_of_logsumexp_is_the_softmax():
    kernel = hawk.kernel(
        "def f(v: Vector[4], b: Vector[4]): return logsumexp(v) + logsumexp(v, b=b)"
    )
    v, b = np.array([[700.0, 700, 699, -np.inf]]).T, np.array([[1.0, 0, 2, 1]]).T
    terms = np.exp(v - 700)
    by_v, by_b = (eagle.deploy(vjp(kernel, x), ("numpy",)).run(v, b, 1.0) for x in "vb")
    assert_allclose(by_v, terms / terms.sum() + b * terms / (b * terms).sum(), rtol=1e-14)
    assert_allclose(by_b, terms / (b * terms).sum(), rtol=1e-14)


@pytest.mark.parametrize("states", [3, pytest.param(20, marks=pytest.mark.slow)])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_state_that_cannot_be_reached_leaves_the_gradient_finite(states, is_weighted):
    moves = (np.eye(states) + np.eye(states, k=1)) / 2
    start, log_moves = (np.where(p > 0, np.log(p + (p == 0)), -np.inf) for p in (moves[0], moves))
    start[1], places = -np.inf, np.arange(states)

    @hawk.kernel
    def f(x: hawk.Scalar):
        logs = (start + x)[:, None]
        logs = logsumexp(logs, 0, moves) if is_weighted else logsumexp(logs + log_moves, 0)
        return logsumexp(logs + x * places)

    for mode in jvp, vjp:
        assert_allclose(derivative(f, "x", mode)(1.0), 1 + 1 / (1 + 1 / math.e), rtol=1e-14)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_every_backend_gives_the_same_slopes(backend, dtype):
    terms = [f"{name}(x)" for name in UNARY] + [
        "gammainc(a, x)",
        "betaln(a, x)",
        "betainc(2, 3, x)",
    ]
    kernel = jvp(kernel_of(f"vec({', '.join(terms)})", "ax"))
    a, x = np.array([[0.5, 3, 80, 7], [0.1, 0.9, 70, -4.5]], dtype)
    expected = eagle.deploy(kernel, ("numpy",)).run(a, x, 1.0, 1.0)
    assert_array_equal(backend.run(kernel, a, x, 1.0, 1.0), expected, strict=True)
