"""Enough samples to fill a GPU many times, where a race or a lost sample would show."""

from concurrent.futures import ThreadPoolExecutor

import cupy as cp
import numpy as np
import pytest
from benchmarks import with_eagle, workloads

import eagle
import hawk
from hawk import Index, Mutable, Scalar, Table, Terminated
from hawk.math import atomic_add, atomic_max, sample_index

N = 1_000_003


@hawk.kernel
def count(goal: Index, k: Mutable[Index], done: Terminated):
    assert goal >= 0
    k += 1
    done = k >= goal


def bits(answer):
    if isinstance(answer, tuple | list):
        return [bits(part) for part in answer]
    return cp.asnumpy(answer).tobytes()


@pytest.mark.parametrize(
    ("row", "n"),
    [
        *((row, N) for row in ("spread", "descent", "paths")),
        *((row, 100_003) for row in ("uniform", "kepler", "lorenz", "gradient", "sort", "tree")),
    ],
)
def test_a_row_of_the_benchmark_has_the_hosts_bits_every_time(row, n):
    near = workloads.inputs(row, n)
    run = getattr(with_eagle, row)(**{name: cp.asarray(x) for name, x in near.items()})
    expected = bits(getattr(with_eagle, row)(**near)())
    assert all(bits(run()) == expected for _ in range(3))


def test_colliding_samples_lose_no_update():
    @hawk.kernel
    def collide(i: Index, counts: Mutable[Table[Index]], highest: Mutable[Table[Scalar]]):
        atomic_max(highest, i, sample_index() / 2)
        return atomic_add(counts, i, 1)

    counts, highest = cp.zeros(3, np.int64), cp.zeros(3)
    tickets = collide(cp.arange(N) % 3, counts, highest).get()
    for i in range(3):
        assert np.array_equal(np.sort(tickets[i::3]), np.arange(counts.get()[i]))
        assert highest.get()[i] == np.arange(N)[i::3][-1] / 2


def test_the_lowest_fault_is_the_one_that_is_raised():
    goals = np.arange(N) % 50
    goals[777_777::1000] = -1
    with pytest.raises(AssertionError) as raised:
        eagle.simulate(count, cp.asarray(goals), max_steps=99)
    assert raised.value.sample == 777_777


@pytest.mark.parametrize("node", ["reduce", "scan"])
def test_long_sums_have_the_hosts_bits(node):
    def summed(xp):
        out = xp.zeros(1 if node == "reduce" else len(x))
        getattr(eagle.nodes, node)(xp.asarray(x), out).launch()
        return bits(out)

    x = np.random.default_rng(0).normal(size=10 * N)
    assert summed(cp) == summed(np)


def test_threads_share_the_gpu():
    def run(i):
        goals = cp.arange(100_000) % (i + 2) + 1
        return bool((eagle.simulate(count, goals, max_steps=999).k == goals).all())

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(run, range(64)))
