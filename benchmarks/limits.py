"""How compiling and building grow towards the limits of docs/limits.md.

`python -m benchmarks.limits [ROW ...]` measures each row at a usual size and at ten times that,
each in a new process with an empty cache. It fails if a row grows much faster than its size.
"""

import argparse
import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import eagle
import hawk
from hawk.codegen import compiler

#: The most that time or memory may grow when the size grows tenfold.
_ABOUT_LINEAR = 15
_SAMPLES = 64


def _statements(count):
    lines = (f" x, v = x + 0.1 * v, v - {i + 1}e-5 * x * x\n" for i in range(count))
    return hawk.kernel("def f(a: Scalar):\n x = v = a\n" + "".join(lines) + " return x")


def size(statements):
    """Straight code, each statement hanging on the one before."""
    _statements(statements)(_ones())


def inlining(depth):
    """A chain of helpers, each of a hundred statements and a call of the next."""
    body = "".join(f" x = x * x - {i + 1}e-3\n" for i in range(100))
    helpers = "".join(f"def h{k + 1}(x):\n{body} return h{k}(x) + {k}\n" for k in range(depth))
    hawk.kernel(f"def h0(x): return x\n{helpers}def f(x: Scalar): return h{depth}(x)")(_ones())


def unrolling(turns):
    """A comprehension, which always unrolls."""
    terms = f"[(x - k) / (x * x + k) for k in range({turns})]"
    hawk.kernel(f"def f(x: Scalar): return sum({terms})")(_ones())


def width(numbers):
    """Arithmetic on a wide vector, which is stored again."""
    source = f"def f(v: Mutable[Vector[{numbers}]]): v += 0.1 * v / norm(v)"
    hawk.kernel(source)(_ones(numbers))


def graph(nodes):
    """A ring of planes, in which each node reads what the one before wrote."""
    planes = _ones(50)
    _launch((planes[k % 50], planes[(k + 1) % 50]) for k in range(nodes))


def branches(count):
    """Run-time branches in a row."""
    lines = (f" if x > {k}:\n  x = x * x - {k}\n" for k in range(count))
    hawk.kernel("def f(x: Mutable[Scalar]):\n" + "".join(lines))(_ones())


def loops(count):
    """Run-time loops in a row."""
    lines = (f" while x > {k + 2}:\n  x = 0.5 * x\n" for k in range(count))
    hawk.kernel("def f(x: Mutable[Scalar]):\n" + "".join(lines))(_ones())


def functions(count):
    """Calls of `sin`, each of which is a long routine."""
    hawk.kernel("def f(x: Mutable[Scalar]):\n" + " x = sin(x)\n" * count)(_ones())


def reverse(statements):
    """The `vjp` of the straight code."""
    hawk.diff.vjp(_statements(statements))(_ones(), 1.0)


def windows(nodes):
    """Nodes that each write a window of one array, one item on from the last."""
    x, long = np.ones(20_000), np.ones(20_000 + nodes)
    _launch((x, long[k : k + len(x)]) for k in range(nodes))


#: Each row's usual size.
ROWS = {
    size: 500,
    inlining: 3,
    unrolling: 500,
    width: 100,
    graph: 1000,
    branches: 200,
    loops: 20,
    functions: 20,
    reverse: 300,
    windows: 500,
}


def _launch(pairs):
    plan = eagle.deploy(hawk.kernel("def f(x: Scalar, y: Mutable[Scalar]): y = 0.5 * x + y"))
    built = eagle.Graph()
    for x, y in pairs:
        built.add(plan.bind(x, y))
    built.build().launch()


def _ones(*shape):
    return np.ones((*shape, _SAMPLES))


def _megabytes(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def measure_here(row, count):
    compiler._LONG_TEXT = sys.maxsize  # or a long compile has a process of its own, unmeasured
    row(2)  # imports, and the runtime's own code, belong to no size
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, start, children = _megabytes("VmRSS"), time.process_time(), os.times().children_user
    row(count)
    assert os.times().children_user == children, "a child process did some of the work"
    return time.process_time() - start, _megabytes("VmHWM") - before


def measure(row, count, module="benchmarks.limits"):
    """The seconds of CPU time, and the megabytes that the peak adds."""
    command = [sys.executable, "-m", module, row.__name__, f"--here={count}"]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"HAWK_CACHE_DIR": cache}
        return json.loads(subprocess.check_output(command, env=environment))


def main():
    rows = {row.__name__: row for row in ROWS}
    parser = argparse.ArgumentParser("python -m benchmarks.limits", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(rows))
    parser.add_argument("--here", type=int, metavar="SIZE", help="measure it in this process")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(rows):
        parser.error(f"no row is named {unknown.pop()!r}")
    if sys.platform != "linux":
        parser.error("memory is read from /proc, which only Linux has")

    too_steep = []
    for name in options.rows or rows:
        row = rows[name]
        if options.here:
            print(json.dumps(measure_here(row, options.here)))
            continue
        usual = ROWS[row]
        (seconds, peak), (later, higher) = measure(row, usual), measure(row, 10 * usual)
        print(
            f"{name:10}{usual:6,} to {10 * usual:6,}: {seconds:5.2f} to {later:5.2f} s "
            f"({later / seconds:4.1f} times), {peak:4.0f} to {higher:4.0f} MB "
            f"({higher / peak:4.1f} times)"
        )
        if max(later / seconds, higher / peak) > _ABOUT_LINEAR:
            too_steep.append(name)
    if too_steep:
        sys.exit(f"over {_ABOUT_LINEAR} times: {', '.join(too_steep)}")


if __name__ == "__main__":
    main()
