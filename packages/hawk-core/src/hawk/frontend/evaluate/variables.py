"""Binds and updates a frame's names, and holds a kernel's parameters to their declarations."""

import ast
from collections.abc import Callable

from hawk.declarations import Declaration
from hawk.frontend.evaluate.frame import Frame
from hawk.frontend.refusal import Refusal
from hawk.frontend.values.iteration import reject_generator, unrolled
from hawk.frontend.values.model import LocalList
from hawk.frontend.values.objects import describe, is_array
from hawk.frontend.values.slots import storable
from hawk.ir import Role


def bind(frame: Frame, name: str, value: object) -> None:
    """`name = value`."""
    reject_generator(value)
    frame.borrowed.discard(name)
    frame.loop_items.discard(name)
    _store(frame, name, value)


def update(frame: Frame, name: str, old: object, value: object) -> None:
    """Replace the value `old` of a name, as `+=` or an assignment to an item does."""
    if name not in frame.flow.variables:
        raise Refusal(f"{name!r} belongs to the code around this function; change a local copy")
    if is_array(old) and name in frame.loop_items:
        raise Refusal(
            f"a vector is a value, so changing {name!r} would not change the sequence that it "
            f"came from; assign to sequence[i], or start with {name} = {name}.copy()"
        )
    if is_array(old) and name in frame.borrowed:
        frame.changed.setdefault(name, frame.line)
    _store(frame, name, value)


def _store(frame: Frame, name: str, value: object) -> None:
    slot = frame.slots.get(name)
    if slot and slot.axes:
        raise Refusal(f"{name!r} is {Declaration.of(slot)}; assign to an item, or use another name")
    if slot and not slot.role.is_written:
        mutable = Declaration(Role.MUTABLE, slot.type, slot.shape)
        raise Refusal(
            f"{name!r} is read-only; declare it {mutable} to assign to it, or use another name"
        )
    frame.flow.assign(name, storable(frame.scalars, slot, value) if slot else value)


def unpack(target: ast.expr, value: object, assign: Callable[[ast.expr, object], None]) -> None:
    """Match `value` to a target that may be a tuple, and `assign` each part."""
    if not isinstance(target, ast.Tuple | ast.List):
        assign(target, value)
        return
    items, targets = unrolled(value), list(target.elts)
    for i, part in enumerate(targets):
        if isinstance(part, ast.Starred) and len(items) >= len(targets) - 1:
            end = i + len(items) - len(targets) + 1
            targets[i], items[i:end] = part.value, [LocalList(items[i:end], None)]
    if len(items) != len(targets):
        raise Refusal(f"{describe(value)} does not unpack into {len(targets)} names; match the two")
    for part, item in zip(targets, items, strict=True):
        unpack(part, item, assign)
