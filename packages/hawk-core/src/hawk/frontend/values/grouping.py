"""Converts between the slots of a group and the complex number or object that stands for them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

from hawk.frontend.refusal import Refusal
from hawk.frontend.values import cells, instances, pairs, sweeps
from hawk.frontend.values.buffers import View
from hawk.frontend.values.model import Instance, Num, Pair
from hawk.frontend.values.objects import describe, from_python
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.slots import storable
from hawk.frontend.values.trees import leaves
from hawk.groups import Group, Groups, field_names, is_within, members, root_of, split
from hawk.ir import Slot


def made(scalars: Scalars, group: Group, items: Mapping[str, Any]) -> Any:
    """Puts a group together from its values."""
    if group.is_complex:
        return Pair(items["real"], items["imag"])
    cls = group.found(items)
    return instances.made(scalars, cls, dict.fromkeys(field_names(cls)) | {**items})


def parts(
    scalars: Scalars, groups: Groups, path: str, value: Any, keys: Collection[str]
) -> Mapping[str, object]:
    """Takes the value at a path apart."""
    if path in groups and groups[path].is_complex:
        return dict(zip(("real", "imag"), pairs.parts_of(scalars, value), strict=True))
    if isinstance(value, dict):
        fields = value
    elif isinstance(value, tuple | list):
        fields = dict(
            zip(field_names(type(value)) or map(str, range(len(value))), value, strict=True)
        )
    elif instances.is_record(value) or isinstance(value, SimpleNamespace):
        fields = instances.fields_of(scalars, value)
    else:
        raise Refusal(f"{path!r} has fields, and cannot be {describe(value)}; give it an object")
    return {key: from_python(fields[key]) for key in keys if fields.get(key) is not None}


def parameters(
    scalars: Scalars, slots: Sequence[Slot], groups: Groups, flat: Mapping[str, Any]
) -> dict[str, object]:
    """Gives the value of each parameter, from those of the slots."""
    written = [slot.name for slot in slots if slot.role.is_written]

    def local(path: str) -> object:
        if path in flat:
            # No name owns a large slot's memory, so that must stay as it is until the end.
            is_home = path in written and isinstance(flat[path], View) and path not in roots
            return (
                sweeps.copied(scalars, flat[path]).with_origins(frozenset())
                if is_home
                else flat[path]
            )
        below, cls = members(path, flat), groups[path].cls
        items = {key: local(own) for key, own in below.items()}
        if groups[path].is_complex or cls is None or issubclass(cls, tuple):
            return made(scalars, groups[path], items)
        for key, own in below.items():
            is_fixed = not any(is_within(name, own) for name in written)
            items[key] = cells.boxed(
                scalars, cells.Field(cls, key), items[key], is_read_only=is_fixed
            )
        return Instance(cls, items)

    roots = [root_of(name, groups) for name in flat]
    return {root: local(root) for root in dict.fromkeys(roots)}


def _flat(
    scalars: Scalars, root: str, slots: Sequence[Slot], groups: Groups, value: object
) -> dict[Slot, object]:
    own = {slot.name: slot for slot in slots if is_within(slot.name, root)}
    found = split({root: value}, own, partial(parts, scalars, groups))
    if missing := [name for name in own if name not in found]:
        raise Refusal(f"this gives {missing[0]!r} no value; give it one")
    return {slot: found[name] for name, slot in own.items()}


def require_storable(
    scalars: Scalars, name: str, slots: Sequence[Slot], groups: Groups, old: object, new: object
) -> None:
    """Refuses to assign an object to a parameter, unless it changes only what is `Mutable`."""
    cls = groups[name].cls
    assert cls is not None
    before = _flat(scalars, name, slots, groups, old)
    if not any(slot.role.is_written for slot in before):
        raise Refusal(
            f"{name!r} is read-only; declare it Mutable[{cls.__name__}] to assign to it, or use "
            "another name"
        )
    if instances.class_of(new) is not cls:
        raise Refusal(f"{name!r} is {cls.__name__} and cannot hold {describe(new)}; make one")
    for slot, value in _flat(scalars, name, slots, groups, new).items():
        if slot.role.is_written and not slot.axes:
            storable(scalars, slot, value)
        elif [*map(_identity, leaves(value))] != [*map(_identity, leaves(before[slot]))]:
            raise Refusal(f"{slot.name!r} is read-only; keep it as it is, or declare it Mutable")


def _identity(leaf: object) -> int:
    return id(leaf.value if isinstance(leaf, Num) else leaf)


def last_values(
    scalars: Scalars, outputs: Sequence[Slot], groups: Groups, local: Callable[[str], object]
) -> list[tuple[Slot, object]]:
    """Gives what each of some written slots holds at the end. `local` reads a parameter."""
    found: list[tuple[Slot, object]] = []
    for root in dict.fromkeys(root_of(slot.name, groups) for slot in outputs):
        if root not in groups:
            found += ((slot, local(root)) for slot in outputs if slot.name == root)
            continue
        flat = _flat(scalars, root, outputs, groups, local(root))
        found += ((slot, storable(scalars, slot, value)) for slot, value in flat.items())
    return found
