"""Past each limit of docs/limits.md comes a refusal with a remedy, and below it things work."""

import sys
import tracemalloc

import numpy as np
import pytest

import eagle
import hawk
from eagle import Graph, SkipGuard, skippable
from eagle.graph import bytesets, hazards
from eagle.graph.hazards import Access
from hawk.diff import jvp, vjp
from hawk.frontend.values import budget
from hawk.ir import limits


def kernel(body, parameters="x: Scalar", helpers=""):
    return hawk.kernel(f"{helpers}\ndef f({parameters}):\n {body}")


def chain(count, template):
    """Helpers h0 to h<count>. In the template, @ is one of them and # is the one before."""
    links = (template.replace("#", f"h{k}").replace("@", f"h{k + 1}") for k in range(count))
    return "\n".join(["def h0(x): return x * x", *links])


def nested(header, depth):
    """Five levels in each helper, since Python itself nests no more than twenty loops."""
    levels = "".join(f"{' ' * k}{header}\n{' ' * k} x = x * x\n" for k in range(1, 6))
    helpers = chain(depth // 5, f"def @(x):\n{levels}      x = #(x)\n return x")
    return kernel(f"return h{depth // 5}(x)", helpers=helpers)


BRANCH, LOOP = "if x > 0:", "for _ in range(int(x > 0)):"


@pytest.mark.parametrize(
    ("body", "parameters", "words"),
    [
        ("return np.array([v] * 6000)", "v: Vector[60]", "360,000 operations"),
        ("return np.tile(vec(x, x), 10**9)", "x: Scalar", "2,000,000,000 operations"),
        ("return np.repeat(vec(x, x), 10**9)", "x: Scalar", "2,000,000,000 operations"),
        ("t = x, x\n" + " t = t + t\n" * 40, "x: Scalar", "2,097,152 copies"),
        ("return [sin(x) for x in v]", "v: Vector[8400]", "260,400 operations"),
        ("return [v] * 400", "v: Vector[50]", "20,050 numbers in a sample's arguments"),
    ],
)
def test_what_is_too_wide_is_refused_with_its_line_and_a_remedy(body, parameters, words):
    with pytest.raises(
        hawk.HawkError, match=rf"(?s)^<kernel text \w+>:\d+: .*{words}.*; .*for loop"
    ):
        kernel(body, parameters)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return outer(v, v)", "size is over 65,536"),
        ("return np.tile(v, 10**9).sum()", "600,000,000,000 items"),
        ("return (v[:, None, None] * v[:, None] * v).sum()", "216,000,000 items"),
    ],
)
def test_too_large_an_array_is_refused_with_its_line(body, words):
    with pytest.raises(hawk.HawkError, match=rf"^<kernel text \w+>:3: .*{words}.*; "):
        kernel(body, "v: Vector[600]")


def test_planes_may_be_as_wide_as_the_limit_and_a_table_wider():
    wide = kernel("return v[-1] + t[0][-1]", "v: Vector[19_999], t: Table[Vector[30_000]]")
    assert wide(np.arange(19_999.0)[:, None], np.arange(30_000.0)[None]) == 19_998 + 29_999


def test_helpers_that_each_call_the_next_twice_are_refused():
    helpers = chain(35, "def @(x): return #(#(x))")
    assert kernel("return h6(x)", helpers=helpers)([1.0]) == 1
    with pytest.raises(hawk.HawkError, match="over 20,000; call it in a for loop"):
        kernel("return h35(x)", helpers=helpers)


@pytest.mark.parametrize(
    "body",
    [
        "return sum([sum([sum([1 for _ in r]) for _ in r]) for _ in r])",
        "for i in r:\n  for j in r:\n   y = [x, None][i % 1 + j % 1]\n   y = [k for k in r][j]",
        "t = x, x\n" + " t = t, t\n" * 40 + " return t",
    ],
)
def test_work_that_leaves_no_code_is_bounded_too(monkeypatch, body):
    monkeypatch.setattr(budget, "MAX_STEPS", 5000)
    with pytest.raises(hawk.HawkError, match="over 5,000 steps"):
        kernel(body, helpers="r = range(100)")


@pytest.mark.parametrize(("header", "depth"), [(BRANCH, 45), (LOOP, 10)])
def test_deep_nests_run_and_have_derivatives(header, depth):
    deep, slope = nested(header, depth), 2.0 ** (depth + 1)
    assert deep([1.0]) == 1
    assert jvp(deep)([1.0], 1.0) == vjp(deep)([1.0], 1.0) == slope


@pytest.mark.parametrize("header", [BRANCH, LOOP])
def test_deeper_nests_are_refused(header):
    with pytest.raises(hawk.HawkError, match="nest more than 50 deep here; join"):
        nested(header, 55)


def test_helpers_go_as_deep_as_the_limit():
    helpers = chain(40, "def @(x): return #(x) * x")
    assert vjp(kernel("return h39(x)", helpers=helpers))([1.0], 1.0) == 41
    with pytest.raises(hawk.HawkError, match=r"more than 40 deep.*write a loop"):
        kernel("return h40(x)", helpers=helpers)


def test_where_pythons_stack_ends_first_the_remedy_works():
    helpers = chain(39, "def @(x):\n if x > 0:\n  x = sum([#(x) * x for _ in (0,)])\n return x")
    before = sys.getrecursionlimit()
    try:
        sys.setrecursionlimit(1000)
        with pytest.raises(hawk.HawkError, match=r"raise sys\.setrecursionlimit"):
            kernel("return h39(x)", helpers=helpers)
        sys.setrecursionlimit(4000)
        deep = kernel("return h39(x)", helpers=helpers)
    finally:
        sys.setrecursionlimit(before)
    assert deep([2.0]) == 2.0**41


def test_a_list_too_long_to_index_is_refused():
    with pytest.raises(hawk.HawkError, match=r"1,048,577 items.*pass it as a Table"):
        kernel("return long[i]", "i: Index", "long = [0.5] * (2**20 + 1)")


def test_a_wide_stiff_solve_is_refused_before_its_function_is_read():
    with pytest.raises(ValueError, match="stiff method is 1,000; use an explicit"):
        eagle.ode.solve(None, (0, 1), np.ones(1001), method="rosenbrock")


def test_a_derivative_or_a_list_may_outgrow_the_limits_that_its_kernels_keep(monkeypatch):
    with pytest.raises(hawk.HawkError, match=r"'f_vjp' is too large.* levels"):
        vjp(nested(LOOP, 25))
    monkeypatch.setattr(limits, "MAX_SIZE", 100)
    step = kernel("x = x * x + 1\n " * 60 + "done = x > 9", "x: Mutable[Scalar], done: Terminated")
    with pytest.raises(hawk.HawkError, match=r"'f_vjp' is too large.* operations"):
        vjp(step)
    with pytest.raises(hawk.HawkError, match=r"'f\+f' is too large.* operations"):
        eagle.simulate([step, step], x=[0.0], max_steps=1)


def test_a_format_that_could_fail_at_run_time_is_refused():
    with pytest.raises(hawk.HawkError, match="drop the 'c'"):
        kernel('print(f"{i:c}")', "i: Index")


@pytest.mark.parametrize(("name", "remedy"), [("nonzero", "loop"), ("append", "length is fixed")])
def test_a_method_of_a_table_names_what_to_write(name, remedy):
    with pytest.raises(hawk.HawkError, match=remedy):
        kernel(f"return t.{name}()", "t: Table[Scalar]")


@pytest.mark.parametrize("body", [lambda node: node, lambda node: [node, node]])
def test_conditionals_that_nest_or_double_without_end_are_refused(body):
    node, guard = print, SkipGuard.nonzero(np.ones(1, bool))
    with pytest.raises(ValueError, match=r"The limit is 100,000.*repeat_while"):
        for _ in range(5000):
            node = skippable(body(node), guard)


def test_a_graph_counts_the_nodes_of_all_its_conditionals():
    node, guard = print, SkipGuard.nonzero(np.ones(1, bool))
    for _ in range(15):
        node = skippable([node, node], guard)
    with pytest.raises(ValueError, match="131,070 nodes"):
        Graph().add(node).add(node).build()


WINDOWS = {
    "contiguous": lambda x, start, width: x[0, start : start + width],
    "of vectors": lambda x, start, width: x[:, start : start + width],
    "strided": lambda x, start, width: x[0, 2 * start : 2 * (start + width) : 2],
}


@pytest.mark.parametrize("window", WINDOWS.values(), ids=WINDOWS)
def test_sliding_windows_take_memory_in_proportion(window):
    def peak(count):
        x = np.zeros((3, 100_000))
        nodes = [[Access("x", window(x, k, 20_000), writes=k % 2 == 0)] for k in range(count)]
        tracemalloc.start()
        try:
            edges = hazards.hazards(nodes)
            used = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        expected = {(k, k + 1, "WAR" if k % 2 else "RAW") for k in range(count - 1)}
        expected |= {(k, k + 2, "WAW") for k in range(0, count - 2, 2)}
        assert {(edge.src, edge.dst, edge.kind) for edge in edges} == expected
        return used

    peak(10)  # NumPy imports some of itself
    assert peak(800) < 6 * peak(200)


def test_too_many_edges_or_pieces_are_refused(monkeypatch):
    x = np.zeros((40, 40))
    nodes = [[Access("x", row, writes=True)] for row in x]
    nodes += [[Access("x", column, writes=False)] for column in x.T]
    assert len(hazards.hazards(nodes)) == 1600
    monkeypatch.setattr(hazards, "MAX_EDGES", 1000)
    with pytest.raises(hawk.HawkError, match="over 1,000 edges"):
        hazards.hazards(nodes)
    monkeypatch.setattr(bytesets, "MAX_PIECES", 1000)
    with pytest.raises(hawk.HawkError, match="over 1,000 pieces"):
        hazards.hazards(nodes)
