"""What the ready-made nodes share: their checks, their limit, and launching their programs."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from eagle.graph.hazards import Access
from eagle.graph.node import Leaf
from eagle.plans.cells import limit_cell
from hawk.arrays import memory
from hawk.arrays.reading import in_place
from hawk.arrays.transfers import TYPES
from hawk.backend import Arguments, Backend, Cache
from hawk.backend.commands import Launch
from hawk.errors import BadData, BadValue
from hawk.ir.nodes import Program
from hawk.ir.types import Array, Type
from hawk.running.compiling import Compiled, compile_program

if TYPE_CHECKING:
    from eagle.graph.lowering import Lowering

#: A function that writes a program, and its arguments.
Recipe = tuple[Callable[..., Program], *tuple[Hashable, ...]]


def plane(what: str, value: object) -> Array:
    array = in_place(what, value)
    if array.dtype not in TYPES:
        raise BadData(f"{what} holds {array.dtype}; use one of {', '.join(map(str, TYPES))}")
    return array


def output(what: str, value: object) -> Array:
    target = plane(what, value)
    if memory.overlaps_itself(target) or not target.flags.writeable:
        raise BadValue(f"{what} is read-only or overlaps itself; pass a copy")
    return target


def require_room(who: str, source: Array, target: Array) -> None:
    """Floats may round; nothing else may change."""
    if not np.can_cast(source.dtype, target.dtype) and target.dtype.kind != "f":
        raise BadData(
            f"{who}: 'x' is {source.dtype}, which 'out', of {target.dtype}, cannot hold; widen it"
        )


class ReadyMade(Leaf):
    def __init__(self, name: str, reads: Mapping[str, Array], writes: Mapping[str, Array]) -> None:
        super().__init__(name)
        self.declared = [Access(plane, array, writes=False) for plane, array in reads.items()]
        self.declared += [Access(plane, array, writes=True) for plane, array in writes.items()]
        self.cell: Array | None = None
        #: What it does: its name, or the `op` of a reduce.
        self.op = name

    def limit(self, cell: object) -> Self:
        twin = self._twin()
        twin.cell = limit_cell(f"eagle.nodes.{self._name}", cell)
        return twin

    def accesses(self) -> Sequence[Access]:
        limit = [] if self.cell is None else [Access("limit", self.cell, writes=False)]
        return [*limit, *self.declared]


def launch(
    name: str,
    lowering: Lowering,
    recipe: Recipe,
    arrays: Mapping[str, Array],
    samples: int,
    limit: Array | None = None,
) -> Launch:
    compiled = _compiled(lowering.backend, lowering.cache.folder, recipe)
    arguments = Arguments(arrays, samples, 0, lowering.control, lowering.device)
    return lowering.launch(name, compiled, arguments, np.zeros(1, np.int64), limit)


@functools.lru_cache(maxsize=128)
def _compiled(backend: Backend, folder: Path, recipe: Recipe) -> Compiled:
    program = replace(recipe[0](*recipe[1:]), keeps_samples_apart=True)
    return compile_program(program, backend, Type.F64, Cache(folder))
