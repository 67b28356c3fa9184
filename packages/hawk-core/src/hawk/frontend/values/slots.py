"""Converts between a kernel's slots and the values that stand for those in its body."""

import math
from collections.abc import Mapping

from hawk.declarations import Declaration
from hawk.frontend.refusal import Refusal
from hawk.frontend.values import sweeps, tensors
from hawk.frontend.values.buffers import View, is_same
from hawk.frontend.values.identity import arrays_in, as_value, copy_as_value, is_value
from hawk.frontend.values.model import Num, Pair
from hawk.frontend.values.objects import constant, describe, is_scalar
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.table_arrays import as_array
from hawk.frontend.values.tables import TableView
from hawk.groups import whole_of
from hawk.ir import Row, Slot, Type, Value
from hawk.ir.memory import SMALL
from hawk.ir.verifier import MAX_WIDTH


def is_large(slot: Slot) -> bool:
    """Whether a plane or a param stays in memory."""
    return not slot.axes and math.prod(slot.shape) > SMALL


def storable(scalars: Scalars, slot: Slot, value: object) -> object:
    """`value` as the local that stands for a slot, if the slot can hold it."""

    def refusal(remedy: str) -> Refusal:
        declared = Declaration.of(slot)
        name = whole_of(slot.name)
        return Refusal(f"{name!r} is {declared} and cannot hold {describe(value)}; {remedy}")

    if isinstance(value, Pair):
        raise refusal("take its .real or abs, or declare it Complex")
    if slot.shape:
        given = as_array(scalars, value)
        if scalars.has_arrays and sweeps.is_large(given):
            given = sweeps.in_memory(scalars, given)
        if is_scalar(given) or not _has_shape(scalars, given, slot):
            count = " rows of ".join(map(str, slot.shape))
            maker = "mat" if len(slot.shape) > 1 else "vec"
            raise refusal(f"give it {count} numbers, as {maker}(...) does")
        if not isinstance(given, View):
            return tensors.elementwise(scalars.to_float, given)
        if (
            is_value(given)
            and given.is_large
            and given.has_known_shape
            and given.kind.type.is_float
        ):
            return given.with_origins(frozenset())
        view = given.relaid(0, slot.shape, given.strides, slot.shape)
        if not view.kind.type.is_float:
            floats = sweeps.elementwise(scalars, scalars.to_float, view)
            return as_value(scalars, sweeps.computed(scalars, floats))
        return (as_value if is_value(view) else copy_as_value)(scalars, view)
    if not is_scalar(value):
        raise refusal("give it one number")
    if remedy := scalars.cannot_hold(slot.type, value):
        raise refusal(remedy)
    if slot.type is Type.BOOL and constant(value) is not None:
        return bool(constant(value))
    if not isinstance(value, Num):
        scalars.lift(value, slot.type)  # refuses a constant that does not fit
    return scalars.to_float(value) if slot.type.is_float else value


def _has_shape(scalars: Scalars, value: object, slot: Slot) -> bool:
    """Whether an array may have a slot's shape. What only a run can tell is checked there."""
    shape = value.shape if isinstance(value, View) else tensors.items_of(value).shape
    if len(shape) != len(slot.shape):
        return False
    problem = f"{slot.name!r} is {Declaration.of(slot)}, and cannot hold an array of this length"
    for own, wanted in zip(shape, slot.shape, strict=True):
        if isinstance(own, Num):
            scalars.check(scalars.compare("eq", own, wanted), "value", problem)
        elif not is_same(own, wanted):
            return False
    return True


def require_returnable(result: object) -> None:
    """Refuses the arrays in a kernel's result for which no plane could be made."""
    for array in arrays_in(result):
        is_open = isinstance(array, View) and not array.has_known_shape
        if is_open or math.prod(tensors.shape_of(array)) > MAX_WIDTH:
            problem = "is known only at run time" if is_open else f"is over {MAX_WIDTH:,}"
            raise Refusal(
                f"a kernel cannot return an array whose size {problem}; assign it to a "
                "Mutable[Series[Scalar]], as in out[:] = a"
            )


def local_of(slot: Slot, rows: Mapping[Row, Value]) -> object:
    """The local that stands for a slot whose rows have these values."""
    if slot.axes:
        return TableView(slot)
    return tensors.shaped([Num(rows[row]) for row in slot.rows], slot.shape)


def rows_of(scalars: Scalars, slot: Slot, value: object) -> dict[Row, Value]:
    """The values of a slot's rows when it holds `value`."""
    items = tensors.items_of(value).flat
    return {row: scalars.lift(x, slot.type) for row, x in zip(slot.rows, items, strict=True)}
