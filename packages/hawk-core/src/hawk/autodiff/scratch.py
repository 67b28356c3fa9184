"""Allocates the scratch arrays that a derivative adds to a program."""

import itertools
from collections.abc import Collection

from hawk.errors import NotDifferentiable
from hawk.ir import Const, Program, Scratch, Type, Value
from hawk.ir.builder import Builder
from hawk.ir.nodes import scratch_in
from hawk.ir.verifier import MAX_WIDTH


class ScratchArrays:
    """Names new arrays. `own` are those that the program has already."""

    def __init__(self, program: Program) -> None:
        self.name = program.name
        self.own = scratch_in(program.body, "scratch_load", "scratch_store")
        self._taken, self._numbers = {array.name for array in self.own}, itertools.count()

    def new(self, type: Type, size: int, per: str | None = None) -> Scratch:
        """Gives an array with a name of its own."""
        if size > MAX_WIDTH:
            raise NotDifferentiable(
                f"{self.name!r} reverses its loops too many times over for their checkpoints to "
                "fit; take the further derivatives by jvp"
            )
        # Kernels that are inlined side by side may share an array, so its name tells its type.
        names = (f"{type}_{number}" for number in self._numbers)
        return Scratch(next(name for name in names if name not in self._taken), size, per)

    def shadows(self, varied: Collection[object]) -> dict[Scratch, Scratch]:
        """Gives an array for the derivative of each of the program's arrays that is varied."""
        own = ((array, type) for array, type in self.own.items() if array in varied)
        return {array: self.new(type, array.size, array.per) for array, type in own}


def length(builder: Builder, array: Scratch) -> Value:
    """Writes the number of an array's elements."""
    size = Const(Type.I64, array.size)
    if array.per is None:
        return size
    return builder.op("mul", builder.length(array.per), size)
