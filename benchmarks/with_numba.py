"""The rows in Numba: `prange` over samples, state in locals, and fma contraction on."""

import itertools
import math

import numba
import numpy as np

from benchmarks import routines
from benchmarks.workloads import (
    CHAIN,
    DESCENT_DT,
    DRIFT,
    FIRST_STEP,
    GAIN,
    GRAVITY,
    OFFSET,
    OSCILLATOR_DT,
    PATH_STEPS,
    PERIOD,
    SCALE_HEIGHT,
    UNIFORM_STEPS,
    VOLATILITY,
)

_OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy"}
parallel = numba.njit(parallel=True, **_OPTIONS)
serial = numba.njit(**_OPTIONS)


@parallel
def oscillate(k, c, steps, dt):
    state = np.empty((2, len(k)))
    for i in numba.prange(len(k)):
        x, v, stiffness, damping = 1.0, 0.0, k[i], c[i]
        for _ in range(steps[i]):
            a1 = -stiffness * x - damping * v
            x2, v2 = x + dt / 2 * v, v + dt / 2 * a1
            a2 = -stiffness * x2 - damping * v2
            x3, v3 = x + dt / 2 * v2, v + dt / 2 * a2
            a3 = -stiffness * x3 - damping * v3
            x4, v4 = x + dt * v3, v + dt * a3
            a4 = -stiffness * x4 - damping * v4
            x += dt / 6 * (v + 2 * v2 + 2 * v3 + v4)
            v += dt / 6 * (a1 + 2 * a2 + 2 * a3 + a4)
        state[0, i], state[1, i] = x, v
    return state, steps


@parallel
def fall(drag, height, speed, dt):
    state, steps = np.empty((4, len(drag))), np.empty(len(drag), np.int64)
    for i in numba.prange(len(drag)):
        x, z, vx, vz, count = 0.0, height[i], speed[i], 0.0, 0
        while z > 0:
            braking = drag[i] * math.exp(z * (-1 / SCALE_HEIGHT)) * math.sqrt(vx * vx + vz * vz)
            vx -= dt * (braking * vx)
            vz -= dt * (GRAVITY + braking * vz)
            x += dt * vx
            z += dt * vz
            count += 1
        state[0, i], state[1, i], state[2, i], state[3, i], steps[i] = x, z, vx, vz, count
    return state, steps


@serial
def gravity(y):
    r2 = y[0] * y[0] + y[1] * y[1]
    pull = -1 / (r2 * math.sqrt(r2))
    return y[2], y[3], pull * y[0], pull * y[1]


@serial
def moved(y, h, k):
    return y[0] + h * k[0], y[1] + h * k[1], y[2] + h * k[2], y[3] + h * k[3]


@serial
def scaled(h, k):
    return h * k[0], h * k[1], h * k[2], h * k[3]


@serial
def one_orbit(x, vy, tol):
    y, t, h, count, done = (x, 0.0, 0.0, vy), 0.0, FIRST_STEP, 0, False
    while not done:
        last = h >= PERIOD - t
        h = min(h, PERIOD - t)
        k1 = gravity(y)
        k2 = gravity(moved(y, h / 2, k1))
        k3 = gravity(moved(y, 3 / 4 * h, k2))
        new = moved(y, h, moved(moved(scaled(2 / 9, k1), 1 / 3, k2), 4 / 9, k3))
        k4 = gravity(new)
        e = moved(moved(moved(scaled(-5 / 72, k1), 1 / 12, k2), 1 / 9, k3), -1 / 8, k4)
        error = h * math.sqrt(e[0] * e[0] + e[1] * e[1] + e[2] * e[2] + e[3] * e[3]) / tol
        if error <= 1:
            y, t, done = new, t + h, last
        h *= min(5.0, max(0.2, 0.9 * error ** (-1 / 3)))
        count += 1
    return y[0], y[1], y[2], y[3], count


@parallel
def orbit(x, vy, tol):
    state, steps = np.empty((4, len(x))), np.empty(len(x), np.int64)
    for i in numba.prange(len(x)):
        state[0, i], state[1, i], state[2, i], state[3, i], steps[i] = one_orbit(
            x[i], vy[i], tol[i]
        )
    return state, steps


def uniform(k, c):
    return spread(k, c, np.full(len(k), UNIFORM_STEPS))


def spread(k, c, steps):
    return lambda: oscillate(k, c, steps, OSCILLATOR_DT)


def descent(drag, height, speed):
    return lambda: fall(drag, height, speed, DESCENT_DT)


def kepler(x, vy, tol):
    return lambda: orbit(x, vy, tol)


@parallel
def fused(x, k, a, b, c, s):
    for i in numba.prange(len(x)):
        left, middle, right = x[i] * x[i] + k, 3.0 * x[i] - k, 0.5 * x[i] + 1.0
        a[i], b[i], c[i], s[i] = left, middle, right, left * middle + right


def forkjoin(x):
    """One loop, fused by hand, that leaves the same four arrays as the graph does."""
    planes = [np.zeros_like(x) for _ in range(4)]
    return lambda: fused(x, OFFSET, *planes) or (planes, 0)


@serial
def link(x, gain, y):
    for i in range(len(x)):
        y[i] = gain * x[i] + 1.0


def replay(x):
    planes = [x, *(np.zeros_like(x) for _ in range(CHAIN))]
    pairs, answer = list(itertools.pairwise(planes)), (planes, 0)

    def run():
        for source, target in pairs:
            link(source, GAIN, target)
        return answer

    return run


@parallel
def wander(start, drift, volatility, generators):
    """A generator for each block of paths: it is about twice as fast as Numba's own `np.random`."""
    end, blocks = np.empty_like(start), len(generators)
    for block in numba.prange(blocks):
        generator = generators[np.int64(block)]
        for i in range(block * len(start) // blocks, (block + 1) * len(start) // blocks):
            price = start[i]
            for _ in range(PATH_STEPS):
                price *= math.exp(drift + volatility * generator.standard_normal())
            end[i] = price
    return end


@parallel
def wander_plainly(start, drift, volatility):
    end = np.empty_like(start)
    for i in numba.prange(len(start)):
        price = start[i]
        for _ in range(PATH_STEPS):
            price *= math.exp(drift + volatility * np.random.standard_normal())
        end[i] = price
    return end


def paths(start):
    fastest = np.random.Generator(np.random.SFC64(1))
    generators = numba.typed.List(fastest.spawn(numba.get_num_threads()))
    steps = PATH_STEPS * len(start)
    return {
        "": lambda: (wander_plainly(start, DRIFT, VOLATILITY), steps),
        "generators": lambda: (wander(start, DRIFT, VOLATILITY, generators), steps),
    }


american_put = numba.njit(routines.american_put, **_OPTIONS)
insertion_sort = numba.njit(routines.insertion_sort, **_OPTIONS)


@parallel
def price_puts(spot, volatility):
    prices = np.empty_like(spot)
    for i in numba.prange(len(spot)):
        prices[i] = american_put(spot[i], volatility[i])
    return prices


def tree(spot, volatility):
    return lambda: ([price_puts(spot, volatility)], 0)


@parallel
def sort_rows(rows):
    result = np.empty_like(rows)
    for i in numba.prange(len(rows)):
        result[i] = insertion_sort(rows[i])
    return result


def sort(numbers):
    rows = np.ascontiguousarray(numbers.T)  # the layout that suits it
    return lambda: (sort_rows(rows).T, 0)
