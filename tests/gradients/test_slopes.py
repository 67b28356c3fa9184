"""Slopes where the chain rule meets 0 times inf, and those of a singular determinant."""

import functools
import math

import numpy as np
import pytest

import eagle
import hawk
from hawk import Matrix, Mutable, Param, Scalar
from hawk.autodiff import plateaus
from hawk.diff import jvp, vjp
from hawk.ir.operations import OPERATIONS, Category
from hawk.math import arctan, cbrt, cosh, erf, exp, expm1, log, sqrt, tanh


def slopes(backend, function, x, dtype=np.float64):
    """In both modes."""

    @hawk.kernel
    def f(x: Scalar):
        return function(x)

    x = np.array([x], dtype)
    return [backend.run(mode(f), x, 1.0).item() for mode in (jvp, vjp)]


def sigmoid(x):
    return 1 / (1 + exp(-x))


def branched(x):
    if x < 0:
        x = exp(-x)
    return 1 / x


def softmax(x):
    total = 1.0
    for i in range(int(x) // 200):
        total += exp(x - i)
    return 1 / total


SURVIVED = [
    (sigmoid, -800, 0),
    (lambda x: x * sigmoid(x), -800, 0),
    (lambda x: 3 * x + 1 / cosh(x), 800, 3),
    (lambda x: 1 / (1 + exp(-(x - 2) / (0.5 * x + 401))), -800, 0),
    (lambda x: x**3 / expm1(x), 800, 0),
    (lambda x: exp(-exp(x)), 800, 0),
    (lambda x: x * tanh(log(1 + exp(x))), 800, 1),
    (lambda x: arctan(exp(x)) + erf(exp(x)), 800, 0),
    (lambda x: (1 + exp(x)) ** -0.5, 800, 0),
    (lambda x: 1 / (1 + (x / 2) ** 400.5), 1e3, 0),
    (lambda x: 1 / (1 + x * x * x), 1e200, 0),
    (lambda x: sqrt(tanh(max(x, 0)) * x * x) + sqrt((x > 0) * x), -1.0, 0),
    (branched, -800, 0),
    (softmax, 800, 0),
]


@pytest.mark.parametrize(("function", "x", "right"), SURVIVED)
def test_a_result_that_is_level_has_no_slope(backend, function, x, right):
    assert slopes(backend, function, x) == [right, right]


def test_so_in_single_precision_and_in_second_derivatives(backend):
    assert slopes(backend, sigmoid, -133, np.float32) == [0, 0]
    assert slopes(backend, sigmoid, 0.0) == [0.25, 0.25]

    @hawk.kernel
    def f(x: Scalar):
        return sigmoid(x)

    for first in (jvp(f), vjp(f)):
        for second in (jvp, vjp):
            assert backend.run(second(first, "x", "d_"), [-800.0], 1.0, 1.0).tolist() == [0]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: sqrt(x) ** 2,
        lambda x: sqrt(x * x),
        lambda x: np.sign(x) * sqrt(np.sign(x) * x),
        lambda x: cbrt(np.sign(x) * abs(x)),
        lambda x: sqrt((x > 0) * x),
        lambda x: sqrt(np.ceil(x) * x),
        lambda x: sqrt((1.0 if x > 0 else 0.0) * x),
        lambda x: cbrt(x * x * x),
        lambda x: 1 / (1 + 1 / x),
        lambda x: 1 / (1 + exp(-log(x))),
        lambda x: 1 / (exp(x) + x**-1.0),
        lambda x: arctan(exp(x) / x),
        lambda x: log(1 + exp(x + 800)),
    ],
)
def test_a_true_singularity_gives_no_finite_slope(backend, function):
    assert not np.isfinite(slopes(backend, function, 0.0)).any()


def by_max(v, dt):
    return sqrt(max(v, 0) * dt)


def by_branch(v, dt):
    rate = 0.0
    if v > 0:
        rate = v * exp(0 * dt)
    return sqrt(2 * rate * dt / 2)


def by_power(v, dt):
    return (np.maximum(v, 0) * dt) ** 0.25 * cbrt(np.clip(v, 0, 9) / dt) ** 0.75 * dt**0.5


def by_loop(v, dt):
    total = 0.0
    for _ in range(int(v * 0 + 2)):
        total += 0.5 * dt * max(v, 0)
    return sqrt(total)


@pytest.mark.parametrize("spread", [by_max, by_branch, by_power, by_loop])
@pytest.mark.parametrize("wrt", [None, "dt"])
def test_a_root_of_a_constant_zero_has_the_slope_zero(backend, spread, wrt):
    @hawk.kernel
    def f(v: Scalar, dt: Scalar, y: Mutable[Scalar]):
        y = spread(v, dt)

    v, dots = np.array([-1.0, 4.0]), {} if wrt else {"dot_v": 0.0}
    bars = backend.run(vjp(f, wrt), v, 0.25, bar_y=1.0)
    assert backend.run(jvp(f, wrt), v, 0.25, dot_dt=1.0, **dots) == pytest.approx([0, 2])
    assert (bars if wrt else bars["bar_dt"]) == pytest.approx([0, 2])


def test_a_zero_that_only_this_derivative_holds_is_singular_in_the_next(backend):
    @hawk.kernel
    def f(v: Scalar, dt: Scalar):
        return sqrt(v * dt)

    assert backend.run(jvp(f, "dt"), [0.0], 1.0, 1.0).tolist() == [0]
    assert not np.isfinite(backend.run(jvp(jvp(f, "dt"), "v", "d_"), [0.0], 1.0, 1.0, 1.0))


def test_a_simulation_that_truncates_its_variance_has_gradients(backend):
    @hawk.kernel
    def step(dt: Param, v: Mutable[Scalar], x: Mutable[Scalar]):
        x += sqrt(max(v, 0) * dt)
        v += 5

    result = backend.simulate(step, 0.25, [-1.0], max_steps=2, record=True)
    assert eagle.diff.reverse(result.record, {"x": np.ones(1)})["dt"] == 2
    assert backend.simulate(jvp(step, "dt"), 0.25, [-1.0], dot_dt=1.0, max_steps=2).dot_x == 2


@functools.cache
def derivative_of_det(size, order, mode):
    if order:
        return mode(derivative_of_det(size, order - 1, mode), "t", f"d{order - 1}_")

    @hawk.kernel
    def f(t: Scalar, a: Matrix[size, size], b: Matrix[size, size]):
        return np.linalg.det(a + t * b)

    return f


def at_zero(backend, kernel, a, b):
    names = [slot.name for slot in kernel.program.slots if slot.name.startswith("d")]
    return backend.run(kernel, [0.0], a, b, **dict.fromkeys(names[:-1], 1.0)).item()


@pytest.mark.parametrize("mode", [jvp, vjp])
def test_the_third_derivative_of_a_determinant_at_zero(backend, mode):
    assert at_zero(backend, derivative_of_det(3, 3, mode), np.zeros((3, 3)), np.eye(3)) == 6


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_a_determinant_has_every_derivative_at_every_rank(order):
    kernel, random = derivative_of_det(4, order, jvp), np.random.default_rng(order)
    for rank in [0, 1, 1, 1, 2, 2, 3, 4]:
        a = np.diag(np.arange(4) < rank)[random.permutation(4)][:, random.permutation(4)] * 2.0
        b = random.integers(-3, 4, (4, 4)) * 1.0
        times = np.arange(-2, 3)
        exact = np.polynomial.Polynomial.fit(times, [np.linalg.det(a + t * b) for t in times], 4)
        names = [f"d{level}_t" for level in range(order)]
        found = kernel([0.0], a, b, **dict.fromkeys(names, 1.0)).item()
        assert found == pytest.approx(exact.deriv(order)(0), abs=1e-7)


@pytest.mark.parametrize(("size", "rank", "order"), [(3, 1, 3), (4, 3, 2), (4, 1, 4), (6, 3, 3)])
def test_a_pivot_that_is_rounding_error_spoils_none(size, rank, order):
    left, right = np.random.default_rng(size).normal(size=(2, 200, size, rank))
    a = left @ right.transpose(0, 2, 1)
    exact = [np.poly(-one)[size - order] * math.factorial(order) for one in a]
    seeds = {f"d{level}_t": 1.0 for level in range(order)}
    found = derivative_of_det(size, order, jvp)(0.0, np.moveaxis(a, 0, -1), np.eye(size), **seeds)
    assert found == pytest.approx(exact, rel=1e-9, abs=1e-9)


def test_the_gradient_of_a_tiny_determinant_keeps_its_digits():
    a = 1 / np.add.outer(np.arange(1.0, 7), np.arange(6))
    found = vjp(hawk.kernel("def f(a: Matrix[6, 6]): return log(det(a))"))(a[..., None], 1.0)
    assert found[..., 0] == pytest.approx(np.linalg.inv(a), rel=1e-7)


@pytest.mark.slow
def test_a_large_determinant_refuses_what_it_cannot_give():
    plans = {k: eagle.deploy(derivative_of_det(9, k, jvp), ("numpy",)) for k in (1, 2, 3)}

    def at(order, a):
        seeds = {f"d{level}_t": 1.0 for level in range(order)}
        return plans[order].run([0.0], a, np.eye(9), **seeds)

    short, rounded = np.diag([1.0] * 6 + [0] * 3), np.eye(9)
    rounded[:3, :3] = np.outer([0.1, 0.7, 0.3], [0.9, 0.2, 0.6])
    assert at(3, np.diag([1.0] * 7 + [0] * 2)) == 42 and at(2, short) == 0
    assert at(1, rounded) == pytest.approx([0], abs=1e-14)
    for order, a in [(3, short), (2, rounded)]:
        with pytest.raises(ValueError, match=r"det, .* has no derivative of so high an order"):
            at(order, a)


UNARY_ROUTINES = [
    name
    for name, operation in OPERATIONS.items()
    if operation.category is Category.ROUTINE and len(operation.rule.operands) == 1
]


@pytest.mark.parametrize("name", UNARY_ROUTINES)
def test_the_plateaus_know_what_each_routine_of_one_float_makes_of_an_overflow(name):
    run = eagle.deploy(hawk.kernel(f"def f(x: Scalar): return {name}(x)"), ("numpy",)).run
    ends, huge = run(np.outer([np.inf, 1e300], [-1, 1]).ravel()).reshape(2, 2)
    remedy = f"give the record of {name!r} its traits, as CONTRIBUTING.md says"
    assert (name in plateaus._HANDED_ON) == np.isinf(ends).any(), remedy
    assert (name in plateaus._SURVIVED) == np.isfinite(ends).any(), remedy
    assert (name in plateaus._STEEP) == np.isinf(huge).any(), remedy
