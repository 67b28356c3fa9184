"""The order conditions of every method, of its error estimates and of its dense output.

Each rooted tree is an equation: its slope is the product of its children. One step of 1 from zero
gives the method's weight of that tree, where the true solution is t**size / density.
"""

import functools
import math
import types
from fractions import Fraction

import numpy as np
import pytest

from eagle.ode.methods import METHODS
from eagle.ode.methods.rounding import Residue
from eagle.ode.methods.steps import Attempt, Point

#: The order of the step, of each embedded method, and of the dense output.
ORDERS = {
    "rk4": (4, [], 3),
    "dopri5": (5, [4], 4),
    "tsit5": (5, [4], 4),
    "dop853": (8, [5, 3], 7),
    "vern9": (9, [8], 8),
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

    # At zero, only an only child has a derivative.
    jacobian = np.array([[one == [i] for i in range(len(forest))] for one in places], float)
    drift = jacobian[:, 0] * leaf_is_time
    jacobian[:, 0] -= drift

    def solver(t, y, h):
        matrix = np.eye(len(y)) / method.gamma - h * jacobian
        return functools.partial(np.linalg.solve, matrix), False

    system = types.SimpleNamespace(
        slope=f,
        solver=solver,
        drift=lambda t, y: drift,
        residual=lambda h, slope, rise: h * slope - rise,
        conserving=lambda rise, y: rise,
        is_large=lambda stages: False,
        has_mass=lambda: False,
        scale=lambda y: np.full(len(y), 1e30),
        eps=2.0**-52,
    )
    zeros = np.zeros(len(forest))
    start = method.start(Point(0.0, 0.0, zeros, f(0.0, zeros)))
    attempt = Attempt(start, 1.0, 1.0, 1.0, True, Residue(0.0, zeros), False, False)
    return method.step(system, attempt, None)


def test_the_trees_are_all_there():
    assert [len(trees(size)) for size in range(1, 10)] == [1, 1, 2, 4, 9, 20, 48, 115, 286]


@pytest.mark.parametrize("leaf_is_time", [False, True], ids=["autonomous", "with time"])
@pytest.mark.parametrize("name", ORDERS)
def test_the_order_conditions_hold_and_those_of_the_next_order_do_not(name, leaf_is_time):
    order, embedded, dense = ORDERS[name]
    forest = [tree for size in range(1, order + 2) for tree in trees(size)]
    sizes, densities = (np.array([*map(measure, forest)]) for measure in (size_of, density))
    step = step_through(forest, METHODS[name][0], leaf_is_time)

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


def test_the_conditions_of_vern9_hold_exactly_but_for_the_rounding_of_its_coefficients():
    """A slip in a last digit would show at a tolerance of 1e-16, but not in float arithmetic."""
    method = METHODS["vern9"][0]
    rows = [[*map(Fraction, row)] for row in ((), *method.stages)]

    def weighed(row, values):
        return sum(a * b for a, b in zip(row, values, strict=False) if a)

    @functools.cache
    def slopes(tree):
        return [math.prod(states(child)[i] for child in tree) for i in range(len(rows))]

    @functools.cache
    def states(tree):
        return [weighed(row, slopes(tree)) for row in rows]

    estimate = [*map(Fraction, method.errors[0])]
    for size in range(1, 10):
        for tree in trees(size):
            assert abs(states(tree)[-1] - Fraction(1, density(tree))) < 3e-16
            assert size == 9 or abs(weighed(estimate, slopes(tree))) < 1e-15
