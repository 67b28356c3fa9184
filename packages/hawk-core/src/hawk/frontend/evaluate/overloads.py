"""Hands an operator to the special method of a user's class, or to the complex numbers' own."""

import ast
import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import Any

from hawk.frontend.evaluate import attributes, calls
from hawk.frontend.evaluate.branches import short_circuit
from hawk.frontend.evaluate.frame import Frame
from hawk.frontend.refusal import Refusal
from hawk.frontend.values import indexing, operators
from hawk.frontend.values.identity import identified
from hawk.frontend.values.instances import class_of, is_generated, is_users, member, special
from hawk.frontend.values.model import Instance, Num, NumberKind, Pair, Symbolic, Tensor
from hawk.frontend.values.objects import constant, describe, is_array, is_scalar
from hawk.frontend.values.pairs import has_pair
from hawk.frontend.values.trees import is_constant, leaves
from hawk.ir import Type, Value

#: Each operator's sign, and the stem of its special methods.
_NAMES: dict[type, tuple[str, str]] = {
    ast.Add: ("+", "add"),
    ast.Sub: ("-", "sub"),
    ast.Mult: ("*", "mul"),
    ast.MatMult: ("@", "matmul"),
    ast.Div: ("/", "truediv"),
    ast.FloorDiv: ("//", "floordiv"),
    ast.Mod: ("%", "mod"),
    ast.Pow: ("**", "pow"),
    ast.BitAnd: ("&", "and"),
    ast.BitOr: ("|", "or"),
    ast.BitXor: ("^", "xor"),
    ast.LShift: ("<<", "lshift"),
    ast.RShift: (">>", "rshift"),
    ast.USub: ("-", "neg"),
    ast.UAdd: ("+", "pos"),
    ast.Invert: ("~", "invert"),
    ast.Eq: ("==", "eq"),
    ast.NotEq: ("!=", "ne"),
    ast.Lt: ("<", "lt"),
    ast.LtE: ("<=", "le"),
    ast.Gt: (">", "gt"),
    ast.GtE: (">=", "ge"),
}
_MIRRORS = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_PLAIN = {Num, Tensor, float, int, bool, operators.Product}


def _are_objects(*operands: object) -> bool:
    """Whether some operand is of a user's class, and Python cannot do the work on constants."""
    if _PLAIN.issuperset(map(type, operands)):
        return False
    return any(is_users(class_of(x)) for x in operands) and (
        not is_constant(operands)
        or any(isinstance(x, Symbolic | operators.Product) for x in (*operands, *leaves(operands)))
    )


def _whole(frame: Frame, site: ast.AST, term: object) -> object:
    """Gives the value of a term, which a method may keep."""
    value = operators.materialize(frame.scalars, term)
    return identified(frame.scalars, value, (*frame.translation.calls, site))


def _first_answer(frame: Frame, tries: Sequence[tuple[str, Sequence[object]]]) -> object:
    """Calls special methods on their operands, until one does not give `NotImplemented`."""
    for name, operands in tries:
        if method := special(operands[0], f"__{name}__"):
            result = calls.call(frame, method, operands, {})
            if result is not NotImplemented:
                return result
    return NotImplemented


def _by_methods(frame: Frame, own: str, mirrored: str, a: object, b: object) -> object:
    if is_array(a) and special(b, f"__{mirrored}__") and not _outranks_arrays(class_of(b)):
        raise Refusal(
            f"NumPy would apply this to each item and {describe(b)}; put the object first, or "
            "give its class __array_ufunc__ = None"
        )
    tries = [(own, (a, b)), (mirrored, (b, a))]
    if class_of(a) is class_of(b):
        return _first_answer(frame, tries if own in _MIRRORS else tries[:1])
    is_overridden = special(b, f"__{mirrored}__") is not special(a, f"__{mirrored}__")
    goes_first = issubclass(class_of(b), class_of(a)) and (is_overridden or own in _MIRRORS)
    return _first_answer(frame, tries[::-1] if goes_first else tries)


def _outranks_arrays(cls: type) -> bool:
    return member(cls, "__array_ufunc__") is None or getattr(cls, "__array_priority__", 0) > 0


def _lacking(op: ast.AST, *operands: object) -> Refusal:
    sign, stem = _NAMES[type(op)]
    cls = next(class_of(x) for x in operands if is_users(class_of(x)))
    is_right = class_of(operands[0]) is not cls and stem not in _MIRRORS
    remedy = f"define __{'r' * is_right}{stem}__ in {cls.__name__}, or use its fields"
    return Refusal(f"there is no {sign} for {' and '.join(map(describe, operands))}; {remedy}")


def binary(frame: Frame, op: ast.operator, a: object, b: object) -> object:
    """Gives `a op b`. As in `operators.combine`, an operand and the result may be a `Product`."""
    if _are_objects(a, b):
        stem = _NAMES[type(op)][1]
        if special(a, f"__{stem}__") or special(b, f"__r{stem}__"):
            a, b = _whole(frame, op, a), _whole(frame, op, b)
            if (result := _by_methods(frame, stem, f"r{stem}", a, b)) is not NotImplemented:
                return result
        is_joined = stem in ("add", "mul") and not any(special(x, "__add__") for x in (a, b))
        is_named = any(hasattr(x, "_fields") for x in (a, b)) and not (
            is_joined or is_array(a) or is_array(b)
        )
        if is_named or isinstance(a, Instance) or isinstance(b, Instance):
            raise _lacking(op, a, b)
    if isinstance(a, Pair) or isinstance(b, Pair):
        operands = [operators.materialize(frame.scalars, x) for x in (a, b)]
        return frame.library.complex_operator(frame, op, operands)
    return operators.combine(frame.scalars, op, *_widened(frame, op, a, b))


def _widened(frame: Frame, op: ast.AST, *operands: object) -> Sequence[object]:
    """Gives an operator's operands, which in a function of Numba's are integers of 64 bits."""
    scalars = frame.scalars
    if not (scalars.widens_integers and scalars.checked and all(map(is_scalar, operands))):
        return operands
    types = [scalars.kind(x).type for x in operands]
    is_power = isinstance(op, ast.Pow) and isinstance(operands[0], Num) and types[1].is_integer
    if is_power and types[0].is_integer and (constant(operands[1]) or 0) < 0:
        raise Refusal(
            "Numba rounds an integer's negative power to an integer; make the base a float"
        )
    if any(type.is_float for type in types) or {*types} <= {Type.I64, Type.BOOL}:
        return operands
    deciding = types[:1] if isinstance(op, ast.LShift | ast.RShift | ast.Pow) else types
    is_unsigned = {*deciding} <= {Type.U32, Type.U64}
    return [scalars.cast(x, NumberKind(Type.U64 if is_unsigned else Type.I64)) for x in operands]


def in_place(frame: Frame, op: ast.operator, a: Any, b: object) -> object:
    """Gives what `a op= b` assigns, where `a` is of a user's class."""
    b = _whole(frame, op, b)
    result = _first_answer(frame, [(f"i{_NAMES[type(op)][1]}", (a, b))])
    return binary(frame, op, a, b) if result is NotImplemented else result


def unary(frame: Frame, op: ast.unaryop, x: object) -> object:
    """Gives `-x`, `+x` or `~x`."""
    if isinstance(x, Pair):
        return frame.library.complex_operator(frame, op, [x])
    if type(x) in _PLAIN or not is_users(class_of(x)) or isinstance(x, int | float):
        return operators.unary(frame.scalars, op, x)
    if (result := _first_answer(frame, [(_NAMES[type(op)][1], [x])])) is NotImplemented:
        raise _lacking(op, x)
    return result


def compare(frame: Frame, op: ast.cmpop, a: Any, b: Any) -> object:
    """Gives `a op b`, for any comparison."""
    scalars = frame.scalars
    if isinstance(op, ast.In | ast.NotIn) and special(b, "__contains__") and _are_objects(a, b):
        holds = truth(frame, _first_answer(frame, [("contains", (b, a))]))
        return scalars.flag(holds if isinstance(op, ast.In) else frame.builder.op("not", holds))
    if type(op) not in _NAMES:
        return operators.compare(scalars, op, a, b)
    if _are_objects(a, b):
        stem = _NAMES[type(op)][1]
        result = _by_methods(frame, stem, _MIRRORS[stem], a, b)
        if result is not NotImplemented:
            return result
        if stem == "ne" and any(special(x, "__eq__") for x in (a, b)):
            is_equal = truth(frame, compare(frame, ast.Eq(), a, b))
            return scalars.flag(frame.builder.op("not", is_equal))
        if rows := _compared_fields(frame, stem, a, b):
            return _in_order(frame, op, [*zip(*rows, strict=True)])
        if stem in ("eq", "ne") and (a is None or b is None):
            return stem == "ne"
        if isinstance(a, Instance) or isinstance(b, Instance):
            raise _lacking(op, a, b)
    if (isinstance(a, Pair) or isinstance(b, Pair)) and a is not None and b is not None:
        return frame.library.complex_operator(frame, op, [a, b])
    if type(a) is type(b) is tuple and len(a) == len(b) and has_pair([a, b]):
        return _in_order(frame, op, [*zip(a, b, strict=True)])
    return operators.compare(scalars, op, a, b)


def _compared_fields(frame: Frame, stem: str, a: Any, b: Any) -> list[list[object]] | None:
    """Gives the items by which two dataclasses or named tuples compare, if they do."""
    if isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b) > 0:
        return [[*a], [*b]]
    cls = class_of(a)
    if cls is class_of(b) and is_generated(
        member(cls, "__eq__" if stem == "ne" else f"__{stem}__")
    ):
        names = [field.name for field in dataclasses.fields(cls) if field.compare]
        return [[attributes.get(frame, x, name) for name in names] or [0] for x in (a, b)]
    return None


def _in_order(frame: Frame, op: ast.cmpop, items: Sequence[tuple[object, object]]) -> object:
    """Compares two rows as Python does tuples: by the first pair of items that differ."""

    def test(op: ast.cmpop, pair: tuple[object, object]) -> object:
        return frame.scalars.flag(truth(frame, compare(frame, op, *pair)))

    if isinstance(op, ast.Eq | ast.NotEq):
        link = ast.And() if isinstance(op, ast.Eq) else ast.Or()
        return short_circuit(frame, link, [partial(test, op, pair) for pair in items])
    result = test(op, items[-1])
    for pair in items[-2::-1]:
        result = frame.scalars.select(test(ast.Eq(), pair), result, test(op, pair))
    return result


def truth(frame: Frame, value: object) -> Value:
    """Gives what `if value:` tests."""
    if (special(value, "__bool__") or special(value, "__len__")) and _are_objects(value):
        result = _first_answer(frame, [("bool", [value]), ("len", [value])])
        value = value if result is NotImplemented else result
    return operators.truth(frame.scalars, value)


def get_item(frame: Frame, container: object, index: object) -> object:
    """Gives `container[index]`."""
    if (method := special(container, "__getitem__")) and _are_objects(container, index):
        return calls.call(frame, method, [container, index], {})
    return indexing.get_item(frame.scalars, container, index)
