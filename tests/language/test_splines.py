"""SciPy's splines are constants that a kernel calls, and give SciPy's bits."""

import numpy as np
import pytest
from scipy import interpolate
from scipy.interpolate import CubicSpline, PchipInterpolator, PPoly

import eagle
import hawk
from hawk import Index, Scalar, Table, Vector
from hawk.generating import fingerprint
from hawk.ir import walk

slow = pytest.mark.slow
RANDOM = np.random.default_rng(3)
KNOTS = np.cumsum(RANDOM.uniform(0.2, 1, 9))
VALUES = RANDOM.normal(size=(9, 2, 3))
VALUES[-1] = VALUES[0]
Y = VALUES[:, 0, 0]
PLACES = np.r_[KNOTS, RANDOM.uniform(-9, 14, 30), np.nan]
SPLINES = {
    "cubic": CubicSpline(KNOTS, Y),
    "pchip": PchipInterpolator(KNOTS, VALUES[:, 0], extrapolate=False),
    "periodic": CubicSpline(KNOTS, Y, bc_type="periodic"),
    "akima": interpolate.Akima1DInterpolator(KNOTS, Y),
    "hermite": interpolate.CubicHermiteSpline(KNOTS, Y, VALUES[:, 1, 1]),
    "axis": CubicSpline(KNOTS, np.moveaxis(VALUES, 0, 1), axis=1),
    "descending": PPoly(VALUES[:8, 0].T, KNOTS[::-1]),
    "descending periodic": PPoly(VALUES[:8, 0].T, KNOTS[::-1], "periodic"),
    "descending bounded": PPoly(VALUES[:8, 0].T, KNOTS[::-1], False),
    "steps": PPoly([Y[:4]], [0, 1, KNOTS[3], KNOTS[3], 6]),
    "one piece": PPoly([[1], [2], [3]], [0, 1]),
    "antiderivative": CubicSpline(KNOTS, Y).antiderivative(2),
    "of a B-spline": PPoly.from_spline(interpolate.make_interp_spline(KNOTS, Y, 5)),
}
QUICK = "cubic", "pchip", "descending periodic"


def last(array):
    return np.moveaxis(array, 0, -1)


@pytest.mark.parametrize(
    "name", [n if n in QUICK else pytest.param(n, marks=slow) for n in SPLINES]
)
def test_values_have_scipys_bits(backend, name):
    spline = SPLINES[name]

    def calls(x):
        return spline(x), spline(x, 1, True), spline(x, nu=2), spline(x, 7), spline.derivative()(x)

    @hawk.kernel
    def kernel(x: Scalar):
        return calls(x)

    expected = zip(*map(calls, PLACES), strict=True)
    for found, right in zip(backend.run(kernel, PLACES), expected, strict=True):
        np.testing.assert_array_equal(found, last(np.array(right)))


@pytest.mark.parametrize("name", ["cubic", "pchip", pytest.param("axis", marks=slow)])
def test_many_places_at_once(name):
    spline = SPLINES[name]

    @hawk.kernel
    def kernel(v: Vector[2], n: Index, t: Table[Scalar]):
        many = spline(v[0] + np.linspace(0, 1, 80).reshape(2, 40))
        own = spline(v)
        return own, spline([[v[1]], [n]]), many, spline(n), np.sum(spline(t))

    v, t = np.array([2.0, 3.5]), KNOTS[1:4] + 0.1
    many = spline(v[0] + np.linspace(0, 1, 80).reshape(2, 40))
    expected = spline(v), spline([[v[1]], [3]]), many, spline(3), np.sum(spline(t))
    for found, right in zip(kernel(v[:, None], 3, t), expected, strict=True):
        np.testing.assert_allclose(found[..., 0], right, rtol=1e-13, strict=True)


def test_code_does_not_grow_with_the_knots():
    def compiled(count):
        x = np.linspace(0, 3, count) ** 2
        spline = CubicSpline(x, np.sin(x))

        @hawk.kernel
        def kernel(x: Scalar):
            return spline(x)

        assert np.array_equal(kernel(PLACES), spline(PLACES), equal_nan=True)
        return len([*walk(kernel.program.body)])

    assert compiled(20_000) == compiled(100) < 60


@pytest.mark.parametrize("name", ["cubic", "periodic", "descending bounded"])
def test_derivatives_in_both_modes(name):
    spline = SPLINES[name]

    @hawk.kernel
    def kernel(x: Scalar):
        return spline(x)

    x = PLACES[:-1]
    for derivative in hawk.diff.vjp(kernel), hawk.diff.jvp(kernel):
        np.testing.assert_allclose(derivative(x, 1.0), spline(x, 1), rtol=1e-12)
    assert hawk.diff.grad(hawk.diff.grad(spline))(2.0) == pytest.approx(spline(2.0, 2), 1e-12)


def test_float32():
    @hawk.kernel
    def kernel(x: Scalar):
        return SPLINES["cubic"](x)

    found = kernel(np.float32(KNOTS + 0.1))
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, SPLINES["cubic"](KNOTS + 0.1), atol=1e-5)


def test_a_subclass_keeps_its_own_call():
    class Logarithmic(CubicSpline):
        def __call__(self, x):
            return 2 * super().__call__(x + 1) + CubicSpline.__call__(self, x, nu=1)

    class Inherits(CubicSpline):
        pass

    class Inside(CubicSpline):
        def _evaluate(self, x, nu, extrapolate, out):
            out[:] = 0

    def kernel_of(spline):
        def kernel(x: Scalar):
            return spline(x)

        return hawk.kernel(kernel, contract=False)

    for spline in Logarithmic(KNOTS, Y), Inherits(KNOTS, Y):
        assert np.array_equal(kernel_of(spline)(KNOTS), spline(KNOTS))
    for spline in Inside(KNOTS, Y), interpolate.BPoly([[1.0], [2]], [0, 1]):
        with pytest.raises(hawk.HawkError, match=r"make a (PPoly|CubicSpline)"):
            kernel_of(spline)


def test_a_changed_spline_has_another_fingerprint():
    spline = CubicSpline(KNOTS.copy(), Y)

    def f(t, y):
        return spline(t)

    seen = [fingerprint(f)]
    assert seen[0] is not None and fingerprint(f) == seen[0]
    spline.c[0, 3] += 1
    seen.append(fingerprint(f))
    spline.x[0] -= 1
    seen.append(fingerprint(f))
    spline.extrapolate = "periodic"
    seen.append(fingerprint(f))
    spline.extend(np.ones((4, 1)), np.array([99.0]))
    assert len({*seen, fingerprint(f)}) == 5


@slow
@pytest.mark.parametrize(
    "spline",
    [
        CubicSpline(KNOTS, Y),
        SPLINES["periodic"],
        PPoly([[0, 1000, 0]], [0, 2.3, 2.301, 20]),  # a pulse that a step would skip
        PPoly([[1], [0]], [0, 0.7], "periodic"),  # a sawtooth
        PchipInterpolator([0, 2.3, 2.31, 2.32, 20], [0, 0, 100, 0, 0]),  # a narrow bump
        CubicSpline(np.linspace(0, 10, 2001), np.arange(2001) == 1500),  # a burst in even data
        PPoly.from_spline(
            interpolate.make_interp_spline([0, 5, 5.01, 5.02, 9], [0, 0, 7, 0, 0], 1)
        ),
        PchipInterpolator(
            [0, 2, 4, 6.3, 6.301, 6.302, 8, 10], [0, 3, -2, 1, 9, 1, -3, 2]
        ),  # in a wave
        PchipInterpolator([0, 2, 2.01, 2.02, 3], [0, 0, 50, 0, 0], extrapolate="periodic"),
    ],
)
def test_in_an_equation(spline):
    def f(t, y, gain):
        return gain * spline(t)

    options = {"rtol": 1e-9, "atol": 1e-9, "record": True}
    solution = eagle.ode.solve(f, (1, 9), [[0.0]], (2.0,), **options)
    area = spline.integrate(1, 9)
    assert solution.y_final[0, 0] == pytest.approx(2 * area, abs=1e-6)
    slopes = eagle.diff.reverse(solution.record, {"y_final": np.ones((1, 1))}, "gain")
    assert slopes["gain"] == pytest.approx(area, abs=1e-6)


@slow
def test_smooth_data_costs_no_step_for_each_knot():
    x = np.linspace(0, 10, 5000)
    spline = CubicSpline(x, np.cos(3 * x))
    solution = eagle.ode.solve(lambda t, y: spline(t), (0, 10), [[0.0]], max_steps=300)
    assert solution.y_final[0, 0] == pytest.approx(np.sin(30) / 3, abs=1e-4)
    assert solution.steps[0] < 150


def test_a_complex_spline():
    spline = CubicSpline(KNOTS, VALUES[:, 0] + 1j * VALUES[:, 1])

    @hawk.kernel
    def kernel(x: Scalar):
        return spline(x) * 1j + spline([1.0, x], 1)[1]

    expected = spline(PLACES) * 1j + spline(PLACES, 1)
    np.testing.assert_allclose(kernel(PLACES), last(expected), rtol=1e-13)
