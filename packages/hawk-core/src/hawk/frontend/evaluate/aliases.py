"""Refuses the writes whose meaning depends on whether two names share their items."""

import ast
from collections.abc import Sequence

from hawk.frontend.evaluate.frame import Frame
from hawk.frontend.refusal import Refusal
from hawk.frontend.values.buffers import GLOBAL, VALUE, origins_of
from hawk.frontend.values.cells import Cell
from hawk.frontend.values.identity import arrays_in, is_value
from hawk.frontend.values.model import Instance
from hawk.frontend.values.objects import is_array
from hawk.frontend.values.pairs import real_of

# The attributes and methods that give a view in NumPy.
_VIEWS = "T", "imag", "ravel", "real", "reshape", "squeeze", "swapaxes", "transpose"
# And its functions that do.
_VIEWING = *_VIEWS, "asarray", "atleast_1d", "atleast_2d", "expand_dims", "flip", "moveaxis"
_OF_FIELD = "change the field itself, as in obj.v += w, or assign this back to it"
_ITEM_VIEW = (
    "{!r} is one item, taken with ..., which NumPy shares with its array and a kernel copies; "
    "take it without the ..., as in a[0]"
)


def note_source(frame: Frame, targets: Sequence[ast.expr], value: ast.expr) -> None:
    """Notes that `targets = value` takes a name's array or vector, or a view of that."""
    for target in targets:
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            for own, part in zip(target.elts, value.elts, strict=False):
                note_source(frame, [own], part)
        elif isinstance(target, ast.Name) and is_array(real_of(frame.flow.get(target.id))):
            source = _viewed(frame, value)
            is_stored = target.id in frame.slots  # a Mutable is read when the kernel ends
            if source and source != target.id and not is_stored:
                frame.sources[target.id] = source
        elif isinstance(target, ast.Name) and _has_ellipsis(value) and target.id not in frame.slots:
            whole = frame.flow.variables.get(_viewed(frame, value) or "")
            if frame.scalars.has_arrays and not is_value(whole):
                frame.item_views[target.id] = origins_of(whole) - {GLOBAL}


def _has_ellipsis(node: ast.expr) -> bool:
    parts = ast.walk(node.slice) if isinstance(node, ast.Subscript) else ()
    return any(isinstance(part, ast.Constant) and part.value is ... for part in parts)


def _viewed(frame: Frame, node: ast.expr) -> str | None:
    match node:
        case ast.Name(name):
            return name
        case ast.Subscript(whole):
            return _viewed(frame, whole)
        case ast.IfExp(_, one, other):
            return _viewed(frame, one) or _viewed(frame, other)
        case ast.Call(ast.Attribute(ast.Name(owner), name), [whole, *_]) if (
            name in _VIEWING and owner not in frame.flow.variables
        ):
            return _viewed(frame, whole)
        case ast.Attribute(whole, name) | ast.Call(ast.Attribute(whole, name)) if name in _VIEWS:
            return _viewed(frame, whole)
        case ast.Attribute(whole) | ast.Call(ast.Attribute(whole)) if _is_object(frame, whole):
            return ast.unparse(node)
    return None


def _is_object(frame: Frame, node: ast.expr) -> bool:
    """Whether an expression starts from a name that holds an object."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    held = frame.flow.variables.get(getattr(node, "id", ""))
    return any(
        isinstance(x, Instance) for x in (held if isinstance(held, tuple | list) else [held])
    )


def after_field_store(frame: Frame, owner: object, name: str, *, is_changed: bool) -> None:
    """Has a change to a field be refused if it is never read, and was meant for a `Mutable`."""
    heap, kernel = frame.scalars.heap, frame.translation.frames[0]
    cell = real_of(owner.fields.get(name)) if isinstance(owner, Instance) else None
    for buffer in cell.view.buffers if isinstance(cell, Cell) else ():
        first = heap.copied.get(buffer) if is_changed else heap.copied.pop(buffer, None)
        for source, slot in kernel.slots.items() if is_changed and first is not None else ():
            if slot.role.is_written and real_of(kernel.flow.variables[source]) is first:
                heap.unread[buffer] = refusal = Refusal(
                    f"the field {name!r} is a copy of {source!r}, as a vector is a value, so this "
                    f"changes nothing that is read; assign it back, as {source} = obj.{name}"
                )
                refusal.trace = [one.place() for one in frame.translation.frames[::-1]]


def before_change(frame: Frame, target: ast.Name, old: object) -> None:
    """Checks a change to the vector that a name holds, which no other name sees."""
    name = target.id
    if name in frame.sources and not frame.closure.usage.is_read_after(target):
        source = frame.sources[name]
        remedy = (
            f"assign to the items of {source!r} itself, or make {source!r} an array with .copy() "
            "first"
        )
        raise Refusal(
            f"{name!r} is a copy of what it took from {source!r}, as a vector is a value, so this "
            f"changes nothing that is read; {remedy if source.isidentifier() else _OF_FIELD}"
        )
    if VALUE in origins_of(old):
        _outdate(frame, old, but=name)


def before_write(frame: Frame, array: object) -> None:
    """Outdates the names that would see a write to this array in NumPy, but hold a copy."""
    _outdate(frame, array, only_mixed=True)
    for one in frame.translation.frames:
        for name, origins in one.item_views.items():
            if origins & origins_of(array):
                one.outdate(name, _ITEM_VIEW.format(name))


def before_augment(frame: Frame, target: ast.expr) -> None:
    """Refuses `c += x` after `c = a[i, ...]`, which in NumPy changes the array."""
    if isinstance(target, ast.Name) and frame.item_views.get(target.id):
        raise Refusal(_ITEM_VIEW.format(target.id))


def after_change_in_list(frame: Frame, old: object) -> None:
    """Outdates the names that may share the items of a vector which a list held until now."""
    if VALUE in origins_of(old):
        _outdate(frame, old)


def after_loop(frame: Frame, loop: ast.AST) -> None:
    """Refuses a name that one iteration outdates, and that the next would read."""
    if not frame.outdated:
        return
    names = [node for node in ast.walk(loop) if isinstance(node, ast.Name)]
    bound = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    for node in names:
        if node.id in frame.outdated and node.id not in bound:
            frame.move(node.lineno)
            raise Refusal(frame.outdated[node.id])


def _outdate(frame: Frame, changed: object, but: str = "", only_mixed: bool = False) -> None:
    shared = origins_of(changed) - {VALUE, GLOBAL}
    for one in frame.translation.frames:
        for name, tree in one.flow.variables.items():
            arrays = (a for a in arrays_in(tree) if is_value(a) or not only_mixed)
            if (one, name) != (frame, but) and any(shared & origins_of(a) for a in arrays):
                one.outdate(
                    name,
                    f"{name!r} may or may not have changed at line {frame.line}: paths give a name "
                    "there an array, which is shared, and a vector or an array of another type; "
                    "use .copy() on both paths, or on neither",
                )
                if only_mixed and one is not frame and _reads(one.statement, name):
                    raise Refusal(one.outdated[name])  # the caller may be holding its items


def _reads(statement: ast.AST, name: str) -> bool:
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return any(node.id == name and isinstance(node.ctx, ast.Load) for node in names)


def after_update(frame: Frame, name: str) -> None:
    """Outdates `old` after `old = a; a += x`, which copied for a value, and shares for an array."""
    array = frame.flow.get(name)
    for other, source in frame.sources.items():
        if source == name and frame.flow.get(other) is array:
            frame.outdate(
                other,
                f"{other!r} is the same array as {name!r}, and has changed with it at line "
                f"{frame.line}; write {other} = {name}.copy() to keep the old items",
            )
