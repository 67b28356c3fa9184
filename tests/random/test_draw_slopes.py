"""The derivatives of draws by their parameters: exact for each gamma draw, and right on average."""

import mpmath
import numpy as np
import pytest
from laws import drawing, slow_but
from scipy import special

import eagle
import hawk
from hawk import Index, Mutable, Param, Scalar
from hawk.diff import grad, jvp, vjp
from hawk.math import rng
from hawk.math.draws import gamma_slope

N = 100_000


@hawk.kernel
def log_slope(a: Scalar, x: Scalar):
    return gamma_slope.log_slope(a, x, np.log(x))


def exact_log_slope(a, x):
    """As an integral over the nearer tail, which is another way than the kernel's."""
    a, x = mpmath.mpf(a), mpmath.mpf(x)
    gap = mpmath.log(x) - mpmath.digamma(a)
    side, width = mpmath.sign(gap), 1 / (abs(x - a) + mpmath.sqrt(x))

    def part(u):
        return (abs(gap) + u) * mpmath.exp(side * a * u - x * mpmath.expm1(side * u))

    return mpmath.quad(
        part, [0, *(min(width, 1) * 4**k for k in range(4)), *[mpmath.inf][side > 0 :]]
    )


@pytest.mark.parametrize("a", slow_but([2.5], [0.01, 1, 2.5, 127.9, 128, 1e4, 1e15]))
def test_the_slope_of_a_gamma_draw_is_accurate_in_its_middle_and_both_tails(a):
    spread = a + a**0.5 * np.array([-8, -2.84, -2.82, 0, 2.82, 2.84, 9])
    x = np.array([*spread[spread > 0], a + a**0.5 + 1.99, a + a**0.5 + 2.01, a + 40, a / 1000])
    with mpmath.workprec(70 + 2 * int(np.log2(a + 1))):
        exact = np.array([exact_log_slope(a, one) for one in x], float)
    np.testing.assert_allclose(log_slope(a, x), exact, rtol=2e-13)


def of_quantile(a, x, step=1e-3):
    """The first and second derivatives of `x` by the shape, at its own quantile."""
    h = step * a
    below, above = (special.gammaincinv(a + side * h, special.gammainc(a, x)) for side in (-1, 1))
    return (above - below) / (2 * h), (above - 2 * x + below) / h**2


GAMMA = drawing("g.gamma(a)", "a: Scalar")
SHAPES = np.resize([0.3, 1, 2.5, 40, 1000], 200)


def test_a_gamma_draw_moves_with_its_quantile_in_both_modes():
    x = GAMMA(1, SHAPES)
    forward, reverse = jvp(GAMMA)(1, SHAPES, 1.0), vjp(GAMMA)(1, SHAPES, 1.0)
    np.testing.assert_allclose(forward, of_quantile(SHAPES, x, 1e-5)[0], rtol=1e-6)
    np.testing.assert_allclose(reverse, forward, rtol=1e-14)


@pytest.mark.slow
def test_second_derivatives_are_those_of_the_quantile_in_every_mode():
    expected = of_quantile(SHAPES, GAMMA(1, SHAPES))[1]
    for inner in jvp(GAMMA), vjp(GAMMA):

        @hawk.kernel
        def slope(seed: Param[Index], a: Scalar):
            return inner(seed, a, 1.0)  # noqa: B023

        for outer in jvp, vjp:
            np.testing.assert_allclose(outer(slope)(1, SHAPES, 1.0), expected, rtol=2e-4, atol=1e-7)

    @hawk.kernel
    def helper(seed: Param[Index], a: Scalar):
        return grad(grad(lambda a: rng(seed).gamma(a)))(a)

    np.testing.assert_allclose(helper(1, SHAPES), expected, rtol=2e-4, atol=1e-7)


#: A function of a draw, the exact slope of its mean, and where to try it.
MEANS = {
    "g.gamma(a, a)": (lambda a: 2 * a, [1e-3, 0.4, 1, 7, 1e15]),
    "g.beta(a, 2 * a) ** 2": (lambda a: -2 / 3 / (3 * a + 1) ** 2, [1e-3, 0.5, 3, 20]),
    "np.log(g.chisquare(a))": (lambda a: special.polygamma(1, a / 2) / 2, [0.1, 3, 1e4]),
    "g.noncentral_chisquare(a, 3) ** 2": (lambda a: 2 * a + 8, [0.2, 50]),
    "np.log(abs(g.standard_t(a)))": (
        lambda a: 0.5 / a - special.polygamma(1, a / 2) / 4,
        [0.1, 1, 10],
    ),
    "g.weibull(a)": (
        lambda a: -special.gamma(1 + 1 / a) * special.digamma(1 + 1 / a) / a**2,
        [0.5, 4, 1e6],
    ),
    "g.laplace(a, a) ** 2": (lambda a: 6 * a, [0.5]),
    "g.triangular(-a, 2 * a, 5 * a + 1) + g.triangular(a, a, 9)": (lambda a: 8 / 3, [0, 1]),
    "g.dirichlet([a, 2 * a, 0.002], 2)[1, 0]": (
        lambda a: 0.002 / (3 * a + 0.002) ** 2,
        [1e-3, 0.01],
    ),
    "g.gamma(a * np.arange(1, 5)).sum()": (lambda a: 10, [0.3]),
    "g.multivariate_normal([a, 1], [[a * a + 1, a], [a, 2]]).sum() ** 2": (
        lambda a: 4 * a + 4,
        [0, 3],
    ),
    "g.multivariate_normal(np.zeros(9), a * np.eye(9) + 1).sum() ** 2": (lambda a: 9, [2]),
    "g.choice([a, a * a], p=[0.25, 0.75]) + g.permutation([a, 0, 0])[0]": (
        lambda a: 0.25 + 1.5 * a + 1 / 3,
        [2],
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("call", MEANS)
def test_the_mean_of_a_derivative_is_the_derivative_of_the_mean(call):
    (exact, places), kernel = MEANS[call], drawing(call, "a: Scalar")
    forward, reverse = jvp(kernel), eagle.deploy(vjp(kernel), targets=("numpy",))
    for a in map(float, places):
        slopes = forward(2, a, 1.0, samples=N)
        error = slopes.std() / N**0.5 + 1e-12 * abs(exact(a))
        assert abs(slopes.mean() - exact(a)) < 4 * error < 0.5 * abs(exact(a)), a
        found = reverse.run(2, a, 1.0, samples=20)
        np.testing.assert_allclose(found, slopes[:20], atol=1e-9 * abs(slopes).max())


@pytest.mark.slow
def test_slopes_are_finite_at_the_least_shapes_and_alike_on_every_backend(backend):
    kernel = jvp(drawing("g.gamma(a)", "a: Scalar"))
    a = np.resize([0, 1e-300, 1e-40, 1e-3, 0.5, 3, 200, 1e300], 40)
    found = backend.run(kernel, 1, a, 1.0)
    assert np.isfinite(found).all() and np.array_equal(found, kernel(1, a, 1.0))


@pytest.mark.slow
def test_a_simulation_reverses_through_its_gamma_draws():
    @hawk.kernel
    def grow(seed: Param[Index], x: Mutable[Scalar]):
        x = rng(seed).gamma(1.5 * x + 1)

    ones = np.ones(20_000, np.float32)
    result = eagle.simulate(grow, 1, ones, max_steps=3, record=True)
    slopes = eagle.diff.reverse(result.record, {"x": ones})["x"]
    assert abs(slopes.mean() - 1.5**3) < 4 * slopes.std() / len(ones) ** 0.5 < 0.1


def test_a_count_has_no_slope():
    kernel = drawing(
        "a * (g.binomial(9, a) + g.negative_binomial(a, a) + g.geometric(a))", "a: Scalar"
    )
    plan = eagle.deploy(vjp(kernel), targets=("numpy",))
    expected = eagle.deploy(kernel, targets=("numpy",)).run(1, 0.5, samples=9) / 0.5
    assert np.array_equal(plan.run(1, 0.5, 1.0, samples=9), expected)


@pytest.mark.slow
@pytest.mark.parametrize("mode", [jvp, vjp])
def test_a_slope_that_would_be_biased_is_refused(mode):
    with pytest.raises(hawk.HawkError, match=r":3: .*no derivative by nonc"):
        mode(drawing("g.noncentral_chisquare(2, a)", "a: Scalar"))
    singular = mode(drawing("g.multivariate_normal([0, 0], [[1, 0], [0, a]])[1] ** 2", "a: Scalar"))
    with pytest.raises(ValueError, match="no derivative by a singular cov") as caught:
        singular(1, [1.0, 0.0], 1.0)
    assert caught.value.sample == 1
    shifted = drawing("g.multivariate_normal([a, 0], np.ones((2, 2)))[0]", "a: Scalar")
    assert mode(shifted)(1, [3.0], 1.0) == 1
