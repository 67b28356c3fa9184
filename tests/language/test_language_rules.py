"""The rules that a kernel adds to Python: planes, types, rounding, vectors and frozen names."""

import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hawk
from hawk import Bool, Index, Int32, Mutable, Param, Scalar, Terminated, UInt32, Vector
from hawk.math import cross, dot, isnan, norm, sample_index, step_index, vec, where

INTEGERS = {"Index": np.int64, "Int32": np.int32, "UInt32": np.uint32}


def exactly(found, expected, dtype=None):
    assert_array_equal(found, np.array(expected, dtype), strict=True)


def test_division_rounds_as_pythons_does():
    whole = hawk.kernel("def whole(a: Index, b: Index): return a // b, a % b, a / b")
    quotient, remainder, ratio = whole([-11, 11, -3], [4, -4, 2])
    exactly(quotient, [-3, -3, -2])
    exactly(remainder, [1, -1, 1])
    exactly(ratio, [-2.75, -2.75, -1.5])
    real = hawk.kernel("def real(a: Scalar, b: Scalar): return a % b, a // b")
    remainder, quotient = real([-5.5, 1.0], [2.0, 0.1])
    assert (remainder[0], quotient[1]) == (0.5, 9.0)


def test_a_swap_in_a_run_time_loop():
    @hawk.kernel
    def fibonacci(count: Index, a: Mutable[Index], b: Mutable[Index]):
        for _ in range(count):
            a, b = b, a + b

    result = fibonacci([4, 0], a=2, b=5)
    assert (result["a"].tolist(), result["b"].tolist()) == ([19, 2], [31, 5])


def test_no_algebra_loses_a_special_value():
    special = hawk.kernel("def f(x: Scalar): return isnan(x - x), x * 0.0, x + 0.0, x == x")
    nan, product, total, same = special([1.0, math.inf, -0.0, math.nan])
    exactly(nan, [False, True, False, True])
    exactly(product, [0.0, math.nan, -0.0, math.nan])
    assert np.signbit(product[2]) and not np.signbit(total[2])
    exactly(same, [True, True, True, False])


def test_float_errors_give_inf_or_nan():
    f = hawk.kernel("def f(x: Scalar): return 1 / x, x % 0.0, log(x), sqrt(x - 1), 1.0 / 0 + x")
    exactly(np.ravel(f([0.0])), [math.inf, math.nan, -math.inf, math.nan, math.inf])


@pytest.mark.parametrize(("first", "second"), [(3, 7), (0.0, -0.0)])
def test_a_factory_makes_a_different_kernel_each_time(first, second):
    def make(c):
        @hawk.kernel
        def scale(x: Scalar, y: Mutable[Scalar]):
            y = c * x

        return scale

    assert [repr(make(c)([2.0]).item()) for c in (first, second)] == [
        repr(first * 2.0),
        repr(second * 2.0),
    ]


def test_parameters_may_have_any_name():
    @hawk.kernel
    def f(int: Scalar, n: Index, steps: Param, θ: Scalar, samples: Param, self: Param):
        return int + n + steps + θ + samples + self

    exactly(f(int=[1.0], n=[2], steps=3, θ=[4], samples=5, self=6), [21.0])
    exactly(pickle.loads(pickle.dumps(f))([1.0], [2], 3, [4], 5, 6), [21.0])


def test_globals_and_closures_are_frozen_at_decoration():
    gain, table, array = 2.0, [1.0, 2.0], np.array([10.0, 20.0])

    @hawk.kernel
    def f(i: Index):
        return gain * table[i] + array[i]

    gain, table[1], array[1] = 0.0, 0.0, 0.0
    exactly(f([0, 1]), [12.0, 24.0])


def test_defaults_and_keyword_only_parameters():
    @hawk.kernel
    def f(x: Scalar, gain: Param = 2.0, *, shift: Param[Vector[2]] = (1, 10)):
        return gain * x + shift

    exactly(f([1.0]), [[3.0], [12.0]])
    exactly(f([1.0], 3.0, shift=[0, 1]), [[3.0], [4.0]])
    with pytest.raises(TypeError, match="takes 2 arguments by position"):
        f([1.0], 3.0, [0, 1])


def test_a_mutable_starts_at_its_plane_and_is_stored_at_any_return():
    @hawk.kernel
    def f(x: Scalar, y: Mutable[Scalar]):
        y += 1
        if x > 0:
            return
        y *= 10

    y = np.array([1.0, 2.0])
    assert f([1.0, -1.0], y) is y
    exactly(y, [2.0, 30.0])
    exactly(f([1.0, -1.0]), [1.0, 10.0])


def test_a_mutable_that_only_a_loop_mentions_is_stored():
    @hawk.kernel
    def f(count: Index, last: Mutable[Index]):
        for i in range(count):
            a = i + 1
            b = a + 1
            c = b + 1
            last = c

    exactly(f([0, 3], last=-1), [-1, 5])


def test_a_finished_sample_is_skipped_and_a_finishing_one_still_writes():
    @hawk.kernel
    def f(x: Mutable[Scalar], over: Terminated):
        over = x > 0
        x += 10

    x, over = np.array([1.0, -1.0, 1.0]), np.array([False, False, True])
    f(x, over)
    exactly(x, [11.0, 9.0, 1.0])
    exactly(over, [True, False, True])


def test_the_sample_and_step_numbers():
    @hawk.kernel
    def f():
        return sample_index(), step_index()

    exactly(f(samples=3, first_sample=10), [[10, 11, 12], [0, 0, 0]])


@pytest.mark.parametrize("left", INTEGERS)
@pytest.mark.parametrize("right", INTEGERS)
def test_integers_wrap_and_promote_as_in_numpy(left, right):
    def extremes(dtype):
        limits = np.iinfo(dtype)
        return np.array([limits.min or 2, limits.max, 1, 7, limits.min + 5, limits.max - 2], dtype)

    a, b = np.meshgrid(extremes(INTEGERS[left]), extremes(INTEGERS[right]))
    results = "a + b, a - b, a * b, a // b, a % b, a & b, a ^ b, a < b, a == b, a / b, a * 3 + 1"
    results += ", -a, ~a, abs(a), a << 5, a >> 3, a**2, a + (a > b), np.minimum(a, b), a * 0.5"
    results += ", a << (b & 63), a >> (b & 63), np.array([1, 2])[1] * a"
    f = hawk.kernel(f"def f(a: {left}, b: {right}): return {results}")
    a, b = a.ravel(), b.ravel()
    for found, expected in zip(f(a, b), eval(results), strict=True):
        exactly(found, expected)


def test_an_array_made_of_python_integers_is_int64():
    f = hawk.kernel("def f(a: Int32): return np.array([1, 4]) * a")
    exactly(f([2**30]), [[2**30], [2**32]])


@pytest.mark.parametrize("count", ["len(key)", "n"])
def test_a_hash_that_starts_as_a_python_integer_stays_narrow(count):
    key = range(20)
    f = hawk.kernel(f"""
        def f(a: UInt32, n: Index):
            h = 2166136261
            for _ in range({count}):
                h = (h ^ a) * 16777619
            return h
        """)
    h = 2166136261
    for _ in key:
        h = (h ^ 77) * 16777619 % 2**32
    exactly(f([77], 20), [h], np.uint32)


def test_a_choice_between_integers_loses_neither():
    @hawk.kernel
    def f(a: UInt32, c: Int32, b: Bool):
        return a if b else -1, a if b else c, a if b else 0

    wide, both, narrow = f([2**32 - 1] * 2, -5, [True, False])
    exactly(wide, [2**32 - 1, -1])
    exactly(both, [2**32 - 1, -5])
    exactly(narrow, [2**32 - 1, 0], np.uint32)


def test_a_wide_integer_wraps_into_a_narrow_plane():
    @hawk.kernel
    def f(a: Index, narrow: Mutable[Int32]):
        narrow = a

    exactly(f([2**31, -3]), [-(2**31), -3], np.int32)


def test_precision_follows_the_float_arrays():
    @hawk.kernel
    def f(x: Scalar, y: Scalar, k: Index):
        return x * 0.1 / y / k

    one = np.ones(1, np.float32)
    exactly(f(one, one, [3]), one * np.float32(0.1) / np.float32(3))
    exactly(f(one, one.astype(float), [3]), [0.1 / 3])


def rounded_once(a, b, c):
    return float(Fraction(a) * Fraction(b) + Fraction(c))


ROUNDINGS = {
    "a * b + c": rounded_once,
    "c + a * b": rounded_once,
    "a * b - c": lambda a, b, c: rounded_once(a, b, -c),
    "c - a * b": lambda a, b, c: rounded_once(-a, b, c),
    "-(a * b) + c": lambda a, b, c: rounded_once(-a, b, c),
    "a * b * c + a": lambda a, b, c: rounded_once(a * b, c, a),
    "(vec(a, a) * b + c)[1]": rounded_once,
    "a * b + c * a": lambda a, b, c: a * b + c * a,
    "a * b + c * a + b * c": lambda a, b, c: rounded_once(b, c, a * b + c * a),
    "(p := a * b) + c": lambda a, b, c: a * b + c,
    "a / b + c": lambda a, b, c: a / b + c,
}


@pytest.mark.parametrize("expression", ROUNDINGS)
def test_a_sum_with_exactly_one_product_rounds_once(expression):
    text = f"def f(a: Scalar, b: Scalar, c: Scalar): return {expression}"
    a, b, c = planes = np.random.default_rng(1).normal(size=(3, 200))
    samples = planes.T.tolist()
    exactly(hawk.kernel(text)(a, b, c), [ROUNDINGS[expression](*sample) for sample in samples])
    plain = [eval(expression, {"vec": vec, "a": a, "b": b, "c": c}) for a, b, c in samples]
    exactly(hawk.kernel(text, contract=False)(*planes), plain)


def test_augmented_assignment_contracts():
    @hawk.kernel
    def f(a: Scalar, b: Scalar, c: Mutable[Scalar], v: Mutable[Vector[1]]):
        c += a * b
        v -= a * vec(b)

    result = f([0.1], [10.0], c=-1.0, v=1.0)
    assert result["c"][0] == -result["v"][0, 0] == rounded_once(0.1, 10.0, -1.0) != 0


def test_differences_of_equal_products_are_exactly_zero():
    @hawk.kernel
    def f(a: Scalar, b: Scalar, v: Vector[3]):
        return vec(a * a - b * b, a * a - b**2, cross(v, v))

    v = np.random.default_rng(2).normal(size=(3, 100))
    exactly(f(v[0], v[0].copy(), v), np.zeros((5, 100)))


def test_vectors_are_values():
    @hawk.kernel
    def f(v: Vector[2]):
        w = u = v
        w[0] = 5
        u += 1
        return v, w, u

    exactly(f([[1.0], [2.0]]), [[[1.0], [2.0]], [[5.0], [2.0]], [[2.0], [3.0]]])


def test_products_of_vectors_and_constant_matrices():
    turn = np.array([[0.0, -1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 2.0]])

    def helper(v):
        return turn @ v, v @ turn, turn.T @ turn @ v, dot(v, v), norm(v), cross(v, vec(1, 0, 0))

    @hawk.kernel
    def f(v: Vector[3]):
        return helper(v)

    for found, expected in zip(f([2.0, 3.0, 6.0], samples=1), helper(vec(2, 3, 6)), strict=True):
        exactly(found[..., 0], expected)


def test_a_kernel_is_a_helper_that_gives_what_its_call_would():
    @hawk.kernel
    def scale(x: Scalar, y: Mutable[Scalar], gain: Param = 2.0):
        y += gain * x

    @hawk.kernel
    def split(x: Scalar, low: Mutable[Scalar], bad: Mutable[Bool]):
        low, bad = min(x, 0.0), isnan(x)

    @hawk.kernel
    def f(x: Scalar):
        return scale(x), scale(x, 100, gain=3), where(split(x)["bad"], 0, split(x)["low"])

    exactly(f([1.0, -2.0]), [[2.0, -4.0], [103.0, 94.0], [0.0, -2.0]])


@pytest.mark.parametrize("width", [0, -1, 2.0, True, "3", 2**20])
def test_a_vector_needs_a_whole_width(width):
    with pytest.raises(TypeError, match=r"as in Vector\[3\]"):
        Vector[width]


@pytest.mark.parametrize("inner", [float, Param, Terminated, Mutable[Scalar], Vector])
def test_a_qualifier_needs_a_plain_declaration(inner):
    for qualifier in (Mutable, Param):
        with pytest.raises(hawk.HawkError, match="needs Scalar, Index"):
            qualifier[inner]


def test_declarations_print_as_they_are_written():
    for text in ("Scalar", "Param", "Param[UInt32]", "Mutable[Vector[3]]", "Terminated", "Bool"):
        assert repr(eval(text)) == text


def test_changing_the_vector_that_a_for_gave_is_refused():
    with pytest.raises(hawk.HawkError, match=r"changing 'b' would not change the sequence"):
        hawk.kernel("""
            def push(x: Scalar):
                bodies = [vec(x, x), vec(1, x)]
                for b in bodies:
                    b += 1
                return bodies[0]
        """)


def test_tuples_of_run_time_numbers_compare_for_equality():
    same = hawk.kernel("def same(x: Scalar): return (x, 1) == (2.0, 1), (x, 1) != (2.0, 1)")
    assert [part.tolist() for part in same([2, 3])] == [[True, False], [False, True]]


@pytest.mark.parametrize("option", [{"scalar_type": "float32"}, {"contract": "no"}])
def test_a_bad_option_of_the_decorator_is_refused_by_name(option):
    with pytest.raises(hawk.HawkError, match=next(iter(option))):
        hawk.kernel(**option)
