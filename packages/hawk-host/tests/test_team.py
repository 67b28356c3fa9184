"""The team of threads, and the state of the thread that calls into native code."""

import ctypes
import ctypes.util
import platform
import threading
import time

import numpy as np
import pytest

import hawk
from hawk import Index, Mutable, Scalar
from hawk_host import team


@hawk.kernel
def count_up(x: Mutable[Scalar], count: Index):
    for _ in range(count):
        x += 1


@pytest.fixture(autouse=True)
def default_threads():
    yield
    hawk.set_num_threads(None)


def launch():
    count = np.arange(2000)
    assert np.array_equal(count_up(count=count), count)


def test_the_same_workers_serve_launch_after_launch():
    hawk.set_num_threads(3)
    launch()
    first = set(team._living)
    for _ in range(20):
        launch()
    assert team._living == first
    assert len(first) == 3


def test_workers_beyond_the_teams_size_end():
    hawk.set_num_threads(2)
    callers = [threading.Thread(target=lambda: [launch() for _ in range(10)]) for _ in range(6)]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    launch()
    assert len(team._living) == 2


def test_an_idle_team_uses_no_cpu():
    hawk.set_num_threads(4)
    launch()
    time.sleep(0.2)  # lets the threads of other libraries stop spinning
    before = time.process_time()
    time.sleep(0.3)
    assert time.process_time() - before < 0.05


def test_small_bounded_work_stays_on_the_calling_thread(monkeypatch):
    monkeypatch.setattr(team, "borrow", lambda *_: pytest.fail("it woke a worker"))
    double = hawk.kernel("def double(x: Scalar): return 2 * x")
    assert double(np.ones(256)).sum() == 512


def test_a_launch_rounds_to_nearest_and_restores_the_callers_mode():
    libm = ctypes.CDLL(ctypes.util.find_library("m") or "ucrtbase")
    upward = {"Windows": 0x200}.get(platform.system(), 0x800)
    upward = 0x400000 if platform.machine().lower() in ("aarch64", "arm64") else upward
    add = hawk.kernel("def add(a: Scalar, b: Scalar): return a + b")
    ones, tiny = np.ones(3), np.full(3, 1e-30)
    add(ones, tiny)
    assert libm.fesetround(upward) == 0
    try:
        ours, numpys = add(ones, tiny), ones + tiny
    finally:
        libm.fesetround(0)
    assert ours.tolist() == [1, 1, 1]
    assert numpys[0] > 1
