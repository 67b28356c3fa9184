"""The interpreter is the oracle and the debugger: exact meanings, scratch, and `print`."""

import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hawk
from hawk import Index, Scalar, Terminated, Vector
from hawk.definition import Definition, Signature
from hawk.ir import Type, meanings, parse
from hawk.running.deployment import Deployment
from hawk.running.options import Settings


def interpret(kernel, *args, **named):
    deployment = Deployment(kernel, Settings(targets=("numpy",)))
    return deployment.call(*deployment.match(args, named))


def nearest(exact, dtype):
    """A fraction rounded to a float type, ties to even, by integer arithmetic alone."""
    limits, size = np.finfo(dtype), abs(exact)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, limits.minexp) - limits.nmant)
    size = round(size / unit) * unit
    return (math.inf if size > Fraction(float(limits.max)) else float(size)) * (
        -1 if exact < 0 else 1
    )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_fma_rounds_once(dtype):
    rng, limits, n = np.random.default_rng(0), np.finfo(dtype), 1500

    def floats(low, high, bits=limits.nmant):
        digits = rng.integers(2**bits, 2 ** (bits + 1), n) * rng.choice([-1, 1], n)
        return np.ldexp(digits / 2**bits, rng.integers(low, high, n)).astype(dtype)

    bottom, top, half = limits.minexp - limits.nmant, limits.maxexp, limits.nmant // 2 + 1
    with np.errstate(all="ignore"):
        a, b = floats(-3, 3), floats(-3, 3)
        small, large = floats(bottom // 2, bottom // 2 + 70), floats(top // 2 - 1, top // 2 + 1)
        triples = [
            (floats(bottom, top), floats(bottom, top), floats(bottom, top)),
            (a, b, -(a * b)),  # all but the product's error cancels
            (floats(0, 1, half), floats(0, 1, half - 1), floats(bottom, -60)),  # near ties
            (1 + a * limits.eps, b * limits.eps / 2, floats(0, 2)),
            (small, small[::-1], floats(bottom, bottom + 70)),
            (floats(bottom, limits.minexp), floats(top - 60, top), floats(-99, 9)),
            (large, large[::-1], floats(top - 2, top)),
        ]
        a, b, c = np.concatenate(triples, axis=1)
        found = meanings.fma(a, b, c)
    exact = [
        Fraction(x) * Fraction(y) + Fraction(z) for x, y, z in np.transpose([a, b, c]).tolist()
    ]
    expected = np.array([nearest(value, dtype) for value in exact], dtype)
    assert_array_equal(found, expected, strict=True)
    assert_array_equal(np.signbit(found), np.signbit(expected))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_fma_of_special_values(dtype):
    inf, nan, huge = math.inf, math.nan, float(np.finfo(dtype).max)
    cases = [
        *((0.0, -1.0, -0.0, -0.0), (0.0, -1.0, 0.0, 0.0), (2.0, -3.0, 6.0, 0.0)),
        *(
            (inf, 0.0, 1.0, nan),
            (inf, 1.0, -inf, nan),
            (1.0, 1.0, nan, nan),
            (inf, -1.0, 1.0, -inf),
        ),
        *((huge, huge, -inf, -inf), (huge, 2.0, -huge, huge), (huge, 2.0, 0.0, inf)),
    ]
    a, b, c, expected = np.array(cases, dtype).T
    with np.errstate(all="ignore"):
        assert list(map(repr, meanings.fma(a, b, c))) == list(map(repr, expected))


@pytest.mark.parametrize("type", [Type.I32, Type.U32, Type.I64, Type.U64])
def test_integer_meanings(type):
    edges = [0, 1, 3, type.lowest, type.highest, type.wrap(-1), type.wrap(0x9E3779B97F4A7C15)]
    a, b = (side.ravel() for side in np.meshgrid(*[np.array(edges, type.dtype)] * 2))
    pairs = list(zip(a.tolist(), b.tolist(), strict=True))
    with np.errstate(all="ignore"):
        quotients = meanings.quotient(a, b).tolist()
    assert quotients == [type.wrap(math.trunc(Fraction(x, y or 1))) for x, y in pairs]
    assert meanings.shift_left(a, b).tolist() == [type.wrap(x << y % type.bits) for x, y in pairs]
    assert meanings.shift_right(a, b).tolist() == [x >> y % type.bits for x, y in pairs]
    if not type.is_signed:
        assert meanings.mulhi(a, b).tolist() == [x * y >> type.bits for x, y in pairs]
    floats = np.array([2.9, -0.9, math.nan, math.inf, type.highest + 1.0, float(type.lowest)])
    assert meanings.convert(floats, type).tolist() == [2, 0, 0, 0, 0, type.lowest]


def test_each_sample_has_its_own_scratch_and_indices_are_clamped():
    program = parse("""program p {
      input k: i64
      result return: i64
      %0: i64 = load() <k[0]>
      %1: i64 = loop(i64(4)) as (%2: i64) {
        %3: i64 = mul(%2, %0)
        scratch_store(%2, %3) <tape[4]>
        yield(bool(True))
      }
      %4: i64 = scratch_load(%0) <tape[4]>
      %5: i64 = gather(%0) <100, 200, 300>
      %6: i64 = add(%4, %5)
      store return[0] = %6
    }""")
    kernel = Definition(program, Signature("p", program.slots[:1], ("k",), {}))
    assert interpret(kernel, [1, 2, 9, -5]).tolist() == [201, 304, 327, 100]


def test_print_reads_as_if_the_samples_ran_one_by_one(capsys):
    def body(x: Scalar, n: Index):
        print("sample", x, n, x > 0, sep=" | ")
        for i in range(n):
            if i != 1:
                print(f"{{{i}}} {x * i:8.3f} {n!r} {'text':>6}", end=None)
        print((x,), [n, "a", (x, None)], {"key": x}, end="!\n")
        print()

    x, n = [0.1, -2.0, 1e22], [3, 0, 1]
    list(map(body, x, n))
    expected = capsys.readouterr().out
    interpret(hawk.kernel(body), x, n)
    assert capsys.readouterr().out == expected


def test_print_skips_finished_samples_and_stops_at_a_fault(capsys):
    @hawk.kernel
    def f(v: Vector[2], done: Terminated):
        print(v)
        assert v[0] > 0
        print("passed")

    with pytest.raises(AssertionError, match="in sample 2"):
        interpret(f, [[1, 2, -3], [4, 5, 6]], np.array([False, True, False]))
    assert capsys.readouterr().out == "[1.0 4.0]\npassed\n[-3.0 6.0]\n"


def test_samples_keep_their_numbers_across_batches():
    @hawk.kernel
    def f(k: Index):
        return hawk.math.sample_index() // k

    k = np.ones(40_000, np.int64)
    assert_array_equal(interpret(f, k, first_sample=3), np.arange(3, 40_003))
    k[[35_000, 20_000]] = 0
    with pytest.raises(ZeroDivisionError, match="in sample 20000 "):
        interpret(f, k)
