"""Routines over arrays, as users write them, have the right derivatives, in simulations too."""

import numpy as np
import pytest
from gradients.derivative_checks import Launcher, drawn

import eagle
import hawk
from hawk import Index, Mutable, Param, Scalar, Terminated, Vector
from hawk.diff import jvp, vjp
from hawk.ir.nodes import scratch_in


@hawk.kernel
def tree(spot: Scalar, p: Param, n: Index):
    v = np.zeros(201)
    for j in range(n + 1):
        v[j] = max(1.0 - spot * np.exp(0.02 * (2 * j - n)), 0.0)
    for i in range(n - 1, -1, -1):
        for j in range(i + 1):
            held = 0.999 * (p * v[j + 1] + (1 - p) * v[j])
            v[j] = max(held, 1.0 - spot * np.exp(0.02 * (2 * j - i)))
    return v[0]


@hawk.kernel
def thomas(x: Scalar, off: Param, n: Index):
    d, r = np.empty(1000), np.empty(1000)
    for i in range(n):
        d[i], r[i] = 3 + x * i / n, x
    for i in range(1, n):
        factor = off / d[i - 1]
        d[i] -= factor * off
        r[i] -= factor * r[i - 1]
    r[n - 1] /= d[n - 1]
    for i in range(n - 2, -1, -1):
        r[i] = (r[i] - off * r[i + 1]) / d[i]
    return r[0] + r[n // 2]


@hawk.kernel
def heat(x: Scalar, rate: Param, n: Index):
    u, v = np.zeros(200), np.zeros(200)
    u[90:110] = x
    for _ in range(5 * n):
        for j in range(1, 199):
            v[j] = u[j] + rate / 2 * (u[j - 1] - 2 * u[j] + u[j + 1])
        u, v = v, u
    return np.sum(u * u)


@hawk.kernel
def insertion_sort(x: Scalar, p: Param, n: Index):
    v = np.empty(200)
    for i in range(n):
        v[i] = np.sin(1.7 * i + x) * p
    for i in range(1, n):
        item, j = v[i], i
        while j > 0 and v[j - 1] > item:
            v[j] = v[j - 1]
            j -= 1
        v[j] = item
    return v[n // 2] * v[n // 3]


@hawk.kernel
def pivoted(x: Scalar, p: Param, n: Index):
    size = 2 + n // 20
    a, order = np.empty((12, 12)), np.arange(12)
    for i in range(size):
        for j in range(size):
            a[i, j] = np.sin(x + i * i + 3 * j * i) + p * (i + j == size - 1)
    total = 0.0
    for k in range(size):
        for i in range(k + 1, size):
            if abs(a[order[i], k]) > abs(a[order[k], k]):
                order[i], order[k] = order[k], order[i]
        top = order[k]
        total += np.log(abs(a[top, k]))
        for i in range(k + 1, size):
            factor = a[order[i], k] / a[top, k]
            for j in range(k, size):
                a[order[i], j] -= factor * a[top, j]
    return total


@pytest.mark.parametrize("kernel", [tree, thomas, heat, insertion_sort, pivoted])
def test_both_modes_with_lengths_that_differ_by_sample(kernel):
    given = drawn(kernel, 4)
    Launcher(kernel, given | {"n": np.array([2, 37, 200, 129])}, "host").check()


def test_the_checks_of_a_sweep_spare_it_checkpoints():
    assert sum(a.size for a in scratch_in(vjp(thomas).program.body, "scratch_load")) < 15_000


def test_a_gradient_faults_where_a_sweep_leaves_its_array():
    with pytest.raises(IndexError, match="out of range"):
        vjp(thomas)(x=[0.5, 0.5], off=0.5, n=[1000, 1001], bar_return=1.0)


def test_a_kernel_with_arrays_calls_a_gradient_with_arrays():
    slope = vjp(thomas, "x")

    @hawk.kernel
    def caller(x: Scalar):
        own = np.empty(1000)
        for i in range(1000):
            own[i] = x * i
        return slope(x, 0.5, 1000, 1.0) + own[int(x * 100)]

    assert caller([0.5]) == slope([0.5], 0.5, 1000, 1.0) + 25


@hawk.kernel
def smooth(goal: Index, a: Param, y: Mutable[Vector[2]], steps: Mutable[Index], done: Terminated):
    v = np.zeros(70)
    v[0], v[1] = y[0], y[1]
    for j in range(2, 70):
        v[j] = np.sin(a * v[j - 1] + 0.2 * v[j - 2]) + 0.1 * y[0]
    for j in range(69):
        v[j] *= v[j + 1]
    y = (0.99 * y[0] + 0.01 * v[60], 0.99 * y[1] + 0.01 * v[steps % 70])
    steps += 1
    done = steps >= goal


def test_a_simulation_in_both_modes():
    goal, y = np.array([1, 70, 300]), np.array([[0.3, 0.5, 0.7], [0.9, 0.6, 0.4]])
    seed = np.array([[1.0, -2, 3], [0.5, 1, -1]])

    def run(model, a=0.7, **more):
        return eagle.simulate(model, goal=goal, a=a, y=y, max_steps=400, **more)

    tangent = run(jvp(smooth, "a"), dot_a=1.0).dot_y
    difference = (run(smooth, 0.7 + 1e-6).y - run(smooth, 0.7 - 1e-6).y) / 2e-6
    assert tangent == pytest.approx(difference, abs=1e-7)
    gradients = eagle.diff.reverse(run(smooth, record=True).record, {"y": seed})
    assert gradients["a"] == pytest.approx(np.sum(seed * tangent), rel=1e-11)


def cosine(x):
    parts = np.zeros(80)
    for i in range(80):
        parts[i] = np.cos(x) / 80
    return np.sum(parts)


@hawk.ext.primitive("sine", vjp=lambda x, bar: bar * cosine(x), jvp=lambda x, dot: dot * cosine(x))
def sine(x):
    return np.sin(x)


def test_a_users_rule_has_arrays_of_its_own_within_a_sweep():
    @hawk.kernel
    def sweep(x: Scalar, n: Index):
        v = np.full(100, x)
        for i in range(90 + n):
            v[i + 1] = sine(v[i]) * v[i + 1] + 0.3
        return v[90]

    Launcher(sweep, drawn(sweep), "host").check()
