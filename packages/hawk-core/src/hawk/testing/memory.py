"""Cases, written as IR: constants, scratch, tables, series and atomics."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.testing import assert_array_equal

from hawk.ir import Type, parse
from hawk.testing.judging import Case
from hawk.testing.layouts import LAYOUTS
from hawk.testing.subject import FIRST_SAMPLE, STEP, Subject
from hawk.testing.values import TYPES, awkward

LOOKUPS = """program lookups {
  input i: i64
  param p: i64
  result floats: f64[3]
  result flags: bool[2]
  result place: i64
  %i: i64 = load() <i[0]>
  %p: i64 = load() <p[0]>
  %x: f64 = gather(%i) <0.5, -0.0, inf, 4.25>
  %shared: f64 = gather(%p) <1.5, 2.5>
  %odd: bool = gather(%i) <0, 1, 0, 1, 1>
  %iterations: i64 = loop(i64(5)) as (%iteration: i64) {
    %t: f64 = convert(%iteration)
    scratch_store(%iteration, %t) <s[5]>
    scratch_store(%iteration, bool(False)) <b[5]>
    yield(bool(True))
  }
  if %odd {
    scratch_store(%i, %x) <s[5]>
    scratch_store(%i, bool(True)) <b[5]>
  } else {
    scratch_store(%p, %shared) <s[5]>
  }
  %own: f64 = scratch_load(%i) <s[5]>
  %other: f64 = scratch_load(%p) <s[5]>
  %set: bool = scratch_load(%i) <b[5]>
  %sample: i64 = sample()
  %step: i64 = step()
  %place: i64 = mul(%sample, %step)
  store floats[0] = %x
  store floats[1] = %own
  store floats[2] = %other
  store flags[0] = %odd
  store flags[1] = %set
  store place[0] = %place
}"""

INDEXED = """program indexed {
  input i: i64
  input j: i64
  input v: TYPE
  param p: i64
  table grid: TYPE[*, *, 2]
  table none: TYPE[*]
  series past: TYPE[*, 2]
  mutable_series log: TYPE[*]
  result items: TYPE[6]
  result lengths: i64[2]
  %i: i64 = load() <i[0]>
  %j: i64 = load() <j[0]>
  %v: TYPE = load() <v[0]>
  %p: i64 = load() <p[0]>
  %own: TYPE = read(%i, %j) <grid[1]>
  %mixed: TYPE = read(%p, %j) <grid[0]>
  %shared: TYPE = read(%p, i64(2)) <grid[1]>
  %nothing: TYPE = read(%i) <none[0]>
  %past: TYPE = read(%j) <past[1]>
  %less: bool = lt(%i, %j)
  if %less {
    write(%i, %v) <log[0]>
  } else {
    write(%p, %own) <log[0]>
  }
  %log: TYPE = peek(%j) <log[0]>
  %columns: i64 = length() <grid[1]>
  %times: i64 = length() <past[0]>
  store items[0] = %own
  store items[1] = %mixed
  store items[2] = %shared
  store items[3] = %nothing
  store items[4] = %past
  store items[5] = %log
  store lengths[0] = %columns
  store lengths[1] = %times
}"""

MANY_AXES = """program many_axes {
  input i: i64
  input j: i64
  param p: i64
  table grid: f64[*, *, *, *, 2]
  mutable_table sums: i64[*, *, *]
  series past: f64[*, *]
  mutable_series log: f64[*, *, 2]
  result items: f64[4]
  result lengths: i64[2]
  %i: i64 = load() <i[0]>
  %j: i64 = load() <j[0]>
  %p: i64 = load() <p[0]>
  %item: f64 = read(%i, %p, %j, i64(1)) <grid[1]>
  %sum: i64 = atomic_add(%j, %p, %i, %i) <sums[0]>
  %own: f64 = read(%i, %j) <past[0]>
  %shared: f64 = read(%p, i64(3)) <past[0]>
  write(%p, i64(1), %own) <log[0]>
  write(%i, %j, %item) <log[1]>
  %log: f64 = peek(%p, %j) <log[1]>
  %last: i64 = length() <grid[3]>
  %columns: i64 = length() <log[1]>
  store items[0] = %item
  store items[1] = %own
  store items[2] = %shared
  store items[3] = %log
  store lengths[0] = %last
  store lengths[1] = %columns
}"""

# Each sample has a row to itself, so that what the operations give back has one right answer.
ATOMIC = """program atomic {
  input a: TYPE
  input b: TYPE
  input row: i64
  mutable_table t: TYPE[*, 6]
  result old: TYPE[6]
  %a: TYPE = load() <a[0]>
  %b: TYPE = load() <b[0]>
  %row: i64 = load() <row[0]>
  %min: TYPE = atomic_min(%row, %a) <t[0]>
  %max: TYPE = atomic_max(%row, %a) <t[1]>
  %exchange: TYPE = atomic_exchange(%row, %a) <t[2]>
  %cas: TYPE = atomic_cas(%row, %a, %b) <t[3]>
  %add: TYPE = atomic_add(%row, %a) <t[4]>
  write(%row, %a) <t[5]>
  %peek: TYPE = peek(%row) <t[5]>
  store old[0] = %min
  store old[1] = %max
  store old[2] = %exchange
  store old[3] = %cas
  store old[4] = %add
  store old[5] = %peek
}"""

# Samples meet in a few items, where no order of theirs changes the end.
COLLISIONS = """program collisions {
  input a: TYPE
  input row: i64
  mutable_table t: TYPE[*, 3]
  %a: TYPE = load() <a[0]>
  %row: i64 = load() <row[0]>
  %min: TYPE = atomic_min(%row, %a) <t[0]>
  %max: TYPE = atomic_max(%row, %a) <t[1]>
  %add: TYPE = atomic_add(%row, %a) <t[2]>
}"""


def _typed(text: str, type: Type) -> str:
    """A template's text for one type. Bools have no sum, so they take the maximum."""
    text = text.replace("atomic_add", "atomic_max") if type is Type.BOOL else text
    return text.replace("TYPE", str(type))


def _lookups(on: Subject) -> None:
    """Gathers and scratch clamp their indices."""
    i = np.resize([-(2**62), -1, 0, 1, 2, 3, 4, 5, 2**62], 101)
    found = on.launch(parse(LOOKUPS), len(i), {"i": i, "p": 9})
    assert_array_equal(found["floats"][1, :9], [0, 0, 0, 0, 2, 4.25, 4.25, 4.25, 4.25])
    assert_array_equal(found["place"], (FIRST_SAMPLE + np.arange(101)) * STEP)


def _indexed(type: Type, on: Subject) -> None:
    """An index outside a table or a series counts as 0."""
    rng, n = np.random.default_rng(3), 101
    i, j = rng.choice([-(2**63), -1, 0, 1, 2, 3, 4, 2**61, 2**63 - 1], (2, n))
    sizes = {"v": (n,), "grid": (3, 4, 2), "none": (0,), "past": (3, 2, n), "log": (4, n)}
    given = {name: rng.choice(awkward(type), size) for name, size in sizes.items()}
    found = on.launch(parse(_typed(INDEXED, type)), n, {"i": i, "j": j, "p": 3, **given})
    place = np.where((i >= 0) & (i < 3), i, 0), np.where((j >= 0) & (j < 4), j, 0), 1
    assert_array_equal(found["items"][0], given["grid"][place])
    assert_array_equal(found["items"][3], 0)
    assert_array_equal(found["lengths"].T, [[4, 3]] * n)


def _many_axes(on: Subject) -> None:
    """Tables have any number of axes, and series may have two."""
    rng, n = np.random.default_rng(5), 101
    i, j, samples = rng.integers(3, size=n), rng.integers(4, size=n), np.arange(n)
    grid, past = rng.normal(size=(3, 5, 4, 2, 2)), rng.normal(size=(3, 4, n))
    sums, log = np.zeros((4, 6, 3)), np.zeros((3, 4, 2, n))
    given = {"i": i, "j": j, "p": 2, "grid": grid, "past": past}
    given |= {"sums": sums.copy(), "log": log.copy()}
    item, own = grid[i, 2, j, 1, 1], past[i, j, samples]
    np.add.at(sums[:, 2], (j, i), i)
    log[2, 1, 0], log[i, j, 1, samples] = own, item
    for layout in LAYOUTS:
        found = on.launch(parse(MANY_AXES), n, given, layout=layout)
        assert_array_equal(found["items"], [item, own, past[2, 3], log[2, j, 1, samples]])
        assert_array_equal(found["lengths"].T, [[2, 4]] * n)
        assert_array_equal(found["sums"], sums)
        assert_array_equal(found["log"], log)


def _atomics(type: Type, on: Subject) -> None:
    """Every atomic operation on every pair of values."""
    old, a = (x.ravel() for x in np.meshgrid(awkward(type), awkward(type)))
    t, b, n = np.repeat(old[:, None], 6, axis=1), a[::-1], len(a)
    given = {"a": a, "b": b, "row": np.arange(n), "t": t}
    found = on.launch(parse(_typed(ATOMIC, type)), n, given)
    same = old.view(f"u{a.itemsize}") == a.view(f"u{a.itemsize}")
    with np.errstate(all="ignore"):
        wanted = np.minimum(old, a), np.maximum(old, a), a, np.where(same, b, old), old + a, a
    assert_array_equal(found["t"].T, wanted)
    assert_array_equal(found["old"], [*[old] * 5, a])


def _collisions(type: Type, on: Subject) -> None:
    """Checks that atomics lose no change. The floats' sums are exact, and in one row subnormal."""
    rng, n = np.random.default_rng(4), 700
    row, a = rng.integers(5, size=n), rng.integers(-99, 99, n).astype(type.dtype)
    if type.is_float:
        a[row == 0] *= np.finfo(type.dtype).smallest_subnormal
    given = {"a": a, "row": row, "t": np.zeros((5, 3))}
    found = on.launch(parse(_typed(COLLISIONS, type)), n, given)
    assert_array_equal(found["t"][:, 2], [a[row == i].sum(dtype=a.dtype) for i in range(5)])


def cases() -> Iterator[Case]:
    yield Case("memory/lookups", _lookups, quick=True)
    yield Case("memory/many_axes", _many_axes)
    for name, work in ("indexed", _indexed), ("atomics", _atomics), ("collisions", _collisions):
        for type in TYPES:
            yield Case(f"memory/{name}/{type}", partial(work, type), quick=type is Type.F32)
