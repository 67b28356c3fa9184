"""Writes the watch of a look-up, with which a solver finds the pulses that a step would skip."""

from collections.abc import Sequence
from functools import partial
from typing import Any, TypeGuard

import numpy as np

from hawk.frontend.evaluate import calls
from hawk.frontend.evaluate.frame import Frame, overriding
from hawk.frontend.values.model import Num
from hawk.frontend.values.objects import constant
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.tables import TableView
from hawk.ir import Value
from hawk.ir.seams import SMOOTH
from hawk.library.builtins import each
from hawk.math import lookup
from hawk.passes import watches


def watched(frame: Frame, args: Sequence[object]) -> object:
    """Stands for `lookup.watched` in the functions of a solver."""
    scalars, builder = frame.scalars, frame.builder
    value, x, points, values, *functions = args
    if scalars.is_differentiated:
        return value
    if not isinstance(x, Num) or constant(x) is not None or not scalars.is_float(x):
        return value
    is_even: object = False
    if isinstance(points, np.ndarray) and isinstance(values, np.ndarray):
        is_even = watches.is_even(points, values)
    elif _is_whole_table(points) and _is_whole_table(values):
        is_even = Num(watches.evenness_of(builder, points.slot.name, values.slot.name))
    function: Any = lookup.roughness
    bounds = watches.bounds_at(builder, x.value)
    operands = value, *(Num(bound, x.kind) for bound in bounds), is_even, points, *functions
    with overriding(builder, seam=SMOOTH):
        found = calls.inline(frame, function, operands, {}, is_library=True)
    assert isinstance(found, tuple)
    return each(scalars, partial(_tied, scalars, bounds[0]), value, *found)


def _is_whole_table(value: object) -> TypeGuard[TableView]:
    return (
        isinstance(value, TableView)
        and value.slot.role.is_shared
        and not value.indices
        and value.slot.axes == 1
    )


def _tied(scalars: Scalars, low: Value, *numbers: object) -> object:
    kind = scalars.real(numbers[0])
    value, peak, mean = (scalars.lift(number, kind.type) for number in numbers)
    return Num(watches.watched(scalars.builder, value, peak, mean, low), kind)
