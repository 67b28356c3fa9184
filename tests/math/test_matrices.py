"""Linear algebra against NumPy, rotations against SciPy, and the host against the interpreter."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import eagle
import hawk
from hawk import Index, Matrix, Mutable, Param, Quat, Terminated, Vector
from hawk.math import (
    cholesky,
    det,
    eye,
    inv,
    mat,
    normalize,
    outer,
    quat_conj,
    quat_from_matrix,
    quat_mul,
    quat_rotate,
    quat_to_matrix,
    solve,
    trace,
    vec,
    zeros,
)

N = 21


def randoms(*shape, seed=0):
    """One item for each sample along the first axis, as NumPy's linear algebra likes it."""
    return np.random.default_rng(seed).normal(size=(N, *shape))


def on_both(kernel, *stacks, **named):
    """Runs on stacks of samples and gives stacks, with the same bits on both backends."""
    planes = [np.moveaxis(stack, 0, -1) for stack in stacks]
    host, oracle = (
        eagle.deploy(kernel, targets=(target,)).run(*(p.copy() for p in planes), **named)
        for target in ("host", "numpy")
    )
    np.testing.assert_equal(host, oracle)
    if isinstance(host, tuple):
        return [np.moveaxis(plane, -1, 0) for plane in host]
    return np.moveaxis(host, -1, 0)


def close(found, expected, tolerance=1e-12):
    assert found.shape == np.shape(expected)
    np.testing.assert_allclose(found, expected, atol=tolerance * np.abs(expected).max(), rtol=0)


def algebra(size):
    @hawk.kernel
    def all_of(a: Matrix[size, size], b: Vector[size], spd: Matrix[size, size]):
        return det(a), solve(a, b), inv(a), cholesky(spd)

    return all_of


ALGEBRA_3 = algebra(3)


@pytest.mark.parametrize(
    ("size", "dtype"), [*((size, "f8") for size in (1, 2, 3, 4, 6, 12)), (3, "f4"), (5, "f4")]
)
def test_linear_algebra_agrees_with_numpy(size, dtype):
    a, b = randoms(size, size).astype(dtype), randoms(size, seed=1).astype(dtype)
    spd = a @ a.mT + np.eye(size, dtype=dtype)
    a[0] = np.eye(size)[::-1]  # every leading pivot is zero
    a[1] = np.roll(np.eye(size), 1, axis=0) + 1e-20
    found = on_both(algebra(size), a, b, spd + np.triu(a, 1))
    expected = np.linalg.det(a), np.linalg.solve(a, b[..., None])[..., 0], np.linalg.inv(a)
    for ours, theirs in zip(found, (*expected, np.linalg.cholesky(spd)), strict=True):
        assert ours.dtype == dtype
        for i in range(N):
            close(ours[i], theirs[i], 10 * np.finfo(dtype).eps * np.linalg.cond(a[i]) * size)


SINGULAR = [
    np.zeros((3, 3)),
    np.ones((3, 3)),
    [[1, 2, 0], [3, 6, 0], [0, 0, 1]],
    [[0, 1, 2], [0, 3, 4], [0, 5, 7]],
    [[0.1, 0.7, 0.3], [5, 1, 2], [0.1, 0.7, 0.3]],
]


def test_a_singular_or_indefinite_sample_harms_no_other():
    a, b = randoms(3, 3), randoms(3)
    spd = a @ a.mT
    good = on_both(ALGEBRA_3, a, b, spd)
    a[1:11:2], a[11] = SINGULAR, np.nan
    spd[1:13:2] = [*SINGULAR[:2], *(np.diag(np.roll([-1, 1, 1], k)) for k in range(3)), a[11]]
    found = on_both(ALGEBRA_3, a, b, spd)
    assert not found[0][1:11:2].any() and np.isnan(found[0][11])
    for result in found[1:]:
        assert not any(np.isfinite(sample).all() for sample in result[1:13:2])
    for before, after in zip(good, found, strict=True):
        assert np.array_equal(before[::2], after[::2])


SPELLINGS = [
    "a @ c, v @ a, a @ v, c.T @ a.T, a.dot(c), np.matmul(a, c), np.dot(v, c), a * a, a + v, -a / 2",
    "outer(v, c[0]), np.outer(c, v), trace(a), np.trace(c), a.trace(), normalize(v)",
    "solve(a, c), np.linalg.solve(a, v), np.linalg.inv(a), np.linalg.det(a), solve(M, v), inv(M)",
    "np.linalg.cholesky(a @ a.T + eye(3)), np.linalg.cholesky(a + 9 * np.identity(3), upper=True)",
    "*[np.linalg.matrix_power(a, k) for k in (-2, 0, 1, 5)], det([[v[0], 1], [2, 3]])",
    "mat(v, [1, 2, 3]), mat([v, v]), mat(v), mat(c), zeros(3) + v, zeros(3, 2) - c, zeros((1, 3))",
    "np.diag(v), np.diag(a), np.diagonal(c), np.tril(a), np.triu(c, 1), c.reshape(2, -1)",
    "np.hstack([a, c]), np.vstack((a, v)), np.stack([v, v], axis=1), np.concatenate([v, c[0]])",
    "a[1:, ::-1], a[:, 1], a[-1], a[[2, 0]], v[:, None] * v, np.swapaxes(c, 0, 1), np.tile(v, 2)",
    "c.sum(axis=0), np.mean(c, 1), c.max(-1, keepdims=True), c.prod((0, 1))",
    "np.size(c), np.argmax(v), (c > 0).all(1), a.argmin(0), np.argmax([v[0], np.nan, 9, np.nan])",
    "np.linalg.norm(c), np.linalg.norm(c, axis=1), np.linalg.norm(v, 1), np.linalg.norm(v, np.inf)",
    "np.full((2, 2), v[0]), (9 * c).astype(int), (c > 0).astype(float), vec(*c.tolist())",
]
M = np.array([[2, 1, 0], [0, 0, 3], [1, 5, 1]])


@pytest.mark.parametrize("text", SPELLINGS, ids=lambda text: text[:24])
def test_a_kernel_gives_what_the_same_text_gives_on_plain_arrays(text):
    kernel = hawk.kernel(f"def f(a: Matrix[3, 3], c: Matrix[3, 2], v: Vector[3]): return ({text})")
    stacks = randoms(3, 3), randoms(3, 2, seed=1), randoms(3, seed=2)
    found = on_both(kernel, *stacks)
    for i in range(N):
        names = dict(zip("acv", (stack[i] for stack in stacks), strict=True))
        for ours, plain in zip(found, eval(f"({text})", globals() | names), strict=True):
            close(ours[i], plain, 1e-10)
            assert ours.dtype == np.asarray(plain).dtype


def test_the_functions_agree_with_numpy_outside_a_kernel():
    a, c = randoms(4, 4)[0], randoms(4, 2)[0]
    before = a.copy()
    close(solve(a, c), np.linalg.solve(a, c))
    close(inv(a.tolist()), np.linalg.inv(a))
    close(cholesky(a @ a.T), np.linalg.cholesky(a @ a.T))
    close(outer(a[0], c[0]), np.outer(a[0], c[0]))
    assert (det(a), trace(a)) == pytest.approx((np.linalg.det(a), np.trace(a)))
    assert np.array_equal(a, before)
    assert normalize([3, 4]).tolist() == [0.6, 0.8] and np.isnan(normalize([0, 0])).all()
    assert not np.isfinite(inv([[1, 2], [2, 4]])).any() and np.isnan(cholesky([[-1]]))
    with pytest.raises(ValueError, match="needs a square matrix"):
        det(c)
    with pytest.raises(hawk.HawkError, match="normalize needs a vector"):
        normalize(c)


def test_run_time_indices_read_and_write():
    def change(a, i, j):
        b, counts = a.copy(), zeros(3)
        b[i, j] += a[j][i]
        b[i], b[j] = b[j].copy(), b[i].copy()
        b[j][0] = eye(3)[i, j]
        counts[i] += 1
        return b, counts, a[i], a.T[j]

    @hawk.kernel
    def kernel(a: Matrix[3, 3], i: Index, j: Index):
        return change(a, i, j)

    a, (i, j) = randoms(3, 3), np.random.default_rng(0).integers(-3, 3, (2, N))
    found = on_both(kernel, a, i, j)
    for k in range(N):
        np.testing.assert_equal([part[k] for part in found], change(a[k], i[k], j[k]))
    with pytest.raises(IndexError) as caught:
        kernel(np.eye(3), [0, 0, 0], [2, 3, 0])
    assert caught.value.sample == 1


STACK = np.arange(36.0).reshape(3, 4, 3)


@pytest.mark.parametrize(
    "index",
    [
        *(":, j", "i, :", "i, 1:", "::-1, j", "i, :, j", ":, i, j", "1, :2, j", "..., j"),
        *("i, ..., j", "..., i, :", "None, i, ::2, None, j", "i, j, ..., i"),
    ],
)
def test_run_time_indices_mix_with_slices_as_in_numpy(index):
    text = f"""
def mix(a: Matrix[3, 4], i: Index, j: Index):
    b = a.reshape(3, 4, 1) * vec(1, 2, 4)
    before = b.copy()
    b[{index}] += 8 * before[{index}]
    c = b.copy()
    c[{index}] = 0.5
    i2, j2 = abs(i), abs(j)
    known = STACK[{index.replace("i", "i2").replace("j", "j2")}]
    return np.hstack([np.ravel(part) for part in (before[{index}], before, b, c, known)])
"""
    a, (i, j) = randoms(3, 4), np.random.default_rng(0).integers(-2, 3, (2, N))
    kernel, names = hawk.kernel(text), dict(globals())
    exec(text, names)
    wanted = [names["mix"](*sample) for sample in zip(a, i, j, strict=True)]
    np.testing.assert_equal(on_both(kernel, a, i, j), wanted)
    with pytest.raises(IndexError, match="sample 1"):
        kernel(a[0], [0, 4], [0, 4])


def test_a_long_constant_loop_takes_columns():
    wide = np.arange(120.0).reshape(3, 40)

    def function(v: Vector[3]):
        total = zeros(3)
        for k in range(40):
            total += wide[:, k] - wide[::-1, -k] + outer(v, v)[:, k % 3]
        return total

    v = np.arange(3.0 * N).reshape(N, 3)
    np.testing.assert_equal(on_both(hawk.kernel(function), v), [*map(function, v)])


def newton(x, target):
    for _ in range(50):
        residual = vec(x[0] ** 2 + x[1], x[1] ** 3 - x[0]) - target
        if hawk.math.norm(residual) < 1e-12:
            break
        x = x - solve(mat([2 * x[0], 1], [-1, 3 * x[1] ** 2]), residual)
    return x


def test_solving_inside_loops_branches_and_helpers():
    @hawk.kernel
    def root(target: Vector[2], a: Mutable[Matrix[3, 3]], turns: Index):
        for _ in range(turns):
            for _ in range(16):
                a = inv(a) if turns > 1 else a.T
        return newton(vec(1, 1), target), a

    x, a = 1.5 + randoms(2) / 10, randoms(3, 3)
    target = np.stack([x[:, 0] ** 2 + x[:, 1], x[:, 1] ** 3 - x[:, 0]], axis=1)
    for found, expected in zip(on_both(root, target, a, np.arange(N) % 3), (x, a), strict=True):
        close(found, expected, 1e-10)


def test_a_matrix_is_a_param_or_the_state_of_a_simulation():
    @hawk.kernel
    def spread(f: Param[Matrix[2, 3]], g: Matrix[3, 2], p: Mutable[Matrix[2, 2]], done: Terminated):
        p @= f @ g
        p[0, 1] += 1
        done = abs(trace(p)) > 5

    f, g = randoms(2, 3)[0], randoms(3, 2)
    result = eagle.simulate(spread, f, np.moveaxis(g, 0, -1), np.eye(2), max_steps=6)
    assert len(set(result.sample_steps)) > 2
    for i, steps in enumerate(result.sample_steps):
        p = np.eye(2)
        for _ in range(steps):
            p = p @ (f @ g[i]) + [[0, 1], [0, 0]]
        close(result.p[..., i], p)
        assert result.finished[i] == (abs(np.trace(p)) > 5)
    with pytest.raises(ValueError, match="'f'"):
        spread(f.T, g[0], samples=1)
    with pytest.raises(ValueError, match="moveaxis"):
        spread(f, g)


def rotations(p, q, v, m):
    return quat_mul(p, q), quat_conj(p), quat_rotate(p, v), quat_to_matrix(p), quat_from_matrix(m)


@pytest.mark.parametrize(("dtype", "tolerance"), [("f8", 4e-15), ("f4", 2e-6)])
def test_rotations_agree_with_scipy(dtype, tolerance):
    @hawk.kernel
    def kernel(p: Quat, q: Quat, v: Vector[3], m: Matrix[3, 3]):
        return rotations(p, q, v, m)

    # Half turns are where a quaternion is hardest to recover.
    hard = np.vstack([np.eye(4), [[1e-9, 1, -1, 0], [0, 1, 1, 1], [-1, 1e-9, 0, 0]]])
    p, q, v = np.vstack([hard, randoms(4)[len(hard) :]]), randoms(4, seed=1), randoms(3)
    p, q = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (p, q))
    first, second = (Rotation.from_quat(np.roll(x, -1, axis=1)) for x in (p, q))
    stacks = [x.astype(dtype) for x in (p, q, v, first.as_matrix())]
    found = on_both(kernel, *stacks)
    product, conjugate, turned, matrix, recovered = found
    for quaternions, expected in ((product, first * second), (conjugate, first.inv())):
        close(
            Rotation.from_quat(np.roll(quaternions, -1, 1)).as_matrix(),
            expected.as_matrix(),
            tolerance,
        )
    close(turned, first.apply(v), tolerance)
    close(matrix, first.as_matrix(), tolerance)
    close(recovered * np.sign((recovered * p).sum(axis=1, keepdims=True)), p, tolerance)
    assert (recovered[:, 0] >= 0).all()
    for ours, plain in zip(found, rotations(*(stack[-1] for stack in stacks)), strict=True):
        close(ours[-1], plain, tolerance)


REFUSED = {
    "c @ c": "(3, 2) and an array of shape (3, 2) have no product",
    "c + v": "do not combine",
    "det(c)": "det needs a square matrix, not the shape (3, 2)",
    "np.linalg.inv(v)": "inv needs a square matrix",
    "cholesky(x)": "cholesky needs a square matrix",
    "solve(a, c[0])": "solve needs a vector of 3",
    "solve(a)": "missing a required argument: 'b'",
    "trace(v)": "trace needs a matrix",
    "normalize(a)": "normalize needs a vector",
    "quat_mul(v, v)": "quat_mul needs the shape (4,)",
    "quat_from_matrix(c)": "quat_from_matrix needs the shape (3, 3)",
    "np.matmul(2, a)": "@ needs vectors or matrices",
    "quat_conj(t[0])": "known only at run time",
    "mat(v, c[0])": "differ in shape",
    "vec(a)": "use mat",
    "eye(n)": "must be a constant",
    "a[3, 0]": "out of bounds",
    "a.sum(axis=2)": "out of bounds",
    "np.linalg.norm(a, 2)": "a matrix has 'fro'",
    "np.linalg.matrix_power(a, n)": "must be a constant",
    "np.linalg.eig(a)": "cannot call 'eig'",
    "np.linalg.eigh(c)": "square",
    "(out := c.T)": "cannot hold an array of shape (2, 3)",
}


@pytest.mark.parametrize("text", REFUSED)
def test_a_wrong_shape_is_refused_at_the_users_line(text):
    header = (
        "a: Matrix[3, 3], c: Matrix[3, 2], v: Vector[3], x: Scalar, n: Index, t: Table[Scalar, 2]"
    )
    with pytest.raises(hawk.HawkError) as caught:
        hawk.kernel(f"def f({header}, out: Mutable[Matrix[3, 2]]):\n return {text}")
    first, *rest = str(caught.value).splitlines()
    assert ":2: " in first and REFUSED[text] in first
    assert rest == [f"    return {text}"]


def test_a_quaternion_rotates_whatever_its_length(backend):
    @hawk.kernel
    def turned(q: Vector[4]):
        return quat_rotate(q, (1, 0, 0)), quat_to_matrix(q)[:, 0]

    for found in backend.run(turned, np.outer([1, 0, 0, 1], [1, 4])):
        assert found.T.tolist() == [[0, 1, 0]] * 2
