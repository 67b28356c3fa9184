"""Assigns to the targets of statements: names, tuples and items."""

import ast
import operator
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, NoReturn

from hawk.frontend.evaluate import aliases, attributes, calls, expressions, overloads, owners
from hawk.frontend.evaluate.frame import Frame, unpack
from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.source.names import base_of
from hawk.frontend.values import cells, indexing, operators, pairs, sweeps, views
from hawk.frontend.values.buffers import FRESH, GLOBAL, VALUE, View, origins_of, with_origins
from hawk.frontend.values.identity import is_value
from hawk.frontend.values.instances import class_of, is_users, special
from hawk.frontend.values.iteration import reject_generator, unrolled
from hawk.frontend.values.model import Pair
from hawk.frontend.values.objects import describe, is_array, is_scalar
from hawk.frontend.values.table_arrays import as_array
from hawk.frontend.values.tables import TableView
from hawk.frontend.values.trees import as_python, is_constant
from hawk.ir import Role, Slot

_UNREAD = object()
_Store = Callable[[object], object]
#: A function that gives what a target holds, and one that changes it.
_Place = tuple[Callable[[], object], _Store]


def assign(frame: Frame, target: ast.expr, value: object) -> None:
    """`target = value`."""
    written: list[View] = []
    if isinstance(target, ast.Tuple | ast.List):
        value = owners.kept(frame.scalars, value)

    def one(target: ast.expr, value: object) -> None:
        if isinstance(target, ast.Name):
            frame.bind(target.id, value)
            return
        reject_generator(value)
        row = pairs.real_of(value)
        if isinstance(row, View) and any(views.may_overlap(row, part) for part in written):
            raise Refusal(
                "a row is a view, so this would read what the same statement has just overwritten; "
                "take a .copy() of each row on the right, or write a[[i, j]] = a[[j, i]]"
            )
        read, store = _place(frame, target)
        store(value)
        is_row = target is not whole and isinstance(target, ast.Subscript) and is_array(row)
        if is_row and isinstance(part := pairs.real_of(read()), View):
            written.append(part)

    unpack(frame.scalars, whole := target, value, one)


def assign_result(frame: Frame, target: ast.expr, node: ast.BinOp) -> None:
    """`target = node`. Where the target lies in memory, the loop of the result writes it there."""
    scalars = frame.scalars
    new = operators.multiplied(scalars, expressions.evaluate_term(frame, node))
    old = frame.flow.variables.get(getattr(base_of(target), "id", ""))
    if isinstance(new, sweeps.Pending) and isinstance(old, View):
        if isinstance(target, ast.Name) and _can_overwrite(frame, target, old, new):
            frame.bind(target.id, old)
            sweeps.assign(scalars, old, new)
            return
        is_plain = not any(isinstance(part, ast.Call | ast.NamedExpr) for part in ast.walk(target))
        if is_plain and isinstance(getattr(target, "value", None), ast.Name) and old.is_large:
            assign(frame, target, new)
            return
    assign(frame, target, expressions.result_of(frame, node, new))


def augment(frame: Frame, node: ast.AugAssign) -> None:
    """`target op= value`."""
    aliases.before_augment(frame, node.target)
    scalars, (read, store) = frame.scalars, _place(frame, node.target, is_changed=True)
    made = len(scalars.heap.buffers)
    if isinstance(old := read(), Pair):
        _augment_complex(frame, node, old, store)
        return
    if isinstance(old, TableView) and old.axes:
        old = as_array(scalars, old)
    if isinstance(old, TableView):
        if old.slot.role is Role.MUTABLE_TABLE and isinstance(node.op, ast.Add | ast.Sub):
            old.accumulate(scalars, node.op, expressions.evaluate(frame, node.value))
            return
        old = old.value(scalars)
    if isinstance(old, _Masked):
        _augment_masked(frame, node, *old)
        return
    if is_users(class_of(old)) and not is_scalar(old) and not isinstance(old, list | str):
        new = overloads.in_place(frame, node.op, old, expressions.evaluate(frame, node.value))
        if new is not old:
            store(expressions.result_of(frame, node, new))
        return
    if not (is_scalar(old) or is_array(old) or isinstance(old, tuple | list | str)):
        raise Refusal(f"{describe(old)} cannot be changed in place; assign a new value")
    operand = expressions.evaluate_term(frame, node.value)
    new = operators.multiplied(scalars, overloads.binary(frame, node.op, old, operand))
    # An array of indices picks a copy, which goes back by an assignment.
    is_new = isinstance(old, View) and old.buffers[0].number >= made
    is_copy = FRESH in origins_of(old) or (is_new and not _is_of_table(old))
    if _is_shared(frame, old) and not is_copy:
        _write(frame, old, ..., new)
        if isinstance(node.target, ast.Name):
            aliases.after_update(frame, node.target.id)
    elif isinstance(old, View) and _can_overwrite(frame, node.target, old, new):
        store(old)
        sweeps.assign(scalars, old, new)
    elif isinstance(old, list) and isinstance(new, list):
        indexing.mutable_list(scalars, old)[:] = owners.kept(scalars, new)
    elif is_scalar(old):  # it may become an array
        store(expressions.result_of(frame, node, new))
    else:
        store(operators.materialize(scalars, new))


def _augment_complex(frame: Frame, node: ast.AugAssign, old: Pair, store: _Store) -> None:
    scalars, operand = frame.scalars, expressions.evaluate(frame, node.value)
    if isinstance(old.real, _Masked):
        views.require_one_number(pairs.real_of(operand))
        whole, mask = old.map(lambda part: part.array), old.real.mask
        new = pairs.parts_of(scalars, overloads.binary(frame, node.op, whole, operand))
        for part, own in zip(whole.parts, new, strict=True):
            _write(frame, part, ..., views.where(scalars, mask, own, part))
        return
    if isinstance(old.real, TableView) and not old.real.axes:
        if old.real.slot.role is Role.MUTABLE_TABLE and isinstance(node.op, ast.Add | ast.Sub):
            for part, own in zip(old.parts, pairs.parts_of(scalars, operand), strict=True):
                part.accumulate(scalars, node.op, own)
            return
        old = old.map(lambda part: part.value(scalars))
    old = old.map(partial(as_array, scalars))
    result = expressions.result_of(frame, node, overloads.binary(frame, node.op, old, operand))
    # An assignment to an item writes in place too, and suits one that an index has copied.
    if isinstance(node.target, ast.Subscript) or not _is_shared(frame, old.real):
        store(result)
        return
    for part, own in zip(old.parts, result.parts, strict=True):
        _write(frame, part, ..., own)
    if isinstance(node.target, ast.Name):
        aliases.after_update(frame, node.target.id)


def _is_of_table(array: object) -> bool:
    return isinstance(array, View) and isinstance(array.buffers[0].place, Slot)


def _can_overwrite(frame: Frame, target: ast.expr, old: View, new: object) -> bool:
    """Whether a target is a name that owns its value, and has room there for the new one."""
    is_own = isinstance(target, ast.Name) and owners.is_owner((frame, target.id), old)
    return is_own and owners.can_overwrite(frame.scalars, old, new)


class _Masked(NamedTuple):
    """The items of an array that a run-time mask picks, which can only be changed in place."""

    array: object
    mask: object


def _augment_masked(frame: Frame, node: ast.AugAssign, array: object, mask: object) -> None:
    """`array[mask] op= number`."""
    scalars, operand = frame.scalars, expressions.evaluate(frame, node.value)
    views.require_one_number(operand)
    new = operators.materialize(scalars, operators.combine(scalars, node.op, array, operand))
    _write(frame, array, ..., views.where(scalars, mask, new, array))


def _is_shared(frame: Frame, value: object) -> bool:
    """Whether a write to it changes it in place. The library's own code knows only values."""
    return frame.scalars.has_arrays and is_array(value) and not is_value(value)


def _write(frame: Frame, array: object, index: object, value: object) -> None:
    """`array[index] = value`. For an array that is not in memory, it asks for it to be."""
    aliases.before_write(frame, array)
    cells.require_unheld(frame.scalars, array)
    if isinstance(value, Pair):
        raise Refusal("this array is real, and cannot hold a complex value; give it dtype=complex")
    if isinstance(array, View):
        views.set_item(frame.scalars, array, index, as_array(frame.scalars, value))
    elif GLOBAL in origins_of(array):
        raise Refusal(
            "this array belongs to the code around the kernel, and is read-only; change a local "
            "copy, from .copy(), or pass it as a Mutable[Table[...]]"
        )
    else:
        frame.scalars.heap.require_memory(origins_of(array))
        assert frame.scalars.heap.is_provisional, "the write would be lost"


def _no_place(value: object = None) -> NoReturn:
    raise Refusal(
        "a kernel can assign only to names, their items and their attributes; use a local name"
    )


def _place(
    frame: Frame, target: ast.expr, *, is_inner: bool = False, is_changed: bool = False
) -> _Place:
    """Evaluates a target, as far as can be before its value is known.

    Of a table it gives the view of the item, which is not read. `is_changed` tells that what the
    target holds is changed, and not replaced.
    """
    if isinstance(target, ast.Name):
        return partial(lambda old: old, old := frame.lookup(target.id)), partial(
            _rebind, frame, target, old
        )
    if isinstance(target, ast.Attribute):
        owner = expressions.evaluate(frame, target.value)

        def store(value: object) -> None:
            attributes.assign(frame, owner, target.attr, value)
            aliases.after_field_store(frame, owner, target.attr, is_changed=is_changed)

        return partial(attributes.get, frame, owner, target.attr), store
    if not isinstance(target, ast.Subscript):
        held = expressions.evaluate(frame, target) if is_inner else _no_place()
        return lambda: held, _no_place
    read_container, store_container = _place(frame, target.value, is_inner=True, is_changed=True)
    container = expressions.result_of(frame, target.value, read_container())
    index = as_array(frame.scalars, expressions.evaluate(frame, target.slice))
    if is_users(class_of(container)) and (method := special(container, "__setitem__")):
        read = partial(overloads.get_item, frame, container, index)
        return read, lambda value: calls.call(frame, method, [container, index, value], {})
    item = partial(_item_place, frame, target, index, is_inner=is_inner, is_changed=is_changed)
    if isinstance(container, Pair):
        return _complex_place(frame, item, container, store_container)
    return item(container, store_container)


def _complex_place(
    frame: Frame, item: Callable[[object, _Store], _Place], whole: Pair, store_whole: _Store
) -> _Place:
    """The place of an item in both parts. Those of a value are replaced together."""
    replaced: list[object] = []
    places = [item(part, replaced.append) for part in whole.parts]

    def store(value: object) -> None:
        for (_, store_part), part in zip(places, pairs.parts_of(frame.scalars, value), strict=True):
            store_part(part)
        if replaced:
            store_whole(Pair(*replaced))

    return lambda: Pair(*(read() for read, _ in places)), store


def _item_place(
    frame: Frame,
    target: ast.Subscript,
    index: object,
    container: object,
    store_container: _Store,
    *,
    is_inner: bool,
    is_changed: bool,
) -> _Place:
    scalars = frame.scalars
    if isinstance(container, TableView) and indexing.takes_many(container, index):
        container = as_array(scalars, container)
    if isinstance(container, TableView):
        view = container.narrowed(scalars, indexing.with_constant_slices(index))
        if view.axes and scalars.has_arrays:
            return lambda: view, partial(_write_whole, frame, view)
        return lambda: view, partial(view.change, scalars, "write")
    if _is_shared(frame, container):
        if is_changed and not is_inner and views.is_mask(scalars, index) and not is_constant(index):
            return partial(_Masked, container, index), _no_place
        return partial(indexing.get_item, scalars, container, index), partial(
            _write, frame, container, index
        )

    def store(value: object) -> None:
        if isinstance(container, list):
            position = as_python(index, "the index of an item that is assigned")
            value = unrolled(value) if isinstance(position, slice) else value
            items = indexing.mutable_list(scalars, container)
            in_python(operator.setitem, items, position, owners.kept(scalars, value))
            if is_changed:
                aliases.after_change_in_list(frame, item)
        elif not scalars.has_arrays or not owners.is_large_value(container):
            store_container(indexing.with_item(scalars, container, index, as_array(scalars, value)))
        elif value is item and views.is_basic(index):  # a part, which has been changed in place
            store_container(container)
        else:
            store_container(_with_item(frame, target, container, index, value))

    is_large = scalars.has_arrays and owners.is_large_value(container)
    item = indexing.get_item(scalars, container, index) if is_changed or not is_large else _UNREAD
    return lambda: item, store


def _write_whole(frame: Frame, table: TableView, value: object) -> None:
    _write(frame, as_array(frame.scalars, table), ..., value)


def _with_item(
    frame: Frame, target: ast.Subscript, container: object, index: object, value: object
) -> object:
    """A large value with some items replaced. That is in place if the target's name owns it."""
    scalars, base = frame.scalars, base_of(target)
    owner = (frame, base.id) if isinstance(base, ast.Name) else None
    if not owners.is_owner(owner, container):
        is_whole = base is target.value
        container = owners.owned(scalars, owner if is_whole else None, container)
    assert isinstance(container, View)
    indexing.note_index(scalars, container, index)
    views.set_item(scalars, container.with_origins(None), index, as_array(scalars, value))
    return container


def _rebind(frame: Frame, target: ast.Name, old: object, value: object) -> None:
    """Changes what a name holds, as `+=` or an assignment to an item does to a value."""
    part = pairs.real_of(old)
    if is_array(part) and target.id not in frame.flow.variables:
        raise Refusal(
            f"{target.id!r} belongs to the code around this function; change a local copy, "
            "or pass it as a Mutable[Table[...]]"
        )
    if is_array(part) and frame.scalars.has_arrays:
        aliases.before_change(frame, target, part)
        value = with_origins(value, frozenset({VALUE, object()} if origins_of(part) else ()))
    frame.update(target.id, old, value)
