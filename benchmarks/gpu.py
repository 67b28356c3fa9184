"""On a GPU: the whole conformance suite, and then the rows spread and uniform beside the peers."""

import argparse
import faulthandler
import importlib
import importlib.util
import json
import sys
import time
from pathlib import Path

import numpy as np

import eagle
from benchmarks import with_eagle, workloads
from benchmarks.measure import OURS
from hawk import HawkError
from hawk.backend import discovery
from hawk.testing.judging import report

ROWS = ("spread", "uniform")
#: Each peer's module, and the extra that brings it, less CUDA's version.
PEERS = {"cupy": "cuda", "numba_cuda": "bench-cuda"}
# A kernel that hangs would otherwise never give the terminal back.
_DEADLINE = 470
_SECONDS_PER_TURN = 0.3


def _options(arguments):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--samples", type=int, default=1_000_000)
    parser.add_argument("--peers", nargs="*", choices=PEERS, help="default: those installed")
    parser.add_argument("--rounds", type=int, default=5, help="turns that each tool gets at a row")
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name("results"))
    options = parser.parse_args(arguments)
    if min(options.rounds, options.samples) < 1:
        parser.error("--rounds and --samples take numbers from 1 up")
    return options


def _absence(module):
    if module in sys.modules or importlib.util.find_spec(module):
        return None
    extra = PEERS[module]
    return f'{module} is missing: pip install -e ".[{extra}13]", or {extra}12 for CUDA 12'


def _fetched(answer):
    return [array.get() for array in answer]


def _checked_runs(row, n, peers):
    """Each tool's function that runs the row and waits, once it has given the right answer."""
    import cupy

    near = workloads.inputs(row, n)
    far = {name: cupy.asarray(array) for name, array in near.items()}
    runs = {OURS: getattr(with_eagle, row)(**far)}
    ours, hosts = _fetched(runs[OURS]()), getattr(with_eagle, row)(**near)()
    if any(a.tobytes() != b.tobytes() for a, b in zip(ours, hosts, strict=True)):
        raise SystemExit(f"{row}: the GPU's answer does not have the host's bits")
    for peer in peers:
        runs[peer] = getattr(importlib.import_module(f"benchmarks.with_{peer}"), row)(**far)
        if problem := workloads.disagreement(row, near, ours, _fetched(runs[peer]())):
            raise SystemExit(f"{row}: {OURS} and {peer} disagree: {problem}")
    return runs


def measure(row, n, peers, rounds):
    """The best time of a whole call, by the host's clock. The tools take turns."""
    runs = _checked_runs(row, n, peers)
    best = dict.fromkeys(runs, np.inf)
    for _ in range(rounds):
        for tool, run in runs.items():
            end = time.perf_counter() + _SECONDS_PER_TURN
            while (start := time.perf_counter()) < end:
                run()
                best[tool] = min(best[tool], 1e3 * (time.perf_counter() - start))
    ratios = {peer: best[peer] / best[OURS] for peer in peers}
    others = "".join(f"   {p} {best[p]:9.4g} ms ({ratio:5.2f}x)" for p, ratio in ratios.items())
    print(f"{row:8} n = {n:<9,} {OURS} {best[OURS]:9.4g} ms{others}", flush=True)
    return {"row": row, "samples": n, "milliseconds": best, "ratios": ratios}


def main(arguments=None):
    options = _options(arguments)
    try:
        backend = discovery.usable(discovery.named("cuda"))
    except HawkError as error:
        raise SystemExit(str(error)) from None
    for problem in filter(None, map(_absence, ["cupy", *(options.peers or ())])):
        raise SystemExit(problem)
    peers = options.peers
    if peers is None:
        peers = [peer for peer in PEERS if not _absence(peer)]
        print(*(f"Left out, since {_absence(p)}\n" for p in PEERS if p not in peers), end="")

    machine = dict(backend.details())
    print(*(f"{name}: {value}" for name, value in machine.items()), "", sep="\n")
    conforms = report(eagle.testing.cases(), backend)
    rows = [measure(row, options.samples, peers, options.rounds) for row in ROWS]
    options.out.mkdir(parents=True, exist_ok=True)
    results = {"machine": machine, "conforms": conforms, "rows": rows}
    (options.out / "gpu.json").write_text(json.dumps(results, indent=2) + "\n")
    print(f"Wrote gpu.json in {options.out}")
    return 0 if conforms else 1


if __name__ == "__main__":
    faulthandler.dump_traceback_later(_DEADLINE, exit=True)
    raise SystemExit(main())
