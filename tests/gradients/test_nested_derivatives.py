"""A derivative that a kernel calls draws afresh, unless that calls its value too."""

import numpy as np
import pytest

import eagle
import hawk
from hawk import Index, Mutable, Param, Scalar, Vector
from hawk.diff import jvp, vjp
from hawk.errors import CompileError
from hawk.math import rng


def kick(seed, a):
    return a * rng(seed).normal()


@hawk.kernel
def noise(seed: Param[Index], a: Scalar):
    return kick(seed, a)


forward, backward = jvp(noise), vjp(noise)
UNPAIRED = "make a small kernel that calls the original kernel and its derivative"


@pytest.mark.parametrize("derivative", [forward, backward])
def test_each_call_draws_afresh(backend, derivative):
    @hawk.kernel
    def summed(turns: Param[Index]):
        first, total = derivative(1, 1.0, 1.0), 0.0
        for _ in range(turns):
            total += derivative(1, 1.0, 1.0)
        return rng(1).normal(), first, total

    n = 200 if backend.target == "cuda" else 4000
    own, first, total = backend.run(summed, 100, samples=n)
    assert total.var() == pytest.approx(100, rel=5 * (2 / n) ** 0.5)
    assert np.abs(np.corrcoef([own, first, total]) - np.eye(3)).max() < 4 / n**0.5
    assert own.tolist() == noise(1, np.ones(n)).tolist()


def test_calls_within_calls_draw_afresh():
    @hawk.kernel
    def inner(turns: Index):
        return sum(forward(1, 1.0, 1.0) for _ in range(2)) + looped(turns)

    @hawk.kernel
    def outer(turns: Param[Index]):
        total = 0.0
        for _ in range(turns):
            total += inner(turns - 2)
        return total

    assert outer(10, samples=4000).var() == pytest.approx(100, rel=0.1)


@hawk.kernel
def looped(turns: Index):
    total = 0.0
    for _ in range(turns):
        total += backward(1, 1.0, 1.0)
    return total


@hawk.kernel
def both(seed: Param[Index], a: Scalar):
    other = rng(seed).normal()
    slope = forward(seed, a, 1.0)
    return noise(seed, a), slope, backward(seed, a, 1.0), other


def test_a_value_and_its_derivatives_share_their_draws(backend):
    value, slope, gradient, other = backend.run(both, 3, np.full(8, 2.0))
    assert value.tolist() == (2 * slope).tolist() == (2 * gradient).tolist()
    assert other.tolist() == noise(3, np.ones(8)).tolist() != slope.tolist()


def test_such_a_pair_draws_afresh_together(backend):
    @hawk.kernel
    def summed(turns: Param[Index]):
        values = slopes = 0.0
        for _ in range(turns):
            value, slope, _, _ = both(3, 2.0)
            values, slopes = values + value, slopes + slope
        return values, slopes

    values, slopes = backend.run(summed, 25, samples=200)
    assert values.tolist() == (2 * slopes).tolist()
    assert slopes.var() == pytest.approx(25, rel=0.4)


def test_seeds_tell_which_value_a_derivative_is_of():
    @hawk.kernel
    def pairs(seed: Param[Index]):
        values = noise(seed, 1.0), noise(seed + 1, 1.0)
        return values, (forward(seed, 1.0, 1.0), forward(seed + 1, 1.0, 1.0))

    values, slopes = pairs(5, samples=4)
    assert np.array_equal(values, slopes)


def in_one_loop(turns: Index):
    total = 0.0
    for _ in range(turns):
        total += noise(1, 1.0) - forward(1, 1.0, 1.0)
    return total


def unrolled(a: Scalar):
    return sum(noise(1, a) - forward(1, a, 1.0) for _ in range(2))


def two_values(a: Scalar):
    return noise(1, a), noise(1, a), forward(1, a, 1.0)


def by_its_helper(a: Scalar):
    return kick(1, a), forward(1, a, 1.0)


@pytest.mark.parametrize("function", [in_one_loop, unrolled, two_values, by_its_helper])
def test_a_derivative_whose_value_is_unclear_is_refused(function):
    with pytest.raises(CompileError, match=f"'noise_jvp', called at .*py:.*{UNPAIRED}"):
        hawk.kernel(function)


def test_a_list_cannot_part_a_value_from_its_derivative():
    @hawk.kernel
    def value(x: Mutable[Scalar]):
        x += noise(1, 1.0)

    @hawk.kernel
    def slope(y: Mutable[Scalar]):
        y += forward(1, 1.0, 1.0)

    with pytest.raises(ValueError, match="each kernel of a list draws its own numbers"):
        eagle.simulate([value, slope], samples=2, max_steps=1)


def test_an_equation_cannot_draw_through_a_derivative():
    with pytest.raises(hawk.HawkError, match="draws random numbers"):
        eagle.ode.solve(lambda t, y: y * forward(1, 1.0, 1.0), (0, 1), np.ones((1, 2)))


def test_a_derivative_with_a_vector_output_is_a_helper(backend):
    @hawk.kernel
    def curve(x: Scalar, y: Mutable[Vector[2]]):
        y = (x * x, 3 * x)

    tangent = jvp(curve)

    @hawk.kernel
    def caller(x: Scalar):
        return tangent(x=x, dot_x=1.0)

    assert backend.run(caller, [1.0, 2.0]).tolist() == tangent(x=[1.0, 2.0], dot_x=1.0).tolist()
