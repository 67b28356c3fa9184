"""One row on one thread, from empty caches: `python -m benchmarks.alone ROW` prints its JSON.

A tool's compile is the time from its kernel's definition to its first answer, less a warm run.
"""

import argparse
import importlib
import json
import os
import tempfile
import time

from benchmarks import measure, workloads

# Above this much CPU time for each second, a second thread has been at work.
_ONE_THREAD = 1.1


def _hold_to_one_thread():
    """Must precede the tools' imports, as their pools take their sizes once."""
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
    os.environ |= {"JAX_PLATFORMS": "cpu", "PJRT_NPROC": "1", "HAWK_NUM_THREADS": "1"}
    # No flag reaches all of XLA's pools, but no thread can leave this core.
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def _require_one_thread(tool, run):
    start, spent = time.perf_counter(), time.process_time()
    while time.perf_counter() < start + 0.2:
        run()
    cores = (time.process_time() - spent) / (time.perf_counter() - start)
    if cores > _ONE_THREAD:
        raise SystemExit(f"{tool} used {cores:.1f} cores, and cannot be held to one here")


def _figures(row, rounds, width):
    n, peer = workloads.SINGLES[row]
    arguments, runs, answers, firsts = workloads.inputs(row, n, width), {}, {}, {}
    for tool in measure.OURS, peer:
        module = importlib.import_module(f"benchmarks.with_{tool}")
        start = time.perf_counter()
        runs[tool] = getattr(module, row)(**arguments)
        answers[tool] = runs[tool]()
        firsts[tool] = time.perf_counter() - start
        _require_one_thread(tool, runs[tool])
    measure.compare(workloads, row, arguments, answers)
    best = measure.fastest(runs, rounds)
    return {
        "milliseconds": best,
        "ratio": best[peer] / best[measure.OURS],
        "compile_seconds": {tool: firsts[tool] - best[tool] / 1e3 for tool in runs},
    }


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.alone", description=__doc__)
    parser.add_argument("row", choices=workloads.ALONE)
    parser.add_argument("--rounds", type=int, default=3, help="turns that each tool gets")
    parser.add_argument("--width", type=int, default=workloads.POLICY_WIDTH, help="of a layer")
    options = parser.parse_args()
    _hold_to_one_thread()
    with tempfile.TemporaryDirectory() as cache:
        os.environ |= dict.fromkeys(("HAWK_CACHE_DIR", "JAX_COMPILATION_CACHE_DIR"), cache)
        print(json.dumps(_figures(options.row, options.rounds, options.width)))


if __name__ == "__main__":
    main()
