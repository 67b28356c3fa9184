"""Edges from bytes, against a comparison of the bytes one by one."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import eagle
from eagle.graph import Edge, bytesets, opaque

SIZE = 400
MEMORY = np.zeros(SIZE, np.uint8)


def view(offset, itemsize, axes):
    """As much of a strided view as fits, and the numbers of its bytes."""
    shape, strides, low, high = [], [], offset, offset + itemsize
    for count, stride in axes:
        reach = stride * max(count - 1, 0)
        if low + min(reach, 0) >= 0 and high + max(reach, 0) <= SIZE:
            shape, strides = [*shape, count], [*strides, stride]
            low, high = low + min(reach, 0), high + max(reach, 0)
    array = np.ndarray(shape, f"V{itemsize}", MEMORY, offset, strides)
    starts = [offset + np.dot(index, strides).astype(int) for index in np.ndindex(*shape)]
    return array, {start + byte for start in starts for byte in range(itemsize)}


strides = st.one_of(st.integers(-40, 40), st.sampled_from([8, -8, 16, 24, 48]))
views = st.tuples(
    st.one_of(st.integers(0, SIZE - 8), st.sampled_from([0, 8, 16])),
    st.sampled_from([1, 4, 8]),
    st.lists(st.tuples(st.integers(0, 14), strides), max_size=3),
)
planes = st.dictionaries(st.sampled_from("abc"), views, max_size=2)


def brute_force(nodes):
    edges, writers, readers = set(), {}, {}
    for dst, (reads, writes) in enumerate(nodes):
        for planes, kind, earlier in [
            (reads, "RAW", writers),
            (writes, "WAW", writers),
            (writes, "WAR", readers),
        ]:
            users = {user for own in planes.values() for b in own for user in earlier.get(b, ())}
            edges |= {Edge(src, dst, plane, kind) for src, plane in users}
        for byte in range(SIZE):
            readers.setdefault(byte, []).extend((dst, p) for p in reads if byte in reads[p])
            if written := [(dst, plane) for plane in writes if byte in writes[plane]]:
                writers[byte], readers[byte] = written, []
    return edges


WHOLE, EVEN, ODD = (0, 8, [(14, 8)]), (0, 8, [(7, 16)]), (8, 8, [(7, 16)])


@pytest.mark.parametrize("sorting_cost", [0, 10**9], ids=["folded", "labelled"])
@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(nodes=st.lists(st.tuples(planes, planes), min_size=2, max_size=7))
@example(nodes=[({}, {"a": WHOLE}), ({}, {"b": EVEN}), ({}, {"c": ODD}), ({"a": WHOLE}, {})])
def test_edges_are_those_of_the_bytes(sorting_cost, nodes):
    nodes = [[{p: view(*spec) for p, spec in side.items()} for side in node] for node in nodes]
    graph = eagle.Graph()
    for node in nodes:
        graph.add(opaque(print, *({p: array for p, (array, _) in side.items()} for side in node)))
    wanted = brute_force([[{p: own for p, (_, own) in side.items()} for side in n] for n in nodes])
    with mock.patch.object(bytesets, "_SORTING_COST", sorting_cost):
        assert set(graph.edges()) == wanted
    assert len(graph.edges()) == len(wanted)


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(views, st.booleans()), min_size=2, max_size=4))
def test_siblings_are_refused_exactly_when_their_bytes_conflict(siblings):
    siblings = [(*view(*spec), writes) for spec, writes in siblings]
    conflict = any(
        (writes or other_writes) and own & other
        for i, (_, own, writes) in enumerate(siblings)
        for _, other, other_writes in siblings[:i]
    )
    nodes = [opaque(print, **{"writes" if w else "reads": {"p": a}}) for a, _, w in siblings]
    try:
        eagle.Graph().add_group(nodes).build()
    except ValueError:
        assert conflict
    else:
        assert not conflict


def test_the_work_does_not_grow_with_the_arrays(monkeypatch):
    cells, refine = [], bytesets._refined

    def counted(places):
        cells.append(sum(labels[index].size for labels, index in places))
        return refine(places)

    monkeypatch.setattr(bytesets, "_refined", counted)
    for n in (6_000, 6_000_000):
        block = np.empty((n, 3))
        parts = [block, block[:, 0], block[::2, 1], block[n // 2 :, ::2], block[::-3]]
        graph = eagle.Graph()
        for part in parts:
            graph.add(opaque(print, writes={"p": part}))
        assert len(graph.edges()) == 8
    assert cells[0] == cells[1] < 1000
