"""The PTX that the backend writes. None of this needs a GPU, a driver, the bindings or eagle."""

import re

import pytest

import hawk
from hawk.backend import Cache
from hawk.interpreter import NumPyBackend
from hawk.ir import Type
from hawk.passes.schedule import single_launch
from hawk.testing import Subject, kernels
from hawk.testing.subject import kernel_of
from hawk_cuda import CudaBackend
from hawk_cuda.codegen import ptx

LOWERING = Subject(NumPyBackend())  # to make one of the CUDA backend would open a GPU


def text_of(program, cache=None):
    return CudaBackend().compile(program, cache or Cache()).module.ptx.decode()


def one_launch(kernel, precision=Type.F64):
    return text_of(LOWERING.lowered(single_launch(kernel_of(kernel).program), precision))


def opcodes(text):
    return set(re.findall(r"^\t([a-z][\w.]+)", text, re.M))


@pytest.mark.parametrize("precision", [Type.F64, Type.F32])
@pytest.mark.parametrize("name", ["floats", "algebra", "lookups", "draws", "loops", "scatter"])
def test_no_instruction_lets_the_assembler_round_otherwise(name, precision):
    """It may fuse an `add` or a `mul` that lacks `.rn`. The rig's interpreter never would."""
    text = one_launch(getattr(kernels, name), precision)
    assert ".version 7.0\n.target sm_75" in text and ".visible .entry kernel(" in text
    assert not re.search(r"\.extern|\.approx|\.ftz|\.full|\bcall", text)
    rounded = [op for op in opcodes(text) if re.match(r"(add|sub|mul|mad|fma|div|rcp|sqrt)\.", op)]
    assert not [op for op in rounded if op.endswith(("f32", "f64")) and ".rn." not in op]


@pytest.mark.parametrize("contract", [True, False])
def test_only_the_front_end_makes_an_fma(contract):
    kernel = hawk.kernel("def f(a: Scalar, b: Scalar): return a * b + 1", contract=contract)
    assert ("fma.rn.f64" in opcodes(one_launch(kernel))) == contract


def test_only_a_loop_that_samples_leave_unevenly_is_refilled():
    uneven, even = (text_of(LOWERING.stepping([step])) for step in (kernels.fall, kernels.shift))
    assert "vote.sync" in uneven and "vote.sync" not in even
    assert ".local" not in uneven + even


def test_an_item_that_atomics_change_is_read_past_the_cache():
    """Or a loop that retries a swap might see one stale value for ever."""
    body = "def f(k: Index, t: Mutable[Table[Int32]], u: Table[UInt32]): {}; return t[0] + u[k]"
    plain, atomic = (opcodes(one_launch(body.format(line))) for line in ("t[k] = 1", "t[k] += 1"))
    assert [op for op in atomic - plain if re.fullmatch(r"ld\.volatile\.global\..32", op)]
    assert [op for op in atomic & plain if op.startswith("ld.global.nc")]


def test_no_register_is_negated_where_the_assembler_could_know_it():
    """That of CUDA 13.0 loses the sign of 2**31 - 1."""
    text = one_launch("def f(a: Int32, b: Int32, c: Index): return a - b, a // b, -a, 9 // c")
    operands = re.findall(r"\b(?:(?:sub|neg)\.s32|div\.[su]\d+)\s[^;]*, ([^;]+);", text)
    assert len(operands) >= 4 and not [x for x in operands if x.startswith("%")]


def test_an_intrinsic_that_would_end_the_process_is_refused():
    with pytest.raises(hawk.HawkError, match=r"has no llvm\.exp"):
        ptx.translate("define double @f() {\n%y = call double @llvm.exp(double 1.0)\n}")


def test_the_text_is_the_same_each_time_and_is_cached(tmp_path, monkeypatch):
    first, second = (
        text_of(LOWERING.stepping([kernels.wander, kernels.trace]), Cache(tmp_path / name))
        for name in "ab"
    )
    monkeypatch.setattr(ptx, "translate", lambda text: pytest.fail("compiled again"))
    program = LOWERING.stepping([kernels.wander, kernels.trace])
    assert first == second == text_of(program, Cache(tmp_path / "a"))
