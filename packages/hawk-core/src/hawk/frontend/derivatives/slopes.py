"""Inlines a function's derivative, and arranges what that computes as the blocks of a Jacobian."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from hawk.autodiff.functions.jacobians import Jacobian, results_of
from hawk.autodiff.functions.outlining import Function, Part, outer_array
from hawk.frontend.derivatives.leaves import FLOAT, Inputs, Leaf
from hawk.frontend.values import sweeps, tensors
from hawk.frontend.values.buffers import Shape, View
from hawk.frontend.values.model import INT, Num, Scalar
from hawk.frontend.values.scalars import Scalars
from hawk.ir import Array, Axis, Element, Op, Scratch, Type, Value
from hawk.ir.extents import product
from hawk.passes.inline import Inliner

#: A block between two small leaves is made of scalars, up to so many.
_MOST_SCALARS = 256


class Slopes:
    """The inlined derivative. `stored` has the function's own numbers, by their rows."""

    def __init__(
        self, scalars: Scalars, function: Function, derivative: Jacobian, inputs: Inputs
    ) -> None:
        self.scalars, self.heap = scalars, scalars.heap
        self.scheme, self.is_signed = derivative.scheme, derivative.is_signed
        scheme, heap = self.scheme, self.heap
        rows = {**inputs.items}
        counts = [
            rows[part.slots[0].name].shape[0] if part.size is None else part.size
            for part in scheme.sources
        ]
        #: The number of the first source in each part, and last their count.
        self.starts: list[Scalar] = [0]
        for count in counts:
            self.starts.append(heap.integer("add", self.starts[-1], count))
        self.count = self.starts[-1] if scheme.size is None else scheme.size
        self.results = [self._room_for(part) for part in scheme.targets]
        rows |= {results_of(number): view for number, view in enumerate(self.results)}
        given = zip(function.inputs[0].slots, inputs.numbers, strict=True)
        values = {slot.rows[0]: value for slot, value in given} | function.captured
        self.stored = _Inliner(scalars, values, rows, function.peeked).stores(derivative.program)

    def _room_for(self, part: Part) -> View:
        room = product([part.room, self.scheme.room])
        return View.of(self.heap, self.heap.allocate(FLOAT, room), (1,), (room,))

    def block(self, output: Leaf, input: Leaf) -> Any:
        """Gives the slopes of one leaf by another, with the axes of the output first."""
        shape, known = output.shape + input.shape, output.known_shape + input.known_shape
        is_small = not output.part and not input.part and math.prod(known) <= _MOST_SCALARS
        if self.scheme.pattern is not None and (is_small or self.scheme.colours is not None):
            places = self._places(output, input, self.scheme.pattern)
            if not is_small:
                return self._scattered(output.part, places, known)
            items = (self._load(output.part, int(at)) if at >= 0 else 0.0 for at in places)
            return tensors.shaped(items, known)
        item = partial(self._item, output, input)
        if is_small:
            return tensors.shaped(map(item, np.ndindex(known)), known)
        return sweeps.copied(
            self.scalars, sweeps.Pending(shape, output.bounds + input.bounds, item)
        )

    def _load(self, part: int, place: Scalar) -> Scalar:
        item = self.results[part].load(place)
        return self.scalars.binary("add", item, 0.0) if self.is_signed else item  # -0.0 becomes 0

    def _item(self, output: Leaf, input: Leaf, indices: Shape) -> Scalar:
        """Reads one slope, where each source has a direction of its own."""
        heap, axes = self.heap, len(output.shape)
        ends = [(output, indices[:axes]), (input, indices[axes:])]
        (target, at), (source, by) = ends if self.scheme.is_forward else ends[::-1]
        direction = heap.integer("add", self.starts[source.part], source.position(heap, by))
        first = heap.integer("mul", target.position(heap, at), self.count)
        return self._load(target.part, heap.integer("add", first, direction))

    def _places(self, output: Leaf, input: Leaf, pattern: Array) -> Array:
        """Gives where each slope of a block lies among the results, or -1 if it is always zero."""
        rows, columns = (
            leaf.first + np.arange(math.prod(leaf.known_shape)) for leaf in (output, input)
        )
        columns += _size_before(self.scheme.sources, input.part)
        is_set = pattern[np.ix_(rows + _size_before(self.scheme.targets, output.part), columns)]
        directions = columns if self.scheme.colours is None else self.scheme.colours[columns]
        return np.where(is_set, rows[:, None] * (self.scheme.size or 0) + directions, -1).ravel()

    def _scattered(self, part: int, places: Array, shape: tuple[int, ...]) -> View:
        """Gives an array of zeros, but for the slopes that have a place."""
        scalars, entries = self.scalars, np.flatnonzero(places >= 0)
        block = sweeps.copied(scalars, sweeps.filled(shape, shape, 0.0))
        flat = block.relaid(0, (1,), (1,), (1,))
        targets, sources = (
            sweeps.in_memory(scalars, table) for table in (entries, places[entries])
        )

        def move(at: Shape) -> None:
            item = scalars.lift(self._load(part, sources.load(*at)), Type.FLOAT)
            flat.store([targets.load(*at)], item)

        self.heap.for_each(entries.shape, move)
        return block


def _size_before(parts: Sequence[Part], number: int) -> int:
    return sum(part.size or 0 for part in parts[:number])


class _Inliner(Inliner):
    """Writes a derivative into the kernel. `series` has the row that stands for each of its own."""

    def __init__(
        self, scalars: Scalars, values: Any, series: dict[str, View], peeked: set[str]
    ) -> None:
        super().__init__(scalars.builder, values)
        self.scalars, self.series, self.peeked = scalars, series, peeked
        self.prefix = f"of{len(scalars.heap.buffers)}_"

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        match op.name, op.attribute:
            case "length", Axis(slot) if slot in self.series:
                return [self.scalars.heap.lift(self.series[slot].shape[0])]
            case "write", Element(slot) if slot in self.series:
                self.series[slot].store([Num(operands[0], INT)], operands[1])
                return ()
            case _, Element(slot) if slot in self.series:
                item = self.series[slot].load(Num(operands[0], INT))
                return [self.scalars.lift(item, Type.FLOAT)]
            case "read", Element(slot) if slot in self.peeked:
                op = op._replace(name="peek")
            case _, Scratch() as array:
                own = array._replace(name=self.prefix + array.name)
                op = op._replace(attribute=outer_array(array) or own)
        return super().op(op, operands)
