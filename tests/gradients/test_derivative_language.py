"""Derivatives pass through every kind of plane and construct, or are refused by name."""

import math
import pickle

import numpy as np
import pytest
from gradients.derivative_checks import Launcher, assert_same_bits, check, drawn
from gradients.derivative_programs import assert_backend_agrees
from numpy.testing import assert_allclose, assert_array_equal

import eagle
import hawk
from hawk import HawkError, Index, Mutable, Param, Scalar, Series, Table, Terminated, Vector
from hawk.definition import Signature
from hawk.diff import jvp, vjp
from hawk.ir import parse, to_text
from hawk.math import log, norm, sin, sqrt, vec, where


@pytest.fixture(params=["numpy", "host"])
def run(request):
    return lambda kernel, *args, **named: eagle.deploy(kernel, targets=(request.param,)).run(
        *args, **named
    )


@hawk.kernel
def powers(x: Scalar, outer: Index, inner: Index):
    p = 1
    for _ in range(outer):
        for _ in range(inner):
            p *= x
    return p


def test_products_in_run_time_loops(run):
    single = hawk.kernel("""
        def single(x: Scalar, k: Index):
            p = 1
            for _ in range(k):
                p *= x
            return p
    """)
    for mode in (vjp, jvp):
        assert_array_equal(run(mode(single), 2.0, [3, 0, -4, 1], 1.0), [12, 0, 0, 1])
        assert_array_equal(run(mode(powers), [2.0], 2, 3, 1.0), [192])
    assert (run(single, [2.0], 3), run(powers, [2.0], 2, 3)) == (8, 64)


def test_items_of_a_vector_that_are_overwritten(run):
    @hawk.kernel
    def f(x: Scalar):
        v = vec(x, 2 * x)
        v[0] = v[0] * v[1]
        v[1] += v[0]
        return v[0] * v[1]

    assert [run(k, [3.0], *seed) for k, *seed in [(f,), (vjp(f), 1), (jvp(f), 1)]] == [
        432,
        540,
        540,
    ]


def test_a_plane_that_changes_in_place_has_its_derivative_change_in_place(run):
    square = hawk.kernel("def square(x: Mutable[Scalar]): x = x * x")
    x, dot, bar, states = np.array([1.5]), np.ones(1), np.ones(1), []
    for _ in range(3):
        states.append(x.copy())
        run(jvp(square), x, dot)
        assert x == states[-1]
        run(square, x)
    for state in reversed(states):
        run(vjp(square), state, bar)
    assert (x, dot, bar) == (25.62890625, 136.6875, 136.6875)


def test_drag_at_rest_has_a_jacobian_of_zeros(run):
    @hawk.kernel
    def drag(c: Param, v: Vector[3]):
        return -c * norm(v) * v

    found = run(vjp(drag), 0.3, np.zeros((3, 3)), np.eye(3))
    assert_array_equal(found["bar_v"], np.zeros((3, 3)))
    assert_array_equal(found["bar_c"], np.zeros(3))
    assert_array_equal(run(jvp(drag), 0.3, np.zeros((3, 3)), 1.0, np.eye(3)), np.zeros((3, 3)))


def test_a_polynomial_with_run_time_exponents_at_zero(run):
    @hawk.kernel
    def polynomial(x: Scalar, c: Table[Scalar]):
        y = 0.0
        for i in range(len(c)):
            y += c[i] * x**i
        return y

    assert run(vjp(polynomial, "x"), [0.0], [4, 5, 6], 1.0) == 5
    assert run(jvp(polynomial, "x"), [0.0], [4, 5, 6], 1.0) == 5


def test_what_is_not_selected_adds_nothing_across_iterations_tables_and_series(run):
    @hawk.kernel
    def f(x: Scalar, k: Index, t: Table[Scalar], s: Mutable[Series[Scalar]]):
        poison, y, still = log(x), x, 0.0
        s[0] = sqrt(x)
        s[1] = x
        for i in range(k):
            poison = poison * sqrt(t[0]) + s[0]
            y += where(x > 0, poison, s[1] * t[1])
            s[0] = poison
            if i > 1000:
                still = x
        s[0] = 0.0
        return y + sqrt(still)

    k, s = np.array([0, 1, 3, 70]), np.zeros((2, 4))
    found = run(vjp(f), x=0.0, k=k, t=[0.0, 2.0], s=s, bar_return=1.0)
    assert_array_equal(found["bar_x"], 1 + 2 * k)
    assert_array_equal(found["bar_t"], [0, 0])
    found = run(jvp(f), x=0.0, k=k, t=[0.0, 2.0], s=s, dot_x=1.0, dot_t=[1.0, 1.0])
    assert_array_equal(found["dot_return"], 1 + 2 * k)


GRID = np.array([0.1, 0.35, 0.5, 0.8])
EACH = {"k": np.array([3, 0, 4, 1, 2]), "length": 5}
KERNELS = {
    "params": ("x: Scalar, p: Param, w: Param[Vector[2]]): return sin(x * p) * w * w[0]", {}),
    "a tuple": ("x: Scalar, k: Index): return x * x, (k + 1, vec(x, sin(x)), 2.0), x > 0", {}),
    "a dict": ("x: Scalar, y: Mutable[Scalar]): y *= x; return {'a': y * x, 'b': {'c': x}}", {}),
    "part of a plane": ("x: Scalar, v: Mutable[Vector[3]]): v[1] = x * x", {}),
    "a swap": ("a: Mutable[Scalar], b: Mutable[Scalar]): a, b = b, a * b", {}),
    "a mask": (
        "x: Scalar, y: Mutable[Scalar], done: Terminated): y *= sin(x); done = y > 0.2; return y",
        {"done": np.arange(5) % 2 == 0},
    ),
    "tables": (
        "x: Scalar, k: Index, t: Table[Vector[2]], g: Table[Scalar, 2]):"
        " return t[k] * t[0][1] * sin(x * g[k, 3 - k])",
        {},
    ),
    "interp": (
        "x: Scalar, xp: Table[Scalar], fp: Table[Vector[2]], end: Param):"
        " return interp(x, xp, fp, right=vec(end, x)) ** 2",
        {"xp": GRID, "x": np.array([0.0, 0.2, 0.45, 0.7, 0.9])},
    ),
    "interp2": (
        "x: Scalar, y: Scalar, xp: Table[Scalar], yp: Table[Scalar], fp: Table[Scalar, 2]):"
        " return interp2(x, y, xp, yp, fp)",
        {"xp": GRID, "yp": GRID + 0.03},
    ),
    "scatter-add": (
        "x: Scalar, k: Index, t: Mutable[Table[Vector[2]]], n: Mutable[Table[Index]]):"
        " t[k] += vec(x * x, sin(x)); t[0] -= vec(x, 1); n[k] += 1",
        {},
    ),
    "a series read": (
        """x: Mutable[Scalar], s: Series[Vector[2]]):
            for i in range(len(s)):
                x = sin(x * s[i][0] + s[len(s) - 1 - i][1])
            return x""",
        {},
    ),
    "a series written": (
        """x: Mutable[Scalar], k: Index, s: Mutable[Series[Vector[2]]]):
            x *= s[k][0]
            for i in range(k):
                x = sin(x)
                s[i // 2] = vec(x, x * x)""",
        {},
    ),
    "a series read after it is written": (
        """x: Scalar, k: Index, s: Mutable[Series[Scalar]]):
            s[k] = x * x
            for i in range(1, len(s)):
                s[i] += sin(s[i - 1] * x)
            return s[k] * s[3]""",
        {},
    ),
    "draws": (
        """a: Scalar, b: Scalar, k: Index):
            r = rng(7)
            y = r.normal(a, b) * r.uniform(a, 1 + b) * r.lognormal(a, b) * r.exponential(a)
            for _ in range(k + r.integers(2)):
                y = sin(y) + b * r.normal() * r.poisson(a)
            return y""",
        {},
    ),
}


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(
            name,
            marks=[pytest.mark.slow] * (name in ("draws", "a series read after it is written")),
        )
        for name in KERNELS
    ],
)
def test_both_modes_and_their_compositions(name):
    text, given = KERNELS[name]
    for derivative in check(f"def f({text}", **given)[:2]:
        assert_backend_agrees(derivative, "host")


@pytest.mark.parametrize(
    "body",
    ["t[k] = x; t[k] = x * x", "t[k] = sin(t[k] * x)", "return atomic_exchange(t, k, x * x)"],
)
def test_stores_to_a_table(body):
    text = f"def f(x: Scalar, k: Index, t: Mutable[Table[Scalar]]): {body}"
    forward, reverse = check(text, order=1, **EACH)
    forward.check()
    assert_backend_agrees(reverse, "host")
    with pytest.raises(HawkError, match="the table 'bar_t' holds while samples change it"):
        jvp(vjp(hawk.kernel(text)))


def test_a_second_derivative_asks_for_nothing_of_the_first_ones_idle_planes():
    kernel = hawk.kernel("def f(x: Scalar, y: Mutable[Scalar]): y = x**3")
    assert jvp(vjp(kernel))([2.0], 1.0, 1.0, 0.0) == 12
    assert vjp(jvp(kernel))([2.0], 1.0, 1.0) == {"bar_x": 12, "bar_dot_x": 12}


@pytest.mark.parametrize("change", ["t[k] = x * x", "t[k] += x * x"])
def test_a_value_that_passes_through_a_table_keeps_its_derivative(change):
    text = f"def f(x: Scalar, k: Index, t: Mutable[Table[Scalar]]): {change}; return 3 * t[k]"
    check(text, order=1, wrt=["x"], **EACH)


def test_wrt_picks_the_inputs():
    text = (
        "def f(x: Scalar, p: Param, t: Table[Scalar], y: Mutable[Scalar]): y *= sin(x * p * t[1])"
    )
    for name in ("x", "p", "t", "y"):
        check(text, order=1, wrt=[name])
    kernel = hawk.kernel(text)
    assert Signature.of(vjp(kernel, "p")).positional == ("x", "p", "t", "y", "bar_y", "bar_p")
    assert Signature.of(jvp(kernel, ["t", "x"])).positional[4:] == ("dot_t", "dot_x", "dot_y")


def test_a_gradient_overwrites_its_plane_and_adds_to_its_table(run):
    kernel = hawk.kernel(
        "def f(x: Scalar, t: Table[Scalar], s: Series[Scalar]): return x * t[0] * s[1]"
    )
    given = {"x": [2.0], "t": [3.0, 0], "s": [[0], [5.0]], "bar_return": 1}
    found = run(vjp(kernel), **given, bar_x=np.ones(1), bar_t=np.ones(2), bar_s=np.ones((2, 1)))
    assert [a.tolist() for a in found.values()] == [[15], [11, 1], [[0], [6]]]
    assert_array_equal(run(vjp(kernel), **given)["bar_t"], [10, 0])
    for name, shape in ("bar_t", (3,)), ("bar_s", (1, 1)):
        with pytest.raises(HawkError, match=f"'{name}' and '{name[-1]}' differ in their shapes"):
            run(vjp(kernel), **given, **{name: np.zeros(shape)})


def test_a_finished_sample_hands_its_derivatives_on(run):
    @hawk.kernel
    def f(x: Scalar, y: Mutable[Scalar], done: Terminated):
        y *= log(x)
        done = True

    done = np.array([True, False])
    done.flags.writeable = False
    found = run(vjp(f), x=[0.0, math.e], y=2.0, done=done, bar_y=np.full(2, 3.0))
    assert_allclose([found["bar_x"], found["bar_y"]], [[0, 6 / math.e], [3, 3]])
    assert_allclose(run(vjp(f), x=[math.e], y=2.0, bar_y=np.ones(1))["bar_x"], [2 / math.e])


def test_a_finished_sample_keeps_the_tangent_of_a_plane_that_others_overwrite(run):
    kernel = hawk.kernel("def f(x: Scalar, y: Mutable[Scalar], done: Terminated): y = 2 * x")
    found = run(jvp(kernel), x=1.0, done=[True, False], dot_x=1.0, dot_y=np.full(2, 9.0))
    assert_array_equal(found, [9, 2])


def test_float32_gives_float32(run):
    x = np.linspace(0.5, 1.1, 9, dtype=np.float32)
    for mode in (vjp, jvp):
        found = run(mode(powers), x, 2, 3, 1.0)
        assert found.dtype == np.float32
        assert_allclose(found, 6 * x.astype(float) ** 5, rtol=1e-6)


@pytest.mark.parametrize("mode", [vjp, jvp])
def test_faults_are_kept_with_their_line_and_sample(run, mode):
    @hawk.kernel
    def f(x: Scalar, k: Index, t: Table[Scalar]):
        assert x < 5
        y = x
        for i in range(k):
            y *= t[i]
        return y

    for x, k, error in ([1, 9], 1, AssertionError), (1, [2, 2**60], IndexError):
        with pytest.raises(error) as original:
            run(f, x, k, [1.0, 2.0])
        with pytest.raises(error) as derived:
            run(mode(f, "x"), x, k, [1.0, 2.0], 1.0)
        assert derived.value.sample == 1
        assert str(derived.value).splitlines()[-1] == str(original.value).splitlines()[-1]


def test_a_derivative_prints_nothing_and_writes_none_of_the_originals(capsys):
    kernel = hawk.kernel("""
        def f(x: Mutable[Scalar], t: Mutable[Table[Scalar]], s: Mutable[Series[Scalar]]):
            print(x)
            t[0] += x
            s[0] = x = x * x
    """)
    for mode in (vjp, jvp):
        given = {"x": np.full(2, 3.0), "t": np.ones(1), "s": np.ones((1, 2))}
        seeds = {"bar_t": [1.0]} if mode is vjp else {}
        mode(kernel)(**given, **seeds)
        assert [a.sum() for a in given.values()] == [6, 1, 2]
    assert not capsys.readouterr().out


PLAIN = "def f(x: Scalar, k: Index, y: Mutable[Scalar]): y = x * k"
TABLE = "def f(x: Scalar, t: Mutable[Table[Scalar]], n: Mutable[Table[Index]]):\n    "


@pytest.mark.parametrize("mode", [vjp, jvp])
@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (PLAIN, {"wrt": "k"}, "'k' as Index.*no derivative"),
        (PLAIN, {"wrt": "xx"}, "no parameter 'xx'.*'x'"),
        (PLAIN, {"wrt": "y"}, "overwrites 'y' without reading it"),
        (PLAIN, {"wrt": []}, "give one or more names"),
        (PLAIN, {"wrt": 0}, "give one or more names"),
        (PLAIN, {"prefix": ""}, "prefix is ''"),
        ("def f(x: Scalar, d_x: Index): return x", {"prefix": "d_"}, "'d_x' twice.*prefix="),
        ("def f(x: Scalar, return_0: Scalar): return x, x", {}, "_return_0' twice"),
        ("def f(x: Scalar): return x > 0", {}, "no float output"),
        ("def f(k: Index): return k / 2", {}, "no float input"),
        (TABLE + "atomic_max(t, 0, x)", {}, r"(?s):2: .*atomic_max has no.*atomic_max\(t, 0, x"),
        (TABLE + "atomic_cas(t, 0, 1.0, x)", {}, "atomic_cas has no derivative"),
        (TABLE + "atomic_min(t, 0, 1.0); return x", {"wrt": "t"}, "atomic_min has no derivative"),
        (TABLE + "return atomic_add(t, 0, x)", {}, ":2: .*the table 't'.*their order"),
        (TABLE + "t[0] = x; return sin(t[0])", {}, "the table 't'.*their order"),
        (TABLE + "t[0] += x; return t[0]", {}, "the table 't'.*their order"),
        (TABLE + "y = t[len(t) - 1]; t[len(t) - 1] += x; return y", {}, "'t'.*their order"),
        (TABLE + "t[atomic_add(n, 0, 1)] = x", {}, "the table 'n'.*their order"),
    ],
)
def test_a_refusal_names_its_cause(mode, text, options, message):
    with pytest.raises(HawkError, match=message):
        mode(hawk.kernel(text), **options)


@pytest.mark.parametrize("mode", [vjp, jvp])
def test_the_remedies_work(run, mode):
    watched = hawk.kernel(TABLE + "atomic_max(t, 0, stop_gradient(x)); return x * x")
    assert run(mode(watched), [3.0], [0.0], [0], 1.0) == 6
    with pytest.raises(HawkError, match="prefix="):
        mode(mode(powers))
    with pytest.raises(TypeError, match=r"not a kernel; pass its \.kernel"):
        mode(eagle.deploy(powers))
    assert mode(mode(eagle.deploy(powers).kernel), prefix="second_").__name__.count("_") == 2


@pytest.mark.parametrize("kind", ["Table", "Series"])
def test_a_forgotten_seed_that_changes_in_place_is_refused(kind):
    kernel = hawk.kernel(f"def f(x: Scalar, t: Mutable[{kind}[Scalar]]): t[0] = x * x")
    t = np.ones((1,) if kind == "Table" else (1, 1))
    with pytest.raises(HawkError, match="missing the argument 'bar_t'"):
        vjp(kernel)(x=[3.0], t=t)
    assert vjp(kernel)(x=[3.0], bar_t=t)["bar_x"] == 6


def test_a_table_that_is_only_added_to_has_a_gradient_when_named(run):
    kernel = hawk.kernel("def f(x: Scalar, t: Mutable[Table[Scalar]]): t[1] += x * x")
    assert_array_equal(run(vjp(kernel, "t"), x=[3.0], bar_t=np.array([2.0, 5])), [2, 5])


def test_a_uniform_draw_of_no_width_keeps_its_slopes_and_its_bits(run):
    kernel = hawk.kernel("def f(a: Scalar, b: Scalar): return rng(1).uniform(a, b)")
    a, b = np.array([2.0, -0.0, -0.0, 0.0]), np.array([2.0, 0.0, -0.0, -0.0])
    assert run(kernel, a, b).tobytes() == a.tobytes()
    u, found = run(kernel, np.zeros(4), 1.0), run(vjp(kernel), a, b, 1.0)
    assert_allclose([found["bar_a"], found["bar_b"]], [1 - u, u], rtol=1e-15)


def test_a_seed_of_the_wrong_name_or_shape_is_refused():
    gradient = vjp(hawk.kernel("def f(x: Scalar, y: Mutable[Vector[2]]): y = vec(x, x)"))
    for seeds in {}, {"bar_yy": 1.0}, {"bar_y": np.ones((3, 4))}, {"bar_y": np.ones((2, 5))}:
        with pytest.raises(HawkError, match="'bar_y'"):
            gradient(np.ones(4), **seeds)


@hawk.kernel
def smooth(x: Scalar, k: Index, t: Table[Scalar], s: Mutable[Series[Scalar]]):
    for i in range(k):
        s[i + 1] = sin(s[i] * x + t[i])
    return s[k]


def test_a_derivative_prints_parses_pickles_and_goes_into_an_artifact(tmp_path):
    for derivative in Launcher(smooth, drawn(smooth), "host").check():
        kernel, text = derivative.kernel, to_text(derivative.kernel.program)
        assert to_text(parse(text)) == text
        hawk.artifact.build(kernel, tmp_path, targets=("host",))
        for copy in pickle.loads(pickle.dumps(kernel)), hawk.load(tmp_path, kernel.__name__):
            assert Signature.of(copy).defaults == Signature.of(kernel).defaults
            found = Launcher(copy, derivative.given, "host").run()
            assert_same_bits(found, derivative.run(), sums=derivative.tables)


def test_a_derivative_binds_and_runs_in_a_graph():
    given, n = drawn(smooth, n=40_000), 40_000
    expected = vjp(smooth, "x")(**given, bar_return=1.0)["bar_x"]
    seed, bar_x = np.zeros(n), np.zeros(n)
    planes = {"bar_return": seed, "bar_x": bar_x, "bar_s": np.zeros((4, n))}
    graph = eagle.Graph()
    graph.add(eagle.nodes.fill(seed, 1.0))
    graph.add(eagle.deploy(vjp(smooth, "x")).bind(**given, **planes))
    graph.add(eagle.deploy(hawk.kernel("def twice(y: Mutable[Scalar]): y *= 2")).bind(bar_x))
    graph.build().launch()
    assert_array_equal(bar_x, 2 * expected)


def test_a_derivative_is_a_helper_of_other_kernels_which_have_derivatives_too():
    slope = vjp(powers)

    @hawk.kernel
    def newton(goal: Scalar, k: Index):
        x = 1.0
        for _ in range(k):
            x -= (powers(x, k - 4, 2) - goal) / slope(x, k - 4, 2, 1.0)
        return x

    goal = np.array([0.6, 0.9, 1.7])
    assert_allclose(newton(goal, 6), goal**0.25, rtol=1e-12)
    assert_allclose(vjp(newton)(goal, 6, 1.0), 0.25 * goal**-0.75, rtol=1e-10)
    assert_allclose(jvp(newton)(goal, 6, 1.0), 0.25 * goal**-0.75, rtol=1e-10)


def test_a_derivative_is_stepped_by_simulate():
    step = hawk.kernel("def step(a: Scalar, x: Mutable[Scalar]): x *= a")
    result = eagle.simulate([jvp(step), step], a=[2.0], x=1.0, dot_a=1.0, dot_x=0.0, max_steps=5)
    assert (result.x, result.dot_x) == (32, 80)


@pytest.mark.parametrize(("mode", "seed"), [("vjp", "bar_x"), ("jvp", "dot_x")])
def test_the_only_seed_must_be_given_though_it_changes_in_place(mode, seed):
    square = hawk.kernel("def square(x: Mutable[Scalar]): x = x * x")
    derivative = getattr(hawk.diff, mode)(square)
    with pytest.raises(TypeError, match=f"missing the argument '{seed}'"):
        derivative(x=[1.0, 2.0])
    assert derivative(x=[1.0, 2.0], **{seed: 1.0}).tolist() == [2.0, 4.0]
