"""Constant folding, and the algebraic identities that keep every bit of a result."""

import math
import operator
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hawk.ir.memory import Attribute, Constants
from hawk.ir.nodes import Op
from hawk.ir.operations import OPERATIONS, Category
from hawk.ir.types import Type
from hawk.ir.values import FALSE, TRUE, Const, Value, is_undefined


class Replacement(NamedTuple):
    """A cheaper operation with the same result."""

    name: str
    operands: tuple[Value, ...]


def simplified(
    name: str,
    operands: tuple[Value, ...],
    type: Type,
    attribute: Attribute,
    origins: Mapping[Value, Op],
) -> Value | Replacement | None:
    """Gives something simpler than the operation, if any. `origins` has what defines a value."""
    if name == "select":
        return _select(*operands)
    if isinstance(attribute, Constants) and isinstance(operands[0], Const):
        values = attribute.exact(type)
        return Const(type, values[min(max(int(operands[0].value), 0), len(values) - 1)].item())
    if OPERATIONS[name].category is not Category.PRIMITIVE:
        return None
    constants = [operand for operand in operands if isinstance(operand, Const)]
    if len(constants) == len(operands):
        return _fold(name, constants, type)
    if len(operands) == 1:
        return _unary(name, operands[0], type, origins.get(operands[0]))
    if len(operands) == 2:
        left, right = operands
        if isinstance(left, Const) and name in ("add", "mul", "and", "or", "xor"):
            return Replacement(name, (right, left))
        if isinstance(right, Const):
            return _with_constant(name, left, right)
        if left is right and name in ("and", "or"):
            return left
        if name == "or" and _is_sign_test_of_a_sum(left, right, origins):
            return TRUE
        if left is right and name == "eq" and not left.type.is_float:
            return TRUE
    return None


def _is_sign_test_of_a_sum(left: Value, right: Value, origins: Mapping[Value, Op]) -> bool:
    """Tells whether `left or right` asks that `x + 0.0` be no -0.0, which it never is.

    That is how a derivative tells that an item of scratch is present.
    """
    match origins.get(left), origins.get(right):
        case Op("ne", (total, Const(value=0))), Op("eq", (sign, Const(value=1))):
            zero, one = Const(total.type, 0), Const(total.type, 1)
            made, signed = origins.get(total), origins.get(sign)
            is_sum = made is not None and made.name == "add" and made.operands[1] == zero
            return is_sum and signed is not None and signed[:2] == ("copysign", (one, total))
    return False


def _fold(name: str, operands: list[Const], type: Type) -> Const | None:
    """Computes an operation on constants, unless its rounding awaits the precision."""
    if type is Type.FLOAT or any(operand.type is Type.FLOAT for operand in operands):
        return None
    if type.is_integer and name in ("add", "sub", "mul"):  # as in indices; NumPy takes far longer
        return Const(type, getattr(operator, name)(*(operand.value for operand in operands)))
    arrays = [np.array([operand.value], operand.type.dtype) for operand in operands]
    with np.errstate(all="ignore"):
        return Const(type, OPERATIONS[name].evaluate(arrays, type).item())


def _select(condition: Value, a: Value, b: Value) -> Value | Replacement | None:
    if isinstance(condition, Const):
        return a if condition.value else b
    if a == b or is_undefined(b):
        return a
    if is_undefined(a):
        return b
    if a == TRUE:
        return Replacement("or", (condition, b))
    if b == FALSE:
        return Replacement("and", (condition, a))
    if a == FALSE and b == TRUE:
        return Replacement("not", (condition,))
    return None


def _unary(name: str, operand: Value, type: Type, origin: Op | None) -> Value | Replacement | None:
    if name in ("convert", "bitcast") and operand.type is type:
        return operand
    if origin is None or origin.name != name:
        return None
    if name in ("neg", "not"):
        return origin.operands[0]
    if name == "bitcast":
        return Replacement(name, origin.operands)
    return None


def _with_constant(name: str, left: Value, right: Const) -> Value | Replacement | None:
    """Applies the identities of a constant operand. `x + 0.0` has none, since `x` may be -0.0."""
    type, value = right.type, right.value
    if value == 1 and name in ("mul", "div", "quotient"):
        return left
    if type.is_float:
        if name == "add" and right == Const(type, -0.0):
            return left
        # Within these bounds the reciprocal of a power of two is exact in either precision.
        if name == "div" and abs(math.frexp(value)[0]) == 0.5 and 1e-30 < abs(value) < 1e30:
            return Replacement("mul", (left, Const(type, 1 / value)))
        return None
    if value == 0 and name in ("add", "sub", "or", "xor", "shl", "shr"):
        return left
    if value == 0 and name in ("mul", "and"):
        return Const(type, 0)
    if value == type.wrap(-1) and name in ("and", "or"):
        return left if name == "and" else right
    return None
