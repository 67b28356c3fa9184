"""Gamma and binomial draws beside NumPy's, on one thread. A run draws once for each sample."""

import numpy as np

import hawk
from benchmarks import measure
from hawk import Index, Param, Scalar
from hawk.math import rng

_SAMPLES = 1_000_000
#: The samples of each row, and the least ratio of its peer's time to ours.
ROWS = dict.fromkeys(
    (
        *("gamma", "gamma_small", "gamma_mixed"),
        *("binomial", "binomial_small", "binomial_huge", "binomial_mixed"),
    ),
    (_SAMPLES, 1.5),
)


def _gamma(shape):
    @hawk.kernel
    def draw(seed: Param[Index], shape: Scalar if np.ndim(shape) else Param[Scalar]):
        return rng(seed).gamma(shape)

    return draw, "gamma", (shape,), shape, shape


def _binomial(n, p):
    count, chance = (Index, Scalar) if np.ndim(n) else (Param[Index], Param[Scalar])

    @hawk.kernel
    def draw(seed: Param[Index], n: count, p: chance):
        return rng(seed).binomial(n, p)

    return draw, "binomial", (n, p), n * p, n * p * (1 - p)


def _require_law(what, values, mean, variance):
    """The tools draw different numbers, so each must have the exact mean and variance."""
    scores = (values - mean) / np.sqrt(variance)
    for moment, exact in (scores, 0), (scores**2, 1):
        if not abs(moment.mean() - exact) < 5 * moment.std() / len(scores) ** 0.5:
            raise SystemExit(f"{what} has another distribution")


def milliseconds(row, rounds):
    n, random = ROWS[row][0], np.random.default_rng(0)

    def spread(low, high):
        return np.exp(random.uniform(np.log(low), np.log(high), n))

    draw, method, parameters, mean, variance = {
        "gamma": lambda: _gamma(2.5),
        "gamma_small": lambda: _gamma(0.5),
        "gamma_mixed": lambda: _gamma(spread(0.1, 100)),
        "binomial": lambda: _binomial(1000, 0.3),
        "binomial_small": lambda: _binomial(20, 0.2),
        "binomial_huge": lambda: _binomial(10**9, 0.3),
        "binomial_mixed": lambda: _binomial(spread(10, 1e5).astype(int), spread(0.01, 0.9)),
    }[row]()
    runs = {
        measure.OURS: lambda: draw(1, *parameters, samples=n),
        "numpy": lambda: getattr(random, method)(*parameters, size=n),
    }
    threads = hawk.get_num_threads()
    hawk.set_num_threads(1)
    try:
        for tool, run in runs.items():
            _require_law(f"{row}: {tool}'s draw", run(), mean, variance)
        return measure.fastest(runs, rounds)
    finally:
        hawk.set_num_threads(threads)
