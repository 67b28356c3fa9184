"""How the host lays scratch out, when it refills lanes that have some, and its loops' code."""

import numpy as np
import pytest
from compiler.scratch_kernels import with_scratch

from hawk.backend import Cache, discovery
from hawk.codegen import analyse, carried_arrays
from hawk.ir import Loop, Type, ops_named, parse, walk
from hawk.ir.limits import MAX_SCRATCH
from hawk.library import routines
from hawk.passes.pipeline import lower
from hawk.testing import Subject, scratch
from hawk_host import HostBackend
from hawk_host.codegen.kernel import write_kernel
from hawk_host.codegen.processor import Processor
from hawk_host.codegen.sizing import choose_shape
from hawk_host.runtime.kernels import CompiledKernel

AVX2 = Processor("x86_64-unknown-linux-gnu", "haswell", "+avx2,+fma")
ARRAY = "a: Mutable[Series[Scalar]]"
TREE = f"""
def tree(s: Mutable[Scalar], p: Scalar, {ARRAY}):
    for j in range(len(a)):
        a[j] = s + j
    for i in range(len(a) - 1, 0, -1):
        for j in range(i):
            a[j] = max(p * a[j + 1] + (1 - p) * a[j], s)
            s *= p
    return a[0]
"""


def lowered(program):
    return Subject(HostBackend()).lowered(program)


def analysed(source, **sizes):
    return analyse(lowered(with_scratch(source, **sizes)))


def relay(count, size):
    """A program that hands `x` through the last items of so many arrays, one after another."""
    lines = ["%x0: f64 = load() <x[0]>"]
    for k in range(count):
        lines += [f"scratch_new() <a{k}[{size}]>", f"%y{k}: f64 = add(%x{k}, f64(1.0))"]
        lines.append(f"scratch_store(i64({size}), %y{k}) <a{k}[{size}]>")
        lines.append(f"%x{k + 1}: f64 = scratch_load(i64({size})) <a{k}[{size}]>")
    return parse(f"program relay {{ mutable x: f64 {' '.join(lines)} store x[0] = %x{count} }}")


@pytest.mark.parametrize(("count", "size"), [(50, 1000), (3, MAX_SCRATCH)])
def test_arrays_in_a_row_take_the_room_of_one(count, size):
    program, x = lowered(relay(count, size)), np.arange(5.0)
    kernel = CompiledKernel(program, Cache())
    assert kernel.memory_size - kernel.dispatch.state <= 8 * size * kernel.dispatch.lanes + 128
    assert np.array_equal(Subject(HostBackend()).launch(program, 5, {"x": x})["x"], x + count)


def test_much_scratch_takes_fewer_vectors_and_then_fewer_lanes(monkeypatch):
    monkeypatch.delenv("HAWK_HOST_VECTORS", raising=False)
    sizes = 50, 5000, 100_000, 1 << 21, MAX_SCRATCH
    lanes = [choose_shape(analysed(TREE, a=size), AVX2).lanes for size in sizes]
    assert lanes[0] > lanes[1] and lanes[1:] == [8, 4, 2, 1]


def test_a_loop_with_shared_bounds_has_no_mask_gather_clamp_or_poll():
    analysis = analysed(TREE, a=201)
    text = write_kernel(analysis, choose_shape(analysis, AVX2), 96, AVX2).text
    assert not analysis.may_fault and "gather" not in text and "smax" not in text
    assert text.count("load atomic") == 2  # the outer loop, and the end of a group of lanes
    parts = choose_shape(analysis, AVX2).parts
    assert text.count("= load <4 x double>") == (2 + 2 + 1) * parts  # the rows, a step, the result


def test_the_lanes_of_a_sort_share_its_counter():
    analysis = analyse(lowered(parse(scratch.SORTING)))
    accesses = ops_named(analysis.program.body, "scratch_load", "scratch_store")
    assert [op.name for op in accesses if op.operands[0] in analysis.varying] == ["scratch_store"]


def test_the_conformance_case_is_refilled_and_moves_only_what_lives_across_the_loop():
    analysis = analyse(lowered(parse(scratch.FOLLOWING.replace("TYPE", str(Type.F64)))))
    moved = {life.array.name.split(".")[0]: ways for life, *ways in carried_arrays(analysis)}
    assert moved == {
        "into": [True, False],
        "through": [True, True],
        "past": [True, True],
        "between": [False, False],
        "out": [False, True],
    }
    inner = [loop for loop in walk(analysis.refilled.body) if isinstance(loop, Loop)]
    assert len(inner) == 2 and analysis.varying.isdisjoint(loop.arguments[0] for loop in inner)


def test_refill_is_declined_where_moving_an_array_would_cost_more_than_it_gains():
    source = f"""
def f(x: Mutable[Scalar], {ARRAY}):
    a[0] = x
    while x < 100:
        x += exp(-x) + a[0]
    return x + a[0]
"""
    assert analysed(source, a=8).refilled
    assert not analysed(source, a=8000).refilled


def test_a_loop_that_only_a_fault_ends_early_is_not_refilled():
    source = f"""
def f(x: Mutable[Scalar], k: Index, n: COUNT, {ARRAY}):
    a[k] = x
    for i in range(n):
        x += exp(-x) + a[k + i % 2]
    return x
"""
    assert analysed(source.replace("COUNT", "Index"), a=8).refilled
    assert not analysed(source.replace("COUNT", "Param[Index]"), a=8).refilled


COUNTING = f"""
def counting(k: Index, n: Param[Index], t: Mutable[Table[Index]], {ARRAY}):
    assert k != 3
    for i in range(len(a)):
        a[i] = 0.0
    for i in range(COUNT):
        a[k + i] += 1
        t[0] += 1
    return a[7]
"""


def test_a_fault_puts_no_loop_of_bounded_length_under_masks():
    analysis = analysed(COUNTING.replace("COUNT", "40"), a=48)
    loops = [loop for loop in walk(analysis.program.body) if isinstance(loop, Loop)]
    assert analysis.may_fault and len(loops) == 2 and not any(map(analysis.diverges, loops))


@pytest.mark.parametrize("target", ["host", "numpy"])
@pytest.mark.parametrize(("count", "n"), [("40", 0), ("n", 40)])
@pytest.mark.parametrize(("k", "kind", "done"), [(3, "assert", 0), (18, "index", 30)])
def test_a_sample_keeps_its_first_fault_and_has_no_effect_after_it(target, count, n, k, kind, done):
    on, program = (
        Subject(discovery.usable(discovery.named(target))),
        with_scratch(COUNTING.replace("COUNT", count), a=48),
    )
    program, sites = lower(program, Type.F64, on.backend.native, routines)
    found = on.launch(program, 3, {"k": [0, k, 8], "n": n, "t": [0]})
    assert (found["fault"][0], sites[found["fault"][1] - 1].kind) == (1, kind)
    assert found["t"][0] == 80 + done


def test_a_fault_still_ends_a_loop_with_no_bound_and_such_a_loop_polls():
    program = lowered(with_scratch(COUNTING.replace("COUNT", "n"), a=48))
    found = Subject(HostBackend()).launch(program, 1, {"k": 0, "n": 2**62, "t": [0]})
    assert found["fault"][0] == 0 and found["t"][0] == 48
    analysis = analysed(TREE.replace("range(i)", "range(int(p))"), a=201)
    text = write_kernel(analysis, choose_shape(analysis, AVX2), 96, AVX2).text
    assert text.count("load atomic") == 3
