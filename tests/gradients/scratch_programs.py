"""Writes random IR over work arrays, whose values stay small enough for finite differences."""

import random
from functools import partial

from gradients.derivative_checks import Launcher, drawn

import hawk
from hawk.definition import Signature
from hawk.ir import TRUE, Const, Program, Role, Row, Scratch, Slot, Type, verify
from hawk.ir.builder import Builder
from hawk.ir.terms import Term

SLOTS = (
    Slot("x", Role.INPUT, Type.FLOAT),
    Slot("p", Role.PARAM, Type.FLOAT),
    Slot("k", Role.INPUT, Type.I64),
    Slot("m", Role.PARAM, Type.I64),
    Slot("a", Role.MUTABLE, Type.FLOAT),
    Slot("b", Role.MUTABLE, Type.FLOAT),
)
TYPES = (Type.FLOAT,) * 6 + (Type.I64, Type.I32, Type.U32, Type.BOOL)


class Writer:
    """Writes a kernel of `SLOTS` by hand. Its values are terms."""

    def __init__(self):
        self.builder, self.types = Builder(), {}
        loads = (self.builder.op("load", type=s.type, attribute=s.rows[0]) for s in SLOTS)
        self.x, self.p, self.k, self.m, self.a, self.b = map(self.term, loads)

    def term(self, value, type=Type.I64):
        if isinstance(value, int | float):
            value = Const(type, value)
        return value if isinstance(value, Term) else Term(self.builder, value)

    def array(self, size, type=Type.FLOAT, *, is_scoped=True):
        array = Scratch(f"work{len(self.types)}", size)
        self.types[array] = type
        if is_scoped:
            self.builder.effect("scratch_new", attribute=array)
        return array

    def load(self, array, index):
        index, type = self.term(index).value, self.types[array]
        return self.term(self.builder.op("scratch_load", index, type=type, attribute=array))

    def store(self, array, index, value):
        index, value = self.term(index), self.term(value, self.types[array])
        self.builder.effect("scratch_store", index.value, value.value, attribute=array)

    def convert(self, value, type=Type.FLOAT):
        return self.term(self.builder.op("convert", value.value, type=type))

    def select(self, condition, a, b):
        return self.term(self.builder.select(condition.value, a.value, b.value))

    def each(self, count, work):
        self.builder.for_each(self.term(count).value, lambda index: work(self.term(index)))

    def sum(self, count, item):
        def add(index, total):
            return [TRUE, (self.term(total) + item(self.term(index))).value]

        return self.term(self.builder.repeat(self.term(count).value, [Const(Type.FLOAT)], add)[1])

    def kernel(self, a, b):
        body = self.builder.block.region([a.value, b.value])
        program = Program("generated", SLOTS, body, (Row("a", 0), Row("b", 0)))
        verify(program)
        names = tuple(slot.name for slot in SLOTS)
        return hawk.Kernel(program, Signature(program.name, SLOTS, names, {}))


class RandomWriter(Writer):
    """`written` has, for each living array, how many of its first items have been stored."""

    def __init__(self, seed):
        super().__init__()
        self.random, self.written = random.Random(seed), {}
        self.counters, self.state, self.ended = [self.k, self.m], [self.a, self.b], []

    def make(self, type, *, is_scoped=True):
        """Begins the life of an array, perhaps not its first, and stores some of its items."""
        old = [array for array in self.ended if self.types[array] is type]
        old += [a for a in self.written if self.types[a] is type and a in self.local]
        if old and is_scoped and self.random.random() < 0.5:
            array = self.random.choice(old)
            self.builder.effect("scratch_new", attribute=array)
            self.ended = [other for other in self.ended if other != array]
            self.written.pop(array, None)
        else:
            array = self.array(self.random.randint(2, 7), type, is_scoped=is_scoped)
        count = self.random.choice([array.size, array.size - 1])
        if count < array.size and type.is_float:  # as if an earlier life had left this
            self.store(array, count, (self.x - 9).sqrt())

        def fill(index):
            self.counters.append(index)
            self.store(array, index, self.value(type))
            self.counters.pop()

        self.each(count, fill)
        self.written[array] = count
        self.local.add(array)

    def pick(self, *types):
        found = [array for array in self.written if self.types[array] in types]
        return self.random.choice(found) if found else None

    def whole(self):
        """An integer from 0 up."""
        array = self.pick(Type.I64, Type.I32, Type.U32)
        if array and self.random.random() < 0.3:
            index = self.random.choice(self.counters).mod(self.written[array])
            return self.convert(self.load(array, index), Type.I64)
        counter = self.random.choice(self.counters + self.counters[-1:] * 3)
        return counter + self.random.choice([0, 0, 1, 2, self.k])

    def condition(self):
        array, kind = self.pick(Type.BOOL), self.random.randrange(3)
        if array and kind == 0:
            return self.load(array, self.whole().mod(self.written[array]))
        return self.whole().mod(3).lt(2) if kind == 1 else self.number(0).lt(0.45)

    def number(self, depth=2):
        array, choose = self.pick(Type.FLOAT), self.random.choice
        if depth and self.random.random() < 0.75:
            f = partial(self.number, depth - 1)
            forms = [
                lambda: (f() + f()) / 2,
                lambda: f() * f(),
                lambda: (2 * f() + 0.3).sin(),
                lambda: f() / (2 + f()),
                lambda: self.select(self.condition(), f(), f()),
            ]
            return choose(forms)()
        if not array or self.random.random() < 0.35:
            return choose([*self.state, self.x, self.p])
        if self.random.random() < 0.7:
            return self.load(array, self.whole().mod(self.written[array]))
        index = self.whole().mod(array.size)
        return self.select(index.lt(self.written[array]), self.load(array, index) * self.x, self.p)

    def value(self, type):
        if type is Type.BOOL:
            return self.condition()
        return self.number() if type.is_float else self.convert(self.whole().mod(4), type)

    def block(self, level, size):
        """Writes a region's statements, and gives its last state."""
        before, outer, self.local = self.state, self.local, set()
        for _ in range(size):
            kinds = ["store"] * 4 + ["assign"] * 2 + ["make"]
            match self.random.choice(kinds + ["branch", "loop", "loop", "sweep"] * (3 - level)):
                case "store":
                    array = self.pick(self.random.choice(TYPES)) or self.pick(Type.FLOAT)
                    index = self.whole().mod(self.written[array])
                    self.store(array, index, self.value(self.types[array]))
                case "assign":
                    self.state = [self.state[1], (self.state[0] + self.number()) / 2]
                case "make":
                    self.make(self.random.choice(TYPES))
                case "branch":
                    self.branch(level)
                case "loop":
                    self.loop(level)
                case "sweep":
                    self.sweep()
        if array := self.pick(Type.FLOAT):
            count = self.written[array]
            mean = self.sum(count, lambda i: self.load(array, i) * self.state[1]) / count
            self.state = [(self.state[0] + mean) / 2, self.state[1]]
        self.ended += [array for array in self.written if array in self.local]
        self.written = {a: count for a, count in self.written.items() if a not in self.local}
        after, self.state, self.local = self.state, before, outer
        return [term.value for term in after]

    def branch(self, level):
        condition, sizes = self.condition(), (self.random.randint(n, 2) for n in (1, 0))
        sides = [self.builder.region(partial(self.block, level + 1, size)) for size in sizes]
        self.state = [*map(self.term, self.builder.branch(condition.value, *sides))]

    def loop(self, level):
        long = self.random.randint(5, 12) if level == 0 else 2
        limits = [self.term(long), self.term(3), self.k, self.m + 1, self.whole().mod(5) - 1]
        limit = self.random.choice([*limits, self.k + long])

        def iteration(number, *state):
            self.counters.append(self.term(number))
            self.state = [*map(self.term, state)]
            following = self.block(level + 1, self.random.randint(1, 3))
            again = TRUE if self.random.random() < 0.7 else (self.condition() | self.k.eq(1)).value
            self.counters.pop()
            return [again, *following]

        count, *state = self.builder.repeat(limit.value, [t.value for t in self.state], iteration)
        self.state = [*map(self.term, state)]
        self.state[1] *= 1 - self.convert(self.term(count)) / 64

    def sweep(self):
        """Writes a loop over an array that only the check of its index bounds."""
        array, is_rising = self.pick(Type.FLOAT), self.random.random() < 0.5
        count = self.written[array]

        def update(number):
            index = number if is_rising else count - 1 - number
            self.builder.check((~index.lt(0) & index.lt(count)).value, "an index is outside")
            self.counters.append(index)
            self.store(array, index, (self.load(array, index) * self.number(1) + 0.5).sin())
            self.counters.pop()

        self.each(count - self.k, update)

    def generated(self):
        self.local = set()
        self.state = [self.a * self.x, self.b * self.p]
        for type in (Type.FLOAT, *self.random.choices(TYPES, k=2)):
            self.make(type, is_scoped=self.random.random() < 0.5)
        return self.kernel(*map(self.term, self.block(0, 3)))


def program(seed, n=7):
    kernel = RandomWriter(seed).generated()
    print(hawk.ir.to_text(kernel.program))
    return Launcher(kernel, drawn(kernel, n, seed))
