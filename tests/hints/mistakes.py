"""Mistakes that the type checkers must find, one on each marked line. This file is never run.

mypy takes a vector, a matrix, a table and a series for `Any`, so only pyright finds some.
"""

import eagle
import hawk
from hawk import Index, Matrix, Mutable, Param, Scalar, Series, Table, Terminated, Vector
from hawk.math import exp, hypot, norm, rng, searchsorted, vec


@hawk.kernel
def numbers(x: Scalar, y: Mutable[Scalar], k: Mutable[Index], dt: Param, done: Terminated):
    y = "1.0"  # wrong
    y = None  # wrong
    k = x / 2  # wrong
    done = x - 1  # wrong
    print(x[0])  # wrong
    print(dt.norm())  # wrong
    print(range(dt))  # wrong


@hawk.kernel
def arrays(v: Mutable[Vector[3]], a: Matrix[3, 3], t: Table[Scalar], s: Series[Scalar]):
    print(v.length())  # wrong for pyright
    print(v[0.5])  # wrong for pyright
    print(a[0][1][2])  # wrong for pyright
    print(t["first"])  # wrong for pyright
    print(s[0][1])  # wrong for pyright
    v = 0.0  # wrong for pyright


@hawk.kernel
def functions(x: Scalar, t: Table[Scalar]):
    print(hawk.math.expo(x))  # wrong
    print(exp("x"))  # wrong
    print(exp(x)[0])  # wrong
    print(hypot(x))  # wrong
    print(hawk.math.gammainc(x))  # wrong
    print(hawk.math.lgamma(x)[0])  # wrong
    print(norm(vec(x, x), order=1))  # wrong
    print(searchsorted(t, x, side="above"))  # wrong
    print(rng(0.5))  # wrong
    print(rng(1).gauss())  # wrong


hawk.kernel(numbers, contracts=False)  # wrong
hawk.kernal(numbers)  # wrong
hawk.load("folder", 0)  # wrong
eagle.deploy(numbers, target="host")  # wrong
