"""The ensembles, written as an ordinary user would write them, and the measure of their errors."""

import dataclasses
from collections.abc import Callable

import numpy as np

from benchmarks.ivp_set import POLLU

#: Of the sun, Jupiter, Saturn, Uranus and Neptune, in suns. Lengths are in au, and times in years.
MASSES = 1.0, 9.548e-4, 2.859e-4, 4.366e-5, 5.151e-5
GRAVITY = 4 * np.pi**2
_RADII = 5.203, 9.537, 19.19, 30.07
_BULGE = 1.5 * 1.08263e-3
DIFFUSION = 0.02


@dataclasses.dataclass(frozen=True)
class Model:
    """`y' = f(t, y)` from the time 0 to `t1`, for each column of `y0`."""

    f: Callable
    t1: float
    y0: np.ndarray
    is_stiff: bool = False
    #: The size below which a component's error counts as absolute. So `atol` is this times `rtol`.
    floor: float = 1.0
    #: Whether the answer goes on with the derivative of the final state by `y0`, row by row.
    with_transition: bool = False

    def error(self, answer, reference):
        """The largest of any component of any sample that the reference has."""
        gap = answer[:, : reference.shape[1]] - reference
        return float(np.max(abs(gap) / (self.floor + abs(reference))))

    def first(self, samples):
        return dataclasses.replace(self, y0=self.y0[:, :samples])


def _uniform(*arguments):
    return np.random.default_rng(2026).uniform(*arguments)


def pollution():
    """Each sample starts with its own amounts."""
    y0 = np.array(POLLU.y0)[:, None] * _uniform(0.5, 1.5, (20, 256))
    return Model(POLLU.f, POLLU.t1, y0, is_stiff=True, floor=1e-4)


def reacting_line(t, y):
    """Hairer and Wanner's Brusselator with diffusion. Its ends are held at u = 1 and v = 3."""
    cells = len(y) // 2
    rate, slope = DIFFUSION * (cells + 1) ** 2, np.empty(len(y))
    for i in range(cells):
        u, v = y[2 * i], y[2 * i + 1]
        left_u, left_v = (y[2 * i - 2], y[2 * i - 1]) if i > 0 else (1.0, 3.0)
        right_u, right_v = (y[2 * i + 2], y[2 * i + 3]) if i < cells - 1 else (1.0, 3.0)
        slope[2 * i] = 1 + u * u * v - 4 * u + rate * (left_u - 2 * u + right_u)
        slope[2 * i + 1] = 3 * u - u * u * v + rate * (left_v - 2 * v + right_v)
    return slope


def brusselator(states=100):
    """Each sample starts with a wave of its own height."""
    places = np.linspace(0, 1, states // 2 + 2)[1:-1]
    y0 = np.full((2 * len(places), 64), 3.0)
    y0[::2] = 1 + np.sin(2 * np.pi * places)[:, None] * _uniform(0.5, 1, 64)
    return Model(reacting_line, 10, y0, is_stiff=True)


def attraction(t, y):
    """Each body has its place and then its velocity."""
    bodies, slope = y.reshape(5, 6), np.zeros((5, 6))
    slope[:, :3] = bodies[:, 3:]
    for i in range(5):
        for j in range(i):
            way = bodies[j, :3] - bodies[i, :3]
            square = way @ way
            pull = way * (GRAVITY / (square * np.sqrt(square)))
            slope[i, 3:] += MASSES[j] * pull
            slope[j, 3:] -= MASSES[i] * pull
    return slope.ravel()


def _pericentres(axis, eccentricity, tilt, angle, mu):
    """The states of orbits at their nearest, where they cross the plane z = 0 at that `angle`."""
    radius = axis * (1 - eccentricity)
    speed = np.sqrt(mu * (1 + eccentricity) / radius)
    cos, sin, along = np.cos(angle), np.sin(angle), speed * np.cos(tilt)
    place = radius * cos, radius * sin, np.zeros_like(angle)
    return np.array([*place, -along * sin, along * cos, speed * np.sin(tilt)])


def planets():
    """Thirty orbits of Jupiter. Each sample has its own phases, eccentricities and tilts."""
    eccentricity, tilt, angle = _uniform(0, [0.05, 0.04, 2 * np.pi], (4, 64, 3)).transpose(2, 0, 1)
    giants = _pericentres(np.array(_RADII)[:, None], eccentricity, tilt, angle, GRAVITY)
    giants = giants.transpose(1, 0, 2)
    sun = -np.tensordot(MASSES[1:], giants, 1)  # so the centre of mass rests at 0
    return Model(attraction, 30 * _RADII[0] ** 1.5, np.vstack([sun, *giants]))


def satellite(t, state):
    """About the Earth with its bulge, in Earth radii. The Earth's GM is 1."""
    x, y, z, u, v, w = state
    square = x * x + y * y + z * z
    pull, bulge = -(square**-1.5), _BULGE / square
    level = pull * (1 + bulge * (1 - 5 * z * z / square))
    return u, v, w, level * x, level * y, (level + 2 * pull * bulge) * z


def transition():
    """Low orbits for about ten revolutions, and their state-transition matrices."""
    elements = _uniform([1.15, 0, 0, 0], [1.3, 0.05, np.pi / 2, 2 * np.pi], (256, 4)).T
    return Model(satellite, 85, _pericentres(*elements, 1), with_transition=True)


def kepler(t, state):
    x, y, z, u, v, w = state
    pull = -((x * x + y * y + z * z) ** -1.5)
    return u, v, w, pull * x, pull * y, pull * z


def ellipses():
    """Ten whole revolutions, so each sample ends where it starts."""
    elements = _uniform(0, [0.6, np.pi / 2, 2 * np.pi], (256, 3)).T
    return Model(kepler, 20 * np.pi, _pericentres(1, *elements, 1))
