"""Reduce, scan and compact against NumPy, limits, and tables in graphs, up to a whole search."""

import itertools
import math
import runpy
import tracemalloc
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import shortest_path

import eagle
import hawk
from eagle.nodes import base, compact, copy, fill, reduce, scan
from hawk import Index, Mutable, Param, Scalar, Series, Table
from hawk.math import sample_index, step_index

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "search.py"))
SIZES = [0, 1, 7, 8, 9, 64, 65, 4097]
DTYPES = [np.float64, np.float32, np.int64, np.int32, np.uint32, np.bool_]


@hawk.kernel
def bump(x: Mutable[Scalar]):
    x += 1 + step_index()


@pytest.fixture(autouse=True)
def default_threads():
    yield
    hawk.set_num_threads(None)


@pytest.fixture(params=["host", "numpy"])
def target(request):
    return request.param


def graph_on(target, *nodes):
    """A kernel that is bound for a target takes the ready-made nodes there too."""
    graph = eagle.Graph().add(eagle.deploy(bump, targets=(target,)).bind(np.zeros(1)))
    for node in nodes:
        graph.add(node)
    return graph.build()


def cell(value=0, dtype=np.int64):
    return np.full(1, value, dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_node_agrees_with_numpy(target, dtype):
    rng, wide = np.random.default_rng(0), float if np.dtype(dtype).kind == "f" else np.int64
    for n in SIZES:
        x = rng.integers(-2, 3, 2 * n).astype(dtype)[::-2]
        outs = {"sum": cell(9, wide), "any": cell(1, bool), "all": cell(0, np.int32)}
        outs |= {"min": cell(1, dtype), "max": cell(0, wide), "mean": cell(9, float)} if n else {}
        sums, kept, count = np.zeros(n, wide)[::-1], np.full(n + 2, 9, np.int32), cell(9, np.uint32)
        nodes = [reduce(x, out, op) for op, out in outs.items()]
        graph_on(target, *nodes, scan(x, sums), compact(x, kept, count)).launch(2)
        for op, out in outs.items():
            assert out[0] == getattr(x.astype(wide), op)(), (op, n)
        assert np.array_equal(sums, x.cumsum(dtype=wide))
        assert np.array_equal(kept[: count[0]], np.flatnonzero(x)) and (kept[count[0] :] == 9).all()


def test_a_vector_or_matrix_plane_is_summed_row_by_row(target):
    x = np.moveaxis(np.random.default_rng(1).integers(9, size=(100, 2, 3)), 0, -1)
    total, least, wanted, limit = np.zeros((2, 3), int), np.zeros((3, 1)), x.copy(), cell(70)
    nodes = reduce(x, total), reduce(x[1], least, "min").limit(cell(2)), scan(x, x).limit(limit)
    graph_on(target, *nodes).launch()
    assert np.array_equal(total, wanted.sum(-1))
    assert np.array_equal(least[:, 0], wanted[1, :, :2].min(-1))
    wanted[..., :70] = wanted[..., :70].cumsum(-1)
    assert np.array_equal(x, wanted)


def test_special_values(target):
    def result(op, values, dtype=float, limit=99):
        out = cell(7, dtype)
        graph_on(target, reduce(np.array(values, dtype), out, op).limit(cell(limit))).launch()
        return out[0]

    for op, place in itertools.product(("sum", "min", "max"), (0, 7, 8, 19)):
        assert np.isnan(result(op, np.where(np.arange(20) == place, np.nan, 1)))
    assert result("min", [np.inf] * 9) == np.inf and result("sum", [np.inf, 1]) == np.inf
    assert result("any", [0, np.nan]) == 1 and result("any", [0, -0.0]) == 0
    assert result("sum", [2**62, 2**62, 1], int) == 1 - 2**63
    empty = [result(op, [5], limit=0) for op in ("sum", "min", "max", "any", "all", "mean")]
    np.testing.assert_array_equal(empty, [0, np.inf, -np.inf, 0, 1, np.nan])
    assert not np.signbit(empty[0]) and result("max", [5], np.int32, limit=0) == -(2**31)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_sum_is_as_accurate_as_numpys(dtype):
    rng, n, ours, numpys = np.random.default_rng(2), 200_003, [], []
    for trial in range(12):
        kinds = np.full(n, 0.1 + trial), rng.random(n), rng.normal(size=n), rng.lognormal(0, 5, n)
        x, out = kinds[trial % 4].astype(dtype), cell(0, dtype)
        reduce(x, out).launch()
        exact, unit = math.fsum(x.tolist()), np.finfo(dtype).eps * abs(x).sum(dtype=float)
        ours.append(abs(float(out[0]) - exact) / unit)
        numpys.append(abs(float(x.sum()) - exact) / unit)
    assert max(ours) <= 1 and sum(ours) <= sum(numpys)


def test_a_scan_is_more_accurate_than_cumsum():
    x, out = np.random.default_rng(3).random(50_000), np.empty(50_000)
    scan(x, out).launch()
    exact = np.array([float(s) for s in itertools.accumulate(map(Fraction, x.tolist()))])
    error, numpys = (abs(sums / exact - 1).max() for sums in (out, x.cumsum()))
    assert error <= 4 * np.finfo(float).eps < numpys


def weights(n, dtype):
    """Of many sizes, with zeros alone and in long runs, where roundings could part."""
    rng = np.random.default_rng(n)
    x = rng.lognormal(0, 12, n) * (rng.random(n) < 0.6)
    for start in rng.integers(n, size=4):
        x[start : start + n // 20] = 0
    return x.astype(dtype)


def assert_moves_with_its_items(x, sums):
    moves, signs = np.sign(np.diff(sums, prepend=0)), np.sign(x)
    assert ((moves == signs) | (moves == 0)).all()
    scale = np.finfo(sums.dtype).eps * abs(x).cumsum(-1, dtype=float)
    assert (abs(sums - x.cumsum(-1, dtype=np.longdouble)) <= 100 * scale).all()


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_scan_never_steps_back_and_stands_still_at_a_zero(target, dtype, sign):
    for n in (1, 8, 9, 64, 65, 513, 4096, 4097, 100_000):
        x, sums = sign * weights(n, dtype), np.empty(n, dtype)
        graph_on(target, scan(x, sums)).launch()
        assert_moves_with_its_items(x, sums)


def test_with_both_signs_each_sum_moves_as_its_own_item_says(target):
    x = weights(40_000, float) * np.random.default_rng(6).choice([-1, 1], 40_000)
    graph_on(target, scan(x, sums := np.empty_like(x))).launch()
    assert_moves_with_its_items(x, sums)


def test_rows_scanned_in_place_under_a_limit_never_step_back(target):
    x, limit = weights(3 * 9000, float).reshape(9000, 3).T, cell()
    graph = graph_on(target, scan(sums := x.copy(order="F"), sums).limit(limit))
    for m in (9000, 4097, 70, 8):
        limit[0], sums[:] = m, x
        graph.launch()
        assert_moves_with_its_items(x[:, :m], sums[:, :m])
        assert np.array_equal(sums[:, m:], x[:, m:])


def test_a_search_of_a_scan_never_picks_an_item_of_no_weight(target):
    rng = np.random.default_rng(7)
    x = rng.random(100_000) * (rng.random(100_000) < 0.5)
    graph_on(target, scan(x, cdf := np.empty_like(x))).launch()
    pick = hawk.kernel(
        "def pick(u: Scalar, cdf: Table[Scalar]): return searchsorted(cdf, u, 'right')"
    )
    edges = np.concatenate([cdf, np.nextafter(cdf, 0)])  # where a slip of one rounding would show
    picked = eagle.deploy(pick, targets=(target,)).run(edges[edges < cdf[-1]], cdf)
    assert np.array_equal(np.unique(picked), np.flatnonzero(x))


def test_a_scan_carries_special_values_forward_only(target):
    x = np.ones((3, 700))
    x[0, 300], x[1, 300], x[2] = np.inf, np.nan, -0.0
    graph_on(target, scan(x, sums := np.empty_like(x))).launch()
    np.testing.assert_array_equal(sums, x.cumsum(-1))
    assert np.signbit(sums[2]).all()


def in_pairs(x):
    while len(x) > 1:
        x = np.append(x, [0.0] * (len(x) % 2))
        x = x[::2] + x[1::2]
    return x[0]


def test_sums_have_the_same_bits_on_any_threads_and_vectors_and_under_a_limit(monkeypatch):
    x = np.random.default_rng(4).normal(size=400_001) * np.logspace(0, 6, 400_001)
    whole, limit, total = np.empty_like(x), cell(), cell(0, float)
    graph_on("numpy", scan(x, whole)).launch()
    for vectors in ("1x1", "2x3", ""):
        monkeypatch.setenv("HAWK_HOST_VECTORS", vectors)
        base._compiled.cache_clear()
        sums = np.empty_like(x)
        limited = graph_on("host", reduce(x, total).limit(limit), scan(x, sums).limit(limit))
        for threads, m in itertools.product((1, 2, 7), (len(x), 1, 9, 4096, 250_007)):
            hawk.set_num_threads(threads)
            limit[0], sums[:] = m, 0
            limited.launch()
            assert total[0] == in_pairs(x[:m]) and not sums[m:].any()
            assert np.array_equal(sums[:m], whole[:m])
            total[0] = sums[:] = 0
            graph_on("host", reduce(x[:m], total), scan(x[:m], sums[:m])).launch()
            assert total[0] == in_pairs(x[:m]) and np.array_equal(sums[:m], whole[:m])


def test_a_launch_allocates_nothing():
    x, limit = np.ones(1_000_000), cell(1)
    nodes = reduce(x, cell(0, float)), scan(x, x.copy()), compact(x, x.astype(int), cell())
    for node in (*nodes, *(node.limit(limit) for node in nodes)):
        limit[0] = 1
        node.launch()
        limit[0] = len(x)
        tracemalloc.start()
        try:
            node.launch()
            assert tracemalloc.get_traced_memory()[1] < 4096  # a few of Python's own objects
        finally:
            tracemalloc.stop()


X, INTS = np.zeros(4), np.zeros(4, int)


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (lambda: reduce(X, cell(0, float), "summ"), ValueError, "'sum'"),
        (lambda: reduce(X, np.zeros(2)), ValueError, r"make 'out' \(1,\)"),
        (lambda: reduce(X, cell()), TypeError, "cannot hold"),
        (lambda: reduce(INTS, cell(), "mean"), TypeError, "a mean is a float"),
        (lambda: reduce(INTS, cell(0, np.int32), "max"), TypeError, "cannot hold"),
        (lambda: reduce(X[:0], cell(0, float), "min"), ValueError, "no samples"),
        (lambda: reduce(X, X[:1]), ValueError, "share memory"),
        (lambda: reduce([1.0], cell(0, float)), TypeError, "not an array"),
        (lambda: reduce(X.astype(complex), X[:1]), TypeError, "complex128"),
        (lambda: scan(X, np.zeros(5)), ValueError, "make them alike"),
        (lambda: scan(X, X[::-1]), ValueError, "share memory"),
        (lambda: scan(X > 0, X > 0), TypeError, "cannot hold a sum"),
        (lambda: scan(X, np.broadcast_to(0.0, 4)), ValueError, "read-only"),
        (lambda: compact(X, INTS[:3], cell()), ValueError, "room for every index"),
        (lambda: compact(X, X.copy(), cell()), TypeError, "use int64"),
        (lambda: compact(X, INTS, INTS[:1]), ValueError, "share memory"),
        (lambda: scan(X, X).limit(3), TypeError, "a cell such as"),
        (lambda: scan(X, X).limit(cell(0, float)), TypeError, "a cell such as"),
        (lambda: eagle.deploy(bump).bind(X).limit(INTS), TypeError, "a cell such as"),
        (lambda: eagle.graph.opaque(int).limit(cell()), TypeError, "no samples of its own"),
    ],
)
def test_bad_arguments_are_refused(make, error, text):
    with pytest.raises(error, match=text) as caught:
        make()
    assert isinstance(caught.value, hawk.HawkError)


@hawk.kernel
def uneven(turns: Index, x: Mutable[Scalar], seen: Mutable[Table[Index]]):
    for _ in range(turns):
        x += 1
    seen[0] += 1


@pytest.mark.parametrize("dtype", [np.int64, np.int32, np.uint32])
def test_a_limit_is_read_at_each_launch_and_clamped(target, dtype):
    n, limit, seen, count = 3000, cell(0, dtype), cell(), cell()
    turns, (x, filled, copied), kept = 1 + np.arange(n) % 20, np.zeros((3, n)), np.zeros(n, int)
    bound = eagle.deploy(uneven, targets=(target,)).bind(turns, x, seen).limit(limit)
    others = fill(filled, 1), copy(turns, copied), compact(turns, kept, count)
    graph = graph_on(target, bound, *(node.limit(limit) for node in others))
    for asked in (1, 0, 2999, 67, n, n + 1, np.iinfo(dtype).max, np.iinfo(dtype).min):
        limit[0] = asked
        x[:] = filled[:] = copied[:] = kept[:] = seen[:] = 0
        graph.launch()
        bound.launch()
        covered = np.arange(n) < asked
        assert np.array_equal([x / 2, copied], [turns * covered] * 2)
        assert np.array_equal(filled, covered) and np.array_equal(kept, np.arange(n) * covered)
        assert seen[0] == 2 * count[0] == 2 * covered.sum()


def test_a_limited_view_leaves_its_owner_whole_and_shares_its_steps():
    x = np.zeros(3)
    bound, node = eagle.deploy(bump).bind(x), scan(x, x)
    bound.limit(cell(1)).launch()
    node.limit(cell(0)).launch()
    assert bound.launch().tolist() == [3, 2, 2]
    node.launch()
    assert x.tolist() == [3, 5, 7]


@hawk.kernel
def gather(i: Index, t: Table[Scalar], x: Mutable[Scalar]):
    x = t[i]


def test_samples_beyond_a_limit_cannot_fault_and_a_fault_stops_the_graph(target):
    limit, x, total = cell(2), np.zeros(4), cell(0, float)
    bound = eagle.deploy(gather, targets=(target,)).bind(np.array([0, 1, 9, 9]), np.ones(2), x)
    graph = graph_on(target, bound.limit(limit), reduce(x, total)).launch()
    assert total[0] == 2
    limit[0], total[0] = 4, 0
    with pytest.raises(IndexError, match=r"node 'gather'.* sample 2 "):
        graph.launch()
    assert total[0] == 0


def test_a_node_may_write_its_own_limit(target):
    @hawk.kernel
    def shrink(x: Mutable[Scalar], size: Mutable[Table[Index]]):
        x += 1
        size[0] -= 1

    x, size, kept = np.zeros(50_000), cell(40_000), np.zeros(50_000, int)
    bound = eagle.deploy(shrink, targets=(target,)).bind(x, size)
    graph_on(target, bound.limit(size)).launch()
    assert size[0] == 0 and x.sum() == 40_000
    size[0] = 20_001
    graph_on(target, compact(np.arange(50_000) % 2, kept, size).limit(size)).launch()
    assert size[0] == np.count_nonzero(kept) == 10_000


def test_edges_come_from_what_the_body_does_with_a_table_and_from_limits():
    @hawk.kernel
    def uses(
        i: Index,
        read: Mutable[Table[Index]],
        stored: Mutable[Table[Index]],
        added: Mutable[Table[Index]],
        measured: Series[Index],
    ):
        stored[i] = read[i]
        added[i] += len(measured)

    arrays, limit = np.zeros((4, 3), int), cell()
    graph = eagle.Graph()
    for array in (*arrays, limit):
        graph.add(fill(array, 0))
    graph.add(eagle.deploy(uses).bind(np.arange(3), *arrays).limit(limit)).add(fill(limit, 1))
    found = sorted((edge.src, edge.dst, edge.kind) for edge in graph.edges())
    assert found == [
        *[(0, 5, "RAW"), (1, 5, "WAW"), (2, 5, "RAW"), (2, 5, "WAW")],
        *[(4, 5, "RAW"), (4, 6, "WAW"), (5, 6, "WAR")],
    ]


@pytest.mark.parametrize("n", [5000, 250_000], ids=["tiled", "fused"])
def test_no_tile_runs_ahead_of_a_table_that_other_samples_fill(n):
    @hawk.kernel
    def rise(a: Param, x: Mutable[Scalar]):
        x = a * sample_index()

    @hawk.kernel
    def rank(v: Scalar, t: Table[Scalar], x: Mutable[Scalar]):
        x = hawk.math.searchsorted(t, v)  # it cannot fault, so only its table stops the tiling

    @hawk.kernel
    def last(t: Table[Scalar], x: Mutable[Scalar]):
        for x in t:  # noqa: B007
            pass

    rise, rank, last = eagle.deploy([rise, rank, last])
    v, (t, ranks, ends) = np.arange(n - 1.0, -1, -1), np.zeros((3, n))
    nodes = rise.bind(1, t), rank.bind(v, t, ranks), rise.bind(2, t), last.bind(t[-1:], ends)
    graph_on("host", *nodes, rise.bind(0, t)).launch()
    assert np.array_equal(ranks, v) and (ends == 2 * (n - 1)).all()


def levels_of(matrix, source, target="host"):
    plan = eagle.deploy(EXAMPLE["expand"], targets=(target,))
    graph, level = EXAMPLE["search"](matrix.indptr, matrix.indices, source, plan)
    graph.launch().launch()
    wanted = shortest_path(matrix, "D", unweighted=True, indices=source)
    assert np.array_equal(level, np.where(np.isfinite(wanted), wanted, -1))
    return graph


def directed(n, sources, targets):
    return sparse.csr_array((np.ones(len(sources)), (sources, targets)), (n, n))


@pytest.mark.parametrize(
    ("target", "vectors", "threads", "most"),
    [("numpy", "", 1, 100), ("host", "", 2, 50_000), ("host", "2x3", 5, 20_000)],
)
def test_the_search_finds_scipys_levels(target, vectors, threads, most, monkeypatch):
    monkeypatch.setenv("HAWK_HOST_VECTORS", vectors)
    hawk.set_num_threads(threads)
    rng = np.random.default_rng(5)
    for n, degree in itertools.product((1, 2, 67, most), (0, 1.5, 8)):
        levels_of(directed(n, *rng.integers(n, size=(2, int(degree * n)))), n // 2, target)
    star = directed(most, np.zeros(most - 1, int), np.arange(1, most))
    for source in (0, 7):
        levels_of(star + star.T, source, target)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_the_search_takes_either_index_type_and_only_a_vertex_as_its_source(dtype):
    starts, targets = np.array([0, 1, 2, 2], dtype), np.array([2, 0], dtype)
    graph, level = EXAMPLE["search"](starts, targets, 1)
    graph.launch()
    assert level.tolist() == [1, 0, 2]
    for source in (-2, 3):
        with pytest.raises(ValueError, match="from 0 to 2"):
            EXAMPLE["search"](starts, targets, source)


def test_a_level_costs_its_frontier():
    n = 50_000
    graph = levels_of(directed(n, np.arange(n - 1), np.arange(1, n)), 0)
    # The samples of every node in one launch: n to clear the levels, and four for each level.
    assert n < graph._built.control.progress <= 5 * n + 3


def test_a_limited_sum_costs_its_limit():
    x, limit = np.ones(1_000_000), cell(100)
    nodes = reduce(x, cell(0, float)), scan(x, x), compact(x, x.astype(int), cell())
    graph = graph_on("host", *(node.limit(limit) for node in nodes)).launch()
    assert 0 < graph._built.control.progress < 200
