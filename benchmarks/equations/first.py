"""Our compile and our time a step, each time in a new process with an empty cache.

The compile is the time from the call to its first answer, less that of a warm call.
"""

import json
import os
import subprocess
import sys
import tempfile
import time

from benchmarks.equations import models, peers

_WARM_CALLS = 3


def figures(model, method, tolerance, *sizes):
    """Takes the name of a function of `models`, which gets the `sizes`."""
    command = [sys.executable, "-m", __name__, json.dumps([model, method, tolerance, sizes])]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"HAWK_CACHE_DIR": cache}
        return json.loads(subprocess.check_output(command, env=environment))


def _seconds(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def _figures_here(name, method, tolerance, sizes):
    ours, model = peers.module("eagle"), getattr(models, name)(*sizes)
    run = ours.solver(model, tolerance, method)
    try:
        first = _seconds(run)
    except ours.Unsolved as why:
        return {"unsolved": str(why)}
    warm = min(_seconds(run) for _ in range(_WARM_CALLS))
    steps = int(ours.solution(model, tolerance, method).steps.sum())
    return {"compile_seconds": first - warm, "microseconds_a_step": 1e6 * warm / steps}


if __name__ == "__main__":
    print(json.dumps(_figures_here(*json.loads(sys.argv[1]))))
