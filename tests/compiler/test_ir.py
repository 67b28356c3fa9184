"""The IR prints, parses and verifies, and each operation's record is whole."""

import dataclasses
import random
import re

import numpy as np
import pytest

import hawk
from hawk.errors import IRError
from hawk.ir import Const, Op, Region, Type, Var, parse, to_text, verify
from hawk.ir.builder import Builder
from hawk.ir.operations import OPERATIONS, REQUIRED, Category, Generic
from hawk.library import routines
from hawk.math.routines import routine
from hawk.passes.pipeline import lower

EVERYTHING = r"""program "two words" {
  input "\u03b8": float[2]
  param k: i64
  mutable y: float
  mask done: bool
  result "return.0": u32
  %0: float = load() <"\u03b8"[1]> @ "a \"b\".py":3
  %1: i64 = load() <k[0]>
  %2: bool = lt(%0, float(-inf))
  %3: float = if rarely %2 @ "a.py":4 {
    %4: float = gather(%1) <-0.0, nan, 1e+300, 5e-324>
    yield(%4)
  } else {
    yield(float(undefined))
  }
  %5: i64, %6: float = loop(%1, %3) as (%7: i64, %8: float) {
    scratch_store(%7, %8) <tape[4]>
    %9: float = scratch_load(i64(0)) <tape[4]>
    check(%2) <"assert", "a {message}\n">
    print(%7, %9) <"{} {:.2f}\n">
    yield(bool(True), %9)
  }
  %10: u32 = gather(%5) <0, 4294967295>
  store y[0] = %6
  store done[0] = %2
  store "return.0"[0] = %10
}
"""


def test_every_construct_prints_as_it_was_read():
    assert to_text(parse(EVERYTHING)) == EVERYTHING
    assert to_text(parse(EVERYTHING), locations=False) == re.sub(r' @ ".*":\d', "", EVERYTHING)


@pytest.mark.parametrize("precision", [Type.F64, Type.F32])
def test_real_programs_survive_the_round_trip(precision):
    kernel = hawk.kernel("""
        def f(x: Scalar, k: UInt32, v: Mutable[Vector[2]], done: Terminated):
            for i in range(k // 3):
                if sin(x) > i:
                    break
                v *= x ** v[0] + (0.1, -0.0, 7.0)[i]
            done = erf(x) > v[1]
        """)
    for program in (kernel.program, lower(kernel.program, precision, frozenset(), routines)[0]):
        assert to_text(parse(to_text(program))) == to_text(program)


ILL_FORMED = [
    ("param k: i64", "param k: i64\n  input k: i64", "two slots have one name"),
    ("float[2]", "float[2, 0]", "has the shape"),
    ("mask done: bool", "mask done: bool\n  mask other: bool", "one mask"),
    ("store done[0] = %2", "store y[0] = %6", "stored twice"),
    ("mutable y", "input y", "'y' is read-only"),
    ('  store "return.0"[0] = %10\n', "", "is not stored"),
    ("store y[0]", "store y[1]", "no row 1"),
    ("store y[0] = %6", "store y[0] = %5", "a region yields"),
    ("store y[0] = %6", "store y[0] = %4", "used where it is not defined"),
    ("loop(%1, %3)", "loop(%5, %3)", "used where it is not defined"),
    ("if rarely %2", "if %1", "an if needs a bool"),
    ("yield(%4)", "yield(%4, %4)", "a region yields"),
    ("loop(%1, %3)", "loop(%1, %1)", "a loop's types do not agree"),
    ("yield(bool(True), %9)", "yield(%9)", "a region yields"),
    ("lt(%0, float(-inf))", "lt(%0, %1)", "lt cannot take (float, i64)"),
    ("lt(%0, float(-inf))", "lt(%0)", "lt cannot take"),
    ("<k[0]>", "<y[0]>", "mistypes 'y'"),
    ("gather(%1) <-0.0, nan, 1e+300, 5e-324>", "load() <y[0]>", "inside a region"),
    ("gather(%5) <0, 4294967295>", 'load() <"return.0"[0]>', "a result is loaded"),
    ("<0, 4294967295>", "<>", "a table is empty"),
    ("gather(%5) <0, 4294967295>", "bitcast(%5)", "a bitcast changes width"),
    ("(i64(0)) <tape[4]>", "(i64(0)) <tape[0]>", "'tape' is misdeclared"),
    ("(%7, %8) <tape[4]>", "(%7, %7) <tape[4]>", "'tape' is misdeclared"),
    ("(i64(0)) <tape[4]>", "(i64(0)) <tape[4] per nothing>", "'tape' is misdeclared"),
    ('"assert"', '"unknown"', "a check has no fault"),
    ("{} {:.2f}", "{} {:d}", "a print needs one format"),
    ("{} {:.2f}", "{} {} {}", "a print needs one format"),
    ("lt(", "less(", "line 9 of the IR text: expected an operation, found less"),
    ("lt(%0", "lt(%99", "expected a defined value"),
    ("%2: bool", "%1: bool", "expected a new name"),
    ("k: i64", "k: i128", "expected a type"),
    ("i64(0)", "i64(9223372036854775808)", "an integer that fits i64"),
    ("bool(True)", "bool(1)", "True or False"),
    ("%10\n}", "%10\n} more", "expected the end of the text"),
]


@pytest.mark.parametrize(("old", "new", "words"), ILL_FORMED)
def test_an_ill_formed_program_is_refused(old, new, words):
    with pytest.raises(IRError, match=re.escape(words)):
        parse(EVERYTHING.replace(old, new))


def test_the_verifier_refuses_what_no_text_can_say():
    program = parse(EVERYTHING)
    first = program.body.statements[0]
    for extra, words in [
        (first, "defined twice"),
        (Op("unheard_of", (), (Var(Type.I64),)), "there is no operation"),
        (Op("step", (), (Var(Type.I64),), first.attribute), "the wrong attribute"),
    ]:
        body = Region((*program.body.statements, extra), program.body.yields)
        with pytest.raises(IRError, match=words):
            verify(dataclasses.replace(program, body=body))


def test_damaged_text_is_refused_with_our_own_error():
    for end in range(len(EVERYTHING) - 1):
        with pytest.raises(IRError):
            parse(EVERYTHING[:end])
    tokens, choices, refused = re.findall(r"[\w%.]+|\s+|.", EVERYTHING), random.Random(0), 0
    for _ in range(1500):
        damaged = tokens.copy()
        damaged[choices.randrange(len(tokens))] = choices.choice([*tokens, "", "-1", "9" * 5000])
        try:
            to_text(parse("".join(damaged)))
        except IRError:
            refused += 1
    assert refused > 750
    with pytest.raises(IRError, match="nest less deeply"):
        parse("program p {" + "if bool(True) {" * 5000)


def test_constants_are_equal_by_their_bits():
    assert Const(Type.F64, 0.0) != Const(Type.F64, -0.0)
    assert Const(Type.F64, np.nan) == Const(Type.F64, -np.nan)
    assert Const(Type.I64, 1) != Const(Type.U64, 1)
    assert Const(Type.U32, -1).value == 2**32 - 1
    assert Const(Type.F32, 0.1).value == float(np.float32(0.1))


def signatures(operation):
    """The operand types and the result type of each concrete form of an operation."""
    rule = operation.rule
    for type in sorted(rule.over - {Type.FLOAT}, key=str):
        for free in (
            [t for t in Type if t is not Type.FLOAT] if Generic.FREE in rule.operands else [None]
        ):
            if operation.name != "bitcast" or free.bits == type.bits:
                filled = {Generic.T: type, Generic.FREE: free}
                *operands, result = (
                    filled.get(place, place) for place in (*rule.operands, rule.result)
                )
                yield operands, result


def edge_values(type):
    if type.is_integer:
        return np.array([0, 1, 2, 31, 64, type.lowest, type.highest, type.wrap(-1)], type.dtype)
    return np.array([0.0, -0.0, 1.0, -1.0, 2.0, 0.3, 3e38, np.inf, np.nan]).astype(type.dtype)


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_record_has_what_its_kind_needs(name):
    operation = OPERATIONS[name]
    if operation.category is not Category.ROUTINE:  # NumPy lacks most special functions
        assert (operation.meaning is not None) == (operation.category is Category.PRIMITIVE)
    assert operation.rule.result is not None or operation.category in (
        Category.EFFECT,
        Category.SCOPE,
    )
    if operation.category is Category.ROUTINE:
        assert routine(name).__code__.co_argcount == len(operation.rule.operands)
        assert name not in REQUIRED


@pytest.mark.parametrize(
    "name", [n for n, o in OPERATIONS.items() if o.category is Category.PRIMITIVE]
)
def test_a_primitive_is_total_typed_and_kept_by_the_builders_identities(name):
    operation = OPERATIONS[name]
    for types, result in signatures(operation):
        assert operation.rule.accepts(types, [result])
        columns = [column.ravel() for column in np.meshgrid(*map(edge_values, types))]
        with np.errstate(all="ignore"):
            expected = operation.evaluate(columns, result)
        assert expected.dtype == result.dtype

        # Each operand in turn is a constant, which the builder may fold or rewrite.
        for known, type in enumerate(types):
            for value in edge_values(type):
                builder = Builder()
                operands = [builder.variable(type) for type in types]
                same = [x.tobytes() == value.tobytes() for x in columns[known]]
                arrays = {v: column[same] for v, column in zip(operands, columns, strict=True)}
                operands[known] = Const(type, value.item())
                found = evaluated(
                    builder.op(name, *operands, type=result), builder, arrays, sum(same)
                )
                constants = [
                    [Const(result, x) for x in a.tolist()] for a in (found, expected[same])
                ]
                assert constants[0] == constants[1], (types, known, value)


def evaluated(value, builder, arrays, count):
    def array(v):
        return np.full(count, v.value, v.type.dtype) if isinstance(v, Const) else arrays[v]

    with np.errstate(all="ignore"):
        for op in builder.block.statements:
            operands, (result,) = [array(v) for v in op.operands], op.results
            arrays[result] = OPERATIONS[op.name].evaluate(operands, result.type)
    return array(value)
