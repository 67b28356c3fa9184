"""`eagle.nodes.copy` and `fill`."""

import numpy as np
import pytest

import eagle
from eagle.graph import Edge
from eagle.nodes import copy, fill
from hawk import HawkError

LAYOUTS = {
    "number": lambda a: a[0, 0, 0, ...],
    "row": lambda a: a[0, 0],
    "reversed": lambda a: a[0, ::-1, ::-2],
    "block": lambda a: a,
    "transposed": lambda a: a.T,
    "strided": lambda a: a[::2, 1:, :3],
    "empty": lambda a: a[:, :0],
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "i4", "u4", "?"])
def test_they_do_what_numpy_does_and_touch_nothing_else(layout, dtype):
    source = np.random.default_rng(0).integers(0, 3, (9, 7, 5)).astype(dtype)
    ours, numpys = np.zeros((2, 9, 7, 5), dtype)
    fill(layout(ours), 1).launch()
    layout(numpys)[...] = 1
    assert np.array_equal(ours, numpys)
    for x in (layout(source), layout(source).copy(order="C")):
        ours[...] = numpys[...] = 0
        copy(x, layout(ours)).launch()
        layout(numpys)[...] = x
        assert np.array_equal(ours, numpys)


def test_they_have_edges_and_names_in_a_graph():
    a, b = np.zeros(4, np.int32), np.zeros((2, 4))
    graph = eagle.Graph().add(fill(a, 3)).add(copy(a, b)).add(fill(a, 0).launch).launch()
    assert graph.edges() == [
        Edge(0, 1, "out", "RAW"),
        Edge(0, 2, "out", "WAW"),
        Edge(1, 2, "x", "WAR"),
    ]
    assert (b == 3).all() and not a.any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: copy(a[1:], a[:-1]), "partly overlaps"),
        (lambda a: copy(a[1:], a.copy()), r"the shape \(3,\) and 'out' \(4,\)"),
        (lambda a: copy(a, a.astype(int)), "cannot hold"),
        (lambda a: copy([1.0] * 4, a), "'x' is a list"),
        (lambda a: copy(a.astype("f2"), a), "holds float16"),
        (lambda a: fill(np.broadcast_to(a, (2, 4)), 0), "read-only or overlaps itself"),
        (lambda a: fill(a.astype("i4"), 0.5), "holds floats"),
        (lambda a: fill(a.astype("u4"), -1), "outside 0 to"),
        (lambda a: fill(a, a), "one value"),
    ],
)
def test_what_would_go_wrong_is_refused(call, message):
    with pytest.raises(HawkError, match=message):
        call(np.zeros(4))
