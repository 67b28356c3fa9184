"""Where the life of a scratch array begins and ends, and what the passes make of that."""

import random

import pytest

from hawk.codegen import Storage
from hawk.errors import IRError
from hawk.ir import Op, Scratch, Type, ops_named, parse, to_text, verify
from hawk.ir.lifetimes import Life, lives_in
from hawk.ir.limits import MAX_SCRATCH
from hawk.library import routines
from hawk.passes.pipeline import lower
from hawk.passes.scopes import separate_scopes, with_scopes
from hawk.passes.simplify import drop_dead_code

SCOPED = """
program p {
  mutable x: f64
  input c: bool
  %x: f64 = load() <x[0]>
  %c: bool = load() <c[0]>
  scratch_new() <outer[4]>
  %n: i64, %y: f64 = loop(i64(4), %x) as (%i: i64, %a: f64) {
    %b: f64 = add(%a, %a)
    scratch_new() <inner[2]>
    scratch_store(i64(1), %b) <inner[2]>
    scratch_store(%i, %b) <outer[4]>
    scratch_new() <sides[2]>
    if %c {
      scratch_store(i64(0), %b) <sides[2]>
    } else {
      scratch_store(i64(1), %b) <sides[2]>
    }
    %d: f64 = scratch_load(i64(1)) <inner[2]>
    yield(bool(True), %d)
  }
  %z: f64 = scratch_load(i64(2)) <outer[4]>
  check(%c) <"value", "no">
  %w: f64 = add(%y, %z)
  store x[0] = %w
}
"""


def without_scopes(text):
    return "\n".join(line for line in text.splitlines() if "scratch_new" not in line)


def begun(program):
    return [op.attribute.name for op in ops_named(program.body, "scratch_new")]


def test_an_array_begins_in_the_innermost_region_with_all_its_accesses():
    arrays = [Scratch("outer", 4), Scratch("inner", 2), Scratch("sides", 2), Scratch("unused", 1)]
    scoped = with_scopes(parse(without_scopes(SCOPED)), arrays)
    verify(scoped)
    assert to_text(scoped) == to_text(parse(SCOPED))


def test_only_the_arrays_that_are_named_get_a_scope():
    assert begun(with_scopes(parse(without_scopes(SCOPED)), [Scratch("inner", 2)])) == ["inner"]


def test_a_scope_is_dropped_with_its_array():
    assert begun(drop_dead_code(parse(SCOPED))) == ["outer", "inner"]


def test_a_scope_alone_keeps_no_branch():
    text = """program p { mutable x: f64 input c: bool
      %c: bool = load() <c[0]> if %c { scratch_new() <a[2]> } else { }
      %x: f64 = scratch_load(i64(0)) <a[2]> store x[0] = %x }"""
    assert [op.name for op in drop_dead_code(parse(text)).body.statements] == ["scratch_load"]


def test_only_a_backend_that_asks_for_scopes_meets_them_and_no_fault_hides_one():
    assert not begun(lower(parse(SCOPED), Type.F64, frozenset(), routines)[0])
    # A load at an unknown index, which cannot be forwarded, keeps the inner array.
    text = SCOPED.replace("scratch_load(i64(1)) <inner", "scratch_load(%i) <inner")
    lowered, _ = lower(parse(text), Type.F64, frozenset({"scratch_new"}), routines)
    assert len(begun(lowered)) == 2
    assert "scratch_new" in [op.name for op in lowered.body.statements if isinstance(op, Op)]


def test_one_array_may_take_all_of_a_samples_scratch():
    text = "program p {{ scratch_store(i64(0), f64(1.0)) <a[{}]> }}"
    verify(parse(text.format(MAX_SCRATCH)))
    with pytest.raises(IRError, match="numbers of scratch"):
        verify(parse(text.format(MAX_SCRATCH + 1)))


def spans(body):
    program = parse(f"program p {{ {body} }}")
    return [(life.array.name, life.span) for life in lives_in(program.body)]


def use(name, size=2):
    return f"scratch_store(i64(0), f64(1.0)) <{name}[{size}]> "


def new(name, size=2):
    return f"scratch_new() <{name}[{size}]> "


def test_a_life_lasts_from_the_first_access_to_the_last():
    body = new("a") + new("b") + use("a") + use("a") + use("b") + new("a") + use("a")
    assert spans(body) == [("a", range(2, 4)), ("b", range(4, 5)), ("a", range(6, 7))]


def test_a_life_takes_in_the_whole_of_a_loop_inside_its_scope():
    body = use("a") + new("b") + use("b")
    loop = f"%n: i64 = loop(i64(3)) as (%i: i64) {{ {body} yield(bool(True)) }}"
    assert spans(new("a") + loop) == [("a", range(1, 5)), ("b", range(4, 5))]


def test_an_array_that_is_used_outside_its_scopes_has_one_life_and_loses_them():
    body = f"if bool(True) {{ {new('a')}{use('a')} }} else {{ }} {use('a')}"
    assert spans(body) == [("a", range(4))]
    assert not begun(separate_scopes(parse(f"program p {{ {body} }}")))


def test_each_life_becomes_an_array_of_its_own():
    inner = f"if bool(True) {{ {new('a')}{use('a')} }} else {{ }}"
    program = separate_scopes(parse(f"program p {{ {new('a')}{use('a')}{new('a')}{inner} }}"))
    assert begun(program) == ["a.0", "a.1"]
    assert [op.attribute.name for op in ops_named(program.body, "scratch_store")] == ["a.0", "a.1"]


def test_the_limit_counts_what_is_live_at_once():
    size = MAX_SCRATCH // 2 + 1
    a, b = (new(name, size) + use(name, size) for name in "ab")
    verify(parse(f"program p {{ {a}{b} }}"))
    with pytest.raises(IRError, match="16,777,218 numbers of scratch in use at once"):
        verify(parse(f"program p {{ {a}{b}{use('a', size)} }}"))


def test_fifty_temporaries_in_a_row_take_the_room_of_two():
    lives = [Life(Scratch(f"t{k}", 1000), None, [], range(k, k + 2), 8) for k in range(50)]
    assert Storage(lives).size == 16_000


@pytest.mark.parametrize("seed", range(10))
def test_arrays_that_live_together_lie_apart(seed):
    rng, lives = random.Random(seed), []
    for k in range(60):
        array, start = Scratch(f"a{k}", rng.randint(1, 40)), rng.randrange(100)
        span = range(start, start + rng.randint(1, 20))
        lives.append(Life(array, None, [], span, rng.choice([1, 4, 8])))
    storage = Storage(lives)
    for moment in range(120):
        held = [
            storage.offsets[life.array] + byte
            for life in lives
            if moment in life.span
            for byte in range(life.array.size * life.item_bytes)
        ]
        assert len(held) == len({*held}) and all(0 <= byte < storage.size for byte in held)
