"""The special functions against SciPy's ufuncs, on one thread and in float64.

`python -m benchmarks.special` prints the time of each, and the geometric mean of their ratios.
"""

import argparse
import statistics
import time

import numpy as np

import hawk
from benchmarks import measure

#: The samples of the row, and the least ratio of SciPy's time to ours.
ROWS = {"special": (100_000, 2)}
_TURNS = 5
#: The range of each argument. Samples are in random order, so a vector's lanes take all branches.
_RANGES = {
    **{name: [(0, 30)] for name in ("gamma", "gammaln", "digamma")},
    **{name: [(-20, 20)] for name in ("i0", "i1", "i0e", "i1e", "j0", "j1", "sinc", "expit")},
    **{name: [(-6, 6)] for name in ("erfcx", "ndtr", "log_ndtr")},
    **{name: [(0, 1)] for name in ("ndtri", "logit")},
    **{name: [(0, 30), (0, 30)] for name in ("betaln", "xlogy", "gammainc", "gammaincc")},
    "erfinv": [(-1, 1)],
    "logaddexp": [(-20, 20), (-20, 20)],
    "betainc": [(0, 30), (0, 30), (0, 1)],
}


def _runs(name, n):
    """Each tool makes a new array for its results. `logaddexp` is NumPy's, as SciPy has none."""
    import scipy.special

    rng, theirs = np.random.default_rng(2026), getattr(scipy.special, name, np.logaddexp)
    arrays = [rng.uniform(low, high, n) for low, high in _RANGES[name]]
    letters = "abc"[: len(arrays)]
    declared = ", ".join(f"{x}: Scalar" for x in letters)
    ours = hawk.kernel(f"def f({declared}): return {name}({', '.join(letters)})")
    if not np.allclose(ours(*arrays), theirs(*arrays), rtol=1e-11, atol=1e-14):
        raise SystemExit(f"special: {measure.OURS} and scipy disagree on {name}")
    return {measure.OURS: lambda: ours(*arrays), "scipy": lambda: theirs(*arrays)}


def _fastest(runs, rounds):
    best = dict.fromkeys(runs, np.inf)
    for _ in range(rounds * _TURNS):
        for tool, run in runs.items():
            start = time.perf_counter()
            run()
            best[tool] = min(best[tool], 1e3 * (time.perf_counter() - start))
    return best


def milliseconds(row, rounds, names=_RANGES):
    """Each tool's geometric mean over the functions."""
    threads, n, times = hawk.get_num_threads(), ROWS[row][0], []
    hawk.set_num_threads(1)
    try:
        for name in names:
            times.append(_fastest(_runs(name, n), rounds))
            ours, theirs = (1e6 * best / n for best in times[-1].values())
            print(f"{name:>19} {ours:6.1f} ns   scipy {theirs:6.1f} ns ({theirs / ours:5.2f}x)")
    finally:
        hawk.set_num_threads(threads)
    return {tool: statistics.geometric_mean(best[tool] for best in times) for tool in times[0]}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.special", description=__doc__)
    parser.add_argument("names", nargs="*", default=_RANGES, help="functions (default: all)")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each tool gets")
    options = parser.parse_args()
    ours, theirs = milliseconds("special", options.rounds, options.names).values()
    print(f"geometric mean {theirs / ours:.2f}x")


if __name__ == "__main__":
    main()
