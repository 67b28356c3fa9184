"""Flies 10,000 two-stage rockets from the pad to the ground, in one solve.

Events drop the booster, end the burn, record the apogee and open the parachute. The phase of the
flight is a part of the state. Forward mode tells what a kilogram more costs in height.
"""

import numpy as np

import eagle
from eagle.ode import Event
from hawk import Scalar, Table
from hawk.math import exp, interp

BOOST, SUSTAIN, COAST, PARACHUTE = range(4)
GRAVITY, EXHAUST = 9.80665, 2000.0  # m/s², and m/s
BOOSTER, BOOSTER_FUEL, UPPER_FUEL, OPENING = 8.0, 10.0, 4.0, 1000.0  # kg, and a height in m
BODY, CANOPY = 0.006, 3.0  # m², times the coefficient of drag
# From the U.S. Standard Atmosphere, 1976 (NOAA, NASA and the U.S. Air Force), in m and kg/m³.
HEIGHTS = np.array([0, 5e3, 10e3, 15e3, 20e3, 25e3, 30e3])
DENSITIES = np.array([1.225, 0.7364, 0.4135, 0.1948, 0.08891, 0.04008, 0.01841])


def flight(t, y, dry, thrust, wind, heights: Table[Scalar], log_density: Table[Scalar]):
    """In a plane, with the thrust straight up. The fuel is that of the stage that burns."""
    _, height, across, up, fuel, phase = y
    mass = dry + fuel + (BOOSTER + UPPER_FUEL if phase == BOOST else 0)
    push = thrust if phase == BOOST else thrust / 4 if phase == SUSTAIN else 0
    area = CANOPY if phase == PARACHUTE else BODY
    drag = exp(interp(height, heights, log_density)) * area * np.hypot(across - wind, up) / 2
    ax, ay = drag * (wind - across) / mass, (push - drag * up) / mass - GRAVITY
    return across, up, ax, ay, -push / EXHAUST, 0


def next_stage(t, y, *args):
    return *y[:4], UPPER_FUEL if y[5] == BOOST else 0, y[5] + 1


def deploy(t, y, *args):
    return *y[:5], PARACHUTE


n, random = 10_000, np.random.default_rng(0)
dry, thrust, wind = random.normal(16, 0.3, n), random.normal(4000, 120, n), random.normal(5, 2, n)
events = [
    Event(lambda t, y, *args: y[4], -1, next_stage),  # twice: the tank is empty
    Event(lambda t, y, *args: y[3], -1),  # the apogee
    Event(lambda t, y, *args: y[1] - OPENING, -1, deploy),
    Event(lambda t, y, *args: y[1], -1, terminal=True),
]
args = dry, thrust, wind, HEIGHTS, np.log(DENSITIES)
start = [0, 0, 0, 0, BOOSTER_FUEL, BOOST]
solution = eagle.ode.solve(flight, (0, 2000), start, args, events=events, record=True)
print(solution)
assert (solution.event == 3).all()
assert (np.transpose(solution.event_counts) == [2, 1, 1, 1]).all()
staging = solution.t_events[0][0]
assert np.allclose(staging, BOOSTER_FUEL * EXHAUST / thrust)

apogee, (drift, _, _, sinking) = solution.y_events[1][1, 0], solution.y_final[:4]
assert np.allclose(sinking**2, 2 * dry * GRAVITY / (DENSITIES[0] * CANOPY), rtol=0.01)
by_mass = eagle.diff.forward(solution.record, {"dry": np.ones(n)})["y_events[1]"][1, 0]
heavier = eagle.ode.solve(flight, (0, 2000), start, (dry + 0.1, *args[1:]), events=events)
assert np.allclose(heavier.y_events[1][1, 0] - apogee, 0.1 * by_mass, rtol=0.1)

print(f"They stage at {staging.mean():.1f} s, and peak at {apogee.mean():,.0f} m.")
print(f"They land {drift.mean():,.0f} m downwind, give or take {drift.std():.0f} m.")
print(f"A kilogram more takes {-np.median(by_mass):.0f} m off the apogee.")
