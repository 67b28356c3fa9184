"""Each pass, as text in and text out."""

import textwrap

import numpy as np
import pytest

from hawk.frontend.translate import Translator
from hawk.ir import Const, Op, Type, parse, to_text, verify, walk
from hawk.ir.builder import Builder
from hawk.ir.operations import OPERATIONS, REQUIRED, Category
from hawk.library import routines, spellings
from hawk.passes.expand import expand, expansion
from hawk.passes.faults import thread_faults
from hawk.passes.hoist import hoist
from hawk.passes.pipeline import lower
from hawk.passes.schedule import advance, single_launch
from hawk.passes.simplify import drop_dead_code, simplify
from hawk.passes.specialize import specialize

SLOTS = "  input x: f64\n  param k: i64\n  mutable y: f64\n"


def program(body, slots=SLOTS):
    return parse(f"program p {{\n{slots}{body}}}")


def assert_reads(found, expected):
    """Compares the statements and stores."""
    verify(found)
    lines = to_text(found).splitlines()[1 + len(found.slots) : -1]
    assert textwrap.dedent("\n".join(lines)) == textwrap.dedent(expected).strip()


def test_simplify_folds_shares_and_keeps_what_could_change_a_bit():
    before = """
        %0: f64 = load() <x[0]>
        %1: f64 = add(f64(1.5), f64(2.5))
        %2: f64 = div(%0, %1)
        %3: f64 = mul(f64(0.25), %0)
        %4: f64 = sub(%2, %3)
        %5: f64 = add(%4, f64(0.0))
        %6: f64 = mul(%5, f64(1.0))
        %7: f64 = sqrt(%6)
        store y[0] = %6
    """
    after = """
        %0: f64 = load() <x[0]>
        %1: f64 = mul(%0, f64(0.25))
        %2: f64 = sub(%1, %1)
        %3: f64 = add(%2, f64(0.0))
        store y[0] = %3
    """
    assert_reads(simplify(program(before)), after)


def test_simplify_neither_makes_nor_splits_an_fma():
    text = """
        %0: f64 = load() <x[0]>
        %1: f64 = mul(%0, %0)
        %2: f64 = add(%1, %0)
        %3: f64 = fma(%2, %2, %0)
        store y[0] = %3
    """
    assert_reads(simplify(program(text)), text)


def test_simplify_opens_constant_branches_and_drops_loops_without_iterations():
    before = """
        %0: f64 = load() <x[0]>
        %1: f64 = if bool(False) { yield(%0) } else { %2: f64 = neg(%0) yield(%2) }
        %3: i64, %4: f64 = loop(i64(0), %1) as (%5: i64, %6: f64) { yield(bool(True), %0) }
        store y[0] = %4
    """
    after = """
        %0: f64 = load() <x[0]>
        %1: f64 = neg(%0)
        store y[0] = %1
    """
    assert_reads(simplify(program(before)), after)


def test_dead_code_goes_with_the_values_that_only_feed_themselves_and_effects_stay():
    before = """
        %0: i64 = load() <k[0]>
        %1: f64 = load() <x[0]>
        %2: i64, %3: f64 = loop(%0, %1) as (%4: i64, %5: f64) {
          %6: f64 = add(%5, %5)
          print() <"turn">
          yield(bool(True), %6)
        }
    """
    after = """
        %0: i64 = load() <k[0]>
        %1: i64 = loop(%0) as (%2: i64) {
          print() <"turn">
          yield(bool(True))
        }
    """
    assert_reads(drop_dead_code(program(before)), after)


def test_specialize_rounds_constants_only_once_the_precision_is_known():
    before = program("%0: float = add(float(0.1), float(0.2)) store y[0] = %0", "mutable y: float ")
    assert "add(" in to_text(simplify(before))
    assert_reads(specialize(before, Type.F64), "store y[0] = f64(0.30000000000000004)")
    assert_reads(specialize(before, Type.F32), "store y[0] = f32(0.30000001192092896)")


def test_hoist_empties_loops_and_leaves_a_samples_work_under_its_if():
    before = """
        %0: f64 = load() <x[0]>
        %1: i64 = load() <k[0]>
        %2: i64, %3: f64 = loop(%1, %0) as (%4: i64, %5: f64) {
          %6: f64 = sqrt(%0)
          %7: bool = lt(%5, %6)
          %8: f64 = if %7 {
            %9: f64 = convert(%1)
            %10: f64 = div(%0, %9)
            yield(%10)
          } else { yield(%5) }
          yield(bool(True), %8)
        }
        store y[0] = %3
    """
    after = """
        %0: i64 = load() <k[0]>
        %1: f64 = convert(%0)
        %2: f64 = load() <x[0]>
        %3: f64 = sqrt(%2)
        %4: i64, %5: f64 = loop(%0, %2) as (%6: i64, %7: f64) {
          %8: bool = lt(%7, %3)
          %9: f64 = if %8 {
            %10: f64 = div(%2, %1)
            yield(%10)
          } else {
            yield(%7)
          }
          yield(bool(True), %9)
        }
        store y[0] = %5
    """
    assert_reads(hoist(program(before)), after)


def test_expand_leaves_native_operations_alone():
    text = """
        %0: f64 = load() <x[0]>
        %1: f64 = power(%0, f64(2.0))
        store y[0] = %1
    """
    assert_reads(expand(program(text), frozenset({"power"}), routines), text)
    assert_reads(
        expand(program(text), frozenset(), routines),
        text.replace("power(%0, f64(2.0))", "mul(%0, %0)"),
    )


@pytest.mark.parametrize(
    "name", [n for n, o in OPERATIONS.items() if o.category is Category.ROUTINE]
)
def test_every_routine_lowers_to_what_every_backend_has(name):
    rule = OPERATIONS[name].rule
    for type in rule.over - {Type.FLOAT}:
        operands = ", ".join(["%0"] * len(rule.operands))
        text = f"%0: {type} = load() <y[0]> %1: {type} = {name}({operands}) store y[0] = %1"
        lowered, sites = lower(
            program(text, f"mutable y: {type} "), Type.F64, frozenset(), routines
        )
        verify(lowered)
        assert {op.name for op in walk(lowered.body) if isinstance(op, Op)} <= REQUIRED
        assert not sites


def test_a_routine_may_use_other_routines(monkeypatch):
    def cosh(x):
        return (np.exp(x) + np.exp(-x)) / 2

    routine = spellings.routine
    monkeypatch.setattr(spellings, "routine", lambda n: cosh if n == "cosh" else routine(n))
    own = Translator(spellings).routine
    text = "%0: f64 = load() <x[0]> %1: f64 = cosh(%0) store y[0] = %1"
    expanded = expand(program(text), frozenset(), own)
    assert {op.name for op in walk(expanded.body) if isinstance(op, Op)} <= REQUIRED
    folded = expansion(Builder(), "cosh", [Const(Type.F64, 1.0)], own)
    assert folded.value == pytest.approx(1.5430806348152437, rel=1e-15)


def test_a_check_becomes_a_report_and_holds_back_the_stores():
    before = """
        %0: f64 = load() <x[0]>
        %1: bool = lt(f64(0.0), %0)
        check(%1) <"assert", "why"> @ "a.py":7
        store y[0] = %0
    """
    after = """
        %0: f64 = load() <x[0]>
        %1: bool = lt(f64(0.0), %0)
        %2: bool = not(%1)
        %3: i64 = select(%2, i64(1), i64(0))
        report(%3)
        %4: f64 = load() <y[0]>
        %5: bool = eq(%3, i64(0))
        %6: f64 = select(%5, %0, %4)
        store y[0] = %6
    """
    sites = []
    threaded = thread_faults(program(before), sites)
    assert_reads(parse(to_text(threaded, locations=False)), after)
    assert sites == [("assert", "why", ("a.py", 7))]


STEP = """
    %0: f64 = load() <y[0]>
    %1: f64 = add(%0, %0)
    %2: bool = lt(f64(9.0), %1)
    store y[0] = %1
    store done[0] = %2
"""


def test_guard_skips_a_finished_sample():
    after = """
        %0: f64 = load() <y[0]>
        %1: bool = load() <done[0]>
        %2: f64, %3: bool = if %1 {
          yield(%0, %1)
        } else {
          %4: f64 = add(%0, %0)
          %5: bool = lt(f64(9.0), %4)
          yield(%4, %5)
        }
        store y[0] = %2
        store done[0] = %3
    """
    assert_reads(single_launch(program(STEP, "mutable y: f64 mask done: bool")), after)


def test_advance_steps_until_the_mask_is_set():
    after = """
        %0: f64 = load() <y[0]>
        %1: i64 = load() <".max_steps"[0]>
        %2: i64, %3: f64, %4: bool = loop(%1, %0, bool(False)) as (%5: i64, %6: f64, %7: bool) {
          %8: f64 = add(%6, %6)
          %9: bool = lt(f64(9.0), %8)
          %10: bool = not(%9)
          yield(%10, %8, %9)
        }
        store y[0] = %3
        store ".finished"[0] = %4
        store ".steps"[0] = %2
    """
    step = program(STEP, "mutable y: f64 mask done: bool")
    assert_reads(advance([step], step.slots[:1], inplace=True), after)


def test_no_pass_recurses_over_an_expressions_depth():
    chain = "".join(f"%{k + 1}: f64 = add(%{k}, %0)\n" for k in range(3000))
    lowered, _ = lower(
        program(f"%0: f64 = load() <x[0]> {chain} store y[0] = %3000"),
        Type.F64,
        frozenset(),
        routines,
    )
    assert len(list(walk(lowered.body))) == 3001
