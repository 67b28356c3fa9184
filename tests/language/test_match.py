"""`match` chooses the case that Python does."""

import enum
import itertools

import pytest
from language.plain import assert_as_in_python

import hawk
from hawk import Bool, Index, Int32, Scalar
from hawk.math import vec


class Phase(enum.IntEnum):
    COAST = 0
    BURN = 1
    LAND = 4


class Law(enum.Enum):
    LINEAR = "linear"
    SQUARE = "square"


def literals(k: Index, x: Scalar):
    match k:
        case Phase.COAST:
            y = x
        case Phase.BURN | -2 | 3.0:
            y = 2 * x
        case "text" | None | Law.LINEAR | True | (1, 2):
            y = -1.0
        case 2 if x > 0:
            return 7.0
        case (2 | 5) as n if (z := n * x) < -4:
            y = 3.0 * n
        case other:
            y = 100.0 + other
    return y


def sequences(k: Int32, x: Scalar):
    match k, (x > 0, x), [k % 2, 5, 6]:
        case 0, (True, size), _:
            return size
        case (1, (_, q), _) | (q, (False, -1.0), _):
            return 10.0 * q
        case _, _, [1, *rest] if k > 2:
            return 1.0 * sum(rest)
        case [_, _] | [_, _, _, _, *_]:
            return -5.0
    return 0.5


def in_a_loop(k: Index, x: Scalar):
    v = vec(x, 1.0)
    for i in range(k + 3):
        match i % 4:
            case 0:
                continue
            case 1 if x > 2:
                break
            case 2:
                v = v * 2
            case step:
                v = v + step
    return v


def guard_binds(k: Index, x: Scalar):
    n = 50
    match k + 1:
        case n if x > 0:
            x2 = 2 * x
        case _:
            x2 = x
    return n + x2


def incomplete(k: Index, x: Scalar):
    match k:
        case 0 | 1:
            y = x
        case 2:
            y = -x
        case _:
            raise NotImplementedError(f"no law {k}")
    return y


@pytest.mark.parametrize("function", [literals, sequences, in_a_loop, guard_binds, incomplete])
def test_a_run_time_subject(backend, function):
    columns = zip(*itertools.product(range(-2, 7), (-3.0, -1.0, 0.5, 4.0)), strict=True)
    assert_as_in_python(backend, function, *columns)


def test_a_bool_is_true_or_false():
    @hawk.kernel
    def signed(b: Bool):
        match b:
            case None:
                return 0
            case False:
                return -1
        return 1

    assert signed([True, False]).tolist() == [1, -1]


@pytest.mark.parametrize(
    ("law", "expected"),
    [(Law.LINEAR, 3), (Law.SQUARE, 9), ("cube", 27), (("power", 4), 81), (None, 0), ("ab", -1)],
)
def test_a_constant_subject_evaluates_only_its_case(law, expected):
    @hawk.kernel
    def force(x: Scalar):
        match law:
            case Law.LINEAR:
                return x
            case Law.SQUARE:
                return x * x
            case "cube":
                return x * x * x
            case "power", n:
                return x**n
            case None:
                return 0 * x
            case 12:
                return open("never looked at")
        return -1.0

    assert force([3.0]) == expected


@pytest.mark.slow
def test_hundreds_of_cases_do_not_nest():
    cases = "".join(f"  case {i}, n if n != {i}: y = {i} * x + n\n" for i in range(120))
    text = f"def f(k: Index, j: Index, x: Scalar):\n y = -1.0\n match k, j:\n{cases} return y"
    found = hawk.kernel(text)([0, 60, 60, 119, 120], [5, 5, 60, 5, 5], 2.0)
    assert found.tolist() == [5, 125, -1, 243, -1]


def test_derivatives_follow_the_case():
    kernel = hawk.kernel(incomplete)
    assert hawk.diff.vjp(kernel)([0, 2], [3.0, 3.0], 1.0).tolist() == [1, -1]
    assert hawk.diff.jvp(kernel)([0, 2], [3.0, 3.0], 1.0).tolist() == [1, -1]
