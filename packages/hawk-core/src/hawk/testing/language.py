"""Cases, written as kernels: the language's constructs, and stepping until done."""

from collections.abc import Iterator

import numpy as np
from numpy.testing import assert_array_equal

from hawk.ir import Type
from hawk.passes.schedule import FINISHED, MAX_STEPS, STEPS, single_launch
from hawk.testing import kernels
from hawk.testing.judging import Case, in_each_precision
from hawk.testing.subject import Subject, kernel_of
from hawk.testing.values import COUNT, operands

_N = 300


def _normal(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).normal(0, 1.5, shape)


def _floats(precision: Type, on: Subject) -> None:
    on.call(kernels.floats, COUNT, dict(zip("xyz", operands(precision), strict=True)), precision)


def _integers(precision: Type, on: Subject) -> None:
    planes = {"a": Type.I64, "c": Type.U32, "flag": Type.BOOL}
    given = {name: operands(type)[0] for name, type in planes.items()}
    given["b"] = operands(Type.I32)[1]  # the second plane, so that all pairs of values meet
    on.call(kernels.integers, COUNT, given, precision)


def _branches(precision: Type, on: Subject) -> None:
    k = np.arange(_N)
    given = {"x": _normal(_N), "k": k % 13, "y": k, "done": k % 7 == 0}
    on.call(kernels.branches, _N, given, precision)


def _loops(precision: Type, on: Subject) -> None:
    on.call(kernels.loops, _N, {"start": _normal(_N), "length": np.arange(_N) % 23 - 2}, precision)


def _algebra(precision: Type, on: Subject) -> None:
    given = {"a": _normal(3, 3, _N), "v": _normal(3, _N), "q": _normal(4, _N), "k": np.arange(_N)}
    on.call(kernels.algebra, _N, given, precision)


def _weights(precision: Type, on: Subject) -> None:
    """A param is read at shared and at own indices, and large planes are series."""
    given = {
        "w": _normal(10, 7),
        "a": _normal(7, 10, _N),
        "b": _normal(10, 10, _N),
        "k": np.arange(_N),
    }
    on.call(kernels.weights, _N, given, precision)


def _lookups(precision: Type, on: Subject) -> None:
    tables = {"points": np.sort(_normal(9)), "grid": _normal(9, 9), "past": _normal(5, 2, _N)}
    on.call(kernels.lookups, _N, {"x": _normal(_N), **tables}, precision)


def _scatter(precision: Type, on: Subject) -> None:
    x = _normal(_N)
    given = {"x": x, "counts": np.zeros((3, 2)), "queue": np.zeros(_N), "cells": [0, 1]}
    found = on.call(kernels.scatter, _N, given, precision, unordered=["queue"])
    assert_array_equal(found["cells"], [np.sum(x > 0), Type.I64.wrap(3 ** int(np.sum(x > 1)))])


def _draws(precision: Type, on: Subject) -> None:
    given = {"seed": -(2**40), "mean": np.geomspace(0.01, 1e6, _N)}
    on.call(kernels.draws, _N, given, precision, counts=[_N, 40])


def _faults(precision: Type, on: Subject) -> None:
    """The lowest sample is named, the others go on, and no fault touches other memory."""
    program = on.lowered(single_launch(kernel_of(kernels.faults).program), precision)
    sound = {"k": 1, "divisor": 50, "x": 1.0, "t": [0, 0, 0], "y": -1}
    assert_array_equal(on.launch(program, _N, sound)["fault"], -1)
    for name, bad in ("k", 3), ("k", -1), ("k", 2**61), ("divisor", 0), ("x", np.nan), ("x", 200):
        plane = np.full(_N, sound[name])
        plane[[131, 132, 290]] = bad
        assert_array_equal(on.launch(program, _N, sound | {name: plane})["fault"][0], 131)
    assert_array_equal(on.launch(program, _N, sound | {"t": []})["fault"][0], 0)


def _descent(precision: Type, on: Subject) -> None:
    rng, n = np.random.default_rng(7), 1500
    r = np.stack([np.zeros(n), 10 ** rng.uniform(0, 3.3, n)])
    given = {"drag": rng.uniform(0, 1e-3, n), "dt": 0.5, "r": r, "v": 50 * _normal(2, n)}
    found = on.launch(on.stepping([kernels.fall], precision), n, given | {MAX_STEPS.name: 40})
    assert_array_equal(np.unique(found[FINISHED.name]), [False, True])


def _noise(precision: Type, on: Subject) -> None:
    """Two kernels in one step. A sample that outlives its series faults."""
    program = on.stepping([kernels.wander, kernels.trace], precision)
    for cap in (20, 21):
        given = {"seed": 3, "x": 0, "path": np.zeros((20, 700)), "visits": [0, 0]}
        found = on.launch(program, 700, given | {MAX_STEPS.name: cap})
        assert_array_equal(found["fault"][0] >= 0, cap > 20)


def _lifetimes(on: Subject) -> None:
    program, rng, n = on.stepping([kernels.count]), np.random.default_rng(8), 2500
    spread = np.rint(10 ** rng.uniform(0, 1.7, n))
    stragglers = np.where(np.arange(n) % 997 == 31, 600, 1)
    for goal, cap in (spread, 2**63 - 1), (np.sort(spread), 30), (stragglers, 555), (9, 9), (9, 0):
        found = on.launch(program, n, {"goal": goal, "k": 0, MAX_STEPS.name: cap})
        assert_array_equal(found[STEPS.name], np.minimum(goal, cap))


def cases() -> Iterator[Case]:
    yield from in_each_precision("language", _floats, _integers, _branches, _loops)
    yield from in_each_precision("language", _algebra, _lookups, _weights)
    yield from in_each_precision("language", _scatter, quick=True)
    yield from in_each_precision("random", _draws)
    yield from in_each_precision("faults", _faults, quick=True)
    yield from in_each_precision("stepping", _descent, _noise, quick=True)
    yield Case("stepping/lifetimes", _lifetimes)
