"""What the elementary functions give exactly: C99's special values, round results, symmetries."""

import itertools
import math
from fractions import Fraction
from math import inf, nan, pi

import numpy as np
import pytest

import hawk
from hawk import Scalar

pytestmark = pytest.mark.parametrize("dtype", [np.float64, np.float32])

HUGE = 1e30
ZEROS = [(0.0, 0.0), (-0.0, -0.0)]
ONE_AT_ZERO = [(0.0, 1), (-0.0, 1)]
INFINITIES = [(inf, inf), (-inf, -inf)]
NO_LIMIT = [(inf, nan), (-inf, nan)]
OUTSIDE_UNIT = [*NO_LIMIT, (1.0000002, nan), (-1.0000002, nan), (HUGE, nan), (-2, nan)]
EXPONENTIAL = [*ONE_AT_ZERO, (inf, inf), (-inf, 0.0), (HUGE, inf), (-HUGE, 0.0), (-1e4, 0.0)]
LOGARITHM = [(0.0, -inf), (-0.0, -inf), (1, 0.0), (inf, inf), (-inf, nan), (-1, nan), (-1e-44, nan)]
SPECIAL = {
    "exp": EXPONENTIAL,
    "exp2": EXPONENTIAL,
    "expm1": [*ZEROS, (inf, inf), (-inf, -1), (HUGE, inf), (-HUGE, -1), (-800, -1), (-50, -1)],
    "log": LOGARITHM,
    "log2": LOGARITHM,
    "log10": LOGARITHM,
    "log1p": [*ZEROS, (-1, -inf), (inf, inf), (-inf, nan), (-1.0000002, nan), (-HUGE, nan)],
    "cbrt": [*ZEROS, *INFINITIES],
    "sin": [*ZEROS, *NO_LIMIT, (pi / 2, 1)],
    "cos": [*ONE_AT_ZERO, *NO_LIMIT, (pi, -1)],
    "tan": [*ZEROS, *NO_LIMIT],
    "arcsin": [*ZEROS, *OUTSIDE_UNIT, (1, pi / 2), (-1, -pi / 2)],
    "arccos": [*OUTSIDE_UNIT, (1, 0.0), (-1, pi), (0.0, pi / 2), (-0.0, pi / 2)],
    "arctan": [*ZEROS, (inf, pi / 2), (-inf, -pi / 2), (1, pi / 4), (HUGE, pi / 2)],
    "sinh": [*ZEROS, *INFINITIES, (HUGE, inf), (-HUGE, -inf)],
    "cosh": [*ONE_AT_ZERO, (inf, inf), (-inf, inf), (-HUGE, inf)],
    "tanh": [*ZEROS, (inf, 1), (-inf, -1), (20, 1), (-HUGE, -1)],
    "arcsinh": [*ZEROS, *INFINITIES],
    "arccosh": [(1, 0.0), (inf, inf), *((x, nan) for x in (0.9999999, 0.0, -1, -2, -HUGE, -inf))],
    "arctanh": [*ZEROS, *OUTSIDE_UNIT, (1, inf), (-1, -inf)],
    "erf": [*ZEROS, (inf, 1), (-inf, -1), (6, 1), (-HUGE, -1)],
    "erfc": [*ONE_AT_ZERO, (inf, 0.0), (-inf, 2), (28, 0.0), (HUGE, 0.0), (-6, 2)],
}
ODD = ["cbrt", "sin", "tan", "arcsin", "arctan", "sinh", "tanh", "arcsinh", "arctanh", "erf"]


def apply(name, dtype, *operands):
    function = getattr(hawk.math, name)

    def unary(x: Scalar):
        return function(x)

    def binary(x: Scalar, y: Scalar):
        return function(x, y)

    kernel = hawk.kernel(unary if len(operands) == 1 else binary)
    return kernel(*(np.array(operand, dtype) for operand in operands))


def assert_same(got, expected, *operands):
    """Equal, with the signs of zeros. Any NaN is as good as another."""
    expected = np.asarray(expected, got.dtype)
    equal = (got == expected) & (np.signbit(got) == np.signbit(expected))
    wrong = np.flatnonzero(~(equal | (np.isnan(got) & np.isnan(expected))))
    assert [([x[i] for x in operands], got[i], expected[i]) for i in wrong[:5]] == []


def check(name, dtype, cases):
    *operands, expected = zip(*cases, strict=True)
    assert_same(apply(name, dtype, *operands), expected, *operands)


def both_signs(*values):
    return [signed for value in values for signed in (float(value), -float(value))]


def all_exponents(dtype):
    info = np.finfo(dtype)
    return range(info.minexp - info.nmant, info.maxexp)


def spread(dtype):
    rng, exponents = np.random.default_rng(5), all_exponents(dtype)
    parts = [np.exp2(rng.uniform(exponents[0], exponents[-1], 1000)), rng.uniform(0, 25, 3000)]
    return np.concatenate(parts).astype(dtype)


@pytest.mark.parametrize("name", SPECIAL)
def test_special_values(name, dtype):
    check(name, dtype, [*SPECIAL[name], (nan, nan), (-nan, nan)])


def c99_power(x, y):
    """Annex F's `pow`, or None where it is an ordinary number."""
    if y == 0 or x == 1 or (x == -1 and math.isinf(y)):
        return 1.0
    if math.isnan(x) or math.isnan(y):
        return nan
    if math.isinf(y):
        return inf if (abs(x) > 1) == (y > 0) else 0.0
    if -inf < x < 0 and not y.is_integer():
        return nan
    sign = math.copysign(1, x) if y % 2 == 1 else 1.0
    if abs(x) == 1:
        return sign
    if x == 0 or math.isinf(x) or abs(y) > 1e6:
        return sign * (inf if (abs(x) > 1) == (y > 0) else 0.0)
    return None


def power_operands(dtype):
    info = np.finfo(dtype)
    last_odd = 2 ** (info.nmant + 1) - 1
    ends = [info.smallest_subnormal, info.max, last_odd, last_odd + 1, last_odd / 2]
    return both_signs(0, 2e-9, 0.25, 1 / 3, 0.5, 0.75, 1, 2, 2.5, 3, inf, nan, *ends)


def test_special_values_of_power(dtype):
    cases = [(x, y, c99_power(x, y)) for x, y in itertools.product(power_operands(dtype), repeat=2)]
    check("power", dtype, [case for case in cases if case[2] is not None])


@pytest.mark.parametrize("exponent", [0.0, -0.25, 0.5, 0.75, -1.5, -3.0, 2.5, 7.0, inf, nan])
def test_special_values_of_power_with_a_constant_exponent(exponent, dtype):
    @hawk.kernel
    def raised(x: Scalar):
        return x**exponent

    bases = [x for x in power_operands(dtype) if c99_power(x, exponent) is not None]
    assert_same(raised(np.array(bases, dtype)), [c99_power(x, exponent) for x in bases], bases)


def test_special_values_of_arctan2(dtype):
    info = np.finfo(dtype)
    values = both_signs(0, info.smallest_subnormal, 1, info.max, inf, nan)
    cases = [
        (y, x, math.atan2(y, x))
        for y, x in itertools.product(values, repeat=2)
        if abs(x) == abs(y) or not (0 < abs(x) < inf and 0 < abs(y) < inf)
    ]
    check("arctan2", dtype, cases)


def test_special_values_of_hypot(dtype):
    info = np.finfo(dtype)
    values = both_signs(0, info.smallest_subnormal, 0.1, info.max, inf, nan)
    cases = [(x, zero, abs(x)) for x in values for zero in both_signs(0)]
    cases += [(x, y, inf) for x in values for y in both_signs(inf)]
    cases += [(x, nan, nan) for x in values if not math.isinf(x)]
    cases += [(info.max, info.max, inf)]
    check("hypot", dtype, cases + [(y, x, result) for x, y, result in cases])


def test_powers_of_two(dtype):
    pairs = [(k, math.ldexp(1, k)) for k in all_exponents(dtype)]
    check("exp2", dtype, pairs)
    check("log2", dtype, [(power, k) for k, power in pairs])
    check("power", dtype, [(2, k, power) for k, power in pairs])


def test_powers_of_ten(dtype):
    exact = [k for k in range(30) if int(dtype(10**k)) == 10**k]
    check("log10", dtype, [(float(10**k), k) for k in exact])
    check("power", dtype, [(10, k, float(10**k)) for k in exact])


def test_perfect_cubes(dtype):
    info = np.finfo(dtype)
    roots = np.arange(1, 2 ** ((info.nmant + 1) / 3))
    roots = np.concatenate([roots[:256], roots[:: -1 - roots.size // 256]])
    for exponent in 0, (info.minexp - info.nmant) // 3 + 1, (info.maxexp - info.nmant) // 3 - 1:
        scaled = np.ldexp(roots, exponent)
        assert_same(apply("cbrt", dtype, scaled * scaled * scaled), scaled, scaled)


def test_pythagorean_triples(dtype):
    info = np.finfo(dtype)
    triples = [(m * m - n * n, 2 * m * n, m * m + n * n) for m in range(2, 30) for n in range(1, m)]
    for exponent in 0, info.minexp - info.nmant, info.maxexp - 12:
        check("hypot", dtype, np.ldexp(triples, exponent))


def test_powers_that_are_representable(dtype):
    limit = 2 ** (np.finfo(dtype).nmant + 1)
    bases = [base for base in range(-300, 3000) if base]
    exact = [(base, k) for base in bases for k in range(54) if abs(base) ** k < limit]
    cases = [(base, k, base**k) for base, k in exact]
    cases += [(base / 4, k, float(Fraction(base, 4) ** k)) for base, k in exact]
    cases += [(base**k, 1 / k, base) for base, k in exact if base > 0 and k == 2]
    check("power", dtype, cases)


def test_the_first_power_is_the_base(dtype):
    x = spread(dtype)
    assert_same(apply("power", dtype, x, np.ones_like(x)), x, x)


@pytest.mark.parametrize("name", [*ODD, "cos", "cosh"])
def test_symmetry(name, dtype):
    x = spread(dtype)
    right, left = np.split(apply(name, dtype, np.concatenate([x, -x])), 2)
    assert_same(left, -right if name in ODD else right, x)


def test_symmetry_of_two_arguments(dtype):
    x = spread(dtype)
    y = np.roll(x, 1)
    assert_same(apply("hypot", dtype, -y, x), apply("hypot", dtype, x, y), x, y)
    assert_same(apply("arctan2", dtype, -y, x), -apply("arctan2", dtype, y, x), y, x)


@pytest.mark.parametrize("name", ["sin", "cos", "tanh", "erf"])
def test_never_beyond_one(name, dtype):
    crests = np.arange(2000) * pi / 2
    x = np.concatenate([spread(dtype), crests, crests + 1e-8, np.linspace(3, 22, 4000)])
    assert abs(apply(name, dtype, x)).max() == 1


@pytest.mark.parametrize("name", [name for name in ODD if name not in ("cbrt", "erf")])
def test_tiny_arguments_come_back(name, dtype):
    x = spread(dtype)
    x = x[x < np.finfo(dtype).eps ** 2]
    assert_same(apply(name, dtype, x), x, x)
