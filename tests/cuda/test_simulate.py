"""Long runs on a GPU: one kernel for all the steps, with progress, faults and Ctrl-C."""

import itertools
import os
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from rig.driver.schedule import MARK

import eagle
import hawk
from eagle import Graph, SkipGuard, repeat_while
from eagle.graph import opaque
from eagle.plans import calls
from hawk import Index, Mutable, Param, Scalar, Series, Terminated, Vector
from hawk.backend import driving
from hawk.math import step_index


@hawk.kernel
def fall(g: Param[Vector[2]], r: Mutable[Vector[2]], v: Mutable[Vector[2]], landed: Terminated):
    v += 0.1 * g
    r += 0.1 * v
    landed = r[1] <= 0


@hawk.kernel
def note(r: Vector[2], heights: Mutable[Series[Scalar]], landed: Terminated):
    if step_index() < len(heights):
        heights[step_index()] = r[1]


@hawk.kernel
def count(goal: Index, k: Mutable[Index], done: Terminated):
    assert goal >= 0
    k += 1
    done = k >= goal


@hawk.kernel
def endless(x: Mutable[Scalar], goes: Param):
    while goes:
        x += 1


def bits(result):
    planes = [*result.state.values(), result.finished, result.sample_steps]
    planes = [plane if isinstance(plane, np.ndarray) else plane.get() for plane in planes]
    return [(one.dtype, one.shape, one.tobytes()) for one in planes], repr(result), result.status


@pytest.mark.parametrize("n", [0, 1, 33, 700])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_simulation_is_one_kernel_and_gives_the_hosts_bits(cp, driver, n, dtype):
    v = np.random.default_rng(n).normal(0, 9, size=(2, n)).astype(dtype)
    shared, there = {"g": (0, -10), "r": (0, 2), "max_steps": 20}, cp.asarray(v)
    result = eagle.simulate(fall, v=there, **shared)
    assert driver.counts["kernel"] == 1
    assert bits(result) == bits(eagle.simulate(fall, v=v, **shared))
    assert np.array_equal(there.get(), v)


@pytest.mark.parametrize("inplace", [False, True])
def test_a_list_with_a_series_steps_in_place_or_not(cp, inplace):
    def run(xp):
        v, heights = xp.asarray([[1.0, 2, 3], [-9, 0, 9]]), xp.zeros((6, 3))
        named = {"g": (0, -10), "r": xp.asarray(np.ones((2, 3))), "v": v, "heights": heights}
        result = eagle.simulate([fall, note], **named, max_steps=9, inplace=inplace)
        assert (result.v is v, result.heights is heights) == (inplace, inplace)
        return bits(result)

    assert run(cp) == run(np)


def test_a_fault_names_the_lowest_sample_and_the_next_run_is_clean(cp):
    goals = np.arange(300) % 7
    goals[[290, 131, 200]] = -1
    with pytest.raises(AssertionError, match=r"test_simulate.py:\d+: in sample 1131 of") as raised:
        eagle.simulate(count, cp.asarray(goals), max_steps=9, first_sample=1000)
    assert raised.value.sample == 1131
    assert eagle.simulate(count, cp.asarray(abs(goals)), max_steps=9).steps == 6


def test_progress_is_read_while_the_kernel_runs(cp, driver, monkeypatch):
    seen = []
    monkeypatch.setattr(driving, "SLICE", 0)
    monkeypatch.setattr(calls.Progress, "show", lambda self, done: seen.append(done))
    driver.query_budget = 200
    eagle.simulate(count, cp.asarray(np.arange(3000) % 40), max_steps=99)
    assert seen == sorted(seen) and seen[-1] == 3000
    assert len({done for done in seen if 0 < done < 3000}) > 1


@pytest.mark.parametrize("version", [12020, 13000])
@pytest.mark.parametrize("where", ["steps", "kernel", "node", "loop", "times", "opaque"])
def test_ctrl_c_ends_endless_work_and_it_runs_again(cp, driver, version, where):
    driver.version, driver.query_budget = version, 500
    x, flag, goal = cp.zeros(40), cp.asarray([1]), cp.asarray([2**62, 1])
    bound = eagle.deploy(endless).bind(x, where in ("kernel", "node"))
    body = [bound, *[opaque(int, stream=0)] * (where == "opaque")]
    loop = repeat_while(body, SkipGuard.nonzero(flag), 1 if where == "times" else 2**70)
    graph = Graph().add(loop).build()
    eagle.simulate(count, goal, max_steps=1)
    launch = {
        "steps": lambda: eagle.simulate(count, goal, max_steps=2**70),
        "kernel": bound.launch,
    }.get(where, lambda: graph.launch(2**70))

    def interrupt():
        while driver.counts["kernel"] == before:
            time.sleep(0.001)
        os.kill(os.getpid(), signal.SIGINT)

    before, thread = driver.counts["kernel"], threading.Thread(target=interrupt)
    with pytest.raises(KeyboardInterrupt):
        thread.start()
        launch()
    thread.join()
    # Between the calls that order two streams, it may leave an event on the opaque node's own.
    left = driver.primary[0].unfinished
    assert not [work for work in left if where != "opaque" or work.progress is not MARK]

    flag.set(0)
    bound.rebind(goes=0).launch(), graph.launch()
    assert not x.get().any()  # a sample that is cut short stores nothing
    assert eagle.simulate(count, goal, max_steps=3).sample_steps.get().tolist() == [3, 1]


@pytest.mark.parametrize("calls", range(12))
def test_ctrl_c_at_any_call_of_a_loop_that_the_host_drives_leaves_no_work(cp, driver, calls):
    driver.version = 12020
    x, guard = cp.zeros(40), SkipGuard.nonzero(cp.asarray([1]))
    graph = Graph().add(repeat_while(eagle.deploy(endless).bind(x, False), guard, 2**70)).build()
    before, countdown = driver.counts["kernel"], itertools.count(calls, -1)

    class Interrupting(list):
        def append(self, name):
            if driver.counts["kernel"] > before and next(countdown) == 0:
                signal.raise_signal(signal.SIGINT)

    driver.calls = Interrupting()
    with pytest.raises(KeyboardInterrupt):
        graph.launch()
    assert not driver.primary[0].unfinished


def test_progress_and_ctrl_c_need_no_new_stream(cp, driver, monkeypatch):
    """A driver may make one only once the kernel has ended, and this kernel never does."""

    def interrupt(self, done):
        if driver.counts["kernel"] and not driver.primary[0].error:
            raise KeyboardInterrupt

    monkeypatch.setattr(calls.Progress, "show", interrupt)
    driver.new_stream_waits, driver.query_budget, driver.timeout = True, 500, 5
    with pytest.raises(KeyboardInterrupt):
        eagle.simulate(count, cp.asarray([2**62, 1]), max_steps=2**70)
    assert not driver.primary[0].unfinished and not driver.primary[0].error


def test_a_warm_simulation_asks_little_of_the_driver(cp, driver):
    """It waits for the kernel, and once more for each shared vector that it has to copy."""
    v, driver.query_budget = cp.zeros((2, 3)), 10**9
    for r, waits in [(cp.zeros((2, 3)), 0), ((0, 2), 1)]:
        for _ in range(2):
            driver.calls.clear()
            eagle.simulate(fall, (0, -10), r, v, max_steps=2)
        calls = Counter(driver.calls)
        assert (calls["cuStreamQuery"], calls["cuStreamSynchronize"]) == (1, waits)
        assert calls["cuMemcpyHtoDAsync"] == calls["cuStreamWaitEvent"] == 1 + waits
        assert not calls["cuDriverGetVersion"] + calls["cuStreamCreate"]
        assert not calls["cuOccupancyMaxActiveBlocksPerMultiprocessor"]
        assert (
            calls["cuStreamIsCapturing"] == 4 + 1 + waits
        )  # each result, and each use of a stream


def test_threads_run_at_once_on_two_gpus(cp):
    def run(i):
        with cp.cuda.Device(i % 2):
            return eagle.simulate(count, cp.asarray([i, 3 * i]), max_steps=99).k.get().tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(1, 9))) == [[i, 3 * i] for i in range(1, 9)]
