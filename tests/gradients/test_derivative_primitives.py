"""`hawk.ext.primitive`: a function's own rules replace its body's, or the derivative is refused."""

import math
import pickle

import numpy as np
import pytest
from gradients.derivative_checks import Launcher, drawn
from numpy.testing import assert_allclose, assert_array_equal

import hawk
from hawk import HawkError, Index, Mutable, Scalar, Table, Vector
from hawk.diff import jvp, stop_gradient, vjp
from hawk.ext import primitive
from hawk.math import clip, dot, exp, floor, sqrt, vec, where

CONSTANT = np.array([1.0, 2])


def using(f, body="f(x)", parameters="x: Scalar"):
    return hawk.kernel(f"def user({parameters}): return {body}")


def checked(kernel, order=2):
    Launcher(kernel, drawn(kernel)).check(order)


def cube_root_slope(x, change):
    y = cube_root(x)
    return change / (3 * y * y)


@primitive("cube_root", vjp=cube_root_slope, jvp=cube_root_slope)
def cube_root(x):
    """Newton's method, which hides its derivative."""
    x, y = stop_gradient(x), 1.0
    while abs(y**3 - x) > 4e-16 * x + 4e-16:
        y -= (y**3 - x) / (3 * y * y)
    return y


@primitive("straight", vjp=lambda x, bar: bar, jvp=lambda x, dot: dot)
def straight(x):
    return floor(x)


def test_python_calls_it_as_it_is():
    assert cube_root(x=0.125) == pytest.approx(0.5)
    assert cube_root.__doc__.startswith("Newton") and repr(straight) == "<primitive 'straight'>"
    assert stop_gradient((1.5, 2)) == (1.5, 2)


def test_a_rule_that_calls_its_own_primitive_serves_two_orders():
    kernel = using(cube_root, "x * f(x)")
    checked(kernel)
    with pytest.raises(HawkError, match="'cube_root' has no jvp; its rules nest too deeply"):
        jvp(jvp(jvp(kernel), prefix="a_"), prefix="b_")


def test_in_branches_and_loops():
    @hawk.kernel
    def kernel(x: Mutable[Scalar], a: Scalar, k: Index):
        for i in range(k):
            if i != 1:
                x = cube_root(x * a) * where(x > 0.5, cube_root(a), x)

    checked(kernel)


def test_vectors_tuples_integers_constants_and_loops_in_rules():
    def product(c, k):
        p = 1.0
        for _ in range(k):
            p *= c
        return p

    def back(v, pair, k, bar):
        (c, _), (bar_v, (bar_size, _)) = pair, bar
        bar_c = dot(bar_v, v) * k * product(c, k - 1)
        return bar_v * product(c, k) + 2 * bar_size * v, (bar_c, None), None

    def forth(v, pair, k, dv, dpair, dk):
        slope = k * product(pair[0], k - 1) * dpair[0]
        return dv * product(pair[0], k) + v * slope, (2 * dot(v, dv), None)

    @primitive("scaled", vjp=back, jvp=forth)
    def scaled(v, pair, k=2):
        return v * product(pair[0], k), (dot(v, v), k + 1)

    body = "f(v, (c, c), k=k), f(v, (2.0, c)), f(CONSTANT, (c, 0))"
    checked(using(scaled, body, "v: Vector[2], c: Scalar, k: Index"))


def test_a_rule_sees_the_whole_cotangent_once():
    clipped = primitive("clipped", vjp=lambda x, bar: clip(bar, -1, 1))(lambda x: x)
    kernel = using(clipped, "(lambda y: 0.75 * y + 0.75 * y)(f(x))")
    assert_array_equal(vjp(kernel)([2.0, 2.0], [1.0, 0.5]), [1, 0.75])


def test_a_rule_need_not_look_at_its_cotangent():
    constant = primitive("constant", vjp=lambda x, bar: 7.0, jvp=lambda x, dot: 7.0)(lambda x: x)
    assert vjp(using(constant))([2.0], 1.0) == jvp(using(constant))([2.0], 1.0) == 7


def test_a_rule_does_not_run_on_a_path_that_is_not_selected():
    def slope(x, change):
        assert x > 0
        return change / (2 * sqrt(x))

    root = primitive("root", vjp=slope, jvp=slope)(lambda x: sqrt(x))
    assert_array_equal(vjp(using(root, "where(x > 0, f(x), x)"))([-1, 4], 1.0), [1, 0.25])
    with pytest.raises(AssertionError):
        vjp(using(root))([-1, 4], 1.0)
    assert using(root)([0.0]) == 0


@pytest.mark.parametrize(("given", "lacking"), [(vjp, jvp), (jvp, vjp)])
def test_a_missing_rule_is_an_error_only_where_it_is_needed(given, lacking):
    half = primitive("half", **{given.__name__: lambda x, change: change * exp(x)})(
        lambda x: exp(x)
    )
    kernel = using(half, "f(x) + y", "x: Scalar, y: Scalar")
    assert_allclose(given(kernel, "x")([1.0], 0.0, 1.0), math.e)
    assert lacking(kernel, "y")([1.0], 0.0, 1.0) == 1
    assert lacking(using(half, "stop_gradient(f(x)) + x"))([1.0], 1.0) == 1
    for other in kernel, using(kernel, "f(x, 1.0)"), pickle.loads(pickle.dumps(kernel)):
        with pytest.raises(
            HawkError, match=rf":1: .*'half' has no {lacking.__name__}; give it one"
        ):
            lacking(other)


def test_a_table_may_be_read_but_gets_no_derivative():
    def back(x, t, bar):
        return bar * t[1], None

    @primitive("scaled", vjp=back, jvp=lambda x, t, dot, _: dot * t[1])
    def scaled(x, t):
        return x * t[1]

    @hawk.kernel
    def kernel(x: Scalar, t: Table[Scalar]):
        return scaled(x, t)

    for mode in (vjp, jvp):
        assert mode(kernel, "x")([2.0], [0.0, 5.0], 1.0) == 5
        with pytest.raises(HawkError, match="'scaled' has no rule towards a table"):
            mode(kernel)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"vjp": lambda v, c, bar: bar}, "the vjp of .*'bad'.*return a tuple of 2"),
        ({"vjp": lambda v, c, bar: (bar, c, c)}, "return a tuple of 2"),
        ({"vjp": lambda v, c, bar: (c, c)}, "the vjp of .*'bad'.*for input 1"),
        ({"vjp": lambda v, c, bar: (bar, bar)}, "for input 2"),
        ({"vjp": lambda v, c, bar: (vec(bar, 1), c)}, "for input 1"),
        ({"vjp": lambda v, c, bar: (bar, "c")}, "for input 2"),
        ({"jvp": lambda v, c, dv, dc: dc}, "the jvp of .*'bad'.*for its result"),
        ({"jvp": lambda v, c, dv, dc: None}, "for its result"),
        ({"jvp": lambda v, c, dv: dv}, r"the jvp of .*'bad'.*jvp\(\*inputs, \*tangents\)"),
        ({"vjp": lambda v, bar: bar}, r"the vjp of .*'bad'.*vjp\(\*inputs, bar\)"),
        ({"jvp": lambda v, c, dv, dc: dv * hawk.math.rng(1).random()}, "'bad' draws"),
    ],
)
def test_a_wrong_rule_is_refused_by_name(rules, message):
    bad = primitive("bad", **rules)(lambda v, c: v * c)
    with pytest.raises(HawkError, match=message):

        @hawk.kernel
        def kernel(v: Vector[2], c: Scalar):
            return bad(v, c)


def test_a_wrong_declaration_is_refused():
    for declare, message in [
        (lambda: primitive(exp), "is no text"),
        (lambda: primitive("p", vjp=1.0), "give a function"),
        (lambda: primitive("p")(math.exp), "takes a Python function"),
        (lambda: primitive("p")(lambda x, *, y: x), "the parameter 'y'"),
    ]:
        with pytest.raises(TypeError, match=message):
            declare()


def test_rules_travel_with_the_kernel(tmp_path):
    kernel = using(straight, "x * f(x)")
    hawk.artifact.build(kernel, tmp_path, targets=("host",))
    for copy in pickle.loads(pickle.dumps(kernel)), hawk.load(tmp_path, "user"), using(kernel):
        assert copy([2.5]) == 5
        assert vjp(copy)([2.5], 1.0) == jvp(copy)([2.5], 1.0) == 4.5


def test_a_primitive_pickles_by_its_name():
    assert pickle.loads(pickle.dumps(straight)) is straight
