"""Derivatives beside the other ways to get them here: a `jvp` for each direction, or by hand.

Each row gives its runs by name, and all of them must give the same array.
"""

import numpy as np

import eagle
import hawk
from benchmarks import measure
from hawk import Index, Mutable, Param, Scalar, Table, Vector
from hawk.diff import grad, jacobian, jvp
from hawk.math import exp, log, log1p, norm, rng, vec

#: The samples of each row, and the least ratio of its peer's time to ours.
ROWS = {
    "jacobian": (20_000, 1),
    "sparse": (2_000, 3),
    "stm": (2_000, 1),
    "hmc": (4_000, 0.9),
    "hmc_wide": (500, 0.9),
}
_LEAPS, _DRAWS, _LEAP = 10, 10, 0.05


def orbit(y):
    """The slopes of a satellite's state, with drag and the Earth's bulge."""
    r, v = y[:3], y[3:]
    d = norm(r)
    bulge = 0.0016 / d**5 * r * (5 * (r[2] / d) ** 2 - vec(1, 1, 3))
    return vec(*v, *(bulge - r / d**3 - 1e-4 * exp(50 * (1 - d)) * norm(v) * v))


def reacting(u):
    """Diffusion along a ring, with an Arrhenius source."""
    return np.roll(u, 1) - 2 * u + np.roll(u, -1) + exp(-1 / u)


def _jacobians(function, x):
    """Each gives a weighted sum of the columns, so that writing them all does not set the time."""
    size = len(x)
    weights = np.linspace(1, 2, size)

    @hawk.kernel
    def whole(x: Vector[size]):
        return jacobian(function)(x) @ weights

    @hawk.kernel
    def plain(x: Vector[size]):
        return function(x)

    column, seeds = jvp(plain), np.eye(size)

    def by_columns():
        return [column(x, seed) for seed in seeds]

    return {measure.OURS: lambda: whole(x), "jvps": by_columns}, lambda c: np.tensordot(
        weights, c, 1
    )


def _satellites(n):
    return np.array([1.05, 0, 0.1, 0, 0.95, 0.2])[:, None] + np.random.default_rng(0).normal(
        0, 0.005, (6, n)
    )


def _stm(n):
    @hawk.kernel
    def step(y: Mutable[Vector[6]]):
        y += 0.01 * orbit(y + 0.005 * orbit(y))

    y, tangent, options = _satellites(n), jvp(step), {"max_steps": 100}

    def whole():
        return eagle.diff.jacobian(eagle.simulate(step, y, record=True, **options).record, "y", "y")

    def by_columns():
        return [eagle.simulate(tangent, y=y, dot_y=seed, **options).dot_y for seed in np.eye(6)]

    return {measure.OURS: whole, "jvps": by_columns}, lambda columns: np.stack(columns, 1)


def logistic(w, features, labels):
    """The negative log density of a logistic regression's weights."""
    total = w @ w / 2
    for i in range(len(labels)):
        total += log1p(exp(-labels[i] * (features[i] @ w)))
    return total


def logistic_slope(w, features, labels):
    slope = w
    for i in range(len(labels)):
        slope = slope - labels[i] / (1 + exp(labels[i] * (features[i] @ w))) * features[i]
    return slope


def field(w, features, labels):
    """That of a quartic field on a chain."""
    return ((w[1:] - w[:-1]) ** 2).sum() / 2 + (w**4).sum() / 4


def field_slope(w, features, labels):
    slope, pull = w**3, w[1:] - w[:-1]
    slope[1:] += pull
    slope[:-1] -= pull
    return slope


def _hmc(n, size, energy, by_hand):
    def sampler(slope):
        @hawk.kernel
        def draw(
            seed: Param[Index],
            features: Table[Vector[8]],
            labels: Table[Scalar],
            w: Mutable[Vector[size]],
        ):
            random = rng(seed)
            q, p = w, random.standard_normal(size)
            before = energy(q, features, labels) + p @ p / 2
            for _ in range(_LEAPS):
                q = q + _LEAP / 2 * p
                p = p - _LEAP * slope(q, features, labels)
                q = q + _LEAP / 2 * p
            if log(random.random()) < before - energy(q, features, labels) - p @ p / 2:
                w = q

        return lambda: eagle.simulate(draw, 1, features, labels, samples=n, max_steps=_DRAWS).w

    random = np.random.default_rng(0)
    features, labels = random.normal(size=(50, 8)), random.choice([-1.0, 1.0], 50)
    return {measure.OURS: sampler(grad(energy)), "by hand": sampler(by_hand)}, lambda w: w


def milliseconds(row, rounds):
    n = ROWS[row][0]
    runs, as_ours = {
        "jacobian": lambda: _jacobians(orbit, _satellites(n)),
        "sparse": lambda: _jacobians(reacting, np.random.default_rng(0).uniform(1, 2, (40, n))),
        "stm": lambda: _stm(n),
        "hmc": lambda: _hmc(n, 8, logistic, logistic_slope),
        "hmc_wide": lambda: _hmc(n, 100, field, field_slope),
    }[row]()
    ours, theirs = (run() for run in runs.values())
    if not np.allclose(ours, as_ours(theirs), rtol=1e-8, atol=1e-8):
        raise SystemExit(f"{row}: the ways disagree")
    return measure.fastest(runs, rounds)
