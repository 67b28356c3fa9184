"""Starts a problem that has a mass matrix: moves its state onto the constraints, and finds y'.

Both solve with the matrix of a step of no length. That is regular just where the index is 1.
"""

from collections.abc import Callable
from math import inf

import numpy as np

from eagle.ode.clock import narrow
from eagle.ode.equations import Inertia
from eagle.ode.kernel.systems import HeldSystem
from eagle.ode.linear.factoring import Factors
from eagle.ode.linear.pencils import Terms
from eagle.ode.methods.steps import mean_square
from hawk.generating import as_vector, looped, surrogate
from hawk.ir import Array
from hawk.math import stop_gradient, where

# From far up an exponential, as of a diode, each iteration gains only a factor of e.
_MOST_ITERATIONS = 800
# The squared change, in tolerances, that ends the search, and the least share of one that is tried.
_DONE, _LEAST_SHARE = 1e-6, 2.0**-40
# The squared ratio of two changes that converge, and the share at which no gain means none is left.
_SHRUNK, _STALLED = 1 / 16, 2.0**-8
# A pivot that has cancelled to so many ulps is 0.
_CANCELLED = 64


def consistent_start(
    mass: Inertia, system_at: Callable[[Array], HeldSystem], t: float, given: Array
) -> tuple[Array, Array, bool]:
    """Gives the state that meets the constraints and keeps `mass @ given`, and its y'.

    The last result tells whether there is none. `system_at` makes the choices of `f` at a state.
    """
    factors, y = mass.factoring.room(), given
    if mass.has_constraints:
        found, is_lost = _searched(mass, system_at, t, given, factors)
        y = found
        for _ in range(system_at(y).order):  # steps of the chord method, for the derivatives
            unmet = where(mass.is_constraint, system_at(found).slope(t, y), 0.0)
            y = surrogate(found, y + _solved(mass, factors, unmet + mass.product.times(given - y)))
        y = where(is_lost, given, y)
    else:
        is_lost = _factor(mass, system_at(y), t, y, factors)
    system = system_at(y)
    return y, _rate(mass, system, factors, t, y, system.slope(t, y)), is_lost


def rate_of(mass: Inertia, system: HeldSystem, t: float, y: Array, slope: Array) -> Array:
    """Gives the y' that a value of `f` stands for."""
    factors = mass.factoring.room()
    _ = _factor(mass, system, t, y, factors)
    return _rate(mass, system, factors, t, y, slope)


def _searched(
    mass: Inertia,
    system_at: Callable[[Array], HeldSystem],
    t: float,
    given: Array,
    factors: Factors,
) -> tuple[Array, bool]:
    """Newton's method, which halves a change until the constraints are nearer to being met."""
    best = y = stop_gradient(given)
    way, share, least, size, is_lost = 0.0 * y, narrow(1.0), narrow(inf), narrow(inf), True
    for _ in looped(_MOST_ITERATIONS):
        system = system_at(y)
        unmet = stop_gradient(where(mass.is_constraint, system.slope(t, y), 0.0))
        is_singular = _factor(mass, system, t, y, factors)
        change, distance = _solved(mass, factors, unmet), np.sum(abs(unmet))
        own = mean_square(change / system.scale(y))
        share *= 0.5
        if not is_singular and own < inf and distance < least:
            # A small change proves nothing unless it is shrinking: far below `atol` it may grow.
            is_close = own <= _DONE and own <= _SHRUNK * size < inf
            is_lost = not (is_close or max(abs(change) - _CANCELLED * system.eps * abs(y)) <= 0)
            best, way, share, least, size = y, change, 1.0, distance, own
        elif share < _STALLED and size <= max(1.0, (_CANCELLED * system.eps / system.rtol) ** 2):
            is_lost = False  # rounding in `f` leaves nothing to gain
        y = best + share * way
        if not is_lost or share < _LEAST_SHARE or least == inf:
            break
    return y, is_lost


def _factor(mass: Inertia, system: HeldSystem, t: float, y: Array, factors: Factors) -> bool:
    terms = Terms(system.jacobian(t, y), narrow(0.0), system.scale(y))
    return mass.factoring.factor(factors, terms, system.eps, _CANCELLED * system.eps)


def _solved(mass: Inertia, factors: Factors, b: Array) -> Array:
    return as_vector(mass.factoring.solved(factors, b))


def _rate(
    mass: Inertia, system: HeldSystem, factors: Factors, t: float, y: Array, slope: Array
) -> Array:
    """The constraints' own derivatives by the time complete the equations for y'."""
    drift = system.drift(t, y)
    return _solved(mass, factors, where(mass.is_constraint, 0.0 if drift is None else drift, slope))
