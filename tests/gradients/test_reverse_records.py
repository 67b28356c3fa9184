"""A graph's record: the names of its arrays, the rules of opaque nodes, and how long it lives."""

import gc
import pickle
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import eagle
import hawk
from eagle import Graph
from eagle.diff import reverse
from eagle.graph import opaque
from eagle.nodes import copy, fill
from hawk import Index, Mutable, Param, Scalar
from hawk.arrays import transfers


@hawk.kernel
def scale(x: Scalar, a: Param, k: Index, y: Mutable[Scalar]):
    assert k >= 0
    y = a * x


@hawk.kernel
def square(x: Scalar, y: Mutable[Scalar]):
    y = x * x


@hawk.kernel
def shift(u: Scalar, z: Mutable[Scalar]):
    z = u + 1


scale, square, shift = eagle.deploy([scale, square, shift], targets=("numpy",))
ONES = np.ones(3)


def recorded(*steps):
    graph = Graph()
    for step in steps:
        graph.add(step)
    return graph.build(record=True).launch().record


def refusal(message):
    return pytest.raises(hawk.HawkError, match=message)


@pytest.fixture
def chain():
    x, y, z = np.arange(3.0), np.zeros(3), np.zeros(3)
    return recorded(scale.bind(x, 2, 0, y), scale.bind(y, 5, 0, z), copy(z, np.zeros(3)))


def test_a_key_is_the_shortest_name_and_the_others_work_too(chain):
    found = reverse(chain, {"out": ONES})
    assert [*found] == [f"{n}.{p}" for n in ("scale", "scale_2") for p in "xay"] + ["out"]
    assert found["scale.a"] == 15 and found["copy.x"] is found["scale_2.y"]
    assert [*reverse(chain, {"copy.out": ONES}, wrt=["scale.a"]).items()] == [("scale.a", 15)]
    assert pickle.loads(pickle.dumps(found)).keys() == found.keys()


def test_seeds_under_two_names_of_one_array_add_up(chain):
    assert reverse(chain, {"scale.y": ONES, "scale_2.x": 2 * ONES})["scale.a"] == 9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (({"y": ONES},), r"the seed 'y' could be several arrays; write 'scale.y' or 'scale_2.y'"),
        (({"outt": ONES},), r"nothing for the seed 'outt'; did you mean 'out'"),
        (({3: ONES},), r"nothing for the seed 3; give one of scale.x"),
        (({"scale.a": 1.0},), r"nothing for the seed 'scale.a'; give one of"),
        (({"scale.k": 1},), r"the seed 'scale.k' holds integers"),
        (({"out": 1.0},), r"'out' has the shape \(\); give it the shape \(3,\)"),
        (({"out": 1j * ONES},), r"'out' holds complex numbers"),
        (({"out": None},), r"'out' is None"),
        ((ONES,), r"seeds must name each array"),
        (({}, "a"), r"'a' could be several arrays"),
        (({}, "scale.k"), r"the gradient of 'scale.k' holds integers"),
        (({}, []), r"give one or more names"),
        (({}, None, [abs]), r"vjps must name each node"),
        (({}, None, {"scale": abs}), r"'scale', which is no opaque node"),
    ],
)
def test_bad_arguments_are_refused_by_name(chain, arguments, message):
    with refusal(message):
        reverse(chain, *arguments)


def test_a_gradient_that_was_not_asked_for_is_no_zero(chain):
    with pytest.raises(KeyError, match=r"'scale\.x' was not asked for"):
        reverse(chain, {}, wrt="out")["scale.x"]


def test_a_record_does_not_pickle_and_record_is_a_switch(chain):
    with refusal("cannot be pickled"):
        pickle.dumps(chain)
    with refusal("record is 1; give True or False"):
        Graph().build(record=1)


def damped(x):
    y, u, z = (np.zeros_like(x) for _ in range(3))

    def damp():
        u[:] = np.sin(y) * np.exp(-y)

    return recorded(square.bind(x, y), opaque(damp, {"y": y}, {"u": u}), shift.bind(u, z))


def damp_rule(primals, cotangents):
    y = primals["y"]
    return {"y": cotangents["u"] * (np.cos(y) - np.sin(y)) * np.exp(-y)}


def test_a_numpy_node_between_two_kernels_gives_the_closed_form():
    x = np.linspace(-2, 2, 101)
    found = reverse(damped(x), {"z": np.ones(101)}, vjps={"damp": damp_rule})
    assert abs(found["x"] - (np.cos(x**2) - np.sin(x**2)) * np.exp(-(x**2)) * 2 * x).max() < 1e-15


def test_a_rule_may_write_to_its_arguments():
    def vandal(primals, cotangents):
        found = damp_rule(primals, cotangents)
        primals["y"][:] = cotangents["u"][:] = np.nan
        return found

    record = damped(np.arange(3.0))
    wanted = reverse(record, {"z": ONES}, vjps={"damp": damp_rule})["x"]
    for _ in range(2):
        assert_array_equal(reverse(record, {"z": ONES}, vjps={"damp": vandal})["x"], wanted)


@pytest.mark.parametrize(
    ("vjps", "message"),
    [
        (None, r"node 'damp' is opaque.*vjps=\{'damp': rule\}"),
        ({"dump": damp_rule}, r"'dump', which is no opaque node of this run; did you mean 'damp'"),
        ({"damp": 3}, r"vjps\['damp'\] is 3; give a function"),
        ({"damp": lambda *_: ONES}, r"node 'damp' returned a ndarray; return a dict"),
        ({"damp": lambda *_: {}}, r"node 'damp' returned nothing for 'y'"),
        ({"damp": lambda *_: {"y": ONES, "u": ONES}}, r"'u', which the node does not read"),
        ({"damp": lambda *_: {"y": ONES[:1]}}, r"node 'damp': 'y' has the shape \(1,\)"),
        ({"damp": lambda *_: {"y": "abc"}}, r"node 'damp': 'y' is 'abc'"),
    ],
)
def test_a_missing_or_bad_rule_is_refused(vjps, message):
    with refusal(message):
        reverse(damped(np.arange(3.0)), {"z": ONES}, vjps=vjps)


def test_a_rules_own_error_names_the_node():
    with pytest.raises(ZeroDivisionError, match="node 'damp': its rule raised this"):
        reverse(damped(np.arange(3.0)), {"z": ONES}, vjps={"damp": lambda *_: 1 / 0})


def test_a_rule_is_needed_only_where_the_gradient_passes():
    record = damped(np.arange(3.0))
    assert_array_equal(reverse(record, {"y": ONES})["x"], [0, 2, 4])
    assert_array_equal(reverse(record, {"z": ONES}, wrt="u")["u"], 0)
    assert_array_equal(reverse(record, {"z": ONES}, vjps={"damp": lambda *_: {"y": None}})["x"], 0)


@pytest.mark.parametrize("inplace", [False, True])
def test_an_opaque_node_may_read_and_write_under_one_name(inplace):
    x = np.arange(3.0)
    y = x if inplace else np.zeros(3)
    record = recorded(opaque(lambda: np.square(x, out=y), {"x": x}, {"x": y}, name="f"))
    rules = {"f": lambda primals, bars: {"x": 2 * primals["x"] * bars["x"]}}
    found = reverse(record, {"x" if inplace else "x.written": ONES}, vjps=rules)
    assert_array_equal(found["x"], [0, 2, 4])


def test_a_gradient_does_not_vanish_in_complex_numbers():
    x, c, y = np.arange(3.0), np.zeros(3, complex), np.zeros(3)
    there = opaque(lambda: np.copyto(c, np.fft.fft(x)), {"x": x}, {"c": c})
    back = opaque(lambda: np.abs(c, out=y), {"c": c}, {"y": y}, name="back")
    with refusal("node 'back' reads 'c', which holds complex128"):
        reverse(recorded(there, back), {"y": ONES})
    rules = {"back": lambda *_: {}}
    assert_array_equal(reverse(recorded(back), {"y": ONES}, vjps=rules)["y"], 0)


def test_a_callable_that_declares_nothing_is_refused():
    bound = square.bind(np.arange(3.0), np.zeros(3))
    with refusal("node 'list' declares nothing"):
        reverse(recorded(bound, list), {"y": ONES})
    assert_array_equal(reverse(recorded(bound, opaque(list, {})), {"y": ONES})["x"], [0, 2, 4])


def test_a_rebind_in_mid_launch_is_no_part_of_the_record():
    x = np.ones(3)
    bound = scale.bind(x, 2, 0, x)
    record = recorded(bound, opaque(lambda: bound.rebind(a=7), {}), bound)
    assert x[0] == 4 and reverse(record, {"x": ONES})["a"] == 12


def test_a_launch_that_faults_leaves_no_record_and_no_trace_in_the_next():
    x, k = np.full(3, 2.0), np.zeros(3, int)
    graph = Graph().add(square.bind(x, x)).add(scale.bind(x, 1, k, x)).build(record=True).launch()
    k[1] = -1
    with pytest.raises(hawk.Fault, match=r"node 'scale'.*sample 1"):
        graph.launch()
    assert graph.record is None
    x[:], k[:] = 3, 0
    assert_array_equal(reverse(graph.launch().record, {"x": ONES})["x"], 6)


def test_a_record_too_large_is_our_error(monkeypatch):
    graph = Graph().add(square.bind(ONES, np.zeros(3))).build(record=True)
    monkeypatch.setattr(transfers, "frozen", lambda array: np.empty(2**59))
    with refusal("the record: out of memory"):
        graph.launch()


def test_readers_of_unchanged_memory_share_one_copy(monkeypatch):
    copies, frozen = [], transfers.frozen
    monkeypatch.setattr(transfers, "frozen", lambda array: copies.append(array) or frozen(array))
    x = np.ones(3)
    reader = square.bind(x, np.zeros(3))
    recorded(reader, reader, fill(x[:1], 2), reader, reader)
    assert len(copies) == 2


def test_a_record_outlives_its_graph_and_no_cycle_keeps_arrays_alive():
    x, y = np.arange(3.0), np.zeros(3)
    bound, watched = square.bind(x, y), [weakref.ref(x), weakref.ref(y)]
    gc.disable()
    try:
        record = recorded(bound, copy(y, y), opaque(list, {"y": y}))
        bound.rebind(x=ONES)  # no graph holds it now
        del x, y, bound
        found = reverse(record, {"y": ONES})
        del record
        assert [array() for array in watched] == [None, None]
    finally:
        gc.enable()
    assert_array_equal(found["x"], [0, 2, 4])
