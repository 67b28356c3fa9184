"""Cases: the derivatives of a graph, and of a simulation."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

import hawk
from eagle.diff import Record, forward, jacobian, reverse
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
# A dense Jacobian, a sparse one, and a gradient.
_SETTLE = """
def settle(u: Mutable[Vector[3]], w: Mutable[Vector[17]], done: Terminated):
    dense = hawk.diff.jacobian(lambda v: exp(v) / exp(v).sum())(u)
    sparse = hawk.diff.jacobian(lambda v: v * np.roll(v, 1))(u)
    u = u - (dense + sparse) @ u / 4 - hawk.diff.grad(lambda v: norm(v))(u) / 9
    w = w * u[0]
    done = u[0] < 0.1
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
    for name, dot in forward(graph.record, {"reduce.x": _uniform(2 * _N)}).items():
        on.note(f"the tangent of {name}", dot)


def _descent(dtype: type[np.floating], on: Subject) -> None:
    """Reverses a simulation whose longest samples need a second level of checkpoints."""
    drag, r = (on.put(a.astype(dtype)) for a in (_uniform(9) / 100, 100 * _uniform(2, 9) ** 3))
    result = simulate(plan(on, kernels.fall), drag, 0.02, r, [9, 0], max_steps=70, record=True)
    note_gradients(on, result.record, {"r": _uniform(2, 9), "v": np.ones((2, 9))})


def _series(on: Subject) -> None:
    """Reverses a series that is read after it is written, so that checkpoints must hold it."""
    result = simulate(plan(on, _DELAY), 0.4, on.put(_uniform(3, 9)), max_steps=9, record=True)
    note_gradients(on, result.record, {"past": _uniform(3, 9)})


def _landing(dtype: type[np.floating], on: Subject) -> None:
    """Takes tangents through a refined stop, in one direction and in all."""
    drag, r = (on.put(a.astype(dtype)) for a in (_uniform(9) / 100, 20 * _uniform(2, 9) ** 3))
    options: Any = {"max_steps": 70, "record": True, "refine_stop": True}
    result = simulate(plan(on, kernels.fall), drag, 0.05, r, [9, 0], **options)
    on.note("stop_steps", result.stop_steps)
    on.note("its tangent", forward(result.record, {"v": [1, 2]})["stop_steps"])
    on.note("the Jacobian", jacobian(result.record, "r", "v"))


def _helpers(on: Subject) -> None:
    """Takes a narrow and a wide Jacobian, through a step that differentiates its helpers."""
    step = plan(on, hawk.kernel(_SETTLE))
    u, w = on.put(_uniform(3, 3)), on.put(_uniform(17, 3))
    result = simulate(step, u, w, max_steps=2, record=True)
    for name in "u", "w":
        on.note(f"the Jacobian by {name}", jacobian(result.record, "w", name))


def cases() -> Iterator[Case]:
    yield Case("reverse/graph", _graph)
    yield Case("reverse/descent/f64", partial(_descent, np.float64))
    yield Case("reverse/descent/f32", partial(_descent, np.float32))
    yield Case("reverse/series", _series)
    yield Case("forward/landing/f64", partial(_landing, np.float64))
    yield Case("forward/landing/f32", partial(_landing, np.float32))
    yield Case("forward/helpers", _helpers)
