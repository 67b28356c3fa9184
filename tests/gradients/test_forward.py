"""`forward` is the mirror of `reverse`, and `jacobian` is `forward` in every direction."""

import numpy as np
import pytest
from gradients.derivative_programs import Writer
from gradients.random_graphs import RandomGraph
from gradients.test_reverse_simulations import delay, fall, jolt, log, relax
from numpy.testing import assert_allclose

import eagle
import hawk
from eagle.diff import forward, jacobian, reverse
from eagle.nodes import reduce
from hawk import Index, Matrix, Mutable, Param, Scalar, Table, Terminated, Vector
from hawk.errors import NotDifferentiable

N = 5
GOALS = np.array([1, 9, 3, 70, 2])


@hawk.kernel
def layer(w: Param[Matrix[70, 70]], gain: Scalar, u: Mutable[Vector[70]], done: Terminated):
    u = u + gain * np.tanh(w @ u)
    done = u[0] > 1


def arguments(name, random):
    def numbers(*shape):
        return random.uniform(0.1, 0.6, shape)

    return {
        "fall": lambda: (
            fall,
            {"goal": GOALS, "drag": numbers(N), "g": numbers(2), "dt": 0.05},
            {"r": numbers(2, N), "v": numbers(2)},
        ),
        "jolt": lambda: (jolt, {"goal": GOALS, "noise": 0.1}, {"x": numbers(N)}),
        "list": lambda: (
            [relax, log],
            {"rates": numbers(3), "obs": numbers(5, N)},
            {"x": numbers(N), "path": numbers(4, N), "sums": numbers(2)},
        ),
        "delay": lambda: (delay, {"goal": GOALS, "a": 0.3}, {"past": numbers(3, N)}),
        "layer": lambda: (layer, {"w": numbers(70, 70) / 30, "gain": 0.2}, {"u": numbers(70, N)}),
    }[name]()


MODELS = "fall", "jolt", "list", "delay", "layer"


def dot(some, others):
    return sum(np.sum(some[name] * others[name]) for name in some)


def directions(random, like):
    return {name: random.normal(size=np.shape(x)) for name, x in like.items() if name != "goal"}


@pytest.mark.parametrize("name", MODELS)
def test_a_simulation_agrees_with_differences_and_with_its_reverse(name):
    random = np.random.default_rng(1)
    model, constants, state = arguments(name, random)
    given, options = constants | state, {"max_steps": 12, "samples": N}
    options |= {"save_every": 5} if name != "delay" else {}

    def outputs(result):
        return result.state | {f"saved.{plane}": frames for plane, frames in result.saved.items()}

    result, v = eagle.simulate(model, **given, **options, record=True), directions(random, given)
    found = forward(result.record, v)
    assert found.keys() == outputs(result).keys()
    ahead, behind = (
        outputs(eagle.simulate(model, **given | {n: given[n] + h * v[n] for n in v}, **options))
        for h in (1e-6, -1e-6)
    )
    for plane, tangent in found.items():
        assert_allclose(tangent, (ahead[plane] - behind[plane]) / 2e-6, rtol=1e-6, atol=1e-8)
    w = directions(random, found)
    assert dot(w, found) == pytest.approx(dot(v, reverse(result.record, w)), rel=1e-12)

    # Any part of it is the same, whatever else is asked for.
    for plane in state:
        for source in v:
            part = forward(result.record, {source: v[source]}, plane)
            back = reverse(result.record, {plane: w[plane]}, source)
            assert dot(part, w) == pytest.approx(dot(back, v), rel=1e-11, abs=1e-14)


@pytest.mark.parametrize(
    "seed", [3, 5, *(pytest.param(n, marks=pytest.mark.slow) for n in range(6, 14))]
)
@pytest.mark.slow
def test_a_random_simulation_agrees_with_its_reverse(seed):
    text = Writer(seed).text().replace(", done: Terminated", "")
    text = text.replace("):", ", done: Terminated):", 1).replace("log(", "hawk.math.log(")
    step = hawk.kernel(text + "\n    done = a > b + 0.1")
    random = np.random.default_rng(seed)
    shapes = {"x": N, "u": 2, "p": (), "t": 4, "s": (4, N), "a": N, "b": N, "v": (2, N), "sums": 4}
    given = {name: random.uniform(0.2, 0.9, shape) for name, shape in shapes.items()}
    given["log_"] = random.uniform(0.2, 0.9, (4, N))
    options = {"max_steps": 5, "save_every": 2, "record": True}
    record = eagle.simulate(step, k=np.arange(N) % 4, **given, **options).record
    v = directions(random, given)
    found = forward(record, v)
    w = directions(random, found)
    assert dot(w, found) == pytest.approx(dot(v, reverse(record, w)), rel=1e-10)


@pytest.mark.parametrize("seed", range(12))
def test_a_random_graph_agrees_with_its_reverse(seed):
    graph, random = RandomGraph(seed, 6), np.random.default_rng(seed)
    w = {"all.out": random.normal(size=graph.memory.shape)}
    gradients = graph.gradients(w["all.out"])
    v = directions(random, gradients)
    found = forward(graph.graph.record, v, "all.out")
    assert dot(w, found) == pytest.approx(dot(v, gradients), rel=1e-11, abs=1e-13)


@pytest.mark.parametrize(
    ("name", "of", "wrt"),
    [
        ("fall", ["r", "v", "saved.r"], ["r", "v", "g", "drag", "dt"]),
        ("jolt", ["x"], ["noise"]),
        ("list", ["x", "path"], ["rates", "obs", "path"]),
        ("list", ["x", "path", "saved.x"], ["rates", "obs", "path", "x", "sums", "relax.x"]),
        ("delay", ["past"], ["past", "a"]),
        ("layer", ["u"], ["u", "gain"]),
        ("layer", ["saved.u"], ["w"]),
    ],
)
@pytest.mark.parametrize("most_written", [16, pytest.param(0, marks=pytest.mark.slow)])
def test_each_row_of_a_jacobian_is_a_samples_own_gradient(name, of, wrt, most_written, monkeypatch):
    monkeypatch.setattr(eagle.plans.forwarding, "_MOST_WRITTEN", most_written)
    random = np.random.default_rng(2)
    model, constants, state = arguments(name, random)
    options = {"max_steps": 3, "samples": N} | ({"save_every": 2} if name != "delay" else {})
    record = eagle.simulate(model, **constants, **state, **options, record=True).record
    found = jacobian(record, of, wrt)
    for output in of:
        seed = np.zeros(forward(record, {}, output)[output].shape)
        seed[..., 3] = random.normal(size=seed.shape[:-1])
        gradients = reverse(record, {output: seed}, wrt)
        for source in wrt:
            row = np.tensordot(seed[..., 3], found[output][source][..., 3], seed.ndim - 1)
            expected = gradients[source]
            expected = expected[..., 3] if np.ndim(expected) > row.ndim else expected
            assert row.shape == np.shape(expected)
            assert_allclose(row, expected, rtol=1e-10, atol=1e-14)


def test_a_jacobian_is_one_run_and_one_array(monkeypatch):
    model, constants, state = arguments("fall", np.random.default_rng(3))
    single = {n: np.float32(x) if n != "goal" else x for n, x in (constants | state).items()}
    record, runs = eagle.simulate(model, **single, max_steps=4, record=True).record, []
    run = eagle.plans.forwarding.run_job
    monkeypatch.setattr(eagle.plans.forwarding, "run_job", lambda *a: runs.append(run(*a)))
    found = jacobian(record, "r", "v")
    assert (found.shape, found.dtype, len(runs)) == ((2, 2, N), np.float32, 1)
    assert jacobian(record, "r", ["dt"])["dt"].shape == jacobian(record, ["r"], "dt")["r"].shape


def test_a_resumed_run_takes_the_tangents_of_the_part_before():
    given = {"goal": GOALS, "noise": 0.1}
    whole = eagle.simulate(jolt, **given, x=1.0, max_steps=8, record=True)
    first = eagle.simulate(jolt, **given, x=1.0, max_steps=3, record=True)
    second = eagle.simulate(jolt, **given, max_steps=5, resume=first, record=True)
    halfway = forward(first.record, {"noise": 1.0})
    found = forward(second.record, {"noise": 1.0, **halfway})
    assert np.array_equal(found["x"], forward(whole.record, {"noise": 1.0})["x"])


def waves():
    x, y, u, total = np.array([1.0, 2.0]), np.zeros(2), np.zeros(2), np.zeros(1)
    cube = hawk.kernel("def cube(x: Scalar, a: Param, y: Mutable[Scalar]): y = a * x**3")
    graph = eagle.Graph().add(eagle.deploy(cube).bind(x, 0.5, y))
    graph.add(eagle.graph.opaque(lambda: np.sin(y, out=u), {"y": y}, {"u": u}, name="wave"))
    graph.add(reduce(u, total)).build(record=True).launch()
    return graph.record, x, y


def test_an_opaque_node_takes_a_forward_rule_where_a_tangent_passes_through_it():
    record, x, y = waves()
    rules = {"wave": lambda primals, tangents: {"u": tangents["y"] * np.cos(primals["y"])}}
    found = forward(record, {"a": 1.0}, jvps=rules)
    assert_allclose(found["reduce.out"], [np.sum(x**3 * np.cos(y))])
    assert forward(record, {"a": 1.0}, "y")["y"].tolist() == [1, 8]
    assert not forward(record, {"u": [1.0, 1.0]})["reduce.out"].any()


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        (None, r"node 'wave' is opaque.*jvps=\{'wave': rule\}.*rule\(primals, tangents\)"),
        ({"wave": lambda *_: {}}, "returned nothing for 'u'"),
        ({"wave": lambda *_: {"y": 1}}, "'y', which the node does not write"),
        ({"wave": lambda *_: {"u": np.ones(3)}}, r"give it the shape \(2,\)"),
        ({"wav": print}, "jvps has 'wav'"),
    ],
)
def test_a_missing_or_wrong_forward_rule_is_refused(rules, words):
    with pytest.raises(hawk.HawkError, match=f"eagle.diff.forward: .*{words}"):
        forward(waves()[0], {"a": 1.0}, jvps=rules)


def test_what_has_no_tangent_or_no_jacobian_is_refused_by_name():
    @hawk.kernel
    def worst(k: Index, x: Mutable[Scalar], most: Mutable[Table[Scalar]]):
        x *= k
        hawk.math.atomic_max(most, 0, x)

    record = eagle.simulate(worst, 2, [1.0, 2.0], np.zeros(1), max_steps=2, record=True).record
    assert forward(record, {"x": [1, 1]}, "x")["x"].tolist() == [4, 4]
    for call, words in [
        (lambda: forward(record, {"x": [1, 1]}), "atomic_max has no derivative"),
        (lambda: forward(record, {"k": 1}), "'k' holds integers"),
        (lambda: jacobian(record, "most", "x"), "all samples write to the table 'most'"),
        (lambda: jacobian(waves()[0], "y", "x"), "the samples of a graph"),
    ]:
        with pytest.raises(NotDifferentiable, match=words):
            call()
    for call, words in [
        (lambda: forward(None, {}), "forward: None is no record"),
        (lambda: forward(record, [1, 1]), "tangents must name each array"),
        (lambda: forward(record, {"x": 1.0}), r"give it the shape \(2,\)"),
        (lambda: forward(record, {}, "x")["most"], "was not asked for; add it to of"),
        (lambda: jacobian(record, "y", "x"), "nothing for the output 'y'"),
        (lambda: jacobian(record, "x", None), "wrt is None"),
    ]:
        with pytest.raises(hawk.HawkError, match=words):
            call()
