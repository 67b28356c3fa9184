"""Ready-made nodes. Each runs in a graph, or alone by `.launch()`.

They are small kernels, so every backend has them and they are tiled with their neighbours.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from eagle.graph.hazards import Access
from eagle.graph.node import Leaf, Node
from hawk.backend import Arguments, Backend, Cache
from hawk.backend.commands import Command
from hawk.errors import BadData, BadValue
from hawk.ir.builder import Builder
from hawk.ir.nodes import Program, Role, Row, Slot
from hawk.ir.types import Array, Type
from hawk.running import memory
from hawk.running.checker import check_param
from hawk.running.elements import in_place
from hawk.running.launch import Compiled

if TYPE_CHECKING:
    from eagle.graph.lowering import Lowering

__all__ = ["copy", "fill"]

_TYPES = {t.dtype: t for t in (Type.F64, Type.F32, Type.I64, Type.I32, Type.U32, Type.BOOL)}
_FEW_ROWS = 16


def copy(x: object, out: object) -> Node:
    """A node that copies `x` to `out`. `x` may broadcast, and may convert as long as it fits.

    >>> out = np.zeros((2, 3))
    >>> _ = copy(np.arange(3), out).launch()
    >>> out[1]
    array([0., 1., 2.])
    """
    who = "eagle.nodes.copy"
    source, target = _plane(f"{who}: 'x'", x), _output(who, out)
    if not np.can_cast(source.dtype, target.dtype) and target.dtype.kind != "f":
        raise BadData(
            f"{who}: 'x' is {source.dtype}, which 'out', of {target.dtype}, cannot hold; widen it"
        )
    try:
        spread = np.broadcast_to(source, target.shape)
    except ValueError:
        raise BadValue(
            f"{who}: 'x' has the shape {source.shape} and 'out' {target.shape}; make them alike"
        ) from None
    if memory.overlap(spread, target) and not memory.same_view(spread, target):
        raise BadValue(f"{who}: 'x' partly overlaps 'out'; copy through a third array")
    return _Transfer("copy", spread, target, [Access("x", source, writes=False)])


def fill(out: object, value: object) -> Node:
    """A node that sets every element of `out` to one number.

    >>> out = np.zeros(3, np.int32)
    >>> _ = fill(out, 7).launch()
    >>> out
    array([7, 7, 7], dtype=int32)
    """
    who = "eagle.nodes.fill"
    target = _output(who, out)
    if isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0:
        raise BadValue(f"{who}: 'value' has an axis; pass one value, or use eagle.nodes.copy")
    type = _TYPES[target.dtype]
    slot = Slot("value", Role.PARAM, Type.FLOAT if type.is_float else type)
    return _Transfer("fill", check_param(who, slot, value, type), target, None)


def _plane(what: str, value: object) -> Array:
    array = in_place(what, value)
    if array.dtype not in _TYPES:
        raise BadData(f"{what} holds {array.dtype}; use one of {', '.join(map(str, _TYPES))}")
    return array


def _output(who: str, out: object) -> Array:
    target = _plane(f"{who}: 'out'", out)
    if memory.overlaps_itself(target) or not target.flags.writeable:
        raise BadValue(f"{who}: 'out' is read-only or overlaps itself; pass a copy")
    return target


class _Transfer(Leaf):
    """`source` has the shape of `target`. With no `reads` it is one number of our own instead."""

    def __init__(self, name: str, source: Array, target: Array, reads: list[Access] | None) -> None:
        super().__init__(name)
        self.source, self.target = source, target
        self.role = Role.PARAM if reads is None else Role.INPUT
        self.declared = [*(reads or ()), Access("out", target, writes=True)]

    def accesses(self) -> Sequence[Access]:
        return self.declared

    def commands(self, name: str, lowering: Lowering) -> Sequence[Command]:
        types = _TYPES[self.source.dtype], _TYPES[self.target.dtype]
        compiled = _compiled(lowering.backend, self.role, *types, lowering.cache.folder)
        commands = []
        for source, target in _rows(np.broadcast_to(self.source, self.target.shape), self.target):
            arrays = {"x": self.source if self.role is Role.PARAM else source, "out": target}
            arguments = Arguments(arrays, len(target), 0, lowering.control)
            commands.append(lowering.launch(name, compiled, arguments, np.zeros(1, np.int64)))
        return commands


def _rows(source: Array, target: Array) -> list[tuple[Array, Array]]:
    """Matching rows of two arrays: few and long. There is at least one."""
    if not target.size:
        return [(source.reshape(0), target.reshape(0))]
    # A few rows along the samples stay so, and can then be tiled with the kernels around them.
    if not target.ndim or target.size > _FEW_ROWS * target.shape[-1]:
        # NumPy's iterator merges the axes that it can.
        views = np.nditer([source, target], op_flags=[["readonly"], ["readwrite"]]).itviews
        longest = int(np.argmax(np.atleast_1d(views[1]).shape))
        source, target = (np.moveaxis(np.atleast_1d(view), longest, -1) for view in views)
    return [(source[index], target[index]) for index in np.ndindex(target.shape[:-1])]


@functools.lru_cache(maxsize=64)
def _compiled(backend: Backend, role: Role, source: Type, target: Type, folder: Path) -> Compiled:
    builder = Builder()
    value = builder.op("load", type=source, attribute=Row("x", 0))
    body = builder.block.region([builder.op("convert", value, type=target)])
    slots = Slot("x", role, source), Slot("out", Role.MUTABLE, target)
    program = Program("transfer", slots, body, (Row("out", 0),))
    return Compiled(backend, program, [], backend.compile(program, Cache(folder)))
