"""Runs the rows, prints their ratios, and writes them as JSON and as a chart."""

import argparse
import glob
import importlib.util
import json
import os
import platform
from importlib import metadata
from pathlib import Path

import hawk
from benchmarks import cold, derivatives, draws, growth, measure, peak, solves, special, workloads
from benchmarks.awkward import workloads as awkward
from benchmarks.equations import peers as solver_peers
from benchmarks.equations import rows as equations
from hawk_host import HostBackend


def _options():
    rows = (*workloads.ENSEMBLES, *workloads.SINGLES, "cold", *awkward.ROWS)
    rows += (*derivatives.ROWS, *solves.ROWS, *equations.ROWS, equations.BANDED, *growth.FIGURES)
    rows += (*special.ROWS, *draws.ROWS)
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=rows, default=rows)
    parser.add_argument("--samples", nargs="+", type=int, default=[1_000, 100_000, 1_000_000])
    parser.add_argument("--peers", nargs="+", choices=measure.PEERS, default=measure.PEERS)
    parser.add_argument("--rounds", type=int, default=3, help="turns that each tool gets at a row")
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name("results"))
    options = parser.parse_args()
    if min(options.rounds, *options.samples) < 1:
        parser.error("--rounds and --samples take numbers from 1 up")
    return options


def _require(peers):
    for module in (*peers, "matplotlib", "scipy"):
        if importlib.util.find_spec(module) is None:
            raise SystemExit(f'{module} is missing: pip install -e ".[bench]"')
    if "drjit" in peers and platform.system() == "Linux" and "DRJIT_LIBLLVM_PATH" not in os.environ:
        # Left to itself Dr.Jit may find LLVM 14 or 15, on which it aborts.
        found = glob.glob("/usr/lib/*/libLLVM-19.so")
        if not found:
            raise SystemExit(
                "Dr.Jit needs LLVM 19: apt-get install libllvm19, or set DRJIT_LIBLLVM_PATH, "
                "or leave it out with --peers numba scipy"
            )
        os.environ["DRJIT_LIBLLVM_PATH"] = found[0]


def _entry(row, samples, milliseconds, steps, errors=None, goal=1):
    ours = milliseconds[measure.OURS]
    ratios = {tool: time / ours for tool, time in milliseconds.items() if tool != measure.OURS}
    goal, least = workloads.GOALS.get(row, goal), min(ratios.values())
    judged = ratios.get(workloads.GOAL_PEERS.get(row), least)
    # A time counts only beside an error that is no larger than the peer's.
    is_accurate = not errors or errors[measure.OURS] <= min(errors.values())
    peers = "".join(f"   {p} {milliseconds[p]:9.5g} ms ({r:5.2f}x)" for p, r in ratios.items())
    print(f"{row:9} n = {samples:<9,} eagle {ours:9.5g} ms{peers}", flush=True)
    if errors:
        print(f"{'':9} largest error  ", *(f"{t} {e:9.1e}   " for t, e in errors.items()))
    return {
        "row": row,
        "samples": samples,
        "steps": steps,
        "milliseconds": milliseconds,
        "ratios": ratios,
        "ratio_to_fastest_peer": least,
        "ratio": judged,
        "goal": goal,
        "met": judged >= goal and is_accurate,
        **({"errors": errors} if errors else {}),
    }


def _entry_alone(row, samples, rounds):
    figures, limit = measure.alone(row, rounds), workloads.ALONE[row]
    entry, seconds = _entry(row, samples, figures["milliseconds"], 0), figures["compile_seconds"]
    print(f"{'':9} one thread; compile", *(f"  {tool} {s:.3g} s" for tool, s in seconds.items()))
    is_met = entry["met"] and seconds[measure.OURS] <= limit
    return entry | {"threads": 1, "compile_seconds": seconds, "compile_limit": limit, "met": is_met}


def _entry_solve(row, rounds):
    (samples, goal), milliseconds = solves.ROWS[row], solves.milliseconds(row, rounds)
    entry = _entry(row, samples, milliseconds, 0, goal=goal)
    print(f"{'':9} one thread; a solve of ours takes {1e3 * milliseconds[measure.OURS]:,.0f} us")
    return entry | {"threads": 1}


def _entries_at_equal_error(row, rounds):
    """There is none if no method of ours reaches the peer's error. The row has then said why."""
    figures, given = measure.alone(row, rounds, "benchmarks.equations"), equations.ROWS[row]
    if "ratio" not in figures:
        return []
    entry = _entry(row, figures["samples"], figures["milliseconds"], 0, goal=given.goal)
    is_in_time = figures["compile_seconds"][measure.OURS] <= given.compile_limit
    return [figures | entry | {"threads": 1, "met": entry["met"] and is_in_time}]


def main():
    options = _options()
    # These two are harder to install than the rest, so the run goes on without them.
    options.peers = [
        peer
        for peer in options.peers
        if peer not in ("numbalsoda", "heyoka") or solver_peers.is_installed(peer)
    ]
    _require(options.peers)
    machine = {**HostBackend().details(), "threads": hawk.get_num_threads()}
    versions = {name: metadata.version(name) for name in ("numpy", *options.peers)}
    versions |= {"python": platform.python_version(), "eagle": hawk.__version__}
    print(*(f"{name}: {value}" for name, value in (machine | versions).items()), sep="\n")

    peers = [peer for peer in options.peers if peer in measure.ENSEMBLE_PEERS]
    rows = [
        _entry(row, n, *measure.warm(row, n, peers, options.rounds))
        for n in options.samples
        for row in options.rows
        if row in workloads.ENSEMBLES and peers
    ]
    for row, (n, peer) in workloads.SINGLES.items():
        if row not in options.rows or peer not in options.peers:
            continue
        if row in workloads.ALONE:
            rows.append(_entry_alone(row, n, options.rounds))
        else:
            rows.append(_entry(row, n, *measure.warm(row, n, [peer], options.rounds)))
    if "cold" in options.rows and peers:
        rows.append(_entry("cold", cold.SAMPLES, *measure.cold(peers, options.rounds)))
    for row, n in awkward.ROWS.items():
        if row in options.rows and peers:
            rows.append(_entry(row, n, *measure.warm(row, n, peers, options.rounds)))
    for row, (n, goal) in derivatives.ROWS.items():
        if row in options.rows:
            rows.append(_entry(row, n, derivatives.milliseconds(row, options.rounds), 0, goal=goal))
    rows += [_entry_solve(row, options.rounds) for row in solves.ROWS if row in options.rows]
    for module in (special, draws):
        for row, (n, goal) in module.ROWS.items():
            if row in options.rows:
                entry = _entry(row, n, module.milliseconds(row, options.rounds), 0, goal=goal)
                rows.append(entry | {"threads": 1})
    figures, chosen = {}, [row for row in equations.ROWS if row in options.rows]
    chosen = [row for row in chosen if equations.ROWS[row].peer in options.peers]
    for row in chosen:
        rows += _entries_at_equal_error(row, options.rounds)
    if equations.BANDED in options.rows:
        banded = measure.alone(equations.BANDED, options.rounds, "benchmarks.equations")
        figures[equations.BANDED] = banded
    for name, figure in growth.FIGURES.items():
        if name in options.rows:
            figures[name] = figure(options.rounds)
            print(f"{name:9}", json.dumps(figures[name]), flush=True)
    if not rows and not figures and not chosen:
        raise SystemExit("none of these rows has one of these peers; leave --peers out")

    for row in rows:
        if row["row"] == "uniform" and row["samples"] == max(options.samples):
            limit, share = peak.measured(row["samples"], options.rounds)
            machine["operations_per_second"], row["share_of_peak"] = limit, share
            print(f"uniform does {share:.0%} of the peak of {limit:.3g} operations a second")

    from benchmarks.chart import draw

    report = {"machine": machine, "versions": versions, "rows": rows, "growth": figures}
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "ratios.json").write_text(json.dumps(report, indent=2) + "\n")
    if rows:
        draw(report, options.out / "ratios.png")
    print(f"Wrote ratios.json and ratios.png in {options.out}")


if __name__ == "__main__":
    main()
