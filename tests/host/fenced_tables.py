"""Runs lookups, scatter and sums on arrays against guard pages. A stray access kills this process.

test_memory.py runs it as a script, as it does fenced_runs.py.
"""

import faulthandler
import itertools

import numpy as np
from host.fenced_runs import LAYOUTS, Fenced

import eagle
import hawk
from hawk import Bool, Index, Int32, Mutable, Scalar, Series, Table, Vector

WILD = [-1, 2**31, 2**61, -(2**63), 2**63 - 1]


def make(loops):
    @hawk.kernel
    def visit(
        i: Index,
        t: Table[Vector[2]],
        b: Table[Bool],
        s: Series[Scalar],
        H: Mutable[Table[Int32]],
        S: Mutable[Series[Bool]],
    ):
        found = t[i][1] + b[i] + s[i]
        for _ in range(i + 1 if loops else 1):
            H[i] += 1
            S[i] = True
        return found + s[i] + hawk.math.searchsorted(b, 2)

    return visit


def lookups(plan, loops, m, n, layout, at_end, rng):
    read = {"t": rng.integers(9, size=(m, 2)) * 1.0, "b": np.ones(m, bool)}
    read["s"] = rng.integers(9, size=(m, n)) * 1.0
    fenced = {name: Fenced(values, layout, at_end, False) for name, values in read.items()}
    unshared = "plain" if layout == "broadcast" else layout
    aligned = "plain" if layout == "misaligned" else unshared
    fenced["H"] = Fenced(np.zeros(m, np.int32), aligned, at_end, True)
    fenced["S"] = Fenced(np.zeros((m, n), bool), unshared, at_end, True)
    arrays = {name: one.array for name, one in fenced.items()}

    i = rng.choice([*range(m), m, *WILD], n)
    i[rng.integers(n)] = m
    is_good = (i >= 0) & (i < m)
    try:
        plan.run(i, **arrays)
    except IndexError as fault:
        assert fault.sample == np.argmin(is_good)
    else:
        raise AssertionError("an index outside a table went unnoticed")
    hits = np.arange(m)[:, None] == i
    assert np.array_equal(arrays["S"], hits)
    assert np.array_equal(arrays["H"], hits.sum(1) * (1 + loops * np.arange(m)))
    if m:
        i %= m
        wanted = arrays["t"][i, 1] + 1 + 2 * arrays["s"][i, np.arange(n)] + m
        assert np.array_equal(plan.run(i, **arrays), wanted)
    fenced["H"].wipe_and_check()
    fenced["S"].wipe_and_check()


def sums(n, layout, at_end, rng):
    x = Fenced(rng.integers(1, 5, n).astype(np.int32), layout, at_end, False).array
    unshared = "plain" if layout == "broadcast" else layout
    outs = [Fenced(np.zeros(size, np.int32), unshared, at_end, True) for size in (1, n, n, 1)]
    total, running, kept, count = (one.array for one in outs)
    limit = Fenced(np.array([n + 9], np.int32), layout, at_end, False).array
    graph = eagle.Graph().add(eagle.nodes.reduce(x, total))
    graph.add(eagle.nodes.scan(x, running).limit(limit)).add(eagle.nodes.compact(x, kept, count))
    graph.launch()
    assert (total[0], count[0]) == (x.sum(), n)
    assert np.array_equal(running, x.cumsum()) and np.array_equal(kept, np.arange(n))
    for one in outs:
        one.wipe_and_check()


def main():
    faulthandler.enable()
    hawk.set_num_threads(3)
    rng, trials = np.random.default_rng(0), 0
    plans = eagle.deploy([make(loops=False), make(loops=True)], targets=("host",))
    for layout, at_end, n in itertools.product(LAYOUTS, (True, False), (1, 7, 9, 65, 1025)):
        for loops, m in itertools.product((False, True), (0, 1, 3)):
            lookups(plans[loops], loops, m, n, layout, at_end, rng)
            trials += 1
        sums(n, layout, at_end, rng)
    print(trials, "trials")


if __name__ == "__main__":
    main()
