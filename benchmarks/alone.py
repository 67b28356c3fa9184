"""One row on one thread, from empty caches: `python -m benchmarks.alone ROW` prints its JSON.

A tool's compile is the time from its kernel's definition to its first answer, less a warm run.
"""

import argparse
import importlib
import json
import os
import tempfile
import time

from benchmarks import measure, one_thread, workloads


def _figures(row, rounds, width):
    n, peer = workloads.SINGLES[row]
    arguments, runs, answers, firsts = workloads.inputs(row, n, width), {}, {}, {}
    for tool in measure.OURS, peer:
        module = importlib.import_module(f"benchmarks.with_{tool}")
        start = time.perf_counter()
        runs[tool] = getattr(module, row)(**arguments)
        answers[tool] = runs[tool]()
        firsts[tool] = time.perf_counter() - start
        one_thread.require(tool, runs[tool])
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
    one_thread.hold()
    with tempfile.TemporaryDirectory() as cache:
        os.environ |= dict.fromkeys(("HAWK_CACHE_DIR", "JAX_COMPILATION_CACHE_DIR"), cache)
        print(json.dumps(_figures(options.row, options.rounds, options.width)))


if __name__ == "__main__":
    main()
