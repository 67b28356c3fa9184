"""Graphs on a GPU: the host's bits, from one CUDA graph, in any order that its edges allow."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from rig.driver.objects import Kind

import eagle
import hawk
from eagle import Graph, GraphPipeline, SkipGuard, repeat_while, skippable
from eagle.graph import opaque
from hawk import Index, Mutable, Param, Scalar, Table, Terminated
from hawk.math import sample_index, step_index

OLD, NEW = 12020, 12040
drivers = pytest.mark.parametrize("version", [OLD, NEW])


@hawk.kernel
def blend(a: Scalar, b: Scalar, k: Param, out: Mutable[Scalar]):
    out = k * a + b / 3 + step_index()


@hawk.kernel
def settle(a: Scalar, b: Scalar, k: Param, out: Mutable[Scalar], done: Terminated):
    out += a * k + sample_index() / 64
    done = b > 2 * out


@hawk.kernel
def shrink(a: Scalar, b: Scalar, k: Param, out: Mutable[Scalar]):
    out = abs(a) + abs(b)
    while 1 < out < 1e9:
        out *= 0.1


@hawk.kernel
def wary(a: Scalar, b: Scalar, k: Param, out: Mutable[Scalar]):
    assert k > 0
    out = a - b


@hawk.kernel
def count_down(left: Mutable[Index]):
    left -= 1


@hawk.kernel
def scale(x: Scalar, a: Param, y: Mutable[Scalar]):
    y = a * x


@hawk.kernel
def look_up(t: Table[Scalar], i: Index, y: Mutable[Scalar]):
    y = t[i]


*PLANS, COUNT_DOWN, SCALE, LOOK_UP = eagle.deploy(
    [blend, settle, shrink, wary, count_down, scale, look_up]
)


def get(array):
    return array if isinstance(array, np.ndarray) else array.get()


class World:
    """Arrays of NumPy's or of CuPy's, and the nodes of a random graph on them."""

    def __init__(self, xp, n):
        self.xp, self.n, self.loops = xp, n, []
        self.pool = xp.asarray(np.random.default_rng(0).normal(size=(3, 3 * n + 3)))
        self.cells = xp.asarray([[0], [2], [3]])

    def plane(self, array, layout):
        row, n = self.pool[array], self.n
        return (row, row[1:], row[n:], row[::3], row[1::3], row[:n][::-1])[layout][:n]

    def node(self, spec):
        kind, which, *rest = spec
        cell = self.cells[which % 3]
        if kind in ("if", "while"):
            body, guard = [*map(self.node, rest[0])], SkipGuard.nonzero(cell)
            self.loops += [repeat_while(body, guard, 3)] * (kind == "while")
            return skippable(body, guard) if kind == "if" else self.loops[-1]
        if kind == "count":
            return COUNT_DOWN.bind(cell)
        # An output is the very view of an input, or in another row.
        a, b, out = (self.plane(*(rest[2] if w[0] == rest[2][0] else w)) for w in rest)
        if kind in ("kernel", "limited"):
            bound = PLANS[which].bind(a, b, 0.5, out)
            return bound if kind == "kernel" else bound.limit(cell)
        if kind in ("copy", "scan"):
            return getattr(eagle.nodes, kind)(a, out)

        def add():
            self.xp.add(a, b, out=out)

        if kind != "stream" or self.xp is np:
            reads, writes = {"a": a, "b": b}, {"out": out}
            return add if kind == "bare" else opaque(add, reads, writes, eager=kind == "eager")
        stream = self.xp.cuda.Stream(non_blocking=True)

        def add_there():
            with stream:
                add()

        return opaque(add_there, {"a": a, "b": b}, {"out": out}, stream=stream)

    def run(self, specs, times=2):
        graph = Graph()
        for spec in specs:
            graph.add(self.node(spec))
        graph.launch(times)
        tallies = [(loop.iterations(), loop.capped()) for loop in self.loops]
        return get(self.pool).tobytes(), get(self.cells).tolist(), tallies


three = st.integers(0, 2)
plane = st.tuples(three, st.sampled_from([0, 0, 0, 1, 2, 3, 4, 5]))
kinds = ["kernel"] * 6 + ["limited", "copy", "scan", "opaque", "bare", "eager", "stream"]
leaves = st.one_of(
    st.tuples(st.sampled_from(kinds), st.integers(0, 3), plane, plane, plane),
    st.tuples(st.just("kernel"), st.just(0), plane, plane, plane),
    st.tuples(st.just("count"), three),
)
steps = st.recursive(
    leaves,
    lambda inner: st.tuples(
        st.sampled_from(["if", "while"]), three, st.lists(inner, min_size=1, max_size=3)
    ),
    max_leaves=5,
)
graphs = st.lists(st.one_of(leaves, steps), min_size=2, max_size=7)


@pytest.mark.parametrize(("version", "examples"), [(OLD, 50), (NEW, 150)])
@pytest.mark.slow
def test_a_random_graph_gives_the_hosts_bits(cp, driver, version, examples):
    driver.version = version

    @settings(
        max_examples=examples,
        deadline=None,
        derandomize=True,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(graphs, st.sampled_from([1, 9, 37]))
    def check(specs, n):
        assert World(cp, n).run(specs) == World(np, n).run(specs)

    check()


@pytest.mark.parametrize(
    "specs",
    [
        [("kernel", 2, (0, 0), (0, 0), (1, 0)), ("copy", 0, (1, 1), (1, 1), (2, 0))],
        [("copy", 0, (1, 1), (1, 1), (2, 0)), ("opaque", 0, (0, 0), (0, 0), (1, 3))],
        [("copy", 0, (0, 0), (0, 0), (2, 0)), ("copy", 0, (1, 0), (1, 0), (2, 5))],
        [("count", 0), ("if", 0, [("copy", 0, (0, 0), (0, 0), (2, 0))])],
    ],
    ids=["RAW", "WAR", "WAW", "guard"],
)
def test_a_planted_missing_edge_is_caught(cp, driver, specs):
    def runs():
        return [World(cp, 9).run(specs, times=1) == expected for _ in range(8)]

    expected = World(np, 9).run(specs, times=1)
    assert all(runs())
    driver.drop_edge = lambda before, after: before.action.name not in ("begin", "decide")
    assert not all(runs())


def kinds_in(graph):
    return [node.kind for node in graph.walk()]


def test_a_group_is_parallel_branches_of_one_graph(cp, driver):
    x, a, b, c = (cp.asarray(np.arange(5.0)) for _ in range(4))
    fork = [SCALE.bind(x, 2.0, a), [SCALE.bind(x, 3.0, b), SCALE.bind(b, 2.0, b)]]
    graph = Graph().add_group(fork).add(PLANS[1].bind(a, b, 1.0, c)).build()
    assert (graph.backend, graph.schedule) == ("cuda", ("capture", "capture"))
    (executable,) = driver.execs
    first, second, third, join = executable.source.nodes
    assert (first.after, second.after, third.after) == ((), (), (second,))
    assert set(join.after) == {first, third}


@drivers
def test_loops_nest_make_no_iteration_and_start_afresh(cp, driver, version):
    driver.version = version
    x, outer, inner = cp.asarray([1.0]), cp.asarray([3]), cp.zeros(1, np.int64)
    within = repeat_while(
        [SCALE.bind(x, 2.0, x), COUNT_DOWN.bind(inner)], SkipGuard.nonzero(inner), 9
    )
    body = [eagle.nodes.copy(outer, inner), within, COUNT_DOWN.bind(outer)]
    loop = repeat_while(body, SkipGuard.nonzero(outer), 4)
    graph = Graph().add(loop).build()

    def launched(passes):
        x.set(1.0), outer.set(passes), driver.counts.clear()
        graph.launch()
        trips = driver.counts["graph"], driver.counts["DtoH"]
        assert trips == (1, 1) or version == OLD
        return x.get()[0], loop.iterations(), loop.capped(), within.iterations()

    assert launched(3) == (2**6, 3, False, 1)
    assert launched(0)[:3] == (1, 0, False)
    assert launched(5) == (2**14, 4, True, 2)
    assert launched(4) == (2**10, 4, False, 1)
    found = [kind for one in driver.execs for kind in kinds_in(one.source)]
    assert found.count(Kind.CONDITIONAL) == (2 if version == NEW else 0)


@drivers
@pytest.mark.parametrize(("dtype", "value"), [("?", 1), ("i1", -1), ("u4", 2**31), ("i8", 2**56)])
def test_a_guard_is_read_at_each_launch_and_in_all_its_bytes_only(
    cp, driver, version, dtype, value
):
    driver.version = version
    x, cells = cp.asarray([1.0]), cp.asarray([1, 0, 1], dtype)
    node = skippable(SCALE.bind(x, 2.0, x), SkipGuard.nonzero(cells[1:2]))
    node.launch()
    cells[1:2].set(value)
    node.launch()
    assert x.get()[0] == 2


def test_conditionals_nest_deeper_than_a_cuda_graph_should(cp, driver):
    x, flag = cp.asarray([1.0]), cp.asarray([1])
    node = SCALE.bind(x, 2.0, x)
    for depth in range(20):
        guard = SkipGuard.nonzero(flag)
        node = skippable(node, guard) if depth % 9 else repeat_while(node, guard, 2)
    node.launch()
    assert x.get()[0] == 2.0**8


@pytest.mark.parametrize("entry", ["cuGraphAddNode", "cuGraphInstantiateWithFlags"])
def test_the_host_drives_a_conditional_that_the_driver_refuses(cp, driver, entry):
    x, left = cp.asarray([1.0]), cp.asarray([3])
    loop = repeat_while([SCALE.bind(x, 2.0, x), COUNT_DOWN.bind(left)], SkipGuard.nonzero(left), 9)
    driver.fail_next(entry, "NOT_SUPPORTED")
    with pytest.warns(RuntimeWarning, match="NOT_SUPPORTED.*the host drives"):
        loop.launch()
    assert (x.get()[0], loop.iterations()) == (8, 3)


@drivers
def test_a_changed_param_acts_with_no_rebuild_even_inside_a_loop(cp, driver, version):
    driver.version = version
    x, flag = cp.asarray([1.0]), cp.asarray([1])
    bound = SCALE.bind(x, 2.0, x)
    graph = Graph().add(bound).add(repeat_while(bound, SkipGuard.nonzero(flag), 2)).launch()
    driver.calls.clear()
    bound.rebind(a=10.0)
    graph.launch()
    assert x.get()[0] == 8000
    assert {call for call in driver.calls if "Graph" in call} == {"cuGraphLaunch"}


def test_steps_are_counted_across_graphs_and_lone_launches(cp):
    zero, out = cp.zeros(1), cp.zeros(1)
    bound = PLANS[0].bind(zero, zero, 0.0, out)
    graph = Graph().add(bound).add(opaque(bound.launch, writes={"out": out}, eager=True)).add(bound)
    bound.launch()
    graph.launch(times=2)
    assert bound.launch().get()[0] == 7


def test_many_launches_go_out_with_few_waits(cp, driver):
    left = cp.asarray([0])
    graph = Graph().add(COUNT_DOWN.bind(left)).launch()
    driver.counts.clear(), driver.calls.clear()
    driver.query_budget = 10**9  # so that each wait is one query
    graph.launch(times=300)
    assert driver.counts == {"HtoD": 1, "graph": 300, "kernel": 300}
    assert [driver.calls.count(f"cuStream{wait}") for wait in ("Query", "Synchronize")] == [2, 0]
    assert left.get()[0] == -301


@drivers
@pytest.mark.parametrize("tier", ["kernel", "capture", "eager", "stream"])
def test_a_fault_names_its_node_and_nothing_after_it_runs(cp, driver, version, tier):
    driver.version = version
    i, y, z, flag = cp.asarray([0, 1, 7, 9]), cp.zeros(4), cp.asarray([3.0]), cp.asarray([1])
    options = {"eager": tier == "eager", "stream": 0 if tier == "stream" else None}
    later = opaque(lambda: cp.add(z, z, out=z), writes={"z": z}, **options)
    later = SCALE.bind(z, 2.0, z) if tier == "kernel" else later
    body = [LOOK_UP.bind(cp.asarray([5.0, 6.0]), i, y), later]
    loop = repeat_while(body, SkipGuard.nonzero(flag), 2)
    graph = Graph().add(loop, "turns").add(later).build()
    with pytest.raises(IndexError, match=r"node 'turns > look_up': .*sample 2 of") as raised:
        graph.launch(times=3)
    assert (raised.value.sample, z.get()[0], loop.iterations()) == (2, 3, 1)

    i.set([0, 1, 1, 0]), driver.counts.clear()
    graph.launch()
    assert (y.get().tolist(), z.get()[0]) == ([5, 6, 6, 5], 24)
    assert driver.counts["graph"] == 1 or version == OLD or tier in ("eager", "stream")


def test_two_launches_then_a_fork_and_join_of_captured_callables(cp):
    bump = eagle.deploy(hawk.kernel("def bump(x: Scalar, y: Mutable[Scalar]): y = x + 1.0"))
    x, y, z = cp.asarray(np.arange(8.0)), cp.zeros(8), cp.zeros(8)
    chain = Graph().add(SCALE.bind(x=x, a=2.0, y=y), name="scale").add(bump.bind(x=y, y=z), "shift")
    assert chain.edges() == [(0, 1, "y", "RAW")]
    assert "backend: cuda" in str(chain.build().launch()) and "stage 1 capture" in str(chain)
    assert z.get().tolist() == [1, 3, 5, 7, 9, 11, 13, 15]

    values = np.linspace(0, 1, 8)
    base, left, right, total = cp.asarray(values), cp.zeros(8), cp.zeros(8), cp.zeros(8)
    squares = opaque(lambda: cp.square(base, out=left), {"base": base}, {"left": left})
    roots = opaque(lambda: cp.sqrt(base, out=right), {"base": base}, {"right": right})
    halves = {"left": left, "right": right}
    fork = Graph().add_group([squares, roots], names=["square", "root"])
    fork.add_node(opaque(lambda: cp.add(left, right, out=total), halves, {"total": total}))
    assert fork.build().launch().schedule == ("capture", "capture")
    assert fork.edges() == [(0, 2, "left", "RAW"), (1, 2, "right", "RAW")]
    assert np.array_equal(total.get(), values**2 + np.sqrt(values))


def test_siblings_are_compared_by_their_bytes_on_the_gpu_too(cp):
    both = cp.zeros(8)
    with pytest.raises(ValueError, match=r"'a' \(node 0\) and 'b' \(node 1\) are siblings"):
        racing = [opaque(int, writes={"all": both}), opaque(int, reads={"most": both[2:]})]
        Graph().add_group(racing, names=["a", "b"]).build()
    apart = [eagle.nodes.fill(both[::2], 1), eagle.nodes.fill(both[1::2], 2)]
    assert Graph().add_group(apart).launch().backend == "cuda"
    assert both.get().tolist() == [1, 2] * 4


def test_a_pipeline_of_three_branches_and_a_join_gives_the_hosts_total(cp, driver):
    sources = [
        "def f(x: Scalar, k: Param, terminated: Terminated, a: Mutable[Scalar]): a = x * x + k",
        "def g(x: Scalar, k: Param, terminated: Terminated, b: Mutable[Scalar]): b = 3.0 * x - k",
        "def h(x: Scalar, terminated: Terminated, c: Mutable[Scalar]): c = 0.5 * x + 1.0",
        "def j(a: Scalar, b: Scalar, c: Scalar, terminated: Terminated, s: Mutable[Scalar]):"
        " s = a * b + c",
    ]
    f, g, h, j = eagle.deploy([hawk.kernel(source) for source in sources])

    def joined(xp, n=100_000):
        x, mask = xp.asarray(np.linspace(-1, 1, n)), xp.zeros(n, dtype=bool)
        a, b, c, s = (xp.zeros(n) for _ in range(4))
        branches = f.bind(x, 0.5, mask, a), g.bind(x, 0.5, mask, b), h.bind(x, mask, c)
        pipeline = GraphPipeline()
        pipeline.add_concurrent([branch.launch for branch in branches], names=["a", "b", "c"])
        pipeline.add(j.bind(a, b, c, mask, s).launch, name="join").build().launch()
        return get(s)

    on_gpu = joined(cp)
    assert on_gpu.tobytes() == joined(np).tobytes() and f"{on_gpu.sum():.9f}" == "58332.999996667"
    assert (driver.counts["graph"], driver.counts["kernel"]) == (1, 4)
