"""After its loop a variable has Python's value, or Python's error if the loop never ran."""

# ruff: noqa: B007

import itertools

import numpy as np
import pytest
from language.plain import assert_as_in_python

import hawk
from hawk import Index, Scalar, Table, Vector


def counted(n: Index, m: Index):
    for i in range(m, 2 * n, 2):
        pass
    return i


def left_early(n: Index, m: Index):
    for i in range(n):
        if i * i > m:
            break
    return i


def with_else(n: Index, m: Index):
    for i in range(n):
        if i == m:
            break
    else:
        if m > 2:
            return -1
        i += 10
    return i


def first_only(n: Index, m: Index):
    for i in range(m, n):
        break
    else:
        if m == 4:
            return -1
    return i


def shrinking(n: Index, m: Index):
    """The last inner loops are empty, so `j` is that of an earlier one."""
    total = 0
    for i in range(n):
        for j in range(m - i):
            pass
        total += j
    return 100 * total + 10 * i + j


def twice(n: Index, m: Index):
    for i in range(n):
        pass
    for i in range(m):
        pass
    return i


def read_only_sometimes(n: Index, m: Index):
    if m > 1:
        for i in range(n):
            pair = i, np.array([i, 2 * i])
    if n + m > 4:
        return pair[0] + pair[1][1]
    return -1


def of_a_while(n: Index, m: Index):
    k = n
    while k > m:
        k -= 1
        if k == 2:
            continue
        for j in range(k):
            last = j + k
    return last


def _helper(n):
    def later():
        return 2 * i

    for i in range(n):
        if i == 2:
            break
    return later


def of_a_closure(n: Index, m: Index):
    later = _helper(n)
    return later() if m else 0


def rows(n: Index, m: Index):
    a = np.arange(400).reshape(4, 100) + m
    for i in range(n):
        row = a[i % 4]
    row[m] = 7
    return row[3] + a.sum()


@pytest.mark.parametrize(
    "function",
    [
        counted,
        shrinking,
        with_else,
        first_only,
        *(
            pytest.param(function, marks=pytest.mark.slow)
            for function in (left_early, twice, read_only_sometimes, of_a_while, of_a_closure, rows)
        ),
    ],
)
def test_a_variable_after_a_run_time_loop(backend, function):
    columns = zip(*itertools.product(range(5), repeat=2), strict=True)
    errors = assert_as_in_python(backend, function, *columns)
    assert errors and all(issubclass(error, NameError) for error in errors)


def test_the_item_of_a_table(backend):
    @hawk.kernel
    def first_beyond(x: Scalar, t: Table[Vector[2]]):
        for i, point in enumerate(t):
            if point[0] > x:
                break
        return i + point

    t = np.array([[1.0, 10.0], [2.0, 20.0]])
    assert backend.run(first_beyond, [0.0, 1.5, 9.0], t).T.tolist() == [[1, 10], [3, 21], [3, 21]]
    with pytest.raises(UnboundLocalError, match=r"'i' has no value.*\n +return i \+ point"):
        backend.run(first_beyond, [0.0], t[:0])


def test_derivatives_of_the_last_iterate():
    @hawk.kernel
    def last(x: Scalar, n: Index):
        for i in range(n):
            y = x ** (i + 1.0)
        return y

    for derivative in hawk.diff.vjp(last), hawk.diff.jvp(last):
        assert derivative([2.0, 2.0], [1, 3], 1.0).tolist() == [1, 12]
        with pytest.raises(UnboundLocalError):
            derivative([2.0, 2.0], [1, 0], 1.0)


def test_an_array_that_an_earlier_iteration_may_have_made_is_refused():
    def stale(n: Index):
        a = np.zeros((4, 100))
        for i in range(n):
            for j in range(2 - i):
                row = a[j]
        row[n] = 1.0
        return a.sum()

    with pytest.raises(hawk.HawkError, match="give it one before the loop"):
        hawk.kernel(stale)
