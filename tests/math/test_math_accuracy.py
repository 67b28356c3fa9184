"""Each elementary function keeps its error bound over the whole range, judged by mpmath."""

import math

import numpy as np
import pytest
from mpmath import mp, mpf

import hawk
from hawk import Scalar

pytestmark = pytest.mark.parametrize("dtype", [np.float64, np.float32])

POINTS = 400
ANY = (-math.inf, math.inf)
POSITIVE = (0, math.inf)

# A function's reference, and the open interval on which it is real.
UNARY = {
    "exp": (mp.exp, (-2000, 2000)),
    "exp2": (lambda x: mp.power(2, x), (-2000, 2000)),
    "expm1": (mp.expm1, (-2000, 2000)),
    "log": (mp.log, POSITIVE),
    "log2": (lambda x: mp.log(x, 2), POSITIVE),
    "log10": (mp.log10, POSITIVE),
    "log1p": (mp.log1p, (-1, math.inf)),
    "cbrt": (lambda x: mp.sign(x) * mp.cbrt(abs(x)), ANY),
    "sin": (mp.sin, ANY),
    "cos": (mp.cos, ANY),
    "tan": (mp.tan, ANY),
    "arcsin": (mp.asin, (-1, 1)),
    "arccos": (mp.acos, (-1, 1)),
    "arctan": (mp.atan, ANY),
    "sinh": (mp.sinh, (-2000, 2000)),
    "cosh": (mp.cosh, (-2000, 2000)),
    "tanh": (mp.tanh, (-2000, 2000)),
    "arcsinh": (mp.asinh, ANY),
    "arccosh": (mp.acosh, (1, math.inf)),
    "arctanh": (mp.atanh, (-1, 1)),
    "erf": (mp.erf, (-40, 40)),
    "erfc": (mp.erfc, (-40, 40)),
}
BOUNDS = {"power": 4, "tan": 4, "erf": 4, "erfc": 4}


@pytest.fixture(autouse=True)
def _wide_reference_and_quiet_casts():
    with mp.workprec(128), np.errstate(all="ignore"):
        yield


def apply(name, *operands):
    function = getattr(hawk.math, name)

    def unary(x: Scalar):
        return function(x)

    def binary(x: Scalar, y: Scalar):
        return function(x, y)

    return hawk.kernel(unary if len(operands) == 1 else binary)(*operands)


def ulps(got, exact):
    """The error in units of the spacing at the exact value. Infinity follows the last float."""
    info = np.finfo(got.dtype)
    if np.isnan(got):
        return math.inf
    top = mp.ldexp(1, info.maxexp)
    value, exact = (max(-top, min(top, number)) for number in (mpf(float(got)), exact))
    binade = max(mp.frexp(exact)[1] - 1, info.minexp) if exact else info.minexp
    return float(mp.ldexp(abs(value - exact), info.nmant - min(binade, info.maxexp - 1)))


def assert_within_bound(name, got, reference, *operands):
    assert got.dtype == operands[0].dtype
    points = list(zip(*(operand.tolist() for operand in operands), strict=True))
    errors = [ulps(y, reference(*map(mpf, x))) for y, x in zip(got, points, strict=True)]
    at = np.argmax(errors)
    assert errors[at] <= BOUNDS.get(name, 2), f"{name}{points[at]} = {got[at]!r}"


def any_magnitude(rng, dtype, size=POINTS):
    info = np.finfo(dtype)
    return np.exp2(rng.uniform(info.minexp - info.nmant, info.maxexp - 1e-3, size)).astype(dtype)


def with_neighbours(values, dtype):
    values = np.asarray(values).astype(dtype)
    return np.concatenate([np.nextafter(values, -np.inf), values, np.nextafter(values, np.inf)])


def seams(dtype):
    """Where a routine changes its interval or its branch, and where results leave the range."""
    info, ln2 = np.finfo(dtype), math.log(2)
    top, bottom, digits = info.maxexp, info.minexp, info.nmant
    octaves = np.array(
        [*range(top - 4, top + 2), -bottom + digits, -bottom + digits + 1, 1.5 * top]
    )
    powers = [bottom - digits, bottom, bottom + digits + 2, top - 1, top // 2, 17, 32, -1, 0, 1]
    powers += [-(digits // 2) - 1, digits // 2, -digits - 1, digits, digits + 1]
    return with_neighbours(
        [
            *octaves,
            *(octaves * ln2),
            *((np.array([0, 1, 2, digits // 2, digits // 2 + 1, digits, digits + 1]) + 0.5) * ln2),
            *np.exp2(powers),
            *(np.arange(1, 9) * math.pi / 4),
            *[2**0.5, 0.5**0.5, 2**0.5 - 1, 1 - 0.5**0.5, 3, 4, 6, 10.25, 27.5, info.max],
        ],
        dtype,
    )


@pytest.mark.parametrize("name", UNARY)
def test_whole_range(name, dtype):
    rng = np.random.default_rng(1)
    info = np.finfo(dtype)
    reference, (low, high) = UNARY[name]
    parts = [
        any_magnitude(rng, dtype),
        np.exp2(rng.uniform(-info.nmant - 4, 40, POINTS)),
        1 + rng.choice([-1, 1], POINTS) * np.exp2(rng.uniform(-info.nmant, 0, POINTS)),
        *(rng.uniform(0, width, POINTS) for width in (1, 4, 30, 1.1 * info.maxexp)),
    ]
    x = np.concatenate(parts).astype(dtype)
    if low < 0:
        x *= rng.choice([-1, 1], x.size).astype(dtype)
    x = np.concatenate([x, seams(dtype), -seams(dtype)])
    x = x[(low < x) & (x < high)]
    assert x.size > POINTS
    assert_within_bound(name, apply(name, x), reference, x)


def nearest_to_quadrants(dtype):
    """For each exponent, a float very near a multiple of pi/2, from a continued fraction."""
    info = np.finfo(dtype)
    with mp.workprec(info.maxexp + 256):
        for exponent in range(-info.nmant, info.maxexp - info.nmant):
            rest = mp.frac(mp.ldexp(2 / mp.pi, exponent))
            previous, best = 0, 1
            while (following := int(1 / rest) * best + previous) < 2 ** (info.nmant + 1):
                previous, best, rest = best, following, mp.frac(1 / rest)
            yield math.ldexp(best, exponent)


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_angles_that_cancel_most(name, dtype):
    x = np.array([*nearest_to_quadrants(dtype), *(np.arange(1, 200) * math.pi / 2)], dtype)
    if dtype is np.float64:
        assert math.ldexp(6381956970095103, 797) in x  # the nearest of all
    assert_within_bound(name, apply(name, x), UNARY[name][0], x)


def test_power(dtype):
    rng = np.random.default_rng(2)
    info = np.finfo(dtype)
    near_one = 1 + rng.choice([-1, 1], POINTS) * np.exp2(rng.uniform(1 - info.nmant, -1, POINTS))
    # The logarithm's series is at its worst, and most magnified, at the ends of its interval.
    ends = rng.choice([2**0.5, 0.5**0.5], POINTS) * rng.uniform(0.99, 1.01, POINTS)
    x = np.concatenate([any_magnitude(rng, dtype), rng.uniform(0, 4, POINTS), near_one, ends])
    x = np.tile(x.astype(dtype), 4)
    octaves = [
        rng.uniform(-1.1 * info.maxexp, 1.1 * info.maxexp, x.size // 2),
        rng.choice([info.maxexp, info.minexp, info.minexp - info.nmant], x.size // 4),
    ]
    y = np.concatenate(octaves) / np.log2(x[: 3 * x.size // 4].astype(float))
    y = np.concatenate([y, rng.uniform(-2, 2, x.size // 4)]).astype(dtype)
    x[::7], y[::7] = -x[::7], np.rint(y[::7])
    assert_within_bound("power", apply("power", x, y), mp.power, x, y)


@pytest.mark.parametrize("exponent", [-4, -1.5, -0.75, -1 / 3, -0.2, 1e-3, 2 / 3, 0.9, 1.4, 5, 7])
def test_power_with_a_constant_exponent(exponent, dtype):
    @hawk.kernel
    def raised(x: Scalar):
        return x**exponent

    rng = np.random.default_rng(3)
    x = np.concatenate([any_magnitude(rng, dtype), rng.uniform(0, 4, POINTS).astype(dtype)])
    x = np.concatenate([x, seams(dtype)])
    x = x[(x > 0) & (x < np.inf)]
    assert_within_bound("power", raised(x), mp.power, x, np.full_like(x, exponent))


@pytest.mark.parametrize(("name", "reference"), [("arctan2", mp.atan2), ("hypot", mp.hypot)])
def test_functions_of_a_point(name, reference, dtype):
    rng = np.random.default_rng(4)
    info = np.finfo(dtype)
    extremes = rng.choice([info.max, info.smallest_normal, info.smallest_normal**0.5], POINTS)
    x = np.concatenate([any_magnitude(rng, dtype), extremes * rng.uniform(0.1, 1, POINTS)])
    slopes = [
        np.exp2(rng.uniform(-3, 3, x.size)),
        rng.choice([0.5, 1, 2], x.size) * (1 + rng.integers(-2, 3, x.size) * info.eps),
    ]
    y = np.concatenate([any_magnitude(rng, dtype, x.size), *(x * slope for slope in slopes)])
    x, y = ((v * rng.choice([-1, 1], y.size)).astype(dtype) for v in (np.tile(x, 3), y))
    usable = np.isfinite(y) & (y != 0)
    x, y = x[usable], y[usable]
    assert_within_bound(name, apply(name, y, x), reference, y, x)
