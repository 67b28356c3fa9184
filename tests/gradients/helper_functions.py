"""Smooth functions of an array of any length, written as users write them."""

import math

import numpy as np


def rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def log_sum_exp(x):
    top = x.max()
    return top + math.log(np.exp(x - top).sum())


def horner(x):
    total = 0.0
    for i in range(len(x)):
        total = total * 0.5 + (math.sin(x[i]) if x[i] > 1 else x[i] * x[i - 1])
    return total


def until_small(x):
    """A loop whose length follows the data."""
    total, weight, i = 0.0, 1.0, 0
    while weight > 1e-3:
        weight *= 0.3 + 0.1 * math.tanh(x[i % len(x)])
        total += weight * x[(i + 1) % len(x)]
        i += 1
    return total


def smoothed(x):
    """It changes a work array in place."""
    u = x.copy()
    for _ in range(3):
        for i in range(1, len(u) - 1):
            u[i] += 0.2 * (u[i - 1] * u[i + 1] - u[i])
    return u @ u


def line(x):
    out = np.zeros(len(x))
    for i in range(1, len(x) - 1):
        out[i] = x[i - 1] - 2 * x[i] + x[i + 1] + x[i] ** 3
    return out


def ring(x):
    return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + 8


def softmax(x):
    weights = np.exp(x)
    return weights / weights.sum()


def differences(x):
    return np.sqrt(x[1:] * x[:-1])


def running(x):
    out, state = np.empty(len(x)), 1.0
    for i in range(len(x)):
        state = math.cos(state) + x[i] if x[i] > 1 else state * x[i]
        out[i] = state
    return out


def moments(x):
    return np.array([x.sum(), x @ x, np.sin(x).sum()])


def arrow(x):
    """A full column, beside a diagonal."""
    return np.sin(x) * x[0]


def picked(x):
    """An index that follows the data."""
    return x * x[int(x[0] * 2) % len(x)]


SCALARS = rosenbrock, log_sum_exp, horner, until_small, smoothed
VECTORS = line, ring, softmax, differences, running, moments, arrow, picked


def point(size, seed=0):
    """Numbers that keep away from the branches at 1, and from the steps of `int(x * 2)`."""
    generator = np.random.default_rng(seed)
    return generator.uniform(0.6, 0.9, size) + 0.5 * generator.integers(0, 2, size)


def by_differences(function, x, step=1e-6):
    """The Jacobian by central differences in plain Python."""
    steps = np.eye(x.size).reshape(-1, *x.shape) * step
    columns = [(np.asarray(function(x + h)) - function(x - h)) / (2 * step) for h in steps]
    return np.stack(columns, -1).reshape((*np.shape(columns[0]), *x.shape))
