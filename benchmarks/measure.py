"""Times each row for every tool in turn, and checks that all got the same answer."""

import compileall
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import workloads
from benchmarks.awkward import workloads as awkward

OURS = "eagle"
ENSEMBLE_PEERS = ("numba", "drjit")
PEERS = (*ENSEMBLE_PEERS, "scipy", "jax", "diffrax", "numbalsoda", "heyoka")
_PLUGINS = "hawk_cuda", "eagle_interop"
# Some thread pools spin for a while after their work, and would steal from the next tool.
_PAUSE = 0.05
_SECONDS_PER_TURN = 0.3


def compare(suite, row, arguments, answers):
    for peer in answers.keys() - {OURS}:
        if problem := suite.disagreement(row, arguments, answers[OURS], answers[peer]):
            raise SystemExit(f"{row}: {OURS} and {peer} disagree: {problem}")


def warm(row, n, peers, rounds):
    """Each tool's best milliseconds, compiled and warm; the steps of all samples; the errors."""
    suite = awkward if row in awkward.ROWS else workloads
    arguments = suite.inputs(row, n)
    modules = {
        tool: importlib.import_module(f".with_{tool}", suite.__package__) for tool in (OURS, *peers)
    }
    runs = {}
    for tool, module in modules.items():
        # A peer may be written in a second way, which its row's function gives by a name.
        made = getattr(module, row)(**arguments)
        ways = made if isinstance(made, dict) else {"": made}
        runs |= {f"{tool} {way}".strip(): run for way, run in ways.items()}
    answers = {tool: run() for tool, run in runs.items()}
    compare(suite, row, arguments, answers)
    # A run of microseconds is timed in batches, so that the clock's own cost does not count.
    best = fastest(runs, rounds, batch={"replay": 200, "few": 20}.get(row, 1))
    return best, workloads.steps_of(row, answers[OURS]), workloads.errors(row, arguments, answers)


def alone(row, rounds, module="benchmarks.alone"):
    """The figures of a module whose process is held to one thread."""
    command = [sys.executable, "-m", module, row, f"--rounds={rounds}"]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise SystemExit(f"{row} failed")
    return json.loads(done.stdout)


def fastest(runs, rounds, batch=1):
    """The best milliseconds of each. They take turns, so that a noisy spell hits them all."""
    best = dict.fromkeys(runs, np.inf)
    for _ in range(rounds):
        for tool, run in runs.items():
            time.sleep(_PAUSE)
            end = time.perf_counter() + _SECONDS_PER_TURN
            while (start := time.perf_counter()) < end:
                for _ in range(batch):
                    run()
                best[tool] = min(best[tool], 1e3 * (time.perf_counter() - start) / batch)
    return best


def cold(peers, rounds):
    """Each tool's best milliseconds in a new process with empty caches."""
    # pip compiles an installed package to bytecode. An editable one may never have been.
    for package in ("hawk", "hawk_host", "eagle", "benchmarks", *_PLUGINS):
        compileall.compile_dir(importlib.import_module(package).__path__[0], quiet=2)
    best, answers = dict.fromkeys((OURS, *peers), np.inf), {}
    for _ in range(rounds):
        for tool in best:
            with tempfile.TemporaryDirectory() as folder:
                # Dr.Jit keeps its cache under the home directory.
                empty = dict.fromkeys(("HOME", "HAWK_CACHE_DIR", "NUMBA_CACHE_DIR"), folder)
                answer = Path(folder, "answer.npz")
                command = [sys.executable, "-m", "benchmarks.cold", tool, answer]
                output = subprocess.check_output(command, env=os.environ | empty, text=True)
                best[tool] = min(best[tool], float(output))
                with np.load(answer) as saved:
                    answers[tool] = saved["state"], saved["steps"]
    compare(workloads, "cold", {}, answers)
    return best, int(answers[OURS][1].sum())
