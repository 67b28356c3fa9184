"""Derivatives by large vectors, by arrays whose size follows an argument, and by shared weights."""

import tracemalloc

import numpy as np
import pytest
from gradients.derivative_checks import Launcher
from language import test_array_sizes as sizes
from language import test_large_values as values
from language.storage import in_memory_from
from numpy.testing import assert_allclose

import eagle
import hawk
import hawk.running
from eagle.diff import reverse
from eagle.plans import reversing
from eagle.simulation import calls
from hawk.autodiff import batching
from hawk.diff import jvp, vjp
from hawk.ir import ops_named

QUICK = "arithmetic", "item", "products", "loop"
QUICK += "matrix", "products", "slices", "growing", "tree"


def cases(bodies, but):
    slow = {name: () if name in QUICK else pytest.mark.slow for name in bodies if name not in but}
    return [pytest.param(name, marks=marks) for name, marks in slow.items()]


@pytest.mark.parametrize("name", cases(values.BODIES, but=["walrus"]))
def test_both_modes_pass_through_large_values(name):
    Launcher(values.made(values.BODIES[name]), values.given(), "host").check(has_jumps=True)


@pytest.mark.parametrize("name", cases(sizes.BODIES, but=["types"]))
def test_both_modes_pass_through_arrays_of_any_size(name):
    kernel = sizes.made(sizes.BODIES[name])
    Launcher(kernel, sizes.given(19), "host").check(has_jumps=True)


@pytest.mark.slow
def test_so_do_second_derivatives():
    Launcher(values.made("v[k] *= x; v = np.tanh(w @ v) @ w * u"), values.given(), "host").check(2)


@pytest.mark.parametrize(
    ("body", "is_input"),
    [
        ("v = u * x", False),
        ("for i in range(N): v[i] = u[i]", False),
        ("v[0] = x\nfor i in range(1, N): v[i] = v[i - 1] * u[i]", False),
        ("if x > 0: v = u\nelse: v[:] = 1", False),
        ("for i in range(N - 1): v[i] = u[i]", True),
        ("for i in range(N): v[i] = v[N - 1 - i]", True),
        ("if x > 0: v = u", True),
    ],
)
def test_a_mutable_that_is_only_overwritten_is_no_input_at_any_size(body, is_input):
    for size in (6, 100):
        names = hawk.running.Signature.of(vjp(values.made(body, size))).positional
        assert ("v" in names) is is_input


STEP = """
def step(w: {}, b: {}, life: Index, v: Mutable[Vector[9]], done: Terminated):
    v = np.tanh(w @ v + b)
    done = step_index() >= life
"""
DECLARATIONS = {
    "param": ("Param[Matrix[9, 9]]", "Param[Vector[9]]"),
    "spread": ("Matrix[9, 9]", "Vector[9]"),
    "table": ("Table[Scalar, 2]", "Table[Scalar]"),
}


def arguments(samples):
    rng = np.random.default_rng(3)
    w, b, v = rng.normal(size=(9, 9)) / 3, rng.normal(size=9), rng.normal(size=(9, samples))
    return {"w": w, "b": b, "v": v, "life": rng.integers(0, 4, samples)}


def gradients(simulate, kind, samples):
    kernel, given = hawk.kernel(STEP.format(*DECLARATIONS[kind])), arguments(samples)
    record = simulate(kernel, **given, max_steps=3, record=True).record
    return dict(reverse(record, {"v": given["v"]}))


@pytest.mark.parametrize("kind", DECLARATIONS)
def test_their_gradient_is_the_samples_sum_with_the_same_bits_everywhere(
    kind, backend, monkeypatch
):
    monkeypatch.setattr(reversing, "_SUMS", 1)
    monkeypatch.setattr(reversing, "_FEWEST_WORKERS", 4)
    found = gradients(backend.simulate, kind, 11)
    monkeypatch.setenv("HAWK_HOST_VECTORS", "2x1")
    np.testing.assert_equal(found, gradients(eagle.simulate, kind, 11))
    with in_memory_from(10_000):
        expected = gradients(eagle.simulate, "param", 11)
    for name in "wbv":
        assert_allclose(found[name], expected[name], rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize("kind", DECLARATIONS)
def test_it_takes_no_atomic_and_no_copy_for_each_sample(kind, monkeypatch):
    programs, compiled = [], hawk.running.Deployment.compiled

    def noting(self, program, checked):
        programs.append(program)
        return compiled(self, program, checked)

    monkeypatch.setattr(hawk.running.Deployment, "compiled", noting)
    declared = DECLARATIONS[kind][0].replace("9", "100")
    header = f"def f(w: {declared}, x: Scalar, y: Mutable[Scalar]):"
    layer = hawk.kernel(f"{header} y = (w @ np.full(100, x))[3]")
    w, x = np.ones((100, 100)), np.linspace(0, 1, 20_000)
    record = eagle.simulate(layer, w, x, max_steps=1, record=True).record
    tracemalloc.start()
    try:
        found = reverse(record, {"y": np.ones_like(x)}, "w")["w"]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_allclose(found, np.outer(np.arange(100) == 3, np.full(100, x.sum())))
    assert peak < w.nbytes * len(x) / 20
    assert not any(ops_named(programs[-1].body, "atomic_add"))


LAYERS = """
def layers(w: Param[Matrix[37, 37]], life: Index, x: Mutable[Scalar], done: Terminated):
    h = np.tanh(w @ np.full(37, x))
    if life != 5:
        h = np.sin(h @ w)
    x = h[life] + np.where(life > 99, (w @ np.full(37, np.inf))[0], h.mean())
    done = step_index() >= life
"""


def test_additions_in_batches_have_the_same_bits_whichever_samples_share_a_vector(monkeypatch):
    rng = np.random.default_rng(5)
    w, x, life = rng.normal(size=(37, 37)) / 3, rng.normal(size=70), rng.integers(0, 11, 70)

    def gradient(target, vectors=""):
        monkeypatch.setenv("HAWK_HOST_VECTORS", vectors)
        plan = eagle.deploy(hawk.kernel(LAYERS), targets=(target,))
        record = eagle.simulate(plan, w, life, x, max_steps=9, record=True).record
        return reverse(record, {"x": x}, "w")["w"]

    batched = gradient("host")
    assert gradient("host", "1x1").tolist() == batched.tolist()
    monkeypatch.setattr(batching, "_FEWEST", 10**9)
    plain = gradient("host")
    assert np.isfinite(plain).all() and plain.tolist() != batched.tolist()
    assert_allclose(batched, plain, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("inplace", [False, True])
def test_a_record_that_keeps_its_steps_gives_the_same_bits(inplace, backend, monkeypatch):
    header = (
        "w: Param[Matrix[9, 9]], v: Mutable[Vector[9]], count: Mutable[Index], done: Terminated"
    )
    body = "v = np.tanh(w @ v) * (count + rng(1).random()); count += v[0] > 0; done = count > 2"
    kernel, given = hawk.kernel(f"def step({header}): {body}"), arguments(5)

    def gradient():
        first = backend.simulate(kernel, given["w"], given["v"].copy(), max_steps=1)
        options = {"resume": first, "inplace": inplace, "record": True}
        result = backend.simulate(kernel, given["w"], max_steps=5, **options)
        assert not result.saved
        kept = [name for name in result.record._checked.arrays if name.startswith("saved.")]
        return kept, dict(reverse(result.record, {"v": given["v"]}))

    kept, replayed = gradient()
    monkeypatch.setattr(calls, "_MOST_KEPT", 0)
    assert kept == ["saved.v", "saved.count"]
    np.testing.assert_equal(gradient(), ([], replayed))


@pytest.mark.parametrize("kind", DECLARATIONS)
def test_a_graph_sums_them_too(kind):
    kernel, given = hawk.kernel(STEP.format(*DECLARATIONS[kind])), arguments(11)
    seed = {"v": np.ones((9, 11))}
    expected = reverse(eagle.simulate(kernel, **given, max_steps=1, record=True).record, seed)
    graph = eagle.Graph().add(eagle.deploy(kernel).bind(**given)).build(record=True)
    graph.launch()
    found = reverse(graph.record, seed)
    for name in "wbv":
        assert_allclose(found[name], expected[name], rtol=1e-12)


def test_tangents_advance_with_a_large_state():
    kernel = hawk.kernel(
        "def f(a: Param[Vector[70]], v: Mutable[Vector[70]]): v[1:] = a[1:] * v[:-1] ** 2"
    )
    rng = np.random.default_rng(4)
    (a, dot_a), (v, dot_v, seed) = rng.uniform(size=(2, 70)), rng.uniform(size=(3, 70, 5))
    ahead = eagle.simulate(jvp(kernel), a=a, v=v, dot_a=dot_a, dot_v=dot_v, max_steps=3)
    result = eagle.simulate(kernel, a=a, v=v, max_steps=3, record=True, save_every=1)
    back = reverse(result.record, {"v": seed})
    assert ahead.v.tolist() == result.v.tolist()
    assert_allclose((seed * ahead.dot_v).sum(), back["a"] @ dot_a + (back["v"] * dot_v).sum())
    frames = np.zeros_like(result.saved["v"])
    frames[-1] = seed
    assert_allclose(reverse(result.record, {"saved.v": frames})["v"], back["v"])
