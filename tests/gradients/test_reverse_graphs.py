"""Gradients through graphs on the host: random graphs, threads and Ctrl-C."""

import itertools
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from faults.test_interrupts import interrupted
from gradients.random_graphs import RandomGraph, blend, nudge
from numpy.testing import assert_allclose

import eagle
import hawk
from eagle.diff import reverse
from eagle.nodes import reduce


def weights(n):
    return np.random.default_rng(n).normal(size=(2, 3, 2 * n))


def bits(gradients):
    return {name: bar.tobytes() for name, bar in gradients.items()}


@pytest.mark.parametrize("seed", range(40))
def test_a_random_graph_matches_finite_differences(seed):
    n, h = [1, 2, 5, 37][seed % 4], 1e-7
    (weight, way), graph = weights(n), RandomGraph(seed, n)
    found = graph.gradients(weight)
    assert graph.memory.tobytes() == RandomGraph(seed, n).final().tobytes()

    def slope(**changes):
        up, down = (
            RandomGraph(seed, n, change=s * changes["x"], gain=0.7 + s * changes["gain"]).final()
            for s in (h, -h)
        )
        return np.vdot(weight, up - down) / (2 * h)

    gains = sum(bar for name, bar in found.items() if name.endswith("gain"))
    assert_allclose(np.vdot(found["all.x"], way), slope(x=way, gain=0), rtol=1e-5, atol=1e-6)
    assert_allclose(gains, slope(x=0, gain=1), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_the_interpreter_gives_the_same_bits(seed):
    found = [RandomGraph(seed, 19, target=t).gradients(weights(19)[0]) for t in ("host", "numpy")]
    assert bits(found[0]) == bits(found[1])


def through_a_cell(n):
    """Each sample's gradient meets all the others', in a param, a reduce and a cell."""
    x, y, cell = np.random.default_rng(0).normal(size=n), np.zeros(n), np.zeros(1)
    graph = eagle.Graph().add(eagle.deploy(blend).bind(x, x, 0.7, y)).add(reduce(y, cell, "mean"))
    graph.add(eagle.deploy(nudge).bind(x, cell, y))
    return graph.build(record=True), {"y": x}


def test_gradients_have_the_same_bits_at_any_thread_count():
    found = []
    try:
        for threads in (1, 2, 5):
            hawk.set_num_threads(threads)
            graph, seeds = through_a_cell(300_001)
            found.append(bits(reverse(graph.launch().record, seeds)))
    finally:
        hawk.set_num_threads(None)
    assert found[0] == found[1] == found[2]


def test_threads_reverse_one_record_while_its_graph_runs():
    graph, seeds = through_a_cell(5000)
    record = graph.launch().record
    with ThreadPoolExecutor(3) as pool:
        work = [pool.submit(reverse, record, seeds) for _ in range(12)]
        graph.launch(20)
    assert all(bits(one.result()) == bits(reverse(record, seeds)) for one in work)


@pytest.mark.parametrize("victim", ["launch", "reverse"])
def test_ctrl_c_at_any_point_spoils_no_later_gradient(monkeypatch, victim):
    monkeypatch.setattr(sys, "unraisablehook", id)
    x, square = np.ones(1), hawk.kernel("def square(x: Mutable[Scalar]): x *= x")
    graph = eagle.Graph().add(eagle.deploy(square).bind(x)).build(record=True).launch(2)
    calls = {"launch": lambda: graph.launch(2), "reverse": lambda: reverse(graph.record, {"x": x})}
    calls["reverse"]()
    for moment in itertools.count(0, 1 if victim == "launch" else 7):
        if not interrupted(calls[victim], moment):
            break
        x[0] = 2
        assert reverse(graph.launch(2).record, {"x": [1]})["x"] == 32
    assert moment > 50
