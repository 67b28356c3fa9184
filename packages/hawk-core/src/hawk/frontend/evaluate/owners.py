"""Lets a variable change a large value in place, where nothing else can see that.

A value is never changed, so `v[i] = x` and `v = v + x` make a new one. But a variable may own a
buffer, and then it writes the new value over the old. Whatever else keeps that value gets a copy.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hawk.frontend.values import sweeps
from hawk.frontend.values.buffers import View, is_alike, origins_of
from hawk.frontend.values.identity import copy_as_value, is_value
from hawk.frontend.values.model import Composite, LocalList, Tensor
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.trees import children, rebuilt
from hawk.ir.memory import SMALL


def is_owner(owner: object, value: object) -> bool:
    """Whether a value lies in buffers that are this variable's own."""
    return (
        bool(owner)
        and isinstance(value, View)
        and all(buffer.owner == owner for buffer in value.buffers)
    )


def shares_memory(a: object, b: object) -> bool:
    return isinstance(a, View) and isinstance(b, View) and not {*a.buffers}.isdisjoint(b.buffers)


def is_large_value(value: object) -> bool:
    if isinstance(value, View):
        return is_value(value) and value.is_large
    return isinstance(value, Tensor) and is_value(value) and value.items.size > SMALL


def owned(scalars: Scalars, owner: object, value: Any) -> View:
    """Gives a value in a buffer of the owner's, which is a copy unless it lay in one already."""
    if is_owner(owner, value):
        assert isinstance(value, View)
        return value
    copy = sweeps.copied(scalars, value).with_origins(origins_of(value))
    copy.buffers[0].owner, copy.buffers[0].stays_in_memory = owner, True
    return copy


def can_overwrite(scalars: Scalars, old: View, new: object) -> bool:
    """Whether `new` is a value that can take the place of `old`, item for item."""
    if not isinstance(new, View | Tensor | sweeps.Pending) or origins_of(old):
        return False
    origins = new.origins if isinstance(new, sweeps.Pending) else origins_of(new)
    shape = new.items.shape if isinstance(new, Tensor) else new.shape
    if origins or not is_alike(old.shape, shape):
        return False
    items = new.items.flat if isinstance(new, Tensor) else [new]
    return all(sweeps.kind_of(scalars, item).type is old.kind.type for item in items)


@contextmanager
def lent(view: View, owner: object) -> Iterator[None]:
    """Has another variable own a value's buffers for a while."""
    before = view.buffers[0].owner
    try:
        for buffer in view.buffers:
            buffer.owner = owner
        yield
    finally:
        for buffer in view.buffers:
            buffer.owner = before


def kept(scalars: Scalars, tree: Any) -> Any:
    """Gives a tree that no variable's later change can reach."""
    if not scalars.has_arrays:  # the library's code ends before any variable can change
        return tree
    if isinstance(tree, View):
        is_owned = any(buffer.owner for buffer in tree.buffers)
        return copy_as_value(scalars, tree, origins_of(tree)) if is_owned else tree
    if not scalars.heap.buffers or not isinstance(tree, tuple | LocalList | dict | Composite):
        return tree
    old = children(tree) or []
    new = [kept(scalars, item) for item in old]
    if all(a is b for a, b in zip(old, new, strict=True)):
        return tree
    if not isinstance(tree, LocalList):
        return rebuilt(tree, new)
    tree[:] = new
    return tree
