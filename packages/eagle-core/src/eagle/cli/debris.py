"""The demo's model: fragments of a break-up fall through wind and thickening air.

Positions are metres east, north and up from the point below the break-up.
"""

# A kernel writes a plane by assigning to its parameter.
# mypy: disable-error-code="no-untyped-def"
# ruff: noqa: F841

import math

import numpy as np

import hawk
from hawk import Mutable, Param, Scalar, Terminated, Vector
from hawk.ir import Array
from hawk.math import exp, norm, vec

GRAVITY = 9.81
SEA_LEVEL_DENSITY, SCALE_HEIGHT = 1.225, 7200.0
JET_HEIGHT, JET_DEPTH = 11_000.0, 5000.0
START = (0.0, 0.0, 30_000.0)
DT = 0.2


@hawk.kernel
def fall(
    drag: Scalar,
    jet: Scalar,
    dt: Param,
    r: Mutable[Vector[3]],
    v: Mutable[Vector[3]],
    landed: Terminated,
):
    density = SEA_LEVEL_DENSITY * exp(-r[2] / SCALE_HEIGHT)
    wind = jet / (1 + ((r[2] - JET_HEIGHT) / JET_DEPTH) ** 2)
    airspeed = v - vec(0, wind, 0)
    v += dt * (vec(0, 0, -GRAVITY) - drag * density * norm(airspeed) * airspeed)
    r += dt * v
    landed = r[2] <= 0


def fall_in_python(drag: float, jet: float, v: list[float]) -> tuple[list[float], int]:
    """Works out without hawk where one fragment lands, and in how many steps."""
    r, steps = list(START), 0
    while r[2] > 0:
        density = SEA_LEVEL_DENSITY * math.exp(-r[2] / SCALE_HEIGHT)
        wind = jet / (1 + ((r[2] - JET_HEIGHT) / JET_DEPTH) ** 2)
        airspeed = v[0], v[1] - wind, v[2]
        braking = drag * density * math.hypot(*airspeed)
        v = [v[i] + DT * (pull - braking * airspeed[i]) for i, pull in enumerate((0, 0, -GRAVITY))]
        r = [r[i] + DT * v[i] for i in range(3)]
        steps += 1
    return r, steps


def fragments(count: int) -> dict[str, Array]:
    """Gives the planes of `count` random fragments, the same each time."""
    rng = np.random.default_rng(0)
    ballistic_coefficient = 20 * 100 ** rng.random(count)  # from 20 to 2,000 kg/m^2
    return {
        "drag": 0.5 / ballistic_coefficient,
        "jet": rng.normal(35, 6, count),
        "v": np.array([[900.0], [0.0], [-150.0]]) + rng.normal(0, 40, (3, count)),
    }
