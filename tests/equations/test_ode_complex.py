"""Complex states, and objects among the arguments."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pytest
import scipy.linalg

import eagle
from eagle.ode import Event, Schedule, solve
from hawk import Complex, Scalar, Table
from hawk.errors import CompileError

RATES = np.array([1j, -0.5 + 2j])
TIGHT = {"rtol": 1e-10, "atol": 1e-12}


def grow(t, y, rate):
    return rate * y


def test_a_complex_state_follows_its_equation(backend):
    found = solve(
        grow, (0, 2), [1 + 1j], (RATES,), t_eval=[1, 2], targets=[backend.target], **TIGHT
    )
    np.testing.assert_allclose(found.y[0], (1 + 1j) * np.exp(np.outer([1, 2], RATES)), rtol=1e-8)
    np.testing.assert_array_equal(found.y_final, found.y[:, 1])


@pytest.mark.slow
@pytest.mark.parametrize(("method", "width"), [("radau", 2), ("rosenbrock", 2), ("dop853", 70)])
def test_a_system_with_a_mass_or_with_many_components(method, width):
    random = np.random.default_rng(1)
    h = random.normal(size=(width, width, 2)) @ [1, 1j] / width
    mass = np.array([[2, 1j], [0, 1]]) if width == 2 else None
    y0, tolerances = np.arange(width) * 1j + 1, {"rtol": [1e-8] * width, "atol": [1e-9] * width}
    found = solve(lambda t, y: -1j * h @ y, (0, 1), y0, method=method, mass=mass, **tolerances)
    exact = scipy.linalg.expm(-1j * (h if mass is None else np.linalg.solve(mass, h))) @ y0
    np.testing.assert_allclose(found.y_final[:, 0], exact, rtol=1e-6)


@pytest.mark.slow
def test_events_see_and_change_a_complex_state():
    events = [
        Event(lambda t, y: y[0].real, action=lambda t, y: -y.conj() * 2, terminal=True),
        Schedule([0.5], lambda t, y, k: abs(y)),
    ]
    found = solve(lambda t, y: 1j * y, (0, 9), np.array([1], np.complex64), events=events)
    assert found.y_events[0].dtype == np.complex64
    np.testing.assert_allclose(found.t_final, 0.5 + np.pi / 2, rtol=1e-5)
    np.testing.assert_allclose(np.ravel(found.y_events), [1j, np.exp(0.5j)], atol=1e-5)


@pytest.mark.slow
def test_a_complex_solve_has_derivatives():
    record = solve(grow, (0, 2), [[1j, 2]], (RATES,), t_eval=[1], record=True, **TIGHT).record
    y0, half, whole = np.array([[1j, 2]]), np.exp(RATES), np.exp(2 * RATES)
    found = eagle.diff.reverse(record, {"y_final": np.full((1, 2), 1j)})
    np.testing.assert_allclose(found["y0"], [1j * whole.conj()], rtol=1e-7)
    np.testing.assert_allclose(found["rate"], 1j * (2 * y0[0] * whole).conj(), rtol=1e-7)
    moved = eagle.diff.forward(record, {"rate": np.full(2, 1j)})
    np.testing.assert_allclose(moved["y"][:, 0], 1j * y0 * half, rtol=1e-7)
    slopes = eagle.diff.jacobian(record, "y_final", "y0.imag")
    np.testing.assert_allclose(slopes[0, 0], 1j * whole, rtol=1e-7)


@dataclass
class Declared:
    rate: Scalar
    shifts: Table[Complex]


@dataclass
class Hinted:
    rate: float
    shifts: "Shifts"


class Shifts(NamedTuple):
    first: complex


@pytest.mark.parametrize(
    "given",
    [Declared([1, 2], [1j]), pytest.param(Hinted([1, 2], Shifts(1j)), marks=pytest.mark.slow)],
)
def test_an_object_is_one_of_the_arguments(given):
    found = solve(lambda t, y, p: p.rate * p.shifts[0].imag, (0, 1), [0], (given,))
    np.testing.assert_allclose(found.y_final, [[1, 2]])


def test_a_changed_constructor_is_never_stale():
    rates = [1.0]

    @dataclass
    class Made:
        first: float = field(default_factory=lambda: rates[0])

    class Plain:
        def __init__(self):
            self.last = rates[-1]

    for f in (lambda t, y: Made().first), (lambda t, y: Plain().last):
        for rates[0] in 1.0, 2.0:
            assert solve(f, (0, 1), [0], targets=["numpy"]).y_final == pytest.approx(rates[0])


def test_a_complex_result_needs_a_complex_state():
    with pytest.raises(CompileError, match="f returns a complex value; make y0 complex"):
        solve(grow, (0, 1), [1], (1j,))
    with pytest.raises(CompileError, match=r"returns a complex value; return its \.real"):
        solve(grow, (0, 1), [1j], (1j,), until=lambda t, y, rate: y[0])
