"""Derivatives through work arrays: their values, their work, their memory and their limit."""

import random

import numpy as np
import pytest
from gradients.derivative_checks import Launcher, drawn
from gradients.scratch_programs import Writer
from gradients.scratch_routines import heat, product, tree, tridiagonal

import eagle
import hawk
from hawk.autodiff.bounds import Bounds
from hawk.diff import jvp, vjp
from hawk.errors import NotDifferentiable
from hawk.interpreter.machine import Machine
from hawk.ir import TRUE, Loop, Op, Scratch, Type, walk
from hawk.ir.nodes import scratch_in

ROUTINES = {tree: 200, tridiagonal: 1000, heat: 200, product: 64}


def launcher(kernel, target="numpy", n=3, **given):
    return Launcher(kernel, drawn(kernel, n, **given), target)


def held(kernel):
    return sum(array.size for array in scratch_in(kernel.program.body, "scratch_load"))


@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.parametrize("routine", ROUTINES)
def test_routines_at_full_size(routine, is_open):
    size = ROUTINES[routine]
    launcher(routine(size, is_open=is_open), "host", m=size).check(has_jumps=routine is tree)


@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.parametrize(("routine", "size"), [(tree, 40), (tridiagonal, 300), (product, 16)])
def test_the_reverse_does_a_small_multiple_of_the_work(routine, size, is_open, monkeypatch):
    accesses, op = [], Machine.op

    def counting(machine, statement, group):
        accesses[-1] += isinstance(statement.attribute, Scratch)
        return op(machine, statement, group)

    monkeypatch.setattr(Machine, "op", counting)
    kernel = routine(size, is_open=is_open)
    for own, seeds in (kernel, {}), (vjp(kernel), {"bar_a": [1.0], "bar_b": [1.0]}):
        accesses.append(0)
        Launcher(own, drawn(kernel, 1, m=size) | seeds).run()
    assert accesses[1] < (16 if is_open else 12) * accesses[0]


def test_memory_does_not_grow_with_the_steps():
    assert held(vjp(heat(200, 1000))) < 100 * 400
    assert held(vjp(heat(200, 10**15))) < 100 * 400


def test_a_linear_sweep_keeps_only_the_shadow():
    w = Writer()
    sums = w.array(10**6)
    w.each(10**6, lambda j: w.store(sums, j, w.x))
    w.each(w.m, lambda j: w.store(sums, j + 1, w.load(sums, j) + 2 * w.load(sums, j + 1)))
    gradient = vjp(w.kernel(w.load(sums, w.m), w.b), "x")
    assert held(gradient) == 10**6


def test_an_array_of_one_iteration_has_no_checkpoints():
    w = Writer()

    def mean(_):
        powers = w.array(500)
        w.each(500, lambda j: w.store(powers, j, w.x * w.convert(j) / 500))
        return w.sum(500, lambda j: w.load(powers, j).sin())

    kernel = w.kernel(w.sum(w.m, mean), w.b)
    assert held(vjp(kernel)) == 2 * 500
    launcher(kernel, "host").check()


def test_every_array_of_a_gradient_has_a_scope():
    for kernel in (tree(50, is_open=True), tridiagonal(50)):
        ops = [op for op in walk(vjp(kernel).program.body) if isinstance(op, Op)]
        arrays = {op.attribute for op in ops if isinstance(op.attribute, Scratch)}
        assert arrays == {op.attribute for op in ops if op.name == "scratch_new"}


def test_a_gradient_past_a_samples_memory_is_refused():
    with pytest.raises(NotDifferentiable, match=r"checkpoints hold [\d,]+ numbers.*use jvp"):
        vjp(heat(2_000_000, is_open=True))
    assert held(jvp(heat(2_000_000, is_open=True))) == 8_000_000


def test_a_rule_that_reads_an_outer_array_is_refused():
    w = Writer()
    builder, slopes = w.builder, w.array(4)
    w.store(slopes, 0, w.p)
    y = builder.op("detach", w.x.value, w.x.value, type=Type.FLOAT)

    def rule():
        bar = w.term(builder.op("derivative", y))
        builder.effect("contribute", w.x.value, (bar * w.load(slopes, 0)).value)

    builder.when(builder.op("mode", attribute=("vjp",)), rule)
    with pytest.raises(NotDifferentiable, match="cannot read a work array"):
        vjp(w.kernel(w.term(y), w.b))


@pytest.mark.parametrize(
    ("stored", "used", "x"),
    [
        (lambda w: w.x.exp(), lambda item: 1 / (1 + item), 800.0),
        (lambda w: w.x * w.x * w.x * w.x, lambda item: 1 / (1 + item), 1e200),
        (lambda w: w.select(w.x.lt(0), w.term(0.0, Type.FLOAT), w.x) * w.p, lambda v: v.sqrt(), -1),
    ],
)
def test_a_plateau_stays_level_through_an_array(stored, used, x):
    w = Writer()
    items = w.array(4)
    w.each(4, lambda j: w.store(items, j, stored(w)))
    kernel = w.kernel(w.sum(4, lambda j: used(w.load(items, j))), w.b)
    both = launcher(kernel, n=1, x=[float(x)]).derivatives(np.random.default_rng(0), ["x", "p"])
    forward, reverse = (derivative.run() for derivative in both[:2])
    assert [forward["d6_a"], reverse["b6_x"], reverse["b6_p"]] == [0, 0, 0]


@pytest.mark.parametrize(
    ("limits", "bound"),
    [
        ("i", 99),
        ("1, i + 1", 99),
        ("i + 1, 100", 99),
        ("i, -1, -1", 100),
        ("0, 2 * i, 3", 66),
        ("min(k, 7)", 7),
        ("k % 5", 4),
        ("k", Type.I64.highest),
        ("i - k", Type.I64.highest),
    ],
)
def test_the_bound_of_an_inner_loop(limits, bound):
    program = hawk.kernel(
        "def f(k: Index, y: Mutable[Scalar]):\n for i in range(100):\n"
        f"  for j in range({limits}):\n   y = y * y"
    ).program
    *_, inner = (loop for loop in walk(program.body) if isinstance(loop, Loop))
    assert Bounds(program).iterations(inner) == bound


@pytest.mark.parametrize(
    ("header", "index", "bound"),
    [
        ("for j in range(k):", "j", 11),
        ("for j in range(k):", "2 * j + 4", 4),
        ("for j in range(k):", "k - j", 21),
        ("for j in range(k):", "-1 - j", 11),
        ("for j in range(k):", "j % 10", Type.I64.highest),
        ("for j in range(k):", "j * k", Type.I64.highest),
        ("for j in range(k):", "j if y > 0 else 0", Type.I64.highest),
        ("j = k\n while y > 0:\n  j -= 1", "j", 21),
    ],
)
def test_a_checked_index_bounds_its_loop(header, index, bound):
    """An index may count from the end, and one more iteration may fault."""
    program = hawk.kernel(
        f"def f(k: Index, v: Vector[10], y: Mutable[Scalar]):\n {header}\n  y = y * v[{index}]"
    ).program
    (loop,) = (loop for loop in walk(program.body) if isinstance(loop, Loop))
    assert Bounds(program).iterations(loop) == bound


@pytest.mark.parametrize("may_break", [False, True])
def test_counters_and_places_that_rotate_need_no_checkpoints(may_break):
    w = Writer()
    items = w.array(30)
    w.each(30, lambda j: w.store(items, j, w.x + w.convert(j) / 30))

    def iteration(_, counter, *places):
        old, older, new = (w.term(place) + w.term(counter).mod(2) for place in places)
        w.store(items, new, (w.load(items, old) * w.load(items, older) + w.p).sin())
        again = w.term(counter).lt(w.k * 50).value if may_break else TRUE
        return [again, (w.term(counter) + 3).value, places[2], *places[:2]]

    w.builder.repeat(w.term(100).value, [w.term(i).value for i in (5, 0, 10, 20)], iteration)
    kernel = w.kernel(w.sum(30, lambda j: w.load(items, j)), w.b)
    launcher(kernel, "host", k=np.array([0, 1, 9])).check()
    assert {*scratch_in(vjp(kernel).program.body, "scratch_load").values()} == {Type.FLOAT}


def test_no_loop_exceeds_its_bound():
    choice = random.Random(0).choice
    forms = "E + E", "E - E", "E * E", "-E", "min(E, E)", "max(E, E)", "E % 7", "E // 3", "E & 12"
    forms += "E >> 1", "abs(E)", "E if E < E else E", "i if i <= E else E", "E % (i + 1)"

    def integer(depth=2):
        if not depth or choice([True, False, False, False]):
            return choice(["i", "i", "i", "k", "3", "-4", "9"])
        return f"({''.join(integer(depth - 1) if c == 'E' else c for c in choice(forms))})"

    bounded = 0
    for _ in range(60):
        text = (
            "def f(k: Index, most: Mutable[Index]):\n"
            " for i in range(min(6, k + 9)):\n  count = 0\n"
            f"  for j in range({integer()}, {integer()}, {choice([1, 1, 2, -1, -3])}):\n"
            "   count += 1\n  most = max(most, count)"
        )
        kernel, most = hawk.kernel(text), np.zeros(5, np.int64)
        eagle.deploy(kernel, targets=("numpy",)).run(np.array([-3, -1, 0, 2, 4]), most)
        inner = [loop for loop in walk(kernel.program.body) if isinstance(loop, Loop)][1:]
        for bound in map(Bounds(kernel.program).iterations, inner):
            assert most.max() <= bound, text
            bounded += bound < 1000
    assert bounded > 20
