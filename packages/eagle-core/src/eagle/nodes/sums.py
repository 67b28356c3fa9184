"""Reduce, scan and compact: their arguments, and their launches on `eagle.nodes.tree`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from eagle.graph.node import Node
from eagle.nodes import tree
from eagle.nodes.base import ReadyMade, Recipe, launch, output, plane, require_room
from eagle.plans.cells import COUNTS, count_cell
from hawk.arrays import memory
from hawk.arrays.labels import Argument, require_aligned
from hawk.arrays.transfers import TYPES, empty, placed
from hawk.backend.commands import Command, Launch
from hawk.errors import BadData, BadValue, suggestion
from hawk.ir.types import Array, Type

if TYPE_CHECKING:
    from eagle.graph.lowering import Lowering

_OPS = ("sum", "min", "max", "mean", "any", "all")


def reduce(x: object, out: object, op: str = "sum") -> Node:
    """A node that puts the "sum", "min", "max", "mean", "any" or "all" of `x` in the cell `out`.

    It reduces over the samples, so a `(W, n)` plane needs `out` to be `(W,)` or `(W, 1)`.

    >>> out = np.zeros(1)
    >>> _ = reduce(np.arange(5.0), out, op="mean").launch()
    >>> out
    array([2.])
    """
    who = "eagle.nodes.reduce"
    if not isinstance(op, str) or op not in _OPS:
        hint = suggestion(str(op), _OPS) or f"; give one of {', '.join(map(repr, _OPS))}"
        raise BadValue(f"{who}: op is {op!r}{hint}")
    source, target = _samples(who, "x", x), output(f"{who}: 'out'", out)
    require_aligned(who, [Argument("x", x, True), Argument("out", out, False)])
    rows = source.shape[:-1]
    if target.shape != (*rows, 1) and (target.shape != rows or not rows):
        raise BadValue(
            f"{who}: 'x' has the shape {source.shape} and 'out' {target.shape}; "
            f"make 'out' {rows or (1,)}, one item for all the samples"
        )
    if op == "mean" and target.dtype.kind != "f":
        raise BadData(
            f"{who}: a mean is a float, which 'out', of {target.dtype}, cannot hold; widen it"
        )
    if op in ("min", "max") and not source.shape[-1]:
        raise BadValue(f"{who}: 'x' has no samples, and so no {op}; pass at least one")
    if op == "sum":
        _require_sums(who, source, target)
    elif op not in ("any", "all"):
        require_room(who, source, target)
    if TYPES[source.dtype] is Type.BOOL:
        op = {"min": "all", "max": "any"}.get(op, op)
    _require_apart(who, {"x": source, "out": target})
    type = {"any": Type.BOOL, "all": Type.BOOL, "mean": Type.F64}.get(op, TYPES[source.dtype])
    cells = target if target.ndim == source.ndim else target[..., None]

    def work(levels: _Levels, row: tuple[int, ...]) -> Iterator[Launch]:
        yield from levels.climb(op, source[row], levels.crown + 1)
        yield levels.finish(op, levels.crown, cells[row])

    type = _accumulator(target) if op == "sum" else type
    node = _Sum("reduce", {"x": source}, {"out": target}, type, work)
    node.op = op
    return node


def scan(x: object, out: object) -> Node:
    """A node that writes the running sums of `x` along the samples to `out`, as `np.cumsum` does.

    No sum moves against its item's sign, and an item of 0 leaves it as it is. So the sums of
    weights are in order, and can be searched.

    >>> x = np.array([1, 2, 3])
    >>> _ = scan(x, x).launch()
    >>> x
    array([1, 3, 6])
    """
    who = "eagle.nodes.scan"
    source, target = _samples(who, "x", x), output(f"{who}: 'out'", out)
    if source.shape != target.shape:
        raise BadValue(
            f"{who}: 'x' has the shape {source.shape} and 'out' {target.shape}; make them alike"
        )
    require_aligned(who, [Argument("x", x, True), Argument("out", out, True)])
    _require_sums(who, source, target)
    if not memory.same_view(source, target):
        _require_apart(who, {"x": source, "out": target})
    type = _accumulator(target)

    def work(levels: _Levels, row: tuple[int, ...]) -> Iterator[Launch]:
        yield from levels.accumulate("sum", source[row])
        recipe = tree.scan, TYPES[source.dtype], type, TYPES[target.dtype]
        yield levels.distribute(recipe, source[row], target[row])

    return _Sum("scan", {"x": source}, {"out": target}, type, work)


def compact(mask: object, out: object, count: object) -> Node:
    """A node that writes the indices at which `mask` is not zero to `out`, and how many to `count`.

    They are in increasing order, and the rest of `out` stays as it is.

    >>> out, count = np.full(4, -1), np.zeros(1, np.int64)
    >>> _ = compact(np.array([False, True, False, True]), out, count).launch()
    >>> out, count
    (array([ 1,  3, -1, -1]), array([2]))
    """
    who = "eagle.nodes.compact"
    source, target = _samples(who, "mask", mask), output(f"{who}: 'out'", out)
    cell = output(f"{who}: 'count'", count_cell(f"{who}: 'count'", count))
    if source.ndim > 1 or target.ndim != 1 or len(target) < len(source):
        raise BadValue(
            f"{who}: 'mask' has the shape {source.shape} and 'out' {target.shape}; "
            "give each one axis, and 'out' room for every index"
        )
    for name, array in (("out", target), ("count", cell)):
        if array.dtype not in COUNTS:
            raise BadData(f"{who}: {name!r} is {array.dtype}, which cannot hold indices; use int64")
        if len(source) > np.iinfo(array.dtype).max:
            raise BadData(f"{who}: {name!r} is {array.dtype}, too narrow for indices; use int64")
    _require_apart(who, {"mask": source, "out": target, "count": cell})

    def work(levels: _Levels, row: tuple[int, ...]) -> Iterator[Launch]:
        yield from levels.accumulate("count", source)
        yield levels.finish("count", levels.top, cell)
        recipe = tree.gather, TYPES[source.dtype], TYPES[target.dtype]
        yield levels.distribute(recipe, source, target)

    return _Sum("compact", {"mask": source}, {"out": target, "count": cell}, Type.I64, work)


def _samples(who: str, name: str, value: object) -> Array:
    array = plane(f"{who}: {name!r}", value)
    if not array.ndim or 0 in array.shape[:-1]:
        raise BadValue(f"{who}: {name!r} has the shape {array.shape}; pass a plane, such as (n,)")
    return array


def _require_sums(who: str, source: Array, target: Array) -> None:
    if target.dtype == bool:
        raise BadData(f"{who}: 'out' is bool, which cannot hold a sum; use int64")
    require_room(who, source, target)


def _require_apart(who: str, arrays: Mapping[str, Array]) -> None:
    for (name, a), (other, b) in itertools.combinations(arrays.items(), 2):
        if memory.overlap(a, b):
            raise BadValue(f"{who}: {name!r} and {other!r} share memory; give each its own array")


def _accumulator(target: Array) -> Type:
    return Type.F64 if target.dtype.kind == "f" else Type.I64


class _Levels:
    """The memory of a tree over `samples` items, and the launches that work on it."""

    def __init__(self, name: str, lowering: Lowering, samples: int, type: Type) -> None:
        self.name, self.lowering, self.samples, self.type = name, lowering, samples, type
        room = [-(-samples // tree.FAN)]
        while room[-1] > 1:
            room.append(-(-room[-1] // tree.FAN))
        self.levels = [empty(lowering.device, (size,), type.dtype) for size in room]
        #: The last of `levels`, whose one item is the whole sum. A scan leaves offsets in the rest.
        self.top = len(room) - 1
        self.sizes = placed(lowering.device, np.array([samples, *room], np.int64))
        #: The first of `levels` that one sample can finish.
        self.crown = next(level for level, size in enumerate(room) if size <= tree.CROWN)

    def _launch(self, recipe: Recipe, level: int | None, **arrays: Array) -> Launch:
        """With a sample for each item of the level above `level`, or else with one."""
        if level is None:
            return launch(self.name, self.lowering, recipe, arrays, 1)
        arrays |= {"size": self.sizes[level : level + 1], "above": self.levels[level]}
        limit = self.sizes[level + 1 : level + 2]
        return launch(self.name, self.lowering, recipe, arrays, len(self.levels[level]), limit)

    def measure(self, limit: Array, items: Array) -> Launch:
        recipe = tree.measure, TYPES[limit.dtype], TYPES[items.dtype]
        return self._launch(recipe, None, limit=limit, room=items, sizes=self.sizes)

    def climb(self, op: str, items: Array, height: int) -> Iterator[Launch]:
        step = "sum" if op == "mean" else op
        for level, x in enumerate([items, *self.levels][:height]):
            yield self._launch((tree.climb, step, TYPES[x.dtype], self.type), level, x=x)

    def finish(self, op: str, level: int, out: Array) -> Launch:
        recipe = tree.finish, op, self.type, TYPES[out.dtype]
        x, size = self.levels[level], self.sizes[level + 1 : level + 2]
        return self._launch(recipe, None, x=x, size=size, total=self.sizes[:1], out=out)

    def accumulate(self, op: str, items: Array) -> Iterator[Launch]:
        """Climb to the top, and leave offsets in the levels below it."""
        yield from self.climb(op, items, 1)
        for level, x in enumerate(self.levels[: self.top], 1):
            yield self._launch((tree.accumulate, self.type), level, x=x)

    def distribute(self, recipe: Recipe, items: Array, out: Array) -> Launch:
        """Hand the offsets to a program with a sample for each group of the input."""
        offsets = {tree.offsets(level): self.levels[level] for level in range(self.top)}
        return self._launch((*recipe, self.top), 0, x=items, out=out, **offsets)


class _Sum(ReadyMade):
    """`work` gives the launches for one row of the input. The rows take turns on one tree."""

    def __init__(
        self,
        name: str,
        reads: Mapping[str, Array],
        writes: Mapping[str, Array],
        type: Type,
        work: Callable[[_Levels, tuple[int, ...]], Iterator[Launch]],
    ) -> None:
        super().__init__(name, reads, writes)
        (self.source,), self.type, self.work = reads.values(), type, work

    def commands(self, name: str, lowering: Lowering) -> Sequence[Command]:
        levels = _Levels(name, lowering, self.source.shape[-1], self.type)
        rows = list(np.ndindex(self.source.shape[:-1]))
        launches = [] if self.cell is None else [levels.measure(self.cell, self.source[rows[0]])]
        launches += [one for row in rows for one in self.work(levels, row)]
        return [one._replace(after=(i - 1,) if i else ()) for i, one in enumerate(launches)]
