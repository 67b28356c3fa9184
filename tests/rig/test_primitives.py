"""hawk's primitives and LLVM's peepholes: the interpreted PTX against the same text on the host."""

import ctypes
import itertools
import random
import re

import llvmlite.binding as llvm
import numpy as np
import pytest

from hawk.codegen import Function
from hawk.codegen.llvm import literal, primitive, spelling
from hawk.ir import Const, Type
from hawk.ir.operations import FREE, OPERATIONS, Category, T
from rig.assembler import assemble
from rig.specimens import ptx, run

TYPES = [type for type in Type if type is not Type.FLOAT]
COUNT = 2048


def values(type: Type, seed: int) -> np.ndarray:
    """Every pair of edge cases meets, among seeds 0 and 1, and random bits fill the rest."""
    rng = np.random.default_rng(seed)
    if type is Type.BOOL:
        return rng.integers(0, 2, COUNT).astype(bool)
    found = rng.integers(0, 256, COUNT * type.dtype.itemsize, np.uint8).view(type.dtype)
    if type.is_float:
        limits = np.finfo(type.dtype)
        sizes = [0, 0.5, 1, 1.5, 2.5, 2**31, 2**32, 2**63, 2**64, np.inf, np.nan, limits.max]
        edges = [sign * float(size) for size in [*sizes, limits.tiny / 4] for sign in (1, -1)]
        found[-COUNT // 3 :] = rng.normal(0, 100, -(-COUNT // 3))
    else:
        near = 0, 1, 2, 3, 31, 32, 33, 63, 64, 2**31, 2**32, 2**53 + 1, type.highest
        edges = [type.wrap(sign * size) for size in near for sign in (1, -1)] + [type.lowest]
        found[-COUNT // 3 :] >>= rng.integers(0, type.bits, -(-COUNT // 3)).astype(type.dtype)
    grid = np.meshgrid(*[np.array(edges, type.dtype)] * 2)[seed % 2].ravel()
    found[: len(grid)] = rng.permutation(grid) if seed > 1 else grid
    return found


def on_host(parameters: str, body: str, arrays: list[np.ndarray]) -> None:
    module = llvm.parse_assembly(f"define void @k(i32 %i, {parameters}) {{\n{body}\nret void }}")
    machine = llvm.Target.from_default_triple().create_target_machine(jit=True, opt=0)
    with llvm.create_mcjit_compiler(module, machine) as engine:
        engine.finalize_object()
        types = ctypes.c_int, *[ctypes.c_void_p] * len(arrays)
        function = ctypes.CFUNCTYPE(None, *types)(engine.get_function_address("k"))
        addresses = [array.ctypes.data for array in arrays]
        for i in range(COUNT):
            function(i, *addresses)


class Comparison:
    """Many expressions in one kernel. Each gets its own row of the output."""

    def __init__(self, type: Type) -> None:
        self.out, self.rows = Function(), []
        self.inputs = [values(type, seed) for seed in range(3)] + [values(Type.BOOL, 3)]
        self.operands = [
            self.out.let(f"load {kind}, ptr {self._element(kind, f'%in{k}', '%i')}")
            for k, kind in enumerate([spelling(type)] * 3 + ["i1"])
        ]

    def _element(self, kind: str, array: str, index: str) -> str:
        return self.out.let(f"getelementptr {kind}, ptr {array}, i32 {index}")

    def keep(self, label: str, value: str, type: Type) -> None:
        row = self._element("i64", "%out", str(COUNT * len(self.rows)))
        self.out.do(
            f"store {spelling(type)} {value}, ptr {self._element(spelling(type), row, '%i')}"
        )
        self.rows.append((label, type))

    def check(self) -> str:
        parameters, body = "ptr %out, ptr %in0, ptr %in1, ptr %in2, ptr %in3", self.out.lines[1:]
        text, expected = ptx(parameters, "\n".join(body)), np.zeros((len(self.rows), COUNT), "u8")
        actual = run(text, expected, *self.inputs, grid=COUNT // 256, block=256)[0]
        on_host(parameters, "\n".join(body), [expected, *self.inputs])
        for (label, type), *rows in zip(self.rows, actual, expected, strict=True):
            rows = [row.view(type.dtype)[:COUNT] for row in rows]
            if type.is_float:  # A NaN's payload is the processor's own affair.
                rows = [np.where(row != row, np.nan, row).view(f"u{row.itemsize}") for row in rows]
            np.testing.assert_array_equal(*rows, err_msg=label)
        return text


def signatures(type: Type):
    """Each primitive that takes this type, with each type of result."""
    for name, operation in OPERATIONS.items():
        rule = operation.rule
        if operation.category is not Category.PRIMITIVE:
            continue
        if rule.operands == (FREE,):
            for result in TYPES:
                fits = name == "convert" or result.bits == type.bits
                if result in rule.over and result is not type and fits:
                    yield name, rule, result
        elif type in rule.over:
            yield name, rule, type if rule.result is T else rule.result


@pytest.mark.parametrize("type", TYPES, ids=str)
def test_every_primitive_gives_the_hosts_bits(driver, type):
    comparison = Comparison(type)
    *numbers, flag = comparison.operands
    constants = [] if type is Type.BOOL else [1, 7, 32, -10, 0xFF00]
    for name, rule, result in signatures(type):
        operands = [
            flag if place is Type.BOOL else numbers[k] for k, place in enumerate(rule.operands)
        ]
        variants = [operands]
        if len(operands) > 1:  # With a constant, LLVM picks other instructions.
            places = [k for k, place in enumerate(rule.operands) if place is T]
            for k, constant in itertools.product(places, constants):
                text = literal(Const(type, type.wrap(constant)))
                variants.append([*operands[:k], text, *operands[k + 1 :]])
        for variant in variants:
            value = primitive(comparison.out, name, variant, type, result, None)
            comparison.keep(f"{name} {variant} to {result}", value, result)
    comparison.check()


# A line is one expression: `$` is the value before it, and W is the type's width.
INTEGER_FORMS = """
mul T A, B; add T $, C
lshr T A, 5; and T $, 1023
shl T A, 7; ashr T $, 19
trunc T A to i8; sext i8 $ to T
trunc T A to i16; mul i16 $, 77; ashr i16 $, 3; zext i16 $ to T
trunc T A to i16; sdiv i16 $, 7; sext i16 $ to T
call T @llvm.ctpop(T A)
call T @llvm.ctlz(T A, i1 0)
call T @llvm.cttz(T A, i1 0)
call T @llvm.bitreverse(T A)
call T @llvm.bswap(T A)
call T @llvm.abs(T A, i1 0)
call T @llvm.smin(T A, T B)
call T @llvm.umax(T A, T B)
call T @llvm.fshl(T A, T B, T C)
call T @llvm.fshr(T A, T B, T C)
call T @llvm.fshl(T A, T A, T 13)
lshr T B, 1; or T $, 1; srem T A, $
or T B, 1; urem T A, $
sext T A to i128; mul i128 $, -123456789; lshr i128 $, W; trunc i128 $ to T
bitcast T A to <2 x H>; shufflevector <2 x H> $, <2 x H> poison, <2 x i32> <i32 1, i32 0>; \
bitcast <2 x H> $ to T
"""
FLOAT_FORMS = """
fcmp oeq T A, 0.0; select i1 $, T 1.0, T A; call T @llvm.minnum(T $, T 2.0)
call T @llvm.minimum(T A, T B)
call T @llvm.maximum(T A, T B)
call T @llvm.fabs(T A); fcmp one T $, 0x7FF0000000000000; uitofp i1 $ to T
call i1 @llvm.is.fpclass(T A, i32 144); uitofp i1 $ to T
call i32 @llvm.fptosi.sat.i32(T A); sitofp i32 $ to T
call i64 @llvm.fptosi.sat.i64(T A); sitofp i64 $ to T
call i64 @llvm.fptoui.sat.i64(T A); uitofp i64 $ to T
"""
ORDERS = "oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno"
FLOAT_FORMS += "".join(f"fcmp {order} T A, B; uitofp i1 $ to T\n" for order in ORDERS.split())


@pytest.mark.parametrize("type", [Type.I32, Type.I64, Type.F32, Type.F64], ids=str)
def test_peephole_forms_give_the_hosts_bits(driver, type):
    comparison = Comparison(type)
    names = dict(zip("ABC", comparison.operands, strict=False))
    names |= {"T": spelling(type), "W": str(type.bits), "H": f"i{type.bits // 2}"}
    for form in (FLOAT_FORMS if type.is_float else INTEGER_FORMS).strip().splitlines():
        for step in form.split("; "):
            names["$"] = comparison.out.let(
                re.sub(r"\b[ABCTWH]\b|\$", lambda at: names[at[0]], step)
            )
        comparison.keep(form, names["$"], type)
    assert assemble(comparison.check(), "sm_75").registers > 0


@pytest.mark.parametrize("seed", range(4))
def test_random_chains_of_primitives_give_the_hosts_bits(driver, seed):
    """LLVM merges neighbouring primitives into instructions that none of them makes alone."""
    pick, start = random.Random(seed).choice, [Type.I32, Type.U64][seed % 2]
    comparison = Comparison(start)
    for _ in range(150):
        type, value, label = start, pick(comparison.operands[:3]), ""
        for _ in range(6):
            name, rule, result = pick(list(signatures(type)))
            if type.is_float and name in ("bitcast", "copysign"):
                continue  # These would show a NaN's payload.
            fresh = primitive(
                comparison.out, "convert", comparison.operands[1:2], start, type, None
            )
            number = pick([1, 2, 3, 8, 16, 24, 31, 32, 255, 0xFFFF, -1, -256])
            others = [fresh, literal(Const(type, type.wrap(number)))]
            operands = [*(pick(others) for _ in rule.operands[1:]), value]
            operands = operands[:: pick([1, -1])]
            if name == "select":
                operands = [comparison.operands[3], pick(others), value]
            value = primitive(comparison.out, name, operands, type, result, None)
            type, label = result, f"{label} {name} {operands} to {result};"
        comparison.keep(label, value, type)
    comparison.check()
