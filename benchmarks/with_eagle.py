"""The rows as an ordinary user of hawk and eagle would write them."""

import functools
import itertools

import numpy as np

import eagle
import hawk
from benchmarks import routines
from benchmarks.workloads import (
    CHAIN,
    DESCENT_DT,
    DRIFT,
    FIRST_STEP,
    GAIN,
    GRAVITY,
    LORENZ_END,
    LORENZ_START,
    LORENZ_TOLERANCE,
    OFFSET,
    OSCILLATOR_DT,
    PATH_STEPS,
    PENDULUM_DT,
    PENDULUM_STEPS,
    PERIOD,
    POLICY_DT,
    POLICY_STEPS,
    SCALE_HEIGHT,
    SPEED_COST,
    TORQUE_COST,
    UNIFORM_STEPS,
    VOLATILITY,
    lorenz_slope,
)
from hawk import Index, Int32, Matrix, Mutable, Param, Scalar, Table, Terminated, Vector
from hawk.math import atomic_add, atomic_cas, exp, norm, rng, sin, sqrt, step_index, vec


def rk4(k, c, y, dt):
    def slope(y):
        return vec(y[1], -k * y[0] - c * y[1])

    k1 = slope(y)
    k2 = slope(y + dt / 2 * k1)
    k3 = slope(y + dt / 2 * k2)
    k4 = slope(y + dt * k3)
    return y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


def oscillate(k: Scalar, c: Scalar, dt: Param, y: Mutable[Vector[2]]):
    y = rk4(k, c, y, dt)


def oscillate_for(
    k: Scalar, c: Scalar, steps: Index, dt: Param, y: Mutable[Vector[2]], done: Terminated
):
    y = rk4(k, c, y, dt)
    done = step_index() + 1 >= steps


def fall(drag: Scalar, dt: Param, r: Mutable[Vector[2]], v: Mutable[Vector[2]], done: Terminated):
    v += dt * (vec(0, -GRAVITY) - drag * exp(-r[1] / SCALE_HEIGHT) * norm(v) * v)
    r += dt * v
    done = r[1] <= 0


def gravity(y):
    r2 = y[0] * y[0] + y[1] * y[1]
    pull = -1 / (r2 * sqrt(r2))
    return vec(y[2], y[3], pull * y[0], pull * y[1])


def orbit(
    tol: Scalar, y: Mutable[Vector[4]], t: Mutable[Scalar], h: Mutable[Scalar], done: Terminated
):
    last = h >= PERIOD - t
    h = min(h, PERIOD - t)
    k1 = gravity(y)
    k2 = gravity(y + 1 / 2 * h * k1)
    k3 = gravity(y + 3 / 4 * h * k2)
    new = y + h * (2 / 9 * k1 + 1 / 3 * k2 + 4 / 9 * k3)
    k4 = gravity(new)
    error = h * norm(-5 / 72 * k1 + 1 / 12 * k2 + 1 / 9 * k3 - 1 / 8 * k4) / tol
    if error <= 1:
        y, t, done = new, t + h, last
    h *= min(5.0, max(0.2, 0.9 * error ** (-1 / 3)))


def _runner(step, **arguments):
    # Decorated here, not above, so that a cold start pays for one kernel, as the peers do.
    simulate = functools.partial(eagle.simulate, hawk.kernel(step), progress=False, **arguments)

    def run():
        result = simulate()
        return ((*result.r, *result.v) if step is fall else result.y), result.sample_steps

    return run


def uniform(k, c):
    return _runner(oscillate, k=k, c=c, dt=OSCILLATOR_DT, y=[1, 0], max_steps=UNIFORM_STEPS)


def spread(k, c, steps):
    return _runner(
        oscillate_for, k=k, c=c, steps=steps, dt=OSCILLATOR_DT, y=[1, 0], max_steps=10**6
    )


def descent(drag, height, speed):
    zero = np.zeros_like(drag)
    r, v = np.stack([zero, height]), np.stack([speed, zero])
    return _runner(fall, drag=drag, dt=DESCENT_DT, r=r, v=v, max_steps=10**6)


def kepler(x, vy, tol):
    zero = np.zeros_like(x)
    return _runner(orbit, tol=tol, y=np.stack([x, zero, zero, vy]), h=FIRST_STEP, max_steps=10**6)


def square(x: Scalar, k: Param, a: Mutable[Scalar]):
    a = x * x + k


def triple(x: Scalar, k: Param, b: Mutable[Scalar]):
    b = 3.0 * x - k


def halve(x: Scalar, c: Mutable[Scalar]):
    c = 0.5 * x + 1.0


def join(a: Scalar, b: Scalar, c: Scalar, s: Mutable[Scalar]):
    s = a * b + c


def link(x: Scalar, gain: Param, y: Mutable[Scalar]):
    y = gain * x + 1.0


def _launcher(graph, planes):
    answer, launch = (planes, 0), graph.build().launch
    return lambda: launch() and answer


def forkjoin(x):
    plans = eagle.deploy([hawk.kernel(step) for step in (square, triple, halve, join)])
    a, b, c, s = planes = [np.zeros_like(x) for _ in range(4)]
    fork = [plans[0].bind(x, OFFSET, a), plans[1].bind(x, OFFSET, b), plans[2].bind(x, c)]
    return _launcher(eagle.Graph().add_group(fork).add(plans[3].bind(a, b, c, s)), planes)


def replay(x):
    plan, graph = eagle.deploy(hawk.kernel(link)), eagle.Graph()
    planes = [x, *(np.zeros_like(x) for _ in range(CHAIN))]
    for source, target in itertools.pairwise(planes):
        graph.add(plan.bind(source, GAIN, target))
    return _launcher(graph, planes)


def wander(seed: Param[Index], drift: Param, volatility: Param, price: Mutable[Scalar]):
    price *= exp(rng(seed).normal(drift, volatility))


def paths(start):
    step = hawk.kernel(wander)

    def run():
        result = eagle.simulate(
            step, 1, DRIFT, VOLATILITY, start, max_steps=PATH_STEPS, progress=False
        )
        return result.price, result.sample_steps

    return run


def visit(
    node: Int32,
    starts: Table[Int32],
    targets: Table[Int32],
    level: Mutable[Table[Int32]],
    queue: Mutable[Table[Int32]],
    queued: Mutable[Table[Index]],
):
    depth = level[node] + 1
    for edge in range(starts[node], starts[node + 1]):
        target = targets[edge]
        if level[target] < 0 and atomic_cas(level, target, -1, depth) == -1:
            queue[atomic_add(queued, 0, 1)] = target


def bfs(graph):
    n, fill, copy = graph.shape[0], eagle.nodes.fill, eagle.nodes.copy
    level, frontier, queue = (np.zeros(n, np.int32) for _ in range(3))
    size, queued = np.zeros(1, np.int64), np.zeros(1, np.int64)
    plan = eagle.deploy(hawk.kernel(visit))
    one_level = [
        fill(queued, 0),
        plan.bind(frontier, graph.indptr, graph.indices, level, queue, queued).limit(size),
        copy(queued, size),
        copy(queue, frontier).limit(size),
    ]
    search = eagle.Graph()
    search.add_group(
        [fill(level[:1], 0), fill(level[1:], -1), fill(frontier[:1], 0), fill(size, 1)]
    )
    launch = (
        search.add(eagle.repeat_while(one_level, eagle.SkipGuard.nonzero(size), n)).build().launch
    )
    return lambda: launch() and level


def swing(k: Scalar, dt: Param, x: Mutable[Scalar], v: Mutable[Scalar]):
    v -= dt * k * sin(x)
    x += dt * v


def gradient(k, angle, steps=PENDULUM_STEPS):
    step, ones = hawk.kernel(swing), np.ones_like(k)

    def run():
        result = eagle.simulate(
            step, k, PENDULUM_DT, angle, max_steps=steps, record=True, progress=False
        )
        return (result.x, eagle.diff.reverse(result.record, {"x": ones}, "k")["k"]), steps

    return run


def lorenz(rho):
    tolerance = 0.7 * LORENZ_TOLERANCE  # at which our error is no larger than the peer's
    options = {"rtol": tolerance, "atol": tolerance, "progress": False}

    def run():
        solution = eagle.ode.solve(
            lorenz_slope, (0, LORENZ_END), LORENZ_START, (rho,), "tsit5", **options
        )
        return solution.y_final, solution.steps

    return run


def price_put(spot: Scalar, volatility: Scalar):
    return routines.american_put(spot, volatility)


def tree(spot, volatility):
    price = hawk.kernel(price_put)
    return lambda: ([price(spot, volatility)], 0)


def sort_numbers(numbers: Vector[routines.SORTED]):
    return routines.insertion_sort(numbers)


def sort(numbers):
    kernel = hawk.kernel(sort_numbers)
    return lambda: (kernel(numbers), 0)


def policy(network, angle, speed):
    width = len(network["b1"])

    @hawk.kernel
    def steer(
        w1: Param[Matrix[width, 3]],
        b1: Param[Vector[width]],
        w2: Param[Matrix[width, width]],
        b2: Param[Vector[width]],
        w3: Param[Matrix[1, width]],
        b3: Param[Vector[1]],
        angle: Mutable[Scalar],
        speed: Mutable[Scalar],
        cost: Mutable[Scalar],
    ):
        height, side = np.cos(angle), np.sin(angle)
        x = np.tanh(w1 @ vec(height, side, speed) + b1)
        x = np.tanh(w2 @ x + b2)
        torque = (w3 @ x + b3)[0]
        cost += POLICY_DT * (1 + height + SPEED_COST * speed**2 + TORQUE_COST * torque**2)
        speed += POLICY_DT * (torque - GRAVITY * side)
        angle += POLICY_DT * speed

    shares = np.full_like(angle, 1 / len(angle))  # of the mean cost
    options = {"max_steps": POLICY_STEPS, "record": True, "progress": False}

    def run():
        result = eagle.simulate(steer, **network, angle=angle, speed=speed, **options)
        gradients = eagle.diff.reverse(result.record, {"cost": shares}, list(network))
        return gradients | {"cost": result.cost}

    return run
