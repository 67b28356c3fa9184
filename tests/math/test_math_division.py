"""`//`, `%`, fmod and integer powers equal Python's and C's, bit for bit."""

import itertools
import math
import operator

import numpy as np
import pytest

import hawk
from hawk import Index, Int32, Scalar, UInt32

INTEGERS = [(Index, np.int64), (Int32, np.int32), (UInt32, np.uint32)]


def kernels(kind):
    @hawk.kernel
    def floordiv(x: kind, y: kind):
        return x // y

    @hawk.kernel
    def mod(x: kind, y: kind):
        return x % y

    @hawk.kernel
    def fmod(x: kind, y: kind):
        return hawk.math.fmod(x, y)

    return {"floordiv": floordiv, "mod": mod, "fmod": fmod}


def float_pairs(dtype):
    rng, info = np.random.default_rng(6), np.finfo(dtype)
    ends = [info.smallest_subnormal, info.smallest_normal, info.max, math.inf, math.nan]
    values = [sign * float(x) for x in (0, 0.1, 1, 2, 3, 5.5, 1e10, *ends) for sign in (1, -1)]
    divisors = rng.uniform(-10, 10, 2000).astype(dtype)
    # Multiples that round up or down put the quotient on either side of an integer.
    multiples = divisors * np.rint(np.exp2(rng.uniform(0, info.nmant + 4, 2000))).astype(dtype)
    pairs = [
        list(itertools.product(values, repeat=2)),
        np.frombuffer(rng.bytes(4000 * info.bits // 8), dtype).reshape(-1, 2),
        rng.uniform(-100, 100, (2000, 2)),
        np.stack([multiples, divisors], axis=1),
        np.stack([-multiples, divisors], axis=1),
    ]
    return np.concatenate([np.asarray(part, dtype) for part in pairs]).T


def spelled(values):
    """Floats as text, which tells the zeros apart and makes all NaNs equal."""
    return [float(value).hex() for value in values]


@pytest.mark.parametrize(
    ("name", "python"), [("floordiv", operator.floordiv), ("mod", operator.mod)]
)
def test_floats_equal_python(name, python):
    x, y = float_pairs(np.float64)
    x, y = x[y != 0], y[y != 0]
    assert spelled(kernels(Scalar)[name](x, y)) == spelled(map(python, x.tolist(), y.tolist()))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("name", "numpy"), [("floordiv", np.floor_divide), ("mod", np.remainder), ("fmod", np.fmod)]
)
def test_floats_equal_numpy_even_for_a_zero_divisor(name, numpy, dtype):
    x, y = float_pairs(dtype)
    with np.errstate(all="ignore"):
        expected = numpy(x, y)
    assert spelled(kernels(Scalar)[name](x, y)) == spelled(expected)


def wrapped(value, dtype):
    info = np.iinfo(dtype)
    return (value - info.min) % 2**info.bits + info.min


def integer_values(dtype):
    info = np.iinfo(dtype)
    ends = [info.min, info.min + 1, info.max // 2 + 1, info.max - 1, info.max]
    drawn = np.random.default_rng(7).integers(info.min, info.max, 10, dtype).tolist()
    return [value for value in (*range(-7, 8), *ends, *drawn) if value >= info.min]


@pytest.mark.parametrize(("kind", "dtype"), INTEGERS)
@pytest.mark.parametrize(
    ("name", "python"),
    [
        ("floordiv", operator.floordiv),
        ("mod", operator.mod),
        ("fmod", lambda x, y: abs(x) % abs(y) * (-1 if x < 0 else 1)),
    ],
)
def test_integers_equal_python_and_wrap(name, python, kind, dtype):
    pairs = [(x, y) for x, y in itertools.product(integer_values(dtype), repeat=2) if y]
    got = kernels(kind)[name](*np.array(pairs, dtype).T)
    assert got.dtype == dtype
    assert got.tolist() == [wrapped(python(x, y), dtype) for x, y in pairs]


@pytest.mark.parametrize(("kind", "dtype"), INTEGERS)
def test_integer_powers_wrap(kind, dtype):
    @hawk.kernel
    def power(x: kind, y: kind):
        return x**y

    pairs = [(x, y) for x, y in itertools.product(integer_values(dtype), repeat=2) if y >= 0]
    got = power(*np.array(pairs, dtype).T)
    assert got.dtype == dtype
    assert got.tolist() == [wrapped(pow(x, y, 2**64), dtype) for x, y in pairs]
