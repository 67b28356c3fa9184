"""Tracks a drifting level with 100,000 particles, as one graph for each reading.

The model is linear and Gaussian, so the Kalman filter gives the exact mean and variance.
"""

import numpy as np

import eagle
import hawk
from eagle.nodes import copy, resample
from hawk import Index, Mutable, Param, Scalar, Table
from hawk.math import rng, step_index

PARTICLES, DECAY, GUST, NOISE = 100_000, 0.9, 0.5, 0.7


@hawk.kernel
def move(
    seed: Param[Index], readings: Table[Scalar], level: Mutable[Scalar], log_weight: Mutable[Scalar]
):
    level = rng(seed).normal(DECAY * level, GUST)
    log_weight = -0.5 * ((readings[step_index()] - level) / NOISE) ** 2


@hawk.kernel
def inherit(ancestor: Index, levels: Table[Scalar], heir: Mutable[Scalar]):
    heir = levels[ancestor]


random, truth, readings = np.random.default_rng(1), 0.0, np.zeros(30)
for k in range(len(readings)):
    truth = random.normal(DECAY * truth, GUST)
    readings[k] = random.normal(truth, NOISE)

levels, heirs, log_weights = np.zeros((3, PARTICLES))
ancestors = np.zeros(PARTICLES, np.int64)
graph = (
    eagle.Graph()
    .add(eagle.deploy(move).bind(random, readings, levels, log_weights))
    .add(resample(log_weights, ancestors, random))
    .add(eagle.deploy(inherit).bind(ancestors, levels, heirs))
    .add(copy(heirs, levels))
)

mean = variance = 0.0
for reading in readings:
    graph.launch()
    mean, variance = DECAY * mean, DECAY**2 * variance + GUST**2
    gain = variance / (variance + NOISE**2)
    mean, variance = mean + gain * (reading - mean), (1 - gain) * variance
    assert abs(levels.mean() - mean) < 0.02
    assert abs(levels.var() - variance) < 0.02
print(f"the level is {levels.mean():.3f} +- {levels.std():.3f}")
print(f"Kalman's is {mean:.3f} +- {variance**0.5:.3f}")

# After a reset the graph reads from the start, and draws the same numbers.
last = levels.copy()
levels[:] = 0
graph.reset().launch(times=len(readings))
assert np.array_equal(levels, last)
