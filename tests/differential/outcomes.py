"""Compares how two runs end: with arrays by name, or with a fault."""

import re
from typing import NamedTuple

import numpy as np


class Failure(NamedTuple):
    kind: str
    sample: int
    line: int

    @classmethod
    def of(cls, error, sample, line):
        kinds = AssertionError, ZeroDivisionError, IndexError, KeyError, UnboundLocalError
        name = next((kind.__name__ for kind in kinds if isinstance(error, kind)), "ValueError")
        return cls(name, sample, line)

    @classmethod
    def of_fault(cls, fault):
        return cls.of(fault, fault.sample, int(re.search(r">:(\d+): ", str(fault))[1]))


def bits(array):
    """Any NaN stands for any other."""
    if array.dtype.kind != "f":
        return array
    return np.where(np.isnan(array), np.nan, array).view(f"i{array.itemsize}")


def assert_same(found, expected, who):
    if isinstance(expected, Failure) or isinstance(found, Failure):
        shown = [end if isinstance(end, Failure) else "no fault" for end in (found, expected)]
        assert shown[0] == shown[1], f"{who} gives {shown[0]} for {shown[1]}"
        return
    assert found.keys() == expected.keys(), f"{who} gives {[*found]} for {[*expected]}"
    for name, right in expected.items():
        array = found[name]
        forms = [f"{one.dtype}{list(one.shape)}" for one in (array, right)]
        assert forms[0] == forms[1], f"{who} gives {name} as {forms[0]} for {forms[1]}"
        for index in np.argwhere(bits(array) != bits(right))[:1].tolist():
            values = array[tuple(index)], right[tuple(index)]
            raise AssertionError(f"{who} gives {name}{index} = {values[0]} for {values[1]}")
