"""The fields that are assigned after their object is made. They lie in memory, as arrays do.

So every name for the object sees a change, across branches, loops and helpers, and
`passes.promote` puts them back in registers. The first such assignment asks for that field of the
whole class to have cells, and the kernel is translated again.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from hawk.frontend.refusal import Refusal
from hawk.frontend.values import pairs, sweeps, tensors
from hawk.frontend.values.buffers import GLOBAL, VALUE, Buffer, Origin, View, is_alike, origins_of
from hawk.frontend.values.identity import copy_as_value, is_value
from hawk.frontend.values.model import CONTAINERS, Composite, Num, NumberKind, Pair, shown_as
from hawk.frontend.values.objects import describe, is_array, is_scalar
from hawk.frontend.values.scalars import Scalars, merge
from hawk.frontend.values.trees import children, freeze, layout, rebuilt
from hawk.ir import Type

#: Among the origins of an array that was read from a cell.
HELD = "held"


class Field(NamedTuple):
    """A field of a class. As a site in `heap.in_memory`, it says that the field has cells.

    With a `need` it says more: that it may stay unset, or, of the objects that the calls `maker`
    make, that it is complex or has a type in some cell.
    """

    cls: type
    name: str
    need: object = None
    maker: tuple[object, ...] = ()

    def __str__(self) -> str:
        return f"the field {self.name!r} of {self.cls.__name__}"

    def has(self, scalars: Scalars, need: object = None) -> bool:
        return self._replace(need=need) in scalars.heap.in_memory

    def ask(self, scalars: Scalars, need: object = None) -> None:
        scalars.heap.require_memory([Origin(self._replace(need=need))])


@shown_as("field")
class Cell(Composite):
    """The memory of one number, vector or array: that at a `place` among those of its field."""

    def __init__(self, view: View, kind: NumberKind, field: Field, place: int, form: str) -> None:
        self.parts, self.kind, self.field, self.place, self.form = [view], kind, field, place, form
        self.bounds = view.bounds

    @property
    def layout(self) -> object:
        return Cell, self.form, self.kind.type, self.bounds

    @property
    def view(self) -> View:
        view: View = self.parts[0]
        return view

    def read(self, scalars: Scalars) -> object:
        if self.form == "number":
            return Num(self.view.load(0).value, self.kind)
        if self.form == "vector":
            for buffer in self.view.buffers:
                scalars.heap.unread.pop(buffer, None)
            return copy_as_value(scalars, self.view)
        if not self.view.is_large:
            return copy_as_value(scalars, self.view, frozenset({GLOBAL, HELD}))
        copy = sweeps.copied(scalars, self.view)
        copy.is_read_only = True
        return copy

    def holds(self, scalars: Scalars, kind: NumberKind) -> bool:
        """Whether it has room for a kind. If not, it will in the next translation."""
        wider = merge(self.kind, kind).type
        if wider is not self.kind.type:
            self.field.ask(scalars, (self.place, wider))
        return wider is self.kind.type

    def write(self, scalars: Scalars, value: object) -> None:
        if self.holds(scalars, sweeps.kind_of(scalars, value)):
            _hold(scalars, self.field, value)
            sweeps.assign(scalars, self.view, value)


def _hold(scalars: Scalars, field: Field, value: object) -> None:
    """Notes an array that is copied where Python would share it. Nothing may write it then."""
    heap, origins = scalars.heap, origins_of(value)
    outer = (one for one in origins if isinstance(one, Buffer) and one.number < heap.first_of_loop)
    if not heap.written.isdisjoint(outer):
        raise Refusal(f"{field} takes an array that this loop may change; assign its .copy()")
    heap.held |= {one for one in origins if isinstance(one, Origin | Buffer)}


def require_unheld(scalars: Scalars, array: object) -> None:
    """Refuses a write to an array that a field has a copy of, or that is such a copy."""
    origins = origins_of(array)
    if HELD in origins or not scalars.heap.held.isdisjoint(origins):
        raise Refusal(
            "this array belongs to a field that is also assigned whole, so it cannot change in "
            "place; write obj.a = obj.a + x for obj.a += x, or obj.a[:] = b for obj.a = b"
        )
    scalars.heap.written |= origins


def boxed(scalars: Scalars, field: Field, value: object, *, is_read_only: bool = False) -> Any:
    """Gives what a new object holds for a value: that in cells, if its field has them."""
    if not field.has(scalars):
        return value
    places, field = itertools.count(), field._replace(maker=(*scalars.heap.calls,))

    def one(part: object) -> object:
        if isinstance(part, Cell):
            raise _shared(field, part)
        if isinstance(part, CONTAINERS):
            freeze(part)
            return rebuilt(part, [one(item) for item in children(part) or ()])
        if not (is_scalar(part) or is_array(part)):
            return part
        cell = _new(scalars, field, next(places), part)
        cell.write(scalars, part)
        cell.view.is_read_only = is_read_only
        if cell.form == "vector":
            scalars.heap.copied[cell.view.buffers[0]] = part
        return cell

    return one(pairs.promoted(scalars, value) if field.has(scalars, complex) else value)


def _new(scalars: Scalars, field: Field, place: int, value: Any) -> Cell:
    kind = sweeps.kind_of(scalars, value)
    for type in Type:
        kind = merge(kind, NumberKind(type)) if field.has(scalars, (place, type)) else kind
    if is_scalar(value):
        return Cell(scalars.heap.new(kind, (1,), (1,)), kind, field, place, "number")
    if isinstance(value, View):
        view = scalars.heap.new(kind, value.shape, value.bounds)
    else:
        view = scalars.heap.new(kind, tensors.shape_of(value), tensors.shape_of(value))
    return Cell(view, kind, field, place, "array" if _is_shared(value) else "vector")


def _is_shared(array: object) -> bool:
    return not is_value(array) or VALUE in origins_of(array)


def _shared(field: Field, inner: Cell) -> Refusal:
    return Refusal(
        f"{field} is assigned an object, and so is {inner.field}; assign only to the inner fields, "
        "or make each changed object anew, as dataclasses.replace does"
    )


def read(scalars: Scalars, field: Field, held: object) -> Any:
    """Gives the value of a field, from what its object holds."""
    return unboxed(scalars, held) if field.has(scalars) else held


def unboxed(scalars: Scalars, tree: object) -> Any:
    """Gives a tree with what each of its cells holds now."""
    if isinstance(tree, Cell):
        return tree.read(scalars)
    if not scalars.heap.buffers or not isinstance(tree, CONTAINERS):
        return tree
    old = children(tree) or []
    new = [unboxed(scalars, item) for item in old]
    return tree if all(a is b for a, b in zip(old, new, strict=True)) else rebuilt(tree, new)


def write(scalars: Scalars, field: Field, held: object, value: object) -> None:
    """Assigns to a field that has cells."""
    if isinstance(value, Pair) and isinstance(held, Cell):
        held.field.ask(scalars, complex)
        return
    value = pairs.promoted(scalars, value) if isinstance(held, Pair) else value
    for cell, part in [*_paired(scalars, field, held, value)]:
        if cell.view.is_read_only:
            raise Refusal(
                f"{field} is read-only here, as in a global object or a parameter that is not "
                "Mutable; change a copy, as dataclasses.replace makes"
            )
        cell.write(scalars, part)


def _paired(
    scalars: Scalars, field: Field, held: object, value: object
) -> Iterator[tuple[Cell, object]]:
    """Yields each cell with its part of a value, which must have the form that the field had."""
    if isinstance(value, Cell):
        raise _shared(field, value)
    if isinstance(held, Cell) and _fits(held, value):
        yield held, value
    elif (
        isinstance(held, CONTAINERS)
        and not isinstance(held, Cell)
        and layout(held) == layout(value)
    ):
        freeze(value)
        for pair in zip(children(held) or (), children(value) or (), strict=True):
            yield from _paired(scalars, field, *pair)
    elif held is not value and not (type(held) is type(value) is str and held == value):
        before = describe(unboxed(scalars, held))
        other = "another" if before == describe(value) else describe(value)
        raise Refusal(
            f"{field} holds {before}, and cannot change to {other}; give it a first value of that "
            "form, and let an integer stand for a choice"
        )


def _fits(cell: Cell, value: Any) -> bool:
    if cell.form == "number" or not is_array(value):
        return cell.form == "number" and is_scalar(value)
    shape = value.shape if isinstance(value, View) else tensors.shape_of(value)
    return is_alike(shape, cell.view.shape)
