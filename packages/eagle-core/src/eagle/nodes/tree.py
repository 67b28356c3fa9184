"""The programs of reduce, scan and compact, which work on one tree over the items.

Level 0 is the input. Each item of the next level combines `FAN` neighbours of the one below, in
pairs, and the top has one item. So a sum is the pairwise sum, in an order that depends on nothing
but the items' places: not on threads, devices, or the room beyond a limit.

Each level's size lies in a cell, since a limit sets it.

A scan leaves an offset in place of each item above the input: the sum of the earlier items of its
group. An item's running sum starts within its own group, and takes each ancestor's offset in turn,
from the lowest up. So where a group ends, the sum is rounded just as the next group's offset was,
and the next item adds to that very number. Rounding is monotone, and so the sums never move
against an item's sign, and an item of 0 changes nothing.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial

from hawk.codegen import Builder
from hawk.ir import TRUE, Const, Element, Program, Role, Slot, Type, Value

#: Eight float64s are a cache line, and what a GPU's thread can read at the speed of memory.
FAN = 8
#: The most items that `finish` combines by itself, to save the launches of the last two levels.
FINISH_ITEMS = FAN * FAN
_SHIFT = FAN.bit_length() - 1


def _index(number: int) -> Const:
    return Const(Type.I64, number)


def identity(op: str, type: Type) -> Const:
    """Gives the value that leaves any other as it is under `op`."""
    if op in ("min", "max"):
        low, high = (-math.inf, math.inf) if type.is_float else (type.lowest, type.highest)
        return Const(type, high if op == "min" else low)
    # Unlike 0.0, -0.0 leaves every float as it is.
    return Const(type, True if op == "all" else -0.0)


def offsets(level: int) -> str:
    """Gives the name under which `scan` and `gather` take a level's offsets."""
    return f"offsets{level}"


class _Tables(Builder):
    """Writes a program over tables of one axis, which are declared by their use."""

    def __init__(self, **types: Type) -> None:
        super().__init__()
        self.slots = {name: Slot(name, Role.TABLE, type, axes=1) for name, type in types.items()}

    def writes(self, *names: str) -> None:
        self.slots |= {name: self.slots[name]._replace(role=Role.MUTABLE_TABLE) for name in names}

    def get(self, name: str, index: Value, type: Type | None = None) -> Value:
        slot = self.slots[name]
        way = "peek" if slot.role.is_written else "read"
        value = self.op(way, index, type=slot.type, attribute=Element(name, 0))
        return self.converted(value, type or slot.type)

    def put(self, name: str, index: Value, value: Value) -> tuple[()]:
        value = self.converted(value, self.slots[name].type)
        self.effect("write", index, value, attribute=Element(name, 0))
        return ()

    def converted(self, value: Value, type: Type) -> Value:
        if type is Type.BOOL and value.type is not type:
            return self.op("ne", value, Const(value.type, 0))
        return value if value.type is type else self.op("convert", value, type=type)

    def neighbours(self, group: Value | None = None) -> Iterator[tuple[Value, Value]]:
        """Gives the indices of a group, or of the sample's, and whether each is in its level."""
        first = self.op("mul", self.op("sample") if group is None else group, _index(FAN))
        size = self.get("size", _index(0))
        for offset in range(FAN):
            index = self.op("add", first, _index(offset))
            yield index, TRUE if group is None and not offset else self.op("lt", index, size)

    def item(self, index: Value, op: str, type: Type) -> Value:
        """Reads an item of `x`, as it enters the tree."""
        return self.converted(self.get("x", index, Type.BOOL if op == "count" else None), type)

    def combined(self, op: str, a: Value, b: Value) -> Value:
        """Applies `op` to two items. A NaN wins a min or a max."""
        if op not in ("min", "max"):
            return self.op({"any": "or", "all": "and"}.get(op, "add"), a, b)
        wins = self.op("lt", b, a) if op == "min" else self.op("lt", a, b)
        return self.select(self.op("or", wins, self.op("ne", b, b)), b, a)

    def paired(self, op: str, items: Sequence[Value]) -> Value:
        """Combines items by neighbouring pairs."""
        while len(items) > 1:
            items = [*map(partial(self.combined, op), items[::2], items[1::2])]
        return items[0]

    def running(self, items: Sequence[Value]) -> list[Value]:
        """Gives a group's running sums, added in pairs so that the last is its `parent`."""
        if len(items) == 1:
            return [*items]
        half = len(items) // 2
        left, right = self.running(items[:half]), self.running(items[half:])
        return left + [self.op("add", left[-1], value) for value in right]

    def parent(self, op: str, type: Type, group: Value | None = None) -> Value:
        """Makes the item of the level above `x` that belongs to a group, or to the sample."""
        items = [
            self.select(inside, self.item(index, op, type), identity(op, type))
            for index, inside in self.neighbours(group)
        ]
        return self.paired(op, items)

    def own_items(self, type: Type) -> list[Value]:
        """Reads the sample's items of an `x` that is also written, and never another's."""
        return [
            self.when(inside, partial(lambda i: [self.get("x", i, type)], index))[0]
            for index, inside in self.neighbours()
        ]

    def offset(self, sums: Sequence[Value], depth: int) -> Sequence[Value]:
        """Adds the sample's offsets from `depth` levels to sums within its group."""
        for level in range(depth):
            ancestor = self.op("shr", self.op("sample"), _index(level * _SHIFT))
            before = self.get(offsets(level), ancestor)
            sums = [self.op("add", before, value) for value in sums]
        return sums

    def program(self, name: str) -> Program:
        return Program(name, tuple(self.slots.values()), self.block.region(()), ())

    def program_above(self, name: str, item: Value) -> Program:
        """Gives a program whose samples each store an `item` of the level `above`."""
        above = Slot("above", Role.MUTABLE, item.type)
        slots = *self.slots.values(), above
        return Program(name, slots, self.block.region([item]), (*above.rows,))


def measure(limit: Type, source: Type) -> Program:
    """Writes the program that finds the size of each level. `room` is the input."""
    out = _Tables(limit=limit, room=source, sizes=Type.I64)
    out.writes("sizes")
    room, levels = out.length("room"), out.length("sizes")
    asked = out.get("limit", _index(0), Type.I64)
    first = out.combined("min", out.combined("max", asked, _index(0)), room)

    def go_up(level: Value, size: Value) -> list[Value]:
        out.put("sizes", level, size)
        return [TRUE, out.op("shr", out.op("add", size, _index(FAN - 1)), _index(_SHIFT))]

    out.repeat(levels, [first], go_up)
    return out.program("measure")


def up_sweep(op: str, source: Type, type: Type) -> Program:
    """Writes the program that makes each item of the level `above` from its items of `x`."""
    out = _Tables(x=source, size=Type.I64)
    return out.program_above(op, out.parent(op, type))


def finish(op: str, type: Type, target: Type) -> Program:
    """Writes the program that puts the result in `out`, from a level `x` and the `total` size."""
    out = _Tables(x=type, size=Type.I64, total=Type.I64, out=target)
    out.writes("out")
    step = "sum" if op in ("mean", "count") else op

    # A loop, which compiles far sooner than `FINISH_ITEMS` reads do.
    def shift_in(group: Value, *parents: Value) -> list[Value]:
        return [TRUE, *parents[1:], out.parent(step, type, group)]

    _, *parents = out.repeat(_index(FAN), [identity(step, type)] * FAN, shift_in)
    value = out.paired(step, parents)
    if op in ("sum", "mean"):
        value = out.op("add", value, Const(type, 0))  # an empty sum is 0.0
    if op == "mean":
        value = out.op("div", value, out.get("total", _index(0), type))
    out.put("out", _index(0), value)
    return out.program(op)


def accumulate(type: Type) -> Program:
    """Writes the program that turns a level `x` into offsets, with their sums in `above`."""
    out = _Tables(x=type, size=Type.I64)
    out.writes("x")
    total: Value = identity("sum", type)
    for item, (index, inside) in zip(out.own_items(type), out.neighbours(), strict=True):
        out.when(inside, partial(out.put, "x", index, total))
        total = out.op("add", total, item)
    return out.program_above("accumulate", total)


def scan(source: Type, type: Type, target: Type, depth: int) -> Program:
    """Writes the program that puts the running sums of `x` in `out`, which may be `x` itself."""
    levels = {offsets(level): type for level in range(depth)}
    out = _Tables(x=source, size=Type.I64, out=target, **levels)
    out.writes("x", "out")
    sums = out.offset(out.running(out.own_items(type)), depth)
    for value, (index, inside) in zip(sums, out.neighbours(), strict=True):
        out.when(inside, partial(out.put, "out", index, value))
    return out.program("scan")


def gather(source: Type, target: Type, depth: int) -> Program:
    """Writes the program that lists in `out` the indices at which `x` is not zero."""
    levels = {offsets(level): Type.I64 for level in range(depth)}
    out = _Tables(x=source, size=Type.I64, out=target, **levels)
    out.writes("out")
    (place,) = out.offset([_index(0)], depth)
    for index, inside in out.neighbours():
        is_kept = out.op("and", inside, out.get("x", index, Type.BOOL))
        out.when(is_kept, partial(out.put, "out", place, index))
        place = out.op("add", place, out.converted(is_kept, Type.I64))
    return out.program("compact")
