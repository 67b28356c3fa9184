"""Each operation's rule is right to the second order, and keeps the conventions at its corners."""

import math

import mpmath
import numpy as np
import pytest
from gradients.derivative_checks import Launcher, check
from numpy.testing import assert_allclose, assert_array_equal

import eagle
import hawk
from hawk.definition import Signature
from hawk.diff import jvp, vjp
from hawk.ir import Type, parse
from hawk.ir.operations import OPERATIONS, Category, Generic

INF, NAN = math.inf, math.nan
# The rules of these are no slopes. Other tests hold them to theirs.
STRUCTURAL = {
    "select",
    "detach",
    "derivative",
    "level",
    "limited",
    "surrogate",
    "tangent_error",
    "missing",
    "load",
    "gather",
}
OF_FLOATS = [
    name
    for name, operation in OPERATIONS.items()
    if operation.rule.result is Generic.T
    and Type.FLOAT in operation.rule.over
    and operation.category not in (Category.MEMORY, Category.EFFECT)
    and name not in STRUCTURAL | {"load_at", "read"}
    # The special functions have narrower domains, and tests of their own in tests/math.
    and (operation.meaning or operation.category is not Category.ROUTINE)
    and name != "ldexp"
]
POSITIVE = {"sqrt", "root", "log", "log2", "log10", "power"}


def interpreted(kernel):
    return eagle.deploy(kernel, targets=("numpy",)).run


def alone(name):
    """A kernel of that one operation."""
    letters = "xyz"[: len(OPERATIONS[name].rule.operands)]
    lines = [f"input {x}: float" for x in letters] + ["mutable out: float"]
    lines += [f"%{x}: float = load() <{x}[0]>" for x in letters]
    call = f"{name}({', '.join(f'%{x}' for x in letters)})" + ' <"kink">' * (name == "seam")
    lines += [f"%r: float = {call}", "store out[0] = %r"]
    program = parse("program alone {\n" + "\n".join(lines) + "\n}")
    return hawk.Kernel(program, Signature(name, program.slots, (*letters,), {})), letters


def slopes(expression, *values):
    """Towards each of x, y and z. Both modes must agree."""
    letters, values = "xyz"[: len(values)], np.array(np.broadcast_arrays(*values), float, ndmin=2)
    values = values.reshape(len(letters), -1)
    kernel = hawk.kernel(
        f"def f({', '.join(f'{x}: Scalar' for x in letters)}): return {expression}"
    )
    found = []
    for x in letters:
        found.append(interpreted(vjp(kernel, x))(*values, 1.0))
        assert_allclose(interpreted(jvp(kernel, x))(*values, 1.0), found[-1], rtol=1e-15)
    return np.squeeze(found)


@pytest.mark.parametrize("name", OF_FLOATS)
def test_an_operation_on_floats_has_a_right_rule_for_each_operand(name):
    assert len(OPERATIONS[name].slopes) == len(OPERATIONS[name].rule.operands)
    kernel, letters = alone(name)
    rng = np.random.default_rng(3)
    given = {x: rng.uniform(0.1, 0.9, 16) * rng.choice([-1, 1], 16) for x in letters}
    given["x"] = (
        abs(given["x"]) + (name == "arccosh") if name in {*POSITIVE, "arccosh"} else given["x"]
    )
    Launcher(kernel, given).check(order=2)


@pytest.mark.parametrize(
    ("name", "points"),
    [
        ("tanh", [0, 1e-9, -25, 300]),
        ("expm1", [-50, 1e-20]),
        ("log1p", [-1 + 1e-12, 1e300]),
        ("asin", [1 - 1e-12, -1 + 1e-15]),
        ("acos", [1 - 1e-12]),
        ("atanh", [1 - 1e-12]),
        ("asinh", [1e200, -1e300]),
        ("acosh", [1 + 1e-12, 1e300]),
        ("atan", [1e150]),
        ("erfc", [0, 4]),
        ("tan", [1.5707963]),
        ("cbrt", [1e-300, 1e300]),
    ],
)
def test_a_slope_keeps_its_digits_where_the_plain_formula_would_lose_them(name, points):
    with mpmath.workdps(800):
        function = getattr(mpmath, name, None) or (lambda x: mpmath.log(1 + x))
        exact = [float(mpmath.diff(function, x, h=mpmath.mpf(10) ** -360)) for x in points]
    assert_allclose(slopes(f"{name}(x)", points), exact, rtol=2e-15)


@pytest.mark.parametrize(
    ("expression", "values", "expected"),
    [
        ("abs(x)", [[0.0, -0.0, -2, NAN]], [0, 0, -1, NAN]),
        ("hypot(x, y)", [0, 0], [0, 0]),
        ("hypot(x, y)", [3 * 2.0**1000, 4 * 2.0**1000], [0.6, 0.8]),
        ("arctan2(x, y)", [0, 2.0**600], [2.0**-600, 0]),
        ("norm(vec(x, y))", [0, 0], [0, 0]),
        ("sqrt(x)", [0], INF),
        *((f"x ** {p}", [0], d) for p, d in [(0, 0), (1, 1), (2, 0), (1.5, 0), (0.5, INF), (7, 0)]),
        ("x ** y", [0, [0, 1, 2, 1.5, 0.5]], [[0, 1, 0, 0, INF], [0] * 5]),
        ("4 + 5 * x ** y + 6 * x ** z", [0, 1, 2], [5, 0, 0]),
        ("x ** int(y)", [-2, [0, 1, 3]], [[0, 1, 12], [0] * 3]),
        *((f"{f}(x, y)", [1, 1], [1, 0]) for f in ["min", "max", "minimum", "maximum"]),
        ("vec(x, y, z).max() + vec(x, y, z).min()", [1, 1, 1], [2, 0, 0]),
        ("clip(x, y, z)", [[1, 2, 0, 3], 1, 2], [[1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]),
        ("sign(x) + floor(x) + int(x) + x // 2 + (x > 0)", [[0, 1, 1.5]], [0, 0, 0]),
        ("round(x, 2)", [[2.675, 0.125, 1.005, 0.3]], [0, 0, 0, 0]),
        ("x % y", [[7, -7], 2], [[1, 1], [-3, 4]]),
        ("stop_gradient(x) * x + hawk.diff.stop_gradient((vec(x, 1), 2))[0][0]", [3], 3),
        # A path not selected adds nothing, while a zero times inf is NaN.
        ("log(x) if x > 0 else 3 * x", [[-2, 0, 4]], [3, 3, 0.25]),
        ("where(x > 0, log(x), 3 * x)", [[-2, 0, 4]], [3, 3, 0.25]),
        ("sqrt(where(x > 0, x, 0.0))", [[-1, 0, 4]], [0, 0, 0.25]),
        ("sqrt(max(0.0, x))", [[-1, 4]], [0, 0.25]),
        ("where(x > 0, x * y, x)", [-1, [INF, NAN]], [[1, 1], [0, 0]]),
        ("vec(sqrt(x), x)[int(y)]", [-1, 1], [1, 0]),
        ("0 * sqrt(x)", [0], NAN),
    ],
)
def test_the_conventions(expression, values, expected):
    assert_array_equal(slopes(expression, *values), expected)


def test_second_derivatives_at_zero():
    kernel = hawk.kernel("def f(x: Scalar, p: Scalar): return x ** p + tanh(x) + norm(vec(x, 0))")
    second = interpreted(vjp(vjp(kernel, "x"), "x", "b_"))
    assert_array_equal(second(x=0.0, p=[0, 1, 2, 3], bar_return=1, b_bar_x=1), [0, 0, 2, 0])


ON_SCALARS = """abs absolute acos arccos arcsin arcsinh arctan arctanh asin asinh atan atanh cbrt
    ceil cos cosh erf erfc exp exp2 expm1 fabs floor log log1p log2 log10 rint sign sin sinh sqrt
    tan tanh trunc"""
EXPRESSIONS = [
    f"vec({', '.join(f'{name}(v[0])' for name in ON_SCALARS.split())})",
    "vec(acosh(1 + v), arccosh(2 + v), arctan2(v, q[:3]), atan2(v[0], -v[1]), copysign(v, -1))",
    "vec(fma(v, v, q[0]), fmod(5 * v, q[0]), hypot(v, q[1]), pow(v, q[2]), power(2, v), v ** -1.5)",
    "vec(maximum(v, 0.5), minimum(v, q[0]), clip(v, 0.4, q[0]), where(v > 0.5, v * v, q[1]))",
    "vec(cross(v, q[1:]), dot(v, v), norm(q), normalize(v), trace(a @ a.T), outer(v, v)[1] @ a)",
    "(mat(v, v * v, zeros(3)) + eye(3)) @ v * a.sum(0) * a.prod() * a.mean() * norm(a) * a.max()",
    "det(a)",
    "logsumexp(a, 0, b=v)",
    "solve(a + 2 * eye(3)[::-1], v)",
    "inv(a[:2, :2] + 2 * eye(2))",
    "cholesky(a @ a.T + eye(3))",
    "vec(quat_mul(q, quat_conj(q * q)), quat_rotate(q, v))",
    "quat_from_matrix(quat_to_matrix(normalize(q - 0.5)))",
]


@pytest.mark.parametrize("expression", EXPRESSIONS, ids=lambda text: text[:24])
def test_the_functions_of_vectors_and_matrices(expression):
    check(f"def f(v: Vector[3], q: Quat, a: Matrix[3, 3]): return {expression}", n=8)


def test_no_function_of_hawk_math_is_left_out():
    """Those that are named here have no slope, or have their tests among the tables or math."""
    others = """isfinite isinf isnan searchsorted sample_index step_index stop_gradient rng interp
        interp2 atomic_add atomic_cas atomic_exchange atomic_max atomic_min"""
    functions = {name for name in hawk.math.__all__ if callable(getattr(hawk.math, name))}
    unused = {f for f in functions if f"{f}(" not in " ".join(EXPRESSIONS)}
    special = {f for f in functions if getattr(hawk.math, f).__module__ == "hawk.math.special"}
    assert unused - special == set(others.split()), "use a new function in EXPRESSIONS"


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_the_gradient_of_a_singular_determinant_is_its_cofactors(size):
    rng = np.random.default_rng(size)
    a = rng.choice([0.0, 0, 0, 1, 1, -1, 2], (400, size, size))
    minors = [
        [(-1) ** (i + j) * np.linalg.det(np.delete(np.delete(a, i, 1), j, 2)) for j in range(size)]
        for i in range(size)
    ]
    assert np.sum(abs(np.linalg.det(a)) < 1e-9) > 100
    kernel = hawk.kernel(f"def f(a: Matrix[{size}, {size}]): return det(a)")
    assert_allclose(interpreted(vjp(kernel))(np.moveaxis(a, 0, -1), 1.0), minors, atol=1e-13)


@pytest.mark.parametrize("size", [2, 3, 4])
def test_the_second_derivative_of_a_singular_determinant(size):
    rng = np.random.default_rng(size)
    a = rng.choice([0.0, 0, 0, 0, 0, 1, -1, 2], (600, size, size))
    assert np.sum(np.linalg.matrix_rank(a) == size - 2) > 30
    # Along matrices of rank one a determinant is linear, so its differences are exact.
    u, v = (rng.normal(size=(600, size, 1)) * rng.normal(size=(600, 1, size)) for _ in range(2))
    det = np.linalg.det
    expected = det(a + u + v) - det(a + u) - det(a + v) + det(a)
    kernel = hawk.kernel(f"def f(a: Matrix[{size}, {size}]): return det(a)")
    a, u, v = (np.moveaxis(stack, 0, -1) for stack in (a, u, v))
    along_u = interpreted(jvp(vjp(kernel), "a"))(a=a, bar_return=1.0, dot_a=u)
    assert_allclose(np.sum(along_u * v, (0, 1)), expected, atol=1e-10)
