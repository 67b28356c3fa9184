"""A fault names its kernel, its line and the lowest sample, and idle lanes raise nothing."""

import math

import numpy as np
import pytest

import hawk
from hawk import Index, Mutable, Scalar, Terminated

TABLES = [[1.0, 2.0, 3.0], (1.0, 2.0, 3.0), np.array([1.0, 2.0, 3.0])]


@pytest.mark.parametrize("t", TABLES)
def test_a_guarded_index_past_the_end_is_no_fault(t):
    @hawk.kernel
    def look(i: Index):
        return t[i] if i < len(t) else 0.0

    assert look([0, 2, 3, 2**62]).tolist() == [1.0, 3.0, 0.0, 0.0]
    if isinstance(t, np.ndarray):  # it is a table
        with pytest.raises(IndexError, match=r"sample 1 .* negative"):
            look([0, -1])
    else:
        assert look([-1]) == 3.0


@pytest.mark.parametrize("t", TABLES)
@pytest.mark.parametrize("bad", [3, -4, 2**63 - 1, -(2**63)])
def test_an_index_past_either_end_names_its_sample(t, bad):
    @hawk.kernel
    def look(i: Index):
        return t[i]

    with pytest.raises(IndexError, match=r"in sample 2 of 'look'.*\n +return t\[i\]") as caught:
        look([0, 2, bad])
    assert caught.value.sample == 2


@pytest.mark.parametrize(
    ("statement", "error", "words"),
    [
        ("assert k, 'k is zero'", AssertionError, "assertion failed: k is zero"),
        ("assert k != 0", AssertionError, "assertion failed"),
        ("y = 5 // k", ZeroDivisionError, "division by zero"),
        ("y = 5 % k", ZeroDivisionError, "division by zero"),
        ("5 // k", ZeroDivisionError, "division by zero"),
        ("y = where(k == 0, 0, 5 // k)", ZeroDivisionError, "division by zero"),
        ("y = vec(y, y)[2 - k]", IndexError, "out of range for 2 items"),
        ("w = vec(y, y); w[2 - k] = 1", IndexError, "out of range for 2 items"),
        ("y = 2 ** (k - 1)", ValueError, "negative power"),
        ("y = 1 << (k - 1)", ValueError, "shift count"),
        ("y = int(1 / k)", OverflowError, "too large for an integer"),
        ("y = round(0 / k)", ValueError, "NaN"),
        ("y = len(range(0, 5, k))", ValueError, "step of a range"),
    ],
)
def test_a_fault_names_kernel_line_and_lowest_sample(statement, error, words):
    kernel = hawk.kernel(f"def risky(k: Index, y: Mutable[Scalar]):\n y += 1\n {statement}")
    k = np.ones(40_000, np.int64)
    k[[39_999, 20_011, 20_012, 31_000]] = 0
    y = np.zeros(len(k))
    with pytest.raises(error, match=words) as caught:
        kernel(k, y, first_sample=5)
    assert isinstance(caught.value, hawk.Fault) and caught.value.sample == 20_016
    assert ">:3: in sample 20016 of 'risky'" in str(caught.value)
    assert str(caught.value).endswith(statement)
    assert not y[k == 0].any(), "a sample with a fault writes nothing"


def test_a_fault_in_a_helper_names_the_helpers_line():
    def share(k):
        return 12 // k

    @hawk.kernel
    def outer(k: Index):
        return share(k) + 1

    with pytest.raises(ZeroDivisionError, match="of 'outer'") as caught:
        outer([1, 0])
    assert str(caught.value).startswith(f"{__file__}:{share.__code__.co_firstlineno + 1}: ")


def test_a_samples_first_fault_is_the_one_reported_and_ends_its_loops():
    @hawk.kernel
    def f(k: Index):
        turns = 1 // k
        while k == 0:
            turns += 1
            assert turns < 0
        return turns

    with pytest.raises(ZeroDivisionError):
        f([1, 0])


def test_a_fault_ends_an_endless_loop():
    @hawk.kernel
    def f(k: Index):
        turns = 0
        while True:
            turns += 1
            assert turns < k

    with pytest.raises(AssertionError, match="in sample 0"):
        f([5, 2])


@pytest.mark.parametrize("n", [1, 3, 17, 65])
def test_idle_lanes_raise_nothing(n):
    @hawk.kernel
    def f(k: Index, x: Scalar, y: Mutable[Index], done: Terminated):
        assert k != -1
        if math.isfinite(x):
            y = int(x)
        for i in range(k):
            y += 12 // (k - i)
        if k == 0:
            return
        y += 12 // k

    k = np.resize([2, 0, -1, 1], n)
    y = f(k, np.resize([1.0, math.nan], n), done=k == -1)
    assert y.tolist() == np.resize([25, 0, 0, 24], n).tolist()
