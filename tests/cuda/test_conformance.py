"""Our PTX passes the conformance suite on the rig, and NVIDIA's assembler accepts all of it."""

import functools
import re

import pytest

import eagle
from eagle.cli import main
from hawk.ir.operations import OPERATIONS

CASES = {case.name: case for case in eagle.testing.cases()}


def is_slow(name):
    operation = OPERATIONS.get(name.removeprefix("math/"))
    return name.startswith("ode/") or bool(operation and not operation.meaning)


@functools.cache
def assembled(ptx, architecture):
    from rig.assembler import assemble

    return assemble(ptx, architecture)


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.slow] * is_slow(x)) for x in CASES]
)
def test_the_case_passes_and_its_kernels_assemble(driver, name):
    CASES[name].judge("cuda")
    assert driver.counts["kernel"] and driver.ptx
    for ptx in driver.ptx:
        for architecture in ("sm_75", "sm_90"):
            assembled(ptx, architecture)


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("primitives/planes", r"fma\.rn\.f64(\s+\S+ \S+ \S+), \S+;", r"mul.rn.f64\1;"),
        ("primitives/planes", r"shr\.s64", "shr.u64"),
        ("primitives/planes", r"cvt\.rni\.f32", "cvt.rzi.f32"),
        ("primitives/planes", r"setp\.neu\.f64", "setp.ne.f64"),
        ("math/exp", r"add\.rn\.f32", "sub.rn.f32"),
        ("memory/collisions/i32", r"atom\.global\.min\.s32", "atom.global.min.u32"),
        ("flow/refilled", "lanemask_lt", "lanemask_le"),
        ("faults/faults/f64", r"atom\.global\.min\.s64", "atom.global.max.s64"),
        ("sums/reduce/f64", r"add\.rn\.f64", "sub.rn.f64"),
    ],
)
def test_one_planted_wrong_instruction_is_caught(driver, name, right, wrong):
    driver.rewrite_ptx = lambda ptx: re.sub(right, wrong, ptx, count=1)
    with pytest.raises(AssertionError, match=r"differs|not equal"):
        CASES[name].judge("cuda")


@pytest.mark.slow
def test_the_doctor_tells_a_sound_gpu_from_one_that_is_wrong(driver, capsys):
    assert main(["doctor", "--check"]) == 0
    assert re.search(r"host +passed all.*\n +cuda +passed all", capsys.readouterr().out)

    driver.rewrite_ptx = lambda ptx: ptx.replace("sqrt.rn.f32", "abs.f32")
    assert main(["doctor", "--check"]) == 1
    output = capsys.readouterr().out
    assert re.search(r"host +passed all.*\n +cuda +FAILED.*\n.*'sqrt_f32_f32' differs", output)
