"""Python's operators on any values, and the rule by which a product and a sum become an fma."""

import ast
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.values import products, sweeps, tensors
from hawk.frontend.values.budget import MAX_GATHERED, require_unrollable
from hawk.frontend.values.buffers import View, origins_of
from hawk.frontend.values.identity import made_from
from hawk.frontend.values.instances import special
from hawk.frontend.values.iteration import elements, unrolled
from hawk.frontend.values.model import (
    BOOL,
    FormatString,
    Instance,
    LocalList,
    Pair,
    Scalar,
    Symbolic,
)
from hawk.frontend.values.objects import constant, describe, from_python, is_array, is_scalar
from hawk.frontend.values.scalars import PYTHON, Scalars
from hawk.frontend.values.table_arrays import as_array
from hawk.frontend.values.trees import as_python, in_method
from hawk.ir import FALSE, TRUE, Type, Value

_BINARY: dict[type[ast.operator], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "div",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "power",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.LShift: "shl",
    ast.RShift: "shr",
}
_COMPARISONS: dict[type[ast.cmpop], str] = {
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "lt",
    ast.GtE: "le",
}


class Product(NamedTuple):
    """A product of floats, kept apart in case the expression around it adds something to it."""

    left: object
    right: object


def materialize(scalars: Scalars, term: object) -> Any:
    """The value of what `combine` gave: a `Product` is multiplied out, and a loop is written."""
    if isinstance(term, Product | sweeps.Pending):
        return sweeps.computed(scalars, multiplied(scalars, term))
    return term


def settled(scalars: Scalars, term: object) -> object:
    """A term that no later write to an array can change. A product stays one."""
    if isinstance(term, Product):
        return Product(*(sweeps.computed(scalars, factor) for factor in term))
    return sweeps.computed(scalars, term)


def is_stale(term: object) -> bool:
    """Whether a term has yet to read an array that has been written meanwhile."""
    parts = term if isinstance(term, Product) else [term]
    return any(isinstance(part, sweeps.Pending) and part.is_stale for part in parts)


def multiplied(scalars: Scalars, term: object) -> Any:
    """A term that is no `Product`. Its loop may still be pending."""
    if isinstance(term, Product):
        return _each(scalars, partial(scalars.binary, "mul"), *term)
    return term


def _each(scalars: Scalars, function: Callable[..., object], *operands: object) -> Any:
    """`function` of each set of items. It is an array unless an operand is a value."""
    if all(map(is_scalar, operands)):
        return function(*operands)
    return made_from(scalars, sweeps.elementwise(scalars, function, *operands), operands)


def _is_array(term: object) -> bool:
    return is_array(term) or isinstance(term, sweeps.Pending)


def _factor(scalars: Scalars, x: object) -> object:
    """An operand of a `Product`, as it is now: a later call may change an array."""
    if isinstance(x, View):
        return (
            sweeps.Pending(x.shape, x.bounds, lambda at: x.load(*at), [x], origins_of(x))
            if x.is_large
            else x.snapshot()
        )
    return x


def combine(scalars: Scalars, op: ast.operator, a: object, b: object) -> object:
    """`a op b`, where either operand and the result may be a `Product`."""
    a, b = as_array(scalars, a), as_array(scalars, b)
    if isinstance(op, ast.Add | ast.Sub) and isinstance(a, Product) != isinstance(b, Product):
        return _fused(scalars, a, b, subtract=isinstance(op, ast.Sub))
    a, b = multiplied(scalars, a), multiplied(scalars, b)
    if isinstance(op, ast.MatMult):
        return made_from(scalars, products.matmul(scalars, a, b), (a, b))
    name = _BINARY[type(op)]
    if not ((is_scalar(a) and is_scalar(b)) or _is_array(a) or _is_array(b)):
        return _on_objects(scalars, name, a, b)
    adds_arrays = name == "add" and (_is_array(a) or _is_array(b))
    if adds_arrays and _item_type(scalars, a) is _item_type(scalars, b) is Type.BOOL:
        raise Refusal("+ on arrays of bools means 'or' in NumPy; write |, or multiply each by 1")
    # A square counts as a product, so that `a*a - a**2` is zero too.
    factors = (a, b) if name == "mul" else (a, a) if name == "power" and constant(b) == 2 else None
    if factors and scalars.contract and any(_item_type(scalars, x).is_float for x in factors):
        return Product(*(_factor(scalars, x) for x in factors))
    return _each(scalars, partial(scalars.binary, name), a, b)


def _item_type(scalars: Scalars, value: object) -> Type:
    return sweeps.kind_of(scalars, value).type


def _fused(scalars: Scalars, a: object, b: object, *, subtract: bool) -> object:
    """A sum or a difference, one of whose operands is a `Product`."""
    if subtract:
        b = unary(scalars, ast.USub(), _as_real(scalars, b))
    product, addend = (a, b) if isinstance(a, Product) else (b, a)
    assert isinstance(product, Product)
    if not _is_array(addend) and not any(map(_is_array, product)):
        scalars.kind(addend)  # a sequence beside a number is no vector
    return _each(scalars, partial(tensors.multiply_add, scalars), *product, addend)


def _as_real(scalars: Scalars, term: object) -> object:
    """`term` as floats, fit to be negated. An integer has no -0, and may wrap."""
    return term if isinstance(term, Product) else _each(scalars, scalars.to_float, term)


def _on_objects(scalars: Scalars, name: str, a: object, b: object) -> object:
    """Joining and repeating sequences, and whatever Python does with other constants."""
    is_mirrored = name == "mul" and isinstance(b, tuple | list)
    if is_mirrored:
        a, b = b, a
    if isinstance(a, tuple | list):
        if name == "mul" and is_scalar(b) and scalars.kind(b).type.is_integer:
            b = as_python(b, "the number of repeats")
            require_unrollable(len(a) * b, "this sequence")
        elif name != "add" or not isinstance(b, tuple | list):
            raise Refusal(f"{describe(a)} has no arithmetic; make it a vector with vec(...)")
        elif len(a) + len(b) > MAX_GATHERED:
            require_unrollable(len(a) + len(b), "this sequence")
        result = in_method(PYTHON[name], *((b, a) if is_mirrored else (a, b)))
        return LocalList(result, scalars.builder.block) if isinstance(result, list) else result
    if isinstance(a, Symbolic) or isinstance(b, Symbolic):
        scalars.numeric(a, b)
    return from_python(in_python(PYTHON[name], a, as_python(b, "this operand")))


def unary(scalars: Scalars, op: ast.unaryop, term: object) -> object:
    """`-x`, `+x` or `~x`. A negated product is still a product."""
    if isinstance(term, Product) and isinstance(op, ast.USub):
        return Product(unary(scalars, op, _as_real(scalars, term.left)), term.right)
    if isinstance(term, Product) and isinstance(op, ast.UAdd):
        return term
    value = multiplied(scalars, as_array(scalars, term))
    if not _is_array(value):
        scalars.kind(value)
    if isinstance(op, ast.USub):
        return _each(scalars, scalars.negative, value)
    if isinstance(op, ast.UAdd):
        return _each(scalars, lambda x: scalars.binary("mul", x, 1), value)
    if is_scalar(value) and scalars.kind(value) == BOOL:
        raise Refusal("~ on a bool means one thing in Python and another in NumPy; write 'not x'")
    return _each(scalars, partial(invert, scalars), value)


def invert(scalars: Scalars, x: object) -> Scalar:
    """`~x`, which for a bool is `not x`."""
    kind = scalars.kind(x)
    if kind.type.is_float or isinstance(x, int):
        return scalars.binary("xor", x, True if kind == BOOL else -1)
    return scalars.apply("not", kind, x)


def compare(scalars: Scalars, op: ast.cmpop, a: Any, b: Any) -> object:
    """`a op b`, for any comparison, `is` and `in` included."""
    if isinstance(op, ast.IsNot | ast.NotIn):
        opposite = ast.Is() if isinstance(op, ast.IsNot) else ast.In()
        return invert(scalars, compare(scalars, opposite, a, b))
    if isinstance(op, ast.Is):
        if isinstance(a, Instance) and isinstance(b, Instance):
            if a is not b and not (a.is_original and b.is_original):
                raise Refusal("'is' cannot tell these objects apart; compare their indices")
        elif any(isinstance(x, Symbolic) for x in (a, b)) and not any(
            x is None or x is NotImplemented for x in (a, b)
        ):
            raise Refusal("'is' cannot compare run-time values; use ==")
        return a is b
    if isinstance(op, ast.In):
        return _contains(scalars, b, a)
    if isinstance(op, ast.Gt | ast.GtE):
        a, b = b, a
    name, a, b = _COMPARISONS[type(op)], as_array(scalars, a), as_array(scalars, b)
    if is_array(a) or is_array(b) or (is_scalar(a) and is_scalar(b)):
        return materialize(scalars, _each(scalars, partial(scalars.compare, name), a, b))
    if name in ("eq", "ne") and type(a) is type(b) is tuple and len(a) == len(b) > 0:
        tests = [*map(partial(compare, scalars, op), elements(a), elements(b))]
        return reduce(partial(scalars.binary, "and" if name == "eq" else "or"), tests)
    purpose = f"each side of a comparison of {describe(a)} with {describe(b)}"
    return from_python(in_python(PYTHON[name], as_python(a, purpose), as_python(b, purpose)))


def _contains(scalars: Scalars, container: object, item: object) -> object:
    if not is_scalar(item) or (constant(item) is not None and isinstance(container, dict | range)):
        purpose = "each side of this 'in'"
        return in_python(operator.contains, as_python(container, purpose), as_python(item, purpose))
    if isinstance(container, set | frozenset | dict):
        container = in_python(sorted, container)
    options = tensors.items_of(container).flat if is_array(container) else unrolled(container)
    tests = [scalars.compare("eq", item, option) for option in options]
    return reduce(partial(scalars.binary, "or"), tests) if tests else False


def truth(scalars: Scalars, value: object) -> Value:
    """What `if value:` tests."""
    if is_scalar(number := tensors.unwrap_single(value)):
        return scalars.truth(number)
    if isinstance(value, Pair):
        return scalars.builder.op("or", *(truth(scalars, part) for part in value.parts))
    if isinstance(value, Instance):
        if special(value, "__bool__") or special(value, "__len__"):
            raise Refusal(f"{describe(value)} has a truth of its own; test bool(...) of it here")
        return TRUE
    if is_array(value) or isinstance(value, FormatString):
        raise Refusal(f"{describe(value)} is neither true nor false; use any(...) or all(...)")
    return TRUE if in_method(bool, value) else FALSE
