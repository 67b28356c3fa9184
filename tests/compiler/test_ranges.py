"""Range analysis drops the checks that cannot fail, and no others."""

import numpy as np
import pytest
from compiler.scratch_kernels import Indexer, with_scratch

import hawk
from hawk.interpreter import NumPyBackend
from hawk.interpreter.machine import Machine
from hawk.ir import Scratch, ops_named, parse, verify
from hawk.passes.bounds import drop_needless_checks
from hawk.passes.ranges import Ranges
from hawk.testing import Subject
from hawk_host import HostBackend

HEAD = "def f(x: Mutable[Scalar], n: Index, a: Mutable[Series[Scalar]]):\n    x += a[0]\n"
SAFE = {
    "range": "for i in range(32): a[i] = x",
    "tree": "for i in range(31, 0, -1):\n for j in range(i): a[j] = a[j + 1]",
    "triangle": "for i in range(32):\n for j in range(i + 1, 32): a[j] += a[j - i - 1]",
    "backwards": "for i in range(32):\n for j in range(i, -1, -1): a[j] += a[i - j]",
    "rows": "for i in range(4):\n for j in range(8): a[8 * i + j] = x",
    "stride": "for i in range(0, min(n, 31), 2): a[i + 1] = a[i // 2]",
    "strides": "for i in range(32):\n for j in range(i + 1, 32, 3): a[j] = x",
    "guard": "if 0 <= n < 32: a[n] = x",
    "ring": "a[n % 32] = a[n & 31]",
    "clip": "a[min(max(n, 0), 31)] = x",
    "sort": "for i in range(1, 32):\n j = i - 1\n while j >= 0 and a[j] > x:\n"
    "  a[j + 1] = a[j]\n  j -= 1\n a[j + 1] = x",
    "break": "j = 31\nwhile j > 0:\n if a[j] > x: break\n j -= 1\na[j] = x",
    "filter": "k = 0\nfor i in range(32):\n if a[i] > x:\n  a[k] = a[i]\n  k += 1",
}
UNSAFE = {
    "past the end": "for i in range(32): a[i + 1] = x",
    "before the start": "for i in range(32):\n for j in range(i): a[j - 1] = x",
    "unbounded": "for i in range(n): a[i] = x",
    "one side": "if n < 32: a[n] = x",
    "wraps": "if n >= 0 and n + 1 < 32: a[n] = x",
    "wraps when doubled": "if n >= 0 and 0 <= 4 * n < 32: a[n] = x",
    "counter wraps": "j = 0\nwhile j <= n:\n if j < 32: a[j] = x\n j += 2**62",
    "one step too far": "j = 31\nwhile j >= 0 and x > j: j -= 1\na[j] = x",
    "after the guard": "if 0 <= n < 32: x += 1\na[n] = x",
    "checked twice": "a[n] = x\na[n] += a[n]",
}


def checks_left(body):
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    program = drop_needless_checks(with_scratch(f"{HEAD}{lines}    return x + a[1]", a=32))
    verify(program)
    return sum(op.attribute[0] == "index" for op in ops_named(program.body, "check"))


@pytest.mark.parametrize("name", SAFE)
def test_an_index_that_is_sure_to_be_in_range_is_not_checked(name):
    assert checks_left(SAFE[name]) == 0


@pytest.mark.parametrize("name", UNSAFE)
def test_any_other_is_checked_once(name):
    assert checks_left(UNSAFE[name]) == 1


def test_the_choice_for_a_negative_index_goes_where_its_sign_is_known():
    text = """program p { result y: f64
      %n: i64, %y: f64 = loop(i64(8), f64(0.0)) as (%i: i64, %old: f64) {
        %j: i64 = sub(%i, i64(SHIFT))
        %is_negative: bool = lt(%j, i64(0))
        %from_end: i64 = add(%j, i64(8))
        %k: i64 = select(%is_negative, %from_end, %j)
        %above: bool = le(i64(0), %k)
        %below: bool = lt(%k, i64(8))
        %inside: bool = and(%above, %below)
        check(%inside) <"index", "outside">
        %new: f64 = scratch_load(%k) <a[8]>
        yield(bool(True), %new)
      }
      store y[0] = %y }"""
    for shift, left in {0: [], 1: ["select"], 8: [], 9: ["check"]}.items():
        program = drop_needless_checks(parse(text.replace("SHIFT", str(shift))))
        assert [op.name for op in ops_named(program.body, "select", "check")] == left


def test_a_program_without_scratch_is_left_alone():
    program = hawk.kernel("def f(t: Table[Scalar], i: Index): return t[i % len(t)]").program
    assert drop_needless_checks(program) is program


OWN = np.array([*range(-2, 15), -(2**63), 2**63 - 1, 2**62, -(2**62)])


@pytest.mark.parametrize("seed", range(25))
def test_random_indices_fault_as_those_of_a_series_do(seed):
    source, shared = Indexer(seed).source, OWN[seed % len(OWN)]
    subjects = [(NumPyBackend(), hawk.kernel(source).program)]
    subjects.append((HostBackend(), with_scratch(source, a=Indexer.SIZE)))
    subjects = [(on := Subject(backend), on.lowered(program)) for backend, program in subjects]
    for own in OWN:
        given = {"own": own, "shared": shared, "a": np.zeros((Indexer.SIZE, 1), np.int64)}
        expected, found = (on.launch(program, 1, given) for on, program in subjects)
        assert found["fault"][0] == expected["fault"][0], source
        assert expected["fault"][0] == 0 or found["return"] == expected["return"], source


@pytest.mark.parametrize("seed", range(25, 50))
def test_what_is_said_of_random_indices_is_true_and_the_host_clamps_the_others(seed, monkeypatch):
    source, given = Indexer(seed).source, {"own": OWN, "shared": OWN[seed % len(OWN)]}
    program = Subject(NumPyBackend()).lowered(with_scratch(source, checked=False, a=Indexer.SIZE))
    ranges, run_op, run_loop = Ranges(program.body), Machine.op, Machine.loop

    def op(machine, op, group):
        if isinstance(op.attribute, Scratch) and ranges.is_safe(op):
            assert np.isin(group[op.operands[0]], range(Indexer.SIZE)).all(), source
        return run_op(machine, op, group)

    def loop(machine, loop, group):
        results = run_loop(machine, loop, group)
        assert results[0].max() <= ranges.iterations[loop.arguments[0]], source
        return results

    monkeypatch.setattr(Machine, "op", op)
    monkeypatch.setattr(Machine, "loop", loop)
    expected, found = (
        Subject(backend).launch(program, len(OWN), given)["return"]
        for backend in (NumPyBackend(), HostBackend())
    )
    assert np.array_equal(found, expected), source
