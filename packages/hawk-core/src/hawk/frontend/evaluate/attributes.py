"""Reads and assigns the attributes of a user's objects, as Python's rules for descriptors say."""

import functools
from types import FunctionType, MemberDescriptorType, MethodType
from typing import Any

from hawk.errors import suggestion
from hawk.frontend.evaluate import calls, owners
from hawk.frontend.evaluate.frame import Frame
from hawk.frontend.refusal import Refusal
from hawk.frontend.values import cells
from hawk.frontend.values.cells import Field
from hawk.frontend.values.instances import ABSENT, Super, class_of, member, special
from hawk.frontend.values.model import CONTAINERS, Instance, Pair
from hawk.frontend.values.objects import describe, from_python
from hawk.frontend.values.trees import children, is_constant

#: The need of a field that its constructor sets under a run-time branch or loop.
LATE = "late"


def get(frame: Frame, owner: Any, name: str) -> object:
    """Gives `owner.name`."""
    if isinstance(owner, Super):
        return _bound(frame, owner.owner, name, member(class_of(owner.owner), name, owner.after))
    if isinstance(owner, Instance):
        found = member(owner.cls, name)
        if name in owner.names and not isinstance(found, property):
            require_set(frame, owner, name)
            return from_python(
                cells.read(frame.scalars, Field(owner.cls, name), owner.fields[name])
            )
        return owner.cls if name == "__class__" else _bound(frame, owner, name, found)
    if isinstance(owner, Pair):
        return frame.library.complex_attribute(frame, owner, name)
    if isinstance(owner, tuple):
        found = getattr(type(owner), name, None)
        if isinstance(found, property) and not is_constant(owner):
            return _bound(frame, owner, name, found)
    return frame.library.attribute(frame.scalars, owner, name)


def _bound(frame: Frame, owner: object, name: str, found: Any) -> object:
    """Gives what a member of a class is for one of its objects."""
    cls = class_of(owner)
    if isinstance(found, property):
        return calls.call(frame, found.fget, [owner], {})
    if isinstance(found, functools.cached_property) and is_frozen(cls):
        return calls.call(frame, found.func, [owner], {})
    if isinstance(found, staticmethod | classmethod):
        return found.__get__(None, cls)
    if isinstance(found, FunctionType) or found in (object.__init__, object.__setattr__):
        return MethodType(found, owner)
    if found is ABSENT or isinstance(found, MemberDescriptorType):
        if fallback := special(owner, "__getattr__"):
            return calls.call(frame, fallback, [owner, name], {})
        hint = suggestion(name, [*getattr(owner, "names", ()), *dir(cls)])
        remedy = "; set it in the constructor, and if the object is an argument, make it a field"
        raise Refusal(f"{describe(owner)} has no attribute {name!r}{hint or remedy}")
    if hasattr(type(found), "__get__"):
        raise Refusal(
            f"{cls.__name__}.{name} is {describe(found)}, which a kernel cannot bind; "
            "make it a method or a property"
        )
    return from_python(found)


def is_frozen(cls: type) -> bool:
    return bool(getattr(getattr(cls, "__dataclass_params__", None), "frozen", False))


def assign(frame: Frame, owner: object, name: str, value: object) -> None:
    """Does `owner.name = value`."""
    if isinstance(owner, tuple) and hasattr(owner, "_replace"):
        raise Refusal(f"a named tuple cannot change; assign what ._replace({name}=...) gives")
    if isinstance(owner, Pair):
        raise Refusal("a part cannot be assigned alone; assign the whole, as x + 1j * z.imag")
    if not isinstance(owner, Instance):
        raise Refusal(
            f"a kernel can assign only to the attributes of an object that it has made, and this "
            f"is {describe(owner)} from outside; change a copy, or use a local name"
        )
    if is_frozen(owner.cls):
        raise Refusal(f"{owner.cls.__name__} is frozen; use dataclasses.replace(obj, {name}=...)")
    if hook := special(owner, "__setattr__"):
        calls.call(frame, hook, [owner, name, value], {})
    else:
        store(frame, owner, name, value)


def store(frame: Frame, owner: Instance, name: str, value: object) -> None:
    """Does `object.__setattr__(owner, name, value)`."""
    scalars, field, found = frame.scalars, Field(owner.cls, name), member(owner.cls, name)
    if isinstance(found, property) and found.fset:
        calls.call(frame, found.fset, [owner, value], {})
        return
    if hasattr(type(found), "__set__") and not isinstance(found, MemberDescriptorType):
        raise Refusal(f"{field} cannot be assigned; make it a plain field, or give it a setter")
    if _holds(value, owner):
        raise Refusal(
            f"{field} would refer back to its own object; pass that to the methods instead"
        )
    value, is_sure = owners.kept(scalars, value), owner.block is scalars.builder.block
    if name not in owner.names:
        if owner.is_set is None:
            raise Refusal(f"{describe(owner)} has no field {name!r}; set it in the constructor")
        if not is_sure:
            field.ask(scalars)
            field.ask(scalars, LATE)
        owner.names.append(name)
        owner.parts.append(cells.boxed(scalars, field, value))
    elif field.has(scalars):
        cells.write(scalars, field, owner.fields[name], value)
    elif is_sure:
        owner.parts[owner.names.index(name)] = value
    else:
        field.ask(scalars)
    if owner.is_set and name in owner.is_set:
        owner.is_set[name].store([0], scalars.truth(True))


def _holds(tree: object, item: object) -> bool:
    parts = children(tree) if isinstance(tree, CONTAINERS) else None
    return tree is item or any(_holds(part, item) for part in parts or ())


def require_set(frame: Frame, owner: Instance, name: str) -> None:
    """Makes a sample fault unless the constructor, which is running, has set a field."""
    if owner.is_set and name in owner.is_set:
        problem = f"{Field(owner.cls, name)} has no value; set it on every path of the constructor"
        frame.scalars.check(owner.is_set[name].load(0), "value", problem)
