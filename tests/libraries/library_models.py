"""The kernels and equations that the tests of other array libraries share."""

from dataclasses import dataclass

import numpy as np

import eagle
import hawk
from hawk import Complex, Index, Mutable, Param, Scalar, Series, Table, Terminated, Vector
from hawk.math import rng, sin, step_index


@hawk.kernel
def scale(x: Scalar, a: Param, y: Mutable[Scalar]):
    y += a * x


@hawk.kernel
def blend(x: Scalar, v: Vector[2], a: Param, t: Table[Scalar], s: Series[Scalar], i: Index):
    return sin(a * x) * v * t[i], s[1] * x, i + 1


@hawk.kernel
def swing(
    stop: Index,
    k: Scalar,
    dt: Param,
    push: Series[Scalar],
    gain: Table[Scalar],
    r: Mutable[Vector[2]],
    done: Terminated,
):
    r[1] += dt * (gain[step_index() % 2] * push[step_index()] - k * sin(r[0]))
    r[0] += dt * r[1]
    done = step_index() + 1 >= stop


@hawk.kernel
def wander(rate: Scalar, r: Mutable[Vector[2]], out: Terminated):
    draws = rng(7)
    r[0] += rate * draws.normal()
    r[1] += draws.random()
    out = abs(r[0]) > 2


@hawk.kernel
def tally(i: Index, x: Scalar, bins: Mutable[Table[Scalar]]):
    bins[i] += x


@hawk.kernel
def flag(x: Scalar, done: Terminated):
    done = x > 0


@hawk.kernel
def logistic(rate: Param, x: Mutable[Scalar]):
    x = rate * x * (1 - x)


@hawk.kernel
def sink(gravity: Param, h: Mutable[Scalar], v: Mutable[Scalar], done: Terminated):
    v -= gravity * (1 + 0.01 * h * h)
    h += v
    done = h < 0


SCALE, BLEND, TALLY, FLAG = eagle.deploy([scale, blend, tally, flag])
PLACES = np.array([2, 0, 2])


def uniform(*shapes):
    generator = np.random.default_rng(0)
    return [generator.uniform(0.5, 1.5, shape) for shape in shapes]


def blended(x, v, a, t, s):
    return BLEND.run(x, v, a, t, s, PLACES)[:2]


def swung(k, dt, push, gain, r):
    result = eagle.simulate(swing, [2, 5, 3], k, dt, push, gain, r, max_steps=4, save_every=2)
    return result.r, result.saved["r"]


def pendulum(t, y, k):
    return y[1], -k * sin(y[0])


def solved(y0, k, t1):
    solution = eagle.ode.solve(pendulum, (0, t1), y0, (k,), rtol=1e-11, atol=1e-11, t_eval=[0, 0.4])
    return solution.y_final, solution.y


#: Each way to run as a function of arrays alone, and such arrays.
WAYS = {
    "run": (blended, uniform(3, (2, 3), (), 4, (2, 3))),
    "simulate": (swung, uniform(3, (), (4, 3), 2, (2, 3))),
    "solve": (solved, uniform((2, 3), 3, ())),
}


def tallied(x, bins):
    return TALLY.run(PLACES, x * x, bins * bins)


#: Those that have derivatives of every order.
SMOOTH_WAYS = {
    "run": WAYS["run"],
    "simulate": WAYS["simulate"],
    "scatter": (tallied, uniform(3, 3)),
}


def dropped(gravity, kicks, keep=2):
    """Solves for a ball that bounces, and whose speed is halved at the times of the kicks."""
    bounce = eagle.ode.Event(lambda t, y, g: y[0], -1, lambda t, y, g: (y[0], -y[1]), keep=keep)
    kick = eagle.ode.Schedule(kicks, lambda t, y, k, g: (y[0], y[1] / 2))
    return eagle.ode.solve(
        lambda t, y, g: (y[1], -g), (0, 4), [5, 0], (gravity,), events=[bounce, kick]
    )


def events_of(solution):
    return [solution.y_final, *solution.t_events, *solution.y_events, *solution.event_counts]


#: The first kick comes before any landing, and the second after the end.
GRAVITY, KICKS = np.array([2.0, 10, 40]), np.array([0.25, 9])


def first_landings(gravity, kicks):
    """The closed form of `dropped(gravity, kicks).t_events[0][0]`, for any library's arrays."""
    return kicks[0] / 2 + (10 / gravity - 0.75 * kicks[0] ** 2) ** 0.5


def rest(p):
    """Starts at its steady state where `p` is (5, 0.5), and ends at `p[0] / p[1]`."""
    return eagle.ode.solve(lambda t, y, a, k: a - k * y, (0, 100), [10], (*p,)).y_final[0, 0]


def arrival(p):
    """When a growth at the rate `p[0]`, which `p[1]` multiplies above 2, gets from 1 to 4."""
    solution = eagle.ode.solve(
        lambda t, y, a, b: a * y * (b if y[0] > 2 else 1),
        (0, 9),
        [1],
        (*p,),
        rtol=1e-9,
        until=lambda t, y, a, b: y[0] - 4,
    )
    return solution.t_final[0]


#: Solves as functions of two numbers, with their closed forms and a point.
CURVED = {
    "rest": (rest, lambda p: p[0] / p[1], [5.0, 0.5]),
    "arrival": (arrival, lambda p: np.log(2) * (1 + 1 / p[1]) / p[0], [0.5, 3.0]),
}


@dataclass
class Drive:
    gain: Param[Complex]
    phase: Scalar


@dataclass
class Wave:
    z: Complex


@hawk.kernel
def mix(z: Complex, drive: Drive):
    return np.exp(z * drive.gain + 1j * drive.phase) * z.conjugate()


@hawk.kernel
def spin(wave: Mutable[Wave], drive: Drive):
    wave.z = mix(wave.z, drive)


MIX = eagle.deploy(mix)
#: The arguments of each of `COMPLEX_WAYS`.
COMPLEX_ARRAYS = np.array([0.5 + 0.25j, -0.5j]), np.array(0.5 - 1j), np.array([0.3, 0.7])
COMPLEX_WAYS = {
    "run": lambda z, *drive: MIX.run(z, Drive(*drive)),
    "simulate": lambda z, *drive: eagle.simulate(spin, Wave(z), Drive(*drive), max_steps=1).wave.z,
    "solve": lambda z, *drive: (
        eagle.ode.solve(
            lambda t, y, d: d.gain * y + 1j * d.phase,
            (0, 1),
            z[None],
            (Drive(*drive),),
            "rk4",
            dt=0.25,
        ).y_final
    ),
}
