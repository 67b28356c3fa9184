"""Scratch arrays that a derivative adds to a program: their names, and loops over them."""

import itertools
from collections.abc import Callable, Collection

from hawk.errors import NotDifferentiable
from hawk.ir.builder import Builder
from hawk.ir.nodes import TRUE, Axis, Const, Program, Region, Scratch, Value, ops_named
from hawk.ir.types import Type
from hawk.ir.verifier import MAX_WIDTH


def scratch_in(region: Region, *names: str) -> dict[Scratch, Type]:
    """The arrays on which these operations work, with the type of their elements."""
    return {
        op.attribute: (*op.operands, *op.results)[1].type
        for op in ops_named(region, *names)
        if isinstance(op.attribute, Scratch)
    }


class Arrays:
    """`own` are the arrays that the program has already."""

    def __init__(self, program: Program) -> None:
        self.name = program.name
        self.own = scratch_in(program.body, "scratch_load", "scratch_store")
        self._taken, self._numbers = {array.name for array in self.own}, itertools.count()

    def new(self, type: Type, size: int, per: str | None = None) -> Scratch:
        if size > MAX_WIDTH:
            raise NotDifferentiable(
                f"{self.name!r} reverses its loops too many times over for their checkpoints to "
                "fit; take the further derivatives by jvp"
            )
        # Kernels that are inlined side by side may share an array, so its name tells its type.
        names = (f"{type}_{number}" for number in self._numbers)
        return Scratch(next(name for name in names if name not in self._taken), size, per)

    def twins(self, varied: Collection[object]) -> dict[Scratch, Scratch]:
        """A place for the derivative of each of the program's arrays that is varied."""
        own = ((array, type) for array, type in self.own.items() if array in varied)
        return {array: self.new(type, array.size, array.per) for array, type in own}


def length(builder: Builder, array: Scratch) -> Value:
    size = Const(Type.I64, array.size)
    if array.per is None:
        return size
    return builder.op("mul", builder.op("length", attribute=Axis(array.per, 0)), size)


def each(builder: Builder, count: Value, work: Callable[[Value], object]) -> None:
    """Write `work` for each index below `count`."""

    def turn(index: Value) -> list[Value]:
        work(index)
        return [TRUE]

    builder.repeat(count, [], turn)


def fill(builder: Builder, array: Scratch, value: Value) -> None:
    def store(index: Value) -> None:
        builder.effect("scratch_store", index, value, attribute=array)

    each(builder, length(builder, array), store)
