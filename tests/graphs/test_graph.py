"""Building, looking at and launching graphs, on whichever backend is the default."""

import gc
import pickle
import threading

import numpy as np
import pytest

import eagle
import hawk
from eagle import Graph, GraphPipeline, SkipGuard, repeat_while, skippable
from eagle.graph import Edge, opaque
from hawk import HawkError, Index, Mutable, Param, Scalar, Terminated, Vector
from hawk.math import step_index


@eagle.deploy
@hawk.kernel
def scale(x: Scalar, a: Param, y: Mutable[Scalar]):
    y = a * x


@eagle.deploy
@hawk.kernel
def shift(x: Scalar, y: Mutable[Scalar]):
    y = x + 1.0


@eagle.deploy
@hawk.kernel
def count_down(left: Mutable[Index]):
    left -= 1


def nothing():
    pass


def names(graph):
    return graph._current().entry_names


def test_a_chain_gets_its_edge_from_the_arrays():
    x, y, z = np.arange(8.0), np.zeros(8), np.zeros(8)
    graph = Graph().add(scale.bind(x=x, a=2.0, y=y), name="scale").add(shift.bind(x=y, y=z))
    assert repr(graph) == "<eagle.Graph 2 nodes, 2 stages, unbuilt>"
    assert (graph.backend, graph.schedule) == (None, ())
    assert [*map(repr, graph.edges())] == ["Edge(src=0, dst=1, plane='y', kind='RAW')"]
    assert graph.build().launch() is graph
    assert (graph.backend, graph.schedule) == ("cpu", ("work_share", "work_share"))
    assert repr(graph) == "<eagle.Graph 2 nodes, 2 stages, cpu>"
    assert np.array_equal(z, 2 * x + 1)


def test_a_fork_shares_a_stage_and_joins():
    base = np.linspace(0.0, 1.0, 8)
    left, right, total = np.zeros((3, 8))
    square = opaque(lambda: np.square(base, out=left), {"base": base}, {"left": left})
    root = opaque(lambda: np.sqrt(base, out=right), {"base": base}, {"right": right})
    both = {"left": left, "right": right}
    graph = Graph().add_group([square, root], names=["square", "root"])
    graph.add_node(opaque(lambda: np.add(left, right, out=total), both, {"total": total}))
    assert graph.edges() == [Edge(0, 2, "left", "RAW"), Edge(1, 2, "right", "RAW")]
    assert repr(graph.launch()) == "<eagle.Graph 3 nodes, 2 stages, cpu>"
    assert np.array_equal(total, base**2 + np.sqrt(base))


def test_siblings_that_overlap_are_refused_but_not_within_a_branch():
    shared = np.zeros(8)
    first = opaque(nothing, writes={"first_out": shared})
    second = opaque(nothing, reads={"second_in": shared[2:]})
    racy = Graph().add_group([first, second], names=["first", "second"])
    wanted = r"'first' \(node 0\).*'second' \(node 1\).*RAW.*'first_out'.*'second_in'.*one branch"
    with pytest.raises(ValueError, match=wanted):
        racy.build()
    assert racy.backend is None
    halves = [opaque(nothing, writes={"half": shared[i::2]}) for i in (0, 1)]
    assert Graph().add_group(halves).build().backend == "cpu"
    ordered = Graph().add_group([[first, second], nothing], names=[["a", "b"], "c"]).build()
    assert (names(ordered), len(ordered.schedule)) == (["a", "b", "c"], 1)


def test_a_pipeline_takes_launch_methods_as_their_kernels():
    @hawk.kernel
    def branch(x: Scalar, k: Param, terminated: Terminated, a: Mutable[Scalar]):
        a = x * x + k

    @hawk.kernel
    def join(a: Scalar, b: Scalar, terminated: Terminated, s: Mutable[Scalar]):
        s = a * b

    x, dead = np.linspace(-1, 1, 1000), np.zeros(1000, bool)
    a, b, s = np.zeros((3, 1000))
    branch, join = eagle.deploy([branch, join])
    pipeline = eagle.GraphPipeline()
    forks = [branch.bind(x, k, dead, out).launch for k, out in ((1, a), (2, b))]
    pipeline.add_concurrent(forks, names=["a", "b"])
    pipeline.add(join.bind(a, b, dead, s).launch, name="join")
    pipeline.build()
    pipeline.launch()
    assert np.allclose(s, (x * x + 1) * (x * x + 2))
    assert pipeline.graph.edges() == [Edge(0, 2, "a", "RAW"), Edge(1, 2, "a", "RAW")]


def test_access_comes_from_the_body():
    @eagle.deploy
    @hawk.kernel
    def step(unused: Scalar, r: Mutable[Vector[2]], fresh: Mutable[Scalar], done: Terminated):
        fresh = r[0]
        r[1] = 2 * fresh

    unused, fresh, r, done = np.zeros(4), np.zeros(4), np.zeros((2, 4)), np.zeros(4, bool)
    every = {"unused": unused, "fresh": fresh, "r0": r[0], "r1": r[1], "done": done}
    graph = Graph().add(opaque(nothing, writes=every)).add(step.bind(unused, r, fresh, done))
    kinds = {(edge.plane, edge.kind) for edge in graph.edges()}
    assert kinds == {("done", "RAW"), ("r0", "RAW"), ("r1", "WAW"), ("fresh", "WAW")}


def test_default_names_give_way_and_chosen_ones_must_differ():
    graph = Graph().add(nothing).add(nothing).add(print, name="nothing").add(lambda: 0)
    assert names(graph) == ["nothing_2", "nothing_3", "nothing", "<lambda>"]
    for refused in (
        lambda: graph.add(print, name="nothing"),
        lambda: graph.add(opaque(print, name="nothing")),
        lambda: graph.add_group([print, print], names=["twin", "twin"]),
    ):
        with pytest.raises(ValueError, match=r"the name '\w+' is given twice; choose another"):
            refused()
    assert names(graph.add(nothing, name="twin"))[4:] == ["twin"]


def test_a_built_graph_refuses_more_nodes_and_still_runs():
    ran = []
    graph = Graph().add(lambda: ran.append(1)).build()
    with pytest.raises(ValueError, match=r"'late' comes after the graph was built; add every"):
        graph.add(nothing, name="late")
    graph.build().launch(times=3).launch(0).launch(np.int64(1))
    assert len(ran) == 4
    assert Graph().launch().schedule == ()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Graph().add(scale), r"no arrays yet; pass plan.bind"),
        (lambda: Graph().add(scale.kernel), r"pass eagle.deploy\(kernel\).bind"),
        (lambda: Graph().add(3), "3 is no step"),
        (lambda: Graph().add(Graph()), "is no step; pass its launch method"),
        (lambda: Graph().add(GraphPipeline()), "is no step; pass its launch method"),
        (lambda: opaque(opaque(nothing)), "is no step; pass its launch method"),
        (lambda: Graph()(), r"Graph 0 nodes.* is not called; write its launch\(\)"),
        (lambda: GraphPipeline()(), r"is not called; write its launch\(\)"),
        (lambda: opaque(nothing)(3), r"'nothing'> is not called; write its launch\(\)"),
        (lambda: pickle.dumps(opaque(nothing)), "cannot be pickled"),
        (lambda: Graph().add([nothing]), "a list is not one node"),
        (lambda: Graph().add(nothing, name=5), "the name 5 is no text"),
        (lambda: Graph().add_group([]), "one or more branches"),
        (lambda: Graph().add_group([[]]), "list of steps is empty"),
        (lambda: Graph().add_group([nothing], names=["a", "b"]), "give a list of 1"),
        (lambda: Graph().launch(-1), "times is -1"),
        (lambda: Graph().launch(1.5), "times is 1.5"),
        (lambda: Graph().render("sky"), "renderer 'sky' is unavailable: it is not installed"),
        (lambda: opaque(nothing, reads=[np.zeros(1)]), "'nothing': reads must name each array"),
        (lambda: opaque(nothing, writes={"x": [1]}), r"writes\['x'\] is a list, not an array"),
        (lambda: repeat_while(nothing, SkipGuard.nonzero(np.ones(1, int)), -1), "max_iters is -1"),
        (lambda: pickle.dumps(Graph()), "cannot be pickled"),
    ],
)
def test_bad_input_is_refused_with_its_remedy(call, message):
    with pytest.raises(HawkError, match=message):
        call()


@pytest.mark.parametrize("cell", [np.ones(1), np.ones(2, int), np.array(1), [1], 1, None])
def test_a_guard_must_be_an_integer_or_boolean_cell(cell):
    for guard in (SkipGuard.nonzero(cell), cell):
        with pytest.raises(HawkError, match=r"guard of node 'refine'.*SkipGuard.nonzero\(cell\)"):
            skippable(opaque(nothing, name="refine"), guard)


@pytest.mark.parametrize("dtype", ["?", "i1", ">u2", "u4", "i8"])
def test_a_guard_is_read_at_each_launch(dtype):
    field, flag = np.zeros(4), np.zeros(1, dtype)
    node = skippable(shift.bind(field, field), SkipGuard.nonzero(flag))
    graph = Graph().add(opaque(nothing, writes={"flag": flag})).add(node).build()
    assert graph.edges() == [Edge(0, 1, "flag", "RAW")]
    for byte in range(flag.itemsize):
        flag.view(np.uint8)[:] = 0
        graph.launch()
        flag.view(np.uint8)[byte] = 1
        graph.launch()
    assert field.tolist() == [flag.itemsize] * 4


@pytest.mark.parametrize(
    ("start", "cap", "passes", "capped"),
    [(0, 5, 0, False), (3, 5, 3, False), (5, 5, 5, False), (9, 5, 5, True), (1, 0, 0, True)],
)
def test_a_loop_tests_its_guard_before_each_pass(start, cap, passes, capped):
    left = np.array([99])
    loop = repeat_while(count_down.bind(left), SkipGuard.nonzero(left), cap)
    loop.launch()
    left[0] = start
    loop.launch()
    assert (loop.iterations(), loop.capped(), left[0]) == (passes, capped, start - passes)


def test_an_inner_loop_starts_afresh_in_each_outer_pass():
    outer, inner, x = np.array([3]), np.array([0]), np.zeros(5)
    turns = repeat_while(
        [count_down.bind(inner), shift.bind(x, x)], SkipGuard.nonzero(inner), 2**70
    )
    body = [eagle.nodes.copy(outer, inner), turns, count_down.bind(outer)]
    graph = Graph().add(repeat_while(body, SkipGuard.nonzero(outer), 10), name="sweeps").launch()
    assert (x[0], turns.iterations()) == (3 + 2 + 1, 1)
    assert repr(graph) == "<eagle.Graph 1 nodes, 1 stages, cpu>"


def test_a_guard_is_a_read_of_its_node():
    left, x = np.array([1]), np.zeros(1)
    guard = SkipGuard.nonzero(left)
    graph = Graph().add(skippable(shift.bind(x, x), guard))
    graph.add(repeat_while([nothing, count_down.bind(left)], guard, 5))
    assert graph.edges() == [Edge(0, 1, "guard", "WAR")]
    assert [edge[:2] for edge in graph._current().hazards] == [(0, 2)]


def test_nesting_is_not_bound_by_pythons_stack():
    x, flag = np.zeros(1), np.ones(1, bool)
    node = shift.bind(x, x)
    for depth in range(1500):
        guard = SkipGuard.nonzero(flag)
        node = skippable(node, guard) if depth % 2 else repeat_while(node, guard, 1)
    Graph().add(node).launch(2)
    assert x[0] == 2


def test_a_param_changes_at_the_next_launch_and_planes_cannot():
    x, y, z = np.ones(3), np.zeros(3), np.zeros(3)
    bound = scale.bind(x, 2.0, y)
    graph = Graph().add(lambda: bound.rebind(a=y[0] + 1)).add(bound).build()
    assert [y[0] for _ in range(3) if graph.launch()] == [2, 1, 3]
    with pytest.raises(ValueError, match=r"'y' cannot change.*rebind only Params"):
        bound.rebind(y=z)
    del graph
    gc.collect()
    assert bound.rebind(a=5, y=z).launch() is z
    assert z[0] == 5


def test_every_launch_of_a_bound_kernel_has_its_own_step():
    @eagle.deploy
    @hawk.kernel
    def note(seen: Mutable[Index]):
        seen = 10 * seen + step_index() + 1

    seen = np.zeros(1, int)
    bound = note.bind(seen)
    bound.launch()
    loop = repeat_while(bound, SkipGuard.nonzero(np.ones(1, int)), 2)
    Graph().add(bound).add(bound).add(loop).launch()
    assert bound.launch()[0] == 123456


def test_a_graph_keeps_its_arrays_alive():
    out = np.zeros(1000)
    middle = np.zeros(1000)
    graph = Graph().add(scale.bind(np.full(1000, 3.0), 2, middle)).add(shift.bind(middle, out))
    graph.build()
    del middle
    gc.collect()
    litter = [np.full(1000, np.nan) for _ in range(20)]
    graph.launch()
    assert (out == 7).all() and np.isnan(litter).all()


@pytest.mark.parametrize("kind", [ZeroDivisionError, KeyError, OSError, RuntimeError, Exception])
def test_an_opaque_node_that_raises_is_named_and_the_graph_launches_again(kind):
    x, errors = np.zeros(2), [kind("boom")]

    def flaky():
        if errors:
            raise errors.pop()

    graph = Graph().add(shift.bind(x, x)).add(flaky, name="reader").add(shift.bind(x, x))
    with pytest.raises(kind, match=r"^node 'reader' raised \w+: '?boom.*launch again") as caught:
        graph.launch(times=5)
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), HawkError)
    assert type(caught.value.__cause__) is kind
    assert x[0] == 1
    graph.launch()
    assert x[0] == 3


def test_a_fault_names_its_node_and_no_later_node_runs():
    @eagle.deploy
    @hawk.kernel
    def positive(x: Scalar):
        assert x > 0

    x, before, after = np.ones(5000), np.zeros(5000), np.zeros(5000)
    x[[4000, 4500]] = -1
    graph = Graph().add(shift.bind(before, before)).add(positive.bind(x), name="gate")
    graph.add(shift.bind(after, after))
    with pytest.raises(AssertionError, match=r"^node 'gate': .*test_graph.py:\d+: in sample 4000"):
        graph.launch(times=2)
    assert (before == 1).all() and not after.any()
    x[:] = 1
    graph.launch()
    assert (after == 1).all()


def test_a_second_caller_is_told_and_looking_never_waits():
    entered, release = threading.Event(), threading.Event()
    slow = opaque(lambda: (entered.set(), release.wait(30)), writes={"s": np.zeros(1)})
    graph = Graph().add_node(slow, name="slow").build()
    worker = threading.Thread(target=graph.launch)
    worker.start()
    try:
        assert entered.wait(30)
        for call in (graph.launch, graph.build, lambda: graph.add(nothing)):
            with pytest.raises(eagle.Busy, match="a call of launch is still running") as caught:
                call()
            assert isinstance(caught.value, RuntimeError)
        assert repr(graph) == "<eagle.Graph 1 nodes, 1 stages, cpu>"
        assert (graph.edges(), graph.schedule) == ([], ("work_share",))
        assert "eagle.Graph" in str(graph)
    finally:
        release.set()
        worker.join()
    graph.launch()


def test_with_no_renderer_the_text_is_the_repr_and_a_third_party_can_add_one(monkeypatch):
    from eagle import drawing
    from hawk.system.plugins import Plugin

    x = np.zeros(1)
    loop = repeat_while([shift.bind(x, x), nothing], SkipGuard.nonzero(np.ones(1, int)), 7)
    graph = Graph().add_group([shift.bind(x, x)]).add(loop, name="settle")
    monkeypatch.setattr("eagle.plugins.plugins", list)
    assert str(graph) == repr(graph)
    assert graph._repr_mimebundle_() is None
    with pytest.raises(HawkError, match=r"'mermaid' is unavailable.*install eagle-viz"):
        graph.to_mermaid()

    own = Plugin("own", "own", "own", answers={"eagle_renderers": [drawing.Renderer("raw", tuple)]})
    monkeypatch.setattr("eagle.plugins.plugins", lambda: [own])
    boxes, frames, arrows, *rest = graph.render("raw")
    assert boxes == (
        ("shift", 0, 0, False, ()),
        ("shift_2", 1, 0, False, (0,)),
        ("nothing", 1, 0, True, (0,)),
    )
    assert frames == (("settle: repeat ≤ 7",),)
    assert arrows == ((0, 1, "y", "RAW"), (0, 1, "y", "WAW"))
    assert rest == [2, (0,), None, ()]


def test_names_inside_a_conditional_are_kept_and_errors_name_both():
    guard = SkipGuard.nonzero(np.ones(1, int))
    with pytest.raises(ValueError, match="the name 'a' is given twice"):
        Graph().add(skippable([opaque(nothing, name="a"), opaque(print, name="a")], guard))
    graph = Graph().add(nothing)
    graph.add(skippable([opaque(lambda: 1 / 0, name="nothing"), print], guard), name="settle")
    with pytest.raises(ZeroDivisionError, match=r"^node 'settle > nothing' raised"):
        graph.launch()


def test_a_loop_in_two_graphs_counts_for_each():
    passes, guard = [], SkipGuard.nonzero(np.ones(1, int))

    def body():
        passes.append(1)
        if len(passes) == 2:
            other.launch()

    loop = repeat_while(body, guard, 5)
    other = Graph().add(loop)
    Graph().add(loop).launch()
    assert len(passes) == 10


def test_a_0d_array_is_a_plane_with_edges():
    cell, y = np.zeros(1), np.zeros(3)
    graph = Graph().add(eagle.nodes.fill(cell, 5)).add(scale.bind(cell.reshape(()), 2, y)).launch()
    assert (graph.edges(), y[0]) == ([Edge(0, 1, "out", "RAW")], 10)


def test_a_node_that_ran_alone_lets_go_at_once():
    bound, z = shift.bind(np.zeros(2), np.zeros(2)), np.zeros(2)
    gc.disable()
    try:
        skippable(bound, SkipGuard.nonzero(np.ones(1, int))).launch()
        assert bound.rebind(y=z).launch() is z
    finally:
        gc.enable()


def test_the_code_for_gradients_loads_only_when_a_graph_records(run_script):
    output = run_script("""
        import sys
        import eagle, hawk, numpy as np
        double = eagle.deploy(hawk.kernel("def double(x: Mutable[Scalar]): x *= 2"))
        x = np.ones(3)
        graph = eagle.Graph().add(double.bind(x)).add(eagle.nodes.scan(x, x)).add(lambda: None)
        heavy = "eagle.graph.autodiff eagle.nodes.derivative eagle.records hawk.autodiff eagle.diff"
        for record in (False, True):
            graph.build(record=record).launch()
            print(*(name for name in heavy.split() if name in sys.modules))
    """)
    assert output == "\neagle.graph.autodiff eagle.nodes.derivative eagle.records hawk.autodiff\n"
