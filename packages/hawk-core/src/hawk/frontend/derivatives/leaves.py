"""Numbers the floats in a function's arguments and in its result, which may be nested tuples."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

from hawk.autodiff.functions.outlining import Part
from hawk.frontend.refusal import Refusal
from hawk.frontend.values import sweeps, tensors
from hawk.frontend.values.buffers import Bounds, Heap, Shape, View, dense_strides, is_alike
from hawk.frontend.values.identity import fresh, identified, is_value
from hawk.frontend.values.model import BOOL, Num, NumberKind, Scalar, Tensor
from hawk.frontend.values.objects import describe, is_array, is_scalar
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.table_arrays import as_array
from hawk.frontend.values.trees import children, is_constant, rebuilt
from hawk.ir import Element, Role, Scratch, Slot, Type, Value
from hawk.ir.extents import product
from hawk.ir.memory import SMALL

FLOAT = NumberKind(Type.FLOAT)


@dataclass(frozen=True, eq=False)
class Leaf:
    """A number or an array. Its items lie in C order in a part, from the `first` of that on."""

    part: int
    first: int
    shape: Shape
    bounds: Bounds

    @property
    def known_shape(self) -> tuple[int, ...]:
        """The shape, where a compile can tell it."""
        return tuple(length for length in self.shape if isinstance(length, int))

    def position(self, heap: Heap, indices: Shape) -> Scalar:
        """Writes the number of an item within the part."""
        position: Scalar = 0
        for index, length in zip(indices, self.shape, strict=True):
            position = heap.integer("add", heap.integer("mul", position, length), index)
        return heap.integer("add", position, self.first)


def map_whole(function: Callable[[Any], object], tree: object) -> Any:
    """Gives a tree with `function` of each number and each whole array. None stays."""
    if tree is None or isinstance(tree, Tensor) or (items := children(tree)) is None:
        return None if tree is None else function(tree)
    return rebuilt(tree, [map_whole(function, item) for item in items])


class Side:
    """The inputs or the outputs. Small leaves share the first part. Each other has its own."""

    def __init__(self, scalars: Scalars, who: str, name: str, roles: tuple[Role, Role]) -> None:
        self.scalars, self.heap, self.who = scalars, scalars.heap, who
        self._name, self._roles = name, roles
        self.numbers: list[Value] = []
        self.series: list[Part] = []

    @property
    def parts(self) -> list[Part]:
        return [Part.of_numbers(self._name, self._roles[0], len(self.numbers)), *self.series]

    def _added(self, what: str, value: Any) -> tuple[Leaf, View | None]:
        """Gives the next leaf, and its items if they are in memory."""
        scalars, value = self.scalars, as_array(self.scalars, value)
        self._require_floats(what, value)
        if not _is_large(value):
            items, first = tensors.items_of(value), len(self.numbers)
            self.numbers += (scalars.lift(item, Type.FLOAT) for item in items.flat)
            return Leaf(0, first, items.shape, items.shape), None
        view = sweeps.in_memory(scalars, value)
        size = math.prod(view.known_shape) if view.has_known_shape else None
        room = product(view.bounds) if size is None else size
        name = f"{self._name}{len(self.series) + 1}"
        self.series.append(Part.of_series(name, self._roles[1], room, size))
        return Leaf(len(self.series), 0, view.shape, view.bounds), view

    def _require_floats(self, what: str, value: object) -> None:
        """Refuses what has no derivative. An integer that is written out counts as a float."""
        if not (is_scalar(value) or is_array(value)):
            problem = f"{describe(value)}; use floats, arrays, and tuples or dicts of those"
        elif (kind := sweeps.kind_of(self.scalars, value)) == BOOL:
            problem = "a bool, which has no derivative; use a float"
        elif not kind.type.is_float and not is_constant(value):
            problem = "an integer, which has no derivative; use a float, as float(k) gives"
        else:
            return
        raise Refusal(f"{self.who} cannot be made: {what} has {problem}")


def _is_large(value: object) -> bool:
    if isinstance(value, View) or not is_array(value):
        return sweeps.is_large(value)
    return math.prod(tensors.shape_of(value)) > SMALL


class Inputs(Side):
    """The arguments to differentiate by. The function gets a stand-in for each."""

    def __init__(self, scalars: Scalars, who: str) -> None:
        super().__init__(scalars, who, ".x", (Role.INPUT, Role.SERIES))
        #: The items of each series, as one row.
        self.items: dict[str, View] = {}
        #: The slots of the stand-ins.
        self.variables: dict[Value, Slot] = {}
        self.arrays: dict[Scratch, Slot] = {}
        self._arrays: set[Leaf] = set()

    def add(self, what: str, value: object) -> Leaf:
        leaf, view = self._added(what, value)
        if view is not None:
            self.items[self.series[-1].slots[0].name] = self._as_row(view)
        if is_array(value) and not is_value(value):
            self._arrays.add(leaf)
        return leaf

    def _as_row(self, view: View) -> View:
        if len(view.shape) == 1:
            return view
        count = reduce(lambda a, b: self.heap.integer("mul", a, b), view.shape)
        is_table = isinstance(view.buffers[0].place, Slot)
        if is_table or not is_alike(view.strides, dense_strides(self.heap, view.shape)):
            sweeps.assign(
                self.scalars, copy := self._dense(view.shape, view.bounds), view, self._float
            )
            view = copy
        return view.relaid(0, (count,), (1,), (product(view.bounds),))

    def _float(self, item: Scalar) -> Scalar:
        return self.scalars.cast(item, FLOAT)

    def _dense(self, shape: Shape, bounds: Bounds) -> View:
        view = self.heap.new(FLOAT, shape, bounds)
        view.buffers[0].stays_in_memory = True
        return view.relaid(0, shape, dense_strides(self.heap, shape), bounds)

    def stand_in(self, site: tuple[object, ...], leaf: Leaf) -> object:
        """Gives new variables in the shape of a leaf. An array is private, and may be written."""
        if leaf.part:
            view = self._dense(leaf.shape, leaf.bounds)
            array = view.buffers[0].place
            assert isinstance(array, Scratch)
            self.arrays[array] = self.series[leaf.part - 1].slots[0]
            return view if leaf in self._arrays else view.with_origins(frozenset())
        slots = self.parts[0].slots[leaf.first :][: math.prod(leaf.known_shape)]
        variables = {self.scalars.builder.variable(Type.FLOAT): slot for slot in slots}
        self.variables.update(variables.items())
        items = tensors.shaped(map(Num, variables), leaf.known_shape)
        if leaf not in self._arrays:
            return items
        return identified(self.scalars, fresh(self.scalars, items), (*site, leaf.first))


class Outputs(Side):
    """The function's result. A large array is written to its series."""

    def __init__(self, scalars: Scalars, who: str) -> None:
        super().__init__(scalars, who, ".y", (Role.RESULT, Role.MUTABLE_SERIES))
        #: The lengths that only a run can tell, each with a slot that hands it out.
        self.lengths: dict[Value, Slot] = {}

    def add(self, value: object) -> Leaf:
        leaf, view = self._added("the function's result", value)
        if view is None:
            return leaf
        place = Element(self.series[-1].slots[0].name, 0)

        def write(indices: Shape) -> None:
            item = self.scalars.lift(view.load(*indices), Type.FLOAT)
            position = self.heap.lift(leaf.position(self.heap, indices))
            self.scalars.builder.effect("write", position, item, attribute=place)

        self.heap.for_each(view.shape, write)
        for length in (length.value for length in view.shape if isinstance(length, Num)):
            self.lengths.setdefault(length, Slot(f".n{len(self.lengths)}", Role.RESULT, Type.I64))
        return leaf
