"""The host passes the conformance suite, and the part that its shapes could change in each."""

import re

import numpy as np
import pytest

import hawk
from hawk.ir import parse
from hawk.ir.operations import OPERATIONS
from hawk.testing import Case, cases
from hawk_host.codegen import module, writer
from hawk_host.codegen.processor import Processor
from hawk_host.runtime import jit

CASES = {case.name: case for case in cases()}
SHAPES = ["1x1", "2x3", "4x2", "8x4", "16x4", "generic", "mask registers", "as if huge"]
# Of the cases that come in every type, the widest and the narrowest.
SHAPED = r"primitives/(planes|params)|memory/(lookups|\w+/(f64|bool))|flow/\w+|layouts/sizes"
SHAPED += "|gradients/loops/f64|scratch/(scopes|sorting|following/(f64|bool))"


@pytest.fixture(params=SHAPES)
def shape(request, monkeypatch):
    if request.param == "generic":
        monkeypatch.setenv("HAWK_HOST_CPU", "generic")
    elif request.param == "mask registers":
        # The text written for AVX-512, which LLVM then fits to whatever CPU this is.
        monkeypatch.setattr(Processor, "unit", "AVX-512")
    elif request.param == "as if huge":
        monkeypatch.setattr(module, "_MOST_POOLED", 0)
        monkeypatch.setattr(writer, "LONGEST_BLOCK", 8)
    else:
        monkeypatch.setenv("HAWK_HOST_VECTORS", request.param)


WIDE = {f"math/{name}" for name, operation in OPERATIONS.items() if operation.is_wide}


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.slow] * (x in WIDE)) for x in CASES]
)
def test_the_default_shape(name):
    CASES[name].judge("host")


@pytest.mark.parametrize("name", [name for name in CASES if re.fullmatch(SHAPED, name)])
def test_other_shapes(shape, name):
    CASES[name].judge("host")


@pytest.mark.parametrize("threads", [1, 5])
def test_refilled_lanes_in_any_team(shape, threads):
    hawk.set_num_threads(threads)
    try:
        CASES["flow/refilled"].judge("host")
    finally:
        hawk.set_num_threads(None)


def test_a_kernel_with_thousands_of_constants_keeps_them_out_of_llvms_pool(monkeypatch):
    lines = [f"%{i + 1}: f32 = fma(%{i}, f32(0.5), f32({i}.1))" for i in range(2000)]
    body = "\n".join(["mutable x: f32", "%0: f32 = load() <x[0]>", *lines, "store x[0] = %2000"])
    texts, translate = [], jit.translate
    monkeypatch.setattr(jit, "translate", lambda text, p: texts.append(text) or translate(text, p))
    program = parse(f"program long {{ {body} }}")
    Case("long", lambda on: on.launch(program, 5, {"x": np.arange(5)})).judge("host")
    (text,) = (text for text in texts if "@kernel(" in text)
    assert len(set(re.findall(r"splat \(float \w+", text))) <= 256
    assert max(block.count("\n") for block in text.split(":\n")) < 1100
