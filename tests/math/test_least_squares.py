"""`lstsq` gives NumPy's and SciPy's answers at any shape and rank, and right derivatives."""

import numpy as np
import pytest
import scipy.linalg as sl
from gradients.derivative_checks import Launcher

import hawk
from hawk import Matrix, Scalar, Vector
from hawk.diff import jvp, vjp
from hawk.ir import walk

la = np.linalg
slow = pytest.mark.slow


def matrices(rows, columns):
    """A plane of matrices: one of each rank up to 3, a full one, and some awkward ones."""
    rng = np.random.default_rng(rows + columns)
    ranks = [rng.normal(size=(rows, k)) @ rng.normal(size=(k, columns)) for k in range(4)]
    full, hollow = rng.normal(size=(2, rows, columns))
    hollow[0] = hollow[:, 0] = 0
    awkward = hollow, np.ones_like(full), np.eye(rows, columns), full * 1e200, full * 1e-200
    return np.stack([*ranks, full, *awkward], -1)


def sides(a, *shape):
    return np.random.default_rng(0).normal(size=(len(a), *shape, a.shape[-1]))


def fitter(rows, columns, *shape, fit=la.lstsq):
    side = Matrix[rows, shape[0]] if shape else Vector[rows]

    @hawk.kernel
    def fitted(a: Matrix[rows, columns], b: side):
        x, residuals, rank, s = fit(a, b)
        return x, np.sum(residuals), np.size(residuals), rank, s

    return fitted


def assert_close(ours, theirs, tolerance=1e-11):
    assert np.shape(ours) == np.shape(theirs)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * np.max(np.abs(theirs)))


@pytest.mark.parametrize(
    "shape",
    [(6, 3, 2), (3, 5), (1, 1)]
    + [pytest.param(s, marks=slow) for s in [(4, 4), (7, 1), (1, 3, 2), (30, 18), (9, 20, 3)]],
)
def test_it_gives_numpys_answer_at_every_rank(shape):
    a = matrices(*shape[:2])
    b = sides(a, *shape[2:])
    found = fitter(*shape)(a, b)
    for i in range(a.shape[-1]):
        x, residuals, rank, s = la.lstsq(a[..., i], b[..., i])
        ours = [plane[..., i] for plane in found]
        assert_close(ours[0], x)
        assert ours[3] == rank
        assert_close(ours[4], s)
        if shape[0] > shape[1] > rank:  # NumPy has none, where a kernel's shapes are fixed
            assert np.isnan(ours[1])
        else:
            assert ours[1:3] == [pytest.approx(residuals.sum()), residuals.size]


def test_the_cutoff_is_numpys_and_may_differ_by_sample():
    @hawk.kernel
    def cut(a: Matrix[4, 3], b: Vector[4], rcond: Scalar):
        return la.lstsq(a, b, rcond)[::2]

    rng, cutoffs = np.random.default_rng(1), [-1, 0, 1e-9, 1e-6, 1e-2, 0.5, 1, 2]
    u, _, v_t = la.svd(rng.normal(size=(4, 3)), full_matrices=False)
    a, b = (u * [1, 1e-4, 1e-8]) @ v_t, rng.normal(size=4)
    x, rank = cut(a, b, cutoffs)
    assert rank.tolist() == [3, 3, 3, 2, 1, 1, 3, 3]
    for ours, rcond in zip(x.T, cutoffs, strict=True):
        assert_close(ours, la.lstsq(a, b, rcond)[0], 1e-6)


def test_scipys_has_one_residual_for_a_vector():
    @hawk.kernel
    def fitted(a: Matrix[4, 2], b: Vector[4]):
        return sl.lstsq(a, b, cond=1e-10)

    a = matrices(4, 2)[..., 1:3]
    b = sides(a)
    found = fitted(a, b)
    for ours, theirs in zip(found, sl.lstsq(a[..., 1], b[..., 1]), strict=True):
        assert_close(ours[..., 1], theirs)
    assert np.isnan(found[1][0]) and found[2][0] == 1


@slow
def test_an_ill_conditioned_fit_follows_its_points():
    t = np.linspace(0, 1, 40)
    a, b = np.vander(t, 14), np.exp(t)
    x = fitter(40, 14)(a[..., None], b)[0][:, 0]
    assert la.cond(a) > 1e9 and np.abs(a @ x - b).max() < 1e-14


def test_float32_has_its_own_cutoff_and_what_is_not_finite_gives_nan():
    a = matrices(6, 3)[..., :6].astype(np.float32)
    a[2, 1, 4:] = np.nan, np.inf
    b = sides(a, 2).astype(np.float32)
    x, _, _, rank, s = fitter(6, 3, 2)(a, b)
    assert x.dtype == np.float32 and rank[:4].tolist() == [0, 1, 2, 3]
    assert_close(x[..., 2], la.lstsq(a[..., 2], b[..., 2], 1e-5)[0], 1e-4)
    assert np.isnan(x[..., 4:]).all() and np.isnan(s[:, 4:]).all()


@pytest.mark.parametrize(
    ("shape", "order"),
    [((3, 2), 1), pytest.param((2, 3), 1, marks=slow)]
    + [pytest.param(s, 2, marks=slow) for s in [(3, 2), (3, 3, 2), (2, 4), (7, 5, 2), (5, 7)]],
)
def test_the_derivatives_at_full_rank(shape, order):
    side = Matrix[shape[0], shape[2]] if shape[2:] else Vector[shape[0]]

    @hawk.kernel
    def fitted(a: Matrix[shape[:2]], b: side):
        x, residuals, _, s = la.lstsq(a, b)
        return x, np.sum(residuals), s if order == 1 else 0.0

    a = np.random.default_rng(2).normal(size=(*shape[:2], 3))
    if order > 1:  # equal singular values have no derivatives, but the solution has
        a[..., 0] = np.eye(*shape[:2])
    Launcher(fitted, {"a": a, "b": sides(a, *shape[2:])}, "host").check(order)


@slow
@pytest.mark.parametrize("shape", [(4, 3), (3, 4)])
def test_a_deficient_matrix_has_derivatives_by_the_right_side_alone(shape):
    kernel, a = fitter(*shape), matrices(*shape)[..., :3]
    solution = hawk.kernel(
        f"def f(a: Matrix[{shape}], b: Vector[{shape[0]}]): return kernel(a, b)[0]"
    )
    launcher = Launcher(solution, {"a": a, "b": sides(a)}, "host")
    launcher.check(wrt=["b"])
    for derivative in launcher.derivatives(np.random.default_rng(0))[:2]:
        with pytest.raises(hawk.Fault):
            derivative.run()


@slow
def test_a_second_derivative_of_a_singular_value_is_a_fault():
    @hawk.kernel
    def largest(x: Scalar):
        return la.lstsq(np.array([[x, 1.0], [0.0, 2.0]]), np.ones(2))[3][0]

    with pytest.raises(hawk.Fault):
        jvp(vjp(largest))([0.5], 1, 1, 0)


@slow
def test_the_code_does_not_grow_and_unused_results_are_dropped():
    def size(n, wanted):
        def total(x: Scalar):
            found = la.lstsq(np.full((2 * n, n), x), np.full(2 * n, x))
            return sum([found[i].sum() for i in wanted])

        return len([*walk(hawk.kernel(total).program.body)])

    assert size(70, [0]) == size(200, [0]) < size(70, [0, 3])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("la.lstsq(np.full(3, x), np.ones(3))", "lstsq needs a matrix"),
        ("la.lstsq(np.full((3, 2), x), np.ones(2))", "lstsq needs a vector of 3"),
        ("la.lstsq(np.full((3, 2), x), np.ones(3), np.ones(2))", "must be one number"),
        ("sl.lstsq(np.full((3, 2), x), np.ones(3), lapack_driver='gelsy')", "only the driver"),
    ],
)
def test_wrong_arguments_are_refused(call, message):
    with pytest.raises(hawk.HawkError, match=message):
        hawk.kernel(f"def f(x: Scalar): return {call}[0]")
