"""Routines over arrays, as users write them, have the right derivatives, in simulations too."""

import numpy as np
import pytest
from gradients import numpy_routines
from gradients.derivative_checks import Launcher, drawn

import eagle
import hawk
from hawk import Index, Mutable, Param, Scalar, Terminated, Vector
from hawk.diff import jvp, vjp
from hawk.ir.nodes import scratch_in


def kernel_of(routine):
    @hawk.kernel
    def kernel(x: Scalar, p: Param, n: Index):
        return routine(x, p, n)

    return kernel


QUICK = (
    *("tree", "thomas", "heat", "insertion_sort", "pivoted", "time_warping", "knapsack"),
    *("poisson", "burgers", "nearest_neighbours", "hidden_markov"),
)
SLOW = "gaussian_process", "ensemble_kalman", "gauss_newton"
thomas = kernel_of(numpy_routines.thomas)


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(n, marks=pytest.mark.slow) for n in SLOW)])
def test_it_has_numpys_values_and_right_derivatives_with_lengths_that_differ_by_sample(name):
    routine = getattr(numpy_routines, name)
    kernel = kernel_of(routine)
    given = drawn(kernel, 4) | {"n": np.array([2, 37, 200, 129])}
    wanted = [routine(x, given["p"], n) for x, n in zip(given["x"], given["n"], strict=True)]
    np.testing.assert_allclose(kernel(**given), np.transpose(wanted), rtol=1e-10)
    Launcher(kernel, given, "host").check()


def test_the_checks_of_a_sweep_spare_it_checkpoints():
    assert sum(a.size for a in scratch_in(vjp(thomas).program.body, "scratch_load")) < 15_000


def test_a_gradient_faults_where_a_sweep_leaves_its_array():
    with pytest.raises(IndexError, match="out of range"):
        vjp(thomas)(x=[0.5, 0.5], p=0.5, n=[1000, 1001], bar_return=1.0)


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
