"""A launch notices when the owner of a bound array has given it other memory."""

import numpy as np
import pytest

import eagle
import hawk
from eagle import nodes
from eagle.graph import opaque
from hawk import Mutable, Scalar


@hawk.kernel
def grow(x: Mutable[Scalar]):
    x += 1


class Holder:
    """An array of no library that we know, whose `inner` array can be replaced."""

    def __init__(self, inner):
        self.inner = inner

    def __dir__(self):
        raise RuntimeError("a library's own listing may fail")


def holder_of(array):
    name = "__array_interface__" if isinstance(array, np.ndarray) else "__cuda_array_interface__"
    interface = property(lambda self: getattr(self.inner, name))
    return type("Holder", (Holder,), {name: interface})(array)


def test_a_bound_kernel_refuses_until_it_is_rebound(backend):
    x = holder_of(old := backend.array(np.zeros(3)))
    bound = backend.deploy(grow).bind(x)
    bound.launch()
    x.inner = backend.array(np.full(3, 5.0))
    with pytest.raises(ValueError, match=r"grow: 'x' has been moved.* rebind"):
        bound.launch()
    bound.rebind(x=x).launch()
    assert (backend.get(old).tolist(), backend.get(x.inner).tolist()) == ([1] * 3, [6] * 3)


@pytest.mark.parametrize("use", ["kernel", "node", "guard", "limit"])
def test_a_graph_refuses_before_it_writes(backend, use):
    held = holder_of(old := backend.array(np.ones(1, float if use == "kernel" else int)))
    x = backend.array(np.zeros(1))
    plan = backend.deploy(grow)
    last = {
        "kernel": lambda: plan.bind(held),
        "node": lambda: nodes.fill(held, 1),
        "guard": lambda: eagle.skippable(nodes.fill(x, 2), eagle.SkipGuard.nonzero(held)),
        "limit": lambda: plan.bind(backend.array(np.zeros(1))).limit(held),
    }[use]()
    graph = eagle.Graph().add(plan.bind(x)).add(last).launch().launch()
    held.inner = backend.array(backend.get(old))
    with pytest.raises(ValueError, match="has been moved"):
        graph.launch()
    assert backend.get(x).tolist() == [2]


def test_a_move_within_a_launch_stops_it():
    x = holder_of(old := np.zeros(2))
    replace = opaque(lambda: setattr(x, "inner", np.ones(2)), writes={"x": x})
    with pytest.raises(ValueError, match="has been moved"):
        eagle.Graph().add(replace).add(eagle.deploy(grow).bind(x)).launch()
    assert not old.any()
