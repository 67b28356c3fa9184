"""The order conditions of every method, of its error estimates and of its dense output.

Each rooted tree is an equation: its slope is the product of its children. One step of 1 from zero
gives the method's weight of that tree, where the true solution is t**size / density.
"""

import functools
import math
import types

import numpy as np
import pytest

from eagle.ode.methods import METHODS
from eagle.ode.methods.steps import Attempt

#: The order of the step, of each embedded method, and of the dense output.
ORDERS = {
    "rk4": (4, [], 3),
    "dopri5": (5, [4], 4),
    "tsit5": (5, [4], 4),
    "dop853": (8, [5, 3], 7),
    "rosenbrock": (5, [4], 4),
}


@functools.cache
def trees(size):
    """A tree is the sorted tuple of its children."""
    if size == 1:
        return [()]
    grafts = ((a, b) for k in range(1, size) for a in trees(k) for b in trees(size - k))
    return sorted({tuple(sorted([*root, child])) for root, child in grafts})


def size_of(tree):
    return 1 + sum(map(size_of, tree))


def density(tree):
    return size_of(tree) * math.prod(map(density, tree))


def step_through(forest, method, leaf_is_time):
    places = [[forest.index(child) for child in tree] for tree in forest]

    def f(t, y):
        y = [t if leaf_is_time else y[0], *y[1:]]
        return np.array([math.prod((y[i] for i in children), start=1.0) for children in places])

    def linearised(t, y):  # at zero, only an only child has a derivative
        jacobian = np.array(
            [[children == [i] for i in range(len(y))] for children in places], float
        )
        drift = jacobian[:, 0] * leaf_is_time
        jacobian[:, 0] -= drift
        return drift, jacobian

    system = types.SimpleNamespace(slope=f, linearized=linearised)
    start = method.start(system, 0.0, 0.0, np.zeros(len(forest)))
    return method.step(system, Attempt(start, 1.0, 1.0, 1.0, is_shortest=True))


def test_the_trees_are_all_there():
    assert [len(trees(size)) for size in range(1, 10)] == [1, 1, 2, 4, 9, 20, 48, 115, 286]


@pytest.mark.parametrize("leaf_is_time", [False, True], ids=["autonomous", "with time"])
@pytest.mark.parametrize("name", ORDERS)
def test_the_order_conditions_hold_and_those_of_the_next_order_do_not(name, leaf_is_time):
    order, embedded, dense = ORDERS[name]
    forest = [tree for size in range(1, order + 2) for tree in trees(size)]
    sizes, densities = (np.array([*map(measure, forest)]) for measure in (size_of, density))
    step = step_through(forest, METHODS[name], leaf_is_time)

    def order_of(residues):
        assert not np.any((abs(residues) > 5e-14) & (sizes < sizes[abs(residues) > 1e-7].min()))
        return sizes[abs(residues) > 1e-7].min() - 1

    assert order_of(step.end.y - 1 / densities) == order
    errors = []
    step.error(lambda error: errors.append(error) or 1.0)
    assert [order_of(error) for error in errors] == embedded
    for s in (0.1, 0.37, 0.8):
        y, rate = step.curve().at(s), step.curve().rate(s)
        assert order_of(y - s**sizes / densities) == dense
        assert order_of((rate - sizes * s ** (sizes - 1) / densities) / 10) == dense
