"""Chooses how to get a function's Jacobian, and makes the program that computes it.

The function runs once. Forward mode has a direction for each input, or for each set of inputs that
no output shares. Reverse mode has one for each output. A few directions are written out side by
side, and more become loops.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from hawk.autodiff.forward import with_tangents
from hawk.autodiff.functions.contraction import contracted
from hawk.autodiff.functions.outlining import Function, Part
from hawk.autodiff.functions.spreading import spread
from hawk.autodiff.request import Request
from hawk.autodiff.reverse import with_cotangents
from hawk.autodiff.sparsity import column_colours, sparsity
from hawk.errors import NotDifferentiable
from hawk.ir import (
    Array,
    Axis,
    Const,
    Constants,
    Element,
    Loop,
    Op,
    Program,
    Row,
    Type,
    Value,
    ops_named,
    walk,
)
from hawk.ir.copier import Copier
from hawk.ir.extents import Size, applied
from hawk.ir.terms import Term

#: So many directions are always written out, and more while code without arrays stays this short.
_FEW, _MOST_WRITTEN = 8, 20_000

_ONE, _ABSENT = Const(Type.FLOAT, 1), Const(Type.FLOAT, -0.0)


class Scheme(NamedTuple):
    """The directions of a Jacobian. Each seeds some `sources`, and has results at the `targets`."""

    is_forward: bool
    sources: Sequence[Part]
    targets: Sequence[Part]
    #: Which entries may be other than zero, where that is known.
    pattern: Array | None = None
    #: The direction of each source, where some share one. Otherwise it is the source's number.
    colours: Array | None = None

    @property
    def size(self) -> int | None:
        """The number of directions, if a compile can tell."""
        return _size(self.sources) if self.colours is None else int(self.colours.max()) + 1

    @property
    def room(self) -> Size:
        """The most directions."""
        rooms = (part.room for part in self.sources)
        return reduce(partial(applied, "add"), rooms) if self.size is None else self.size


class Jacobian(NamedTuple):
    """A program that does a function's work, and writes the `results_of` each part of its targets.

    If it `is_signed`, some of the zeros there are -0.0.
    """

    program: Program
    scheme: Scheme
    is_signed: bool


def results_of(part: int) -> str:
    """Names the series of a part's results: for each of its items, those of all directions."""
    return f".results{part}"


def jacobian(function: Function, *, contracts: bool) -> Jacobian:
    """Differentiates a function in the cheaper mode, or in the only one that its rules allow."""
    refusals = []
    for scheme in _schemes(function):
        try:
            return _differentiated(function, scheme, contracts)
        except NotDifferentiable as error:
            refusals.append(error)
    raise refusals[0]


def _size(parts: Sequence[Part]) -> int | None:
    sizes = [part.size for part in parts]
    return None if None in sizes else sum(filter(None, sizes))


def _schemes(function: Function) -> Iterator[Scheme]:
    """Yields the ways to differentiate a function, the best first."""
    program, inputs, outputs = function.program, function.inputs, function.outputs
    reverse, count = Scheme(False, outputs, inputs), len(outputs[0].slots)
    loops = (statement for statement in walk(program.body) if isinstance(statement, Loop))
    # The reverse of a loop runs it again, and would draw anew.
    has_reverse = len(outputs) == 1 and not any(
        any(ops_named(loop.body, "draw", "calls")) for loop in loops
    )
    # A user's two rules may differ on purpose, and that of a gradient is the vjp.
    is_gradient = count == 1 and (_size(inputs) != 1 or any(ops_named(program.body, "mode")))
    if has_reverse and is_gradient:
        yield reverse
        yield _forward(function)
        return
    forward = _forward(function)
    is_wide = forward.size is None or forward.size > max(2 * count, _most_written(program))
    if has_reverse and is_wide:
        yield reverse
    yield forward
    if has_reverse and not is_wide:
        yield reverse


def _forward(function: Function) -> Scheme:
    inputs, outputs = function.inputs, function.outputs
    if (width := _size(inputs)) is None or _size(outputs) is None:
        return Scheme(True, inputs, outputs)
    counts = (
        {slot.name: (part.size or 0) if slot.axes else 1 for part in side for slot in part.slots}
        for side in (inputs, outputs)
    )
    pattern = sparsity(function.program, *counts)
    if pattern is None or (colours := column_colours(pattern)).max() + 1 == width:
        return Scheme(True, inputs, outputs, pattern)
    return Scheme(True, inputs, outputs, pattern, colours)


def _most_written(program: Program) -> int:
    """Gives the most directions that are written out side by side."""
    if any(ops_named(program.body, "scratch_store", "write")):
        return _FEW
    return max(_FEW, _MOST_WRITTEN // (1 + sum(1 for _ in walk(program.body))))


def _differentiated(function: Function, scheme: Scheme, contracts: bool) -> Jacobian:
    program, size = function.program, scheme.size
    is_written = size is not None and size <= (_most_written(program) if scheme.is_forward else 1)
    # An input that a direction leaves out must add nothing, even beside an infinite slope.
    is_signed = not is_written or (scheme.is_forward and len(scheme.sources) > 1)
    requests = [
        _request(function, scheme, direction)._replace(is_signed=is_signed)
        for direction in (range(size or 0) if is_written else [None])
    ]
    derivative = (with_tangents if scheme.is_forward else with_cotangents)(program, *requests)
    if contracts:
        sides = (request.inputs if scheme.is_forward else request.outputs for request in requests)
        derivative = contracted(derivative, [seed for side in sides for seed in side.values()])
    seeder = _Seeder(scheme, requests, is_written=is_written)
    derivative = seeder.program(derivative)
    if not is_written:
        derivative = spread(derivative, seeder.direction, seeder.count, scheme.room)
    return Jacobian(derivative, scheme, is_signed)


def _request(function: Function, scheme: Scheme, direction: int | None) -> Request:
    """Asks for one direction, or with None for any."""
    numbers, *series = scheme.sources
    colours = np.arange(len(numbers.slots)) if scheme.colours is None else scheme.colours
    seeded = [s for s, own in zip(numbers.slots, colours, strict=False) if direction in (None, own)]
    seeded += (part.slots[0] for part in series)
    targets = [slot for part in scheme.targets for slot in part.slots]
    sides = [{slot.name: f"{slot.name}'{direction}" for slot in side} for side in (seeded, targets)]
    inputs, outputs = sides if scheme.is_forward else sides[::-1]
    return Request(function.program.name, inputs, outputs)


class _Item(NamedTuple):
    """What a slot of a derivative holds: from the `first` item of a part on, for one direction."""

    is_seed: bool
    part: int
    first: int
    direction: Value


class _Seeder(Copier):
    """Copies a derivative with its seeds computed, and its results written to `results_of`.

    Unless the directions `is_written` out, the copy has `direction` as a free variable.
    """

    def __init__(self, scheme: Scheme, requests: Sequence[Request], *, is_written: bool) -> None:
        super().__init__()
        self.scheme, self.is_written = scheme, is_written
        self.direction = self.builder.variable(Type.I64)
        #: The number of the first source in each part, and last their count.
        self.starts = [Term(self.builder, Const(Type.I64, 0))]
        for part in scheme.sources:
            self.starts.append(self.starts[-1] + Term(self.builder, self._length(part)))
        self.count = self.starts[-1].value if scheme.size is None else Const(Type.I64, scheme.size)
        places = {
            slot.name: (side is scheme.sources, number, first)
            for side in (scheme.sources, scheme.targets)
            for number, part in enumerate(side)
            for first, slot in enumerate(part.slots)
        }
        self.items = {
            new: _Item(*places[old], Const(Type.I64, number) if is_written else self.direction)
            for number, request in enumerate(requests)
            for old, new in request.names.items()
        }
        inputs, outputs = (scheme.sources, scheme.targets)[:: 1 if scheme.is_forward else -1]
        self.outputs = {part.slots[0].name for part in outputs[1:]}
        # Only a check that a series is as long as its derivative asks for an output's length.
        self.lengths: dict[str, Value] = dict.fromkeys(self.outputs, Const(Type.I64, 0))
        self.lengths |= {part.slots[0].name: self._length(part) for part in inputs[1:]}
        for request in requests:
            self.lengths |= {
                n: self.lengths[o] for o, n in request.names.items() if o in self.lengths
            }

    def _length(self, part: Part) -> Value:
        if part.size is None:
            return self.builder.length(part.slots[0].name)
        return Const(Type.I64, part.size)

    def program(self, program: Program) -> Program:
        stores = {}
        for row, value in zip(program.stores, self.inline(program.body), strict=True):
            if item := self.items.get(row.slot):
                place = Element(results_of(item.part), 0)
                self.builder.effect("write", self._place(item, []), value, attribute=place)
            else:
                stores[row] = value
        body = self.builder.block.region([*stores.values()])
        return replace(program, body=body, stores=(*stores,))

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        match op.attribute:
            case Axis(slot) if slot in self.lengths:
                return [self.lengths[slot]]
            case Element(slot) if slot in self.outputs:
                return ()
            case Row(slot) | Element(slot) if item := self.items.get(slot):
                if item.is_seed:
                    return [self._seed(item, operands)]
                op = op._replace(attribute=Element(results_of(item.part), 0))
                operands[0] = self._place(item, operands[:1])
        return super().op(op, operands)

    def _index(self, item: _Item, indices: Sequence[Value]) -> Term:
        return Term(self.builder, indices[0] if indices else Const(Type.I64, item.first))

    def _place(self, item: _Item, indices: Sequence[Value]) -> Value:
        count, direction = Term(self.builder, self.count), Term(self.builder, item.direction)
        return (self._index(item, indices) * count + direction).value

    def _seed(self, item: _Item, indices: Sequence[Value]) -> Value:
        builder = self.builder
        colour = (self.starts[item.part] + self._index(item, indices)).value
        if self.scheme.colours is not None:
            table = Constants.of(self.scheme.colours, Type.I64)
            colour = builder.op("gather", colour, type=Type.I64, attribute=table)
        return builder.select(builder.op("eq", colour, item.direction), _ONE, _ABSENT)
