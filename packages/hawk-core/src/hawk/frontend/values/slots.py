"""Converts between the rows of a kernel's slots and the values that stand for those in its body."""

from collections.abc import Mapping

from hawk.declarations import Declaration
from hawk.frontend.refusal import Refusal
from hawk.frontend.values import tensors
from hawk.frontend.values.model import Num
from hawk.frontend.values.objects import constant, describe, is_scalar
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.tables import TableView
from hawk.ir import Row, Slot, Type, Value


def storable(scalars: Scalars, slot: Slot, value: object) -> object:
    """`value` as the local that stands for a slot, if the slot can hold it."""

    def refusal(remedy: str) -> Refusal:
        declared = Declaration.of(slot)
        return Refusal(f"{slot.name!r} is {declared} and cannot hold {describe(value)}; {remedy}")

    if slot.shape:
        if is_scalar(value) or tensors.items_of(value).shape != slot.shape:
            count = " rows of ".join(map(str, slot.shape))
            maker = "mat" if len(slot.shape) > 1 else "vec"
            raise refusal(f"give it {count} numbers, as {maker}(...) does")
        return tensors.elementwise(scalars.to_float, value)
    if not is_scalar(value):
        raise refusal("give it one number")
    if remedy := scalars.cannot_hold(slot.type, value):
        raise refusal(remedy)
    if slot.type is Type.BOOL and constant(value) is not None:
        return bool(constant(value))
    if not isinstance(value, Num):
        scalars.lift(value, slot.type)  # refuses a constant that does not fit
    return scalars.to_float(value) if slot.type.is_float else value


def local_of(slot: Slot, rows: Mapping[Row, Value]) -> object:
    """The local that stands for a slot whose rows have these values."""
    if slot.axes:
        return TableView(slot)
    return tensors.shaped([Num(rows[row]) for row in slot.rows], slot.shape)


def rows_of(scalars: Scalars, slot: Slot, value: object) -> dict[Row, Value]:
    """The values of a slot's rows when it holds `value`."""
    items = tensors.items_of(value).flat
    return {row: scalars.lift(x, slot.type) for row, x in zip(slot.rows, items, strict=True)}
