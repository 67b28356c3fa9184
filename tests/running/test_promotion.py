"""Integers that are passed for floats choose the precision as they do in NumPy."""

import numpy as np
import pytest

import eagle
import hawk
from hawk import Index, Mutable, Param, Scalar, Table

STAMP = np.array([1_700_000_001])
EPOCH = np.array([1.7e9], np.float32)


@hawk.kernel
def minus(a: Scalar, b: Scalar, gap: Mutable[Scalar]):
    gap = a - b


@hawk.kernel
def tick(periods: Table[Scalar], clock: Mutable[Scalar]):
    clock += periods[0]


def test_a_timestamp_keeps_its_last_digit(backend):
    assert backend.run(minus, STAMP, EPOCH).tolist() == [1]
    there = backend.run(minus, backend.array(STAMP), backend.array(EPOCH))
    assert backend.get(there).tolist() == [1]


def test_an_integer_clock_beside_a_float32_table_runs(backend):
    result = backend.simulate(tick, np.ones(1, np.float32), STAMP, max_steps=5)
    assert result.clock.tolist() == [1_700_000_006]


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", ">i4"])
def test_the_precision_is_numpys(dtype):
    ones = np.ones(1, dtype)
    for _ in range(3):  # later calls take over the launch
        assert minus(ones, EPOCH).dtype == (ones - EPOCH).dtype


def test_integer_declarations_numbers_and_lists_have_no_say():
    @hawk.kernel
    def mix(x: Scalar, i: Index, table: Table[Index], a: Param, b: Scalar, c: Scalar):
        return x + i + table[0] + a + b + c

    assert mix(EPOCH, STAMP, STAMP, np.array(3), np.array(4), [5]).dtype == np.float32


def test_a_float32_output_in_place_takes_only_integers_that_it_holds(backend):
    gap, ones = np.zeros(1, np.float32), np.ones(1, np.float32)
    assert backend.run(minus, np.array([1 << 24]), ones, gap).tolist() == [(1 << 24) - 1]
    for stamp in (STAMP, -STAMP):
        with pytest.raises(TypeError, match=r"'gap' .* 'a' is int64, .* convert 'a' to float32"):
            backend.run(minus, stamp, EPOCH, gap)
    assert gap.tolist() == [(1 << 24) - 1]
    assert backend.run(minus, STAMP.astype(np.float32), EPOCH, gap).tolist() == [0]


def test_a_resumed_run_keeps_its_precision(backend):
    periods = np.array([2])
    narrow = eagle.simulate(tick, [2.0], np.zeros(1, np.float32), max_steps=1)
    later = backend.simulate(tick, periods, resume=narrow, max_steps=2)
    assert (later.clock.dtype, later.clock.tolist()) == (np.float32, [6])

    wide = backend.simulate(tick, periods, np.zeros(1, np.float32), max_steps=1)
    later = backend.simulate(tick, periods.astype(np.float32), resume=wide, max_steps=2)
    assert (later.clock.dtype, later.clock.tolist()) == (np.float64, [6])


def test_a_list_of_integer_arrays_promotes_too():
    late = hawk.kernel("def late(t: Vector[2], start: Scalar): return t[0] - start")
    times = np.array([1_700_000_001])
    assert late([times, times], np.array([1.7e9], np.float32)).tolist() == [1]
