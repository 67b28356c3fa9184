"""Sorting and linear algebra in loops give NumPy's and SciPy's answers, and right derivatives."""

import numpy as np
import pytest
import scipy.linalg as sl
from gradients.derivative_checks import Launcher

import hawk
from hawk import Scalar
from hawk.diff import jvp, vjp
from hawk.ir import Type, walk
from hawk.ir.lifetimes import lives_in, most_live
from hawk.passes.simplify import drop_dead_code
from hawk.passes.specialize import specialize

X = np.array([0.7, -1.3, 2.9])
la = np.linalg


def inputs(x, n):
    """A general matrix, a symmetric positive one and a vector, which all depend on `x`."""
    a = np.empty((n, n))
    for i in range(n):
        for j in range(n):
            a[i, j] = np.sin(x + 1.7 * (i + 1) ** 2 * (j + 2) + j**3) + 3 * (j == (i + 1) % n)
    return a, a @ a.T + np.eye(n), np.cos(np.arange(n) * x)


def projector(vectors):
    """What does not depend on the sign of an eigenvector."""
    return vectors[:, 0] * vectors[0, 0] + vectors[:, -1] * vectors[1, -1]


USES = {
    "solve": lambda a, s, b: la.solve(a, b),
    "solve many": lambda a, s, b: la.solve(a, s[:, :2]),
    "inv": lambda a, s, b: la.inv(a)[1],
    "det": lambda a, s, b: la.det(a),
    "slogdet": lambda a, s, b: la.slogdet(a).sign * la.slogdet(a).logabsdet,
    "cholesky": lambda a, s, b: la.cholesky(s) @ b + la.cholesky(s, upper=True)[1],
    "lu_factor": lambda a, s, b: sl.lu_factor(a)[0][2] + sl.lu_factor(a)[1],
    "lu_solve": lambda a, s, b: sl.lu_solve(sl.lu_factor(a), b, trans=1),
    "cho_solve": lambda a, s, b: sl.cho_solve(sl.cho_factor(s), b),
    "triangular": lambda a, s, b: sl.solve_triangular(s, sl.solve_triangular(s, b, "T", True)),
    "unit triangular": lambda a, s, b: sl.solve_triangular(a, b, unit_diagonal=True),
    "qr": lambda a, s, b: np.add(*la.qr(a))[1],
    "tall qr": lambda a, s, b: la.qr(a[:, :2]).Q[-1],
    "wide qr": lambda a, s, b: la.qr(a[:2], "r")[1],
    "complete qr": lambda a, s, b: la.qr(a[:, :2], "complete").Q[1],
    "qr of a triangle": lambda a, s, b: la.qr(s * np.triu(np.ones(s.shape)), "complete").R[0],
    "eigvalsh": lambda a, s, b: la.eigvalsh(a) + la.eigvalsh(a, "U"),
    "eigh": lambda a, s, b: projector(la.eigh(a).eigenvectors),
    "expm": lambda a, s, b: sl.expm(a)[1] + sl.expm(a / 100)[0],
    "sort": lambda a, s, b: np.sort(b) + np.sort(a, 0)[1] + np.sort(a, None)[7],
    "argsort": lambda a, s, b: b[np.argsort(a[0])] + a.argsort()[1],
    "median": lambda a, s, b: np.median(a, 1) + np.median(a) + np.median(b[1:]),
    "cumsum": lambda a, s, b: np.cumsum(a, 0)[2] + np.cumsum(a)[-2] + a.cumprod(1)[1],
    "summaries": lambda a, s, b: np.diff(a, axis=0)[1] + a.std() + np.var(a, 1) + np.trace(a),
}


def kernel_of(name, n):
    use = USES[name]

    def function(x: Scalar):
        return use(*inputs(x, n))

    return function, hawk.kernel(function)


@pytest.mark.parametrize("n", [pytest.param(3, marks=pytest.mark.slow), 18])
@pytest.mark.parametrize("name", USES)
def test_it_gives_the_librarys_answer(name, n):
    function, kernel = kernel_of(name, n)
    wanted = np.stack([function(x) for x in X], -1)
    np.testing.assert_allclose(kernel(X), wanted, rtol=1e-10, atol=1e-11 * np.abs(wanted).max())


@pytest.mark.slow
@pytest.mark.parametrize("name", USES)
def test_its_derivatives_are_right(name):
    (function, kernel), h = kernel_of(name, 17), 1e-7
    wanted = np.stack([(function(x + h) - function(x - h)) / (2 * h) for x in X], -1)
    forward = jvp(kernel)(X, 1.0)
    np.testing.assert_allclose(forward, wanted, atol=2e-5 * np.abs(wanted).max())
    weights = np.random.default_rng(0).normal(size=forward.shape)
    total = (weights * forward).reshape(-1, len(X)).sum(0)
    np.testing.assert_allclose(vjp(kernel)(X, weights), total, rtol=1e-8)


REPLAYED = (
    *("solve", "solve many", "inv", "det", "slogdet", "cholesky", "lu_factor", "lu_solve"),
    *("cho_solve", "triangular", "unit triangular", "qr", "tall qr", "wide qr", "qr of a triangle"),
)


def gentle_kernel_of(name, n):
    """Its matrices change slowly enough for finite differences to judge high derivatives."""
    (base, _, b), use = inputs(0.3, n), USES[name]
    first, second = np.random.default_rng(n).normal(size=(2, n, n)) / n

    @hawk.kernel
    def gentle(x: Scalar, y: Scalar):
        a = np.empty((n, n))
        a[:] = base + x * first + x * y * second
        return use(a, a @ a.T + np.eye(n), b * y)

    return Launcher(gentle, {"x": [0.1, -0.4], "y": [0.5, 0.9]}, "host")


@pytest.mark.parametrize("name", ["cho_solve", "wide qr"])
def test_a_small_factorization_has_right_derivatives(name):
    gentle_kernel_of(name, 3).check()


@pytest.mark.slow
@pytest.mark.parametrize("name", REPLAYED)
def test_its_second_derivatives_are_right(name):
    gentle_kernel_of(name, 17).check(2)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lu_solve", "cho_solve", "qr"])
def test_its_third_derivatives_are_right(name):
    gentle_kernel_of(name, 3).check(3)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["solve", "inv", "det", "cholesky", "cho_solve", "qr"])
def test_a_gradient_keeps_no_checkpoints_of_the_matrix(name):
    def total(x: Scalar):
        a = np.full((100, 100), x)
        return np.sum(USES[name](a, a, a[0]) ** 2)

    program = drop_dead_code(specialize(vjp(hawk.kernel(total)).program, Type.F64))
    assert most_live(lives_in(program.body)) < (9) * 100**2


@pytest.mark.slow
def test_qr_has_a_derivative_unless_a_column_before_the_last_is_dependent():
    @hawk.kernel
    def factors(a: hawk.Matrix[3, 3]):
        return np.add(*la.qr(a))

    a = np.array([[1.0, 2, 0], [2, -1, 0], [3, 1, 0]])[..., None]
    Launcher(factors, {"a": a}, "host").check(2)
    for derivative in (jvp, vjp):
        with pytest.raises(hawk.Fault):
            derivative(factors)(a[:, ::-1], a)


@pytest.mark.parametrize("name", ["solve", "eigh", "sort"])
def test_the_code_does_not_grow_with_the_matrix(name):
    def size(n):
        def total(x: Scalar):
            return USES[name](*inputs(x, n)).sum()

        return len([*walk(hawk.kernel(total).program.body)])

    assert size(202) == size(70)


@pytest.mark.slow
def test_a_large_declared_matrix_is_solved_and_inverted():
    @hawk.kernel
    def both(a: hawk.Matrix[60, 60]):
        return la.solve(a, a[0]), la.inv(a[:45, :45])[7]

    a = inputs(0.7, 60)[1]
    wanted = la.solve(a, a[0]), la.inv(a[:45, :45])[7]
    for ours, theirs in zip(both(a[..., None]), wanted, strict=True):
        np.testing.assert_allclose(ours[:, 0], theirs, atol=1e-12)


def test_an_array_that_no_sample_could_hold_is_refused_at_once():
    with pytest.raises(hawk.HawkError, match=r":1: .*10,000,000,000 items is more than a sample"):
        hawk.kernel("def f(x: Scalar): return np.full((10**5, 10**5), x)")


def test_the_loops_round_as_the_unrolled_forms_do():
    from hawk.math import factorizations as loops

    @hawk.kernel
    def both(x: Scalar):
        a, s, b = inputs(x, 4)
        unrolled = la.solve(a, b), la.det(a), la.cholesky(s)
        return unrolled, (loops.solve(a, b), loops.det(a), loops.cholesky(s))

    for unrolled, looped in zip(*both(X), strict=True):
        assert unrolled.tobytes() == looped.tobytes()


@pytest.mark.parametrize("n", [1, 2, 5, 8, 33])
def test_sorting_puts_nan_last_and_keeps_ties_in_order(n):
    @hawk.kernel
    def ordered(v: hawk.Vector[n]):
        a = v.copy()
        a.sort()
        return a, np.argsort(v), np.median(v)

    v = np.random.default_rng(n).choice([-np.inf, 0, 1, 2, 3, 4, 5, 6, 7, np.nan], (n, 200))
    wanted = np.sort(v, 0), np.argsort(v, 0, kind="stable"), np.median(v, 0)
    for ours, theirs in zip(ordered(v), wanted, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_a_slice_of_a_samples_own_length_sorts_in_place():
    @hawk.kernel
    def partly(k: hawk.Index):
        a = -np.arange(6)
        a[:k].sort()
        a[k + 1 :].fill(9)
        return a

    assert partly([0, 3]).T.tolist() == [[0, 9, 9, 9, 9, 9], [-2, -1, 0, -3, 9, 9]]


def test_a_singular_matrix_has_the_determinant_0_and_a_slope_or_a_fault():
    @hawk.kernel
    def determinant(x: Scalar, k: hawk.Index):
        a = np.eye(14)
        a[k, k] = x
        return la.det(a), la.slogdet(a)

    assert np.array(determinant([0.0], [3])[1]).tolist() == [[0], [-np.inf]]
    assert jvp(determinant)([0.0], [13], 1.0)["dot_return_0"].tolist() == [1]
    with pytest.raises(hawk.Fault):
        jvp(determinant)([0.0], [3], 1.0)


def test_a_derivative_of_eigh_that_does_not_exist_is_a_fault():
    def matrix(x):
        return np.array([[1.0, x], [x, 1.0]])

    values = hawk.kernel("def f(x: Scalar): return la.eigvalsh(matrix(x))[1]")
    vectors = hawk.kernel("def f(x: Scalar): return la.eigh(matrix(x))[1][0, 0]")
    assert jvp(values)([0.5], 1.0) == pytest.approx(1)
    top = hawk.diff.grad(lambda x: la.eigvalsh(matrix(x))[1])
    second = hawk.diff.grad(top)
    assert np.isfinite(top(0.0)) and second(0.5) == pytest.approx(0, abs=1e-12)
    for derivative in (
        lambda: jvp(vectors)([0.0], 1.0),
        lambda: second(1e-12),
        lambda: hawk.diff.grad(second)(0.5),
    ):
        with pytest.raises(hawk.Fault, match="has no derivative of so high an order, or none at"):
            derivative()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["eigvalsh", "eigh"])
def test_eigh_has_right_second_derivatives(name):
    gentle_kernel_of(name, 3).check(2)
