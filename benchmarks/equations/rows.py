"""The rows: our fastest method at a peer's error, and how a banded system's costs grow."""

import math
import sys
import time
from typing import NamedTuple

from benchmarks import measure, one_thread
from benchmarks.equations import first, models, peers


class Row(NamedTuple):
    """The peer and its tolerance, the ratio that we aim at, and the seconds for our compile."""

    peer: str
    tolerance: float
    goal: float
    compile_limit: float = math.inf


#: Each is named for its function in `models`.
ROWS = {
    "pollution": Row("numbalsoda", 1e-6, 8, 2),
    "brusselator": Row("numbalsoda", 1e-6, 15, 5),
    "planets": Row("heyoka", 1e-12, 1.2, 2),
    "transition": Row("heyoka", 1e-12, 1.2),
}
BANDED, BANDED_STATES = "banded", (100, 1000)
_BANDED_TOLERANCE = 1e-6
# Our error may be this many times the peer's.
_EQUAL = 2
# Our tolerances go down from a thousand times the peer's, by so many to a decade. The last
# stretch is then halved so many times.
_RUNGS, _HALVINGS, _TIGHTEST = 4, 2, 1e-16


def _say(row, text):
    """The standard output is for the JSON."""
    print(f"{row:9} {text}", file=sys.stderr, flush=True)


def _loosest(model, method, reference, most, start):
    """The loosest tolerance from `start` down whose error is at `most` that, and its error."""
    ours, least = peers.module(measure.OURS), math.inf

    def tried(rung):
        tolerance = start * 10 ** (-rung / _RUNGS)
        error = model.error(ours.solver(model, tolerance, method)(), reference)
        return {"tolerance": tolerance, "error": error}

    for rung in range(round(_RUNGS * math.log10(start / _TIGHTEST)) + 1):
        if (error := tried(rung)["error"]) <= most:
            for halving in range(1, _HALVINGS + 1):
                looser = rung - 0.5**halving
                rung = looser if tried(looser)["error"] <= most else rung
            return tried(rung)
        least = min(least, error)
    raise ours.Unsolved(f"never reached the error {most:.1e}; its least is {least:.1e}")


def at_equal_error(name, rounds, methods=None):
    """The figures of a row. They have no "ratio" if none of our methods reaches the error."""
    row, model = ROWS[name], getattr(models, name)()
    ours, peer = peers.module(measure.OURS), peers.module(row.peer)
    start = time.perf_counter()
    runs = {row.peer: peer.solver(model, row.tolerance)}
    answer, peers_first = runs[row.peer](), time.perf_counter() - start
    reference = peer.reference(model)
    peers_error = model.error(answer, reference)
    if not math.isfinite(peers_error):
        raise SystemExit(f"{name}: {row.peer} failed for some sample")

    found, unsolved = {}, {}
    for method in methods or ours.methods(model):
        try:
            found[method] = _loosest(
                model, method, reference, _EQUAL * peers_error, 1000 * row.tolerance
            )
        except ours.Unsolved as why:
            unsolved[method] = str(why)
            _say(name, f"{method} {why}")
        else:
            runs[method] = ours.solver(model, found[method]["tolerance"], method)
    for tool, run in runs.items():
        one_thread.require(tool, run)
    best = measure.fastest(runs, rounds)

    _say(name, _line(row.peer, row.tolerance, peers_error, best[row.peer]))
    for method, rung in found.items():
        line = _line(method, rung["tolerance"], rung["error"], best[method])
        _say(name, f"{line} ({best[row.peer] / best[method]:.2f}x)")
    figures = {
        "samples": model.y0.shape[1],
        "methods": {method: found[method] | {"milliseconds": best[method]} for method in found},
        "unsolved": unsolved,
    }
    if not found:
        return figures

    method = min(found, key=best.get)
    compiles = {
        measure.OURS: first.figures(name, method, found[method]["tolerance"])["compile_seconds"],
        row.peer: peers_first - best[row.peer] / 1e3,
    }
    _say(name, f"compile: {method} {compiles[measure.OURS]:.3g} s, peer {compiles[row.peer]:.3g} s")
    return figures | {
        "method": method,
        "milliseconds": {measure.OURS: best[method], row.peer: best[row.peer]},
        "errors": {measure.OURS: found[method]["error"], row.peer: peers_error},
        "ratio": best[row.peer] / best[method],
        "compile_seconds": compiles,
    }


def _line(tool, tolerance, error, milliseconds):
    return f"{tool:10} tolerance {tolerance:.1e}   error {error:.1e}   {milliseconds:9.5g} ms"


def banded(states=BANDED_STATES, methods=None):
    """Each method's figures for the brusselator, by its number of states."""
    figures = {}
    for method in methods or peers.module(measure.OURS).methods(models.brusselator()):
        figures[method] = {}
        for size in states:
            found = first.figures("brusselator", method, _BANDED_TOLERANCE, size)
            figures[method][size] = found
            text = found.get("unsolved") or (
                f"compile {found['compile_seconds']:.3g} s, "
                f"{found['microseconds_a_step']:.3g} us a step"
            )
            _say(BANDED, f"{method}, {size:,} states: {text}")
    return figures
