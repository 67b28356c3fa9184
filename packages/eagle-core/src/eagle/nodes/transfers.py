"""Copy and fill: kernels over rows, which are tiled with their neighbours."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from eagle.graph.leaf import Context
from eagle.graph.node import Node
from eagle.nodes import slopes
from eagle.nodes.base import Arrays, ReadyMade, launch, mismatch, output, plane, require_room
from hawk.arrays import TYPES, Argument, overlap, require_aligned, same_view, transfers
from hawk.backend.commands import Command
from hawk.errors import BadValue
from hawk.ir import Array, Role, Slot, Type
from hawk.running import check_param

_FEW_ROWS = 16


def copy(x: object, out: object) -> Node:
    """Makes a node that copies one array to another.

    Args:
        x: The source. It may broadcast, and may convert as long as it fits.
        out: The target.

    Returns:
        The node.

    Examples:
        >>> out = np.zeros((2, 3))
        >>> _ = copy(np.arange(3), out).launch()
        >>> out[1]
        array([0., 1., 2.])
    """
    who = "eagle.nodes.copy"
    source, target = plane(who, "x", x), output(who, "out", out)
    require_aligned(who, [Argument("x", x, True), Argument("out", out, True)])
    require_room(who, source, target)
    try:
        spread = np.broadcast_to(source, target.shape)
    except ValueError:
        raise mismatch(who, "x", source, target, "make them alike") from None
    if overlap(spread, target) and not same_view(spread, target):
        raise BadValue(f"{who}: 'x' partly overlaps 'out'; copy through a third array")
    return Node(_Transfer("copy", source, target, {"x": source}))


def fill(out: object, value: object) -> Node:
    """Makes a node that sets every element of an array to one number.

    Args:
        out: The array.
        value: The number. It is read now, not at each launch.

    Returns:
        The node.

    Examples:
        >>> out = np.zeros(3, np.int32)
        >>> _ = fill(out, 7).launch()
        >>> out
        array([7, 7, 7], dtype=int32)
    """
    who = "eagle.nodes.fill"
    target = output(who, "out", out)
    if isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0:
        raise BadValue(f"{who}: 'value' has an axis; pass one value, or use eagle.nodes.copy")
    type = TYPES[target.dtype]
    slot = Slot("value", Role.PARAM, Type.FLOAT if type.is_float else type)
    return Node(_Transfer("fill", check_param(who, slot, value, type), target, {}))


class _Transfer(ReadyMade):
    """Sets `target` to `source`. With no `reads`, that is one number of our own."""

    def __init__(self, name: str, source: Array, target: Array, reads: Arrays) -> None:
        super().__init__(name, reads, {"out": target}, slopes.COPY)
        self.source, self.target = source, target

    def commands(self, name: str, context: Context) -> Sequence[Command]:
        role = Role.INPUT if self.reads else Role.PARAM
        recipe = (transfers.transfer, role, TYPES[self.source.dtype], TYPES[self.target.dtype])
        spread, commands = np.broadcast_to(self.source, self.target.shape), []
        # A few rows along the samples stay so, and can then be tiled with the kernels around them.
        merge = self.limit is None and math.prod(self.target.shape[:-1]) > _FEW_ROWS
        for source, target in transfers.rows(spread, self.target, merge=merge):
            arrays = {"x": source if self.reads else self.source, "out": target}
            commands.append(launch(context, recipe, arrays, len(target), self.limit))
        return commands

    def limited(self, cell: object) -> Self:
        leaf = super().limited(cell)
        assert leaf.limit is not None
        if self.target.ndim > 1 and overlap(leaf.limit, self.target):
            who = f"eagle.nodes.{self.name}"
            raise BadValue(f"{who}: the limit lies in 'out'; give it its own cell")
        return leaf
