"""What our PTX does inside a warp, and what NVIDIA's assembler makes of the benchmark's kernels."""

import re
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
import rig
from benchmarks import sass, workloads
from benchmarks.with_eagle import fall, orbit, oscillate, oscillate_for

import eagle
import hawk
from hawk import Index, Mutable, Scalar, Table, Terminated
from hawk.backend import Arguments, Cache, ControlBlock, discovery
from hawk.definition import Signature
from hawk.math import step_index
from hawk.testing import Subject
from hawk_cuda.codegen.block import Control

if rig.UNAVAILABLE:
    pytest.skip(rig.UNAVAILABLE, allow_module_level=True)

from rig.arrays import to_device
from rig.assembler import assemble
from rig.ptx.launch import Wave
from rig.ptx.operands import LANES


def on_cuda(function):
    return eagle.deploy(hawk.kernel(function), targets=("cuda",))


@pytest.mark.parametrize("step", [oscillate, oscillate_for, fall, orbit])
def test_an_ensemble_assembles_with_its_state_in_registers(driver, step):
    """With `-s` it prints the registers."""
    plan = on_cuda(step)
    given = {slot.name: 1 for slot in Signature.of(plan.kernel).slots if not slot.role.is_mask}
    eagle.simulate(plan, samples=1, max_steps=1, **given)
    (ptx,) = driver.ptx
    assembly = assemble(ptx, "sm_90")
    print(f"\n{step.__name__}: {assembly.registers} registers")
    assert (assembly.spill_bytes, assembly.stack_bytes) == (0, 0)
    assert assembly.registers <= 128  # or a multiprocessor could not hold 512 threads


@pytest.fixture
def issued(driver, monkeypatch):
    """By opcode, how many instructions the warps issue, and how many the threads execute."""
    driver.multiprocessors = driver.resident_blocks = 1
    warps, threads, execute = Counter(), Counter(), Wave._execute

    def counting(wave, block, values, send):
        count = len(set((values[LANES] >> 5).tolist()))
        for instruction in block.code:
            warps[instruction.opcode] += count
            threads[instruction.opcode] += len(values[LANES])
        execute(wave, block, values, send)

    monkeypatch.setattr(Wave, "_execute", counting)
    return warps, threads


def springs(steps):
    given = {"k": 2.0, "c": 0.1, "dt": 0.01, "y": [1, 0], "max_steps": 10**6}
    result = eagle.simulate(on_cuda(oscillate_for), steps=steps, **given)
    assert np.array_equal(result.sample_steps, steps)


def test_a_thread_that_finishes_takes_the_next_sample(driver, issued):
    steps = workloads.inputs("spread", 3000)["steps"]
    springs(steps)
    warps, threads = (counts["fma.rn.f64"] for counts in issued)
    assert threads % steps.sum() == 0  # no thread makes an iteration too many
    waiting = steps.sum() / (32 * np.maximum.reduceat(steps, np.arange(0, 3000, 32)).sum())
    assert waiting < 0.3 and threads / (32 * warps) > 0.85
    assert driver.counts["kernel"] == 1


def test_more_steps_touch_no_more_memory(issued):
    def accesses(steps):
        issued[1].clear()
        springs(np.full(64, steps))
        return {op: n for op, n in issued[1].items() if op.startswith(("ld.", "st.", "atom."))}

    few, many = accesses(20), accesses(2000)
    polls = many.pop("ld.volatile.global.b64") - few.pop("ld.volatile.global.b64")
    assert few == many and 0 < polls < 64 * 2000 / 200


def same_bits(a, b):
    return np.array_equal(np.isnan(a), np.isnan(b)) and np.array_equal(
        *(np.where(np.isnan(x), 0, x).view(np.int64) for x in (a, b))
    )


@pytest.mark.parametrize(
    "divisor", [3.0, -7200.0, 0.1, 2 - 2.0**-52, 1 + 2.0**-52, 1e120, -1e-120, 1e300, 5e-324, 0.0]
)
def test_a_loop_divides_by_a_constant_exactly(driver, divisor):
    def shrink(x: Mutable[Scalar]):
        x /= divisor

    random = np.random.default_rng(0)
    # A quotient is hardest to round where it is nearly half way between two floats.
    halves = [Fraction(2 * int(k) + 1, 2**53) for k in random.integers(2**52, 2**53, 1000)]
    hard = [float(half * Fraction(divisor)) for half in halves]
    ends = np.ldexp(random.uniform(-2, 2, 2097), np.arange(-1074, 1023))
    x = np.concatenate([hard, ends, [0.0, -0.0, np.inf, -np.inf, np.nan]])
    with np.errstate(all="ignore"):
        assert same_bits(eagle.simulate(on_cuda(shrink), x, max_steps=1).x, x / divisor)


def test_an_ordinary_dividend_needs_no_division(issued):
    def shrink(x: Mutable[Scalar]):
        x /= 7

    eagle.simulate(on_cuda(shrink), np.array([1.0, -1e100, 1e-100, 1e300]), max_steps=5)
    assert issued[1]["div.rn.f64"] == 5


@pytest.mark.parametrize("terms", [3, 300])
def test_a_loop_reads_constants_from_a_pool_as_far_as_that_goes(driver, terms):
    addends = (1 + np.random.default_rng(0).random(terms)).tolist()
    kernel = hawk.kernel("def f(x: Mutable[Scalar]):" + "".join(f"\n x += {a}" for a in addends))
    result = eagle.simulate(eagle.deploy(kernel, targets=("cuda",)), np.zeros(1), max_steps=2)
    assert result.x[0] == np.cumsum(2 * addends)[-1]
    assert f"pool[{8 * min(terms, 256)}]" in driver.ptx[-1]


def counts(goal: Index, k: Mutable[Index], done: Terminated):
    k += 1
    done = k >= goal


def counts_steps(goal: Index, k: Mutable[Index], done: Terminated):
    k = step_index() + 1
    done = k >= goal


@pytest.mark.parametrize("step", [counts, counts_steps])
@pytest.mark.parametrize("limit", [1, 15, 16, 17, 257, 2**31, 2**32, 2**32 + 1, 2**63 - 1])
def test_a_narrow_counter_keeps_a_wide_limit(driver, step, limit):
    goals = np.arange(1, 300, 5)
    result = eagle.simulate(on_cuda(step), goals, 0, max_steps=limit)
    assert result.k.tolist() == result.sample_steps.tolist() == np.minimum(goals, limit).tolist()


def test_the_listing_gives_the_shortest_way_round_the_busiest_loop():
    lines = [
        *[".L_a:", "DADD R0, R0, R0", "@P0 BRA `(.L_a)"],
        *[".L_b:", "DMUL R0, R0, R0", "@P0 BRA `(.L_c)", "DADD R0, R0, R0", "CALL.REL `(slow)"],
        *[".L_c:", "@P1 DFMA R0, R0, R0, R0", "@P0 BRA P1, `(.L_b)", "EXIT"],
    ]
    listing = "\n".join(line if ":" in line else f"    /*00a0*/   {line} ;" for line in lines)
    assert sass.hot_path(sass.parsed(listing)) == (*lines[4:6], *lines[9:11])


def endless(iterations: Index, x: Mutable[Scalar], done: Terminated):
    for _ in range(iterations):
        x += 1
    done = step_index() >= 20


def endless_everywhere(iterations: Index, x: Mutable[Scalar], done: Terminated):
    x += 1
    done = step_index() >= iterations


@pytest.mark.parametrize("step", [endless, endless_everywhere])
def test_a_warp_ends_when_only_some_of_its_threads_see_the_cancellation(driver, step):
    """In `endless` those poll in an inner loop, and exit while the others wait for their vote."""
    on = Subject(discovery.usable(discovery.named("cuda")))
    program, n = on.stepping([step]), 200
    iterations = np.where(np.arange(n) % 7 == 3, 2**62, 1)
    given = {
        "iterations": iterations,
        "x": np.zeros(n),
        ".finished": iterations < 0,
        ".steps": 0 * iterations,
    }
    arrays = {name: on.put(array) for name, array in given.items()}
    control = ControlBlock()
    control.reset()
    arguments = Arguments(arrays | {".max_steps": np.array(2**62)}, n, 0, control, on.device)
    task = on.backend.compile(program, Cache()).bind(arguments)
    task.start(0, n)
    assert not task.wait(0.2)
    control.cancel = 1
    assert any(task.wait(0.1) for _ in range(300))
    assert not arrays["x"].get()[iterations > 1].any()


def outside(k: Index, t: Table[Scalar], x: Mutable[Scalar]):
    x = t[k]


def divides(k: Index, x: Mutable[Index]):
    assert k < 50, "too great"
    x //= k


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_branches_that_fault_the_error_is_wholly_one(driver, order):
    """On a GPU both may begin before either faults. Here they do, for no `begin` sees a fault."""

    def blinded(ptx):
        load = rf"ld\.global\.b64\s+(\S+), \[\S+\+{8 * Control.FAULT}\]"
        blind = re.sub(load, rf"mov.b64 \1, {ControlBlock.NO_FAULT}", ptx)
        return blind if ".entry begin" in ptx else ptx

    driver.rewrite_ptx = blinded
    table, k = to_device(np.ones(9)), to_device(np.arange(32))
    x, y = to_device(np.zeros(32)), to_device(np.full(32, 6))
    branches = [on_cuda(outside).bind(k, table, x), on_cuda(divides).bind(k, y)]
    with pytest.raises(hawk.Fault) as caught:
        eagle.Graph().add_group(branches[::order]).launch()
    assert (x.get()[2], y.get()[2]) == (1, 3)
    error = caught.value
    found = str(error).split("'")[1], error.sample, isinstance(error, IndexError)
    assert found in [("outside", 9, True), ("divides", 0, False)]
