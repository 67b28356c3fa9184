"""Arithmetic on the sizes of arrays, which are constants or formulas of what all samples share."""

import operator
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from hawk.ir.memory import GREATEST, Axis, Extent, Row, Scratch
from hawk.ir.nodes import Program, ops_in
from hawk.ir.operations import OPERATIONS
from hawk.ir.types import Array, Number, Type
from hawk.ir.values import Const

Size = int | Extent

#: The room for an extent is this, or less than twice its value.
LEAST_ROOM = 16


def _formula(size: Size) -> Extent | Const:
    return Const(Type.I64, size) if isinstance(size, int) else size


def applied(name: str, a: Size, b: Size) -> Size:
    """Gives the result of an operation on two integers, which is a constant if they are."""
    extent = Extent(name, Type.I64, (_formula(a), _formula(b)))
    if isinstance(a, int) and isinstance(b, int):
        return _EXACT[name](a, b) if name in _EXACT else value_of(extent, {}, Type.F64)
    if name == "add" and isinstance(a, int):
        return applied(name, b, a)
    if name == "add" and isinstance(b, int):  # so that a loop which drops and adds items settles
        return _greatest({base: offset + b for base, offset in _options(a)})
    return (b if a == 1 else a) if name == "mul" and 1 in (a, b) else extent


def product(sizes: Iterable[Size]) -> Size:
    total: Size = 1
    for size in sizes:
        total = applied("mul", total, size)
    return total


def larger(a: Size, b: Size) -> Size:
    """Gives the greater of two sizes. Taking the same one again, or less, changes nothing."""
    offsets: dict[Size, int] = {}
    for base, offset in (*_options(a), *_options(b)):
        offsets[base] = max(offset, offsets.get(base, offset))
    return _greatest(offsets)


def _options(size: Size | Const) -> list[tuple[Size, int]]:
    """Gives the sizes of which one is the greatest, each as a formula or 0, and what is added."""
    match size:
        case int(number) | Const(value=int(number)):
            return [(0, number)]
        case Extent("add", _, (Extent() as base, Const(value=int(number)))):
            return [(base, number)]
        case Extent(name, _, operands) if name == GREATEST:
            return [option for operand in operands for option in _options(operand)]
    assert isinstance(size, Extent)
    return [(size, 0)]


def _greatest(offsets: Mapping[Size, int]) -> Size:
    sizes = [
        base + n
        if isinstance(base, int)
        else Extent("add", Type.I64, (base, _formula(n)))
        if n
        else base
        for base, n in offsets.items()
    ]
    return sizes[0] if len(sizes) == 1 else Extent(GREATEST, Type.I64, (*map(_formula, sizes),))


def size_of(formula: Extent | Const) -> Size:
    """Gives a formula as a size, which is a constant if it needs no argument."""
    if isinstance(formula, Const):
        return int(formula.value)
    is_open = any(node.place or node.type.is_float for node in formula.nodes())
    return formula if is_open else value_of(formula, {}, Type.F64)


def substituted(extent: Extent, leaf: Callable[[Extent], Extent | Const]) -> Extent | Const:
    """Gives a formula with another in the place of each param and length."""
    if extent.place:
        return leaf(extent)
    parts = (x if isinstance(x, Const) else substituted(x, leaf) for x in extent.operands)
    return extent._replace(operands=(*parts,))


def extents_of(program: Program) -> list[Extent]:
    """Gives the formulas that the sizes of a program's arrays follow."""
    places = (op.attribute for op in ops_in(*program.body.statements))
    extents = (place.per if isinstance(place, Scratch) else place for place in places)
    return [*dict.fromkeys(extent for extent in extents if isinstance(extent, Extent))]


def value_of(extent: Extent, arrays: Mapping[str, Array], precision: Type) -> int:
    """Computes a size for some arguments. Its sums and products do not wrap."""

    def value(node: Extent | Const) -> Number:
        type = precision if node.type is Type.FLOAT else node.type
        match node:
            case Const():
                return type.wrap(node.value)
            case Extent(place=Row(slot, component)):
                return type.wrap(arrays[slot].flat[component])
            case Extent(place=Axis(slot, number)):
                return int(arrays[slot].shape[number])
            case Extent(name, Type.I64, operands) if name in _EXACT:
                return _EXACT[name](*map(value, operands))
            case Extent("select", _, (condition, a, b)):
                return value(a if value(condition) else b)
            case Extent("power", _, (_, exponent)) if type.is_integer and value(exponent) < 0:
                return 0  # a run faults before it makes the array
        columns = [column(operand) for operand in node.operands]
        return type.wrap(OPERATIONS[node.name].evaluate(columns, type)[0])

    def column(node: Extent | Const) -> Array:
        type, number = precision if node.type is Type.FLOAT else node.type, value(node)
        if type.is_integer:
            number = min(max(number, type.lowest), type.highest)
        return np.array([number], type.dtype)

    with np.errstate(all="ignore"):
        size = int(value(extent))
    return size if size >= Type.I64.lowest else -size  # a run would wrap it, to anything


_EXACT: dict[str, Callable[..., int]] = {
    GREATEST: lambda *sizes: max(sizes),
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
}
