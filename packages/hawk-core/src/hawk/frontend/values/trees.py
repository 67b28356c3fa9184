"""Nested tuples, lists, dicts and tensors, seen as trees whose leaves may be run-time numbers."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hawk.arrays import structured
from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.values.buffers import View
from hawk.frontend.values.model import Composite, Instance, LocalList, Num, Pair, Symbolic, Tensor
from hawk.frontend.values.objects import constant, from_python
from hawk.groups import of_fields
from hawk.ir import Value

_SPELT_OUT = Tensor, Pair, Instance


def children(value: object) -> list[object] | None:
    """The items of a container that may hold run-time numbers."""
    if isinstance(value, Tensor):
        return list(value.items.flat)
    if isinstance(value, Composite):
        return [from_python(item) for item in value.parts]
    if isinstance(value, dict):
        return [from_python(item) for item in value.values()]
    if isinstance(value, tuple | list):
        return [from_python(item) for item in value]
    return None


def layout(value: object) -> object:
    """What two containers must share for their items to pair up."""
    if isinstance(value, Tensor):
        return value.items.shape
    if isinstance(value, Composite):
        return value.layout
    if isinstance(value, dict):
        return dict, *value
    return list if isinstance(value, list) else type(value), len(children(value) or ())


def rebuilt(like: object, items: list[object]) -> object:
    """A container like `like`, with other items. A list comes back frozen."""
    if isinstance(like, Tensor):
        return Tensor(items, like.items.shape, like.origins)
    if isinstance(like, Composite):
        return like.rebuilt(items)
    if isinstance(like, dict):
        return dict(zip(like, items, strict=True))
    if isinstance(like, list):
        return LocalList(items, None)
    return getattr(like, "_make", tuple)(items)


def freeze(value: object) -> None:
    """Keeps a list from changing, since a copy now stands for it and would not see the change."""
    if isinstance(value, LocalList):
        value.block = None


def lists_in(value: object) -> Iterator[LocalList]:
    """The kernel's own lists in a tree."""
    if isinstance(value, LocalList):
        yield value
    for item in children(value) or ():
        yield from lists_in(item)


def leaves(value: object) -> Iterator[object]:
    """The items of a tree that are no containers, in order."""
    items = children(value)
    if items is None:
        yield value
    else:
        for item in items:
            yield from leaves(item)


def map_leaves(function: Callable[[Any], object], value: object) -> Any:
    """A tree like `value`, with `function` of each leaf. The lists that it copies are frozen."""
    items = children(value)
    if items is None:
        return function(value)
    freeze(value)
    return rebuilt(value, [map_leaves(function, item) for item in items])


def as_python(value: object, purpose: str) -> Any:
    """`value` as plain Python objects. It must be constant; `purpose` names it if it is not."""
    if isinstance(value, Num) and constant(value) is not None:
        return constant(value)
    if isinstance(value, slice):
        return slice(*as_python(_bounds(value), "a bound of a slice"))
    if isinstance(value, View) and not value.is_large:
        value = value.snapshot()
    items = children(value)
    if isinstance(value, Symbolic) and (items is None or not isinstance(value, _SPELT_OUT)):
        raise Refusal(
            f"{purpose} must be a constant, but is known only at run time; "
            "take it from a global or a closure, or write the work out with 'for' and 'if'"
        )
    if items is None:
        return value
    items = [as_python(item, purpose) for item in items]
    if isinstance(value, Tensor):
        # With no items it has no type, and may be an index, as NumPy lets [] be.
        return np.array(items, None if items else np.intp).reshape(value.items.shape)
    if isinstance(value, Pair):
        whole = structured.joined(*(np.array(part, float) for part in items))
        return whole if whole.ndim else complex(whole)
    if isinstance(value, Instance):
        return of_fields(value.cls, dict(zip(value.names, items, strict=True)))
    return rebuilt(value, items)


def in_method(function: Callable[..., Any], *args: object, **named: object) -> Any:
    """As `in_python`, where Python may run the `__new__` of a user's named tuple."""

    def run() -> object:
        try:
            return function(*args, **named)
        except (TypeError, AttributeError) as error:
            has_entered = error.__traceback__ and error.__traceback__.tb_next
            if not has_entered or not any(isinstance(x, Symbolic) for x in leaves([args, named])):
                raise
            raise Refusal(
                "a kernel does not compile a tuple's __new__, and this one needs run-time values; "
                "put the work in a plain method or function, and call that"
            ) from None

    return in_python(run)


def is_constant(value: object) -> bool:
    """Whether no leaf is a number that only a run can tell."""
    return all(map(_is_known, leaves(value)))


def _is_known(leaf: object) -> bool:
    if isinstance(leaf, slice):
        return is_constant(_bounds(leaf))
    return constant(leaf) is not None if isinstance(leaf, Num) else not isinstance(leaf, View)


def _bounds(part: slice) -> tuple[object, ...]:
    return part.start, part.stop, part.step


def float_values(value: object) -> list[Value]:
    """The IR values of the leaves that are run-time floats."""
    return [x.value for x in leaves(value) if isinstance(x, Num) and x.value.type.is_float]
