"""What a NumPy user types in a kernel gives NumPy's answer, or is refused with a remedy."""

import numpy as np
import pytest

import hawk
from hawk.running.deployment import Deployment
from hawk.running.options import Settings

HEAD = "def f(x: Scalar, i: Int32, u: Vector[1], v: Vector[3], m: Matrix[2, 3], {}):\n"
TABLES = "t: Table[Scalar], g: Table[Scalar, 2], w: Table[Vector[2]], k: Table[Index]"
TABLES += ", j: Table[Int32]"
RANDOM = np.random.default_rng(5)
PLANES = {
    "x": np.array([0.5, -1.25, 0.0, np.nan, np.inf]),
    "i": np.array([3, -2, 0, 2**31 - 1, 7], np.int32),
    "u": np.array([[0.5, -1.5, 0.0, np.nan, 2.0]]),
    "v": RANDOM.normal(size=(3, 5)).round(1),
    "m": RANDOM.normal(size=(2, 3, 5)),
}
SHARED = {
    "t": np.array([1.5, -2.0, 4.0]),
    "g": np.array([[1.0, np.nan, 0.0], [3.0, 4.0, 5.0]]),
    "w": RANDOM.normal(size=(4, 2)),
    "k": np.array([2**62, 2**62, -3]),
    "j": np.array([2**31 - 1, 2**31 - 1, 1], np.int32),
}
STEPS = np.arange(20) ** 2


def kernel_of(expression):
    return hawk.kernel(f"{HEAD.format(TABLES)}    return {expression}")


def interpreted(kernel, **arguments):
    deployment = Deployment(kernel, Settings(("numpy",)))
    return deployment.call(*deployment.match((), arguments))


@pytest.mark.parametrize(
    "expressions",
    [
        "np.diff(v), np.diff(v, 2), np.diff(m), np.diff(m, axis=0), np.diff(v, 0), np.diff([i, 1])",
        "np.diff(STEPS * v[0], 1), np.diff(STEPS + i // 8, 17), np.cumsum(STEPS * v[0])",
        "np.cumsum(v), v.cumprod(), m.cumsum(), np.cumsum(m, 1), m.cumprod(0), np.cumsum(v > 0)",
        "np.var(v), v.std(), m.std(axis=0), np.var(m, -1, ddof=1), np.std([i, i, 0])",
        "np.average(v), np.average(m, 1, m * m), np.average([i, i], weights=[2, 3])",
        "np.mean([i, i]), np.ptp(v), np.ptp(m, 0), np.count_nonzero(v > 0), np.count_nonzero(u)",
        "np.polyval([1, -2, 3], v), np.polyval(v, x), np.polyval(t, x), np.polyval(STEPS, v[0])",
        "np.isclose(x, [0.5, 1e-9, np.inf]), np.isclose(x, x, equal_nan=True), np.allclose(u, x)",
        "np.append(v, x), np.append(x, m), np.append(m, [v], axis=0), np.append([], x)",
        "np.r_[x, v, 1], np.r_[v], np.r_[m, m], np.r_[i, i], np.r_[1, [x, 2]], np.r_[0:3]",
        "np.full_like(v, x), np.full_like(m, v), np.full_like(x, 2), np.full_like([i, i], 2)",
        "np.delete(v, 1), np.delete(m, [0, 2], 1), np.expand_dims(v, 1), np.moveaxis(m, 0, 1)",
        "t.sum(), np.prod(t), t.mean(), t.min(), np.max(t), t.any(), t.all(), t.size, np.ptp(t)",
        "g[1].sum(), g.max(), g.min(), g.all(), g.size, w.sum(), w.mean(), w.max(), k.mean()",
        "w.sum(0), w.mean(axis=0), np.min(w, 0), w.any(0), k.max(), k.sum(), w.size",
        "i.item() * 4, np.r_[i].item() + 1, np.r_[i, i].tolist()[0] * 4, (x > 0).item()",
        "np.polyval([1, 0, 2], i), np.polyval(m, x), np.append([], i) * 4, np.var(m, (0, 1))",
        "np.sum([i, i]), np.prod([i, i]), np.cumsum([i, i]), np.cumprod([i, i]), sum([i, i])",
        "j.sum(), j.sum(0), np.prod(j), j.mean(0), j.max(0), j.any(0), sum(j)",
        "1.0 if u > 0 else 2.0, not u, u.item(), x.item(), bool(u == u and x < 1)",
    ],
)
def test_it_gives_numpys_answer(expressions):
    found = interpreted(kernel_of(expressions), **PLANES, **SHARED)
    for sample in range(5):
        names = {name: plane[..., sample][()] for name, plane in PLANES.items()}
        with np.errstate(all="ignore"):
            expected = eval(expressions, globals(), names | SHARED)
        for place, (ours, numpys) in enumerate(zip(found, expected, strict=True)):
            ours, numpys = ours[..., sample], np.asarray(numpys)
            assert (ours.shape, ours.dtype.kind) == (numpys.shape, numpys.dtype.kind), place
            np.testing.assert_allclose(ours * 1.0, numpys * 1.0, 1e-13, err_msg=str(place))


def test_an_array_of_one_meets_a_number():
    kernel = kernel_of("-u if u > 0 else 0, max(u, 0), min(1, u, x)")
    chosen, greater, lesser = interpreted(kernel, **PLANES, **SHARED)
    np.testing.assert_array_equal(chosen, [[-0.5, 0, 0, 0, -2]])
    np.testing.assert_array_equal(greater, [[0.5, 0, 0, np.nan, 2]])
    np.testing.assert_array_equal(lesser, [[0.5, -1.5, 0, 1, 1]])


@pytest.mark.parametrize("expression", ["t.max()", "np.ptp(t)"])
def test_an_empty_table_has_no_extreme(expression):
    with pytest.raises(hawk.Fault, match="not empty"):
        interpreted(kernel_of(expression), **PLANES, **SHARED | {"t": np.zeros(0)})


@pytest.mark.parametrize(
    ("expression", "remedy"),
    [
        ("v[v > 0]", "np.where"),
        ("x ^ 2", r"write \*\*"),
        ("np.max(x, 0)", "np.maximum"),
        ("float(u)", r"v\[0\]"),
        ("1 if v > 0 else 0", "any"),
        ("v if x > 0 else 0", "make the two alike"),
        ("t * 2", "Series"),
        ("g.sum(0)", "Series"),
        ("[2 * x for x in t]", "for statement"),
        ("np.average(m, 1, v)", "np.broadcast_to"),
        ("np.diff(v > 0)", "!="),
        ("np.diff(v, 3)", "below the length"),
        ("np.full_like([i, i], x)", "vec"),
        ("np.r_[x, 0:3]", "np.arange"),
        ("np.zeros(i)", "greatest size"),
        ("np.exp(v, out=v)", "by position"),
        ("np.sum(v, dtype=float)", "it takes a, axis, keepdims"),
        ("np.digitize(x, v)", "np.searchsorted"),
        ("v.fill(0)", r"v\[:\] = x"),
        ("x + None", "return one"),
        ("hawk.exp(x)", "write hawk.math.exp"),
        ("hawk.math.sum(v)", "try sum"),
        ("rng.normal()", r"rng\(seed\).normal"),
        ("rng(1).randn()", "use normal"),
        ("rng(1).randint(3)", "use integers"),
    ],
)
def test_a_refusal_has_its_remedy(expression, remedy):
    with pytest.raises(hawk.HawkError, match=f"; [^\n]*{remedy}|needs[^\n]*{remedy}"):
        kernel_of(expression)


def test_a_function_that_was_not_imported():
    with pytest.raises(hawk.HawkError, match=r"from hawk\.math import exp"):

        @hawk.kernel
        def f(x: hawk.Scalar):
            return exp(x)  # noqa: F821
