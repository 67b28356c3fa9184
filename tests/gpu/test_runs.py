"""How a run ends on a GPU, other than well: Ctrl-C, exhausted memory, a bad address, a fork."""

import _thread
import threading

import cupy as cp
import numpy as np
import pytest

import eagle
import hawk
from eagle import Graph, SkipGuard, repeat_while
from eagle.plans import calls
from hawk import Index, Mutable, Param, Scalar, Terminated


@hawk.kernel
def count(goal: Index, k: Mutable[Index], done: Terminated):
    k += 1
    done = k >= goal


@hawk.kernel
def spin(x: Mutable[Scalar], turns: Param):
    while x < turns:
        x += 1


@pytest.mark.parametrize("n", [2, 1_000_000])
@pytest.mark.parametrize("where", ["steps", "kernel", "node", "loop", "times"])
def test_ctrl_c_ends_endless_work_and_it_runs_again(loops, where, n):
    x, flag, goal = cp.zeros(n), cp.asarray([1]), cp.full(n, 2**62)
    bound = eagle.deploy(spin).bind(x, 1e300 if where in ("kernel", "node") else 0)
    loop = repeat_while(bound, SkipGuard.nonzero(flag), 1 if where == "times" else 2**70)
    graph = Graph().add(loop).build()
    eagle.simulate(count, goal, max_steps=1)
    launch = {
        "steps": lambda: eagle.simulate(count, goal, max_steps=2**70, progress=False),
        "kernel": bound.launch,
    }.get(where, lambda: graph.launch(2**70))

    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, _thread.interrupt_main).start()
        launch()
    cp.cuda.Device().synchronize()
    assert not x.any()  # a sample that is cut short stores nothing
    assert (bound.rebind(turns=2).launch() == 2).all()
    assert (eagle.simulate(count, goal, max_steps=3).sample_steps == 3).all()


def test_progress_is_read_while_the_kernel_runs(monkeypatch):
    def show(self, done):
        seen.append(done)
        if done:
            raise KeyboardInterrupt

    seen, goal = [], cp.ones(1_000_000, np.int64)
    goal[-1] = 2**62
    monkeypatch.setattr(calls.Progress, "show", show)
    with pytest.raises(KeyboardInterrupt):
        eagle.simulate(count, goal, max_steps=2**70)
    assert 0 < seen[-1] < len(goal)


def test_a_result_too_large_for_the_gpu_is_a_memory_error_and_passes():
    total = cp.cuda.Device().mem_info[1]
    with pytest.raises(MemoryError):
        eagle.simulate(count, cp.broadcast_to(cp.asarray([1]), (total,)), max_steps=1)
    assert eagle.simulate(count, cp.asarray([2]), max_steps=9).steps == 2


FAILING = """
import multiprocessing, sys
from types import SimpleNamespace
import cupy as cp, hawk

double = hawk.kernel("def double(x: Scalar): return 2 * x")

def attempt(x):
    try:
        double(x)
    except hawk.HawkError as error:
        print(error, flush=True)

x = cp.ones(4)
double(x)
if sys.argv[1] == "fork":
    child = multiprocessing.get_context("fork").Process(target=attempt, args=[x])
    child.start(), child.join()
    print(double(x))
else:
    astray = x.__cuda_array_interface__ | {"strides": (2**44,)}
    attempt(SimpleNamespace(__cuda_array_interface__=astray))
    attempt(x)
"""


def test_a_bad_address_says_to_restart_and_goes_on_saying_so(run_script):
    first, second = run_script(FAILING, "address").splitlines()
    assert "ILLEGAL_ADDRESS" in first and "restart" in first and "restart" in second


def test_a_forked_child_is_told_to_spawn_and_harms_no_parent(run_script):
    child, parent = run_script(FAILING, "fork").splitlines()
    assert "'spawn'" in child and parent == "[2. 2. 2. 2.]"
