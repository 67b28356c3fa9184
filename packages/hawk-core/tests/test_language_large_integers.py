"""A constant loop gives Python's integers however long it is, and stays rolled where it can."""

import pytest

import hawk
from hawk import Scalar
from hawk.ir import Loop, walk


def taylor(x: Scalar):
    total, factorial = 1.0, 1
    for k in range(1, 30):
        factorial *= k
        total += x / factorial
    return total


def halves(x: Scalar):
    total = 0.0
    for k in range(100):
        total += x / 2**k + x / (1 << k)
    return total


def zeta(x: Scalar):
    total = 0.0
    for k in range(1, 1500):
        total += x / (-k) ** 6
    return total


def fibonacci(x: Scalar):
    pair = 0, 1
    for _ in range(100):
        pair = pair[1], pair[0] + pair[1]
    return x / pair[0]


def listed(x: Scalar):
    total = 0.0
    for k in [10**6 + i for i in range(20)]:
        for j in range(1, 20):
            total += x / (k * k * k * j)
    return total


def fractions(x: Scalar):
    total = 0.0
    for k in range(20):
        total += x * 2**-k
    return total


def nested(x: Scalar):
    total = 0.0
    for _ in range(10):
        for k in range(10):
            total += x * 200**k
    return total


@pytest.mark.parametrize("function", [taylor, halves, zeta, fibonacci, listed, fractions, nested])
def test_integers_beyond_int64_keep_their_value(function):
    assert hawk.kernel(function, contract=False)([9.25])[0] == function(9.25)


def test_a_loop_whose_integers_are_small_stays_rolled():
    def series(x: Scalar):
        total, count, sum_of_squares = 0.0, 0, 0
        for k in range(1000):
            count += 1
            sum_of_squares += k * k
            total += x * (-1) ** k / (2 * k + 1) ** 2
        return total + count + sum_of_squares

    kernel = hawk.kernel(series, contract=False)
    assert sum(isinstance(statement, Loop) for statement in walk(kernel.program.body)) == 1
    assert kernel([2.0])[0] == series(2.0)
