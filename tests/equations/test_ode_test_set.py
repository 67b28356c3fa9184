"""The stiff methods reach the published values of the Test Set for IVP Solvers."""

from dataclasses import replace

import numpy as np
import pytest
from benchmarks.ivp_set import DAES, E5, ODES, RING_MODULATOR

from eagle.ode import solve

stiff_methods = pytest.mark.parametrize(
    "method", ["rosenbrock", pytest.param("radau", marks=pytest.mark.slow)]
)

#: `atol` over `rtol`, so that the small components count too. E5 has an `atol` of its own.
FLOORS = {"hires": 1e-4, "pollu": 1e-10, "rober": 1e-14, "orego": 1, "vdpol": 1}
FLOORS |= {"akzo_nobel": 1e-2, "transistor_amplifier": 1}
PROBLEMS = ODES | DAES
E5_ATOL = 1.11e-24


def tolerances_off(solution, problem, rtol, atol):
    """The error of each sample's worst component, in units of what one step may make."""
    published = np.array(problem.published)[:, None]
    return np.max(abs(solution.y_final - published) / (atol + rtol * abs(published)), axis=0)


def solved(problem, method, **options):
    return solve(problem.f, (0, problem.t1), problem.y0, (), method, mass=problem.mass, **options)


@stiff_methods
@pytest.mark.parametrize(
    "name",
    [
        *("rober", "orego", "vdpol"),
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("hires", "pollu", *DAES)),
    ],
)
def test_each_tolerance_gives_its_digits(name, method):
    for rtol in 1e-4, 1e-6, 1e-8, 1e-10:
        atol = FLOORS[name] * rtol
        solution = solved(PROBLEMS[name], method, rtol=rtol, atol=atol)
        assert solution.status == 0
        assert tolerances_off(solution, PROBLEMS[name], rtol, atol) < 3


def e5_term_by_term(t, y):
    a, b, c, d = 7.89e-10 * y[0], 1.1e7 * y[0] * y[2], 1.13e3 * y[3], 1.13e9 * y[1] * y[2]
    return -a - b, a - d, a - b - d + c, b - c


@stiff_methods
@pytest.mark.parametrize("f", [E5.f, e5_term_by_term])
def test_e5_keeps_the_sum_that_decides_its_end(f, method):
    """Rounding is what spoils it, so each sample takes other steps, and is rounded otherwise."""
    for rtol, most in (1e-6, 10), (1e-8, 1), (1e-10, 1):
        rtols = rtol * np.linspace(1, 1.1, 16)
        solution = solved(replace(E5, f=f), method, rtol=rtols, atol=E5_ATOL)
        assert (solution.status == 0).all()
        assert tolerances_off(solution, E5, rtols, E5_ATOL).max() < most


def binding(t, y, speed):
    """A fast equilibrium, which a slow reaction drains. Nothing is lost."""
    free, bound, _spent = y
    binds, drains = speed * (free - 0.7 * bound), 0.3 * bound
    return -binds, binds - drains, drains


@stiff_methods
def test_a_fast_equilibrium_loses_no_mass(method):
    speed = np.logspace(8, 11, 16)
    solution = solve(binding, (0, 10), [1, 0, 0], (speed,), method, rtol=1e-8, atol=1e-8)
    assert (solution.status == 0).all()
    assert abs(solution.y_final.sum(axis=0) - 1).max() < 1e-13


def test_a_component_of_a_sum_may_have_no_tolerance():
    found = solve(binding, (0, 1), [1, 0, 0], (1e9,), "rosenbrock", atol=[1e-9, 1e-9, np.inf])
    np.testing.assert_allclose(found.y_final[2], 1 - np.exp(-0.3 / 1.7), rtol=1e-6)


@pytest.mark.slow
@stiff_methods
def test_the_ring_modulator_is_solved_and_the_advice_on_a_failure_works(method):
    # Radau's curve is of order 3, and would need more steps than the default allows.
    solution = solved(RING_MODULATOR, method, **({"atol": 1e-6} if method == "radau" else {}))
    assert solution.status == 0
    # It rings some thousands of times with little damping, so the errors of its steps add up.
    assert tolerances_off(solution, RING_MODULATOR, 1e-6, 1e-6) < 100

    tight = {"rtol": 1e-8, "atol": 1e-8}
    with pytest.warns(RuntimeWarning, match="ran out of steps.*raise max_steps") as caught:
        failed = solved(RING_MODULATOR, method, max_steps=1000, **tight)
    assert failed.status == -2
    assert "method" not in str(caught[0].message) + failed.message

    solution = solved(RING_MODULATOR, method, max_steps=10**6, **tight)
    assert solution.status == 0
    assert tolerances_off(solution, RING_MODULATOR, **tight) < 100
