"""Numba's functions run as helpers and as kernels, and mean what Numba makes of them."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import eagle
import hawk
from hawk import Index, Int32, Mutable, Scalar, UInt32, Vector
from hawk.generating import fingerprint

numba = pytest.importorskip("numba")
GAIN = 2.0


@numba.extending.register_jitable
def cube(x):
    return x * x * x


@numba.vectorize
def ramp(x, knee):
    return x - knee if x > knee else 0.0


@numba.njit(parallel=True, fastmath=True)
def series(x, n: int = 3):
    """Adds some cubes."""
    x = GAIN * x
    total = 0.0
    for i in numba.prange(n):
        total += cube(x + numba.float64(i))
    return total


def test_as_helpers(backend):
    @hawk.kernel
    def kernel(v: Vector[2], n: Index):
        whole = np.zeros(2, numba.int32) + np.ones(2, dtype=numba.float64)
        return ramp(v, 1.0) + series(v[0], n=n) * whole

    assert backend.run(kernel, [[0.5], [3.0]], 2).tolist() == [[9], [11]]


def test_as_kernels():
    kernel = pickle.loads(pickle.dumps(hawk.kernel(series)))
    assert (kernel.__name__, kernel.__doc__) == ("series", "Adds some cubes.")
    assert kernel([0.5, 1.0]).tolist() == [36, 99] and kernel(x=[1.0], n=[1]) == 8
    assert hawk.kernel(ramp)([0, 3], 1).tolist() == [0, 2]

    @hawk.kernel
    @numba.njit
    def declared(x: Mutable[Scalar], n: Index):
        x = series(x, n)

    assert declared(np.ones(1), 1) == 8


def test_derivatives():
    kernel = hawk.kernel(series)
    assert hawk.diff.grad(series)(0.5) == 84
    assert hawk.diff.vjp(kernel)([0.5], 3, 1.0) == hawk.diff.jvp(kernel)([0.5], 3, 1.0) == 84


@pytest.mark.slow
def test_a_signature_converts_as_in_numba():
    def halved(a):
        return a / 2 + a // 2

    def squared(a):
        return a * a

    def pair(a):
        return a, a

    functions = [
        numba.njit("i8(f8)")(halved),
        numba.njit("f8(i8)")(halved),
        numba.njit("f8(f8)")(squared),
        numba.njit(["f8(f8)", "i4(i8)"])(squared),
        numba.vectorize(["i4(i8)", "f8(f8)"])(squared),
    ]
    both = numba.njit("Tuple((i8, b1))(f8)")(pair)

    def calls(x: Scalar, n: Index):
        return [f(x) for f in functions], [f(n) for f in functions], both(x)

    found, expected = hawk.kernel(calls)([7.5], 2**33 + 3), calls(7.5, 2**33 + 3)
    assert [[x.item() for x in part] for part in found] == [[*part] for part in expected]
    assert hawk.kernel(functions[0])([7.5]).tolist() == [6]
    assert hawk.kernel(numba.cfunc("i8(f8)")(halved))([7.5]).tolist() == [6]
    for function, words in [
        (numba.njit("i1(f8)")(squared), "int8; remove the types"),
        (numba.njit("f8[:](f8[:])")(squared), "write a def with declarations"),
        (numba.njit(locals={"a": numba.int32})(squared), "types of its locals"),
    ]:
        with pytest.raises(hawk.HawkError, match=words):
            hawk.kernel(function)


@pytest.mark.slow
def test_as_an_equation_and_an_event(monkeypatch):
    @numba.njit
    def f(t, y, rates: Vector[2]):
        slopes = np.empty(2)
        for i in numba.prange(2):
            slopes[i] = GAIN * rates[i]
        return slopes

    @numba.njit
    def crossed(t, y, rates):
        return y[0] - 4

    def ended():
        return eagle.ode.solve(f, (0, 5), [0.0, 0.0], ([[1.0], [3.0]],), events=crossed).t_final

    assert fingerprint(f, crossed) is not None
    assert ended() == 5
    crossed.terminal = True
    assert ended() == pytest.approx(2)
    monkeypatch.setitem(globals(), "GAIN", 4.0)
    assert ended() == pytest.approx(1)


def test_another_function_has_another_fingerprint():
    helper = numba.njit(lambda x: 2 * x)

    def f(t, y):
        return helper(y)

    before = fingerprint(f)
    assert before is not None and fingerprint(f) == before
    helper = numba.njit(lambda x: 3 * x)
    assert fingerprint(f) != before


@pytest.mark.slow
def test_hawk_imports_none_of_those_packages():
    script = (
        "import sys, hawk, hawk.library.splines, hawk.library.jitted, hawk.library.fingerprints\n"
        "hawk.kernel('def f(x: Scalar): return (lambda: x)()')\n"
        "assert not {'numba', 'scipy', 'sympy'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.slow
def test_narrow_integers_widen_as_in_numba():
    @numba.njit
    def mixed(a, b, items):
        hashed = np.uint32((b ^ 2166136261) * 16777619)
        wide = a * a * a, (b * b) >> 32, -a, -b, ~b, a - b, b << 20, float(b - b * b), hashed
        return wide, items[0] * items[1], (items * items)[0]

    def calls(a: Int32, b: UInt32):
        return mixed(a, b, np.array([a, a]))

    a, b = np.int32([100_000, -(2**31)]), np.uint32([4_000_000_000, 7])
    wide, *rest = hawk.kernel(calls)(a, b)
    for sample, (own, *others) in enumerate(map(calls, a, b)):
        assert [x[sample] for x in (*wide, *rest)] == [*own, *others]


@pytest.mark.slow
def test_complex_numbers():
    def root(z):
        return np.sqrt(z)

    def summed(z: complex):
        terms = np.zeros(2, numba.complex128)
        terms[0] = z * z
        return terms.sum() + numba.complex128(z.real)

    typed, either = numba.njit("c16(c16)")(root), numba.njit(["f8(f8)", "c16(c16)"])(root)
    itemwise = numba.vectorize(root)

    def calls(x: Scalar):
        return typed(x), either(x + 0j), either(-x), itemwise(np.array([x, 1j]))[0]

    np.testing.assert_allclose(np.ravel(hawk.kernel(calls)([-4.0])), calls(-4.0))
    assert hawk.kernel(typed)([-9 + 0j]) == 3j
    assert hawk.kernel(numba.njit(summed))([2 + 1j]) == 5 + 4j


def test_an_integers_negative_power_is_refused():
    def inverse(n: int):
        return n**-1

    with pytest.raises(hawk.HawkError, match="make the base a float"):
        hawk.kernel(numba.njit(inverse))
