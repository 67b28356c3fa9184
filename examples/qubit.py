"""Drives 10,000 qubits, each at its own detuning, and tunes a pulse by its gradient.

The state is complex, and the pulse is one argument. Rabi's formula checks the result.
"""

from dataclasses import dataclass, replace

import numpy as np

import eagle
from hawk import Param, Scalar

X, Y, Z = np.array([[0, 1], [1, 0]]), np.array([[0, -1j], [1j, 0]]), np.diag([1, -1])


@dataclass
class Pulse:
    detuning: Scalar
    amplitude: Param
    phase: Param

    @property
    def hamiltonian(self):
        axis = np.cos(self.phase) * X + np.sin(self.phase) * Y
        return (self.detuning * Z + self.amplitude * axis) / 2


def schrodinger(t, psi, pulse: Pulse):
    return -1j * pulse.hamiltonian @ psi


detunings = np.linspace(-1, 1, 10_000)
pulse = Pulse(detunings, amplitude=2.0, phase=0.3)
flipped, slope = np.zeros_like(detunings), np.inf
for _ in range(8):
    solution = eagle.ode.solve(schrodinger, (0, 1), [1 + 0j, 0], (pulse,), rtol=1e-9, record=True)
    psi = solution.y_final
    flipped = abs(psi[1]) ** 2
    rate = np.hypot(detunings, pulse.amplitude)
    assert np.allclose(flipped, (pulse.amplitude / rate * np.sin(rate / 2)) ** 2, atol=1e-7)

    # The gradient of abs(z) ** 2 is 2 z.
    seed = np.array([0 * psi[0], 2 * psi[1]]) / len(detunings)
    slope = eagle.diff.reverse(solution.record, {"y_final": seed})["pulse"].amplitude
    pulse = replace(pulse, amplitude=pulse.amplitude + 2 * slope)

print(f"An amplitude of {pulse.amplitude:.4f} flips {flipped.mean():.2%} of the qubits")
assert abs(slope) < 1e-6
