"""Numerical routines in plain NumPy, as Numba's users write them.

Each runs unchanged in Python and as a kernel's helper. It takes two floats between 0.2 and 0.9, and
a count from 2 to 200 that may differ by sample.
"""

import numpy as np


def tree(spot, p, n):
    """An American put on a binomial tree."""
    v = np.zeros(201)
    for j in range(n + 1):
        v[j] = max(1.0 - spot * np.exp(0.02 * (2 * j - n)), 0.0)
    for i in range(n - 1, -1, -1):
        for j in range(i + 1):
            held = 0.999 * (p * v[j + 1] + (1 - p) * v[j])
            v[j] = max(held, 1.0 - spot * np.exp(0.02 * (2 * j - i)))
    return v[0]


def thomas(x, off, n):
    """A tridiagonal solve."""
    d, r = np.empty(1000), np.empty(1000)
    for i in range(n):
        d[i], r[i] = 3 + x * i / n, x
    for i in range(1, n):
        factor = off / d[i - 1]
        d[i] -= factor * off
        r[i] -= factor * r[i - 1]
    r[n - 1] /= d[n - 1]
    for i in range(n - 2, -1, -1):
        r[i] = (r[i] - off * r[i + 1]) / d[i]
    return r[0] + r[n // 2]


def heat(x, rate, n):
    """Explicit steps of the heat equation."""
    u, v = np.zeros(200), np.zeros(200)
    u[90:110] = x
    for _ in range(5 * n):
        for j in range(1, 199):
            v[j] = u[j] + rate / 2 * (u[j - 1] - 2 * u[j] + u[j + 1])
        u, v = v, u
    return np.sum(u * u)


def insertion_sort(x, p, n):
    """Two quantiles of a sorted list."""
    v = np.empty(200)
    for i in range(n):
        v[i] = np.sin(1.7 * i + x) * p
    for i in range(1, n):
        item, j = v[i], i
        while j > 0 and v[j - 1] > item:
            v[j] = v[j - 1]
            j -= 1
        v[j] = item
    return v[n // 2] * v[n // 3]


def pivoted(x, p, n):
    """A log-determinant, by elimination through a permutation."""
    size = 2 + n // 20
    a, order = np.empty((12, 12)), np.arange(12)
    for i in range(size):
        for j in range(size):
            a[i, j] = np.sin(x + i * i + 3 * j * i) + p * (i + j == size - 1)
    total = 0.0
    for k in range(size):
        for i in range(k + 1, size):
            if abs(a[order[i], k]) > abs(a[order[k], k]):
                order[i], order[k] = order[k], order[i]
        top = order[k]
        total += np.log(abs(a[top, k]))
        for i in range(k + 1, size):
            factor = a[order[i], k] / a[top, k]
            for j in range(k, size):
                a[order[i], j] -= factor * a[top, j]
    return total


def time_warping(phase, gain, n):
    """The distance between two signals by dynamic time warping."""
    length = 2 + n // 8
    cost = np.full((28, 21), np.inf)
    cost[0, 0] = 0.0
    for i in range(1, length + 1):
        for j in range(1, 21):
            gap = np.sin(0.4 * i + phase) - gain * np.cos(0.3 * j)
            cost[i, j] = gap**2 + min(cost[i - 1, j], cost[i, j - 1], cost[i - 1, j - 1])
    return cost[length, -1]


def knapsack(x, p, n):
    """The best value that fits a capacity, by dynamic programming."""
    best = np.zeros(201)
    for item in range(20):
        weight, value = 1 + item * 7 % 23, 1 + np.sin(x * item) ** 2 + p * item
        for room in range(n, weight - 1, -1):
            best[room] = max(best[room], best[room - weight] + value)
    return best[n]


def burgers(height, viscosity, n):
    """Burgers' equation on a ring, with upwind differences of whole arrays."""
    u = 1 + height * np.sin(np.linspace(0, 2 * np.pi, 80, endpoint=False))
    for _ in range(n):
        left, right = np.roll(u, 1), np.roll(u, -1)
        u = u - 0.1 * (u**2 - left**2) + 0.1 * viscosity * (left - 2 * u + right)
    return u[20] + u.var()


def poisson(source, edge, n):
    """Jacobi's iterations for Poisson's equation on a square."""
    u = np.zeros((12, 12))
    u[0] = edge
    for _ in range(n):
        around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
        u[1:-1, 1:-1] = (around + 0.1 * source) / 4
    return np.mean(u**2)


TIMES = np.linspace(0, 4, 20)
HEIGHTS = np.sin(2 * TIMES) + 0.1 * np.cos(17 * TIMES)


def gaussian_process(scale, noise, n):
    """The log-likelihood of a Gaussian process, and its mean and variance at a new point."""
    gaps = TIMES[:, None] - TIMES[None, :]
    covariance = np.exp(-0.5 * (gaps / scale) ** 2) + noise**2 * np.eye(len(TIMES))
    lower = np.linalg.cholesky(covariance)
    weights = np.linalg.solve(lower.T, np.linalg.solve(lower, HEIGHTS))
    likelihood = -0.5 * HEIGHTS @ weights - np.sum(np.log(np.diag(lower)))
    cross = np.exp(-0.5 * ((TIMES - n / 50) / scale) ** 2)
    spread = np.linalg.solve(lower, cross)
    return likelihood, cross @ weights, 1 - spread @ spread


POINTS = np.random.default_rng(0).uniform(0, 1, (100, 2))
LABELS = np.sin(3 * POINTS[:, 0]) + POINTS[:, 1]


def nearest_neighbours(x, y, n):
    """Regression on the nearest points, weighted by their closeness."""
    distances = np.sqrt(np.sum((POINTS - np.array([x, y])) ** 2, axis=1))
    nearest = np.argsort(distances)[: 2 + n % 7]
    weights = 1 / distances[nearest]
    return np.sum(weights * LABELS[nearest]) / np.sum(weights)


MEMBERS = np.random.default_rng(1).normal(size=(30, 20))
SENSORS = np.random.default_rng(2).normal(size=(17, 30)) / 5
ERRORS = np.random.default_rng(3).normal(size=(17, 20))


def ensemble_kalman(inflation, noise, n):
    """An ensemble Kalman filter's update, with perturbed observations."""
    mean = MEMBERS.mean(axis=1, keepdims=True)
    anomalies = (1 + inflation) * (MEMBERS - mean)
    ensemble, seen = mean + anomalies, SENSORS @ anomalies
    count = ensemble.shape[1] - 1
    covariance = seen @ seen.T / count + noise**2 * np.eye(len(SENSORS))
    innovations = n / 100 + noise * ERRORS - SENSORS @ ensemble
    ensemble += anomalies @ seen.T / count @ np.linalg.solve(covariance, innovations)
    return ensemble[0].mean(), ensemble.var(axis=1).sum()


def gauss_newton(rate, offset, n):
    """Fits a decay by a few steps of linear least squares."""
    data = np.exp(-rate * TIMES) + 0.05 * offset * HEIGHTS
    guess = np.array([1.0, 0.5])
    for _ in range(2 + n % 3):
        decay = np.exp(-guess[1] * TIMES)
        jacobian = np.column_stack((decay, -guess[0] * TIMES * decay))
        step, _, _, _ = np.linalg.lstsq(jacobian, data - guess[0] * decay, rcond=None)
        guess += step
    return guess


def hidden_markov(stay, width, n):
    """The log-likelihood of a hidden Markov model, by the scaled forward algorithm."""
    means = np.linspace(-1, 1, 3)
    transitions = stay * np.eye(3) + (1 - stay) / 3
    belief, total = np.full(3, 1 / 3), 0.0
    for t in range(n):
        belief = belief @ transitions * np.exp(-0.5 * ((HEIGHTS[t % 20] - means) / width) ** 2)
        total += np.log(belief.sum() / width)
        belief /= belief.sum()
    return total
