"""`searchsorted`, `interp` and `interp2` against NumPy and SciPy."""

import numpy as np
import pytest
from scipy.interpolate import RegularGridInterpolator

import eagle
import hawk
from hawk import Index, Int32, Scalar, Series, Table, UInt32, Vector
from hawk.math import interp, interp2, searchsorted

INF, NAN = np.inf, np.nan
SPECIAL = [-INF, -1e308, -2, -0.0, 0, 0.5, 1, 3, 1e308, INF, NAN]


@pytest.fixture(params=[("numpy", ""), ("host", ""), ("host", "2x3")], ids="".join)
def deploy(request, monkeypatch):
    target, vectors = request.param
    monkeypatch.setenv("HAWK_HOST_VECTORS", vectors)
    return lambda function: eagle.deploy(hawk.kernel(function), targets=(target,)).run


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_searchsorted_of_floats(deploy, dtype):
    def search(a: Table[Scalar], v: Scalar):
        return searchsorted(a, v), np.searchsorted(a, v, side="right")

    run, rng = deploy(search), np.random.default_rng(0)
    v = np.array([x for x in SPECIAL if abs(x) != 1e308], dtype)
    for length in [*range(20), 255, 256, 257]:
        a = np.sort(rng.choice(v, length))
        assert np.array_equal(run(a, v), [a.searchsorted(v), a.searchsorted(v, "right")])


def test_searchsorted_of_integers_loses_no_bit(deploy):
    def search(a: Table[Index], u: Table[UInt32], s: Series[Int32], v: Index):
        return searchsorted(a, v), searchsorted(u, v), searchsorted(s, v), searchsorted(u, -1)

    a, u, s = 2**60 + np.arange(5), np.array([0, 7, 2**32 - 1]), np.array([-(2**31), 0, 7])
    v = np.array([-(2**63), -1, 0, 7, 2**32 - 1, 2**32, *a, 2**63 - 1])
    wanted = [*(x.searchsorted(v) for x in (a, u, s)), 0 * v]
    assert np.array_equal(deploy(search)(a, u, s, v), wanted)


def test_interp_is_numpys(deploy):
    def line(x: Scalar, xp: Table[Scalar], fp: Table[Scalar]):
        return interp(x, xp, fp), np.interp(x, xp, fp, left=-7, right=x)

    run, rng = deploy(line), np.random.default_rng(1)
    for trial in range(300):
        length, is_wild = 1 + trial % 9, trial % 2
        xp = np.sort(rng.choice(SPECIAL[:-1], length) if trial % 3 else rng.normal(size=length))
        fp = rng.choice(SPECIAL, length) if is_wild else rng.normal(size=length)
        x = np.array([*SPECIAL, *xp, *rng.normal(size=20)])
        plain, ends = run(x, xp, fp)
        # NumPy's own bits depend on whether its compiler made an fma.
        np.testing.assert_allclose(plain, np.interp(x, xp, fp), 1e-14, 1e-15, err_msg=f"{xp} {fp}")
        np.testing.assert_array_equal(ends, np.where(x < xp[0], -7, np.where(x > xp[-1], x, plain)))
    for xp, fp in (([], []), ([1, 2], [1])):
        with pytest.raises(ValueError, match=r"test_interpolation.py.*sample 0 .*one length"):
            run([1.0], xp, fp)


def test_interp_takes_constants_series_vectors_and_integers(deploy):
    rng = np.random.default_rng(2)
    heights, values = np.sort(rng.random(50_000)), rng.random(50_000)

    def lines(x: Scalar, knots: Table[UInt32], v: Table[Vector[2]], s: Series[Scalar]):
        return interp(x, heights, values), interp(x, knots, v), interp(x, (0, 1, 3), s)

    x, v, s = rng.uniform(-1, 4, 99), rng.random((3, 2)), rng.random((3, 99))
    constant, vector, own = deploy(lines)(x, [0, 1, 3], v, s)
    np.testing.assert_allclose(constant, np.interp(x, heights, values), 1e-14)
    np.testing.assert_allclose(vector, [np.interp(x, [0, 1, 3], column) for column in v.T], 1e-14)
    wanted = [np.interp(one, [0, 1, 3], column) for one, column in zip(x, s.T, strict=True)]
    np.testing.assert_allclose(own, wanted, 1e-14)


def surface(x: Scalar, y: Scalar, xp: Table[Scalar], yp: Table[Scalar], fp: Table[Scalar, 2]):
    return interp2(x, y, xp, yp, fp)


def test_interp2_is_scipys_inside_and_flat_outside(deploy):
    run, rng = deploy(surface), np.random.default_rng(3)
    for shape in ((2, 2), (3, 17), (40, 5)):
        (xp, yp), fp = (np.sort(rng.random(size)) for size in shape), rng.normal(size=shape)
        x, y = rng.uniform(-0.2, 1.2, (2, 500))
        inside = np.clip(x, xp[0], xp[-1]), np.clip(y, yp[0], yp[-1])
        wanted = RegularGridInterpolator((xp, yp), fp)(inside)
        np.testing.assert_allclose(run(x, y, xp, yp, fp), wanted, atol=1e-14)
        assert surface(x[0], y[0], xp, yp, fp) == pytest.approx(wanted[0])
    assert run([-1, 0, 9], 0.25, [0], [0, 1], [[4, 8]]).tolist() == [5, 5, 5]
    assert np.isnan(run([NAN, 0], [0, NAN], [0, 1], [0, 1], np.eye(2))).all()
    with pytest.raises(ValueError, match="shape"):
        run([0], 0, [0, 1], [0, 1], np.ones((2, 3)))


def test_interp2_gives_each_point_its_value_whatever_its_neighbours_hold(deploy):
    fp = np.array([[1, NAN, 2], [INF, 3, -INF], [4, NAN, 5]])
    x, y = np.indices(fp.shape).reshape(2, -1)
    np.testing.assert_array_equal(deploy(surface)(x, y, range(3), range(3), fp), fp.ravel())


def test_the_host_rounds_as_the_interpreter_does():
    def both(x: Scalar, xp: Table[Scalar], fp: Table[Scalar, 2]):
        return interp(x, xp, fp[3]), interp2(x, 1 - x, xp, xp, fp)

    rng, kernel = np.random.default_rng(4), hawk.kernel(both)
    for dtype in (np.float64, np.float32):
        given = rng.random(999, dtype), np.sort(rng.random(9, dtype)), rng.random((9, 9), dtype)
        a, b = (eagle.deploy(kernel, targets=(t,)).run(*given) for t in ("numpy", "host"))
        assert np.array(a).tobytes() == np.array(b).tobytes() and a[0].dtype == dtype
