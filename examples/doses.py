"""Fits the absorption, clearance and volume of 500 patients, who each have doses of their own.

A tablet is a jump in the state, and a drip is a plain `if`. Gauss and Newton's method takes the
Jacobian of the saved states, for all the patients at once.
"""

import numpy as np

import eagle
from hawk import Scalar, Series, Vector


def body(t, y, logs: Vector[3], drip_end, amounts: Series[Scalar]):
    """The state is the mg in the gut, and the mg/L in the blood. Time is in hours."""
    absorption, clearance, volume = np.exp(logs)
    gut, level = y
    drip = 100.0 if t < drip_end else 0.0
    return -absorption * gut, (absorption * gut + drip - clearance * level) / volume


def swallow(t, y, k, logs, drip_end, amounts):
    return y[0] + amounts[k], y[1]


n, most, noise, random = 500, 6, 0.05, np.random.default_rng(0)
times = np.cumsum(random.uniform(6, 10, (most, n)), axis=0)
times[np.arange(most)[:, None] >= random.integers(3, most + 1, n)] = np.nan  # some stop early
amounts, drip_end = random.choice([100.0, 200.0, 300.0], (most, n)), random.uniform(1, 3, n)
draws = (times[:3, None] + np.array([[0.5], [1], [2], [5]])).reshape(12, n)  # after three tablets


def predict(logs):
    """The logarithm of the level at each draw, (T, n), and its Jacobian, (n, T, 3)."""
    solution = eagle.ode.solve(
        body,
        (0, 72),
        [0, 0],
        (logs, drip_end, amounts),
        t_eval=draws,
        events=eagle.ode.Schedule(times, swallow),
        record=True,
    )
    assert solution.success.all()
    assert (solution.event_counts[0] == np.isfinite(times).sum(axis=0)).all()
    levels, slopes = solution.y[1], eagle.diff.jacobian(solution.record, "y", "logs")[1]
    return np.log(levels), np.moveaxis(slopes / levels[:, None], 2, 0)


usual = np.log([[1.0], [4.0], [35.0]])  # per hour, L/h and L
truth = usual + random.normal(0, 0.25, (3, n))
measured = predict(truth)[0] + random.normal(0, noise, draws.shape)

logs = np.tile(usual, n)
for _ in range(8):
    predicted, slopes = predict(logs)
    logs = logs + np.einsum("nit,tn->in", np.linalg.pinv(slopes), measured - predicted)

# A right fit with a right Jacobian misses the truth by one standard error, on average.
errors = noise * np.linalg.norm(np.linalg.pinv(predict(logs)[1]), axis=2).T
scores = np.sqrt(np.mean(((logs - truth) / errors) ** 2, axis=1))
print(f"{n} patients took {np.isfinite(times).sum():,} tablets, and had {len(draws)} draws each.")
for i, name in enumerate(["Absorption", "Clearance", "Volume"]):
    miss = np.std(logs[i] - truth[i])
    print(f"{name} is found to {miss:.1%}, which is {scores[i]:.2f} standard errors.")
assert np.allclose(scores, 1, atol=0.15)
