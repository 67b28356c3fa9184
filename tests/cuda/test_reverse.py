"""Gradients on a GPU: the host's bits, in the caller's kind of array."""

import numpy as np
import pytest
from gradients import test_reverse_simulations as simulations
from gradients.random_graphs import RandomGraph, blend

import eagle
import hawk
from eagle.diff import reverse
from eagle.graph import opaque


def bits(gradients):
    return {
        name: (bar.get() if hasattr(bar, "get") else bar).tobytes()
        for name, bar in gradients.items()
    }


@pytest.mark.parametrize("seed", range(8))
def test_a_random_graph_has_the_hosts_gradients(cp, seed):
    n = [1, 5, 37, 2][seed % 4]
    weight = np.random.default_rng(n).normal(size=(3, 2 * n))
    found = RandomGraph(seed, n, cp, "cuda").gradients(cp.asarray(weight))
    assert bits(found) == bits(RandomGraph(seed, n).gradients(weight))
    for name, bar in found.items():
        assert isinstance(bar, np.float64 if name.endswith("gain") else cp.ndarray), name


@pytest.mark.parametrize("name", simulations.MODELS)
@pytest.mark.parametrize("arrays", ["cupy", "numpy"])
def test_a_simulation_has_the_hosts_gradients(cp, name, arrays):
    model, given = simulations.MODELS[name]
    xp = cp if arrays == "cupy" else np
    moved = {
        name: xp.asarray(value) if np.ndim(value) else value for name, value in given().items()
    }
    plans = [*eagle.deploy(model, targets=("cuda",))]
    here = simulations.run(model, given(), 6, record=True)
    there = simulations.run(plans, moved, 6, xp.asarray(simulations.GOALS), record=True)
    seeds = simulations.seeds_for(here)
    wanted = reverse(here.record, seeds)
    found = reverse(there.record, {name: xp.asarray(seed) for name, seed in seeds.items()})
    for name, value in moved.items():
        assert isinstance(found[name], np.float64 if isinstance(value, float) else xp.ndarray), name
    if "rates" in found:  # a table's is summed by atomics
        table = np.frombuffer(bits(found)["rates"])
        np.testing.assert_allclose(table, wanted.pop("rates"), rtol=1e-13)
        del found["rates"]
    assert bits(found) == bits(wanted)


@pytest.mark.parametrize("eager", [False, True])
def test_a_rule_gets_and_gives_the_callers_arrays(cp, eager):
    x, y = cp.asarray([1.0, 2.0]), cp.zeros(2)
    node = opaque(lambda: cp.add(x, x, out=y), {"x": x}, {"y": y}, name="f", eager=eager)

    def rule(primals, cotangents):
        assert type(primals["x"]) is type(cotangents["y"]) is cp.ndarray
        assert primals["x"].get().tolist() == [1, 2]
        return {"x": cp.add(cotangents["y"], cotangents["y"])}

    record = eagle.Graph().add(node).build(record=True).launch().record
    assert y.get().tolist() == [2, 4]
    assert reverse(record, {"y": [1, 10]}, vjps={"f": rule})["x"].get().tolist() == [2, 20]


@pytest.mark.parametrize("n", [0, 3])
def test_shared_numbers_float32_and_a_seed_from_another_gpu(cp, n):
    y = cp.zeros(n, np.float32)
    graph = eagle.Graph().add(eagle.deploy(blend).bind(3.0, 0.0, 2.0, y)).build(record=True)
    with cp.cuda.Device(1):
        seed = cp.asarray(np.ones(n))
    found = reverse(graph.launch().record, {"y": seed})
    assert (found["a"], found["gain"]) == (2 * n, 3 * n)
    assert type(found["y"]) is cp.ndarray and found["y"].dtype == np.float32


@pytest.mark.parametrize("on_gpu", [False, True])
def test_a_shared_vector_in_a_graph_gets_a_gradient_where_it_lay(cp, on_gpu):
    xp, r = cp if on_gpu else np, cp.asarray(np.ones((2, 3)))
    push = eagle.deploy(hawk.kernel("def push(g: Vector[2], r: Mutable[Vector[2]]): r *= g"))
    graph = eagle.Graph().add(push.bind(cp.asarray([1.0, 2.0]) if on_gpu else (1, 2), r))
    found = reverse(graph.build(record=True).launch(2).record, {"r": np.ones((2, 3))}, "g")
    assert type(found["g"]) is xp.ndarray and bits(found) == bits({"g": np.array([6.0, 12.0])})


def test_what_a_kernel_returns_and_a_scatter(cp):
    source = "def f(x: Scalar, t: Mutable[Table[Scalar]]):\n t[0] += x\n return x * x"
    t = cp.zeros(1)
    bound = eagle.deploy(hawk.kernel(source)).bind(cp.asarray([1.0, 2.0]), t)
    record = eagle.Graph().add(bound).build(record=True).launch().record
    assert reverse(record, {"return": [1, 1], "t": [10]})["x"].get().tolist() == [12, 14]
    assert t.get() == 3
