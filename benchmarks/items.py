"""How compiling grows with the items of a kernel's arrays, which it should not.

`python -m benchmarks.items [ROW ...]` measures each row at 100 items and at 10,000, each in a new
process with an empty cache, from the kernel's definition to its first result. It fails if the
larger takes much longer.
"""

import argparse
import json
import math
import sys

import numpy as np

import eagle
import hawk
from benchmarks import limits
from hawk import Matrix, Mutable, Param, Scalar, Vector

#: The most that the time may grow.
_ABOUT_CONSTANT = 2
# Few, so that the run is a small part of the time.
_SAMPLES, _STEPS = 8, 3

# Each kernel has a constant that follows its size, so the warm-up cannot leave it in the cache.


def _diffusion(items):
    @hawk.kernel
    def diffuse(rate: Scalar):
        u, v = np.zeros(items), np.zeros(items)
        u[items // 2] = items
        for _ in range(_STEPS):
            v[1:-1] = u[1:-1] + rate * (u[2:] - 2 * u[1:-1] + u[:-2])
            u, v = v, u
        return np.sum(u * u)

    return diffuse


def work(items):
    """Work arrays, slices and a reduction."""
    _diffusion(items)(np.full(_SAMPLES, 0.1))


def reverse(items):
    """The `vjp` of that."""
    hawk.diff.vjp(_diffusion(items))(np.full(_SAMPLES, 0.1), 1.0)


def state(items):
    """Arithmetic on the whole of a vector, which is the state of a simulation."""

    @hawk.kernel
    def grow(rate: Scalar, u: Mutable[Vector[items]]):
        u += rate * u * (1 - u / items)

    eagle.simulate(grow, 0.1, np.ones((items, _SAMPLES)), max_steps=_STEPS, progress=False)


def product(items):
    """A square matrix of so many items, which all samples share, times a vector."""
    side = math.isqrt(items)

    @hawk.kernel
    def apply(w: Param[Matrix[side, side]], x: Vector[side]):
        return w @ x / side

    apply(np.ones((side, side)), np.ones((side, _SAMPLES)))


ROWS = {row.__name__: row for row in (work, reverse, state, product)}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.items", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--items", nargs=2, type=int, default=[100, 10_000], metavar="N")
    parser.add_argument("--here", type=int, metavar="N", help="measure it in this process")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"no row is named {unknown.pop()!r}")
    if sys.platform != "linux":
        parser.error("memory is read from /proc, which only Linux has")

    too_steep, (few, many) = [], options.items
    for name in options.rows or ROWS:
        if options.here:
            print(json.dumps(limits.measure_here(ROWS[name], options.here)))
            continue
        (seconds, peak), (later, higher) = (
            limits.measure(ROWS[name], items, "benchmarks.items") for items in options.items
        )
        print(
            f"{name:10}{few:6,} to {many:6,}: {seconds:5.2f} to {later:5.2f} s "
            f"({later / seconds:4.1f} times), {peak:4.0f} to {higher:4.0f} MB",
            flush=True,
        )
        if later / seconds > _ABOUT_CONSTANT:
            too_steep.append(name)
    if too_steep:
        sys.exit(f"over {_ABOUT_CONSTANT} times: {', '.join(too_steep)}")


if __name__ == "__main__":
    main()
