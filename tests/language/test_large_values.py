"""A large vector or matrix lies in memory, and is a value all the same, with the same bits."""

import textwrap
from functools import partial

import numpy as np
import pytest
from language.storage import in_memory_from
from numpy.testing import assert_array_equal

import eagle
import hawk
from hawk.ir import Loop, Op, walk

N, SAMPLES = 66, 3
HEADER = "def f(x: Scalar, k: Index, u: Vector[N], w: Param[Matrix[2, N]], v: Mutable[Vector[N]]):"

# Each is a body for that header.
BODIES = {
    "arithmetic": "v = u * x + v / 2 - abs(u)",
    "augmented": "old = v; v += u * x; v *= v[0]; return old[1], old @ v",
    "item": "old = v; v[k] = x; v[1] += v[k]; return old[k], old.sum()",
    "slices": "v[1:] = v[:-1]; v[:4] += v[2:6]; v[::2] *= x; v[k:] = 1; v[:2] = [x, 1]",
    "reversed": "v = v[::-1]",
    "swap": "a = u; a, v = v, a; return a[k]",
    "halves": "v[:33], v[33:] = v[33:], v[:33]",
    "rows swap": "m = w * x; m[0], m[1] = m[1], m[0]; m[k % 2][k] = 7; return m.sum(1), m[1, 3]",
    "row": "m = w * x; r = m[0]; m[0, 1] = 5; m[1] += r; return r[1], m @ u",
    "chained": "a = b = v * 2; a[0] = 1; b[1] = 2; v = a + b",
    "twice": "v[0] = 1; a = v = v[::-1]; return a[0], a[-1]",
    "walrus": "a = u * 1; a[0] = x; b = a + (a := u * 3); return b[0], a[0]",
    "list": "v[0] = 1; s = [v]; s.append(v); v[0] = 2; s[0][1] = 3; return s[0][:2], s[1][:2]",
    "dict": "d = {'a': v}; v[0] = x; return d['a'][0]",
    "method": "total = v.sum; v[0] = 100.0; return total()",
    "products": "return w @ u, (w @ u) @ w @ v, u @ w.T, (w @ w.T)[k % 2], w.T @ w[:, :3]",
    "reductions": "return u.max(), u.argmin(), norm(u), np.var(v), w.mean(0)[k], sum(u), min(v)",
    "functions": "v = np.tanh(u) + np.where(u > 0, v, x) + np.cumsum(u) + np.sort(v)",
    "joins": "v = vec(x, u[1:-1], 2); return mat(u, v) @ u, np.concatenate([u, v])[N + k]",
    "moves": "v = np.roll(u, 2) + np.flip(v); return np.tril(w).sum(), np.diag(u[:20]).sum(0)",
    "outer": "return outer(u[:20], v[:30]).sum(0)",
    "copy": "a = u.copy(); b = a[2:]; b[0] = x; v = a; a[3] = 0",
    "zeros": "z = zeros(N); z[k] = x; z += u; v = z",
    "integers": "v = (u > 0) * 2; return (u > 0).sum(), u < x",
    "constants": "v = np.arange(N) * 1; return vec(*range(N)) @ u",
    "picked": "return (u, v, w[0])[k % 3] @ u, u[[1, 5]], u[np.array([k, 2])]",
    "interp": "return interp(x, np.sort(u), v), interp(u, [0.0, 1.0], [x, 1.0])",
    "branch": """
        a = u
        if x > 0:
            a[k] = 3
            v = a * 2
        elif k > 1:
            a = v
        return a.sum(), v[k]
    """,
    "loop": """
        old = v
        for i in range(k + 2):
            before = v
            v = v + 0.5 * np.roll(v, 1)
            v[i] = before[i + 1]
            if v[0] > 2:
                break
            old = before
        return old.sum()
    """,
    "sweep": """
        a = u
        for i in range(1, N):
            a[i] += 0.5 * a[i - 1]
        for i, item in enumerate(a):
            a[-1 - i] = item
        v = a
    """,
    "exchange": """
        a, b = u, v
        for _ in range(k):
            a, b = b * x, a
        return a[1], b[2]
    """,
    "helper": """
        def bumped(a, i):
            for j in range(3):
                a[i + j] += 1
            return a
        def getter(a):
            return lambda i: a[i]
        v[0] = 5
        get, other = getter(v), bumped(v, k)
        v[0] = 6
        return get(0), other[k], v[k]
    """,
    "given up": """
        def with_item(a, i, item):
            before = a
            a[i] = item
            a = a if i % 7 else a + before
            return a
        def twice(a, b):
            a[0] = 9
            a += b
            return a
        old = v
        for i in range(1, N):
            v = with_item(v, i, v[i - 1] * 0.5 + x)
            v = with_item(v, i, x)
        v = twice(v, v)
        return old[1]
    """,
    "few items": "v[3] += x * u[5] + w[1, 2]",
    "early return": """
        for i in range(k):
            v[i] = x
            if u[i] > 0:
                return u * 2
        return v
    """,
}


def made(body, size=N, header=HEADER):
    text = f"{header}\n{textwrap.indent(textwrap.dedent(body).strip(), '    ')}"
    return hawk.kernel(text.replace("N", str(size)))


def given(size=N):
    rng = np.random.default_rng(1)
    planes = {name: rng.normal(size=(size, SAMPLES)) for name in "uv"}
    return {"x": [0.3, -1.5, -0.2], "k": [0, 1, 4], "w": rng.normal(size=(2, size)), **planes}


def outputs(run, kernel, **more):
    arguments = given() | more
    returned = run(kernel, **arguments)
    return {"returned": returned, **arguments}


def size_of(kernel):
    return sum(isinstance(statement, Op) for statement in walk(kernel.program.body))


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name in ("interp", "given up")))
        for name in BODIES
    ],
)
def test_it_has_the_bits_that_it_has_as_scalars(name, backend):
    body = BODIES[name].replace("v[k:] = 1; ", "") if name == "slices" else BODIES[name]
    with in_memory_from(10_000):
        expected = outputs(lambda kernel, **named: kernel(**named), made(body))
    np.testing.assert_equal(outputs(backend.run, made(body)), expected)


@pytest.mark.parametrize("name", sorted(BODIES.keys() - {"halves", "constants"}))
def test_its_code_does_not_grow_with_it(name):
    assert size_of(made(BODIES[name], 4000)) <= size_of(made(BODIES[name], 400))


@pytest.mark.parametrize("loop", ["s += (u[:60] * s).sum() * (u[1:61] * s + x).sum()", "s += u[i]"])
@pytest.mark.parametrize("end", ["return v[:n]", "return np.ones(i)", "return ('a', s)[n - 19]"])
def test_what_follows_a_loop_may_need_its_counter_as_a_constant(loop, end):
    body = f"s, n = x, 0\nfor i in range(20):\n    {loop}\n    s *= u[i] * 1e-3\n    n += 1\n{end}"
    with in_memory_from(10_000):
        expected = made(body)(**given())
    assert_array_equal(made(body)(**given()), expected)


def test_a_helper_changes_in_place_the_value_that_its_result_replaces():
    def loops(step):
        body = f"def put(a, i, y):\n    a[i] = y\n    return a\nfor i in range(k): {step}"
        return sum(isinstance(one, Loop) for one in walk(made(body).program.body))

    assert loops("v = put(v, i, v[0])") == loops("v[i] = x") == 1


def test_a_slice_takes_run_time_bounds():
    found = outputs(lambda kernel, **named: kernel(**named), made("v[k:] = x; return u[:k].sum()"))
    assert found["v"][3].tolist() == [0.3, -1.5, given()["v"][3, 2]]
    assert found["returned"][1] == found["u"][0, 1]


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("u[0] = 1", "read-only"),
        ("w[0][1] = 1", "read-only"),
        ("v = u[1:]", "cannot hold"),
        ("a = v[1:]; a[0] = 1", "changes nothing that is read"),
        ("def g(a): a[0] = 1\ng(v)", "does not return it"),
        ("for row in w: row[0] = 1", "would not change the sequence"),
        ("a = u if x else u[1:]; return a[0]", "on one path"),
        ("a = np.zeros(N); b = a if x else u; a[0] = 1; return b[0]", "may or may not"),
    ],
)
def test_it_is_refused_as_a_small_one_is(body, problem):
    for size in (6, N * 2):
        with pytest.raises(hawk.HawkError, match=problem):
            made(body, size)


def test_a_fault_names_its_sample_and_leaves_its_plane_as_it_was(backend):
    arguments = given() | {"k": [0, N, 1]}
    with pytest.raises(IndexError, match=r":3: in sample 1 of"):
        backend.run(made("v += 1\nv[k] = 0"), **arguments)
    assert_array_equal(arguments["v"][:, 1], given()["v"][:, 1])


@pytest.mark.parametrize("layout", [np.asfortranarray, lambda a: np.flip(np.flip(a).copy())])
def test_any_strides_do_and_an_input_may_be_the_output(layout, backend):
    kernel, arguments = made("v = u[::-1] * (w @ u)[1]"), given()
    expected = kernel(**given())
    plane = layout(arguments["u"])
    backend.run(kernel, **arguments | {"u": plane, "v": plane, "w": layout(arguments["w"])})
    assert_array_equal(plane, expected)


STEP = """
def step(w: Param[Matrix[2, N]], life: Index, v: Mutable[Vector[N]], done: Terminated):
    v[step_index()] += (w @ v)[0]
    v *= 0.5
    done = step_index() >= life
"""
WATCH = "def watch(v: Vector[N], top: Mutable[Scalar]): top = max(top, v[1])"


def simulated(run, samples=40, **options):
    rng = np.random.default_rng(2)
    w, v = rng.normal(size=(2, N)), rng.normal(size=(N, samples))
    return run(w=w, v=v, life=rng.integers(0, 9, samples), max_steps=6, **options)


@pytest.mark.parametrize("options", [{}, {"inplace": True}, {"save_every": 2}])
def test_a_simulation_keeps_it_beside_a_kernel_that_has_its_rows(options, backend):
    with in_memory_from(10_000):  # as an earlier artifact has them
        by_rows = [hawk.kernel(text.replace("N", str(N))) for text in (STEP, WATCH)]
    in_memory = [hawk.kernel(text.replace("N", str(N))) for text in (STEP, WATCH)]
    expected = simulated(partial(eagle.simulate, by_rows), **options)
    for kernels in (in_memory, [in_memory[0], by_rows[1]], [by_rows[0], in_memory[1]]):
        found = simulated(partial(backend.simulate, kernels), **options)
        np.testing.assert_equal(dict(found.state), dict(expected.state))
        np.testing.assert_equal(dict(found.saved), dict(expected.saved))


def test_a_finished_sample_keeps_its_plane_and_returns_zeros(backend):
    kernel = made("v += 1; return v * 2", header="def f(v: Mutable[Vector[N]], done: Terminated):")
    v = np.ones((N, 2))
    assert backend.run(kernel, v, np.array([False, True]))[-1].tolist() == [4, 0]
    assert v[-1].tolist() == [2, 1]


def test_a_kernel_calls_one_that_has_them():
    inner = made("v[k] = x; v += u; return v * 2, w @ v")
    text = HEADER + "\n    a, b = inner(x, k, u[::-1], w, v)\n    return a + v, b"
    a, b = inner(**given() | {"u": given()["u"][::-1]})
    found = hawk.kernel(text.replace("N", str(N)))(**given())
    np.testing.assert_equal(found, (a + given()["v"], b))


def test_a_graph_orders_its_nodes_by_them_and_takes_new_weights(backend):
    fill = made(
        "v = w[0] * x", header="def fill(x: Scalar, w: Param[Matrix[2, N]], v: Mutable[Vector[N]]):"
    )
    total = made("y = v.sum()", header="def total(v: Vector[N], y: Mutable[Scalar]):")
    x, v, y = (backend.array(a) for a in (np.arange(3.0), np.zeros((N, 3)), np.zeros(3)))
    first = backend.deploy(fill).bind(x, np.ones((2, N)), v)
    graph = eagle.Graph().add(first).add(backend.deploy(total).bind(v, y))
    assert len(graph.edges()) == 1
    first.rebind(w=np.full((2, N), 2.0))
    graph.launch()
    assert backend.get(y).tolist() == [0, 2 * N, 4 * N]


@pytest.mark.parametrize(
    "body",
    [
        "for i in range(64):\n    for j in range(64):\n        v[i] += u[j] * v[j]",
        """
        a = np.zeros(70)
        for _ in range(16):
            a[1:] = np.sin(a[:-1] + x)
            a[:9] += a.sum()
        v[0] = a[9]
        """,
    ],
)
def test_a_constant_loop_whose_copies_would_be_much_code_stays_a_loop(body):
    kernel = made(body, 64)
    assert size_of(kernel) < 1500
    with in_memory_from(10_000):
        expected = made(body, 64)(**given(64))
    assert_array_equal(kernel(**given(64)), expected)
