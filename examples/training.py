"""Trains a torch module to aim a ball through the air, by `backward()` through a simulation.

The module maps a target's distance to a launch velocity. It is never shown a right answer, only
where its balls land.
"""

import torch

import eagle
import hawk
from hawk import Mutable, Param, Scalar, Terminated, Vector
from hawk.math import norm, vec

DT, DRAG, REACH = 0.02, 0.02, 30.0


@hawk.kernel
def fly(
    drag: Param, v: Mutable[Vector[2]], r: Mutable[Vector[2]], at: Mutable[Scalar], down: Terminated
):
    v += DT * (vec(0, -9.81) - drag * norm(v) * v)
    r += DT * v
    if r[1] < 0:
        # A gradient holds the number of steps fixed, so go back along the last one to the ground.
        at = r[0] - r[1] * v[0] / v[1]
        down = True


def misses(aim, distances):
    velocities = 20 * torch.nn.functional.softplus(aim(distances[:, None] / REACH))
    return distances - eagle.simulate(fly, DRAG, velocities.T, max_steps=2_000).at


torch.manual_seed(0)
aim = torch.nn.Sequential(torch.nn.Linear(1, 16), torch.nn.Tanh(), torch.nn.Linear(16, 2))
optimiser = torch.optim.LBFGS(aim.parameters(), max_iter=60, line_search_fn="strong_wolfe")
targets, unseen = 5 + (REACH - 5) * torch.rand(2, 256)


def loss():
    optimiser.zero_grad()
    value = misses(aim, targets).square().mean()
    value.backward()
    return value


with torch.no_grad():
    before = misses(aim, unseen).abs().mean()
optimiser.step(loss)
with torch.no_grad():
    after = misses(aim, unseen).abs().mean()

print(f"The mean miss of new targets fell from {before:.2f} m to {after:.2f} m.")
assert after < 0.2 < 5 < before
