"""Instructions that no host has, against values from the PTX manual's definitions; and refusals."""

import numpy as np
import pytest
from cuda.bindings import driver as cu

from rig.assembler import Rejected, assemble
from rig.ptx.arithmetic import meaning
from rig.specimens import load, ptx, run

ONES, TINY = 2**32 - 1, 2.0**-52


@pytest.mark.parametrize(
    ("opcode", "operands", "expected"),
    [
        ("bfe.s32", (0x0F00, 8, 4), -1),
        ("bfe.s32", (-(2**31), 28, 12), -8),
        ("bfe.s32", (-1, 3, 0), 0),
        ("bfe.u64", (2**63, 60, 40), 8),
        ("bfi.b32", (0xAB, ONES, 4, 8), 0xFFFFFABF),
        ("bfind.u32", (0,), ONES),
        ("bfind.s64", (-9,), 3),
        ("bfind.shiftamt.u32", (1,), 31),
        ("prmt.b32", (0x33221180, 0x77665544, 0x8705), 0xFF778055),
        ("lop3.b32", (0b1100, 0b1010, 0b0110, (0xF0 & 0xCC) ^ 0xAA), 0b1110),
        ("shf.l.clamp.b32", (5, 9, 40), 5),
        ("shl.b16", (1, 65536), 0),
        ("shr.s64", (-5, 200), -1),
        ("mad.wide.s32", (-(2**31), 4, 1), 1 - 2**33),
        ("mul.hi.s64", (-(2**63), -6), 3),
        ("div.s32", (-7, 2), -3),
        ("min.f64", (0.0, -0.0), -0.0),
        ("max.f32", (np.nan, -2.0), -2.0),
        ("testp.subnormal.f32", (1e-40,), True),
        ("fma.rn.f64", (1 + TINY, 1 - TINY, -1.0), -(TINY**2)),
        ("cvt.rni.s32.f64", (2.5,), 2),
        ("cvt.rmi.s32.f32", (-0.25,), -1),
        ("cvt.rzi.u64.f64", (1e30,), 2**64 - 1),
        ("cvt.rzi.u32.f32", (-3.0,), 0),
        ("cvt.rzi.s64.f64", (np.nan,), -(2**63)),
        ("cvt.rp.f32.f64", (1 + TINY,), 1 + 2.0**-23),
        ("cvt.rz.f32.f64", (-1e300,), np.finfo("f4").min),
        ("cvt.rm.f64.s64", (2**63 - 1,), 2.0**63 - 1024),
    ],
)
def test_an_edge_case(opcode, operands, expected):
    function, result, types = meaning(opcode)
    with np.errstate(all="ignore"):
        actual = function(*(np.array([x], type) for x, type in zip(operands, types, strict=True)))
    assert (actual.dtype, actual.tobytes()) == (result, np.array(expected, result).tobytes())


SQUARE = "ptr %p", "%x = load float, ptr %p\n%y = fmul float %x, %x\nstore float %y, ptr %p"


@pytest.mark.parametrize("opcode", ["mul.f32", "mul.rn.ftz.f32", "div.approx.f32", "frob.f32"])
@pytest.mark.pretended
def test_an_inexact_or_unknown_instruction_is_refused(violation, opcode):
    with violation("INVALID_PTX", opcode):
        load(ptx(*SQUARE).replace("mul.rn.f32", opcode))


def test_the_error_log_says_why(driver):
    log, option = bytearray(200), cu.CUjit_option
    names = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
    text = ptx("", "call void @missing()", "declare void @missing()").encode() + b"\0"
    assert cu.cuModuleLoadDataEx(text, 2, names, [log, 200])[0].name == "CUDA_ERROR_INVALID_PTX"
    assert b"Unresolved extern function 'missing'" in log
    driver.violations.clear()


def test_a_planted_instruction_changes_the_result(driver):
    assert run(ptx(*SQUARE), np.float32([3]))[0] == 9
    driver.rewrite_ptx = lambda text: text.replace("mul.rn", "add.rn")
    assert run(ptx(*SQUARE), np.float32([3]))[0] == 6
    assert driver.ptx == [ptx(*SQUARE)] * 2


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
def test_the_assembler_counts_and_rejects(architecture):
    for _ in range(2):  # The second time is where a cache would leave the log empty.
        registers, spill_bytes, *_ = assemble(ptx(*SQUARE), architecture)
        assert 0 < registers < 32 and spill_bytes == 0
    with pytest.raises(Rejected, match="frob"):
        assemble(ptx(*SQUARE).replace("mul.rn", "frob"), architecture)


def test_the_assembler_sees_spills():
    lines = [f"%x{k} = load volatile double, ptr %p" for k in range(160)]
    lines += [f"store volatile double %x{k}, ptr %p" for k in range(160)]
    assert assemble(ptx("ptr %p", "\n".join(lines)), "sm_90").spill_bytes > 0
