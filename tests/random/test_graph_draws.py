"""Nodes of a graph draw their own numbers, and a derivative those of its value."""

import numpy as np
import pytest

import eagle
import hawk
from hawk import Index, Mutable, Param, Scalar, Table
from hawk.diff import jvp, vjp
from hawk.math import rng, sample_index

N = 16


@hawk.kernel
def jolt(seed: Param[Index], s: Param, x: Mutable[Scalar]):
    x += s * rng(seed).normal()


@hawk.kernel
def shake(seed: Param[Index], s: Param, y: Mutable[Scalar]):
    y += s * rng(seed).normal()


def alone(seed):
    return jolt(seed, 1.0, np.zeros(N)).tolist()


def bound(backend, *seeds):
    arrays = [backend.array(np.zeros(N)) for _ in seeds]
    plan = backend.deploy(jolt)
    return arrays, [plan.bind(seed, 1.0, x) for seed, x in zip(seeds, arrays, strict=True)]


def graph_of(nodes):
    graph = eagle.Graph()
    for node in nodes:
        graph.add(node)
    return graph


def test_nodes_with_one_seed_draw_as_a_list_does(backend):
    (x, y), nodes = bound(backend, 1, 1)
    graph_of(nodes).launch(3)
    listed = backend.simulate([jolt, shake], seed=1, s=1.0, samples=N, max_steps=3)
    assert [backend.get(x).tolist(), backend.get(y).tolist()] == [[*listed.x], [*listed.y]]


@pytest.mark.parametrize("arrange", [graph_of, lambda nodes: eagle.Graph().add_group(nodes)])
def test_their_draws_are_uncorrelated(arrange):
    plan, arrays = eagle.deploy(jolt), np.zeros((4, 300_000))
    arrange([plan.bind(1, 1.0, x) for x in arrays]).launch()
    assert np.abs(np.corrcoef(arrays) - np.eye(4)).max() < 0.01


def test_nodes_with_seeds_of_their_own_keep_their_numbers(backend):
    arrays, nodes = bound(backend, 1, 2, 1, 3)
    graph_of(nodes).launch()
    kept = [backend.get(x).tolist() == alone(s) for x, s in zip(arrays, (1, 2, 1, 3), strict=True)]
    assert kept == [True, True, False, True]


def test_common_draws_are_those_of_a_node_alone(backend):
    arrays, nodes = bound(backend, 1, 1, 1)
    cell = backend.array(np.array([N]))
    graph_of([nodes[0], nodes[1].common_draws(), nodes[2].common_draws().limit(cell)]).launch()
    assert [backend.get(x).tolist() for x in arrays] == [alone(1)] * 3


@pytest.mark.parametrize(("before", "after"), [(2, 1), (1, 2)])
def test_a_rebound_seed_counts(backend, before, after):
    arrays, nodes = bound(backend, 1, before)
    graph = graph_of(nodes).launch()
    nodes[1].rebind(seed=after)
    others, fresh = bound(backend, 1, after)
    reference = graph_of(fresh).launch()
    for x in (*arrays, *others):
        eagle.nodes.fill(x, 0.0).launch()
    graph.launch(), reference.launch()
    assert backend.get(arrays[1]).tolist() == backend.get(others[1]).tolist()


def test_shards_keep_the_numbers_of_the_whole():
    plan, x = eagle.deploy(jolt), np.zeros(N)
    graph_of([plan.bind(1, 1.0, x[i : i + 8], first_sample=i) for i in (0, 8)]).launch()
    assert x.tolist() == alone(1)


def by_plane(seed: Index, x: Mutable[Scalar]):
    x = rng(seed).normal()


def by_cell(seed: Table[Index], x: Mutable[Scalar]):
    x = rng(seed[0] % 1000).normal()


def by_sample(seed: Table[Index], x: Mutable[Scalar]):
    x = rng(seed[sample_index()] + 1).normal()


@pytest.mark.parametrize("function", [by_plane, by_cell, by_sample])
def test_seeds_in_arrays_are_compared_at_each_launch(backend, function):
    plan = backend.deploy(hawk.kernel(function))
    seeds = [backend.array(np.arange(N) + first) for first in (0, 100)]
    arrays = [backend.array(np.zeros(N)) for _ in seeds]
    graph = graph_of(map(plan.bind, seeds, arrays)).launch()
    assert backend.get(arrays[1]).tolist() == plan.run(np.arange(N) + 100, samples=N).tolist()
    eagle.nodes.copy(*seeds).launch()
    graph.launch().launch()
    assert not np.any(backend.get(arrays[0]) == backend.get(arrays[1]))


def test_a_seed_that_only_the_run_knows_gets_its_own_position(backend):
    plan, seed = backend.deploy(hawk.kernel(by_cell)), backend.array(np.array([1]))
    x, y, later = (backend.array(array) for array in (np.zeros(N), np.zeros(N), np.array([2])))
    graph_of([plan.bind(seed, x), eagle.nodes.copy(seed, later), plan.bind(later, y)]).launch()
    assert not np.any(backend.get(x) == backend.get(y))


def test_a_reverse_follows_the_draws_of_each_node(backend):
    arrays, nodes = bound(backend, 1, 1)
    graph = eagle.Graph().add(nodes[0], "a").add(nodes[1], "b").build(record=True).launch(2)
    seeds = dict.fromkeys(["a.x", "b.x"], backend.array(np.ones(N)))
    gradients = eagle.diff.reverse(graph.record, seeds, wrt=["a.s", "b.s"])
    assert [*gradients.values()] == pytest.approx([backend.get(x).sum() for x in arrays])


def paired(backend):
    (_, x), (earlier, value) = bound(backend, 1, 1)
    slope, bar = backend.array(np.zeros(N)), backend.array(np.ones(N))
    plan = backend.deploy(vjp(jolt, "s"))
    return x, slope, earlier, value, plan.bind(1, 1.0, bar_x=bar, bar_s=slope)


def test_a_derivative_repeats_the_draws_of_its_value(backend):
    x, slope, _, value, derivative = paired(backend)
    other = backend.deploy(shake).bind(1, 1.0, backend.array(np.zeros(N)))
    graph_of([derivative, other, value]).launch()
    assert backend.get(x).tolist() == backend.get(slope).tolist() != alone(1)


def test_a_derivative_with_two_values_is_refused_until_all_draw_in_common(backend):
    x, slope, *nodes = paired(backend)
    with pytest.raises(ValueError, match=r"draws of 'jolt' or 'jolt_2'; .* common_draws\(\)"):
        graph_of(nodes).launch()
    assert not backend.get(x).any()
    graph_of([node.common_draws() for node in nodes]).launch()
    assert backend.get(x).tolist() == backend.get(slope).tolist() == alone(1)


def test_a_derivative_that_falls_out_of_step_is_refused(backend):
    _, _, _, value, derivative = paired(backend)
    guard = eagle.SkipGuard.nonzero(backend.array(np.ones(1, np.int64)))
    with pytest.raises(ValueError, match="may not run as often"):
        graph_of([value, eagle.skippable(derivative, guard)]).build()
    graph = graph_of([value, derivative]).launch().launch()
    value.launch()
    with pytest.raises(ValueError, match="launched more often"):
        graph.launch()


def test_a_kernel_that_hides_a_derivative_is_refused_beside_its_value():
    tangent = jvp(jolt, "s")

    @hawk.kernel
    def hiding(y: Mutable[Scalar]):
        y = tangent(1, 1.0, dot_s=1.0)

    nodes = eagle.deploy(jolt).bind(1, 1.0, np.zeros(N)), eagle.deploy(hiding).bind(np.zeros(N))
    with pytest.raises(ValueError, match="not clear whether"):
        graph_of(nodes).build()
