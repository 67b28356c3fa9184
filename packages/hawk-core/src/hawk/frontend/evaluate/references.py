"""Takes arrays in memory through branches and loops by reference.

A view is opened into numbers, which are joined as any others are, and closed again. A loop that
hands on an array which it has made moves it out of the way of the next iteration's.
"""

import operator
from collections.abc import Callable, Iterable
from functools import partial
from types import UnionType
from typing import Any, NamedTuple

import numpy as np

from hawk.frontend.refusal import Refusal
from hawk.frontend.values import instances, sweeps
from hawk.frontend.values.buffers import VALUE, Buffer, View, is_same, origins_of, with_origins
from hawk.frontend.values.identity import arrays_in, dissolved, is_value, origins_of_any, to_memory
from hawk.frontend.values.model import CONTAINERS, INT, Num, Scalar, Tensor
from hawk.frontend.values.objects import is_array, is_scalar
from hawk.frontend.values.scalars import Scalars, promote
from hawk.frontend.values.trees import children, freeze, layout, rebuilt
from hawk.ir import Const, Scratch, Value
from hawk.ir.extents import larger
from hawk.ir.memory import SMALL

#: An array whose room has grown in so many evaluations of a loop's body will never settle.
_MOST_GROWTHS = 6


class PossibleViews:
    """What is known of a view on all paths. `known` has each of its numbers that they share."""

    def __init__(self, like: View, known: tuple[Scalar | None, ...], growths: int = 0) -> None:
        self.like, self.known, self.growths = like, known, growths

    def joined(self, other: "PossibleViews") -> "PossibleViews | None":
        """Gives what holds for both, which is this very object if the other adds nothing.

        Arrays of different types or numbers of axes give None.
        """
        a, b = self.like, other.like
        if a.kind != b.kind or len(a.shape) != len(b.shape) or _differ_as_values(a, b):
            return None
        pairs = zip(self.known, other.known, strict=True)
        known = tuple(
            x if x is not None and y is not None and is_same(x, y) else None for x, y in pairs
        )
        buffers = (*a.buffers, *(buffer for buffer in b.buffers if buffer not in a.buffers))
        rest = tuple(map(larger, a.bounds, b.bounds)), a.is_read_only or b.is_read_only
        origins = origins_of_any([a, b]) if is_value(a) else None
        like = View(a.heap, buffers, 0, 0, a.shape, a.strides, *rest, origins)
        is_as_before = (buffers, *rest) == (a.buffers, a.bounds, a.is_read_only)
        is_as_before &= all(map(operator.is_, known, self.known))
        if not is_as_before or bool(origins) != bool(a.origins):
            growths = self.growths + (like.bounds != a.bounds)
            if growths > _MOST_GROWTHS:
                raise Refusal(
                    "an array grows in each iteration of this loop; make it at its greatest size "
                    "before the loop, and fill that"
                )
            return PossibleViews(like, known, growths)
        self.like = like  # each evaluation of a loop has origins of its own
        return self


def _differ_as_values(a: View, b: View) -> bool:
    """Whether they are vectors or matrices of two constant shapes, which no name can hold."""
    return is_value(a) and a.has_known_shape and b.has_known_shape and a.shape != b.shape


class _Opened(NamedTuple):
    views: PossibleViews
    numbers: tuple[Any, ...]


def _mapped(kind: type | UnionType, function: Callable[[Any], object], tree: Any) -> Any:
    """Gives a tree with `function` of each part of that kind. One that has none stays itself."""
    if isinstance(tree, kind):
        return function(tree)
    if not isinstance(tree, CONTAINERS):
        return tree
    old = children(tree) or []
    new = [_mapped(kind, function, item) for item in old]
    if all(a is b for a, b in zip(old, new, strict=True)):
        return tree
    freeze(tree)
    return rebuilt(tree, new)


def opened(scalars: Scalars, tree: object) -> Any:
    """Gives a tree with numbers in place of its views."""

    def one(view: View) -> _Opened:
        numbers = view.which, view.offset, *view.shape, *view.strides
        return _Opened(PossibleViews(view, numbers), numbers)

    return _mapped(View, one, tree) if scalars.heap.buffers else tree


def closed(scalars: Scalars, tree: object) -> Any:
    """Undoes `opened`."""

    def chosen(known: Scalar | None, joined: Scalar) -> Scalar:
        is_hidden = isinstance(known, Num) and not scalars.builder.sees(known.value)
        return joined if known is None or is_hidden else known

    def one(parts: _Opened) -> View:
        like = parts.views.like
        which, offset, *rest = map(chosen, parts.views.known, parts.numbers)
        shape, strides = tuple(rest[: len(like.shape)]), tuple(rest[len(like.shape) :])
        layout = shape, strides, like.bounds, like.is_read_only, like.origins
        return View(like.heap, like.buffers, which, offset, *layout)

    return _mapped(_Opened, one, tree) if scalars.heap.buffers else tree


def unopened(tree: object) -> object:
    """Gives an example of the view that a tree stands for, or else the tree, to describe it."""
    return tree.views.like if isinstance(tree, _Opened) else tree


def resized(first: object, guess: object) -> bool:
    """Whether a loop changes a length that was known, in a tree that is `first` before it."""
    if not isinstance(first, _Opened):
        is_tree = isinstance(first, CONTAINERS)
        return is_tree and any(map(resized, children(first) or (), children(guess) or ()))
    lengths = slice(2, 2 + len(first.views.like.shape))
    if not isinstance(guess, _Opened):
        return False
    pairs = zip(first.views.known[lengths], guess.views.known[lengths], strict=False)
    return any(isinstance(before, int) and after is None for before, after in pairs)


def with_large_in_memory(scalars: Scalars, tree: object) -> Any:
    """Gives a tree whose large constant arrays are in memory, so that no join spells them out."""

    def one(array: object) -> object:
        if not sweeps.is_large(array):
            return array
        if is_value(array):
            return sweeps.in_memory(scalars, array).with_origins(origins_of(array))
        return to_memory(scalars, array)

    return _mapped(np.ndarray | Tensor, one, tree) if scalars.has_arrays else tree


def like(scalars: Scalars, own: Any, other: object) -> Any:
    """Gives one path's tree in the form in which it can meet another's.

    What is real becomes complex, and a constant object one of the kernel's, if the other is so.
    An array that meets one in memory goes there too. One in memory that meets a value is copied,
    and so are arrays of different types, whose items are promoted.
    """
    if own is other or (is_scalar(own) and is_scalar(other)):
        return own
    own, other = instances.meeting(scalars, own, other)
    if is_array(own) and is_array(other) and View in (type(own), type(other)):
        kinds = [sweeps.kind_of(scalars, array) for array in (own, other)]
        if not is_value(own) and not is_value(other) and kinds[0].type is kinds[1].type:
            return to_memory(scalars, own)
        origins = origins_of(own) if is_value(own) else origins_of(own) | {VALUE}
        if not all(map(_stays_in_memory, (own, other))):
            return (
                with_origins(dissolved(own), origins)
                if isinstance(own, View) or not is_value(own)
                else own
            )
        kind = promote(*kinds)
        if isinstance(own, View) and is_value(own) and own.kind.type is kind.type:
            return own
        items = sweeps.elementwise(scalars, lambda x: scalars.cast(x, kind), own)
        return sweeps.copied(scalars, items).with_origins(origins)
    if isinstance(own, CONTAINERS) and layout(own) == layout(other):
        old = children(own) or []
        new = [*map(partial(like, scalars), old, children(other) or ())]
        if any(a is not b for a, b in zip(old, new, strict=True)):
            freeze(own)
            return rebuilt(own, new)
    return own


def _stays_in_memory(array: Any) -> bool:
    if isinstance(array, View):
        return array.is_large
    return bool((array.items if isinstance(array, Tensor) else array).size > SMALL)


class Pools:
    """The buffers in which one loop keeps the arrays that it has made, between its iterations."""

    def __init__(self, scalars: Scalars) -> None:
        self.scalars, self.heap = scalars, scalars.heap
        self._pools: dict[object, list[Buffer]] = {}
        self._first_own, self._first_outer = 0, self.heap.first_of_loop

    def begin_iteration(self) -> None:
        self._first_own = self.heap.first_of_loop = len(self.heap.buffers)

    def kept(self, variables: dict[str, object], alive: Value) -> dict[str, object]:
        """Moves this iteration's arrays among the variables to the pools, in living samples."""
        if not self.heap.buffers:
            return variables
        made = (b for view in _views(variables.values()) for b in view.buffers)
        own = [b for b in dict.fromkeys(made) if b.number >= self._first_own]
        for number, buffer in enumerate(own):
            if isinstance(buffer.place, Scratch) and not buffer.place.slot:
                pool = self._pools.setdefault((number, buffer.kind.type, *buffer.place[1:]), [])
                move = self._move(buffer, pool, _views(variables.values()), alive)
                variables = {name: _mapped(View, move, tree) for name, tree in variables.items()}
        return variables

    def _move(
        self, buffer: Buffer, pool: list[Buffer], views: Iterable[View], alive: Value
    ) -> Callable[[View], View]:
        """Copies a buffer to one of its pool that no view uses, and gives how a view follows it."""
        scalars, heap, builder = self.scalars, self.heap, self.scalars.builder
        assert isinstance(buffer.place, Scratch)
        _, count, per = buffer.place
        size = (per or count,)
        shape = (Num(builder.op("extent", attribute=per), INT) if per else count,)
        holders = [view for view in dict.fromkeys(views) if {buffer, *pool} & {*view.buffers}]
        pool += [heap.allocate(buffer.kind, *size) for _ in holders[len(pool) :]]

        def is_used(one: Buffer) -> Value:
            return builder.any_of(view.is_in(one) for view in holders if one in view.buffers)

        # One holder uses `buffer`, so the others cannot fill the pool.
        which: Scalar = pool[-1].number
        for one in reversed(pool[:-1]):
            which = scalars.select(scalars.flag(is_used(one)), which, one.number)
        options = tuple(one for one in pool if not isinstance(which, int) or one.number == which)
        source, target = (
            View.of(heap, buffer, shape, size),
            View(heap, options, which, 0, shape, (1,), size),
        )
        copy = partial(sweeps.assign, scalars, target, source)
        builder.when(builder.op("and", alive, is_used(buffer)), copy)

        def follow(view: View) -> View:
            if buffer not in view.buffers:
                return view
            others = (one for one in view.buffers if one is not buffer)
            moved = scalars.select(scalars.flag(view.is_in(buffer)), which, view.which)
            layout = (
                view.offset,
                view.shape,
                view.strides,
                view.bounds,
                view.is_read_only,
                view.origins,
            )
            return View(heap, tuple(dict.fromkeys((*others, *options))), moved, *layout)

        return follow

    def declare(self) -> None:
        """Touches each buffer before the loop, so that its scope holds all the iterations."""
        self.heap.first_of_loop = self._first_outer
        for pool in self._pools.values():
            for buffer in pool:
                View.of(self.heap, buffer, (1,), (1,)).store([0], Const(buffer.kind.type))
                buffer.known.clear()  # the loop's stores come after this one


def _views(trees: Iterable[object]) -> list[View]:
    return [array for tree in trees for array in arrays_in(tree) if isinstance(array, View)]
