"""Decides what a name holds where paths meet: after a branch, and at the head of a loop."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hawk.frontend.evaluate import references
from hawk.frontend.evaluate.references import PossibleViews
from hawk.frontend.evaluate.streams import PossibleStreams
from hawk.frontend.values import tensors
from hawk.frontend.values.buffers import VALUE, View, is_one, origins_of, with_origins
from hawk.frontend.values.identity import array_pairs, is_value, origins_of_any
from hawk.frontend.values.model import INT, UNASSIGNED, Num, NumberKind, Tensor, Unusable
from hawk.frontend.values.objects import constant, describe, is_array, is_scalar
from hawk.frontend.values.scalars import Scalars, fits, merge
from hawk.frontend.values.trees import children, freeze, layout, leaves, map_leaves, rebuilt
from hawk.ir import Const, Op, Type, Value, Var
from hawk.ir.builder import Block
from hawk.ir.values import is_undefined

#: Stands for the value on a path that has left, and so will never read it.
UNREACHED = object()


class _Mismatch(Exception):
    """Two values differ in more than their numbers."""


def _zip(numbers: Callable[[Any, Any], object], a: Any, b: Any) -> object:
    """The structure that `a` and `b` share, with `numbers` of each pair of numbers in it."""
    if a is b:
        return a
    if all(is_scalar(x) or isinstance(x, NumberKind) for x in (a, b)):
        return numbers(a, b)
    if isinstance(a, PossibleStreams) and isinstance(b, PossibleStreams):
        return a.joined(b)
    if isinstance(a, PossibleViews) and isinstance(b, PossibleViews):
        if (joined := a.joined(b)) is None:
            raise _Mismatch(_noun(a.like), _noun(b.like))
        return joined
    if is_array(a) and is_array(b):
        a, b = with_origins(tensors.scalarized(a), origins_of_any([a, b])), tensors.scalarized(b)
    left, right = children(a), children(b)
    if left is None or right is None:
        if type(a) is type(b) and isinstance(a, str | range) and a == b:
            return a
        raise _Mismatch
    if layout(a) != layout(b):
        raise _Mismatch
    freeze(a)
    freeze(b)
    return rebuilt(a, [_zip(numbers, x, y) for x, y in zip(left, right, strict=True)])


def _zip_or_unusable(numbers: Callable[[Any, Any], object], a: object, b: object) -> object:
    """As `_zip`, but two values that do not match give an `Unusable` with the reason."""
    if a is not b and (a is UNASSIGNED or b is UNASSIGNED):
        return Unusable("is not assigned on every path to here; give it a value beforehand")
    if isinstance(a, Unusable) or isinstance(b, Unusable):
        return a if isinstance(a, Unusable) else b
    try:
        return _zip(numbers, a, b)
    except _Mismatch as mismatch:
        one, other = mismatch.args or (describe(references.unopened(x)) for x in (a, b))
        other = "something else" if one == other else other
        reason = f"is {one} on one path and {other} on another; make the two alike"
        return Unusable(reason, _resizable(a, b))


def _resizable(a: object, b: object) -> frozenset[object]:
    """The origins of the arrays in two trees that differ in length, as those in memory may."""
    shapes = ((pair, [getattr(x, "items", x).shape for x in pair]) for pair in array_pairs(a, b))
    return origins_of_any(
        array
        for pair, (one, other) in shapes
        if one != other and len(one) == len(other) and not any(map(is_value, pair))
        for array in pair
    )


def _noun(view: View) -> str:
    kind = "floats" if view.kind.type.is_float else view.kind.type.dtype
    return f"{describe(view)}, of {kind},"


def _bits(x: object) -> object:
    """Something that tells 0.0 from -0.0, and by which a NaN equals itself."""
    return x.hex() if isinstance(x, float) else x


def _broadcast(value: object, other: object) -> object:
    """`value`, made an array of one if it is a number and `other` is such an array."""
    if not is_scalar(value) or not is_array(other):
        return value
    shape = (other.items if isinstance(other, Tensor) else other).shape
    return Tensor([value], (1,) * len(shape)) if all(map(is_one, shape)) else value


class Joiner:
    """Joins the values of two paths. `finish` then writes the choice between them."""

    def __init__(self, scalars: Scalars, then: Block, otherwise: Block) -> None:
        self.scalars, self.blocks = scalars, (then, otherwise)
        self.pending: list[tuple[Num, object, object]] = []

    def join(self, a: object, b: object) -> object:
        """The value that is `a` on the first path and `b` on the second."""
        scalars = self.scalars
        if a is b and a is not UNREACHED:
            return a
        a, b = _broadcast(a, b), _broadcast(b, a)
        if a is not UNREACHED and b is not UNREACHED:
            a, b = (references.with_large_in_memory(scalars, x) for x in (a, b))
        if not scalars.heap.buffers and all(is_scalar(x) or x is UNREACHED for x in (a, b)):
            return self._join(a, b)
        sides = []
        for block, own, other in zip(self.blocks, (a, b), (b, a), strict=True):
            with scalars.builder.inside(block):
                sides.append(references.opened(scalars, references.like(scalars, own, other)))
        return references.closed(scalars, self._join(*sides))

    def _join(self, a: object, b: object) -> object:
        if a is not UNREACHED and b is not UNREACHED:
            return _zip_or_unusable(self._numbers, a, b)
        # Only one path gets here. The branch hands out the numbers that were made inside it.
        value = b if a is UNREACHED else a
        if not any(map(self._is_inner, leaves(value))):
            return value

        def export(x: Num) -> Num:
            return self._phi(x.kind, a, x) if a is UNREACHED else self._phi(x.kind, x, b)

        return map_leaves(lambda x: export(x) if self._is_inner(x) else x, value)

    def _is_inner(self, x: object) -> bool:
        return isinstance(x, Num) and not self.scalars.builder.sees(x.value)

    def _numbers(self, a: object, b: object) -> object:
        if not isinstance(a, Num) and type(a) is type(b) and _bits(a) == _bits(b):
            return a
        return self._phi(self.scalars.common(a, b), a, b)

    def _phi(self, kind: NumberKind, a: object, b: object) -> Num:
        """A placeholder, which `finish` fills with the branch's result."""
        result = Num(Const(kind.type, undefined=True), kind)
        self.pending.append((result, a, b))
        return result

    def finish(self, condition: Value, rare: bool = False) -> None:
        regions = [
            block.region([self._yielded(entry[0], entry[side], block) for entry in self.pending])
            for side, block in enumerate(self.blocks, 1)
        ]
        values = self.scalars.builder.branch(condition, *regions, rare=rare)
        sides = zip(values, regions[0].yields, regions[1].yields, strict=True)
        for (result, _, _), (value, a, b) in zip(self.pending, sides, strict=True):
            result.value = value
            if value.type is Type.I64 and not any(map(is_undefined, (a, b))):
                self.scalars.heap.sizes.choices[value] = Op("select", (condition, a, b), ())

    def _yielded(self, result: Num, x: object, block: Block) -> Value:
        if x is UNREACHED:
            return result.value
        if not self._is_inner(x):
            return self.scalars.lift(x, result.kind.type)
        with self.scalars.builder.inside(block):
            return self.scalars.lift(x, result.kind.type)


def kinds_of(scalars: Scalars, value: object) -> object:
    """`value` with its kind in place of each number: the first guess at what a loop carries."""
    if isinstance(value, np.ndarray):
        value = tensors.scalarized(value)
    items = children(value)
    if items is not None:
        freeze(value)
        return rebuilt(value, [kinds_of(scalars, item) for item in items])
    return scalars.kind(value) if is_scalar(value) else value


def numbers_in(value: object) -> Iterator[object]:
    """The numbers of `value`, in the order of the kinds in `kinds_of(value)`."""
    for leaf in leaves(value):
        if isinstance(leaf, np.ndarray):
            yield from tensors.items_of(leaf).flat
        elif is_scalar(leaf):
            yield leaf


def widened(scalars: Scalars, guess: object, first: object, last: object) -> object | None:
    """A wider guess at what a loop carries, or None if `guess` holds what the body gives.

    `first` is the value before the loop, and `last` is that after an iteration.
    """
    if last is UNREACHED or isinstance(guess, Unusable):
        return None
    starts, changed = numbers_in(first), False

    def numbers(kind: NumberKind, value: object) -> NumberKind:
        nonlocal changed
        start = constant(next(starts))
        wider = merge(kind, scalars.kind(value), None, constant(value))
        if kind == INT and wider.narrow and fits(start, wider.narrow):
            wider = NumberKind(wider.narrow)  # `h = 0` before a loop that makes it a UInt32
        changed = changed or wider != kind
        return wider

    better = _zip_or_unusable(numbers, guess, last)
    if changed or isinstance(better, Unusable):
        return better
    pairs = zip(leaves(guess), leaves(better), strict=False)
    if any(isinstance(a, PossibleStreams | PossibleViews) and a is not b for a, b in pairs):
        return better
    is_mixed = any(VALUE in origins_of(b) - origins_of(a) for a, b in array_pairs(guess, better))
    return better if is_mixed and scalars.has_arrays else None


class LoopCarrier:
    """Collects what a loop carries. `finish` then writes the loop."""

    def __init__(self, scalars: Scalars, body: Block) -> None:
        self.scalars, self.body = scalars, body
        self.results: list[Num] = []
        self.initial: list[Value] = []
        self.next: list[Value] = []

    def carry(self, kinds: object, first: object, last: object) -> Any:
        """The value after the loop of what starts as `first`, and ends the body as `last`."""
        firsts, lasts = numbers_in(first), numbers_in(last)

        def one(kind: object) -> object:
            if not isinstance(kind, NumberKind):
                return kind
            return self._add(kind, next(firsts), next(lasts, UNREACHED))

        return map_leaves(one, kinds)

    def export(self, value: object) -> Any:
        """The value after the loop of something that its last iteration made."""
        return map_leaves(
            lambda x: self._add(x.kind, UNREACHED, x) if isinstance(x, Num) else x, value
        )

    def _add(self, kind: NumberKind, first: object, last: object) -> Num:
        unseen = Const(kind.type, undefined=True)
        self.initial.append(unseen if first is UNREACHED else self.scalars.lift(first, kind.type))
        with self.scalars.builder.inside(self.body):
            self.next.append(unseen if last is UNREACHED else self.scalars.lift(last, kind.type))
        self.results.append(Num(unseen, kind))
        return self.results[-1]

    def finish(self, limit: Value, arguments: list[Var], again: Value) -> None:
        builder = self.scalars.builder
        with builder.inside(self.body):
            unread = [builder.variable(v.type) for v in self.initial[len(arguments) - 1 :]]
        body = self.body.region([again, *self.next])
        _, *values = builder.loop(limit, self.initial, arguments + unread, body)
        for result, value in zip(self.results, values, strict=True):
            result.value = value
