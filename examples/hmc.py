"""Samples the posterior of the eight schools with 2,000 chains of Hamiltonian Monte Carlo.

The model is its log density alone: the kernel takes the gradient. The data are Rubin's (1981).
"""

import numpy as np

import eagle
import hawk
from hawk import Index, Mutable, Param, Scalar, Vector
from hawk.diff import grad
from hawk.math import exp, log, log1p, rng

EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
CHAINS, DRAWS, LEAPS = 2000, 300, 12


def log_density(q):
    """The mean has a normal prior of 5, and the spread a half-Cauchy prior of 5."""
    mean, spread, offsets = 5 * q[0], exp(q[1]), q[2:]
    misfits = (EFFECTS - mean - spread * offsets) / ERRORS
    prior = q[1] - log1p((spread / 5) ** 2) - (q[0] ** 2 + offsets @ offsets) / 2
    return prior - misfits @ misfits / 2


@hawk.kernel
def draw(seed: Param[Index], q: Mutable[Vector[10]], accepted: Mutable[Scalar]):
    random = rng(seed)
    size, p, trial = random.uniform(0.1, 0.4), random.standard_normal(10), q
    before = log_density(q) - p @ p / 2
    for _ in range(LEAPS):
        trial = trial + size / 2 * p
        p = p + size * grad(log_density)(trial)
        trial = trial + size / 2 * p
    if log(random.random()) < log_density(trial) - p @ p / 2 - before:
        q, accepted = trial, accepted + 1 / DRAWS


result = eagle.simulate(draw, seed=1, samples=CHAINS, max_steps=DRAWS)
mean, spread = 5 * result.q[0].mean(), np.exp(result.q[1]).mean()

# With the schools' own effects integrated out, the posterior is a sum over a grid.
means, spreads = np.meshgrid(np.linspace(-20, 30, 500), np.linspace(0.05, 59.95, 600))
variances = ERRORS**2 + spreads[..., None] ** 2
fits = np.exp(-((EFFECTS - means[..., None]) ** 2) / variances / 2) / np.sqrt(variances)
weights = fits.prod(-1) * np.exp(-(means**2) / 50) / (1 + (spreads / 5) ** 2)
exact_mean, exact_spread = (np.average(x, weights=weights) for x in (means, spreads))

print(f"{result.accepted.mean():.0%} of the draws were accepted")
print(f"the mean effect is {mean:.2f}, and by quadrature {exact_mean:.2f}")
print(f"the spread between schools is {spread:.2f}, and by quadrature {exact_spread:.2f}")
assert abs(mean - exact_mean) < 0.3 and abs(spread - exact_spread) < 0.3
