"""Cases, written as IR: scratch whose room is reused, and scratch in and around a refilled loop."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.testing import assert_array_equal

from hawk.ir import Type, parse
from hawk.testing.judging import Case
from hawk.testing.subject import FIRST_SAMPLE, Subject

# Arrays of other widths come and go while `kept` lives. Each side of the branch has an array of its
# own, and `early` is last read on one side. `twice` has two lives, and `loose` outlasts its scope.
SCOPES = """program scopes {
  input a: i64
  input i: i64
  result total: i64
  %a: i64 = load() <a[0]>
  %i: i64 = load() <i[0]>
  %odd: bool = lt(%a, i64(50))
  %short: i32 = convert(%a)
  scratch_new() <kept[3]>
  scratch_store(%i, %a) <kept[3]>
  scratch_new() <early[4]>
  scratch_store(i64(0), %short) <early[4]>
  %side: i64 = if %odd {
    scratch_new() <flags[40]>
    %n: i64 = loop(i64(40)) as (%k: i64) {
      scratch_store(%k, %odd) <flags[40]>
      yield(bool(True))
    }
    %flag: bool = scratch_load(%i) <flags[40]>
    %first: i32 = scratch_load(i64(0)) <early[4]>
    %wide: i64 = convert(%first)
    %chosen: i64 = select(%flag, %wide, i64(-1))
    yield(%chosen)
  } else {
    scratch_new() <wide[5]>
    scratch_store(i64(0), i64(-1)) <wide[5]>
    scratch_store(%i, i64(7)) <wide[5]>
    %seven: i64 = scratch_load(%i) <wide[5]>
    yield(%seven)
  }
  if bool(True) {
    scratch_new() <loose[2]>
    scratch_store(i64(1), %side) <loose[2]>
  } else {
  }
  %rounds: i64, %sum: i64 = loop(%i, i64(0)) as (%round: i64, %old: i64) {
    scratch_new() <twice[2]>
    scratch_store(i64(1), %a) <twice[2]>
    %one: i64 = scratch_load(i64(1)) <twice[2]>
    scratch_new() <twice[2]>
    scratch_store(i64(1), %round) <twice[2]>
    %two: i64 = scratch_load(i64(1)) <twice[2]>
    %never: i64 = scratch_load(i64(0)) <twice[2]>
    %has: bool = le(i64(0), %two)
    %term: i64 = select(%has, %one, %never)
    %new: i64 = add(%old, %term)
    yield(bool(True), %new)
  }
  %last: i64 = scratch_load(%i) <kept[3]>
  %late: i64 = scratch_load(i64(1)) <loose[2]>
  %both: i64 = add(%last, %late)
  %total: i64 = add(%both, %sum)
  store total[0] = %total
}"""

# One array each: only before the loop, into it, within one iteration, from one iteration to the
# next, out of it, past it, and only after it.
FOLLOWING = """program following {
  input limit: i64
  input a: TYPE
  result counted: i64
  result same: TYPE
  result past: TYPE
  %limit: i64 = load() <limit[0]>
  %a: TYPE = load() <a[0]>
  %sample: i64 = sample()
  scratch_new() <before[3]>
  scratch_store(%limit, %sample) <before[3]>
  %own: i64 = scratch_load(%limit) <before[3]>
  scratch_new() <into[2]>
  scratch_store(i64(1), %own) <into[2]>
  scratch_new() <through[3]>
  scratch_store(i64(0), %a) <through[3]>
  scratch_store(i64(2), %a) <through[3]>
  scratch_new() <past[3]>
  scratch_store(%limit, %a) <past[3]>
  scratch_new() <between[2]>
  scratch_new() <out[2]>
  %made: i64 = loop(%limit) as (%round: i64) {
    scratch_new() <within[20]>
    %given: i64 = scratch_load(i64(1)) <into[2]>
    %filled: i64 = loop(i64(20)) as (%j: i64) {
      %item: i64 = add(%given, %j)
      scratch_store(%j, %item) <within[20]>
      yield(bool(True))
    }
    %stale: i64 = scratch_load(i64(0)) <between[2]>
    %is_first: bool = eq(%round, i64(0))
    %start: i64 = select(%is_first, i64(0), %stale)
    %added: i64, %sum: i64 = loop(i64(20), %start) as (%k: i64, %old: i64) {
      %term: i64 = scratch_load(%k) <within[20]>
      %new: i64 = add(%old, %term)
      yield(bool(True), %new)
    }
    scratch_store(i64(0), %sum) <between[2]>
    scratch_store(i64(1), %sum) <out[2]>
    %moved: TYPE = scratch_load(i64(0)) <through[3]>
    scratch_store(%round, %moved) <through[3]>
    yield(bool(True))
  }
  %ran: bool = lt(i64(0), %made)
  %left: i64 = scratch_load(i64(1)) <out[2]>
  %total: i64 = select(%ran, %left, i64(0))
  scratch_new() <after[3]>
  scratch_store(%made, %total) <after[3]>
  %counted: i64 = scratch_load(%made) <after[3]>
  %same: TYPE = scratch_load(i64(2)) <through[3]>
  %past: TYPE = scratch_load(%limit) <past[3]>
  store counted[0] = %counted
  store same[0] = %same
  store past[0] = %past
}"""

# An insertion sort. The lanes share its falling counter, and leave with different values of it.
SORTING = """program sorting {
  mutable_series s: f64[*]
  scratch_new() <a[12]>
  %n: i64 = loop(i64(12)) as (%i: i64) {
    %key: f64 = peek(%i) <s[0]>
    %first: i64 = sub(%i, i64(1))
    %has: bool = le(i64(0), %first)
    %left: f64 = scratch_load(%first) <a[12]>
    %is_less: bool = lt(%key, %left)
    %enters: bool = and(%has, %is_less)
    %limit: i64 = select(%enters, i64(9223372036854775807), i64(0))
    %moves: i64, %last: i64 = loop(%limit, %first) as (%move: i64, %j: i64) {
      %item: f64 = scratch_load(%j) <a[12]>
      %up: i64 = add(%j, i64(1))
      scratch_store(%up, %item) <a[12]>
      %down: i64 = sub(%j, i64(1))
      %inside: bool = le(i64(0), %down)
      %again: bool = if %inside {
        %other: f64 = scratch_load(%down) <a[12]>
        %passes: bool = lt(%key, %other)
        yield(%passes)
      } else {
        yield(bool(False))
      }
      yield(%again, %down)
    }
    %place: i64 = add(%last, i64(1))
    scratch_store(%place, %key) <a[12]>
    yield(bool(True))
  }
  %copied: i64 = loop(i64(12)) as (%k: i64) {
    %sorted: f64 = scratch_load(%k) <a[12]>
    write(%k, %sorted) <s[0]>
    yield(bool(True))
  }
}"""


def _scopes(on: Subject) -> None:
    """No array spoils one that still lives, in its own sample or in another."""
    rng, n = np.random.default_rng(6), 203
    a, i = rng.integers(0, 100, n), rng.integers(-2, 7, n)
    found = on.launch(on.lowered(parse(SCOPES)), n, {"a": a, "i": i})
    assert_array_equal(found["total"], a + np.where(a < 50, a, 7) + a * i.clip(0))


def _following(type: Type, on: Subject) -> None:
    """Each array follows its sample, while the neighbours of that come and go."""
    program, rng = on.lowered(parse(FOLLOWING.replace("TYPE", str(type)))), np.random.default_rng(7)
    for n in (1, 5, 67, 1100):
        limit = rng.choice([-1, 0, 1, 1, 2, 3, 9], n)
        a = rng.integers(0, 2 if type is Type.BOOL else 1000, n).astype(type.dtype)
        found = on.launch(program, n, {"limit": limit, "a": a})
        each = 20 * (FIRST_SAMPLE + np.arange(n)) + sum(range(20))
        assert_array_equal(found["counted"], limit.clip(0) * each)
        assert_array_equal([found["same"], found["past"]], [a, a])


def _sorting(on: Subject) -> None:
    s = np.random.default_rng(8).random((12, 77))
    assert_array_equal(on.launch(on.lowered(parse(SORTING)), 77, {"s": s})["s"], np.sort(s, axis=0))


def cases() -> Iterator[Case]:
    yield Case("scratch/scopes", _scopes)
    for type in (Type.BOOL, Type.I32, Type.F64):
        yield Case(f"scratch/following/{type}", partial(_following, type))
    yield Case("scratch/sorting", _sorting)
