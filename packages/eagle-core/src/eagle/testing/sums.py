"""Cases: reduce, scan, compact and resample, whose order of summation is fixed."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.testing import assert_array_equal

from eagle.nodes import compact, fill, reduce, resample, scan
from eagle.testing.plans import graph
from hawk.ir import Array
from hawk.testing import Case, Subject

_N = 4100  # past a power of the tree's fan
_LIMITS = _N, 513, 64, 1, 0


def _items(on: Subject, dtype: type[np.generic]) -> Array:
    """Makes strided items of many sizes, so that another order would round otherwise.

    A third of them are zero.
    """
    rng = np.random.default_rng(3)
    values = rng.normal(size=2 * _N) * 10 ** rng.uniform(0, 8, 2 * _N)
    return on.put((values * (rng.random(2 * _N) < 2 / 3)).astype(dtype))[::-2]


def _reduce(dtype: type[np.generic], ops: tuple[str, ...], on: Subject) -> None:
    x, cell, out = _items(on, dtype), on.put(np.zeros(1, int)), on.put(np.zeros(len(ops), dtype))
    nodes = [reduce(x, out[i : i + 1], op).limit(cell) for i, op in enumerate(ops)]
    whole = graph(on).add_group(nodes)
    for limit in _LIMITS:
        fill(cell, limit).launch()
        whole.launch()
        on.note(f"{ops} of {limit} items", out)


def _scan(dtype: type[np.generic], on: Subject) -> None:
    x, out, cell = _items(on, dtype), on.put(np.zeros(_N, dtype)), on.put(np.array([513]))
    graph(on).add(scan(x, out).limit(cell)).add(scan(x, x)).launch()
    on.note("the scan of 513 items", out)
    on.note("the scan in place", x)


def _compact(on: Subject) -> None:
    mask, out, count = _items(on, np.bool_), on.put(np.full(_N, -1)), on.put(np.array([-1]))
    graph(on).add(compact(mask, out, count)).launch()
    kept = on.note("the indices", out)[: on.note("their count", count)[0]]
    assert_array_equal(kept, np.flatnonzero(on.note("the mask", mask)))


def _resample(on: Subject) -> None:
    logs, out = on.put(np.random.default_rng(3).normal(size=513)), on.put(np.full(513, -1))
    whole = graph(on).add(resample(logs, out, seed=5)).launch()
    first = on.note("the first ancestors", out).copy()
    whole.launch()
    assert (on.note("the second", out) != first).any()
    whole.reset().launch()
    assert_array_equal(on.note("those after a reset", out), first)


def cases() -> Iterator[Case]:
    yield Case("sums/reduce/f64", partial(_reduce, np.float64, ("sum", "max", "mean")), quick=True)
    yield Case("sums/reduce/f32", partial(_reduce, np.float32, ("sum", "min")))
    yield Case("sums/reduce/i32", partial(_reduce, np.int32, ("sum", "min")))
    yield Case("sums/reduce/bool", partial(_reduce, np.bool_, ("any", "all")))
    yield Case("sums/scan/f64", partial(_scan, np.float64), quick=True)
    yield Case("sums/scan/i32", partial(_scan, np.int32))
    yield Case("sums/compact", _compact, quick=True)
    yield Case("sums/resample", _resample)
