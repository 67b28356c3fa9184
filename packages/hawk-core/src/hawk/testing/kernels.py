"""The kernels that the cases run. Together they use the whole language."""

# As a user's do, they have no annotation of the result, and write by assigning to a parameter.
# mypy: allow-incomplete-defs, allow-untyped-defs
# ruff: noqa: F841

import numpy as np

import hawk.math as m
from hawk.hints import (
    Bool,
    Index,
    Int32,
    Matrix,
    Mutable,
    Param,
    Quat,
    Scalar,
    Series,
    Table,
    Terminated,
    UInt32,
    Vector,
)

_PRIMES = np.array([2, 3, 5, 7, 11, 13, 17, 19, 23, 29])


def floats(x: Scalar, y: Scalar, z: Scalar):
    return (
        *(x * y + z, x * x - y * y, x / y, x // y, x % y, -x, abs(x), x < y <= z, x != y),
        *(min(x, y), max(x, y), m.minimum(x, y), m.maximum(x, y), m.clip(x, y, z), m.sign(x)),
        *(m.isnan(x), m.isinf(x), m.isfinite(x), m.where(x > 0, y, z), bool(x)),
    )


def integers(a: Index, b: Int32, c: UInt32, flag: Bool):
    divided = (a // b, a % b, c // b, divmod(b, 7)) if b else (a, a, a, (b, b))
    return (
        *(a * a + b, b * b, c * c, b + c, -c, ~b, a ^ c, b & 12 | 1, a >> (c & 63), b << 3),
        *(a < c, abs(b), min(b, c), a / 3, float(c), a**3, flag + b, flag and b > 0, divided),
    )


def branches(x: Scalar, k: Index, y: Mutable[Scalar], done: Terminated):
    if x > 1:
        y = m.log(x)
        if k % 2:
            return
    elif x < -1 or k == 3:
        y, done = y * m.exp(x), k > 4
    elif not -0.5 < x < 0.5:
        y += _PRIMES[k] if k < len(_PRIMES) else x
    y -= 1


def loops(start: Scalar, length: Index):
    x, k, total, iterations = start, length, 0.0, 0
    for i in range(k, 0, -2):
        if i % 3 == 0:
            continue
        for j in range(i):
            total += x * j
            if total > 40:
                break
    if x > 0:
        while k > 1:
            k, iterations = k // 2 if k % 2 == 0 else 3 * k + 1, iterations + 1
    for _ in range(300):
        x = 0.5 * x + total
    return total, iterations, x


def algebra(a: Matrix[3, 3], v: Vector[3], q: Quat, k: Index):
    w = m.solve(a, v)
    w[k % 3] += a[k % 3, k % 2]
    turned = m.quat_rotate(m.normalize(q), m.cross(v, w))
    return turned, m.det(a), m.inv(a).T @ v, m.cholesky(a @ a.T + m.eye(3)), m.norm(w)


def weights(w: Param[Matrix[10, 7]], a: Matrix[7, 10], b: Mutable[Matrix[10, 10]], k: Index):
    b[k % 10] += w[k % 10, k % 7]
    b += w @ a


def lookups(x: Scalar, points: Table[Scalar], grid: Table[Scalar, 2], past: Series[Vector[2]]):
    total = m.zeros(2)
    for i, item in enumerate(past):
        total += item * points[i]
    line = m.interp(x, points, grid[1])
    return m.searchsorted(points, x), line, m.interp2(x, total[0], points, points, grid), total


def scatter(
    x: Scalar,
    counts: Mutable[Table[Int32, 2]],
    queue: Mutable[Table[Scalar]],
    cells: Mutable[Table[Index]],
):
    counts[int(abs(x)) % 3, int(x > 0)] += 1
    if x > 0:
        queue[m.atomic_add(cells, 0, 1)] = x
    while x > 1:
        seen = cells[1]
        if m.atomic_cas(cells, 1, seen, seen * 3) == seen:
            break


def draws(seed: Param[Index], mean: Scalar):
    random = m.rng(seed)
    return (
        *(random.random(), random.uniform(-1, mean), random.normal(mean, 2, size=2)),
        *(random.lognormal(), random.exponential(mean), random.poisson(mean)),
        *(random.integers(-5, 3 * 2**61), m.rng(seed).integers(7, dtype=np.int32)),
    )


def faults(k: Index, divisor: Index, x: Scalar, t: Mutable[Table[Index]], y: Mutable[Index]):
    t[k] += 1
    y = 100 // divisor + int(x)
    for iteration in range(y):
        assert iteration < 150, "too many iterations"
        t[0] += 1


def fall(drag: Scalar, dt: Param, r: Mutable[Vector[2]], v: Mutable[Vector[2]], down: Terminated):
    v += dt * (m.vec(0, -9.81) - drag * m.exp(-r[1] / 7200) * m.norm(v) * v)
    r += dt * v
    down = r[1] <= 0


def count(goal: Index, k: Mutable[Index], done: Terminated):
    k += m.step_index() ^ m.sample_index()
    done = m.step_index() + 1 >= goal


def wander(seed: Param[Index], x: Mutable[Scalar], out: Terminated):
    x += m.rng(seed).normal(0, 0.4)
    out = abs(x) > 1


def trace(x: Mutable[Scalar], path: Mutable[Series[Scalar]], visits: Mutable[Table[Index]]):
    path[m.step_index()] = x
    visits[int(x > 0)] += 1


def mixture(
    a: Matrix[2, 3],
    k: Int32,
    flag: Bool,
    scale: Param[Vector[3]],
    grid: Table[Vector[3], 2],
    past: Series[Vector[2]],
    v: Mutable[Vector[3]],
    count: Mutable[UInt32],
    log: Mutable[Series[Scalar]],
    seen: Mutable[Table[Index, 2]],
    done: Terminated,
):
    """An argument of each kind."""
    log[k % 2] += (a @ v) @ past[k % 3]
    v = v * scale + grid[k % 4, int(flag)]
    count += np.uint32(k)
    seen[k % 4, int(flag)] += 1
    done = count % 5 == 0


def shift(x: Scalar, gain: Param, y: Mutable[Scalar]):
    y = gain * x + m.step_index()


def tick(left: Mutable[Index]):
    left -= 1


def relax(rate: Param, iterations: Index, x: Mutable[Scalar]):
    for i in range(iterations):
        if i % 3 == 1:
            continue
        for j in range(i % 4):
            x -= rate * m.where(x > 0, m.sqrt(x), x * x)
            if x * j > 0.5:
                break


def recur(
    iterations: Index,
    weights: Table[Scalar],
    path: Mutable[Series[Scalar]],
    sums: Mutable[Table[Scalar]],
):
    for i in range(iterations):
        path[i + 1] += weights[i % 3] * path[i]
        sums[i % 2] += path[i + 1]
