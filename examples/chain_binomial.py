"""Runs 200,000 outbreaks in a school by Reed and Frost's chain-binomial model.

A step is one generation of cases, each of whom may infect each susceptible pupil. The exact chance
of each final size checks the result.
"""

import math

import numpy as np

import eagle
import hawk
from hawk import Index, Mutable, Param, Terminated

PUPILS, CONTAGION, OUTBREAKS = 60, 0.03, 200_000


def risk(ill):
    """The chance that a susceptible pupil does not escape all of the ill."""
    return 1 - (1 - CONTAGION) ** ill


@hawk.kernel
def generation(
    seed: Param[Index], susceptible: Mutable[Index], ill: Mutable[Index], over: Terminated
):
    ill = hawk.math.rng(seed).binomial(susceptible, risk(ill))
    susceptible -= ill
    over = ill == 0


def exact_sizes():
    """The chance of passing through each state, and so of ending with each number infected."""
    chance = np.zeros((PUPILS, PUPILS))
    chance[PUPILS - 1, 1] = 1
    for susceptible in reversed(range(PUPILS)):
        reached, p = chance[susceptible, 1:].copy(), risk(np.arange(1, PUPILS))
        for cases in range(susceptible + 1):
            step = math.comb(susceptible, cases) * p**cases * (1 - p) ** (susceptible - cases)
            chance[susceptible - cases, cases] += reached @ step
    return np.append(0, chance[::-1, 0])


result = eagle.simulate(generation, 1, PUPILS - 1, 1, samples=OUTBREAKS, max_steps=PUPILS)
sizes, exact = np.subtract(PUPILS, result.susceptible), exact_sizes()
shares = np.bincount(sizes, minlength=PUPILS + 1) / OUTBREAKS

print(f"an outbreak reached {sizes.mean():.2f} pupils; exactly, {exact @ range(PUPILS + 1):.2f}")
print(f"{(sizes <= 5).mean():.1%} reached at most 5; exactly, {exact[:6].sum():.1%}")
assert result.status == "finished"
assert (abs(shares - exact) <= 4.5 * np.sqrt(exact / OUTBREAKS)).all()
