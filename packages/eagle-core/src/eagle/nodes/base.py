"""What the ready-made nodes share: their checks, their limit, and launching their programs."""

import copy
import functools
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from eagle.graph.hazards import accesses_of
from eagle.graph.leaf import Context, Leaf
from eagle.nodes.slopes import Slopes
from eagle.plans.cells import count_cell
from hawk.arrays import TYPES, in_place, overlaps_itself
from hawk.backend import Arguments, Backend, Cache, Executable
from hawk.backend.commands import Launch
from hawk.errors import BadData, BadValue
from hawk.ir import Array, Program, Type
from hawk.running import compile_program

if TYPE_CHECKING:
    from eagle.graph.autodiff.derivative import Derivative

#: A function that writes a program, and its arguments.
Recipe = tuple[Callable[..., Program], *tuple[Hashable, ...]]
Arrays = Mapping[str, Array]


def plane(who: str, name: str, value: object) -> Array:
    """Reads an argument as an array that a kernel can use where it lies."""
    array = in_place(f"{who}: {name!r}", value)
    if array.dtype not in TYPES:
        known = ", ".join(map(str, TYPES))
        raise BadData(f"{who}: {name!r} holds {array.dtype}; use one of {known}")
    return array


def output(who: str, name: str, value: object) -> Array:
    """Reads an argument that is written."""
    target = plane(who, name, value)
    if overlaps_itself(target) or not target.flags.writeable:
        raise BadValue(f"{who}: {name!r} is read-only or overlaps itself; pass a copy")
    return target


def require_room(who: str, source: Array, target: Array) -> None:
    """Refuses an `out` that cannot hold the values of `x`. Only floats may round."""
    if not np.can_cast(source.dtype, target.dtype) and target.dtype.kind != "f":
        raise BadData(
            f"{who}: 'x' is {source.dtype}, which 'out', of {target.dtype}, cannot hold; widen it"
        )


def mismatch(who: str, name: str, source: Array, target: Array, remedy: str) -> BadValue:
    """Makes the error for an input and an `out` whose shapes do not fit."""
    return BadValue(
        f"{who}: {name!r} has the shape {source.shape} and 'out' {target.shape}; {remedy}"
    )


class ReadyMade(Leaf):
    """The base of the ready-made leaves. Those that have a gradient call their planes x and out."""

    #: The cell that says how many samples it covers, if it has one.
    limit: Array | None = None

    def __init__(self, name: str, reads: Arrays, writes: Arrays, slopes: Slopes) -> None:
        super().__init__(name, accesses_of(reads, writes))
        self.reads, self.writes, self._slopes = reads, writes, slopes

    def limited(self, cell: object) -> Self:
        leaf = copy.copy(self)
        leaf.limit = count_cell(f"eagle.nodes.{self.name}: the limit", cell)
        leaf.accesses = accesses_of({"limit": leaf.limit, **self.reads}, self.writes)
        return leaf

    def derivative(self, name: str, context: Context) -> "Derivative[Any]":
        from eagle.nodes.derivative import ReadyMadeDerivative

        return ReadyMadeDerivative(name, self.reads, self.writes, self.limit, self._slopes)


def launch(
    context: Context, recipe: Recipe, arrays: Arrays, samples: int, limit: Array | None = None
) -> Launch:
    """Gives the command that runs a recipe's program. None of those can fault."""
    executable = _compiled(context.backend, context.cache.folder, recipe)
    arguments = Arguments(arrays, samples, 0, context.control, context.device)
    return Launch(executable, arguments, np.zeros(1, np.int64), limit)


@functools.lru_cache(maxsize=128)
def _compiled(backend: Backend, folder: Path, recipe: Recipe) -> Executable:
    program = replace(recipe[0](*recipe[1:]), keeps_samples_apart=True)
    return compile_program(program, backend, Type.F64, Cache(folder)).executable
