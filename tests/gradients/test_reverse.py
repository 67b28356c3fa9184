"""Gradients through graphs, on the interpreter: values that can be worked out by hand."""

import functools

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

import eagle
import hawk
from eagle import Graph, SkipGuard, repeat_while, skippable
from eagle.diff import reverse
from eagle.nodes import compact, copy, fill, reduce, scan

SQUARE = "def square(x: Mutable[Scalar]): x = x * x"
SCALE = "def scale(x: Scalar, a: Param, y: Mutable[Scalar]): y = a * x"
PRODUCT = "def product(u: Scalar, v: Scalar, w: Mutable[Scalar]): w = u * v"
PUSH = "def push(g: Vector[2], k: Param[Vector[2]], r: Mutable[Vector[2]]): r *= g * k"
TICK = "def tick(left: Mutable[Index]): left -= 1"


@functools.cache
def plan(source):
    return eagle.deploy(hawk.kernel(source), targets=("numpy",))


def bind(source, *arguments, **named):
    return plan(source).bind(*arguments, **named)


def recorded(*steps, times=1):
    graph = Graph()
    for step in steps:
        graph.add(step)
    return graph.build(record=True).launch(times).record


def floats(*values):
    return np.array(values, np.float64)


def assert_gradients(record, seeds, **wanted):
    """The same whether all are asked for, or each alone."""
    for name, value in wanted.items():
        for wrt in (None, name):
            assert_array_equal(reverse(record, seeds, wrt)[name], np.float64(value), strict=True)


@pytest.mark.parametrize(("nodes", "times"), [(1, 3), (3, 1)])
def test_three_squarings_in_place(nodes, times):
    x = floats(1.5)
    record = recorded(*[bind(SQUARE, x)] * nodes, times=times)
    assert x[0] == 25.62890625
    assert_gradients(record, {"x": [1]}, x=[136.6875])


def test_a_later_write_or_launch_does_not_spoil_a_record():
    x, y = floats(2), floats(0)
    graph = Graph().add(bind("def cube(x: Scalar, y: Mutable[Scalar]): y = x**3", x, y))
    record = graph.build(record=True).launch().record
    x[0] = 5
    assert_gradients(record, {"y": [1]}, x=[12], y=[0])
    assert (x[0], y[0]) == (5, 8)
    assert_gradients(graph.launch().record, {"y": [1]}, x=[75])
    assert_gradients(record, {"y": [1]}, x=[12])


def test_a_launch_of_no_passes_has_a_record_of_its_own():
    graph = Graph().add(bind(SQUARE, floats(3))).build(record=True).launch().launch(0)
    assert_gradients(graph.record, {"x": [1]}, x=[1])


def test_a_graph_that_was_built_can_begin_to_record():
    graph = Graph().add(bind(SQUARE, floats(2))).launch()
    assert graph.record is None and graph.build(record=True).record is None
    assert_gradients(graph.build().launch().record, {"x": [1]}, x=[8])


def test_the_branches_of_a_group_add_up():
    x, u, v, w = floats(3), floats(0), floats(0), floats(0)
    graph = Graph().add_group([bind(SCALE, x, 2, u), bind(SCALE, x, 5, v)], names=["low", "high"])
    record = graph.add(bind(PRODUCT, u, v, w)).build(record=True).launch().record
    assert_gradients(record, {"w": [1], "low.y": [100]}, x=[260], **{"low.a": 345, "high.a": 18})


@pytest.mark.parametrize("rounds", [0, 1, 3])
def test_nested_loops_and_a_branch_reverse_what_ran(rounds):
    x, outer, inner = floats(1), np.array([rounds]), np.array([0])
    passes = [bind(TICK, inner), bind(SCALE, x, 2, x)]
    body = [
        copy(outer, inner),
        repeat_while(passes, SkipGuard.nonzero(inner), 2),
        bind(TICK, outer),
    ]
    body.append(skippable(bind(PRODUCT, x, floats(3), x), SkipGuard.nonzero(outer)))
    record = recorded(repeat_while(body, SkipGuard.nonzero(outer), 9))
    doublings, triplings = {0: (0, 0), 1: (1, 0), 3: (5, 2)}[rounds]
    end = 2**doublings * 3**triplings
    assert x[0] == end
    assert_gradients(record, {"x": [1]}, x=[end], a=doublings * end / 2, v=[triplings * end / 3])


def test_views_of_one_array_pass_gradients_to_each_other():
    x = floats(1, 2, 3, 4)
    record = recorded(bind(PRODUCT, x[::2], x[2::-2], x[1::2]), copy(x, np.zeros(4)))
    assert_gradients(record, {"out": [1, 10, 100, 1000]}, x=[3031, 0, 1110, 0], v=[1110, 3031])


def test_an_element_that_is_read_many_times_gets_their_sum():
    x, w = floats(1, 2, 3, 4), np.zeros((2, 3))
    push = bind(PUSH, sliding_window_view(x, 3), (1, 1), w)
    spread = bind(SCALE, np.broadcast_to(x[3], 3), 1, w[0]), bind(SCALE, x[3, ...], 1, w[1])
    record = recorded(copy(x, x), *spread, push)
    found = reverse(record, {"r": np.ones((2, 3))})
    assert_array_equal(found["copy.x"], [4, 8, 8, 4 + 9])
    assert_array_equal(found["scale.x"], [1, 2, 3])  # a copy of x[3], with no other view


def test_a_number_that_stands_for_a_vector_is_counted_once():
    x, r = floats(2), np.ones((2, 3))
    record = recorded(bind(SQUARE, x), bind(PUSH, x[0, ...], 1, r))
    assert_gradients(record, {"r": np.ones((2, 3))}, x=[24], k=24)
    record = recorded(copy(x, x), bind(PUSH, x[0, ...], 1, np.ones((2, 3))))
    assert_gradients(record, {"r": np.ones((2, 3))}, x=[6], g=6)


def test_an_array_with_no_axis_stays_the_callers_after_a_rebind_and_takes_a_seed():
    x, y = np.array(2.0), np.zeros(2)
    bound = bind(SCALE, x, 3, np.zeros(2)).rebind(y=y)
    x[...] = 5
    record = recorded(bound)
    assert_array_equal(y, 15)
    assert_gradients(record, {"x": 10, "y": [1, 1]}, x=16)


@pytest.mark.parametrize("n", [0, 1, 2, 5])
@pytest.mark.parametrize("shared", [3.0, (3.0, 3.0), floats(3, 3)])
def test_what_all_samples_share_gets_their_sum(n, shared):
    record = recorded(bind(PUSH, shared, shared, np.ones((2, n))))
    each = [3 * n] * 2 if np.ndim(shared) else 6 * n
    assert_gradients(record, {"r": np.ones((2, n))}, g=each, k=each, r=np.full((2, n), 9))


def test_a_param_has_the_value_and_the_shape_that_it_had_at_the_launch():
    push = bind(PUSH, 1, 2, np.ones((2, 1)))
    graph, seeds = Graph().add(push).add(push).build(record=True), {"r": np.ones((2, 1))}
    first = graph.launch().record
    push.rebind(k=(3, 5))
    assert_gradients(first, seeds, k=8, r=[[4], [4]])
    assert_gradients(graph.launch().record, seeds, k=[24, 40], r=[[9], [25]])
    assert_gradients(first, seeds, k=8)


HALT = """
def halt(x: Mutable[Scalar], done: Terminated):
    x *= x
    done = x > 10
"""


@pytest.mark.parametrize("mask", [{}, {"done": False}, {"done": np.zeros(3, bool)}])
def test_a_finished_sample_passes_its_gradient_on(mask):
    record = recorded(bind(HALT, floats(4, 2, 1), **mask), times=3)
    assert_gradients(record, {"x": [1, 1, 1]}, x=[8, 32, 8])


@pytest.mark.parametrize("limit", [-1, 0, 2, 9])
def test_samples_beyond_a_limit_keep_their_gradients(limit):
    cell, inside = np.array([limit]), np.arange(3) < limit
    record = recorded(bind(SCALE, floats(1, 2, 3), 5, np.zeros(3)).limit(cell), fill(cell, 1))
    assert_gradients(record, {"y": [1, 1, 1]}, x=5 * inside, y=~inside, a=inside @ [1, 2, 3])


def test_a_path_not_selected_adds_nothing_across_nodes():
    x, y, z = floats(0, 4), np.zeros(2), np.zeros(2)
    root = bind("def root(x: Scalar, y: Mutable[Scalar]): y = x**0.5", x, y)
    pick = bind("def pick(y: Scalar, z: Mutable[Scalar]): z = y if y > 0 else 0.0", y, z)
    record = recorded(root, copy(y, y), pick)
    assert_gradients(record, {"z": [1, 1]}, x=[0, 0.25])
    assert_gradients(record, {"y": [-0.0, 0.0]}, x=[np.nan, 0])  # a mere zero, times inf
    assert not np.signbit(reverse(record, {})["x"]).any()


def test_a_table_a_cell_and_a_series():
    source = """
def look(i: Index, t: Table[Scalar], s: Series[Scalar], out: Mutable[Series[Scalar]]):
    out[i] = t[i] * t[2] * s[i] + (t[9] if i > 5 else 0.0)
"""
    record = recorded(bind(source, np.array([0, 1, 1]), floats(2, 3, 5), floats(7, 11), np.eye(3)))
    out = [[0, 1, 1], [1, 0, 0], [1, 1, 1]]
    assert_gradients(record, {"out": np.ones((3, 3))}, t=[35, 110, 80], s=[10, 30], out=out)


def test_reversing_repeats_no_scatter():
    source = "def add(i: Index, x: Scalar, t: Mutable[Table[Scalar]]): t[i] += x * x"
    t = floats(1, 1)
    record = recorded(bind(source, np.array([0, 1, 1]), floats(1, 2, 3), t), times=2)
    assert_gradients(record, {"t": [1, 10]}, x=[4, 80, 120], t=[1, 10])
    assert_array_equal(t, [3, 27])


@pytest.mark.parametrize("call", ["atomic_max(t, 0, x)", "atomic_add(t, 0, x)"])
def test_what_depends_on_the_order_of_samples_is_refused(call):
    source = f"def race(x: Scalar, t: Mutable[Table[Scalar]], y: Mutable[Scalar]): y = {call}"
    record = recorded(bind(source, floats(1, 2), floats(0), np.zeros(2)))
    for wrt in (None, "x"):
        with pytest.raises(hawk.HawkError, match=r"node 'race': (?s:.*) order"):
            reverse(record, {"y": [1, 1]}, wrt)


def test_each_launch_has_its_own_random_numbers():
    x = np.ones(4)
    draw = bind("def draw(x: Mutable[Scalar]): x *= rng(1).integers(1, 99)", x, first_sample=7)
    draw.launch()
    start = x.copy()
    record = recorded(draw, times=3)
    end = x.copy()
    draw.launch()
    assert_gradients(record, {"x": np.ones(4)}, x=end / start)


def test_what_a_kernel_returns_takes_a_seed():
    one = bind("def one(x: Scalar): return x * x", floats(3))
    two = bind("def two(y: Scalar): return y, 5 * y", one.launch())
    assert_gradients(recorded(one), {"return": [1]}, x=[6])
    named = bind("def f(x: Scalar): return {'key': 2 * x}", floats(3))
    assert_gradients(recorded(named), {"f.return.key": [1]}, x=[2])
    assert_gradients(recorded(one, two), {"two.return.1": [1]}, x=[30])


def test_a_derivative_in_a_graph_gives_second_derivatives():
    put = hawk.kernel("def put(a: Scalar, s: Mutable[Series[Scalar]]): s[0] = a**3")
    slope = eagle.deploy(hawk.diff.vjp(put, "a"), targets=("numpy",))
    record = recorded(slope.bind(a=floats(2), bar_s=np.ones((1, 1)), bar_a=floats(0)))
    assert_gradients(record, {"bar_a": [1]}, a=[12])


@pytest.mark.parametrize(
    ("op", "whole", "limited"),
    [
        ("sum", [1, 1, 1, 1], [1, 1, 0, 0]),
        ("mean", [0.25] * 4, [0.5, 0.5, 0, 0]),
        ("min", [0, 0, 1, 0], [1, 0, 0, 0]),
        ("max", [0, 1, 0, 0], [0, 1, 0, 0]),
        ("any", [0] * 4, [0] * 4),
        ("all", [0] * 4, [0] * 4),
    ],
)
def test_reduce(op, whole, limited):
    x = floats(2, 5, 1, 5)
    for limit, bar in {4: whole, 2: limited, 0: [0] * 4}.items():
        record = recorded(reduce(x, floats(0), op).limit(np.array([limit])), fill(x[1:2], 5))
        assert_gradients(record, {"reduce.out": [1]}, x=bar, **{"reduce.out": [0]})
    for shape in (2,), (2, 1):
        record = recorded(reduce(np.stack([x, x]), np.zeros(shape), op))
        assert_gradients(record, {"out": floats(1, 3).reshape(shape)}, x=np.outer([1, 3], whole))


def test_scan():
    x, seeds = floats(1, 2, 3), {"out": [1, 10, 100]}
    assert_gradients(recorded(scan(x, x)), seeds, x=[111, 110, 100])
    assert_gradients(
        recorded(scan(x, x)), {"out": [0, np.inf, -np.inf]}, x=[np.nan] * 2 + [-np.inf]
    )
    record = recorded(scan(x, np.zeros(3)).limit(np.array([2])))
    assert_gradients(record, seeds, x=[11, 10, 0], out=[0, 0, 100])


def test_copy_and_fill():
    out, seeds = np.zeros((2, 3)), {"copy.out": [[1, 2, 3], [10, 20, 30]]}
    assert_gradients(recorded(copy(np.ones(3), out), fill(out[0, 1:], 4)), seeds, x=[11, 20, 30])
    assert_gradients(
        recorded(copy(np.ones((2, 1)), out).limit(np.array([2]))), seeds, x=[[3], [30]]
    )
    assert_gradients(recorded(copy(np.ones(()), out)), seeds, x=66, out=out * 0)
    assert_gradients(recorded(copy(np.ones(3, int), out)), seeds, out=out * 0)


def test_a_gather_by_compacted_indices():
    x, i, count = floats(0, 2, 0, 3), np.zeros(4, int), np.zeros(1, int)
    source = "def take(i: Index, x: Table[Scalar], y: Mutable[Scalar]): y = x[i] ** 2"
    record = recorded(compact(x, i, count), bind(source, i, x, np.zeros(4)).limit(count))
    assert_gradients(record, {"y": [1, 10, 100, 1000]}, x=[0, 4, 0, 60])


def test_each_gradient_has_the_precision_of_its_array():
    wide, narrow = floats(1, 2), np.zeros(2, np.float32)
    record = recorded(copy(wide, narrow), bind(SCALE, narrow, 3, narrow))
    found = reverse(record, {"y": [1, 1]})
    assert_array_equal(found["copy.x"], floats(3, 3), strict=True)
    assert_array_equal(found["a"], np.float32(3), strict=True)
    assert found["y"].dtype == np.float32


def test_bytes_that_are_read_as_two_types_are_refused():
    x = floats(1, 2)
    record = recorded(bind(SQUARE, x), copy(x.view(np.float32), np.zeros(4)))
    with pytest.raises(hawk.HawkError, match=r"'square\.x' and 'copy\.x' read the same bytes"):
        reverse(record, {"out": np.ones(4)})
