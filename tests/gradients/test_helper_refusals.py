"""What has no derivative is refused by name, at the user's line."""

import numpy as np
import pytest

import hawk
from hawk.diff import grad, hessian, jacobian, jvp, vjp
from hawk.errors import CompileError

opaque = hawk.ext.primitive("opaque")(lambda x: x * 2)


def square(x):
    return x * x


def fills(x, work):
    work[0] = x
    return work.sum()


def tallies(x, t):
    t[0] += x
    return x


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("grad(square)(i)", "grad.square. cannot be made: argument 0 has an integer"),
        ("grad(square)((x, x > 0))", "argument 0 has a bool"),
        ("grad(square)('x')", "argument 0 has a string"),
        ("grad(square)(np.arange(70) + i)", "argument 0 has an integer"),
        ("grad(lambda y: x)(())", "arguments have no float"),
        ("grad(square)(v)", "returns a vector of 3; return one float, or use jacobian"),
        ("grad(lambda y: (y, y))(x)", "returns a tuple of 2"),
        ("grad(lambda y: None)(x)", "returns None; return a float"),
        ("grad(lambda y: int(y))(x)", "result has an integer"),
        ("jacobian(lambda y: y > 0)(v)", "result has a bool"),
        ("jacobian(lambda y: None)(x)", "result has no float"),
        ("grad(square, 1)(x)", "by argument 1, but gets 1 by position"),
        ("grad(square)(x=x)", "by argument 0, but gets 0 by position"),
        ("grad(square, i)(x)", "argnums is"),
        ("grad(square(x))", r"is not a function; write grad\(f\)\(x\)"),
        ("grad(opaque)(x)", "the primitive 'opaque' has no vjp"),
        ("hessian(fills)(x, np.zeros(3))", "changes an array that was made outside it"),
        ("grad(fills)(x, np.zeros(100))", "changes an array that was made outside it"),
        ("grad(tallies)(x, t)", "changes 't'; return the value"),
        ("vjp(square)(x, 1.0)", "is not a kernel.*hawk.diff.grad"),
    ],
)
def test_in_a_kernel(expression, words):
    assert hessian and jacobian and np  # the text uses them
    header = "def k(x: Scalar, i: Index, v: Vector[3], t: Mutable[Table[Scalar]]):"
    with pytest.raises(CompileError, match=words) as caught:
        hawk.kernel(f"{header}\n    return {expression}")
    assert expression in str(caught.value)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: grad(square)(True), "argument 0 has a bool"),
        (lambda: grad(square)("1"), "argument 0 has a string"),
        (lambda: grad(square)(1j), r"returns a complex number; return its \.real"),
        (lambda: grad(square)(np.ones(3)), "use jacobian"),
        (lambda: grad(square)(), "gets 0 by position"),
        (lambda: grad(square)(1.0, 2.0), "too many positional"),
        (lambda: grad(square, "x"), "argnums is 'x'"),
        (lambda: grad(2.0), "is not a function"),
        (lambda: vjp(square), "hawk.diff.grad"),
        (lambda: jvp(square), "hawk.diff.grad or jacobian"),
    ],
)
def test_outside_a_kernel(call, words):
    with pytest.raises(hawk.HawkError, match=words) as caught:
        call()
    assert "calling.py" not in str(caught.value)


def test_the_remedy_for_a_work_array_works():
    assert grad(lambda x, work: fills(x * x, work.copy()))(3.0, np.zeros(100)) == 6


def test_a_kernels_derivative_may_be_made_where_it_is_called():
    cube = hawk.kernel("def cube(x: Scalar): return x**3")
    assert cube and hawk.kernel("def k(x: Scalar): return vjp(cube)(x, 1.0)")([2.0]) == 12
