"""Tracks 10,000 pendulums with an extended Kalman filter each, from noisy sideways positions.

The filter linearises the motion and the sensor by `jacobian`, so a new model needs no algebra.
"""

import numpy as np

import eagle
import hawk
from hawk import Matrix, Mutable, Scalar, Series, Vector
from hawk.diff import jacobian, value_and_grad
from hawk.math import outer, rng, sin, step_index, vec

DT, STEPS, GUST, NOISE = 0.02, 300, 0.02, 0.05


def moved(state):
    angle, speed = state
    speed -= DT * 9.81 * sin(angle)
    return vec(angle + DT * speed, speed)


def sensed(state):
    return sin(state[0])


@hawk.kernel
def swing(truth: Mutable[Vector[2]], readings: Mutable[Series[Scalar]]):
    random = rng(1)
    truth = moved(truth) + vec(0, random.normal(0, GUST))
    readings[step_index()] = random.normal(sensed(truth), NOISE)


@hawk.kernel
def track(
    readings: Series[Scalar], estimate: Mutable[Vector[2]], covariance: Mutable[Matrix[2, 2]]
):
    motion = jacobian(moved)(estimate)
    estimate = moved(estimate)
    covariance = motion @ covariance @ motion.T + np.diag([0, GUST**2])

    expected, sensor = value_and_grad(sensed)(estimate)
    gain = covariance @ sensor / (sensor @ covariance @ sensor + NOISE**2)
    estimate += gain * (readings[step_index()] - expected)
    covariance -= outer(gain, sensor @ covariance)


n, guess, doubt = 10_000, np.array([0.8, 0.0]), 0.1
starts = guess[:, None] + np.random.default_rng(0).normal(0, doubt, (2, n))
world = eagle.simulate(swing, starts, np.zeros((STEPS, n)), max_steps=STEPS)
found = eagle.simulate(track, world.readings, guess, doubt**2 * np.eye(2), max_steps=STEPS)

errors = (found.estimate - world.truth)[0]
error, claimed = errors.std(), np.sqrt(found.covariance[0, 0].mean())
print(f"one reading is off by {NOISE}, and the filtered angle by {error:.4f}")
print(f"the filters claim {claimed:.4f}")
assert abs(error / claimed - 1) < 0.05
