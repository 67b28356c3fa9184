"""Graphs on the host: the bits of separate launches, in one native call."""

import os
import random
import signal
import sys
import threading
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import eagle
import hawk
from eagle import Graph, SkipGuard, repeat_while, skippable
from eagle.graph import opaque
from hawk import Index, Mutable, Param, Scalar, Terminated
from hawk.backend import commands
from hawk.backend.walker import Walker
from hawk.math import sample_index, sin, step_index
from hawk_host.graphs import fusion
from hawk_host.runtime import team


@hawk.kernel
def blend(a: Scalar, b: Scalar, k: Param, out: Mutable[Scalar]):
    out = k * a + b / 3 + step_index()


@hawk.kernel
def mix(a: Scalar, b: Scalar, k: Param, out: Mutable[Scalar]):
    out = k * a + (b if a > 0 else out)


@hawk.kernel
def wave(a: Scalar, b: Scalar, k: Param, out: Mutable[Scalar], done: Terminated):
    out += sin(a) * k + sample_index() / 64
    done = b > 2 * out


@hawk.kernel
def shrink(a: Scalar, b: Scalar, k: Param, out: Mutable[Scalar]):
    out = abs(a) + abs(b)
    while 1 < out < 1e9:
        out *= 0.7


@hawk.kernel
def count_down(left: Mutable[Index]):
    left -= 1


@hawk.kernel
def bump(x: Mutable[Scalar]):
    x += 1


PLANS = {
    t: eagle.deploy([blend, wave, shrink, count_down], targets=(t,)) for t in ("host", "numpy")
}


class World:
    """Arrays, and the steps of a random graph on them: as nodes, and as plain Python."""

    def __init__(self, n, target):
        self.n, (*self.plans, self.count_down) = n, PLANS[target]
        self.pool = np.random.default_rng(0).normal(size=(3, 3 * n + 3))
        self.cells = np.array([[0], [2], [3]])

    def plane(self, array, layout):
        row, n = self.pool[array], self.n
        layouts = row, row[1:], row[n:], row[::3], row[1::3], row[:n][::-1]
        return layouts[layout][:n]

    def step(self, spec):
        kind, *rest = spec
        if kind in ("if", "while"):
            cell, (nodes, plain) = self.cells[rest[0]], zip(*map(self.step, rest[1]), strict=True)
            limit = 1 if kind == "if" else 3

            def by_hand():
                for _ in range(limit):
                    if cell[0]:
                        for call in plain:
                            call()

            guard = SkipGuard.nonzero(cell)
            return skippable(nodes, guard) if kind == "if" else repeat_while(
                nodes, guard, 3
            ), by_hand
        if kind == "count":
            bound = self.count_down.bind(self.cells[rest[0]])
            return bound, bound.launch
        a, b, out = (self.plane(*where) for where in rest[1:])
        # A kernel's output is the very view of an input, or apart from it.
        a, b = (out if np.shares_memory(x, out) else x for x in (a, b))
        if kind == "kernel":
            bound = self.plans[rest[0]].bind(a, b, 0.5, out)
            return bound, bound.launch
        if kind == "plain":
            bound = eagle.deploy(mix).bind(a, b, rest[0] - 0.5, out)
            return bound, bound.launch
        if kind == "copy":
            return eagle.nodes.copy(a, out), lambda: np.copyto(out, a)

        def roll():
            out[:] = np.roll(a, 1)

        return roll if kind == "bare" else opaque(roll, {"a": a}, {"out": out}), roll


three = st.integers(0, 2)
plane = st.tuples(three, st.sampled_from([0, 0, 0, 1, 2, 3, 4, 5]))
leaves = st.one_of(
    st.tuples(
        st.sampled_from(["kernel"] * 8 + ["copy", "opaque", "bare"]), three, plane, plane, plane
    ),
    st.tuples(st.just("kernel"), st.just(0), plane, plane, plane),
    st.tuples(st.just("count"), three),
)
steps = st.recursive(
    leaves,
    lambda inner: st.tuples(
        st.sampled_from(["if", "while"]), three, st.lists(inner, min_size=1, max_size=4)
    ),
    max_leaves=6,
)
graphs = st.lists(st.one_of(leaves, leaves, steps), min_size=2, max_size=9)


def assert_same_as_one_by_one(specs, n, target, prepare=lambda graph: None):
    ours, by_hand, graph = World(n, target), World(n, target), Graph()
    for spec in specs:
        graph.add(ours.step(spec)[0])
    prepare(graph.build())
    graph.launch(times=2)
    for call in [by_hand.step(spec)[1] for spec in specs] * 2:
        call()
    assert ours.pool.tobytes() == by_hand.pool.tobytes()
    assert np.array_equal(ours.cells, by_hand.cells)


@settings(max_examples=250, deadline=None, derandomize=True, database=None)
@given(graphs, st.sampled_from([0, 1, 37, 1000, 1000, 60_001]), st.sampled_from([1, 2, 5]))
def test_a_graph_gives_the_bits_of_its_nodes_launched_one_by_one(specs, n, threads):
    hawk.set_num_threads(threads)
    assert_same_as_one_by_one(specs, n, "host")


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(["plain"] * 4 + ["copy"]), three, plane, plane, plane),
        min_size=2,
        max_size=6,
    )
)
def test_fused_kernels_give_those_bits_too(specs):
    with mock.patch.object(fusion, "_FEWEST_SAMPLES", 1):
        assert_same_as_one_by_one(specs, 101, "host")


def test_many_samples_of_cheap_kernels_are_fused_and_keep_their_params_and_counts():
    x, a, s = np.ones((3, 200_000))
    plan = eagle.deploy(mix)
    first, second = plan.bind(x, x, 2, a), plan.bind(a, x, 3, s)
    graph = Graph().add(first).add(second).build()
    assert [len(sweep.kernels) for sweep in graph._built._replay.sweeps] == [1]
    first.rebind(k=5)
    graph.launch(times=2)
    assert (a == 6).all() and (s == 19).all()
    assert first._binding.launches == second._binding.launches == 2
    bits = eagle.nodes.copy(a.view(np.int64), s.view(np.int64))
    assert sweeps(first, bits) == [2]


def shuffled(body, rng):
    """Any order that `after` allows, as a device that runs independent work at once might take."""
    done, result = set(), []
    while len(done) < len(body):
        i = rng.choice([i for i, c in enumerate(body) if i not in done and done >= set(c.after)])
        done.add(i)
        is_nested = isinstance(body[i], commands.If | commands.While)
        result.append(body[i]._replace(body=shuffled(body[i].body, rng)) if is_nested else body[i])
    return result


@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(graphs, st.sampled_from(["host", "host", "numpy"]), st.integers())
def test_the_commands_dependencies_are_enough_and_the_default_replay_is_right(specs, target, seed):
    def reorder(graph):
        built = graph._built
        built._replay = Walker(shuffled(built.commands, random.Random(seed)), built.control)

    assert_same_as_one_by_one(specs, 9, target, reorder)


def sweeps(*nodes):
    graph = Graph()
    for node in nodes:
        graph.add(node)
    return [len(sweep.kernels) for sweep in graph.build()._built._replay.sweeps]


def test_chains_and_forks_share_a_sweep_unless_samples_meet():
    plan = PLANS["host"][0]
    x, a, b, s = np.zeros((4, 1001))
    columns = np.zeros((1001, 2)).T
    fork = [plan.bind(x, x, 1, a), plan.bind(x, x, 2, b), plan.bind(a, b, 3, s)]
    assert sweeps(*fork, eagle.nodes.copy(s, columns), plan.bind(*columns, 1, x)) == [6]
    assert sweeps(fork[0], plan.bind(a[::-1], x, 1, b), fork[2]) == [1, 2]
    assert sweeps(plan.bind(0, 0, 1, a[1:]), plan.bind(a[:-1], 0, 1, b[1:])) == [1, 1]


def test_a_run_of_native_nodes_is_one_call_on_the_calling_thread(monkeypatch):
    x, left = np.zeros(256), np.array([50])
    step = [eagle.deploy(bump).bind(x), eagle.deploy(count_down).bind(left)]
    guard = SkipGuard.nonzero(left)
    graph = Graph().add(skippable(repeat_while(step, guard, 10**9), guard)).add(step[0]).build()
    replay, calls = graph._built._replay, []
    monkeypatch.setattr(replay, "play", lambda *a, play=replay.play: calls.append(a) or play(*a))
    monkeypatch.setattr(team, "borrow", lambda *_: pytest.fail("it woke a worker"))
    graph.launch(times=4)
    assert (len(calls), x[0]) == (1, 54)


def test_python_runs_while_a_graph_does():
    """A thread can end the loop only if the GIL is free."""
    x, flag = np.zeros(8), np.ones(1, np.int32)
    loop = repeat_while(eagle.deploy(bump).bind(x), SkipGuard.nonzero(flag), 10**9)
    timer = threading.Timer(0.2, flag.fill, [0])
    timer.start()
    loop.launch()
    timer.join()
    assert 0 < loop.iterations() == x[0] and not loop.capped()


@hawk.kernel
def endless(x: Mutable[Scalar], goes: Param):
    while goes:
        x += 1


@pytest.mark.skipif(sys.platform == "win32", reason="a process cannot send itself Ctrl-C there")
@pytest.mark.parametrize("where", ["loop", "large loop", "kernel", "times", "opaque"])
def test_ctrl_c_ends_endless_work_and_the_graph_launches_again(where):
    x, flag = np.zeros(10**6 if where == "large loop" else 3), np.ones(1, bool)
    bound = eagle.deploy(endless).bind(x, where == "kernel")
    body = [bound] if where == "kernel" else [eagle.deploy(bump).bind(x)]
    body += [lambda: None] * (where == "opaque")
    graph = Graph().add(
        repeat_while(body, SkipGuard.nonzero(flag), 1 if where == "times" else 2**70)
    )
    graph.build()
    timer = threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        graph.launch(2**70)
    timer.join()
    flag[0], before = False, x.copy()
    graph.launch()
    assert np.array_equal(x, before)


def test_a_graph_refuses_kernels_of_two_targets():
    left = np.ones(1, int)
    graph = Graph().add(PLANS["host"][3].bind(left), "a").add(PLANS["numpy"][3].bind(left), "b")
    with pytest.raises(ValueError, match=r"'a' is bound for the target 'host' and 'b' for 'numpy'"):
        graph.build()


def test_the_work_of_building_grows_linearly():
    def calls(count):
        planes, plan, total = np.zeros((count + 1, 16)), PLANS["host"][0], 0

        def tick(*_):
            nonlocal total
            total += 1

        graph = Graph()
        sys.setprofile(tick)
        try:
            for i in range(count):
                graph.add(plan.bind(planes[0], planes[i], 1, planes[i + 1]) if i % 10 else int)
            graph.build()
        finally:
            sys.setprofile(None)
        return total

    assert calls(2000) < 4.2 * calls(500)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_child_can_launch_a_graph_that_its_parent_was_running(run_script):
    output = run_script("""
        import os, threading, warnings
        import numpy as np, eagle, hawk
        warnings.simplefilter("ignore", DeprecationWarning)
        x, flag = np.zeros(10**6), np.ones(1, int)
        bump = eagle.deploy(hawk.kernel("def bump(x: Mutable[Scalar]): x += 1")).bind(x)
        loop = eagle.repeat_while(bump, eagle.SkipGuard.nonzero(flag), 10**9)
        graph = eagle.Graph().add(loop).add(bump).build()
        thread = threading.Thread(target=graph.launch)
        thread.start()
        while not x[-1]:
            pass
        child = os.fork()
        flag[0] = 0
        if not child:
            x[:] = 0
            graph.launch()
            os._exit(int(not (x == 1).all()))
        thread.join()
        print(os.waitpid(child, 0)[1])
    """)
    assert output == "0\n"
