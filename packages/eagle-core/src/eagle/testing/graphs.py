"""Cases: graphs, with their edges, conditionals, limits and faults."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.testing import assert_array_equal

from eagle.graph import opaque
from eagle.graph.conditionals import SkipGuard, repeat_while, skippable
from eagle.graph.graph import Graph
from eagle.nodes import copy, fill
from eagle.testing.plans import faulting, plan
from hawk.ir import Array
from hawk.testing import Case, Subject, kernels


def _planes(on: Subject, count: int) -> list[Array]:
    return [on.put(plane) for plane in np.random.default_rng(2).normal(size=(count, 150))]


def _cell(on: Subject, value: int, dtype: type[np.integer] = np.int64) -> Array:
    return on.put(np.array([value], dtype))


def _edges(on: Subject) -> None:
    """Runs each kind of edge, through strides, over several launches and a change of a param."""
    shift, (x, a, b) = plan(on, kernels.shift), _planes(on, 3)
    graph = Graph().add_group([left := shift.bind(x, 0.3, a), shift.bind(x, -1.1, b)])
    graph.add_group([shift.bind(a[::2], 0.7, x[1::2]), shift.bind(b[:75], 0.9, x[-2::-2])])
    graph.add(fill(a[:9], 4.5)).add(copy(a[:20], b[5:25])).launch(times=3)
    left.rebind(gain=2.5)
    graph.launch()
    for name, plane in {"x": x, "a": a, "b": b}.items():
        on.note(name, plane)


def _conditionals(on: Subject) -> None:
    """Runs a branch in a loop in a loop. The loops end by their guard, by their cap, or at once."""
    shift, tick, (x, y) = plan(on, kernels.shift), plan(on, kernels.tick), _planes(on, 2)
    rounds, left, nonzero = _cell(on, 5), _cell(on, 0), SkipGuard.nonzero
    branch = skippable(shift.bind(x, 0.5, y), nonzero(left))
    inner = repeat_while([tick.bind(left), shift.bind(y, 0.9, x), branch], nonzero(left), 3)
    outer = repeat_while([copy(rounds, left), inner, tick.bind(rounds)], nonzero(rounds), 4)
    graph = Graph().add(outer)
    for passes in (4, 1, 0):
        graph.launch()
        tallies = [outer.iterations(), outer.capped(), inner.iterations(), inner.capped()]
        assert_array_equal(on.note("the loops' tallies", tallies)[0], passes)
        on.note("x", x)


def _limits(on: Subject) -> None:
    """Checks that a limit is read when its node runs, and is kept within the samples."""
    shift = plan(on, kernels.shift)
    for dtype in np.int64, np.int32, np.uint32:
        (x, y), asked, cell = _planes(on, 2), _cell(on, 0, dtype), _cell(on, 9, dtype)
        graph = Graph().add(copy(asked, cell)).add(shift.bind(x, 2.0, y).limit(cell))
        for count in (0, 33, np.iinfo(dtype).min, 1, np.iinfo(dtype).max):
            fill(asked, count).launch()
            graph.launch()
            on.note(f"y under a limit of {dtype.__name__}({count})", y)


def _opaque(on: Subject) -> None:
    """Checks that a Python node sees all that went before it, and nothing that comes after."""
    shift, (x,) = plan(on, kernels.shift), _planes(on, 1)
    look = opaque(partial(on.note, "x between the kernels", x), reads={"x": x}, eager=True)
    Graph().add(shift.bind(x, 2.0, x)).add(look).add(shift.bind(x, 3.0, x)).launch(times=2)
    on.note("x", x)


def _faults(on: Subject) -> None:
    """Checks that no node runs after one that faults, and that the graph can be launched again."""
    k, y = on.put(np.arange(150) // 40), on.put(np.zeros(150, np.int64))
    table, later = on.put(np.zeros(3, np.int64)), on.put(np.zeros(150, np.int64))
    graph = Graph().add(plan(on, kernels.faults).bind(k, 50, 1.0, table, y), name="risky")
    graph.add(copy(y, later))
    with faulting(on):
        graph.launch()
    assert_array_equal(on.note("the next node's output", later), 0)
    fill(k, 2).launch()
    graph.launch()
    assert_array_equal(on.note("the next node's output", later), 3)


def cases() -> Iterator[Case]:
    for work in _edges, _conditionals, _limits, _opaque, _faults:
        yield Case(f"graphs/{work.__name__.lstrip('_')}", work, quick=work is not _limits)
