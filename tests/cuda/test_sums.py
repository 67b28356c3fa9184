"""Reduce, scan, compact and limits on a GPU: the host's bits, with no word from the host."""

import numpy as np
import pytest

import eagle
import hawk
from eagle import Graph, SkipGuard, repeat_while
from eagle.nodes import compact, copy, fill, reduce, scan
from hawk import Index, Mutable, Scalar, Table


def assert_same_bits(cp, make, *values):
    """`make` gives a node on arrays with these values."""
    here, there = ([xp.asarray(np.copy(one)) for one in values] for xp in (np, cp))
    make(*here).launch()
    make(*there).launch()
    assert [one.get().tobytes() for one in there] == [one.tobytes() for one in here]
    return here


def rough(n, dtype=np.float64):
    """Numbers whose sum shows the order of adding."""
    random = np.random.default_rng(n)
    return (random.normal(size=n) * 10.0 ** random.integers(0, 8, n)).astype(dtype)


@pytest.mark.parametrize("op", ["sum", "min", "max", "mean", "any", "all"])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i4"])
def test_reduce(cp, op, dtype):
    for n in (1, 9, 4099):
        assert_same_bits(cp, lambda x, out: reduce(x[::-1], out, op), rough(n, dtype), [7.0])


@pytest.mark.parametrize("n", [0, 1, 8, 65, 4099])
def test_sums_scans_and_indices_of_any_length(cp, n):
    rows = np.stack([rough(n), rough(n)[::-1]])
    assert_same_bits(cp, reduce, rows, [7.0, 7.0])
    assert_same_bits(cp, scan, rows, 0 * rows)
    assert_same_bits(cp, lambda x: scan(x, x), rough(n, "f4"))
    mask, out, count = assert_same_bits(cp, compact, rough(n) > 0, np.full(n, -1), [-1])
    assert np.array_equal(out[: count[0]], np.flatnonzero(mask))


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_a_scan_of_weights_never_steps_back_and_stands_still_at_a_zero(cp, dtype):
    weights = abs(rough(4099, dtype)) * (np.random.default_rng(0).random(4099) < 0.5)
    rises = np.diff(assert_same_bits(cp, scan, weights, 0 * weights)[1], prepend=0)
    assert (rises >= 0).all() and not rises[weights == 0].any()


@pytest.mark.parametrize("n", [7, 64, 65, 505, 512, 513, 4096, 4097])
def test_a_sum_is_pairwise_however_much_the_last_kernel_takes(cp, n):
    items = np.append(rough(n), np.zeros(2**13 - n))
    while len(items) > 1:
        items = items[::2] + items[1::2]
    assert assert_same_bits(cp, reduce, rough(n), [7.0])[1] == items


def test_floats_are_refused_as_indices_for_what_they_are(cp):
    with pytest.raises(hawk.HawkError, match="'out' is float64, which cannot hold indices"):
        compact(cp.zeros(3), cp.zeros(3), cp.asarray([0]))


@hawk.kernel
def double(x: Mutable[Scalar]):
    x *= 2


@pytest.mark.parametrize("dtype", ["i8", "i4", "u4"])
@pytest.mark.parametrize("limit", [-3, 0, 1, 70, 10**6])
def test_a_limit_covers_the_same_samples(cp, dtype, limit):
    def graph(x, y, total, indices, count, cell):
        bound = eagle.deploy(double).bind(x).limit(cell)
        bound.launch()
        nodes = [copy(x, y), scan(y, y), reduce(y, total), compact(x, indices, count), fill(x, 1)]
        result = Graph().add(bound)
        for node in nodes:
            result.add(node.limit(cell))
        return result

    cell = np.array([limit]).astype(dtype)
    assert_same_bits(cp, graph, rough(150), np.ones(150), [7.0], np.full(150, -1), [-1], cell)


def test_a_kernel_that_writes_its_own_limit_covers_what_it_was(cp, driver):
    @hawk.kernel
    def clear(k: Mutable[Index]):
        k = 0

    def graph(k):
        return Graph().add(eagle.deploy(clear).bind(k).limit(k[:1]))

    (k,) = assert_same_bits(cp, graph, np.full(2000, 1700))
    assert np.count_nonzero(k) == 300
    # The rig starts all threads together. A GPU does not, so one thread must read it first.
    kept = graph(cp.asarray([1])).build()
    assert [node.action.name for node in driver.execs[-1].source.nodes] == ["begin", "kernel"]


def test_a_loop_over_a_shrinking_set_never_comes_back_to_the_host(cp, driver):
    @hawk.kernel
    def halve(i: Index, x: Mutable[Table[Index]]):
        x[i] = x[i] // 2

    def loop(x, alive, count):
        step = eagle.deploy(halve).bind(alive, x).limit(count)
        return repeat_while([step, compact(x, alive, count)], SkipGuard.nonzero(count), 99)

    x, _, _ = assert_same_bits(cp, loop, np.arange(100), np.arange(100), [100])
    assert not x.any() and driver.counts["graph"] == 1
    assert driver.counts["DtoH"] == 1 + 3  # the loop's tally, and this test's three arrays


def test_a_sum_spreads_over_the_whole_gpu_in_few_kernels(cp, driver, monkeypatch):
    from hawk_cuda.graphs.nodes import CudaGraph

    grids, add = [], CudaGraph.add_kernel
    monkeypatch.setattr(CudaGraph, "add_kernel", lambda *a: grids.append(a[-1].blocks) or add(*a))
    driver.multiprocessors, driver.resident_blocks = 100, 8
    Graph().add(reduce(cp.empty(10**6), cp.empty(1))).build()
    assert grids[0] == 800 and len(grids) == 6
