"""Cases, written as IR: loops whose samples leave at different iterations."""

from collections.abc import Iterator

import numpy as np
from numpy.testing import assert_array_equal

from hawk.ir import parse
from hawk.testing.judging import Case
from hawk.testing.subject import Subject

REFILLED = """program refilled {
  input limit: i64
  input goal: f32
  mutable x: f32
  result iterations: i64
  result seen: i64
  result flag: bool
  %limit: i64 = load() <limit[0]>
  %x: f32 = load() <x[0]>
  %goal: f32 = load() <goal[0]>
  %root: f32 = sqrt(%goal)
  %small: bool = lt(%x, f32(0.5))
  %iterations: i64, %last: f32, %seen: i64, %flag: bool = loop(%limit, %x, i64(0), %small)
      as (%iteration: i64, %y: f32, %sum: i64, %old: bool) {
    %inner: i64, %z: f32 = loop(%iteration, %y) as (%k: i64, %w: f32) {
      %grown: f32 = mul(%w, f32(1.01))
      %short: bool = lt(%k, i64(2))
      yield(%short, %grown)
    }
    %next: f32 = add(%z, f32(0.25))
    %sample: i64 = sample()
    %part: i64 = mul(%sample, %inner)
    %total: i64 = add(%sum, %part)
    %new: bool = not(%old)
    %again: bool = lt(%next, %goal)
    yield(%again, %next, %total, %new)
  }
  %end: f32 = sub(%last, %root)
  %fails: bool = eq(%iterations, i64(23))
  %number: i64 = select(%fails, i64(3), i64(0))
  report(%number)
  store x[0] = %end
  store iterations[0] = %iterations
  store seen[0] = %seen
  store flag[0] = %flag
}"""

# Each sample's scratch must outlast a loop in which its neighbours come and go.
TAPED = """program taped {
  input limit: i64
  result total: i64
  %limit: i64 = load() <limit[0]>
  %sample: i64 = sample()
  %forth: i64 = loop(%limit) as (%iteration: i64) {
    %mark: i64 = xor(%sample, %iteration)
    scratch_store(%iteration, %mark) <tape[40]>
    yield(bool(True))
  }
  %back: i64, %total: i64 = loop(%forth, i64(0)) as (%k: i64, %sum: i64) {
    %kept: i64 = scratch_load(%k) <tape[40]>
    %scaled: i64 = mul(%sum, i64(31))
    %next: i64 = add(%scaled, %kept)
    yield(bool(True), %next)
  }
  store total[0] = %total
}"""


def _refilled(on: Subject) -> None:
    """Some samples make no iteration, and the lowest of those that make 23 is reported."""
    program, rng = parse(REFILLED), np.random.default_rng(2)
    for n in (1, 3, 64, 65, 3001):
        limit = rng.choice([-5, 0, 0, 1, 2, 7, 40, 2**63 - 1], n)
        goal, x = (rng.random(n, np.float32) * scale for scale in (30, 1))
        found = on.launch(program, n, {"limit": limit, "goal": goal, "x": x})
    assert_array_equal(found["fault"], [np.flatnonzero(found["iterations"] == 23)[0], 3])


def _taped(on: Subject) -> None:
    on.launch(parse(TAPED), 700, {"limit": np.random.default_rng(5).integers(-3, 45, 700)})


def cases() -> Iterator[Case]:
    yield Case("flow/refilled", _refilled, quick=True)
    yield Case("flow/taped", _taped)
