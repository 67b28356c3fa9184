"""Finds where each of 100,000 robot arms must bend to reach its own point, by Newton's method.

The kernel is told only where the hand is for given angles. `jacobian` gives it the rest.
"""

import numpy as np

import hawk
from hawk import Mutable, Vector
from hawk.diff import jacobian
from hawk.math import cos, norm, sin, solve, vec

UPPER, LOWER, TOLERANCE = 1.0, 0.7, 1e-12


def hand(angles):
    shoulder, elbow = angles
    upper = UPPER * vec(cos(shoulder), sin(shoulder))
    return upper + LOWER * vec(cos(shoulder + elbow), sin(shoulder + elbow))


@hawk.kernel
def reach(point: Vector[2], angles: Mutable[Vector[2]]):
    steps = 0
    while norm(hand(angles) - point) > TOLERANCE and steps < 50:
        change = solve(jacobian(hand)(angles), point - hand(angles))
        angles += change / max(1.0, 2 * norm(change))  # far from the answer, take a short step
        steps += 1
    return steps


n, random = 100_000, np.random.default_rng(0)
distance, bearing = random.uniform(0.4, 1.6, n), random.uniform(0, np.pi / 2, n)
points = distance * np.array([np.cos(bearing), np.sin(bearing)])
angles = np.array([np.zeros(n), np.full(n, np.pi / 2)])
steps = reach(points, angles)

elbow = np.arccos((distance**2 - UPPER**2 - LOWER**2) / (2 * UPPER * LOWER))
error = np.abs(angles[1] - elbow).max()
print(f"{n:,} arms took {steps.min()} to {steps.max()} steps")
print(f"the elbows are within {error:.0e} of the law of cosines")
assert error < 1e-10
