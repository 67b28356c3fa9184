"""Masks and units are refused wherever an array is taken."""

import collections

import numpy as np
import pytest

import eagle
import hawk
from eagle import nodes
from eagle.graph import opaque
from hawk import Mutable, Scalar, Table, Vector

MASKED = np.ma.masked_equal([1.0, -999.0, 3.0], -999)
HOUR, SECOND = np.timedelta64(1, "h"), np.timedelta64(1, "s")


@hawk.kernel
def double(x: Scalar, y: Mutable[Scalar]):
    y = 2 * x


class Hours(np.ndarray):
    unit = HOUR


class Variable:
    """It gives a masked array when it is read, as a netCDF variable does."""

    def __array__(self, dtype=None, copy=None):
        return MASKED


def seeded(x):
    record = eagle.simulate(double, np.ones(3), max_steps=1, record=True).record
    return eagle.diff.reverse(record, {"y": x})


WAYS = {
    "call": double,
    "bind": lambda x: eagle.deploy(double).bind(x, np.zeros(3)),
    "simulate": lambda x: eagle.simulate(double, x, max_steps=1),
    "solve": lambda x: eagle.ode.solve(lambda t, y: -y, (0, 1), [x]),
    "seed": seeded,
    "reduce": lambda x: nodes.reduce(x, np.zeros(1)),
    "scan": lambda x: nodes.scan(x, np.zeros(3)),
    "compact": lambda x: nodes.compact(x, np.zeros(3, int), np.zeros(1, int)),
    "copy": lambda x: nodes.copy(x, np.zeros(3)),
    "fill": lambda x: nodes.fill(x, 0),
    "opaque": lambda x: opaque(print, reads={"x": x}),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("value", "problem"),
    [
        (MASKED, "is a masked array"),
        (Variable(), "is a masked array"),
        (np.ones(3).view(Hours), "has the unit '1 hours'"),
        (np.array([HOUR, SECOND, SECOND], object), "holds durations"),
    ],
    ids=["masked", "masked when read", "unit", "durations"],
)
def test_what_a_plain_array_would_lose_is_refused(way, value, problem):
    with pytest.raises(hawk.HawkError, match=rf"'\w+'\]? {problem}"):
        WAYS[way](value)


def test_a_mask_is_found_at_any_depth_of_a_list(backend):
    total = hawk.kernel("def total(t: Table[Vector[3], 2]): return sum(t[0, 0])")
    for kernel, nested in [(total, [[MASKED]]), (double, [1, np.ma.masked]), (double, [*MASKED])]:
        with pytest.raises(hawk.HawkError, match="masked array"):
            backend.run(kernel, nested, samples=len(nested))
    assert backend.run(total, [[MASKED.filled(0)]], samples=1).tolist() == [4]


def test_durations_are_refused_in_lists_times_counts_and_constants():
    nanoseconds = np.array([1, 2], "m8[ns]")
    for attempt in (
        lambda: double([HOUR, 1.0]),
        lambda: eagle.ode.solve(lambda t, y: -y, (0, 3), [1.0], t_eval=nanoseconds),
        lambda: eagle.simulate(double, [1], max_steps=nanoseconds[0]),
        lambda: (
            hawk.kernel("def late(x: Scalar): return x + nanoseconds[0]") if nanoseconds.size else 0
        ),
    ):
        with pytest.raises(hawk.HawkError, match=r"durations|timedelta64"):
            attempt()
    assert double(np.array([HOUR, SECOND]) / SECOND).tolist() == [7200, 2]


def test_a_constant_with_a_unit_is_refused():
    hours = np.ones(2).view(Hours)
    with pytest.raises(hawk.HawkError, match="has the unit"):

        @hawk.kernel
        def later(t: Vector[2], unused: Table[Scalar]):
            return t + hours


def test_a_mask_is_found_in_a_deque():
    first = hawk.kernel("def first(v: Vector[2]): return v[0]")
    with pytest.raises(hawk.HawkError, match="masked"):
        first(collections.deque([np.ma.masked_equal([1.0, -999.0], -999)] * 2))
