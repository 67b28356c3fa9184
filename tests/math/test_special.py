"""The special functions: their accuracy, their edges, their spellings, and where they work."""

import itertools
import math
import pickle
import re
import runpy
from math import inf, nan
from pathlib import Path

import numpy as np
import pytest
import scipy.special as sp
from mpmath import mp
from numpy.testing import assert_allclose, assert_array_equal

import eagle
import hawk
from hawk import Index, Int32, Matrix, Scalar, Table, UInt32, Vector
from hawk import math as m
from hawk.passes.jumps import find_jumps

ROOT = Path(__file__).parents[2]
TOOL = runpy.run_path(str(ROOT / "packages/hawk-core/tools/special_accuracy.py"))
NAMES, DTYPES = [*TOOL["FUNCTIONS"]], [np.float64, np.float32]
ROWS = re.findall(r"^\| `(\w+)` \| (\d+) \|", (ROOT / "docs/special.md").read_text("utf-8"), re.M)
BOUNDS = {name: int(bound) for name, bound in ROWS}


def kernel_of(function, count):
    letters = ", ".join("abc"[:count])
    return hawk.kernel(
        f"def f({', '.join(f'{x}: Scalar' for x in 'abc'[:count])}): return function({letters})"
    )


def interpreted(kernel):
    return eagle.deploy(kernel, targets=("numpy",)).run


def call(function, *arguments):
    return interpreted(kernel_of(function, len(arguments)))(*arguments)


def scipys(name):
    return np.logaddexp if name == "logaddexp" else getattr(sp, name.replace("lgamma", "gammaln"))


def require_bound(name, dtype, points):
    arguments = TOOL["arguments_of"](name, dtype, points)
    found = call(getattr(m, name), *arguments)
    assert found.dtype == dtype
    for row in zip(found, *arguments, strict=True):
        assert TOOL["error"](name, *row) <= BOUNDS[name], row


@pytest.mark.parametrize("name", NAMES)
def test_a_few_values_are_within_the_manuals_bound(name):
    require_bound(name, np.float64, 10)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", NAMES)
def test_the_whole_range_is_within_the_manuals_bound(name, dtype):
    require_bound(name, dtype, 200 if dtype is np.float64 else 60)


@pytest.mark.parametrize(
    ("name", "point"),
    [
        ("gammainc", (1e15, 1e15 + 3e7)),
        ("gammaincc", (1e-20, 0.5)),
        ("gammaincc", (49.9, 50.0)),
        ("betainc", (1e9, 2e9, 0.33333)),
        ("betainc", (3, 1e-12, 0.95)),
        ("betainc", (1e-3, 1e12, 1.001e-12)),  # where the fraction's first term has its pole
        ("betainc", (1e-200, 1e-200, 1e-200)),
        ("betainc", (0.01, 1.3e11, 6e-315)),
        ("betaln", (1e300, 2.5)),
        ("betaln", (-14.0025, 4.6e-8)),
        ("betainc", (1e-320, 1e-305, 1e-322)),
        ("logaddexp", (3.4e-15, -33.0)),
        ("gamma", (171.6,)),
        ("gamma", (-177.5,)),
    ],
)
def test_the_hard_points(name, point):
    (found,) = call(getattr(m, name), *np.array([point], float).T)
    assert TOOL["error"](name, found, *point) <= BOUNDS[name]


def test_betaln_of_a_negative_shape_does_not_cancel():
    points = [(2, -1e10 - 0.5), (171.7, 0.5 - 2.0**52), (-1e9 - 0.25, 1e9 + 3), (-1e-310, -1e-310)]
    points += [(-1e9 - 0.25, -2.5), (-7.5, 0.5 - 2**-54), (-1e15, 2)]
    with mp.workdps(60):
        expected = [float(mp.log(abs(mp.beta(a, b)))) for a, b in points[:-1]]
    expected.append(-math.log(1e15 * (1e15 - 1)))  # two poles cancel
    assert_allclose(call(m.betaln, *np.transpose(points)), expected, rtol=1e-14)


@pytest.mark.parametrize("name", NAMES)
def test_poles_and_domain_errors_are_scipys(name):
    values = [0.0, -0.0, 1, -1, 2, -3, 0.5, -1.5, 200, inf, -inf, nan]
    count = len(TOOL["arguments_of"](name, float, 1))
    points = np.array([*itertools.product(values, repeat=count)])
    # SciPy lacks these limits, or takes a pole before a NaN.
    if name in ("i0", "i1", "betaln"):
        points = points[np.isfinite(points).all(axis=1)]
    with np.errstate(all="ignore"):
        expected = scipys(name)(*points.T)
    atol = 1e-16 if name == "sinc" else 1e-308
    assert_allclose(call(scipys(name), *points.T), expected, rtol=1e-11, atol=atol)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gammainc", "gammaincc", "betainc"])
def test_any_shape_gives_a_chance_that_moves_one_way(name):
    rng = np.random.default_rng(1)
    shapes = 10 ** rng.uniform(-300, 300, (1 + (name == "betainc"), 1, 500))
    shapes[..., :400] **= 0.02
    middle = shapes[0] / shapes.sum(axis=0) if name == "betainc" else shapes[0]
    x = np.minimum(middle * np.geomspace(0.1, 10, 41)[:, None], 1 if name == "betainc" else inf)
    found = getattr(m, name)(*shapes, x)
    assert ((found >= 0) & (found <= 1)).all()
    assert (np.diff(found, axis=0) * (-1 if name == "gammaincc" else 1) > -1e-14).all()


def test_what_is_exact():
    whole = np.arange(1, 172)
    assert call(math.gamma, whole).tolist() == [float(math.factorial(n - 1)) for n in whole]
    assert_array_equal(call(math.lgamma, [1, 2]), 0)
    assert_array_equal(call(np.sinc, [0, 1, -7, 1e300]), [1, 0, 0, 0])
    assert_array_equal(call(np.i0, [0, -inf]), [1, inf])
    assert_array_equal(call(m.betaln, [1, 2, nan], [1, inf, 0]), [0, -inf, nan])


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_backend_gives_the_same_bits(backend, dtype):
    drawn = {name: TOOL["arguments_of"](name, dtype, 64) for name in NAMES}
    places = itertools.count()
    calls = (f"{name}({', '.join(f'v[{next(places)}]' for _ in drawn[name])})" for name in NAMES)
    text, v = ", ".join(calls), np.concatenate([*drawn.values()])
    kernel = hawk.kernel(f"def f(v: Vector[{len(v)}]): return vec({text})")
    found, expected = backend.run(kernel, v), interpreted(kernel)(v)
    assert_array_equal(found, expected, strict=True)
    assert_array_equal(np.signbit(found[found == 0]), np.signbit(expected[found == 0]))


X = np.array([-2.5, -1.5, -0.25, 0.0, 0.3, 1.0, 1.7, 6.0])


@pytest.mark.parametrize(
    "function",
    [
        *(sp.erf, sp.erfc, sp.psi, sp.log1p, sp.expm1, sp.cbrt, sp.exp2, sp.factorial),
        *(sp.loggamma, sp.erfcinv, sp.log_expit),
        lambda x: sp.beta(x, 0.6) + sp.beta(-0.4, x + 0.1),
        lambda x: sp.polygamma(0, x) + sp.polygamma(1, x + 0.1) + sp.polygamma(12, x + 0.1),
        lambda x: sp.jv(0, x) + sp.jv(1, x) + sp.iv(1, x) + sp.ive(0, x),
        lambda x: np.heaviside(x, 0.5) + m.heaviside(x, 2) + np.logaddexp(x, 1),
    ],
)
def test_scipys_other_names(function):
    with np.errstate(all="ignore"):
        assert_allclose(call(function, X), function(X), rtol=1e-13)


def test_an_integer_becomes_a_float_before_it_is_negated():
    @hawk.kernel
    def f(n: UInt32, k: Int32):
        return sp.log_expit(n), sp.log_expit(k)

    found = interpreted(f)(np.uint32([5]), np.int32([-(2**31)]))
    assert_allclose(np.ravel(found), sp.log_expit([5.0, -(2.0**31)]), rtol=1e-14)


@pytest.mark.parametrize(
    ("function", "x"),
    [(lambda x: sp.polygamma(25, x), 200), (lambda x: sp.beta(x, 20.5), 30), (sp.erfcinv, 1e-45)],
)
def test_float32_rounds_only_the_result_of_a_formula(function, x):
    x = np.float32([x])
    assert_array_equal(call(function, x), np.float32(function(x.astype(float))), strict=True)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("sp.jv(2, x)", "jv has no order 2; give one from 0 to 1"),
        ("sp.polygamma(x, x)", "the order of polygamma"),
        ("sp.zeta(x, 1)", "cannot call 'zeta'"),
        ("gcd(x, 2)", "gcd needs integers"),
        ("ldexp(x, 0.5)", "ldexp needs an integer"),
        ("gammainc(x)", "takes 2 arguments"),
    ],
)
def test_a_refusal_says_what_to_do(expression, message):
    with pytest.raises(hawk.HawkError, match=message):
        hawk.kernel(f"def f(x: Scalar): return {expression}")


def test_constants_stay_constants():
    @hawk.kernel
    def f(x: Scalar):
        sizes = math.gcd(2**70, 6), int(math.gamma(4)), math.frexp(5.0)[1], int(math.ldexp(1, 2))
        return np.zeros(sum(sizes) + int(math.lgamma(9)) + int(math.nextafter(2, 0))) + x

    assert interpreted(f)([0.0]).shape == (2 + 6 + 3 + 4 + 10 + 1, 1)


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_functions_of_a_floats_parts_are_numpys(backend, dtype):
    @hawk.kernel
    def f(x: Scalar, y: Scalar, n: Index):
        return *math.frexp(x), math.ldexp(x, n), math.nextafter(x, y)

    info = np.finfo(dtype)
    sizes = [0, 1, 1 - info.epsneg, 1.5, 1024 - 512 * info.eps, info.max, info.tiny, inf, nan]
    sizes += [info.smallest_subnormal, 3 * info.smallest_subnormal]
    values = [*sizes, *(-size for size in sizes)]
    x, y = np.array([*itertools.product(values, values)], dtype).T
    n = np.resize([0, 1, -1, -2, 40, -140, 270, -1070, 2090, -2090, 2**30, -(2**30), -24], len(x))
    with np.errstate(all="ignore"):
        expected = *np.frexp(x), np.ldexp(x, n), np.nextafter(x, y)
    for found, numpys in zip(backend.run(f, x, y, n), expected, strict=True):
        assert_array_equal(found, numpys)
        assert_array_equal(np.signbit(found[found == 0]), np.signbit(numpys[found == 0]))


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_neighbour_of_a_constant_is_in_the_kernels_precision(dtype):
    @hawk.kernel
    def f(x: Scalar):
        return np.clip(x, np.nextafter(0, 1), m.nextafter(1, 0))

    info = np.finfo(dtype)
    assert interpreted(f)(dtype([0, 1])).tolist() == [info.smallest_subnormal, 1 - info.epsneg]


@pytest.mark.parametrize("size", [2, 100])
def test_what_frexp_gives_of_an_array_can_be_changed(size):
    @hawk.kernel
    def f(x: Scalar):
        fractions, _ = np.frexp(np.full(size, 3 * x))
        fractions[0] = 7
        return fractions

    assert_array_equal(interpreted(f)([1.0]), [[7], *[[0.75]] * (size - 1)])


def test_gcd(backend):
    @hawk.kernel
    def f(a: Index, b: Index, c: Int32):
        return math.gcd(a, b), math.gcd(a, b, 10), np.gcd(c, 6), m.gcd(np.array([a, b]), 4)

    a, b = np.array([[0, 0, -12, 7540113804746346429, 2**62], [0, -5, 18, 4660046610375530309, 20]])
    c = np.array([0, -4, 9, 35, 2**31 - 2], np.int32)
    expected = np.gcd(a, b), np.gcd(np.gcd(a, b), 10), np.gcd(c, 6), np.gcd([a, b], 4)
    for found, numpys in zip(backend.run(f, a, b, c), expected, strict=True):
        assert_array_equal(found, numpys, strict=True)


@pytest.mark.slow
def test_vectors_large_arrays_and_tables_go_item_by_item():
    @hawk.kernel
    def f(v: Vector[3], w: Vector[200], t: Table[Scalar]):
        return sp.gammainc(v, 2), m.lgamma(w), sp.expit(t).sum(), sp.factorial(w), np.frexp(w)[1]

    v, w, t = np.array([[1.0, 2, 3]]).T, np.linspace(0.1, 9, 200)[:, None], np.arange(5.0)
    expected = sp.gammainc(v, 2), sp.gammaln(w), sp.expit(t).sum(), sp.factorial(w), np.frexp(w)[1]
    for found, theirs in zip(interpreted(f)(v, w, t), expected, strict=True):
        assert_allclose(found, theirs, rtol=1e-12)


@pytest.mark.parametrize("columns", [3, 40])
@pytest.mark.parametrize(
    "options", [{}, {"axis": 0}, {"axis": -1, "keepdims": True}, {"axis": 1, "b": 0.5}]
)
def test_logsumexp_is_scipys(columns, options):
    @hawk.kernel
    def f(a: Matrix[4, columns]):
        return sp.logsumexp(a, **options)

    a = np.random.default_rng(0).normal(size=(4, columns)) + np.c_[[900, -900, 0, -inf]]
    a[2] = [0, *[-40] * (columns - 1)]  # the result is far below an ulp of 1
    assert_allclose(interpreted(f)(a[..., None])[..., 0], sp.logsumexp(a, **options), rtol=1e-14)
    assert_allclose(m.logsumexp(a, **options), sp.logsumexp(a, **options), rtol=1e-14)


def test_logsumexp_of_a_table_with_weights():
    @hawk.kernel
    def f(x: Scalar, t: Table[Scalar], b: Table[Scalar]):
        return m.logsumexp(t) + x, m.logsumexp(t, b=b), m.logsumexp([x, 2 * x, inf])

    found = interpreted(f)([1.0], np.array([1.0, 2000, 3]), np.array([2.0, 0, 1]))
    assert_allclose(np.ravel(found), [2001, math.log(2 * math.e + math.e**3), inf], rtol=1e-15)


def test_logsumexp_keeps_small_weighted_terms_and_takes_no_items():
    @hawk.kernel
    def f(n: Index, t: Table[Scalar]):
        return m.logsumexp(t[:n], b=0.5)

    found = interpreted(f)([0, 1, 3], np.array([0.0, 0, -40]))
    assert_allclose(found, [-inf, math.log(0.5), math.exp(-40) / 2], rtol=1e-15)


@pytest.mark.slow
def test_they_are_no_switches_in_an_ode():
    def f(t, y):
        inputs = m.expit(y[0]), m.gammainc(2, t), m.lgamma(2 + t), sp.beta(1 + t, 2), m.j1(t)
        return [sum(inputs) + m.logsumexp([t, y[0]]) + sp.loggamma(1 + t) + m.sinc(y[0])]

    from scipy.integrate import solve_ivp

    found = eagle.ode.solve(f, (0, 1), [0.0], rtol=1e-9, atol=1e-9)
    expected = solve_ivp(f, (0, 1), [0.0], rtol=1e-10, atol=1e-10)
    assert_allclose(found.y_final.ravel(), expected.y[:, -1], rtol=1e-8)
    kernel = hawk.kernel("def f(t: Scalar): return gammainc(2, t) + lgamma(t) + i0e(t) + ndtr(t)")
    assert not find_jumps(kernel.program, "t", [], gaps=0, with_kinks=True)[1]


def test_a_kernel_and_its_derivative_pickle_and_go_into_an_artifact(tmp_path):
    kernel = hawk.diff.vjp(hawk.kernel("def f(a: Scalar): return gammainc(a, 2) * log_ndtr(a)"))
    hawk.artifact.build([kernel], tmp_path, targets=("numpy",))
    expected = interpreted(kernel)([1.5], 1.0)
    for copy in pickle.loads(pickle.dumps(kernel)), hawk.load(tmp_path, kernel.__name__):
        assert interpreted(copy)([1.5], 1.0) == expected


def test_outside_a_kernel_they_take_numbers_and_arrays():
    assert m.gamma(5) == 24 and type(m.gamma(5)) is float
    assert_allclose(m.xlogy([[1], [2]], [1.0, 2, 3]), sp.xlogy([[1], [2]], [1.0, 2, 3]))
    assert m.xlogy(np.ones(2, np.float32), 2.0).dtype == np.float32
    assert m.gamma(np.empty((0, 2))).shape == (0, 2)
    with pytest.raises(TypeError, match="gamma takes real numbers"):
        m.gamma(1j)


def test_nothing_loads_until_it_is_used_and_scipy_never(run_script):
    output = run_script("""
        import sys
        import eagle, hawk
        def loaded():
            parts = "scipy", "special_coefficients", "special_slopes", "gamma_function", "bessel"
            print([part for part in parts if any(part in name for name in sys.modules)])
        for text in "exp(x)", "gamma(x)":
            eagle.deploy(hawk.kernel(f"def f(x: Scalar): return {text}"), ("numpy",)).run([1.0])
            loaded()
    """)
    assert output.splitlines() == ["[]", "['special_coefficients', 'gamma_function']"]
