"""The host touches no memory but its planes, and `simulate` allocates little but its results."""

import os
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import eagle
import hawk
from hawk import Bool, Mutable, Param, Scalar, Terminated, Vector

TESTS = Path(__file__).parents[1]
posix = pytest.mark.skipif(os.name != "posix", reason="guard pages need mprotect")


def fenced_trials(module, vectors, cpu="native"):
    plainest = {"HAWK_HOST_CPU": cpu} if cpu == "generic" else {}
    done = subprocess.run(
        [sys.executable, "-m", module, cpu],
        cwd=TESTS,
        env={**os.environ, "HAWK_HOST_VECTORS": vectors} | plainest,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return int(done.stdout.split()[0])


@posix
@pytest.mark.parametrize(
    "vectors",
    ["", "2x3", *(pytest.param(v, marks=pytest.mark.slow) for v in ("1x1", "4x2", "8x4", "16x4"))],
)
def test_any_layout_and_length_is_right_and_stays_in_bounds(vectors):
    assert fenced_trials("host.fenced_runs", vectors) > 1000


@posix
@pytest.mark.parametrize("vectors", ["", "2x3"])
def test_no_index_leads_outside_a_table_or_a_series(vectors):
    assert fenced_trials("host.fenced_tables", vectors) > 300


@posix
@pytest.mark.parametrize("cpu", ["native", "avx2", "generic"])
@pytest.mark.parametrize(
    "vectors", ["", *(pytest.param(v, marks=pytest.mark.slow) for v in ("1x1", "2x3", "16x4"))]
)
def test_a_series_in_any_layout_is_right_and_stays_in_bounds(vectors, cpu):
    assert fenced_trials("host.fenced_series", vectors, cpu) > 1000


@posix
@pytest.mark.parametrize(("at_end", "offset"), [(True, 24), (False, -1)])
def test_the_guard_pages_do_catch_a_stray_byte(at_end, offset, tmp_path):
    source = (
        "import ctypes, resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "from host.fenced_runs import *\n"
        f"plane = Fenced(np.zeros(3), 'plain', {at_end}, True).array\n"
        f"ctypes.string_at(plane.ctypes.data + {offset}, 1)"
    )
    done = subprocess.run(
        [sys.executable, "-c", source], cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(TESTS)}
    )
    assert -done.returncode in (signal.SIGSEGV, signal.SIGBUS)


@pytest.mark.parametrize("target", ["host", "numpy"])
def test_any_nonzero_byte_of_a_bool_plane_is_true(target):
    @hawk.kernel
    def flags(b: Bool, done: Terminated):
        return 10 + b, not b

    bytes_ = np.array([0, 1, 2, 255, 0, 0], np.uint8).view(bool)
    numbers, negated = eagle.deploy(flags, targets=(target,)).run(bytes_, np.roll(bytes_, 3))
    assert (numbers.tolist(), negated.tolist()) == ([0, 11, 11, 11, 0, 0], [False] * 6)


@hawk.kernel
def drift(rate: Scalar, wind: Vector[3], dt: Param, r: Mutable[Vector[3]], done: Terminated):
    r += dt * rate * wind
    done = r[0] >= 3


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("start", ["number", "strided", "inplace"])
def test_simulate_allocates_its_results_and_little_else(start, dtype):
    n = 1_000_000
    r = 0 if start == "number" else np.zeros((n, 3), dtype).T
    arguments = {"rate": np.ones(n, dtype)[::-1], "wind": (1, 0, 0), "dt": 1, "r": r}
    hawk.set_num_threads(2)  # each thread has buffers of its own
    eagle.simulate(drift, max_steps=0, inplace=start == "inplace", **arguments)
    tracemalloc.start()
    try:
        result = eagle.simulate(drift, max_steps=9, inplace=start == "inplace", **arguments)
        assert (result.steps, result.status) == (3, "finished")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        hawk.set_num_threads(None)
    results = result.finished.nbytes + result.sample_steps.nbytes
    results += 0 if start == "inplace" else result.r.nbytes
    assert results <= peak < results + n // 2  # not even one more plane of bools
