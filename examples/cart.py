"""Swings 1,000 pendulums on carts, whose equations SymPy derives from their Lagrangian.

Springy buffers end the track. What `lambdify` writes is the solver's `f`, and also a kernel for the
energy, which must be conserved. The gradient by the pendulum's length is checked by differences.
"""

import numpy as np
import sympy as sp

import eagle
import hawk

CART, BOB, GRAVITY, BUFFER, TRACK = 1.0, 0.3, 9.81, 2000.0, 0.5  # in kg, m and s

t, x, angle, v, spin, length = sp.symbols("t x angle v spin length", real=True)
places, speeds = sp.Matrix([x, angle]), sp.Matrix([v, spin])
height = -length * sp.cos(angle)
bob = sp.Matrix([x + length * sp.sin(angle), height])
velocity = bob.jacobian(places) * speeds
kinetic = (CART * v**2 + BOB * velocity.dot(velocity)) / 2
squeeze = sp.Max(0, sp.Abs(x) - TRACK)
potential = BOB * GRAVITY * height + BUFFER * squeeze**3

lagrangian = sp.Matrix([kinetic - potential])
momenta = lagrangian.jacobian(speeds).T
forces = lagrangian.jacobian(places).T - momenta.jacobian(places) * speeds
state = places.col_join(speeds)
slopes = speeds.col_join(momenta.jacobian(speeds).LUsolve(forces))
f = sp.lambdify((t, state, length), slopes, cse=True)
energy = hawk.kernel(sp.lambdify((*state, length), kinetic + potential))

n = 1000
start = np.array([np.zeros(n), np.linspace(0.1, 2.0, n), np.ones(n), np.zeros(n)])
lengths = np.full(n, 0.8)


def swing(lengths, record=False):
    return eagle.ode.solve(f, (0, 2), start, (lengths,), rtol=1e-12, atol=1e-12, record=record)


solution = swing(lengths, record=True)
drift = abs(energy(*solution.y_final, lengths) - energy(*start, lengths)).max()
print(f"After 2 s, no energy has changed by more than {drift:.1e} J")
assert drift < 1e-7

seeds = np.zeros((4, n))
seeds[0] = 1  # where the cart ends
gradient = eagle.diff.reverse(solution.record, {"y_final": seeds}, "length")["length"]
difference = (swing(lengths + 1e-5).y_final[0] - swing(lengths - 1e-5).y_final[0]) / 2e-5
print(f"The first cart ends {gradient[0]:.4f} m further for each metre of its pendulum")
assert np.allclose(gradient, difference, rtol=1e-3, atol=1e-3)
