"""Sound kernels, in the spellings that are hardest for a type checker. None may get an error."""

import cmath
import math
from dataclasses import dataclass
from typing import TypeAlias, assert_type

import numpy as np

import hawk
from hawk import (
    Bool,
    Complex,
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
from hawk import math as m

N = 3
State: TypeAlias = Vector[6]


def plain(x: float, k: int, flag: bool, v: np.ndarray) -> float:
    return x + k * flag + v[0]


def declared(x: Scalar, v: Vector[3], t: Table[Scalar]):
    return x * v + t[0]


@hawk.kernel
def read(
    x: Scalar,
    k: Index,
    i: Int32,
    u: UInt32,
    flag: Bool,
    v: Vector[N],
    w: Vector[N + 1],
    state: State,
):
    total = plain(x, k, flag, v) + plain(v[0], i, x > 0, state[:N]) + math.sqrt(x) + np.sin(x)
    for j in range(k):
        total += max(x, 0.0) * min(j, i) + math.floor(x) + (u >> 1) % 7
    first, _, last = v
    return total, (x * v)[0], (v * x + 1)[k], -v @ v, v.sum(), abs(v), sum(v), first - last + w


@hawk.kernel
def shared(
    t: Table[Scalar],
    dt: Param = 0.1,
    count: Param[Index] = 3,
    gravity: Param[Vector[3]] = (0, 0, -9.81),
):
    return declared(dt * count, gravity, t), declared(1.0, m.vec(1, 2, 3), np.ones(4))


@hawk.kernel
def numbers(x: Scalar, v: Vector[3], y: Mutable[Scalar], k: Mutable[Index], done: Terminated):
    y = plain(y, k, done, v) + math.exp(y)
    y = k
    y = np.linalg.norm(v)
    y = np.where(x > 0, x, 0.0)
    k += np.uint32(k)
    k = np.searchsorted(v, x)
    done = x > 1
    done = np.linalg.norm(v) > 1
    done = np.any(v > 1)


@hawk.kernel
def arrays(x: Scalar, v: Mutable[Vector[3]], a: Mutable[Matrix[3, 3]], q: Mutable[Quat]):
    v += x * (a @ v) + a[0] + a[:, 1]
    v[0] = a[0, 1] + a[1][2]
    v = np.cross(v, np.exp(v))
    v = (1, 2, x)
    a[0, 1] = x
    for row in a:
        q[0] += row.max()
    a = a @ a.T
    q = m.quat_mul(q, q) / np.linalg.norm(q)


@hawk.kernel
def tables(
    x: Scalar,
    grid: Table[Scalar, 2],
    past: Series[Scalar],
    path: Mutable[Series[Vector[2]]],
    counts: Mutable[Table[Index]],
):
    k = m.searchsorted(past, x)
    path[k] = m.vec(grid[k, 0], grid[k][1])
    path[0][1] += np.interp(x, past, grid[0]) + m.interp(x, past, past) + np.sum(past)
    for i, item in enumerate(past):
        counts[i] += int(item) + grid.shape[1] + len(grid)
    counts[m.atomic_add(counts, 0, 1)] = 1


@hawk.kernel
def functions(seed: Param[Index], x: Scalar, k: Index, y: Mutable[Scalar], done: Terminated):
    v, random = m.vec(1, x, k), m.rng(seed)
    y = m.where(x > 0, m.sqrt(np.linalg.norm(v)), random.normal(0, x)) + m.hypot(x, v)[m.abs(k)]
    done = m.where(k > 0, m.isfinite(y), random.integers(6) == 0)
    return m.solve(m.outer(v, v), m.cos((x, x, 0))).sum() + random.normal(size=3)[0]


@dataclass
class Wave:
    amplitude: Complex
    spin: Complex[2]
    rate: Param


@hawk.kernel
def groups(z: Mutable[Complex], wave: Mutable[Wave], out: Mutable[Scalar]):
    z = cmath.exp(1j * wave.rate * z) + wave.spin[0]
    wave.amplitude = 1j
    wave.spin *= z.conjugate()
    out = abs(z) + z.real + wave.amplitude.imag


assert_type(m.exp(m.norm([3, 4])) + m.dot([1, 2], [3, 4]) + m.det(m.eye(3)), float)
assert_type(m.clip(7, 0, 5) + m.maximum(1, 2), int)
assert_type(m.isnan(2.0), bool)


@hawk.kernel
def special(x: Scalar, i: Index, v: Vector[3], t: Table[Scalar]):
    fraction, exponent = m.frexp(x)
    total: float = m.gammaln(x) + m.gammainc(i, x) + m.betainc(1, 2, x) + m.logsumexp(t, b=2.0)
    for _ in range(m.gcd(i, 6)):
        total += m.ldexp(fraction, exponent) + m.expit(v)[0] + m.xlogy(v, x)[1]
    return total
