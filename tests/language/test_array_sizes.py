"""An array's size may follow a param or a table's length, and a table may be taken as an array."""

import math
import pickle
import textwrap

import numpy as np
import pytest
from numpy.testing import assert_allclose

import eagle
import hawk
import hawk.artifact
import hawk.running

HEADER = "def f(x: Scalar, k: Index, n: Param[Index], "
HEADER += "t: Table[Scalar], g: Table[Scalar, 2], s: Series[Scalar]):"
X, K = np.array([0.3, -1.5, 2.0]), np.array([0, 2, 1])

# Each is a body for that header. `t` and `s` have `n` items, and `g` has 3 rows of those.
BODIES = {
    "param": "a = np.zeros(n); a[k] = x; a[-1] += 1; return a.sum(), len(a)",
    "formula": "a = np.ones(2 * n + 1) * x; b = np.full(n // 2, x); return a.sum() + b.sum()",
    "length": "a = np.empty(len(t)); a[:] = x; b = np.ones(s.shape); return a @ b",
    "rounded": "return np.ones(int(n / 0.7) + math.ceil(math.log2(n))).sum() * x",
    "matrix": "m = np.ones((n, n + 1)); m[k] = x; m[:, k] += 2; return (m @ m.T)[k].sum(), m.size",
    "types": """
        a = np.zeros(n, int)
        b = np.ones(n, bool)
        a[k] = 4
        b[k] = False
        return (a + b).sum()
    """,
    "like": "a = np.zeros_like(t); a[k] = x; return (a + np.full_like(s, x)).sum()",
    "ranges": "return np.arange(n) @ np.linspace(x, 1, n), np.arange(0.5, n, 0.7).sum()",
    "eye": "return (np.eye(n) @ t + np.eye(n, k=1) @ s) @ t, np.identity(n)[k, k] * x",
    "reshape": """
        a = np.arange(2 * n) * x
        a.reshape(2, -1)[1, k] = 9
        return a.reshape(n, 2).ravel() @ a
    """,
    "axes": "m = g * x; return np.flip(m, 1)[1] @ t, np.moveaxis(m, 0, 1)[k, 2], m.T.flatten()[4]",
    "diagonals": "m = np.outer(t, s); return np.trace(m), np.diag(m) @ t, (np.diag(s) @ t).sum()",
    "triangles": "m = np.outer(t, s); return np.tril(m).sum(), np.triu(m, 1).sum()",
    "joins": """
        a = np.concatenate((t, [x], s))
        return a[n + k], np.append(t, x)[-1], np.vstack((g, s))[3, k]
    """,
    "stacks": """
        return np.array([t, s])[1, k], np.stack((t, s), 1)[k, 1], np.column_stack((t, s)).sum()
    """,
    "shifts": "return np.roll(t, k) @ s, np.tile(s, 2)[n + k], np.repeat(s, 2)[2 * k + 1]",
    "summaries": """
        return np.std(s), np.cumsum(s * x)[-2], np.diff(t) @ s[1:], np.median(s), np.argmax(s)
    """,
    "sorted": "return np.sort(s)[k], np.argsort(t)[k], t[np.argsort(s)][k]",
    "arithmetic": """
        return (t * x + s).sum(), np.exp(-t).max(), (g > x).sum(), np.linalg.norm(t - s)
    """,
    "products": "return t @ s, (g @ s)[k], (g.T @ g[:, k]) @ t, np.dot(t, t)",
    "slices": """
        return t[1:].sum(), g[:, k].max(), g[1:, ::-2].sum(), s[k : k + 2] @ t[:2], g.sum(1)[k]
    """,
    "copy": "a = t.copy(); a[k] = x; b = s.copy(); b.sort(); return a @ b, t[k]",
    "solve": """
        m = np.outer(s, s) + np.eye(n)
        return np.linalg.solve(m, t) @ t, np.linalg.slogdet(m)[1]
    """,
    "cholesky": """
        m = np.outer(s, s) + np.eye(n)
        return np.linalg.cholesky(m)[-1, k], np.linalg.inv(m)[0, k]
    """,
    "growing": """
        total = 0.0
        for i in range(1, n):
            a = np.full(i + 1, x)
            total += a @ t[: i + 1]
        return total
    """,
    "handed on": """
        u, v = s * x, np.zeros(n)
        for _ in range(k + 1):
            v[1:-1] = u[2:] - 2 * u[1:-1] + u[:-2]
            u, v = v, u + 1
        return u @ t
    """,
    "shifted in": """
        a = s * 1
        for i in range(k + 1):
            a = np.concatenate((a[1:], [x + i]))
            a = np.concatenate((a[-2:], a[:-2]))
        return a @ t
    """,
    "shrinking": """
        a = s * x
        for _ in range(k):
            a = a[1:] + a[:-1]
        return a.sum(), len(a)
    """,
    "of a made length": """
        a = np.linspace(0, x, n)
        m = np.eye(len(a)) * 3 + np.diag(np.arange(n))
        return np.linalg.solve(m, a) @ t, np.linalg.det(m[1:, 1:]), np.ones(len(a) - 1).sum()
    """,
    "line fit": "return np.linalg.lstsq(np.column_stack([np.ones(len(t)), t]), s)[0][1], x",
    "chosen": "return np.ones(10 // n if n else 3).sum(), np.ones(2**n if n < 9 else 3).sum() * x",
    "triangle": """
        total = 0.0
        for i in range(n):
            for j in range(i, n):
                total += np.full(j, x).sum()
        return total
    """,
    "tree": """
        values = np.empty(n + 1)
        for j in range(n + 1):
            values[j] = max(x * j - 1, 0.0)
        for level in range(n, 0, -1):
            for j in range(level):
                values[j] = 0.5 * (values[j] + values[j + 1]) * (1 + 0.01 * values[j] ** 0)
        return values[0]
    """,
}


def text_of(body, header=HEADER):
    return f"{header}\n{textwrap.indent(textwrap.dedent(body).strip(), '    ')}"


def made(body):
    return hawk.kernel(text_of(body))


def given(n):
    rng = np.random.default_rng(n)
    t, g, s = rng.normal(size=n), rng.normal(size=(3, n)), rng.normal(size=(n, len(X)))
    return {"x": X, "k": K, "n": n, "t": t, "g": g, "s": s}


def in_python(body, x, k, n, t, g, s):
    scope = {**vars(hawk), "np": np, "math": math}
    exec(text_of(body), scope)
    return np.array([scope["f"](x[i], k[i], n, t, g, s[:, i]) for i in range(len(x))]).T


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name in ("line fit", "of a made length")))
        for name in BODIES
    ],
)
def test_it_gives_what_numpy_gives(name, backend):
    plan = backend.deploy(made(BODIES[name]))
    for n in (4, 7) if backend.target != "host" else (4, 16, 37):
        found = np.array(plan.run(**given(n)), float)
        assert_allclose(found, in_python(BODIES[name], **given(n)), rtol=1e-10, atol=1e-12)


def test_a_size_that_differs_between_samples_is_refused():
    for size in ("k", "n + k", "int(x)", "int(t[0])", "sample_index()"):
        with pytest.raises(hawk.HawkError, match=r"same for all samples.*np.zeros\(100\)\[:n\]"):
            hawk.kernel(text_of(f"return np.zeros({size}).sum()"))


def test_an_array_that_grows_without_end_is_refused():
    body = "a = np.zeros(1)\nfor _ in range(k): a = np.append(a, x)\nreturn a.sum()"
    with pytest.raises(hawk.HawkError, match="grows in each iteration"):
        made(body)


def test_an_array_of_such_a_size_is_not_returned():
    with pytest.raises(hawk.HawkError, match=r":2: .*only at run time.*out\[:\] = a"):
        hawk.kernel(text_of("return np.zeros(n)"))


def counting():
    return hawk.kernel(
        "def count(x: Scalar, n: Param[Index]):\n    return (np.arange(n) * x).sum()"
    )


def test_too_large_a_size_is_refused_at_its_line_and_a_negative_one_is_a_fault():
    with pytest.raises(hawk.HawkError, match=r":2: with this 'n'.*the limit is 16,777,216"):
        counting()([1.0], 10**12)
    with pytest.raises(ValueError, match="negative length"):
        hawk.kernel(text_of("return np.zeros(n).sum()"))(**given(3) | {"n": -1})


def test_the_least_sizes_give_what_numpy_gives_and_no_negative_count_passes():
    body = "return np.linalg.det(np.full((n, n), x)), np.diff(t[:n]).sum()"
    assert_allclose(made(body)(**given(3) | {"n": 1}), [X, [0, 0, 0]])
    guarded = made("return np.ones(2**n).sum() if n > 0 else x")
    assert guarded(**given(3) | {"n": -2}).tolist() == X.tolist()
    for body in ("return np.tile(t, n).sum()", "return np.repeat(t, n).sum()"):
        with pytest.raises(ValueError, match="cannot be negative"):
            made(body)(**given(3) | {"n": -2})


def test_each_call_has_its_own_size_and_sizes_share_few_compiles():
    kernel = counting()
    for n in (*range(40), 1000, 3, 3, 3, 70):
        assert kernel([1.0, 2.0], n).tolist() == [n * (n - 1) // 2, n * (n - 1)]
    made = hawk.running.Deployment.of(kernel)._made.values()
    assert sum(isinstance(one, hawk.running.Compiled) for one in made) == 5


def test_a_bound_kernel_grows_with_its_param_but_not_in_a_graph(backend):
    bound = backend.deploy(counting()).bind(backend.array([1.0]), 4)
    assert backend.get(bound.rebind(n=100).launch()).tolist() == [4950]
    graph = eagle.Graph().add(bound)
    with pytest.raises(hawk.HawkError, match="outgrow the room"):
        bound.rebind(n=1000)
    bound.rebind(n=5)
    graph.launch()
    assert backend.get(bound.launch()).tolist() == [10]


def test_a_kernel_that_calls_one_gives_it_its_sizes():
    inner = counting()
    outer = hawk.kernel(text_of("return inner(x, 2 * n), inner(x, 50), inner(x, len(t))"))
    assert_allclose(outer(**given(20)), np.outer([780, 1225, 190], X))
    with pytest.raises(hawk.HawkError, match="same for all samples"):
        hawk.kernel(text_of("return inner(x, k)"))


def test_such_a_kernel_pickles_and_loads_from_an_artifact(tmp_path):
    kernel = hawk.kernel(text_of(BODIES["growing"]))
    hawk.artifact.build([kernel], tmp_path)
    for copy in (pickle.loads(pickle.dumps(kernel)), hawk.load(tmp_path, "f")):
        assert copy(**given(30)).tolist() == kernel(**given(30)).tolist()


def test_slices_of_tables_and_series_are_written(backend):
    kernel = hawk.kernel("""
def f(x: Scalar, out: Mutable[Series[Scalar]], h: Mutable[Table[Scalar, 2]], p: Table[Vector[3]]):
    out[:] = np.arange(len(out)) * x
    out[1:] += out[:-1]
    h[1] += out[:3]
    h[0, 1:] -= (p[1:] * x).sum(0)[:2]
""")
    out, total, p = np.zeros((5, 3)), np.zeros((2, 3)), np.arange(12.0).reshape(4, 3)
    backend.run(kernel, [1.0, 2.0, 3.0], out, total, p)
    assert out[:, 1].tolist() == [0, 2, 6, 10, 14]
    assert total.tolist() == [[0, -108, -126], [0, 6, 18]]


def test_a_read_only_table_stays_so():
    for body in ("t[1:] = 0", "a = t[1:]; a[0] = 1", "g[0] += 1", "s.sort()", "np.array(t)[0] = 1"):
        with pytest.raises(hawk.HawkError, match=r"read-only.*copy\(\)"):
            made(body)
