"""Cases, written as derivatives of kernels: checkpoints, and gradients of tables and series."""

from collections.abc import Iterator

import numpy as np
from numpy.testing import assert_array_equal

from hawk.diff import jvp, vjp
from hawk.ir import Type
from hawk.testing import kernels
from hawk.testing.judging import Case, in_each_precision
from hawk.testing.subject import Subject, kernel_of

_N = 40


def _uniform(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).uniform(-1, 1, shape)


def _loops(precision: Type, on: Subject) -> None:
    """Samples leave on both sides of a checkpoint, and half of them pass by a NaN."""
    kernel, iterations = kernel_of(kernels.relax), np.resize([0, 1, 63, 64, 65, 130, 7, -2], _N)
    given = {"rate": 0.002, "iterations": iterations, "x": _uniform(_N)}
    found = on.call(vjp(kernel), _N, given | {"bar_x": 1, "bar_rate": 0}, precision)
    assert_array_equal(np.isfinite(found["bar_x"]), True)
    on.call(jvp(kernel), _N, given | {"dot_x": 1, "dot_rate": 0.5}, precision)


def _second(precision: Type, on: Subject) -> None:
    given = {"rate": 0.002, "iterations": np.arange(_N) % 5, "x": _uniform(_N)}
    second = jvp(vjp(kernel_of(kernels.relax), "x"), "x")
    on.call(second, _N, given | {"bar_x": 1, "bar_rate": 0, "dot_x": 1, "dot_bar_x": 0}, precision)


def _arrays(precision: Type, on: Subject) -> None:
    """Reverses a kernel that reads a table, and writes a series and another table."""
    # Small integers keep the sums in the table's gradient exact, whatever their order.
    path, weights = np.rint(2 * _uniform(5, _N)), [1, -2, 3]
    given = {"iterations": np.arange(_N) % 5, "weights": weights, "path": path, "sums": [0, 0]}
    given |= {"bar_weights": [0, 0, 0], "bar_path": path[::-1].copy(), "bar_sums": [1, 2]}
    on.call(vjp(kernel_of(kernels.recur)), _N, given, precision)


def cases() -> Iterator[Case]:
    return in_each_precision("gradients", _loops, _second, _arrays)
