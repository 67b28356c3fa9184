"""`grad`, `value_and_grad`, `jacobian` and `hessian` give the slopes of plain Python."""

import collections
import math
import pickle

import numpy as np
import pytest
from gradients.helper_functions import SCALARS, VECTORS, by_differences, point, ring, softmax

import eagle
import hawk
from hawk import Index, Matrix, Mutable, Param, Scalar, Series, Table, Terminated, Vector
from hawk.diff import grad, hessian, jacobian, jvp, stop_gradient, value_and_grad, vjp
from hawk.math import rng, vec

#: Scalars; rolled loops over a small array; a large array.
SIZES = 4, pytest.param(20, marks=pytest.mark.slow), 70


def named(function):
    return function.__name__


def assert_close(found, expected):
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-7 * np.abs(expected).max())


def interpreted(kernel):
    return eagle.deploy(kernel, ("numpy",)).run


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("function", SCALARS, ids=named)
def test_a_gradient_and_its_value(function, size):
    x = point(size)
    value, slopes = value_and_grad(function)(x)
    assert value == pytest.approx(function(x), rel=1e-13)
    assert_close(slopes, by_differences(function, x))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("function", VECTORS, ids=named)
def test_a_jacobian(function, size):
    x = point(size)
    assert_close(jacobian(function)(x), by_differences(function, x))


@pytest.mark.parametrize("size", [4, *(pytest.param(n, marks=pytest.mark.slow) for n in (20, 70))])
@pytest.mark.parametrize("function", SCALARS, ids=named)
def test_a_hessian_is_symmetric_and_the_slope_of_the_gradient(function, size):
    x, direction, step = point(size), point(size, 1) - 1, 1e-6
    found = hessian(function)(x)
    np.testing.assert_allclose(found, found.T, atol=1e-12 * np.abs(found).max())
    ahead, behind = (grad(function)(x + h * direction) for h in (step, -step))
    assert_close(found @ direction, (ahead - behind) / (2 * step))


@pytest.mark.parametrize("function", [*SCALARS, *VECTORS], ids=named)
def test_a_length_that_only_a_run_can_tell(function):
    @hawk.kernel
    def slopes(x: Series[Scalar], out: Mutable[Series[Scalar]]):
        found = jacobian(function)(x[:].copy()).ravel()
        out[: len(found)] = found

    for size in 5, 19:
        x = np.stack([point(size, seed) for seed in range(3)], -1)
        expected = np.stack([by_differences(function, own).ravel() for own in x.T], -1)
        assert_close(slopes(x, np.zeros(expected.shape)), expected)


@pytest.mark.slow
@pytest.mark.slow
def test_a_hessian_at_a_length_that_only_a_run_can_tell():
    smoothed = SCALARS[-1]

    @hawk.kernel
    def curvature(x: Table[Scalar], out: Mutable[Series[Scalar]]):
        out[:] = hessian(smoothed)(x).ravel()

    x = point(17)
    assert_close(curvature(x, np.zeros((17 * 17, 1)))[:, 0], hessian(smoothed)(x).ravel())


Pair = collections.namedtuple("Pair", "a b")


def test_the_slopes_have_the_form_of_the_arguments():
    def f(scale, parts, *, shift):
        return scale * parts["pair"].a * parts["pair"].b[1] + parts["list"][0] ** 2 + shift

    parts = {"pair": Pair(2.0, np.array([5.0, 7.0])), "list": [3, None]}
    by_parts, by_scale = grad(f, (1, -2))(10.0, parts, shift=1.0)
    assert by_scale == 14
    assert by_parts["list"] == [6, None]
    assert (by_parts["pair"].a, by_parts["pair"].b.tolist()) == (70, [0, 20])


def test_a_jacobian_has_the_form_of_the_result_around_that_of_the_arguments():
    def f(m, s):
        return {"product": m @ m * s, "rest": (m[0, 1], 2.0)}

    m = point((2, 2))
    found = jacobian(f, (0, 1))(m, 3.0)
    assert_close(found["product"][0], by_differences(lambda m: m @ m * 3, m))
    assert_close(found["product"][1], m @ m)
    assert found["rest"][0][0].tolist() == [[0, 1], [0, 0]]
    assert not found["rest"][1][0].any() and found["rest"][1][1] == 0


def test_numbers_beside_large_arrays_in_any_layout():
    def f(s, m, v):
        return s * (m @ v)[::-1], np.tanh(s * v).sum()

    args = np.array(0.7), point((12, 9)).T, point(12)
    found = jacobian(f, (0, 1, 2))(*args)
    for output in range(2):
        for place, x in enumerate(args):

            def partly(own, output=output, place=place):
                return f(*args[:place], own, *args[place + 1 :])[output]

            assert_close(found[output][place], by_differences(partly, x))


@pytest.mark.parametrize("dtype", [np.int32, np.float16, np.float32, ">f8"])
def test_any_type_of_number_outside_a_kernel(dtype):
    found = grad(lambda v: v @ v / 4)(np.array([1, 2, 3, 4], dtype)[::2])
    assert found.tolist() == [0.5, 1.5]
    assert found.dtype == (np.float32 if dtype == np.float32 else np.float64)


def test_other_arguments_are_constants_outside_a_kernel():
    def f(x, how, count):
        return np.full(count, {"sin": math.sin, "cos": math.cos}[how](x)).sum()

    assert grad(f)(0.0, "sin", 3) == 3


@pytest.mark.parametrize("size", SIZES)
def test_a_function_may_write_to_its_argument_and_leaves_the_callers_alone(size):
    def f(a):
        a[0] = a[0] * a[1]
        return a @ a

    @hawk.kernel
    def both(s: Scalar):
        a = np.full(size, s)
        return grad(f)(a)[:3], a[0]

    slopes, first = both([2.0])
    assert (slopes[:, 0].tolist(), first[0]) == ([16, 20, 4], 2)


def test_a_closure_sees_the_values_and_the_arrays_around_it():
    @hawk.kernel
    def k(x: Scalar, n: Index, w: Table[Scalar], big: Param[Vector[70]], t: Mutable[Table[Scalar]]):
        work = np.zeros(30)
        for i in range(n):
            work[i] = x + i

        def f(y):
            total = t[0] * y
            for i in range(n):
                total += work[i] * w[i] * big[i] * y * y
            return total

        before = grad(f)(x)
        work[0] = 0.0
        return before, grad(f)(x)

    w, big = np.array([1.0, 10.0, 100.0]), np.full(70, 0.5)
    before, after = k([2.0, 2.0], [1, 3], w, big, np.array([7.0]))
    assert (before.tolist(), after.tolist()) == ([11, 871], [7, 867])


def test_nested_derivatives_keep_their_perturbations_apart():
    @hawk.kernel
    def k(x: Scalar):
        return (
            grad(lambda a: a * grad(lambda b: a + b)(1.0))(x),
            grad(lambda a: a * grad(lambda b: a * b)(a))(x),
            grad(lambda a: a * x)(x),
            grad(lambda a, b: a * b * b, (0, 1))(x, x)[1],
            grad(grad(grad(lambda a: a**5)))(x),
        )

    assert [found[0] for found in k([3.0])] == [1, 6, 3, 18, 540]


def test_a_kernel_with_a_gradient_inside_has_derivatives_itself():
    def energy(q, k):
        total = 0.0
        for i in range(len(q)):
            total += k * (q[i] - q[i - 1]) ** 4
        return total

    @hawk.kernel
    def force(q: Vector[20], k: Scalar, f: Mutable[Vector[20]]):
        f = -grad(energy)(q, k)

    q, w, v = (point((20, 1), seed) for seed in range(3))
    expected = -hessian(energy)(q[:, 0], 2.0)
    assert_close(jvp(force, "q")(q=q, k=2.0, dot_q=v), expected @ v)
    assert_close(vjp(force, "q")(q=q, k=2.0, bar_f=w), expected.T @ w)


def test_reversing_a_simulation_that_takes_a_dense_jacobian():
    @hawk.kernel
    def step(x: Mutable[Vector[70]], done: Terminated):
        x = x + jacobian(softmax)(x * 3) @ x

    x, w, v = (point((70, 2), seed) for seed in range(3))
    result = eagle.simulate(step, x=x, max_steps=2, record=True)
    ahead, behind = (eagle.simulate(step, x=x + h * v, max_steps=2).x for h in (1e-6, -1e-6))
    found = eagle.diff.reverse(result.record, {"x": w})["x"]
    assert_close((found * v).sum(0), ((ahead - behind) / 2e-6 * w).sum(0))


def test_in_a_loop_and_a_branch_with_the_same_bits_on_the_interpreter():
    @hawk.kernel
    def newton(a: Scalar, m: Mutable[Matrix[20, 20]]):
        x, slope = a, value_and_grad(lambda x: x**3 - a)
        while True:
            value, by_x = slope(x)
            if abs(value) < 1e-12:
                break
            x -= value / by_x
        if a > 2:
            m = jacobian(softmax)(np.arange(20) * x / 9) + jacobian(ring)(np.full(20, x))
        return x

    a, m, other = np.array([1.5, 8.0, 27.0]), np.zeros((20, 20, 3)), np.zeros((20, 20, 3))
    assert_close(newton(a, m), np.cbrt(a))
    interpreted(newton)(a, other)
    assert m.tobytes() == other.tobytes() and not m[..., 0].any()
    expected = by_differences(softmax, np.arange(20) / 3) + by_differences(ring, np.full(20, 3.0))
    assert_close(m[..., 2], expected)


def test_kernels_and_the_librarys_functions_are_functions_too():
    cube = hawk.kernel("def cube(x: Scalar): return x**3")
    assert (grad(cube)(2.0), grad(np.sin)(0.0), grad(math.hypot, 1)(3.0, 4.0)) == (12, 1, 0.8)
    m = point((3, 3)) + np.eye(3)
    assert_close(grad(np.linalg.det)(m), np.linalg.det(m) * np.linalg.inv(m).T)


@pytest.mark.parametrize("size", SIZES)
def test_an_infinite_slope_spoils_no_other_entry(size):
    x = np.arange(size, dtype=float)
    for function in (lambda v: np.sqrt(v) + np.roll(v, 1)), (lambda v: np.sqrt(v) + v.sum()):
        found = jacobian(function)(x)
        assert found[0, 0] == math.inf and np.isfinite(found.ravel()[1:]).all()
        assert not np.signbit(found).any()


def test_what_is_held_constant_or_not_selected_adds_nothing():
    assert grad(lambda x: x * stop_gradient(x))(3.0) == 3
    assert grad(lambda v: np.where(v[0] > 0, np.sqrt(v[0]), v[1]))(vec(0.0, 1.0)).tolist() == [0, 1]
    assert grad(lambda x: 1)(3.0) == 0


def test_a_gradient_takes_a_primitives_vjp_and_either_rule_serves_alone():
    def clipped(**rules):
        return hawk.ext.primitive("clipped", **rules)(lambda x: x)

    both = clipped(vjp=lambda x, bar: min(bar, 1.0), jvp=lambda x, dot: dot)
    assert grad(lambda x: 5 * both(x))(1.0) == 1
    for one in clipped(vjp=lambda x, bar: 2 * bar), clipped(jvp=lambda x, dot: 2 * dot):
        assert grad(one)(1.0) == 2
        found = jacobian(lambda v, one=one: vec(one(v[0]), v[0] * v[1]))(np.array([3.0, 4.0]))
        assert found.tolist() == [[2, 0], [4, 3]]


@pytest.mark.parametrize("size", [2, 70])
@pytest.mark.parametrize("count", [1, 30])
def test_a_function_draws_once_and_as_it_does_alone(size, count):
    def noisy(v, generator):
        total = 0.0
        for _ in range(count):
            total += generator.normal(v[0], v[1])
        return total

    def kernel_of(function):
        @hawk.kernel
        def k(seed: Param[Index], s: Scalar):
            generator = rng(seed)
            return function(np.full(size, s), generator), generator.random()

        return k(7, np.full(4, 2.0))

    ((value, slopes), after), (plain, plain_after) = map(kernel_of, (value_and_grad(noisy), noisy))
    assert (value.tolist(), after.tolist()) == (plain.tolist(), plain_after.tolist())
    assert_close(slopes[:2], [np.full(4, count), (plain - 2 * count) / 2])


@pytest.mark.parametrize("derive", [grad, hessian])
def test_a_function_prints_once(derive, capfd):
    def f(v, count):
        for i in range(count):
            print("step", i)
            v = v * v[0]
        return v.sum()

    @hawk.kernel
    def k(v: Vector[20], count: Index):
        return derive(f)(v, count).sum()

    interpreted(k)(np.ones((20, 1)), 2)
    assert [line.split()[-2:] for line in capfd.readouterr().out.splitlines()] == [
        ["step", "0"],
        ["step", "1"],
    ]


def test_a_fault_in_the_function_names_its_line():
    def f(v, i):
        return v[i] * v[0]

    k = hawk.kernel("def k(v: Vector[3], i: Index): return grad(f)(v, i)")
    with pytest.raises(hawk.Fault, match=r"(?s)sample 1.*v\[i\] \* v\[0\]|v\[i\].*sample 1"):
        k(np.ones((3, 2)), [0, 5])


def test_a_derivative_and_a_kernel_that_uses_one_are_stored(tmp_path):
    assert pickle.loads(pickle.dumps(grad(math.sin)))(0.0) == 1

    @hawk.kernel
    def k(v: Vector[70]):
        return jacobian(softmax)(v)[0], jacobian(ring)(v)[1]

    x = point((70, 2))
    hawk.artifact.build([k], tmp_path)
    for copy in pickle.loads(pickle.dumps(k)), hawk.load(tmp_path, "k"):
        assert np.array_equal(copy(x), k(x))


def test_a_solver_takes_a_gradient_as_a_force():
    def f(t, y, k):
        return y[1], -grad(lambda q: k * q * q / 2)(y[0])

    for method in "dop853", "rosenbrock":
        solution = eagle.ode.solve(f, (0, 1), [1.0, 0.0], (4.0,), method, rtol=1e-9, atol=1e-9)
        assert solution.y_final[0] == pytest.approx(math.cos(2), abs=1e-6)


@pytest.mark.parametrize("size", [2, 70])
@pytest.mark.parametrize(
    ("function", "curvature"),
    [
        (lambda v: -(np.linalg.norm(v) ** 2) / 2, -1),
        (lambda v: np.exp(-((np.linalg.norm(v) / 2) ** 2)), -0.5),
        (lambda v: 1 + 3 * (r := np.linalg.norm(v)) * r, 6),
        (lambda v: np.square(np.hypot(v[0], v[1])), 2),
        (lambda v: abs(v[0]) ** 2 + abs(v[1]) ** 2, 2),
    ],
)
def test_the_square_of_a_length_has_its_curvature_at_zero(function, curvature, size):
    assert (hessian(function)(np.zeros(size))[:2, :2] == curvature * np.eye(2)).all()
    assert grad(lambda v: grad(function)(v)[0])(np.zeros(size))[0] == curvature


@pytest.mark.slow
def test_a_likelihood_with_a_matrix_keeps_its_bits_and_has_a_hessian():
    places = np.linspace(0, 1, 10)

    def likelihood(p):
        k = p[0] * np.exp(-((places[:, None] - places) ** 2) / p[1]) + p[2] * np.eye(10)
        return places @ np.linalg.solve(k, places) + np.log(np.diag(np.linalg.cholesky(k))).sum()

    @hawk.kernel
    def alone(p: Vector[3]):
        return likelihood(p)

    p = np.array([1, 0.3, 0.2])
    assert value_and_grad(likelihood)(p)[0] == alone(p, samples=1)
    step = 1e-4 * np.eye(3)[1]
    bend = (likelihood(p + step) - 2 * likelihood(p) + likelihood(p - step)) / 1e-8
    assert hessian(likelihood)(p)[1, 1] == pytest.approx(bend, 1e-5)
