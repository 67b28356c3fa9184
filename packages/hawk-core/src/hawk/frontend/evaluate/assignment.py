"""Assigns to the targets of statements: names, tuples and items."""

import ast
import operator
from collections.abc import Callable
from functools import partial
from typing import NoReturn

from hawk.frontend.evaluate import expressions
from hawk.frontend.evaluate.frame import Frame, unpack
from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.values import indexing, operators
from hawk.frontend.values.iteration import reject_generator, unrolled
from hawk.frontend.values.objects import describe, is_array, is_scalar
from hawk.frontend.values.tables import TableView
from hawk.frontend.values.trees import as_python
from hawk.ir import Role


def assign(frame: Frame, target: ast.expr, value: object) -> None:
    """`target = value`."""
    unpack(target, value, partial(_assign_one, frame))


def augment(frame: Frame, node: ast.AugAssign) -> None:
    """`target op= value`."""
    old, store = _place(frame, node.target)
    if isinstance(old, TableView):
        if old.slot.role is Role.MUTABLE_TABLE and isinstance(node.op, ast.Add | ast.Sub):
            old.accumulate(frame.scalars, node.op, expressions.evaluate(frame, node.value))
            return
        old = old.value(frame.scalars)
    if not (is_scalar(old) or is_array(old) or isinstance(old, tuple | list | str)):
        raise Refusal(f"{describe(old)} cannot be changed in place; assign a new value")
    operand = expressions.evaluate_term(frame, node.value)
    new = operators.combine(frame.scalars, node.op, old, operand)
    new = operators.materialize(frame.scalars, new)
    if isinstance(old, list) and isinstance(new, list):
        indexing.mutable_list(frame.scalars, old)[:] = new
    else:
        store(new)


def _assign_one(frame: Frame, target: ast.expr, value: object) -> None:
    if isinstance(target, ast.Name):
        frame.bind(target.id, value)
    else:
        reject_generator(value)
        _place(frame, target)[1](value)


def _no_place(value: object = None) -> NoReturn:
    raise Refusal("a kernel can assign only to names and to their items; use a local name")


def _place(
    frame: Frame, target: ast.expr, *, is_inner: bool = False
) -> tuple[object, Callable[[object], None]]:
    """What a target holds, and a function that changes it. An item of a table is not read."""
    if isinstance(target, ast.Name):
        old = frame.lookup(target.id)
        if is_array(old) and target.id not in frame.flow.variables:
            raise Refusal(
                f"{target.id!r} belongs to the code around this function; change a local copy, "
                "or pass it as a Mutable[Table[...]]"
            )
        return old, partial(frame.update, target.id, old)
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
            items = indexing.mutable_list(frame.scalars, container)
            in_python(operator.setitem, items, position, value)
        else:
            store_container(indexing.with_item(frame.scalars, container, index, value))

    return indexing.get_item(frame.scalars, container, index), store
