"""The code generator's shortcuts are taken, and change no result."""

import itertools
import math

import numpy as np
import pytest

import eagle
import hawk
from hawk import Bool, Index, Int32, Mutable, Param, Scalar, Terminated, Vector
from hawk.backend import Arguments, Cache, ControlBlock
from hawk.codegen import analyse, with_deadlines
from hawk.ir import Const, Program, Role, Slot, Type
from hawk.ir.builder import Builder
from hawk.ir.values import TRUE
from hawk.library import routines
from hawk.math import step_index
from hawk.passes.pipeline import lower
from hawk_host.graphs import fusion
from hawk_host.runtime import jit, kernels, sweep
from hawk_host.runtime.executable import HostExecutable

LOW, HIGH = -(2**63), 2**63 - 1
EDGES = [LOW, LOW + 1, LOW + 3, -2, -1, 0, 1, 3, HIGH - 3, HIGH - 1, HIGH]


def lowered(kernel):
    return lower(kernel.program, Type.F64, frozenset(), routines)[0]


def has_deadline(kernel):
    analysis = analyse(lowered(kernel))
    return with_deadlines(analysis) is not analysis


def run(executable, samples, **arrays):
    """The finished task."""
    control = ControlBlock()
    control.reset()
    task = executable.bind(Arguments(arrays, samples, 0, control))
    task.start(0, samples)
    while not task.wait(1):
        pass
    assert control.progress == samples
    return task


@pytest.mark.parametrize(
    ("stop", "is_deadline"),
    [
        ("k >= goal", True),
        ("not k < goal", True),
        ("i + first >= goal", True),
        ("k + cap >= goal", True),
        ("k > 2", True),
        (f"k > {HIGH - 1}", True),
        (f"k > {HIGH}", False),
        ("k > goal", False),
        ("k <= goal", False),
        ("k + i >= goal", False),
    ],
)
def test_a_counted_stop_at_the_ends_of_the_integers(stop, is_deadline):
    kernel = hawk.kernel(f"""
def count(first: Index, goal: Index, cap: Index):
    k, x = first, 0.0
    for i in range(cap):
        k += 1
        x += 1
        if {stop}:
            break
    return k, x
""")
    assert has_deadline(kernel) == is_deadline
    arguments = np.array([*itertools.product(EDGES, EDGES, [LOW, -1, 0, 1, 2, 3, 4, 9])]).T
    expected = eagle.deploy(kernel, targets=("numpy",)).run(*arguments)
    assert np.array_equal(kernel(*arguments), expected)


def test_a_deadline_leaves_the_other_tests_and_the_faults():
    @hawk.kernel
    def step(goal: Index, bad: Index, x: Mutable[Scalar], done: Terminated):
        assert step_index() != bad
        x += 1
        done = step_index() + 1 >= goal or x > 6

    goal = np.array([LOW, 0, 1, 2, 5, 7, 8, HIGH])
    for cap in (0, 1, 5, HIGH):
        result = eagle.simulate(step, goal, -1, max_steps=cap)
        steps = np.clip(goal, 1, 7)
        assert np.array_equal(result.sample_steps, np.minimum(steps, cap))
        assert np.array_equal(result.finished, steps <= cap)
    with pytest.raises(AssertionError, match="sample 4"):
        eagle.simulate(step, goal, 2, max_steps=9)


@hawk.kernel
def climb(x: Mutable[Scalar], count: Index, odd: Mutable[Bool]):
    for _ in range(count):
        x += 1
        odd = not odd


@pytest.mark.parametrize("vectors", ["4x1", "4x3"])
def test_short_samples_skip_the_refill_and_long_ones_among_them_do_not(monkeypatch, vectors):
    monkeypatch.setenv("HAWK_HOST_VECTORS", vectors)
    monkeypatch.setattr(kernels, "_WORTH_COMPILING", 5000)
    executable, draw = HostExecutable(lowered(climb), Cache()), np.random.default_rng(0)

    def ticks(count, stride=1):
        n = len(count)
        memory, odd = np.arange(float(n * stride)), np.zeros(n * stride, bool)[::stride]
        expected = memory.copy()
        expected[::stride] += count.clip(0)
        task = run(executable, n, x=memory[::stride], count=count, odd=odd)
        assert np.array_equal(memory, expected)
        assert np.array_equal(odd, count.clip(0) % 2)
        return task.record.ticks

    assert ticks(np.full(6000, 100)) > 0
    assert not executable.kernel.masked.address()
    assert ticks(np.full(6000, 2)) > 0
    for n, stride in itertools.product([1, 5, 12, 1021, 5003], [1, 3]):
        count = draw.integers(-1, 6, n)
        assert ticks(count, stride) == 0
        count[[n // 2, -1]] = 300
        count[draw.random(n) < 0.002] = 40
        assert ticks(count, stride) >= 300
    for iterations in range(45):  # either side of where it gives up
        ticks(np.full(30, iterations))


def test_a_fault_among_short_samples(monkeypatch):
    @hawk.kernel
    def divide(x: Mutable[Index], count: Index, by: Index):
        for _ in range(count):
            x += 6 // by

    monkeypatch.setattr(kernels, "_WORTH_COMPILING", 0)
    for long in (2, 900):
        x, count, by = np.zeros(3000, int), np.full(3000, 2), np.full(3000, 6)
        count[1501], by[[1500, 2999]] = long, 0
        with pytest.raises(ZeroDivisionError, match="sample 1500"):
            divide(x, count, by)
        assert np.array_equal(x, count * (by > 0))


@pytest.mark.parametrize("vectors", ["2x4", "8x3"])
def test_the_last_samples_keep_their_own_state_and_deadlines(monkeypatch, vectors):
    monkeypatch.setenv("HAWK_HOST_VECTORS", vectors)
    executable, draw = HostExecutable(lowered(climb), Cache()), np.random.default_rng(1)
    for n in range(1, 60):
        x, count = np.arange(n) / 64, draw.integers(50, size=n) ** 2
        run(executable, n, x=x, count=count, odd=np.zeros(n, bool))
        assert np.array_equal(x, np.arange(n) / 64 + count)


def test_a_masked_loop_knows_its_iterations_beforehand():
    """Its limit is too small for a refill, and no lane has another way out."""
    builder = Builder()
    count, iterations = (
        Slot("count", Role.INPUT, Type.I64),
        Slot("iterations", Role.RESULT, Type.I64),
    )
    enters = builder.op(
        "lt", Const(Type.I64, 0), builder.op("load", type=Type.I64, attribute=count.rows[0])
    )
    limit = builder.select(enters, Const(Type.I64, 5), Const(Type.I64, 0))
    made, *_ = builder.repeat(limit, [], lambda _: [TRUE])
    program = Program(
        "count", (count, iterations), builder.block.region([made]), tuple(iterations.rows)
    )
    counts, results = np.arange(43) % 3, np.full(43, -1)
    run(HostExecutable(program, Cache()), 43, count=counts, iterations=results)
    assert np.array_equal(results, 5 * (counts > 0))


def placed(n, dtype, offset):
    """Zeros that begin `offset` bytes into a cache line, and the zeros around them."""
    size = n * np.dtype(dtype).itemsize
    memory = np.zeros(size + 256, np.uint8)
    start = 64 + (offset - memory.ctypes.data) % 64
    return memory[start : start + size].view(dtype), (memory[:start], memory[start + size :])


def test_stores_past_the_caches_at_any_alignment(monkeypatch):
    @hawk.kernel
    def split(x: Scalar, a: Mutable[Scalar], b: Mutable[Scalar]):
        a, b = x + 1, x + 2

    texts, library = [], jit.Library
    monkeypatch.setattr(jit, "Library", lambda text, *r: texts.append(text) or library(text, *r))
    monkeypatch.setattr(sweep, "_CACHES", 0)
    monkeypatch.setattr(fusion, "_FEWEST_SAMPLES", 0)
    executable, plan = HostExecutable(lowered(split), Cache()), eagle.deploy(split)
    for n, *offsets in itertools.product([1, 64, 1000, 400_003], [0, 8, 33], [0, 8, 32]):
        x, ((a, near_a), (b, near_b)) = np.arange(float(n)), (placed(n, float, o) for o in offsets)
        assert run(executable, n, x=x, a=a, b=b).dispatch.streams
        assert np.array_equal([a, b], [x + 1, x + 2])
        assert not any(part.any() for part in (*near_a, *near_b))
    assert ("!nontemporal" in texts[0]) == jit.processor().is_x86

    x, planes = np.arange(5003.0), [placed(5003, float, 0)[0] for _ in range(4)]
    eagle.Graph().add(plan.bind(x, *planes[:2])).add(plan.bind(*planes[1:])).launch()
    assert np.array_equal(planes, [x + 1, x + 2, x + 3, x + 4])


def test_strided_and_shared_rows_of_each_size():
    @hawk.kernel
    def copy(x: Vector[2], j: Int32, b: Bool, k: Mutable[Int32], c: Mutable[Bool]):
        k, c = j, b
        return x

    for n in (1, 7, 9, 1031, 2500):
        x, j = np.arange(4.0 * n).reshape(2, -1), np.arange(2 * n, dtype=np.int32)
        for given in (x[:, ::-2], j[::2], (j % 3 == 0)[::2]), ([1.5, 2.5], -7, True):
            k, c = np.zeros((n, 2), np.int32), np.zeros((n, 2), bool)
            assert (np.transpose(given[0]) == copy(*given, k[:, 0], c[:, 0]).T).all()
            assert (k[:, 0] == given[1]).all()
            assert (c[:, 0] == given[2]).all()
            assert not k[:, 1].any()
            assert not c[:, 1].any()


def test_the_plainest_processor_converts_integers_and_reaches_libm(monkeypatch):
    monkeypatch.setenv("HAWK_HOST_CPU", "generic")

    @hawk.kernel
    def convert(i: Index, half: Param):
        return float(i), float(i) * half + half, float(math.floor(half * (i % 8)))

    ties = [2**e + k * 2 ** (e - 53) + d for e in range(53, 63) for k in (1, 3) for d in (-1, 0, 1)]
    whole = np.array([*EDGES, 2**31, 2**32, 2**32 - 1, *ties])
    whole = np.concatenate([whole, -whole, np.random.default_rng(0).integers(LOW, HIGH, 999)])
    floats, fused, floors = convert(whole, 0.5)
    assert floats.tobytes() == whole.astype(float).tobytes()
    assert np.array_equal(fused, floats * 0.5 + 0.5)
    assert np.array_equal(floors, whole % 8 // 2)
