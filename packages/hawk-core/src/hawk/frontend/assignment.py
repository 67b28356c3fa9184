"""Assigns to names, tuples and items, and holds a kernel's parameters to their declarations."""

import ast
import operator
from collections.abc import Callable, Mapping
from functools import partial
from typing import NoReturn

from hawk.declarations import Declaration
from hawk.frontend import expressions, operators, sequences, tensors
from hawk.frontend.frame import Frame
from hawk.frontend.iteration import require_timely, unrolled
from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.scalars import Scalars
from hawk.frontend.tables import TableView, is_scattered
from hawk.frontend.values import (
    LocalList,
    Num,
    Tensor,
    as_python,
    constant,
    describe,
    is_array,
    is_scalar,
)
from hawk.ir.nodes import Role, Row, Slot, Value
from hawk.ir.types import Type


def assign(frame: Frame, target: ast.expr, value: object) -> None:
    unpack(target, value, partial(_assign_one, frame))


def assign_item(frame: Frame, target: ast.expr, value: object) -> None:
    """Assign the target of a `for`."""
    assign(frame, target, value)
    frame.loop_items.update(node.id for node in ast.walk(target) if isinstance(node, ast.Name))


def unpack(target: ast.expr, value: object, bind: Callable[[ast.expr, object], None]) -> None:
    if not isinstance(target, ast.Tuple | ast.List):
        bind(target, value)
        return
    items, targets = unrolled(value), list(target.elts)
    for i, part in enumerate(targets):
        if isinstance(part, ast.Starred) and len(items) >= len(targets) - 1:
            end = i + len(items) - len(targets) + 1
            targets[i], items[i:end] = part.value, [LocalList(items[i:end], None)]
    if len(items) != len(targets):
        raise Refusal(f"{describe(value)} does not unpack into {len(targets)} names; match the two")
    for part, item in zip(targets, items, strict=True):
        unpack(part, item, bind)


def augment(frame: Frame, node: ast.AugAssign) -> None:
    """`target op= value`."""
    old, store = _place(frame, node.target)
    if isinstance(old, TableView) and is_scattered(old) and isinstance(node.op, ast.Add | ast.Sub):
        old.accumulate(frame.scalars, node.op, expressions.evaluate(frame, node.value))
        return
    if isinstance(old, TableView):
        old = old.value(frame.scalars)
    if not (is_scalar(old) or is_array(old) or isinstance(old, tuple | list | str)):
        raise Refusal(f"{describe(old)} cannot be changed in place; assign a new value")
    operand = expressions.term(frame, node.value)
    new = operators.settle(frame.scalars, operators.combine(frame.scalars, node.op, old, operand))
    if isinstance(old, list) and isinstance(new, list):
        sequences.changeable(frame.scalars, old)[:] = new
    else:
        store(new)


def _assign_one(frame: Frame, target: ast.expr, value: object) -> None:
    require_timely(value)
    if isinstance(target, ast.Name):
        frame.borrowed.discard(target.id)
        frame.loop_items.discard(target.id)
        _set_name(frame, target.id, value)
    else:
        _place(frame, target)[1](value)


def _no_place(value: object = None) -> NoReturn:
    raise Refusal("a kernel can assign only to names and to their items; use a local name")


def _place(
    frame: Frame, target: ast.expr, *, is_inner: bool = False
) -> tuple[object, Callable[[object], None]]:
    """What a target holds, and a function that changes it. An item of a table is not read."""
    if isinstance(target, ast.Name):
        old = frame.scope.lookup(target.id)
        if is_array(old) and target.id not in frame.flow.variables:
            raise Refusal(
                f"{target.id!r} belongs to the code around this function; change a local copy, "
                "or pass it as a Mutable[Table[...]]"
            )
        return old, partial(_change_name, frame, target.id, old)
    if not isinstance(target, ast.Subscript):
        return expressions.evaluate(frame, target) if is_inner else _no_place(), _no_place
    container, store_container = _place(frame, target.value, is_inner=True)
    index = expressions.evaluate(frame, target.slice)
    if isinstance(container, TableView):
        view = container.narrowed(frame.scalars, index)
        return view, partial(view.change, frame.scalars, "write")

    def store(value: object) -> None:
        if isinstance(container, list):
            position = as_python(index, "the index of an item that is assigned")
            value = unrolled(value) if isinstance(position, slice) else value
            items = sequences.changeable(frame.scalars, container)
            in_python(operator.setitem, items, position, value)
        else:
            store_container(sequences.with_item(frame.scalars, container, index, value))

    return sequences.get_item(frame.scalars, container, index), store


def _change_name(frame: Frame, name: str, old: object, value: object) -> None:
    if name not in frame.flow.variables:
        raise Refusal(f"{name!r} belongs to the code around this function; change a local copy")
    if is_array(old) and name in frame.loop_items:
        raise Refusal(
            f"a vector is a value, so changing {name!r} would not change the sequence that it "
            f"came from; assign to sequence[i], or start with {name} = {name}.copy()"
        )
    if is_array(old) and name in frame.borrowed:
        frame.changed.setdefault(name, frame.line)
    _set_name(frame, name, value)


def _set_name(frame: Frame, name: str, value: object) -> None:
    slot = frame.slots.get(name)
    if slot and slot.axes:
        raise Refusal(f"{name!r} is {Declaration.of(slot)}; assign to an item, or use another name")
    if slot and not slot.role.is_written:
        mutable = Declaration(Role.MUTABLE, slot.type, slot.shape)
        raise Refusal(
            f"{name!r} is read-only; declare it {mutable} to assign to it, or use another name"
        )
    frame.flow.assign(name, storable(frame.scalars, slot, value) if slot else value)


def storable(scalars: Scalars, slot: Slot, value: object) -> object:
    """`value` as the local that stands for a slot, if the slot can hold it."""

    def refusal(remedy: str) -> Refusal:
        declared = Declaration.of(slot)
        return Refusal(f"{slot.name!r} is {declared} and cannot hold {describe(value)}; {remedy}")

    if slot.shape:
        if is_scalar(value) or tensors.items_of(value).shape != slot.shape:
            count, maker = (
                " rows of ".join(map(str, slot.shape)),
                ("vec", "mat")[len(slot.shape) > 1],
            )
            raise refusal(f"give it {count} numbers, as {maker}(...) does")
        return tensors.elementwise(lambda x: scalars.cast(x, scalars.real(x)), value)
    if not is_scalar(value):
        raise refusal("give it one number")
    if remedy := scalars.cannot_hold(slot.type, value):
        raise refusal(remedy)
    if slot.type is Type.BOOL and constant(value) is not None:
        return bool(constant(value))
    if not isinstance(value, Num):
        scalars.lift(value, slot.type)  # refuses a constant that does not fit
    return scalars.cast(value, scalars.real(value)) if slot.type.is_float else value


def local_of(slot: Slot, rows: Mapping[Row, Value]) -> object:
    """The local that stands for a slot whose rows have these values."""
    if slot.axes:
        return TableView(slot)
    return tensors.value_of(Tensor([Num(rows[row]) for row in slot.rows], slot.shape).items)


def rows_of(scalars: Scalars, slot: Slot, value: object) -> dict[Row, Value]:
    """The values of a slot's rows when it holds `value`."""
    items = tensors.items_of(value).flat
    return {row: scalars.lift(x, slot.type) for row, x in zip(slot.rows, items, strict=True)}
