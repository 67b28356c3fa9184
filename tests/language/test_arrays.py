"""An array in a kernel means what it means in NumPy, whatever its size and wherever it is kept."""

import textwrap
from itertools import product

import numpy as np
import pytest

import eagle
import hawk
from hawk.ir import Op, walk

X, K = np.array([0.3, -1.5, 2.0, 0.0, 7.25]), np.array([0, 1, 2, 3, -1])
GLOBAL = np.ones(3)
MIXED = "a = np.ones(2); b = a if x else vec(1, x); "

# Each is the body of f(x, k), with arrays of N items.
BODIES = {
    "slice": "a = np.zeros(N); b = a[1:3]; b[0] = x; return a.sum()",
    "second name": "a = np.zeros(N); b = a; b[k] = x; return a[k], a.sum()",
    "row": "m = np.ones((3, N)); r = m[1]; r[k] = x; return m.sum(0)[k], m[1, k]",
    "reshape": "a = np.zeros(2 * N); a.reshape(2, N)[1, k] = x; return a[N + k % N]",
    "transpose": "m = np.zeros((2, N)); t = m.T; t[k, 1] = x; return m[1, k]",
    "+= of a slice": "a = np.ones(N); b = a[1:3]; b += x; return a.sum()",
    "+= of a second name": "a = np.ones(N); b = a; b *= x; return a.sum()",
    "negative index": "return np.zeros(4)[k], np.arange(N)[k]",
    "copy": "a = np.ones(N); b = a.copy(); c = np.array(a); a[0] = x; return b[0], c[0], a[0]",
    "asarray": "a = np.ones(N); b = np.asarray(a); b[0] = x; return a[0]",
    "flatten": "a = np.ones((2, N)); a.flatten()[0] = 5; a.ravel()[1] = x; return a.sum()",
    "overlap": "a = np.arange(N) * x; a[1:] = a[:-1]; a[:-2] += a[2:]; return a @ np.arange(N)",
    "reverse": "a = np.arange(N) + x; a[:] = a[::-1]; return a[k], np.flip(a)[1]",
    "run-time slice": "a = np.arange(N) + x; a[k:] *= 2; return a[:k].sum(), len(a[k:]), a.sum()",
    "run-time step": "a = np.arange(N) + x; b = a[N - 2 :: 2 * k - 3]; return b.sum(), len(b)",
    "slices combine": "a = np.arange(N) * x; return (a[k:] * a[k:] + 1).sum(), a[:k] @ a[:k]",
    "integers": "a = np.zeros(N, np.int32); a[k] = 7; a += k; return a.sum(), a.max(), a.argmax()",
    "bools": "a = np.zeros(N, bool); a[k] = x > 0; return a.any(), a.all(), a.sum(), a[k]",
    "three axes": "a = np.zeros((2, 3, N)); a[1, :, k] = x; a[..., 1] += 1; return a.sum((0, 2))",
    "keepdims": "a = np.ones((2, N)) * x; a[1, k] = 9; return a.max(1, keepdims=True), a.mean()",
    "broadcast": "a = np.zeros((2, N)); a[:] = np.arange(N); a += [[x], [1]]; return a[:, k]",
    "functions": "a = np.ones(N); a[k] = x; return np.abs(a).min(), np.where(a > 1, a, 2).sum()",
    "norms": "a = np.ones(N); a[k] = x; return np.linalg.norm(a), np.linalg.norm(a, 1)",
    "products": "m = np.ones((N, 3)); m[k] = x; return m.T @ m, (m @ m[0])[k]",
    "roll": "a = np.arange(N) * x; a[0] = 1; return np.roll(a, 2)[k], np.tile(a, 2)[N + 1]",
    "join": "a = np.ones(N); a[k] = x; return np.hstack([a, [2], a])[k], np.stack([a, a], 1)[k]",
    "indices": "a = np.arange(N) * x; a[[0, 1]] = a[[1, 0]]; a[[2, 3]] += 1; return a[:4]",
    "run-time indices": "a = np.arange(N) * x; return a[np.array([k, 1, k - 1])]",
    "mask": "a = np.arange(N) * x; a[a > 1] = -1; return a.sum()",
    "like": "a = np.ones(N) * x; b = np.full_like(a, x); b[0] = 1; return b.sum(), b.shape[0]",
    "builtins": "a = np.ones(N); a[k] = x; return sum(a), max(a), len(a), any(a < 0)",
    "slice of a choice": "p = np.ones((3, N))[[2, 0]][-1, : N - k]; p[0] = x; return p.sum()",
    "row of a choice": "p = np.ones((3, N))[[2, 0]][k % 2][k:]; p[0] = x; return p.sum()",
    "slice of a mask": "a = np.arange(N) * 1.0; p = a[a >= 0][k:]; p += x; return p[0], a[k]",
    "empty mask": "a = np.ones(N) * x; p = a[:0]; a[0] = 1; p[p > 1] -= 1; return a.sum()",
    "empty on a path": "a = np.ones(N); p = a[N:] * a[N:] if x else a[k:]; return p.sum()",
    "helper": """
        def fill(out, first):
            for i in range(len(out)):
                out[i] = first + i
        a = np.empty(N)
        fill(a, x)
        fill(a[2:], 1.0)
        return a.sum()
    """,
    "returned": """
        def made(c):
            a = np.zeros(N)
            if c > 0:
                a[0] = c
                return a
            return a + 1
        a, b = made(x), made(-x)
        a[1] = 5
        return a.sum(), b.sum()
    """,
    "choice": """
        a, b = np.zeros(N), np.ones(N)
        c = a if x > 0 else b
        c[k] = 4
        (a, b)[k % 2][1] += 1
        return a.sum(), b.sum()
    """,
    "swap": """
        u, v = np.zeros(N), np.zeros(N)
        first = u
        u[N // 2] = x
        for _ in range(k + 1):
            v[1:-1] = (u[2:] + u[:-2]) / 2 + u[1:-1]
            u, v = v, u
        return u.sum(), v.sum(), first.sum()
    """,
    "new in each iteration": """
        y = np.ones(N)
        y[0] = x
        start = before = y
        for i in range(k):
            before = y
            y = y * 2 + 1
            y[1] = i
        start[2] = 9
        return y.sum(), before.sum(), start.sum()
    """,
    "new in some iterations": """
        y = np.ones(N)
        tail = y[1:]
        for i in range(k + 2):
            if i % 2 == 0:
                y = y + x
            else:
                tail = y[1:]
            tail[0] += 1
        return y.sum(), tail.sum()
    """,
    "return from a loop": """
        y = np.ones(N)
        y[0] = x
        for i in range(k + 1):
            old = y
            y = y + 1
            if i == 2:
                return old.sum()
        return y.sum()
    """,
    "nested loops": """
        y = np.zeros(N)
        for i in range(k):
            z = y
            for j in range(i + 1):
                y = y + x
                y[j] += 1
            z[0] = 100
        return y.sum()
    """,
    "loop sees writes": """
        a = np.ones(N)
        for i, item in enumerate(a):
            a[(i + 1) % N] = item + x
        for row in a.reshape(-1, 2):
            row[0] = 0
        return a.sum()
    """,
    "never written": """
        y = np.ones(N)
        for _ in range(k):
            y = y * x + 1
        return (y if x > 0 else np.arange(N) / 2)[k]
    """,
    "in a tuple": "s = np.zeros(N), [np.ones(N)]; s[0][k] = x; s[1][0] += s[0]; return s[1][0][k]",
    "used before a call": """
        def bump(a):
            a[0] += 1
            return 1.0
        a = np.ones(4)
        return a * x + bump(a)
    """,
}  # fmt: skip

# As `BODIES`, for what is tried at two sizes only.
CORNERS = {
    "a call changes an operand": """
        def bump(a):
            a[0] += 1
            return 1.0
        a = np.ones(N)
        a += a * x + bump(a)
        return (a * x + bump(a)).sum(), (a + x - bump(a)).sum()
    """,
    "a loop takes another array": """
        a, b = np.zeros(N), np.ones(N)
        c = a
        for i in range(k):
            c[0] += x
            c = b
        return a.sum(), b.sum()
    """,
    "a loop takes a global": """
        c = np.zeros(3)
        c[0] = x
        for i in range(k):
            c = GLOBAL
        return c.sum()
    """,
    "made only in a loop": """
        for i in range(20):
            t = np.zeros(N)
            t[0] = x + i
        return t[0]
    """,
    "two lengths": """
        def some(c):
            if c > 0:
                return np.ones(2)
            return np.full(5, c)
        p, q = np.ones(3) * x, np.zeros(2) if x > 0 else np.ones(N)
        for i in range(k):
            p = np.ones(4)
        return p.sum(), len(p), q.sum(), some(x).sum()
    """,
    "a loop shortens it": """
        v, w = np.ones(21), np.ones(21) * x
        v[1] = x
        for _ in range(20):
            v, w = v[1:] + v[:-1], w[1:] + w[:-1]
        return v, w
    """,
    "nothing of a row": "return np.ones((4, N))[k, :0].sum() + x",
    "like constants": "return np.zeros(N)[k:].sum() + x, np.zeros(N, int)[k:].sum()",
    "a global's pick is a copy": "b = GLOBAL[[0, 1]]; b[0] = x; return b",
    "a write to a pick": "a = np.ones(N) * x; a[[0, k]][:] = 5; a[[0, 1]][0] += 1; return a.sum()",
    "sorted": "a = np.zeros(3); a[0], a[2] = 4, -1; return x * np.array(sorted(a))",
    "*= under a mask": "a = np.arange(N) - x; a[a < 0] *= -3; a[k:][a[k:] > 2] += x; return a[:6]",
    "a mask of rows": "m = np.ones((N, 2)); m[np.arange(N) > k] = x; m[m[:, 0] > 1] -= 2; return m",
    "rows swap": "m = np.arange(4 * N).reshape(4, N) * x; m[[0, k]] = m[[k, 0]]; return m[:, 1]",
    "columns": "m = np.ones((N, 4)); m[:, [1, k]] += x; m[k, [0, 1]] = 2; return m[:4, [k, 0]]",
    "arrays of indices": """
        m, i = np.arange(20 * N).reshape(4, 5, N) * x, np.array([k, 1])
        return m[i, :, i], m[1:, i, i], m[..., i], m[0, :, i], m[i[:, None], i, :2]
    """,
    "its own index": "q = np.arange(N)[::-1].copy(); q[k] = 0; q[q] = np.arange(N); return q[:6]",
    "fill": "m = np.ones((2, N)); m.fill(x); m[k % 2].fill(3); return m[:, 1]",
    "product of bools": "a = np.ones(N, bool); a[k] = False; return a @ a, a[:1] @ a[:1]",
    "no items": "a = np.ones(N) * x; return a[:0] @ a[:0], np.linalg.norm(a[:0])",
    "clip copies": "a = np.ones(N); a[k] = x; np.clip(a, None, None)[0] = 9; return a.sum()",
    "in another order": "a = np.ones((2, N)) * x; a.T.ravel('F')[1] = 5; return a[0, 1]",
    "a number becomes an array": """
        y, both = 0, [0, 0]
        y += np.ones(N)
        both[0] += np.ones(N)
        z = y
        z[0] = both[0][0] = x
        return y.sum(), both[0].sum()
    """,
    "run-time strides": """
        a = np.arange(N) * x
        c = a if x > 0 else a[::-1]
        np.flip(c)[1], c.reshape(2, -1)[1, 0] = 7, 9
        c[[0, 2]] = c[[2, 1]]
        return a @ np.arange(N), np.roll(c, 2)[:3]
    """,
    "+= on another path": """
        a = np.zeros(N)
        old = a
        if x > 1:
            a += x
            return a[0]
        if x > 0:
            a += 1
        else:
            a[0] = old[1] + 2
        return a[0]
    """,
    "zip with sequences": """
        a, total = np.ones(N), 0.0
        a[0] = x
        for u, v, w, i in zip(a, range(N), [2.0] * N, range(5)):
            total += u * v + w * i
        return total
    """,
    "a loop that must unroll": """
        a, items = np.ones(N), []
        a[1] = x
        for item in a:
            items.append(item)
        return items[1], len(items)
    """,
    "stored constants": """
        n = np.zeros(N, int)
        n[0] = 2
        n[1] = n[0] + 1
        first = np.ones(n[1]) * (np.sin, np.cos)[n[0] - 1](x)
        if x > 0:
            n[0] = 5
        for _ in range(k):
            n[1] += 1
        n[2] = 8
        n[k] += 1
        return first, n[:3]
    """,
    "integers meet floats": """
        a, b, c = np.arange(N), np.arange(N), np.ones(N)
        b[k] = 7
        c[k] = x
        for _ in range(k):
            a = a * x
        return a[1] * x, (b if x > 0 else c)[k] * x
    """,
}  # fmt: skip


def source_of(body, size):
    lines = textwrap.indent(textwrap.dedent(body), "    ")
    return f"import numpy as np\nN = {size}\ndef f(x: Scalar, k: Index):\n{lines}"


def in_numpy(text, *args):
    names = {"Scalar": float, "Index": int, "GLOBAL": GLOBAL}
    exec(text, names)
    return names["f"](*args)


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


@pytest.mark.parametrize(
    ("name", "size"), [*product(BODIES, [6, 40, 150]), *product(CORNERS, [6, 70])]
)
def test_it_means_what_numpy_does(name, size):
    text = source_of((BODIES | CORNERS)[name], size)
    found = as_tuple(eagle.deploy(hawk.kernel(text), ("numpy",)).run(X, K))
    for i, sample in enumerate(zip(X.tolist(), K.tolist(), strict=True)):
        for ours, theirs in zip(found, as_tuple(in_numpy(text, *sample)), strict=True):
            assert ours.dtype.kind == np.asarray(theirs).dtype.kind
            np.testing.assert_allclose(ours[..., i], theirs, rtol=1e-13, atol=1e-13)


@pytest.mark.parametrize("name", [*BODIES][::3])
def test_every_backend_gives_the_interpreters_bits(backend, name):
    kernel = hawk.kernel(source_of(BODIES[name], 70))
    for x in X, X.astype(np.float32):
        wanted = as_tuple(eagle.deploy(kernel, ("numpy",)).run(x, K))
        for ours, theirs in zip(as_tuple(backend.run(kernel, x, K)), wanted, strict=True):
            assert ours.tobytes() == theirs.tobytes()


@pytest.mark.parametrize("dtype", [pytest.param(np.float64, marks=pytest.mark.slow), np.float32])
@pytest.mark.parametrize(
    "result",
    ["a.sum()", "a @ (a * a + x)"]
    + [
        pytest.param(text, marks=pytest.mark.slow)
        for text in ("a.mean()", "a.prod()", "np.linalg.norm(a)", "a.argmin()")
    ],
)
def test_storage_changes_no_bit(result, dtype):
    def kernel_on(items):
        body = f"b = np.zeros(N); b[:60] = np.sin(np.arange(60) * x) + 1.1; a = b[{items}]"
        return hawk.kernel(source_of(f"{body}; return {result}", 60))

    written_out, looped = kernel_on(":60"), kernel_on(": 60 + k * k")
    assert not uses_scratch(written_out) and uses_scratch(looped)
    x = X.astype(dtype)
    assert written_out(x, K).tobytes() == looped(x, K).tobytes()


def uses_scratch(kernel):
    return any(isinstance(op, Op) and "scratch" in op.name for op in walk(kernel.program.body))


@pytest.mark.parametrize("name", ["slice", "overlap", "helper", "returned", "swap", "indices"])
def test_a_small_array_with_constant_indices_stays_in_registers(name):
    assert not uses_scratch(hawk.kernel(source_of(BODIES[name], 6)))


def test_a_loop_over_slices_of_a_vector_unrolls_and_needs_no_memory():
    body = "v, total = vec(np.arange(40) * x), 0.0\nfor i in range(20): total += v[i : i + 2].sum()"
    kernel = hawk.kernel(source_of(f"{body}\nreturn total", 0))
    assert not uses_scratch(kernel)
    np.testing.assert_allclose(kernel(X, K), 400 * X)


@pytest.mark.parametrize("name", ["overlap", "products", "swap", "never written", "norms"])
def test_the_code_does_not_grow_with_an_array(name):
    few, many = (
        [*walk(hawk.kernel(source_of(BODIES[name], n)).program.body)] for n in (100, 10**4)
    )
    assert len(few) == len(many)


@pytest.mark.parametrize("size", [6, 70])
@pytest.mark.parametrize(
    "name", ["run-time slice", "products", "swap", "new in some iterations", "nested loops"]
)
def test_derivatives_pass_through_arrays(name, size):
    body = f"def g(x):\n{textwrap.indent(textwrap.dedent(BODIES[name]), '    ')}\n"
    body += "r = g(x)\nreturn np.sum(np.sin(r[0] / N)) if type_is_tuple else np.sin(r / N)"
    is_tuple = isinstance(in_numpy(source_of(BODIES[name], size), 0.5, 1), tuple)
    text = source_of(body.replace("type_is_tuple", str(is_tuple)), size)
    kernel, h = hawk.kernel(text), 1e-6
    slopes = (kernel(X + h, K) - kernel(X - h, K)) / (2 * h)
    np.testing.assert_allclose(hawk.diff.jvp(kernel)(X, K, 1.0), slopes, rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(hawk.diff.vjp(kernel)(X, K, 1.0), slopes, rtol=1e-5, atol=1e-6)


def test_an_equation_fills_its_slope_through_slices():
    def spring(t, y):
        dy = np.zeros(2)
        position, velocity = dy[:1], dy[1:]
        position[0], velocity[0] = y[1], -y[0]
        return dy

    solution = eagle.ode.solve(spring, (0, 1), [1.0, 0.0], rtol=1e-10, atol=1e-12)
    np.testing.assert_allclose(solution.y_final[:, 0], [np.cos(1), -np.sin(1)], rtol=1e-8)


def american_put(spot: hawk.Scalar):
    levels, strike, up, p = 200, 100.0, 1.0142, 0.505
    v = np.empty(levels + 1)
    for j in range(levels + 1):
        v[j] = max(strike - spot * up ** (2.0 * j - levels), 0.0)
    for i in range(levels - 1, -1, -1):
        s = spot * up ** (-1.0 * i)
        for j in range(i + 1):
            v[j] = max(0.99975 * (p * v[j + 1] + (1 - p) * v[j]), strike - s)
            s *= up * up
    return v[0]


def sorted_sines(x: hawk.Scalar):
    a = np.sin(np.arange(200) * x)
    for i in range(1, len(a)):
        item, j = a[i], i
        while j > 0 and a[j - 1] > item:
            a[j] = a[j - 1]
            j -= 1
        a[j] = item
    return a @ np.arange(200)


@pytest.mark.parametrize("function", [american_put, sorted_sines])
def test_a_routine_with_a_work_array_gives_pythons_answer(function):
    x = [90.0, 100.0, 117.5]
    np.testing.assert_allclose(hawk.kernel(function)(x), [*map(function, x)], rtol=1e-11)


def test_a_kernel_keeps_its_arrays_apart_from_those_of_one_that_it_calls():
    inner = hawk.kernel(source_of("a = np.zeros(N); a[k] = x; return a.sum()", 100))
    outer = hawk.kernel(source_of("a = np.ones(N); a[k] = 2; return inner(x, k) + a.sum()", 100))
    assert np.array_equal(outer(X, K), X + 101) and inner


def test_an_empty_array_shows_no_other_samples_items():
    kernel = hawk.kernel(source_of("a = np.empty(N); s = a.sum(); a[k] = x; return s + a[5]", 100))
    assert not kernel(np.resize(X, 999), np.resize(K, 999)).any()


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("a = np.zeros(N)\na[0] = x\nreturn a[k + N - 3]", "in sample 3 .* out of range for 100"),
        ("a = np.zeros(N)\na[0] = x\nreturn a[:k][1]", "in sample 0 .* out of range for its"),
        ("a = np.zeros(N)\na[0] = x\nreturn sum(a[:k] + a[:2])", "sample 0 .* do not combine"),
        ("a = np.zeros(N)\na[0] = x\na[a[:k] > 0] = 1\nreturn a[0]", "sample 0 .* wrong length"),
        ("a = np.zeros(N)\na[0] = x\nreturn a[:k].max()", "in sample 0 .* not empty"),
        ("a = np.zeros(N)\na[0] = x\nreturn a[:: k - 1].sum()", "in sample 1 .* step"),
    ],
)
def test_a_fault_names_the_line_and_the_sample(body, words):
    with pytest.raises(hawk.Fault, match=f":6: .*{words}"):
        hawk.kernel(source_of(body, 100))(X, K)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("v = vec(x, x); w = v[:1]; w[0] = 1; return v", "changes nothing that is read"),
        ("v = vec(x, x); w = v; w += 1; return v", r"items of 'v' itself.*\.copy\(\)"),
        ("m = mat([x, x], [x, x]); r = m[0]; r[1] = 0; return m", "nothing that is read"),
        ("a = np.ones(N); old = a; a += x; return a - old", r"old = a\.copy\(\)"),
        ("a = np.eye(N); a[0], a[1] = a[1], a[0]; return a[0, k]", r"\.copy\(\) of each row"),
        ("a = np.ones(2); b = a if x else vec(1, x); b[0] = 3; return a, b", "both paths"),
        ("a = np.ones(2); b = a if x else vec(1, x); a[0] = 3; return b", "both paths"),
        ("v = vec(x, x); w = np.asarray(v); w[0] = 1; return v", "items of 'v' itself"),
        ("v = vec(x, x); w = np.ravel(v); w[0] = 1; return v", "items of 'v' itself"),
        ("v = vec(x, x); w: object = v[:1]; w[0] = 1; return v", "items of 'v' itself"),
        ("v = vec(x, x); w = v if x else v[::-1]; w[0] = 1; return v", "items of 'v' itself"),
        ("a = np.ones(2); b = (vec(1, x), a)[k]; b[0] = 3; return a", "both paths"),
        (MIXED + "g = lambda: b[0]; a[0] = 3; return g()", "both paths"),
        (MIXED + "both = [b]; both[0][0] = 3; return a", "both paths"),
        (MIXED + "both = [b]; both[0] += 1; return a", "both paths"),
        (MIXED + "c = a\nfor i in range(k): x2 = b[0]; c[:].fill(i)\nreturn a", "both paths"),
        ("a = GLOBAL; a[0] = x; return a", "read-only"),
        ("a = GLOBAL if x else np.ones(3); a += 1; return a", "read-only"),
        ("a = np.ones(3); np.broadcast_to(a, (2, 3))[0, 0] = x; return a", "read-only"),
        ("a = np.ones(N, int); a[a > k] *= x; return a[0]", "cut a float short"),
        ("a = np.ones(N); a[a > k] += a; return a[0]", "one number"),
        ("a = np.ones(N); a[a[1:] > k] = 0; return a[0]", "a mask needs the first axes"),
        ("a = np.zeros(N, int); a[k] = x; return a[0]", "cut a float short"),
        ("a = np.zeros(N); a[0] = x; a += np.ones(7); return a[0]", "do not combine"),
        ("a = np.zeros(N); a[0] = x; return a[:k]", "known only at run time"),
        ("a = np.zeros(k); a[0] = x; return a[0]", "same for all samples"),
        ("a = np.zeros(10**9); a[k] = x; return a[0]", "more than a sample may hold"),
        ("a = np.ones(N, int); b = a if x else a * x; a[k] = 2; return b[0]", "another type"),
        ("a = np.ones(N, int); b = a if x else a * x; b[k] = 2; return a, b", "another type"),
        (MIXED + "\ndef bump(): a[0] += 1; return x\nreturn b, bump()", "both paths"),
        ("a = np.zeros(N); c = a[0, ...]; a[0] = x; return c", "take it without the"),
        ("a = np.zeros(2); c = a[..., k]; c += x; return a", "take it without the"),
        ("a = np.full(N, 255, np.uint8); a += 1; return a[k]", "has no uint8"),
        ("a = np.arange(N, dtype=np.int8); return (a * a)[k]", "has no int8"),
        ("a = np.eye(N) * x; return (a.T + 1).ravel('K')[k]", "the order 'C' or 'F'"),
        ("a = np.eye(2) * x; return a.T.reshape(-1, order='A')", "the order 'C' or 'F'"),
    ],
)
def test_what_could_mean_two_things_is_refused(body, words):
    with pytest.raises(hawk.HawkError, match=words):
        hawk.kernel(source_of(body, 100))


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("v = vec(x, x); old = v; v += 1; return v[0] - old[0]", 1),
        ("v = vec(x, x); w = v; w[0] = x + 2; return w[0] - v[0]", 2),
        ("v = vec(x, x); w = v + np.zeros(2); u = w; u[0] = x + 2; return u[0] - w[0]", 2),
        ("v = vec(x, x).copy(); w = v; w[0] = 4; return v[0]", 4),
        ("a = np.zeros(2)\nfor _ in range(k + 9):\n a = a + vec(x, 1)\na[0] = 5\nreturn a[0]", 5),
        ("a = np.eye(3); a[0], a[1] = a[1].copy(), a[0].copy(); return a[1, 0]", 1),
        ("a = np.eye(4); a[0], a[1] = a[2], a[3]; return a[1, 3]", 1),
        ("a = np.ones(3); old = a.copy(); a += 3; return a[0] - old[0]", 3),
        ("a = np.ones(2); c = a[..., 0]; c = c + 1; a[0] = x; return c", 2),
        ("v = vec(x, 1); c = v[..., 1]; c += 2; v[1] = 0; return c", 3),
        ("v = vec(1, 2, 3); return v[: k % 1 + 2].sum()", 3),
    ],
)
def test_a_vector_stays_a_value_and_each_remedy_works(body, wanted):
    np.testing.assert_allclose(hawk.kernel(source_of(body, 3))(X, K), wanted)


@pytest.mark.parametrize("call", ["np.linalg.eigh(m)", "np.linalg.qr(m)", "np.linalg.lstsq(m, m)"])
def test_an_array_in_the_tuple_that_a_function_gives_can_be_written(call):
    kernel = hawk.kernel(f"""
        def first(x: Scalar):
            m = np.array([[x, 1], [1, 3.0]])
            a, b, *_ = {call}
            same = a
            a[0] = 7
            return same.ravel()[0]
    """)
    assert kernel([2.0]) == 7
