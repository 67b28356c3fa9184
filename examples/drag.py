"""Recovers a drag coefficient from noisy heights of 2,000 thrown balls, with SciPy's optimiser.

Each ball is seen at every step of its own flight. One simulation gives the misfit of a guess, and
its reverse gives the slope.
"""

from functools import partial

import numpy as np
from scipy.optimize import minimize

import eagle
import hawk
from hawk import Index, Mutable, Param, Scalar, Series, Terminated, Vector
from hawk.math import norm, step_index, vec

DT, MAX_STEPS, NOISE, TRUE_DRAG = 0.02, 400, 0.5, 0.02


@hawk.kernel
def fly(drag: Param, r: Mutable[Vector[2]], v: Mutable[Vector[2]]):
    v += DT * (vec(0, -9.81) - drag * norm(v) * v)
    r += DT * v


@hawk.kernel
def watch(r: Vector[2], heights: Mutable[Series[Scalar]], landed: Terminated):
    heights[step_index()] = r[1]
    landed = r[1] <= 0


@hawk.kernel
def compare(
    r: Vector[2], heights: Series[Scalar], seen: Index, misfit: Mutable[Scalar], done: Terminated
):
    misfit += (r[1] - heights[step_index()]) ** 2
    # It stops with the observations. To stop at the ground would make the misfit jump with drag.
    done = step_index() + 1 >= seen


n, random = 2000, np.random.default_rng(0)
throw = partial(eagle.simulate, r=(0.0, 2.0), v=random.uniform(5, 30, (2, n)), max_steps=MAX_STEPS)
truth = throw([fly, watch], drag=TRUE_DRAG, heights=np.zeros((MAX_STEPS, n)))
observed = random.normal(truth.heights, NOISE)
count = truth.sample_steps.sum()


def misfit_and_slope(guess):
    """The guess is the logarithm of the drag, which keeps that positive."""
    drag = np.exp(guess[0])
    run = throw([fly, compare], drag=drag, heights=observed, seen=truth.sample_steps, record=True)
    gradients = eagle.diff.reverse(run.record, {"misfit": np.full(n, 1 / count)}, wrt="drag")
    return run.misfit.sum() / count, [gradients["drag"] * drag]


fit = minimize(misfit_and_slope, [np.log(0.1)], jac=True, method="L-BFGS-B")
drag = np.exp(fit.x[0])
print(f"{count:,} heights and {fit.nfev} runs give a drag of {drag:.5f}; the truth is {TRUE_DRAG}")
print(f"what is left is {np.sqrt(fit.fun):.3f} m a height; the noise is {NOISE} m")
assert abs(drag / TRUE_DRAG - 1) < 0.01
