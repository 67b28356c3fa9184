"""The complex elementary functions: against mpmath, on their branch cuts, and their slopes."""

import cmath
import functools
import itertools

import mpmath
import numpy as np
import pytest

import eagle
import hawk
from hawk import Complex
from hawk.diff import jvp, vjp

IN_CMATH = "sqrt exp log log10 sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh".split()  # noqa: SIM905
EXACT = {name: getattr(mpmath, name) for name in (*IN_CMATH, "expm1", "log1p")}
EXACT |= {"log2": lambda z: mpmath.log(z, 2), "exp2": lambda z: mpmath.power(2, z)}
EXACT["reciprocal"] = lambda z: 1 / z


@functools.cache
def plan_of(name):
    function = getattr(np, name)

    def apply(z: Complex):
        return function(z)

    return eagle.deploy(hawk.kernel(apply))


def points(dtype, reach):
    """Parts of every size and sign, and a cloud around each of 0, 1, -1, i and -i."""
    random = np.random.default_rng(1)
    parts = random.choice([-1, 1], (2, 150)) * 10 ** random.uniform(-reach, reach, (2, 150))
    near = 10 ** random.uniform(-6, 1, (5, 30)) * np.exp(2j * np.pi * random.random((5, 30)))
    return np.append(parts[0] + 1j * parts[1], near.T + np.array([0, 1, -1, 1j, -1j])).astype(dtype)


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "reach"), [(np.complex128, 300), (np.complex64, 37)])
@pytest.mark.parametrize("name", EXACT)
def test_the_error_is_a_few_ulp_of_the_size_of_the_result(name, dtype, reach):
    z, limits = points(dtype, reach), np.finfo(dtype)
    if name == "exp2":  # its angle is rounded
        z = z[abs(z.imag) < 4]
    if not name.startswith(("a", "log", "sqrt", "rec")):  # mpmath would take for ever
        z = z[abs(z) < 1e30]
    found = plan_of(name).run(z)
    with mpmath.workdps(2 * reach + 60):
        exact = np.array([complex(EXACT[name](mpmath.mpc(complex(one)))) for one in z])
    is_usual = (abs(exact) < limits.max) & (abs(exact) > limits.tiny)
    assert is_usual.sum() > 140
    errors = abs(found[is_usual] - exact[is_usual]) / abs(exact[is_usual]) / limits.eps
    assert errors.max() <= 6


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=[pytest.mark.slow] * (n not in ("sqrt", "acos"))) for n in IN_CMATH],
)
def test_a_signed_zero_chooses_the_side_of_a_cut_as_in_cmath(name):
    sizes = [0.0, 5e-324, 0.5, 1.0, 2.0, 710.2, 1e20, 1.7e308]
    axes = itertools.product([sign * x for x in sizes for sign in (1, -1)], (0.0, -0.0))
    cases = {}
    for z in (z for a, b in axes for z in (complex(a, b), complex(b, a))):
        try:
            cases[repr(z)] = z, getattr(cmath, name)(z)
        except (ValueError, OverflowError):
            continue
    z, expected = np.array([*cases.values()]).T
    found = plan_of(name).run(z)
    for part in np.real, np.imag:
        np.testing.assert_allclose(part(found), part(expected), rtol=1e-15, atol=1e-300)
        np.testing.assert_array_equal(np.signbit(part(found)), np.signbit(part(expected)))


@pytest.mark.slow
def test_poles_and_overflow_give_what_numpy_gives():
    cases = {"log": [0], "atanh": [1, -1], "atan": [1j], "exp": [1000, -np.inf], "sinh": [-1000]}
    cases |= {"sqrt": [np.inf, -np.inf, complex(1, np.inf)], "tanh": [1000, np.inf]}
    for name, z in cases.items():
        with np.errstate(all="ignore"):
            expected = getattr(np, name)(z := np.array(z, complex))
        np.testing.assert_array_equal(plan_of(name).run(z), expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", EXACT)
def test_slopes_are_right_on_the_axes_too(name):
    z = np.array([0.5 + 0.25j, -0.75 - 2j, 0.5, 0.5j, -0.5j, 1.2 + 1.2j, 25 + 1j])
    if name not in ("sqrt", "acosh", "reciprocal") and not name.startswith("log"):
        z = np.append(z, [0, -0.5])
    z = z[z != 0.5] if name == "acosh" else z
    with mpmath.workdps(60):
        slope = np.array([complex(mpmath.diff(EXACT[name], mpmath.mpc(one))) for one in z])
    kernel, change = plan_of(name).kernel, 0.6 - 0.8j
    np.testing.assert_allclose(jvp(kernel)(z, change), slope * change, rtol=1e-13)
    np.testing.assert_allclose(vjp(kernel)(z, change), slope.conj() * change, rtol=1e-13)
