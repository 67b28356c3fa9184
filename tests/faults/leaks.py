"""Launches or compiles many times, and prints what the process has gained, as JSON. Linux only.

python tests/faults/leaks.py launches 100000 [WAY ...]
python tests/faults/leaks.py compiles 1000
"""

import contextlib
import ctypes
import gc
import itertools
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import eagle
import hawk
from hawk import Index, Mutable, Param, Scalar, Terminated


class Heap(ctypes.Structure):
    """glibc's `mallinfo2`."""

    _fields_ = (("words", ctypes.c_size_t * 10),)


def holdings() -> dict[str, int]:
    gc.collect()
    getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()  # it keeps 4,096 strings
    time.sleep(0.05)  # a thread that has answered takes a moment to end
    (mallinfo := ctypes.CDLL(None).mallinfo2).restype = Heap
    heap = mallinfo().words
    maps = [line.split() for line in Path("/proc/self/maps").read_text().splitlines()]
    code = [row[0].split("-") for row in maps if "x" in row[1] and len(row) == 5]
    resident, of_files = map(int, Path("/proc/self/statm").read_text().split()[1:3])
    return {
        "objects": sys.getallocatedblocks(),
        "heap": heap[4] + heap[7],
        "resident": (resident - of_files) * os.sysconf("SC_PAGESIZE"),
        "code": sum(int(end, 16) - int(start, 16) for start, end in code),
        "mappings": len(maps),
        "threads": len(os.listdir("/proc/self/task")),
        "files": len(os.listdir("/proc/self/fd")),
    }


def gain(work: Callable[[], object], times: int, warm_up: int) -> dict[str, int]:
    def after(count: int) -> dict[str, int]:
        for _ in range(count - 1):
            work()
        gc.collect()
        work()  # a load frees the code of the kernels that have been collected
        return holdings()

    before = after(warm_up)
    return {name: count - before[name] for name, count in after(times).items()}


@hawk.kernel
def scale(x: Scalar, a: Param, y: Mutable[Scalar]):
    y = a * x


@hawk.kernel
def halve(x: Mutable[Scalar], done: Terminated):
    x *= 0.5
    done = x < 1


@hawk.kernel
def climb(goal: Index, k: Mutable[Index]):
    assert goal > 0
    k = 1
    while k < goal:
        k += k // 2 + 1


def decay(t, y):
    return -y


def ways() -> dict[str, Callable[[], object]]:
    x, y, total = np.arange(16.0), np.zeros(16), np.zeros(1)
    # A million short samples would get their kernel a second entry, which is no leak.
    few, goals = x[-4:], np.full(100, 2**40)
    plan, sizes = eagle.deploy(scale), itertools.cycle(range(1, 17))
    bound, on_workers = plan.bind(x, 2.0, y), eagle.deploy(climb).bind(goals, goals.copy())
    graph = eagle.Graph().add(bound).add(eagle.nodes.reduce(y, total))
    mixed = eagle.Graph().add(on_workers).add(int)
    # A short launch starts the rest of the team only when it happens to be slow, so start it now.
    climb(np.full(10_000, 2**40))

    def fault() -> None:
        with contextlib.suppress(hawk.Fault):
            climb([0])

    def reverse() -> None:
        eagle.diff.reverse(eagle.simulate(halve, few, max_steps=9, record=True).record, {"x": few})

    return {
        "call": lambda: scale(x, 2.0),
        "run": lambda: plan.run(x[: next(sizes)], 2.0),
        "bind": lambda: plan.bind(x, 2.0, y).launch(),
        "launch": bound.launch,
        "workers": on_workers.launch,
        "rebind": lambda: (bound.rebind(a=next(sizes)), graph.launch()),
        "graph": graph.launch,
        "opaque": mixed.launch,
        "node": eagle.nodes.scan(x, y).launch,
        "simulate": lambda: eagle.simulate(halve, few, max_steps=9),
        "fault": fault,
        "reverse": reverse,
        "solve": lambda: eagle.ode.solve(decay, (0, 1), [1.0]),
    }


def compile_another(numbers=itertools.count(1000)) -> None:  # noqa: B008
    i = next(numbers)
    kernel = hawk.kernel(f"def f{i}(x: Scalar, a{i}: Param): return (lambda v: v + {i})(a{i} * x)")
    assert kernel([1.0], 2.0)[0] == 2 + i


if __name__ == "__main__":
    what, times, *chosen = sys.argv[1:]
    works = {"compile": compile_another} if what == "compiles" else ways()
    # Python's table of names grows in large steps, so it takes its next one now.
    names = [sys.intern(f"name{i}") for i in range(30_000)]
    # The warm-up goes past the size of every bounded cache.
    print(json.dumps({name: gain(works[name], int(times), 70) for name in chosen or works}))
