"""Reduce, scan and compact: their arguments, and their launches on `eagle.nodes.tree`."""

import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from eagle.graph.leaf import Context
from eagle.graph.node import Node
from eagle.nodes import base, slopes, tree
from eagle.nodes.base import Arrays, Recipe, mismatch, output, require_room
from eagle.plans.cells import COUNTS, count_cell
from hawk.arrays import TYPES, Argument, overlap, require_aligned, same_view, transfers
from hawk.backend.commands import Command, Launch
from hawk.errors import BadData, BadValue, suggestion
from hawk.ir import Array, Type

_OPS = slopes.REDUCTIONS
#: Gives the launches for the row of the input that has this index.
_Work = Callable[["_Levels", tuple[int, ...]], Iterator[Launch]]


def reduce(x: object, out: object, op: str = "sum") -> Node:
    """Makes a node that reduces an array over its samples.

    Args:
        x: A plane, with the samples last.
        out: Where the result goes: `(1,)` for an `(n,)` plane, and `(W,)` or `(W, 1)` for `(W, n)`.
        op: "sum", "min", "max", "mean", "any" or "all".

    Returns:
        The node.

    Examples:
        >>> out = np.zeros(1)
        >>> _ = reduce(np.arange(5.0), out, op="mean").launch()
        >>> out
        array([2.])
    """
    who = "eagle.nodes.reduce"
    if not isinstance(op, str) or op not in _OPS:
        hint = suggestion(str(op), _OPS) or f"; give one of {', '.join(map(repr, _OPS))}"
        raise BadValue(f"{who}: op is {op!r}{hint}")
    source, target = _samples(who, "x", x), output(who, "out", out)
    require_aligned(who, [Argument("x", x, True), Argument("out", out, False)])
    rows = source.shape[:-1]
    if target.shape != (*rows, 1) and (target.shape != rows or not rows):
        remedy = f"make 'out' {rows or (1,)}, one item for all the samples"
        raise mismatch(who, "x", source, target, remedy)
    if op == "mean" and target.dtype.kind != "f":
        raise BadData(
            f"{who}: a mean is a float, which 'out', of {target.dtype}, cannot hold; widen it"
        )
    if op in ("min", "max") and not source.shape[-1]:
        raise BadValue(f"{who}: 'x' has no samples, and so no {op}; pass at least one")
    type = {"any": Type.BOOL, "all": Type.BOOL, "mean": Type.F64}.get(op, TYPES[source.dtype])
    if op == "sum":
        type = _sum_type(who, source, target)
    elif op not in ("any", "all"):
        require_room(who, source, target)
    if TYPES[source.dtype] is Type.BOOL:
        op = {"min": "all", "max": "any"}.get(op, op)
    require_apart(who, {"x": source, "out": target})
    cells = target if target.ndim == source.ndim else target[..., None]

    def work(levels: _Levels, row: tuple[int, ...]) -> Iterator[Launch]:
        yield from levels.up_sweep(op, source[row], levels.last + 1)
        yield levels.finish(op, levels.last, cells[row])

    return Node(_Sum("reduce", {"x": source}, {"out": target}, _OPS[op], type, work))


def scan(x: object, out: object) -> Node:
    """Makes a node that writes the running sums along the samples, as `np.cumsum` does.

    No sum moves against its item's sign, and an item of 0 leaves it as it is. So the sums of
    weights are in order, and can be searched.

    Args:
        x: A plane, with the samples last.
        out: An array of the same shape, which may be `x` itself.

    Returns:
        The node.

    Examples:
        >>> x = np.array([1, 2, 3])
        >>> _ = scan(x, x).launch()
        >>> x
        array([1, 3, 6])
    """
    who = "eagle.nodes.scan"
    source, target = _samples(who, "x", x), output(who, "out", out)
    if source.shape != target.shape:
        raise mismatch(who, "x", source, target, "make them alike")
    require_aligned(who, [Argument("x", x, True), Argument("out", out, True)])
    type = _sum_type(who, source, target)
    if not same_view(source, target):
        require_apart(who, {"x": source, "out": target})

    def work(levels: _Levels, row: tuple[int, ...]) -> Iterator[Launch]:
        yield from levels.accumulate("sum", source[row])
        recipe = tree.scan, TYPES[source.dtype], type, TYPES[target.dtype]
        yield levels.down_sweep(recipe, source[row], target[row])

    return Node(_Sum("scan", {"x": source}, {"out": target}, slopes.SCAN, type, work))


def compact(mask: object, out: object, count: object) -> Node:
    """Makes a node that lists the indices at which an array is not zero, in increasing order.

    Args:
        mask: An `(n,)` array.
        out: Integers, with room for `n` indices. What lies beyond the last index stays as it is.
        count: A `(1,)` array of integers, which gets how many there are.

    Returns:
        The node.

    Examples:
        >>> out, count = np.full(4, -1), np.zeros(1, np.int64)
        >>> _ = compact(np.array([False, True, False, True]), out, count).launch()
        >>> out, count
        (array([ 1,  3, -1, -1]), array([2]))
    """
    who = "eagle.nodes.compact"
    source, target = _samples(who, "mask", mask), output(who, "out", out)
    cell = output(who, "count", count_cell(f"{who}: 'count'", count))
    if source.ndim > 1 or target.ndim != 1 or len(target) < len(source):
        remedy = "give each one axis, and 'out' room for every index"
        raise mismatch(who, "mask", source, target, remedy)
    writes = {"out": target, "count": cell}
    for name, array in writes.items():
        if array.dtype not in COUNTS:
            raise BadData(f"{who}: {name!r} is {array.dtype}, which cannot hold indices; use int64")
        if len(source) > np.iinfo(array.dtype).max:
            raise BadData(f"{who}: {name!r} is {array.dtype}, too narrow for indices; use int64")
    require_apart(who, {"mask": source, **writes})

    def work(levels: _Levels, row: tuple[int, ...]) -> Iterator[Launch]:
        yield from levels.accumulate("count", source)
        yield levels.finish("count", levels.top, cell)
        recipe = tree.gather, TYPES[source.dtype], TYPES[target.dtype]
        yield levels.down_sweep(recipe, source, target)

    return Node(_Sum("compact", {"mask": source}, writes, slopes.Slopes(), Type.I64, work))


def _samples(who: str, name: str, value: object) -> Array:
    """Reads an input, which must have an axis of samples."""
    array = base.plane(who, name, value)
    if not array.ndim or 0 in array.shape[:-1]:
        raise BadValue(f"{who}: {name!r} has the shape {array.shape}; pass a plane, such as (n,)")
    return array


def _sum_type(who: str, source: Array, target: Array) -> Type:
    """Gives the type in which to add, and refuses an `out` that cannot hold a sum."""
    if target.dtype == bool:
        raise BadData(f"{who}: 'out' is bool, which cannot hold a sum; use int64")
    require_room(who, source, target)
    return Type.F64 if target.dtype.kind == "f" else Type.I64


def require_apart(who: str, arrays: Arrays) -> None:
    for (name, a), (other, b) in itertools.combinations(arrays.items(), 2):
        if overlap(a, b):
            raise BadValue(f"{who}: {name!r} and {other!r} share memory; give each its own array")


class _Levels:
    """The memory of a tree over `samples` items, and the launches that work on it."""

    def __init__(self, context: Context, samples: int, type: Type) -> None:
        self.context, self.type = context, type
        room = [-(-samples // tree.FAN)]
        while room[-1] > 1:
            room.append(-(-room[-1] // tree.FAN))
        self.levels = [transfers.empty(context.device, (size,), type.dtype) for size in room]
        #: The highest level, whose one item is the whole sum. A scan leaves offsets in the rest.
        self.top = len(room) - 1
        self.sizes = transfers.placed(context.device, np.array([samples, *room], np.int64))
        #: The last level that a reduce needs: the lowest that one sample can finish.
        self.last = next(level for level, size in enumerate(room) if size <= tree.FINISH_ITEMS)

    def _launch(self, recipe: Recipe, level: int, **arrays: Array) -> Launch:
        """Gives a launch with a sample for each item of a level, which it gets as `above`."""
        arrays |= {"size": self.sizes[level : level + 1], "above": self.levels[level]}
        limit = self.sizes[level + 1 : level + 2]
        return base.launch(self.context, recipe, arrays, len(self.levels[level]), limit)

    def measure(self, limit: Array, items: Array) -> Launch:
        """Sets the `sizes` for as many items as a limit allows."""
        recipe = tree.measure, TYPES[limit.dtype], TYPES[items.dtype]
        arrays = {"limit": limit, "room": items, "sizes": self.sizes}
        return base.launch(self.context, recipe, arrays, 1)

    def up_sweep(self, op: str, items: Array, height: int) -> Iterator[Launch]:
        """Fills the lowest `height` levels, each from the one below."""
        step = "sum" if op == "mean" else op
        for level, x in enumerate([items, *self.levels][:height]):
            yield self._launch((tree.up_sweep, step, TYPES[x.dtype], self.type), level, x=x)

    def finish(self, op: str, level: int, out: Array) -> Launch:
        """Combines the items of a level into the result."""
        size = self.sizes[level + 1 : level + 2]
        arrays = {"x": self.levels[level], "size": size, "total": self.sizes[:1], "out": out}
        return base.launch(self.context, (tree.finish, op, self.type, TYPES[out.dtype]), arrays, 1)

    def accumulate(self, op: str, items: Array) -> Iterator[Launch]:
        """Sums up to the top, and leaves offsets in the levels below it."""
        yield from self.up_sweep(op, items, 1)
        for level, x in enumerate(self.levels[: self.top], 1):
            yield self._launch((tree.accumulate, self.type), level, x=x)

    def down_sweep(self, recipe: Recipe, items: Array, out: Array) -> Launch:
        """Hands the offsets to a program with a sample for each group of the input."""
        offsets = {tree.offsets(level): self.levels[level] for level in range(self.top)}
        return self._launch((*recipe, self.top), 0, x=items, out=out, **offsets)


class _Sum(base.ReadyMade):
    """A leaf that works on a tree of `type`. The rows of its input use that one after another."""

    def __init__(
        self, name: str, reads: Arrays, writes: Arrays, own: slopes.Slopes, type: Type, work: _Work
    ) -> None:
        super().__init__(name, reads, writes, own)
        (self.source,), self.type, self.work = reads.values(), type, work

    def commands(self, name: str, context: Context) -> Sequence[Command]:
        levels = _Levels(context, self.source.shape[-1], self.type)
        rows = list(np.ndindex(self.source.shape[:-1]))
        launches = [] if self.limit is None else [levels.measure(self.limit, self.source[rows[0]])]
        launches += [one for row in rows for one in self.work(levels, row)]
        return [one._replace(after=(i - 1,) if i else ()) for i, one in enumerate(launches)]
