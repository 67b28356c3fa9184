"""Finds the currents that make Hodgkin and Huxley's neuron fire after 1,000 chosen delays.

The spike is an event, and Newton's method uses the gradient of its time. SciPy checks the result.
"""

import numpy as np
from scipy.integrate import solve_ivp

import eagle

REST = [-65.0, 0.053, 0.596, 0.318]  # the voltage in mV, and the gates m, h and n


def ramp(x):
    return x / -np.expm1(-x) if x != 0 else 1.0


def membrane(t, y, current):
    v, m, h, n = y
    opening = np.r_[ramp((v + 40) / 10), 0.07 * np.exp(-(v + 65) / 20), ramp((v + 55) / 10) / 10]
    closing = np.r_[
        4 * np.exp(-(v + 65) / 18), 1 / (1 + np.exp(-(v + 35) / 10)), np.exp(-(v + 65) / 80) / 8
    ]
    ions = 120 * m**3 * h * (v - 50) + 36 * n**4 * (v + 77) + 0.3 * (v + 54.4)
    return np.append(current - ions, opening * (1 - y[1:]) - closing * y[1:])


def spike(t, y, *args):
    return y[0]


delays = np.linspace(1.0, 3.0, 1000)  # ms
currents = np.full(len(delays), 4.0)  # µA/cm²
misses = np.full(len(delays), np.inf)
for _ in range(7):
    solution = eagle.ode.solve(membrane, (0, 20), REST, (currents,), until=spike, record=True)
    misses = solution.t_final - delays
    slopes = eagle.diff.reverse(solution.record, {"t_final": np.ones(len(delays))}, "current")
    currents = currents - misses / slopes["current"]

for i in (0, 500, 999):
    check = solve_ivp(membrane, (0, 4), REST, args=(currents[i],), events=spike, rtol=1e-8)
    assert check.t_events is not None
    fired = check.t_events[0][0]
    print(f"{currents[i]:.3f} uA/cm2 should fire at {delays[i]:.4f} ms; SciPy finds {fired:.4f}")
    assert abs(fired - delays[i]) < 1e-4
assert np.allclose(delays + misses, delays)
