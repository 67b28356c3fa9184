"""Finds which entries of a Jacobian can be other than zero, and packs its columns by that.

It runs the program on what a compile can know. An integer is its number, or None. A float is the
set of the inputs that it varies with, as the bits of an int. So it follows loops over arrays item
by item. Where an index, a branch or a count is unknown, it takes every possibility.
"""

import itertools
import operator
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np

from hawk.autodiff.activity import smooth_operands
from hawk.ir import (
    Array,
    Axis,
    Const,
    Constants,
    Element,
    If,
    Loop,
    Op,
    Program,
    Region,
    Row,
    Scratch,
    Type,
    Value,
)
from hawk.ir.nodes import ops_in
from hawk.ir.operations import OPERATIONS

#: The most statements that are followed, which take about half a second.
_MOST_STEPS = 300_000
#: Stands for a float that is the constant 0.
_ZERO = -1
#: Python does these far sooner than NumPy.
_QUICK: dict[str, Callable[..., Any]] = {
    name: getattr(operator, name) for name in ("add", "sub", "mul", "lt", "le", "eq", "ne")
}

_Known = Any


class _TooLong(Exception):
    """The program makes more steps than are followed."""


def sparsity(
    program: Program,
    inputs: Mapping[str, int],
    outputs: Mapping[str, int],
    *,
    patience: int = 1,
    trusts_zeros: bool = False,
) -> Array | None:
    """Tells for each output, as a row, which inputs it may vary with. None if that takes too long.

    The mappings give the number of floats in each slot, which is a plane or a series of scalars.
    It takes up to `patience` times the usual time. If it `trusts_zeros`, a product with a constant
    0 varies with nothing, though an infinite factor would make it NaN.
    """
    tracer = _Tracer(inputs, outputs, patience * _MOST_STEPS, trusts_zeros)
    try:
        ends = tracer.region(program.body)
    except _TooLong:
        return None
    for row, found in zip(program.stores, ends, strict=True):
        if row.slot in outputs:
            tracer.arrays[row.slot][row.component] = found
    width = sum(inputs.values())
    sets = (max(found, 0) for name in outputs for found in tracer.arrays[name])
    rows = [found.to_bytes(width // 8 + 1, "little") for found in sets]
    packed = np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), width // 8 + 1)
    return np.unpackbits(packed, axis=1, count=width, bitorder="little").view(bool)


def column_colours(pattern: Array) -> Array:
    """Numbers the columns so that no two of one number meet in a row (Curtis, Powell and Reid).

    One direction then gives all the columns of a number.
    """
    width = pattern.shape[1]
    if 2 * pattern.sum(axis=1).max(initial=0) > width:
        return np.arange(width)
    colours, taken = np.zeros(width, np.int64), [0] * len(pattern)
    for column in range(width):
        rows = np.flatnonzero(pattern[:, column]).tolist()
        others = reduce(operator.or_, (taken[row] for row in rows), 0)
        lowest_free = ~others & (others + 1)
        colours[column] = lowest_free.bit_length() - 1
        for row in rows:
            taken[row] |= lowest_free
    return colours


def _joined(type: Type, options: Iterable[_Known]) -> _Known:
    """Gives what is known of a value that is one of several."""
    if type.is_float:
        return reduce(_either, options, _ZERO)
    first, *others = {*options}
    return None if others else first


def _either(a: int, b: int) -> int:
    return b if a == _ZERO else a if b == _ZERO else a | b


def _nothing(type: Type) -> _Known:
    return 0 if type.is_float else None


def _array_of(op: Op) -> Hashable:
    """Gives the array that an operation accesses, which for a slot is its name."""
    if isinstance(op.attribute, Scratch):
        return op.attribute.slot or op.attribute
    return op.attribute.slot if isinstance(op.attribute, Element) else None


class _Tracer:
    """Runs a program. `doubt` counts the branches and loops around here that may not run."""

    def __init__(
        self, inputs: Mapping[str, int], outputs: Mapping[str, int], most: int, trusts_zeros: bool
    ) -> None:
        self.most, self.zero = most, _ZERO if trusts_zeros else 0
        bits = (1 << column for column in itertools.count())
        self.lengths = {**outputs, **inputs}
        self.arrays: dict[Hashable, list[_Known]] = {n: [0] * k for n, k in outputs.items()}
        self.arrays |= {name: [*itertools.islice(bits, count)] for name, count in inputs.items()}
        self.values: dict[Value, _Known] = {}
        #: The doubt where each array's life began. Under more, a store may not happen.
        self.born: dict[Hashable, int] = {}
        self.doubt = self.steps = 0
        self.evaluated = cache(self._evaluated)

    def value(self, value: Value) -> _Known:
        if not isinstance(value, Const):
            return self.values[value]
        return _nothing(value.type) if value.undefined else self._constant(value.type, value.value)

    def _constant(self, type: Type, number: Any) -> _Known:
        return (0 if number else self.zero) if type.is_float else type.wrap(number)

    def region(self, region: Region) -> list[_Known]:
        self._spend(len(region.statements))
        for statement in region.statements:
            if isinstance(statement, Op):
                results = self.op(statement)
            else:
                results = (
                    self.branch(statement) if isinstance(statement, If) else self.loop(statement)
                )
            self.values.update(zip(statement.results, results, strict=True))
        return [*map(self.value, region.yields)]

    def _spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self.most:
            raise _TooLong

    def op(self, op: Op) -> Sequence[_Known]:
        if op.name == "scratch_new":
            self.arrays.pop(op.attribute, None)
            self.born[op.attribute] = self.doubt
        elif _array_of(op):
            return self.access(op)
        return [self.result(op, result.type) for result in op.results]

    def result(self, op: Op, type: Type) -> _Known:
        operands = [*map(self.value, op.operands)]
        match op.name, op.attribute:
            case "load", Row(slot, component) if slot in self.arrays:
                return self.arrays[slot][component]
            case "select", _ if operands[0] is not None:
                return operands[1 if operands[0] else 2]
            case "select", _:
                return _joined(type, operands[1:])
            case "gather", Constants() as table if operands[0] is not None:
                item = table.exact(type).take(operands[0], mode="clip").item()
                return self._constant(type, item)
            case "mul" | "fma", _ if type.is_float and _ZERO in operands[:2]:
                return _joined(type, operands[2:])
            case _ if type.is_float:
                smooth = (value for value in smooth_operands(op) if value.type.is_float)
                return _joined(type, (0, *map(self.value, smooth)))
            case "mode", _:  # a rule varies with no more than its `detach` names
                return False
            case "most", _:
                return operands[0]
            case "length", Axis(slot):
                return self.lengths.get(slot)
            case _ if None in operands or any(value.type.is_float for value in op.operands):
                return None
            case name, _ if name in _QUICK:
                return type.wrap(_QUICK[name](*operands))
            case name, _ if OPERATIONS[name].meaning:
                return self.evaluated(name, type, (*(v.type for v in op.operands),), (*operands,))
        return None

    @staticmethod
    def _evaluated(name: str, type: Type, types: Sequence[Type], operands: Sequence[int]) -> _Known:
        columns = [np.array([x], own.dtype) for x, own in zip(operands, types, strict=True)]
        with np.errstate(all="ignore"):
            return OPERATIONS[name].evaluate(columns, type).item()

    def access(self, op: Op) -> Sequence[_Known]:
        """Loads or stores. An array whose length is unknown has one item, for all of its own."""
        array, type = _array_of(op), (op.results or op.operands)[-1].type
        size = array.size if isinstance(array, Scratch) and not array.per else None
        if array not in self.arrays:
            self.arrays[array] = [_nothing(type)] * (size or 1)
        items = self.arrays[array]
        index = self.value(op.operands[0]) if size or array in self.lengths else None
        places = range(len(items)) if index is None else [min(max(index, 0), len(items) - 1)]
        self._spend(len(places) // 8)
        found = [_joined(type, (items[place] for place in places))] if op.results else []
        if op.name not in ("scratch_load", "read", "peek"):
            stored = self.value(op.operands[-1])
            is_sure = index is not None and not op.results and self.doubt == self.born.get(array, 0)
            for place in places:
                items[place] = stored if is_sure else _joined(type, (items[place], stored))
        return found

    def branch(self, branch: If) -> Sequence[_Known]:
        condition = self.value(branch.condition)
        if condition is not None:
            return self.region(branch.then if condition else branch.otherwise)
        self.doubt += 1
        sides = self.region(branch.then), self.region(branch.otherwise)
        self.doubt -= 1
        return [_joined(v.type, pair) for v, *pair in zip(branch.results, *sides, strict=True)]

    def loop(self, loop: Loop) -> Sequence[_Known]:
        """Runs the iterations that are sure to be made, if their indices matter."""
        limit, state = self.value(loop.limit), [0, *map(self.value, loop.initial)]
        arrays = {*map(_array_of, ops_in(loop))} - {None}
        again = True if arrays and limit is not None else None
        while again and state[0] < limit:
            self.values.update(zip(loop.arguments, state, strict=True))
            again, *carried = self.region(loop.body)
            state = [state[0] + 1, *carried]
        if again is None:
            local = {op.attribute for op in ops_in(loop) if op.name == "scratch_new"}
            return self.settled(loop, [None, *state[1:]], [*arrays - local])
        return state

    def settled(self, loop: Loop, state: list[_Known], arrays: list[Hashable]) -> list[_Known]:
        """Gives a loop's state after any number of iterations."""
        self.doubt += 1
        before: object = None
        while (now := (state, [[*self.arrays.get(array, ())] for array in arrays])) != before:
            self._spend(sum(map(len, now[1])) // 64)
            self.values.update(zip(loop.arguments, state, strict=True))
            following = None, *self.region(loop.body)[1:]
            pairs = zip(loop.arguments, state, following, strict=True)
            before, state = now, [_joined(value.type, pair) for value, *pair in pairs]
        self.doubt -= 1
        return state
