"""Thinning, fusion and forwarding take loads and stores away, and change no result."""

import random
from types import SimpleNamespace

import numpy as np
import pytest

import hawk
from hawk.interpreter.machine import Machine
from hawk.ir import (
    TRUE,
    Const,
    Loop,
    Program,
    Role,
    Scratch,
    Slot,
    Type,
    ops_named,
    to_text,
    verify,
    walk,
)
from hawk.ir.builder import Builder
from hawk.ir.terms import Term
from hawk.library import routines
from hawk.passes.loops import forward_stores, fuse_loops, thin_loops
from hawk.passes.loops.accesses import Indices
from hawk.passes.pipeline import lower
from hawk.passes.schedule import single_launch

SIZE = 26
ARRAYS = [Scratch(name, SIZE) for name in "abcd"]
K, OUT = Slot("k", Role.INPUT, Type.I64), Slot("out", Role.RESULT, Type.I64)


class RandomLoops:
    """Loops over a few arrays, at indices that often meet, and are sometimes out of range."""

    def __init__(self, seed):
        self.random, self.builder = random.Random(seed), Builder()
        self.k = self.builder.term("load", attribute=K.rows[0])
        self.total = self.number(0)

    def number(self, value):
        return Term(self.builder, Const(Type.I64, value))

    def index(self, i):
        pick = self.random.choice
        usual = [lambda: i] * 12 + [lambda: i + pick([0, 1, 2])] * 5
        rare = [lambda: i - 1, lambda: 2 * i + pick([0, 1]), lambda: pick([9, 10, 11]) - i]
        rare += [lambda: i + (self.k & 3) + pick([0, 1]), lambda: i + pick([20, 21])]
        rare += [lambda: self.number(pick([0, 3])), lambda: (i * i + 3) & 7]
        return pick(usual + rare)()

    def load(self, array, index):
        return self.builder.term("scratch_load", index.value, attribute=array)

    def store(self, array, index, item):
        self.builder.effect("scratch_store", index.value, item.value, attribute=array)

    def statement(self, i, item):
        for _ in range(self.random.choice([0, 1, 1, 2, 3])):
            item = item * 3 + self.load(self.random.choice(ARRAYS), self.index(i))
        if self.random.random() < 0.85:
            self.store(self.random.choice(ARRAYS), self.index(i), item + i)
        return item

    def body(self, i, item):
        for _ in range(self.random.choice([1, 1, 1, 2, 3])):
            if self.random.random() < 0.1:
                is_odd = ((i + self.k) & 1).eq(1).value
                self.builder.when(is_odd, lambda item=item: [self.statement(i, item).value])
            else:
                item = self.statement(i, item)
        return item

    def loop(self):
        builder, pick = self.builder, self.random.choice
        limit = pick([self.number(10)] * 7 + [self.number(9), (self.k & 7)]).value
        if self.random.random() < 0.75:
            builder.for_each(limit, lambda i: self.body(Term(builder, i), self.k))
            return

        def iteration(i, item):
            return [TRUE, self.body(Term(builder, i), Term(builder, item)).value]

        count, last = builder.repeat(limit, [pick([self.k, self.total]).value], iteration)
        self.total = self.total * 7 + Term(builder, last) + Term(builder, count)

    def program(self):
        for n, array in enumerate(ARRAYS):
            for i in range(SIZE):
                self.store(array, self.number(i), self.k * (n + 2) + i * i)
        for _ in range(self.random.randint(1, 5)):
            self.loop()
        for array in ARRAYS:
            for i in self.random.choice([range(SIZE), range(SIZE), [0, 9, 30], [2], []]):
                self.total = self.total * 5 + self.load(array, self.number(i))
        body = self.builder.block.region([self.total.value])
        return Program("loops", (K, OUT), body, (*OUT.rows,))


def results(program):
    arrays = {"k": np.array([0, 1, 6, 15]), "out": np.zeros(4, np.int64)}
    Machine(program, SimpleNamespace(arrays=arrays), range(4), 0).run()
    return arrays["out"].tolist()


def loops_in(program):
    return [statement for statement in walk(program.body) if isinstance(statement, Loop)]


def check_random_loops(seeds):
    """Gives the passes that changed some program."""
    changed = set()
    for seed in seeds:
        program = RandomLoops(seed).program()
        expected = results(program)
        for stage in thin_loops, fuse_loops, forward_stores:
            before, program = program, stage(program)
            verify(program)
            assert results(program) == expected, f"{stage.__name__}, seed {seed}\n{to_text(before)}"
            if len(loops_in(program)) != len(loops_in(before)):
                changed.add(stage)
    return changed


def test_random_loops_keep_their_results():
    assert check_random_loops(range(80)) == {thin_loops, fuse_loops, forward_stores}


@pytest.mark.slow
def test_many_more_random_loops_keep_their_results():
    assert check_random_loops(range(80, 600))


def test_the_random_loops_notice_a_pass_that_forgets_that_indices_clamp(monkeypatch):
    monkeypatch.setattr(Indices, "are_inside", lambda *accesses: True)
    with pytest.raises(AssertionError, match="seed"):
        check_random_loops(range(1000))


def stepping(body):
    """The loops over `v` that a step has after lowering, as their counts of loads and stores."""
    kernel = hawk.kernel(
        "def k(v: Mutable[Vector[100]], e: Mutable[Scalar], n: Index):\n"
        f"    for _ in range(n):\n        {body}"
    )
    program = lower(single_launch(kernel.program), Type.F64, frozenset(), routines)[0]
    (steps,) = (loop for loop in loops_in(program) if not isinstance(loop.limit, Const))
    inner = (statement for statement in walk(steps.body) if isinstance(statement, Loop))
    names = "scratch_load", "scratch_store"
    return [tuple(len([*ops_named(loop.body, name)]) for name in names) for loop in inner]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a = -v * e; b = -(v + 0.5 * a) * e; v = v + b", [(1, 1)]),
        ("old = v; v = v * 0.9 + 1; e = (old - v).sum()", [(1, 1)]),
        ("old = v; v[0] = old[1] / 2; e += old[0]", []),
        ("v = v + e * (np.roll(v, 1) - np.roll(v, -1))", [(3, 1), (1, 1)]),
        ("for i in range(1, 100): v[i] = v[i] + 0.5 * v[i - 1]", [(1, 1)]),
    ],
    ids=["temporaries", "old copy", "few items of a copy", "rolls", "recurrence"],
)
def test_a_step_on_a_large_vector_moves_no_more_items_than_it_must(body, expected):
    assert stepping(body) == expected
