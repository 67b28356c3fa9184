"""`match` chooses the case that Python does."""

import enum
import itertools
from dataclasses import dataclass
from typing import NamedTuple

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


@dataclass
class Disc:
    radius: float
    holes: int = 0

    @property
    def width(self):
        return 2 * self.radius


class Box(NamedTuple):
    side: float
    lid: Disc


def area(shape):
    match shape:
        case 0 | "none" | None:
            return 0.0
        case Disc(colour=_):
            return -2.0
        case Disc(0.0) | Disc(holes=2):
            return -1.0
        case Disc(r) if r > 1:
            return 3 * r * r
        case Box(side, lid=Disc(holes=1) as lid):
            return side + lid.radius
        case {"shape": Disc(r), **rest}:
            return r * rest["scale"]
        case float(number):
            return number
    return 9.0


def of_objects(k: Index, x: Scalar):
    disc = Disc(x, k)
    return area(disc), area(Box(2 * x, disc)), area({"shape": disc, "scale": 5}), area(2.5)


def of_complex(k: Index, x: Scalar):
    match complex(x, k):
        case "one" | None:
            return -1
        case 1j | 0:
            return 1
        case 2 + 2j:
            return 2
    return 3


def of_bools(k: Index, x: Scalar):
    match x > 0, k > 1:
        case True, True:
            result = 1
        case True, False:
            result = 2
        case False, _:
            result = 3
    return result


@pytest.mark.parametrize("function", [of_objects, of_complex, of_bools])
def test_patterns_of_classes_and_dicts_complex_numbers_and_all_bools(backend, function):
    assert_as_in_python(
        backend, function, *zip(*itertools.product(range(3), [0.0, 0.5, 2.0]), strict=True)
    )


def test_bools_that_leave_a_gap_are_not_exhaustive():
    def gap(k: Index, x: Scalar):
        match x > 0, k > 1:
            case (True, True) | (False, False):
                return 1
            case False, True:
                return 2
        return 3

    assert hawk.kernel(gap)([2, 0, 2, 0], [1.0, 1.0, 0.0, 0.0]).tolist() == [1, 3, 2, 1]


def test_a_pattern_cannot_read_a_property():
    def wide(x: Scalar):
        match Disc(x):
            case Disc(width=2.0):
                return 1
        return 0

    with pytest.raises(hawk.HawkError, match="'width' is a property"):
        hawk.kernel(wide)
