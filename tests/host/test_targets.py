"""The code written for other processors than this one, as far as compiling it can tell."""

import re

import llvmlite.binding as llvm
import pytest

import hawk
from hawk import Bool, Index, Mutable, Param, Scalar, Series, Terminated, UInt32
from hawk.codegen import Analysis
from hawk.ir import Role, Type
from hawk.library import routines
from hawk.math import exp, floor, sin
from hawk.passes.pipeline import lower
from hawk.passes.schedule import advance
from hawk_host.codegen.kernel import write_kernel
from hawk_host.codegen.processor import Processor
from hawk_host.codegen.sizing import choose_shape
from hawk_host.runtime import jit
from hawk_host.runtime.native import native_text

AVX2 = Processor("x86_64-unknown-linux-gnu", "haswell", "+avx2,+fma")
AVX512 = Processor("x86_64-unknown-linux-gnu", "skylake-avx512", "+avx2,+avx512vl")
ARM = Processor("aarch64-unknown-linux-gnu", "neoverse-n1", "+neon")
OTHERS = [
    Processor("arm64-apple-darwin", "apple-m1"),
    Processor("x86_64-pc-windows-msvc", "x86-64"),
    Processor("powerpc64le-unknown-linux-gnu", "pwr9"),
    Processor("riscv64-unknown-linux-gnu", "generic-rv64", "+m,+a,+f,+d"),
]
TABLE = [0.5, 1.5, 4.0]


@hawk.kernel
def busy(a: Scalar, h: Mutable[UInt32], k: Index, on: Bool, x: Mutable[Scalar], done: Terminated):
    h = h * 747796405 + 1
    while x > 3 and on:
        x = x % 2.5
    x += exp(-a * x) * sin(x) + TABLE[int(floor(a)) // k]
    done = x > 9


@hawk.kernel
def spring(k: Scalar, dt: Param, x: Mutable[Scalar], v: Mutable[Scalar], done: Terminated):
    v -= dt * k * x
    x += dt * v
    done = x < 0


@hawk.kernel
def smooth(s: Mutable[Series[Scalar]], seen: Mutable[Series[Bool]], done: Terminated):
    for i in range(1, len(s)):
        s[i] += s[i - 1]
        seen[i] |= s[i] > 1
    done = s[0] > 1


def assembly(kernel, processor, precision=Type.F64):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    slots = [slot for slot in kernel.program.slots if slot.role is not Role.MASK]
    program, _ = lower(
        advance([kernel.program], slots, inplace=False), precision, frozenset(), routines
    )
    analysis = Analysis(program)
    text = write_kernel(analysis, choose_shape(analysis, processor), 256, processor).text
    return jit.translate(text, processor, assembly=True).decode()


@pytest.mark.parametrize(
    ("processor", "precision", "fma"),
    [
        (AVX2, Type.F64, r"vfn?madd\d+pd\s.*%ymm"),
        (AVX2, Type.F32, r"vfn?madd\d+ps\s.*%ymm"),
        (AVX512, Type.F64, r"vfn?madd\d+pd\s.*%zmm"),
        (AVX512, Type.F32, r"vfn?madd\d+ps\s.*%zmm"),
        (ARM, Type.F64, r"fml[as]\s+v\d+\.2d"),
        (ARM, Type.F32, r"fml[as]\s+v\d+\.4s"),
    ],
)
def test_arithmetic_fills_the_vectors_and_fuses_only_what_the_ir_does(processor, precision, fma):
    parts = 4 + 1  # the last samples have a loop of one vector
    assert len(re.findall(fma, assembly(spring, processor, precision))) == 2 * parts
    unfused = hawk.kernel(
        "def f(x: Mutable[Scalar], a: Scalar):\n    x = a * x + 1", contract=False
    )
    assert not re.search("fn?m(add|sub|l[as])", assembly(unfused, processor, precision))


def test_spilled_vectors_lie_within_cache_lines():
    code = assembly(busy, AVX2)
    offsets = re.findall(r"%ymm\d+, (-?\d+)\(%rsp", code)
    assert re.search(r"andq\s+\$-64, %rsp", code)
    assert offsets and all(int(offset) % 32 == 0 for offset in offsets)


@pytest.mark.parametrize(
    ("processor", "instructions"),
    [
        (AVX2, [r"vmaskmovpd\s+%ymm", r"vmaskmovpd\s+\d*\("]),
        (AVX512, [r"vmovupd\s+%zmm\d+, \d*\(.*\{%k", "vscatter"]),
    ],
)
def test_a_series_is_moved_in_vectors_under_masks(processor, instructions):
    code = assembly(smooth, processor)
    assert all(re.search(instruction, code) for instruction in instructions)


def test_avx512_keeps_masks_in_mask_registers():
    assert re.search(r"\{%k\d\}", assembly(busy, AVX512))


@pytest.mark.parametrize("processor", [AVX2, AVX512, ARM, *OTHERS], ids=lambda p: p.name)
def test_kernels_and_the_runtime_compile_and_need_no_more_than_libm(processor):
    code = assembly(busy, processor) + assembly(busy, processor, Type.F32)
    code += assembly(smooth, processor)
    code += jit.translate(
        native_text(processor, "runtime/sweep", "runtime/tile", "runtime/worker", "graphs/replay"),
        processor,
        assembly=True,
    ).decode()
    # A helper from a compiler's support library would be missing at load time.
    assert not re.findall(r"\b__(?:u?(?:mul|div|mod)[dt]i3|atomic\w+|float\w+|fix\w+)\b", code)
    assert "kernel" in code and "serve" in code


@pytest.mark.parametrize(
    ("variable", "value"),
    [("HAWK_HOST_VECTORS", "3x2"), ("HAWK_HOST_VECTORS", "32x4"), ("HAWK_HOST_CPU", "pentium")],
)
def test_a_bad_setting_is_refused_by_name(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(hawk.HawkError, match=f"{variable} is '{value}'"):
        hawk.kernel("def f(x: Scalar): return x")([1.0])
