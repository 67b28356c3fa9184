"""The processor's measured rate of vector fmas, and how much of it the uniform row gets."""

import time

import numpy as np

import eagle
import hawk
from benchmarks import with_eagle
from hawk import Mutable, Param, Vector
from hawk.ir import walk

_CHAINS, _STEPS, _SAMPLES = 12, 2000, 50_000


def chains(a: Param, x: Mutable[Vector[_CHAINS]]):
    # Independent fmas: enough to hide their latency, and few enough to stay in registers.
    x = a * x + a


def fmas_per_second(rounds):
    kernel, x, best = hawk.kernel(chains), np.ones((_CHAINS, _SAMPLES)), np.inf
    for _ in range(1 + 3 * rounds):
        start = time.perf_counter()
        eagle.simulate(kernel, 0.5, x, max_steps=_STEPS, inplace=True, progress=False)
        best = min(best, time.perf_counter() - start)
    return _CHAINS * _STEPS * _SAMPLES / best


def operations_per_uniform_step():
    """The additions, multiplications and fmas that depend on the state."""
    program = hawk.kernel(with_eagle.oscillate).program
    varying, count = set(), 0
    for op in walk(program.body):
        if (op.name == "load" and op.attribute.slot == "y") or varying.intersection(op.operands):
            varying.update(op.results)
            count += op.name in ("add", "sub", "mul", "fma")
    return count
