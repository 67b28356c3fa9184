"""Work against precision: each solver's time and error over a range of tolerances, on one thread.

`python -m benchmarks.equations.precision` writes the points as JSON and as a chart.
"""

import argparse
import functools
import json
import math
from pathlib import Path

from benchmarks import measure, one_thread
from benchmarks.equations import models, peers

PEERS = "scipy", "numbalsoda", "diffrax", "heyoka"
_TOLERANCES = {
    "pollution": (1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9),
    "ellipses": (1e-6, 1e-8, 1e-10, 1e-12, 1e-13),
}
# SciPy has no ensembles, so it solves only so many. Every tool's error is that of these.
_FEW = 8


def _solvers(model, tools):
    """By its label: each one's function of the tolerance, and how many samples that solves."""
    ours, samples = peers.module(measure.OURS), model.y0.shape[1]
    solvers = {
        f"{measure.OURS} {method}": (functools.partial(ours.solver, model, method=method), samples)
        for method in ours.methods(model)
    }
    for tool in tools:
        if tool == "heyoka" and model.is_stiff:  # Taylor's method is explicit
            continue
        peer, share = peers.module(tool), model.first(_FEW) if tool == "scipy" else model
        solvers[peer.label(model)] = functools.partial(peer.solver, share), share.y0.shape[1]
    return solvers


def _curves(name, tools, rounds):
    """Each solver's points. One that fails at a tolerance has no point there."""
    model, unsolved = getattr(models, name)(), peers.module(measure.OURS).Unsolved
    few, solvers = model.first(_FEW), _solvers(model, tools)
    reference = few.y0 if name == "ellipses" else peers.module("scipy").reference(few)
    curves = {label: [] for label in solvers}
    for tolerance in _TOLERANCES[name]:
        runs, errors = {}, {}
        for label, (solver, _) in solvers.items():
            run = solver(tolerance)
            try:
                answer = run()
            except unsolved as why:
                print(f"{name:9} {label} {why}")
                continue
            if math.isnan(answer.sum()):
                print(f"{name:9} {label} failed at the tolerance {tolerance:.1e}")
                continue
            runs[label], errors[label] = run, model.error(answer, reference)
        for label, milliseconds in measure.fastest(runs, rounds).items():
            each, error = 1e3 * milliseconds / solvers[label][1], errors[label]
            curves[label].append({"tolerance": tolerance, "error": error, "microseconds": each})
            line = f"tolerance {tolerance:.0e}   error {error:.1e}   {each:9.4g} us a sample"
            print(f"{name:9} {label:18} {line}", flush=True)
    return curves


def main():
    parser = argparse.ArgumentParser(
        "python -m benchmarks.equations.precision", description=__doc__
    )
    parser.add_argument("--models", nargs="+", choices=_TOLERANCES, default=[*_TOLERANCES])
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--rounds", type=int, default=3, help="turns that each tool gets")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "results")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds takes a number from 1 up")
    if not all(map(peers.is_installed, ("scipy", "matplotlib"))):
        raise SystemExit("the reference and the chart need SciPy and matplotlib")
    one_thread.hold()

    from benchmarks.equations.chart import draw
    from hawk_host import HostBackend

    tools = [peer for peer in options.peers if peers.is_installed(peer)]
    curves = {name: _curves(name, tools, options.rounds) for name in options.models}
    report = {"machine": HostBackend().details(), "curves": curves}
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "precision.json").write_text(json.dumps(report, indent=2) + "\n")
    draw(report, options.out / "precision.png")
    print(f"Wrote precision.json and precision.png in {options.out}")


if __name__ == "__main__":
    main()
