"""Copy and fill: kernels over rows, which are tiled with their neighbours."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np

from eagle.graph.node import Node
from eagle.nodes.base import ReadyMade, launch, output, plane, require_room
from hawk.arrays import memory
from hawk.arrays.labels import Argument, require_aligned
from hawk.arrays.transfers import TYPES, rows, transfer
from hawk.backend.commands import Command
from hawk.errors import BadValue
from hawk.ir.nodes import Role, Slot
from hawk.ir.types import Array, Type
from hawk.running.checker import check_param

if TYPE_CHECKING:
    from eagle.graph.lowering import Lowering

_FEW_ROWS = 16


def copy(x: object, out: object) -> Node:
    """A node that copies `x` to `out`. `x` may broadcast, and may convert as long as it fits.

    >>> out = np.zeros((2, 3))
    >>> _ = copy(np.arange(3), out).launch()
    >>> out[1]
    array([0., 1., 2.])
    """
    who = "eagle.nodes.copy"
    source, target = plane(f"{who}: 'x'", x), output(f"{who}: 'out'", out)
    require_aligned(who, [Argument("x", x, True), Argument("out", out, True)])
    require_room(who, source, target)
    try:
        spread = np.broadcast_to(source, target.shape)
    except ValueError:
        raise BadValue(
            f"{who}: 'x' has the shape {source.shape} and 'out' {target.shape}; make them alike"
        ) from None
    if memory.overlap(spread, target) and not memory.same_view(spread, target):
        raise BadValue(f"{who}: 'x' partly overlaps 'out'; copy through a third array")
    return _Transfer("copy", spread, target, {"x": source})


def fill(out: object, value: object) -> Node:
    """A node that sets every element of `out` to one number.

    >>> out = np.zeros(3, np.int32)
    >>> _ = fill(out, 7).launch()
    >>> out
    array([7, 7, 7], dtype=int32)
    """
    who = "eagle.nodes.fill"
    target = output(f"{who}: 'out'", out)
    if isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0:
        raise BadValue(f"{who}: 'value' has an axis; pass one value, or use eagle.nodes.copy")
    type = TYPES[target.dtype]
    slot = Slot("value", Role.PARAM, Type.FLOAT if type.is_float else type)
    return _Transfer("fill", check_param(who, slot, value, type), target, {})


class _Transfer(ReadyMade):
    """`source` has the shape of `target`. With no `reads` it is one number of our own instead."""

    def __init__(self, name: str, source: Array, target: Array, reads: Mapping[str, Array]) -> None:
        super().__init__(name, reads, {"out": target})
        self.source, self.target = source, target
        self.role = Role.INPUT if reads else Role.PARAM

    def commands(self, name: str, lowering: Lowering) -> Sequence[Command]:
        recipe = transfer, self.role, TYPES[self.source.dtype], TYPES[self.target.dtype]
        spread, commands = np.broadcast_to(self.source, self.target.shape), []
        # A few rows along the samples stay so, and can then be tiled with the kernels around them.
        merge = self.cell is None and math.prod(self.target.shape[:-1]) > _FEW_ROWS
        for source, target in rows(spread, self.target, merge=merge):
            arrays = {"x": self.source if self.role is Role.PARAM else source, "out": target}
            commands.append(launch(name, lowering, recipe, arrays, len(target), self.cell))
        return commands

    def limit(self, cell: object) -> Self:
        twin = super().limit(cell)
        assert twin.cell is not None
        if self.target.ndim > 1 and memory.overlap(twin.cell, self.target):
            raise BadValue(
                f"eagle.nodes.{self._name}: the limit lies in 'out'; give it its own cell"
            )
        return twin
