"""The team of threads, and the state of the thread that calls into native code."""

import ctypes
import ctypes.util
import platform
import sys
import threading

import numpy as np
import pytest

import hawk
from hawk import Index, Mutable, Scalar
from hawk_host.runtime import team


@hawk.kernel
def count_up(x: Mutable[Scalar], count: Index):
    for _ in range(count):
        x += 1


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


IDLE = """
    import os, re, sys, time
    import numpy as np
    import hawk
    from hawk_host.runtime import team

    def threads():
        return set(os.listdir("/proc/self/task"))

    def activity(thread):
        "Its state, and how many times it has given up a core."
        status = open(f"/proc/self/task/{thread}/status").read()
        return re.search(r"State:\\s+(.)", status)[1], re.findall(r"ctxt_switches:.*", status)

    others = threads()
    hawk.kernel(sys.argv[1])(np.full(1_000_000, 3.0))
    print(len(team._idle), any(worker.mailbox.spins for worker in team._idle))
    before = None
    for _ in range(300):  # against a hang
        time.sleep(0.2)
        now = [activity(thread) for thread in sorted(threads() - others)]
        if now == before and {state for state, _ in now} == {"S"}:
            print(len(now), "at rest")
            break
        before = now
"""


@pytest.mark.skipif(sys.platform != "linux", reason="watches threads in /proc")
@pytest.mark.parametrize(
    ("body", "workers", "spins"), [("x += 1", 3, True), ("while x < 9: x += 1", 4, False)]
)
def test_an_idle_team_sleeps_and_never_wakes(run_script, body, workers, spins):
    """A thread that spins is never asleep, however busy the machine, and one that polls wakes."""
    output = run_script(IDLE, f"def f(x: Mutable[Scalar]):\n    {body}", HAWK_NUM_THREADS="4")
    assert output.splitlines() == [f"{workers} {spins}", f"{workers} at rest"]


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
