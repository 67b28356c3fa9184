"""What the objects of a user's classes have, and how one meets another value."""

import dataclasses
import sys
from collections.abc import Mapping
from types import FunctionType, MemberDescriptorType
from typing import Any

from hawk.frontend.values import cells, pairs
from hawk.frontend.values.cells import Cell, Field
from hawk.frontend.values.model import CONTAINERS, Instance, Pair, Symbolic, shown_as
from hawk.frontend.values.objects import from_python, is_array, is_scalar
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.trees import children, rebuilt

ABSENT = object()
_LIBRARIES = sys.stdlib_module_names | {"hawk", "numba", "numpy", "scipy"}


@shown_as("super")
class Super:
    """What `super()` gives: an object as the bases after one class see it."""

    def __init__(self, after: Any, owner: object) -> None:
        self.after, self.owner = after, owner


def class_of(value: object) -> type:
    return value.cls if isinstance(value, Instance) else type(value)


def is_users(cls: type) -> bool:
    """Whether a class is none of Python's or of a library that hawk knows."""
    module = cls.__module__
    if module == "types":  # which `make_dataclass` names too
        return getattr(sys.modules[module], cls.__name__, None) is not cls
    return module.partition(".")[0] not in _LIBRARIES


def member(cls: type, name: str, after: type | None = None) -> Any:
    """Finds what a class, or else its bases `after` one, define under a name."""
    bases = cls.__mro__[cls.__mro__.index(after) + 1 :] if after else cls.__mro__
    return next((vars(base)[name] for base in bases if name in vars(base)), ABSENT)


def is_generated(method: object) -> bool:
    """Whether `dataclass` wrote a method, which then has no source."""
    code = getattr(method, "__code__", None)
    return code is not None and code.co_qualname.startswith("__create_fn__.")


def is_ordering(method: object) -> bool:
    """Whether `functools.total_ordering` has supplied a method."""
    is_theirs = isinstance(method, FunctionType) and method.__module__ == "functools"
    return is_theirs and "_from_" in method.__code__.co_name  # type: ignore[attr-defined]


def special(value: object, name: str) -> FunctionType | None:
    """Finds a special method, such as `__add__`, that a user has written for a value."""
    if isinstance(value, Symbolic) and not isinstance(value, Instance):
        return None
    if not is_users(cls := class_of(value)):
        return None
    found = member(cls, name)
    if not isinstance(found, FunctionType) or is_generated(found):
        return None
    is_foreign = str(found.__module__).partition(".")[0] in _LIBRARIES - {"types"}
    return None if is_foreign and not is_ordering(found) else found


def made(
    scalars: Scalars, cls: type, fields: Mapping[str, object], *, is_read_only: bool = False
) -> Any:
    """Gives a new object with these fields. No constructor runs."""
    if issubclass(cls, tuple):
        return tuple.__new__(cls, fields.values())
    held = {
        name: cells.boxed(scalars, Field(cls, name), value, is_read_only=is_read_only)
        for name, value in fields.items()
    }
    return Instance(cls, held)


def remade(scalars: Scalars, tree: object) -> Any:
    """Undoes `cells.unboxed`, with new cells."""
    if not scalars.heap.in_memory or not isinstance(tree, CONTAINERS):
        return tree
    new = rebuilt(tree, [remade(scalars, item) for item in children(tree) or ()])
    return made(scalars, new.cls, new.fields) if isinstance(new, Instance) else new


def fields_of(scalars: Scalars, value: object) -> dict[str, Any]:
    """Reads the fields of an object, whether it is a constant or not."""
    if isinstance(value, Instance):
        fields = value.fields.items()
        return {name: cells.read(scalars, Field(value.cls, name), held) for name, held in fields}
    slots = (
        name
        for base in type(value).__mro__[::-1]
        for name, found in vars(base).items()
        if isinstance(found, MemberDescriptorType) and hasattr(value, name)
    )
    names = [*slots, *getattr(value, "__dict__", ())]
    return {name: from_python(getattr(value, name)) for name in in_order(type(value), names)}


def in_order(cls: type, names: list[str]) -> list[str]:
    """Sorts the names of an object's fields, so that two objects have them in one order."""
    declared = [name for name in getattr(cls, "__dataclass_fields__", ()) if name in names]
    return [*declared, *sorted({*names} - {*declared})]


def adopted(scalars: Scalars, value: object) -> Any:
    """Gives a constant object as a read-only one of the kernel's. One of those stays."""
    if isinstance(value, Instance):
        return value
    return made(scalars, type(value), fields_of(scalars, value), is_read_only=True)


def meeting(scalars: Scalars, own: Any, other: Any) -> tuple[Any, Any]:
    """Gives two values that paths bring together in like forms, as far as their tops go."""
    if isinstance(own, Cell) and isinstance(other, Cell):
        own.holds(scalars, other.kind)
    elif isinstance(own, Pair) != isinstance(other, Pair):
        for side in (x for x in (own, other) if isinstance(x, Cell)):
            side.field.ask(scalars, complex)
        if isinstance(other, Pair) and (is_scalar(own) or is_array(own)):
            return pairs.promoted(scalars, own), other
    elif class_of(own) is class_of(other) and any(map(is_record, (own, other))):
        return adopted(scalars, own), adopted(scalars, other)
    return own, other


def is_record(value: object) -> bool:
    """Whether it is an object of the kernel's, or a constant that may become one."""
    is_constant = dataclasses.is_dataclass(type(value)) and is_users(type(value))
    return is_constant or isinstance(value, Instance)
