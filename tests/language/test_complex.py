"""Complex numbers and arrays in a kernel, judged by Python and NumPy."""

import cmath

import numpy as np
import pytest
import scipy.linalg

import eagle
import hawk
from hawk import Complex, Index, Mutable, Scalar, Series, Table
from hawk.diff import grad, jacobian
from hawk.errors import CompileError

Z, X, N = np.array([1 + 2j, -0.5j, -3 + 0.25j]), np.array([0.5, -2.0, 1.25]), np.array([0, 1, 4])
PAULI = np.array([[0, -1j], [1j, 0]])
WAVE = np.exp(0.1j * np.arange(100))


def arithmetic(z: Complex, x: Scalar, n: Index):
    w = (z * z - x) / (z + 1j * n) + 2 / z - z / x
    w *= -z.conjugate()
    return w, z**3, z**-2, complex(x, n), complex(z, z), +z, z == -0.5j, z != x, bool(z - z)


def powers(z: Complex, x: Scalar, n: Index):
    return z**n, z ** (-n), z**x, 2**z, z**z, (0 * z) ** 1.5, (0 * z) ** (0 * x), pow(z, 0.5)


def real_until_it_is_not(z: Complex, x: Scalar, n: Index):
    w, v = 0, np.ones(2)
    for _ in range(n):
        w, v = w * z + 1, v * z
    return w, v[1], z if x > 0 else x, (1, z, 2j)[n % 3], (1j, 2, 3.5)[n % 3]


def builtin_functions(z: Complex, x: Scalar, n: Index):
    size, angle = cmath.polar(z)
    largest = max(z, 1j, key=abs)
    total = sum(z**k for k in range(4))
    tests = cmath.isclose(z, z + 1e-12), cmath.isfinite(z), isinstance(z, complex)
    return cmath.rect(size, angle), cmath.sqrt(x), cmath.log(z, 2), largest, total, x.imag, *tests


def vectors(z: Complex, x: Scalar, n: Index):
    v, real = np.array([z, x]), np.array([x, 1.0])
    m = PAULI * z + np.outer(v, v.conj()) + np.eye(2)
    products = v @ m @ v, real @ v, real.dot(v), np.vdot(v, v), np.trace(m.T.conj() @ m)
    others = np.where(abs(v) > 1, v, 0)[n % 2], PAULI[n % 2, 0], np.r_[v, 1][1], np.angle(v)[0]
    return *products, *others, v.sum(), v.mean(), v.prod(), np.linalg.norm(m), v.var()


def linear_algebra(z: Complex, x: Scalar, n: Index):
    m = np.array([[0, z, 1], [x, 1j, n], [z * z, 2, x]])
    v = np.linalg.solve(m, [1, z, x])
    functions = scipy.linalg.expm(m / 4)[0, 1], np.linalg.matrix_power(m, 3)[2, 0]
    return *v, np.linalg.inv(m)[1, 2], np.linalg.det(m), *functions, np.cross(v, m[0])[1]


def written_arrays(z: Complex, x: Scalar, n: Index):
    a = np.zeros(6, complex)
    part = a[1:5]
    for i in range(n):
        part[i] = z * i + x
    a[0] += z
    a[-1] = 3
    part *= 1j
    a.real[2] = x
    a[abs(a) > 3] /= 2
    b = np.ones_like(a) + np.full(6, z) + np.arange(6).astype(complex)
    b[::2] = np.roll(a, 1)[:3]
    c = np.empty((2, 2), dtype=np.complex128)
    c.fill(z)
    c[[0, 1], [1, 0]] += 1
    return *a, *b, *c.ravel(), len(a)


def large_arrays(z: Complex, x: Scalar, n: Index):
    u = WAVE * z + np.linspace(0, x, 100)
    for _ in range(n):
        u[1:-1] += 0.1j * (u[2:] - 2 * u[1:-1] + u[:-2])
        u = u * np.exp(1j * abs(u) ** 2 / 100)
    total = 0
    for item in u:
        total += item / 2
    return total, u.sum(), u[n], u @ WAVE, np.cumsum(u)[70], np.linalg.norm(u), u[n:].mean()


def series_of_numbers(z: Complex, x: Scalar, n: Index):
    between = np.interp(x, [-3.0, 0.0, 2.0], PAULI.ravel()[:3])
    close = np.allclose([z, x], [z + 1e-12, x])
    return np.polyval([1, z, 2j], x), between, close, np.diff([z, x, 1j])[1], np.sign(z)


def sides_of_cuts(z: Complex, x: Scalar, n: Index):
    a, b = complex(4 + n, 0.0), complex(-4 - n, -0.0)
    return [cmath.sqrt(w) for w in (1 - a, -a + 1, -1 * a, a * -abs(x), b + n, b - 1, b / 2, b * 2)]


def real_data_by_name(z: Complex, x: Scalar, n: Index):
    v = np.array([z, 1j])
    ends = np.interp(x, [0.0, 1.0], v, left=1.0, right=z), np.linspace(z, stop=2.0, num=2)[1]
    return (
        *ends,
        np.full(2, fill_value=x, dtype="c16")[0],
        np.append(v, values=x)[2],
        sum(v, start=x),
    )


def two_qubits(z: Complex, x: Scalar, n: Index):
    state = np.kron(PAULI * z, np.eye(2)) @ np.kron(np.array([z, x]), np.array([1.0, n]))
    return *state, np.kron(np.ones(2) * x, np.eye(2))[1, 3], state.all(), state.any()


CASES = [
    *(arithmetic, powers, real_until_it_is_not, builtin_functions, vectors, linear_algebra),
    *(written_arrays, large_arrays, series_of_numbers, sides_of_cuts, real_data_by_name),
    two_qubits,
]


def in_python(function):
    rows = zip(Z.tolist(), X.tolist(), N.tolist(), strict=True)
    return np.array([function(*row) for row in rows], complex).T


@pytest.mark.parametrize("function", CASES)
def test_a_kernel_gives_what_python_does(function):
    plan = eagle.deploy(hawk.kernel(function), ["numpy"])
    np.testing.assert_allclose(plan.run(Z, X, N), in_python(function), rtol=1e-12, atol=1e-14)


def test_arithmetic_has_the_bits_of_python():
    found = hawk.kernel(arithmetic, contract=False)(Z, X, N)
    np.testing.assert_array_equal(found, in_python(arithmetic))


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["host", "cuda"], indirect=True)
@pytest.mark.parametrize("function", CASES)
def test_every_backend_has_the_same_bits(backend, function):
    kernel = hawk.kernel(function)
    for z, x in (Z, X), (Z.astype(np.complex64), X.astype(np.float32)):
        found = backend.run(kernel, z, x, N)
        np.testing.assert_array_equal(found, eagle.deploy(kernel, ["numpy"]).run(z, x, N))
        assert found[0].dtype == z.dtype


@pytest.mark.parametrize("size", [1, 3, pytest.param(12, marks=pytest.mark.slow)])
def test_a_determinant_keeps_its_digits_and_has_slopes(size):
    @hawk.kernel
    def det(a: Complex[size, size]):
        return np.linalg.det(a)

    random = np.random.default_rng(size)
    shared = (1.1 + 0.3j) * np.eye(size) + 1e3
    a = np.stack([shared, shared[::-1], random.normal(size=(size, size)) + 1j * np.eye(size, k=1)])
    wanted = np.linalg.det(a)
    np.testing.assert_allclose(det(a.T), wanted, rtol=1e-11)
    slopes = hawk.diff.vjp(det)(a.T, np.ones(3, complex))
    by_items = wanted[:, None, None] * np.linalg.inv(a)
    np.testing.assert_allclose(slopes, np.moveaxis(by_items.conj(), 0, -1), rtol=1e-8)


def test_declared_vectors_are_values():
    @hawk.kernel
    def turn(v: Mutable[Complex[2]], big: Mutable[Complex[70]], n: Index):
        old = v
        v[n % 2] = 1j
        v += old
        big[n] = big[69] * v[0]
        big *= 2

    v, big = np.array([Z, X]), np.outer(WAVE[:70], Z)
    expected_v, expected_big = v.copy(), big.copy()
    expected_v[N % 2, range(3)] = 1j
    expected_v += v
    expected_big[N, range(3)] = big[69] * expected_v[0]
    turn(v, big, N)
    np.testing.assert_array_equal(v, expected_v)
    np.testing.assert_allclose(big, 2 * expected_big, rtol=1e-15)


def test_tables_and_series_hold_complex_items():
    @hawk.kernel
    def gather(
        n: Index,
        wave: Table[Complex],
        out: Mutable[Series[Complex]],
        tally: Mutable[Table[Complex]],
    ):
        for i, item in enumerate(wave):
            out[i] = item * n
        out[0] *= 1j
        tally[n % 2] += wave[n] + sum(wave) + (wave[1:] * wave[:-1]).sum() + len(wave)

    out, tally = np.zeros((5, 3), complex), np.zeros(2, complex)
    gather(N, wave := WAVE[:5], out, tally)
    np.testing.assert_array_equal(out[1:], np.outer(wave[1:], N))
    np.testing.assert_array_equal(out[0], 1j * N)
    each = wave[N] + wave.sum() + wave[1:] @ wave[:-1] + 5
    np.testing.assert_allclose(tally, [each[0] + each[2], each[1]])


def test_a_gradient_is_the_slope_by_the_real_part_and_i_times_that_by_the_other():
    def power(z):
        return abs(z) ** 2 + (1j * z).real

    @hawk.kernel
    def slopes(z: Complex, x: Scalar):
        return grad(power)(z), jacobian(lambda s: cmath.exp(z * s))(x)

    np.testing.assert_allclose(slopes(Z, X), [2 * Z - 1j, Z * np.exp(Z * X)])
    assert grad(power)(3 + 4j) == pytest.approx(6 + 7j)
    np.testing.assert_allclose(grad(lambda v: np.vdot(v, v).real)(Z), 2 * Z)


def test_print_shows_complex_numbers(capsys):
    eagle.deploy(hawk.kernel("def f(z: Complex): print(z, f'{z:.1f}', 1j)"), ["numpy"]).run(Z[2:])
    assert capsys.readouterr().out == "(-3.0+0.25j) (-3.0+0.2j) 1j\n"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        *(
            (ordering, "complex numbers have no order")
            for ordering in ("z < 1", "0 >= z", "max(z, 1)", "np.minimum(z, x)", "np.sort([z, x])")
        ),
        ("z % 2", r"have only \+ - \* / \*\* and @"),
        ("float(z)", r"not a complex number; take its \.real"),
        ("math.sin(z)", r"not a complex number; take its \.real"),
        ("erf(z)", r"not a complex number; take its \.real"),
        ("np.array([z], float)", "would drop the imaginary parts"),
        ("np.array([z]).astype('float64')", "would drop the imaginary parts"),
        ("np.array([z]).astype(float)", "would drop the imaginary parts"),
        ("np.linalg.eigh(PAULI * z)", "eigh takes no complex numbers"),
        ("a = np.zeros(2); a[0] = z", "give it dtype=complex"),
        ("a = np.zeros(2); a += z", "give it dtype=complex"),
        ("y = z", r"'y' is Mutable\[Scalar\] and cannot hold a complex number"),
        ("z = 1", r"'z' is read-only; declare it Mutable\[Complex\]"),
        ("z.real = 1", "a part cannot be assigned alone"),
        ("jacobian(lambda w: w * w)(z)", r"return its \.real and \.imag"),
    ],
)
def test_what_has_no_complex_meaning_is_refused(body, message):
    with pytest.raises(CompileError, match=message):
        hawk.kernel(f"import math\ndef f(z: Complex, x: Scalar, y: Mutable[Scalar]): {body}")
