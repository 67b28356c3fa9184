"""What a solve costs beside its steps, on one thread: a warm call, and events.

`python -m benchmarks.solves ROW --method dop853` runs one row with another method.
"""

import argparse

import numpy as np

import eagle
import hawk
from benchmarks import measure

#: The samples of each row, and the least ratio of its peer's time to ours.
ROWS = {"call": (1, 3), "section": (64, 0.6)}
METHOD = "dopri5"
#: SciPy's names for the methods that it has too. Any other is set beside its default.
_SCIPYS = {"dopri5": "RK45", "dop853": "DOP853", "rosenbrock": "Radau"}
_CROSSINGS, _SECTION_TOLERANCE = 100, 1e-9
# At this energy nearly all orbits are regular, so two solvers still agree at the last crossing.
_ENERGY = 1 / 12


def spring(t, y, k):
    return y[1], -k * y[0]


def henon_heiles(t, state):
    x, y, px, py = state
    return px, py, -x - 2 * x * y, -y - x * x + y * y


def plane(t, state):
    return state[0]


def _call(n, method):
    """Both have our default tolerances."""
    from scipy.integrate import solve_ivp

    problem, options = (spring, (0, 1), [1.0, 0.0]), {"args": (4.0,), "rtol": 1e-6, "atol": 1e-9}
    theirs = _SCIPYS.get(method, "RK45")
    runs = {
        measure.OURS: lambda: eagle.ode.solve(*problem, method=method, **options).y_final,
        "scipy": lambda: solve_ivp(*problem, method=theirs, **options).y,
    }
    for tool, run in runs.items():
        _require_close(
            f"call: {tool}'s final state", run()[:, -1], [np.cos(2), -2 * np.sin(2)], 1e-5
        )
    return runs


def _section(n, method):
    """The peer is our own solve of each sample to the time of its last crossing."""
    x, y, py = np.random.default_rng(2026).uniform([0.01, -0.2, -0.2], [0.1, 0.2, 0.2], (n, 3)).T
    px = np.sqrt(2 * _ENERGY - py**2 - x**2 - y**2 - 2 * x**2 * y + 2 / 3 * y**3)
    start, event = np.array([x, y, px, py]), eagle.ode.Event(plane, 1, terminal=_CROSSINGS)
    options = {"rtol": _SECTION_TOLERANCE, "atol": _SECTION_TOLERANCE, "progress": False}

    def with_event():
        return eagle.ode.solve(henon_heiles, (0, 1e4), start, (), method, events=event, **options)

    def without():
        return eagle.ode.solve(henon_heiles, (0, found.t_final), start, (), method, **options)

    found = with_event()
    if (found.event_counts[0] != _CROSSINGS).any():
        raise SystemExit(f"section: not every sample has {_CROSSINGS} crossings. {found.message}")
    _require_close("section: the final state with no event", without().y_final, found.y_final, 1e-3)
    for i in 0, n - 1:
        times, states = _scipys_crossings(start[:, i])
        _require_close(f"section: a time of sample {i}", found.t_events[0][:, i], times, 1e-3)
        _require_close(f"section: a state of sample {i}", found.y_events[0][..., i], states, 1e-3)
    return {measure.OURS: with_event, "no event": without}


def _scipys_crossings(start):
    from scipy.integrate import solve_ivp

    def crossing(t, state):
        return plane(t, state)

    crossing.direction, crossing.terminal = 1, _CROSSINGS
    done = solve_ivp(
        henon_heiles, (0, 1e4), start, "DOP853", events=crossing, rtol=1e-11, atol=1e-11
    )
    return done.t_events[0], done.y_events[0].T


def _require_close(what, found, expected, tolerance):
    gap = np.abs(found - expected).max()
    if not gap < tolerance:
        raise SystemExit(f"{what} is off by {gap:.1e}")


def milliseconds(row, rounds, method=METHOD):
    threads = hawk.get_num_threads()
    hawk.set_num_threads(1)
    try:
        runs = {"call": _call, "section": _section}[row](ROWS[row][0], method)
        return measure.fastest(runs, rounds, batch=20 if row == "call" else 1)
    finally:
        hawk.set_num_threads(threads)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.solves", description=__doc__)
    parser.add_argument("row", choices=ROWS)
    parser.add_argument("--method", default=METHOD, help="an adaptive method of eagle.ode.solve")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each tool gets")
    options = parser.parse_args()
    best = milliseconds(options.row, options.rounds, options.method)
    ours, theirs = best.values()
    times = (f"{tool} {1e3 * time:,.0f} us" for tool, time in best.items())
    print(f"{options.row}, {options.method}", *times, f"({theirs / ours:.2f}x)", sep="   ")


if __name__ == "__main__":
    main()
