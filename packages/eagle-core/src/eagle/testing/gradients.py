"""Cases: the reverse of a graph, and of a simulation."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from eagle.diff import Record, reverse
from eagle.graph.conditionals import SkipGuard, repeat_while
from eagle.graph.graph import Graph
from eagle.nodes import copy, reduce, scan
from eagle.simulation.simulating import simulate
from eagle.testing.plans import plan
from hawk.ir import Array
from hawk.testing import Case, Subject, kernels

_N = 70

# A draw, a cell, and a root that is NaN on the path which is not taken.
_ROOT = """
def root(x: Scalar, cell: Table[Scalar], y: Mutable[Scalar]):
    y = where(x > 0, x**0.5, x * cell[0]) * rng(1).random()
"""
_DELAY = """
def delay(gain: Param, past: Mutable[Series[Scalar]], done: Terminated):
    k = step_index()
    past[k % 3] = gain * past[(k + 1) % 3] + past[(k + 2) % 3] ** 2
    done = past[k % 3] < 0.05
"""


def _uniform(*shape: int) -> Array:
    return np.random.default_rng(shape).uniform(0.1, 0.6, shape)


def note_gradients(on: Subject, record: Record | None, seeds: Mapping[str, object]) -> None:
    """Reverses a record, and has every gradient compared."""
    assert record
    for name, bar in reverse(record, seeds).items():
        on.note(f"the gradient of {name}", bar)


def _graph(on: Subject) -> None:
    """Reverses a graph with views that overlap, a loop, a limit and sums."""
    x, y, cell = on.put(_uniform(2 * _N) - 0.3), on.put(np.zeros(_N)), on.put(np.ones(1))
    left, limit = on.put(np.array([2])), on.put(np.array([33]))
    body = [
        plan(on, _ROOT).bind(x[::2], cell, y),
        plan(on, kernels.shift).bind(y, 0.3, x[:_N][::-1]).limit(limit),
        reduce(x, cell, "mean"),
        plan(on, kernels.tick).bind(left),
    ]
    graph = Graph().add(repeat_while(body, SkipGuard.nonzero(left), 5))
    graph.add(scan(y, y)).add(copy(y, x[_N:])).build(record=True).launch()
    note_gradients(on, graph.record, {"reduce.x": _uniform(2 * _N)})


def _descent(dtype: type[np.floating], on: Subject) -> None:
    """Reverses a simulation whose longest samples need a second level of checkpoints."""
    drag, r = (on.put(a.astype(dtype)) for a in (_uniform(9) / 100, 100 * _uniform(2, 9) ** 3))
    result = simulate(plan(on, kernels.fall), drag, 0.02, r, [9, 0], max_steps=70, record=True)
    note_gradients(on, result.record, {"r": _uniform(2, 9), "v": np.ones((2, 9))})


def _series(on: Subject) -> None:
    """Reverses a series that is read after it is written, so that checkpoints must hold it."""
    result = simulate(plan(on, _DELAY), 0.4, on.put(_uniform(3, 9)), max_steps=9, record=True)
    note_gradients(on, result.record, {"past": _uniform(3, 9)})


def cases() -> Iterator[Case]:
    yield Case("reverse/graph", _graph)
    yield Case("reverse/descent/f64", partial(_descent, np.float64))
    yield Case("reverse/descent/f32", partial(_descent, np.float32))
    yield Case("reverse/series", _series)
