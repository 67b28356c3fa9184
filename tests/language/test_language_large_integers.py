"""A constant loop gives Python's integers however long it is, and stays rolled where it can."""

import pytest

import hawk
from hawk import Index, Scalar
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


LOW, HIGH = -(2**63), 2**63 - 1


@pytest.mark.parametrize(
    "bounds",
    [(LOW, 3, 1), (LOW, 0, 1), (LOW, HIGH, 1), (LOW, HIGH, 2), (HIGH, LOW, -1), (HIGH, LOW, LOW)],
)
def test_a_range_of_more_items_than_an_int64_counts_is_reversed_from_its_true_end(bounds):
    def second_last(start: Index, stop: Index, step: Index):
        seen = False
        for item in reversed(range(start, stop, step)):
            if seen:
                return item
            seen = True
        return 7

    assert hawk.kernel(second_last)(*([x] for x in bounds))[0] == second_last(*bounds)


def test_the_length_of_such_a_range_is_a_fault_as_in_python():
    @hawk.kernel
    def length(start: Index, stop: Index):
        return len(range(start, stop))

    assert length([LOW, 5, HIGH], [-1, 8, LOW]).tolist() == [HIGH, 3, 0]
    with pytest.raises(OverflowError, match=r"sample 1 .* does not fit an int64"):
        length([LOW, LOW], [-1, 0])
