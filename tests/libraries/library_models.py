"""The kernels and equations that the tests of other array libraries share."""

import numpy as np

import eagle
import hawk
from hawk import Index, Mutable, Param, Scalar, Series, Table, Terminated, Vector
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
