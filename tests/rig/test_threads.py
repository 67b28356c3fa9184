"""Device code that reaches memory, parts and meets."""

import numpy as np
import pytest
from cuda.bindings import driver as cu

from rig.arrays import to_device
from rig.calls import checked
from rig.specimens import launch, load, ptx, run

AT = "%at = getelementptr i32, ptr %p, i32 %i\n"
ZEROS = np.zeros(128, "i4")


def test_loops_of_uneven_length_over_several_waves(driver):
    body = """
      %start = add i32 %i, 1
      br label %loop
    loop:
      %x = phi i32 [%start, %entry], [%tripled, %odd], [%halved, %even]
      %n = phi i32 [0, %entry], [%m, %odd], [%m, %even]
      %m = add i32 %n, 1
      %rest = urem i32 %x, 2
      %over = icmp eq i32 %x, 1
      %way = select i1 %over, i32 2, i32 %rest
      switch i32 %way, label %done [i32 0, label %even i32 1, label %odd]
    odd:
      %thrice = mul i32 %x, 3
      %tripled = add i32 %thrice, 1
      br label %loop
    even:
      %halved = lshr i32 %x, 1
      br label %loop
    done:
      store i32 %n, ptr %at
    """
    x, expected = np.arange(1, 10001), np.zeros(10000, "i4")
    while (x > 1).any():
        expected += x > 1
        x = np.where(x == 1, 1, np.where(x % 2, 3 * x + 1, x // 2))
    (steps,) = run(ptx("ptr %p", AT + body), 0 * expected, grid=100, block=100)
    assert np.array_equal(steps, expected)


def test_parameters_tables_local_arrays_and_calls(driver):
    prelude = """
    @table = internal addrspace(1) constant [4 x i32] [i32 10, i32 20, i32 30, i32 0]
    @more = internal addrspace(4) constant [4 x i32] [i32 100, i32 -200, i32 0, i32 0]
    define internal i32 @pick(ptr %array, i32 %k) noinline {
      %at = getelementptr i32, ptr %array, i32 %k
      %x = load i32, ptr %at
      ret i32 %x
    }"""
    body = """
      %own = alloca <4 x i32>
      %all = load <4 x i32>, ptr addrspace(1) @table
      store <4 x i32> %all, ptr %own
      %a = call i32 @pick(ptr %own, i32 %i)
      %b = call i32 @pick(ptr addrspacecast (ptr addrspace(4) @more to ptr), i32 %i)
      %slot = getelementptr i32, ptr %packed, i32 %i
      %c = load i32, ptr %slot
      %ab = add i32 %a, %b
      %abc = add i32 %ab, %c
      store i32 %abc, ptr %at
    """
    text = ptx("ptr %p, ptr byval([4 x i32]) align 8 %packed", AT + body, prelude)
    (sums,) = run(text, ZEROS[:4], np.int32([1, 2, 3, 4]).tobytes(), block=4)
    assert sums.tolist() == [111, -178, 33, 4]


@pytest.mark.parametrize(
    ("operation", "spelling", "type", "function"),
    [
        *(("add", f"i{8 * size}", f"i{size}", np.add) for size in (1, 4, 8)),
        *(("min", f"i{8 * size}", f"i{size}", np.minimum) for size in (1, 4, 8)),
        ("max", "i32", "i4", np.maximum),
        ("umin", "i64", "u8", np.minimum),
        ("or", "i8", "u1", np.bitwise_or),
        ("fadd", "float", "f4", np.add),
        ("fadd", "double", "f8", np.add),
        ("fminimum", "double", "f8", np.minimum),
        ("fmaximum", "float", "f4", np.maximum),
    ],
)
def test_colliding_atomics(driver, operation, spelling, type, function):
    body = f"""
      %k = urem i32 %i, 3
      %cell = getelementptr {spelling}, ptr %cells, i32 %k
      %at = getelementptr {spelling}, ptr %p, i32 %i
      %x = load {spelling}, ptr %at
      %old = atomicrmw {operation} ptr %cell, {spelling} %x monotonic
    """
    given = np.random.default_rng(1).integers(-100, 100, 60).astype(type)
    expected = np.ones(3, type)
    cells, _ = run(ptx("ptr %cells, ptr %p", body), expected, given, block=60)
    function.at(expected, np.arange(60) % 3, given)
    assert np.array_equal(cells, expected)


@pytest.mark.pretended
def test_atomics_take_turns_in_a_shuffled_order(driver):
    body = "%old = atomicrmw xchg ptr %cell, i32 %i monotonic\nstore i32 %old, ptr %at"
    olds, (last,) = run(ptx("ptr %p, ptr %cell", AT + body), ZEROS, np.int32([-1]), block=128)
    order = [last]
    while order[-1] >= 0:
        order.append(olds[order[-1]])
    assert sorted(order) == list(range(-1, 128)) != order[::-1]


def test_a_global_float_atomic_flushes_subnormals(driver):
    body = "%x = load float, ptr %p\n%old = atomicrmw fadd ptr %p, float %x monotonic"
    assert run(ptx("ptr %p", body), np.float32([1e-40]))[0] == 0


@pytest.mark.pretended
def test_a_thread_that_spins_starves_no_other(driver):
    body = """
      %is_first = icmp eq i32 %i, 0
      br i1 %is_first, label %wait, label %set
    wait:
      %seen = load volatile i32, ptr %p
      %go = icmp ne i32 %seen, 0
      br i1 %go, label %set, label %wait
    set:
      %old = atomicrmw add ptr %p, i32 1 monotonic
    """
    assert run(ptx("ptr %p", body), ZEROS[:1], block=64)[0] == 64


BARRIER = "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)"
MIRROR = f"""
  %mine = getelementptr i32, ptr addrspace(3) @tile, i32 %tid
  store volatile i32 %i, ptr addrspace(3) %mine
  {BARRIER}
  %other = sub i32 63, %tid
  %theirs = getelementptr i32, ptr addrspacecast (ptr addrspace(3) @tile to ptr), i32 %other
  %x = load volatile i32, ptr %theirs
  store i32 %x, ptr %at
"""


@pytest.mark.parametrize(
    ("tile", "shared"),
    [("addrspace(3) global [64 x i32] undef", 0), ("external addrspace(3) global [0 x i32]", 256)],
)
@pytest.mark.pretended
def test_shared_memory_needs_its_barrier(driver, tile, shared):
    def is_mirrored(body):
        text = ptx("ptr %p", AT + body, f"@tile = {tile}")
        (out,) = run(text, ZEROS, grid=2, block=64, shared=shared)
        return np.array_equal(out, np.arange(128) ^ 63)

    assert is_mirrored(MIRROR)
    assert not is_mirrored(MIRROR.replace(BARRIER, ""))


LANE = np.arange(128) % 32
THIRDS = np.arange(128) % 3 == 0
BALLOTS = np.repeat(np.packbits(THIRDS, bitorder="little").view("i4"), 32)
THIRD = "%rest = urem i32 %i, 3\n%third = icmp eq i32 %rest, 0\n"


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("vote.ballot.sync(i32 -1, i1 %third)", BALLOTS),
        ("shfl.sync.idx.i32(i32 -1, i32 %i, i32 5, i32 31)", np.arange(128) - LANE + 5),
        ("shfl.sync.idx.i32(i32 -1, i32 %i, i32 1, i32 6175)", np.arange(128) // 8 * 8 + 1),
        ("shfl.sync.down.i32(i32 -1, i32 %i, i32 4, i32 31)", np.arange(128) + 4 * (LANE < 28)),
        ("shfl.sync.up.i32(i32 -1, i32 %i, i32 4, i32 0)", np.arange(128) - 4 * (LANE >= 4)),
        ("shfl.sync.bfly.i32(i32 -1, i32 %i, i32 9, i32 31)", np.arange(128) ^ 9),
        ("read.ptx.sreg.lanemask.lt()", 2**LANE - 1),
        ("barrier.cta.red.popc.aligned.all(i32 0, i1 %third)", np.repeat([22, 21], 64)),
    ],
)
def test_warp_operations(driver, call, expected):
    body = f"{AT}{THIRD}%x = call i32 @llvm.nvvm.{call}\nstore i32 %x, ptr %at"
    assert np.array_equal(run(ptx("ptr %p", body), ZEROS, grid=2, block=64)[0], expected)


@pytest.mark.pretended
def test_a_ballot_under_a_branch_must_name_only_those_there_or_gone(violation):
    body = f"""{AT}{THIRD}
      br i1 %third, label %some, label %done
    some:
      %here = call i32 @llvm.nvvm.activemask()
      %x = call i32 @llvm.nvvm.vote.ballot.sync(i32 MASK, i1 1)
      store i32 %x, ptr %at
      br label %done
    done:
    """
    (ballots,) = run(ptx("ptr %p", body.replace("MASK", "%here")), ZEROS, block=128)
    assert np.array_equal(ballots, BALLOTS * THIRDS)
    body = body.replace("MASK", "-1")
    assert np.array_equal(run(ptx("ptr %p", body), ZEROS, block=128)[0], ballots)
    waiting = body + "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)"
    with violation("LAUNCH_FAILED", "never arrive"):
        run(ptx("ptr %p", waiting), ZEROS, block=128)


@pytest.mark.parametrize(
    ("offset", "access", "status"),
    [
        (6, "store i8 1, ptr %at", "ILLEGAL_ADDRESS"),
        (-1, "store i8 1, ptr %at", "ILLEGAL_ADDRESS"),
        (4, "store i32 1, ptr %at", "ILLEGAL_ADDRESS"),
        (0, "load volatile i64, ptr %at", "ILLEGAL_ADDRESS"),
        (8, "load volatile i32, ptr %at", "ILLEGAL_ADDRESS"),
        (6, "atomicrmw add ptr %at, i8 1 monotonic", "ILLEGAL_ADDRESS"),
        (2, "store i32 1, ptr %at", "MISALIGNED_ADDRESS"),
        (0, "call void @llvm.trap()", "LAUNCH_FAILED"),
    ],
)
@pytest.mark.pretended
def test_a_bad_access_poisons_the_context(violation, offset, access, status):
    body = f"%at = getelementptr i8, ptr %p, i64 {offset}\n{access}"
    with violation(status):
        run(ptx("ptr %p", body), np.zeros(6, "u1"))
    assert cu.cuMemAlloc(8)[0].name == f"CUDA_ERROR_{status}"


@pytest.mark.pretended
def test_one_lane_past_the_end_is_caught(violation):
    with violation("ILLEGAL_ADDRESS"):
        run(ptx("ptr %p", AT + "store i32 1, ptr %at"), ZEROS[:127], block=128)


def test_lanes_may_reach_different_allocations(driver):
    body = f"{THIRD}%p = select i1 %third, ptr %a, ptr %b\n{AT}store i32 1, ptr %at"
    a, b = run(ptx("ptr %a, ptr %b", body), ZEROS, ZEROS, block=128)
    assert np.array_equal(a, THIRDS) and np.array_equal(b, ~THIRDS)


def test_another_devices_memory_is_out_of_reach(violation):
    array = to_device(ZEROS, device=1)
    with violation("ILLEGAL_ADDRESS", "another device"):
        launch(load(ptx("ptr %p", "store i32 1, ptr %p")), array)
        checked(cu.cuCtxSynchronize())


@pytest.mark.pretended
def test_memory_read_through_the_cache_must_not_be_written(violation):
    body = "%x = load i32, ptr %source\nstore i32 %x, ptr %target"
    copy, array = load(ptx("ptr noalias readonly %source, ptr %target", body)), to_device(ZEROS)
    launch(copy, array, array[1:])
    array.get()
    with violation("LAUNCH_FAILED", "with .nc"):
        launch(copy, array, array)
        array.get()
