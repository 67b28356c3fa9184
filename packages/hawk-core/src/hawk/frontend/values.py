"""What a name can hold while a kernel is evaluated, beside ordinary Python objects."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeGuard

import numpy as np

from hawk.frontend.refusal import NeedsConstant, Refusal
from hawk.ir.builder import Block
from hawk.ir.nodes import Const, Value
from hawk.ir.types import Array, Number, Type

#: The most items that a loop, a comprehension or an array may dissolve into.
MAX_UNROLLED = 20_000

_WORDS = {
    "Candidates": "a generator",
    "Generator": "a generator",
    "Span": "a range",
    "TableView": "a table",
    "Stream": "an iterator",
    "Text": "a string",
    "str": "a string",
}
_INTEGERS = {type.dtype: type for type in Type if type.is_integer}


class Kind:
    """A number's type. A weak one is a Python `int` or `float`: it yields to the other operand.

    `met` is the narrow type that a weak integer has on some other path.
    """

    __slots__ = ("met", "type", "weak")

    def __init__(self, type: Type, weak: bool = False, met: Type | None = None) -> None:
        self.type, self.weak, self.met = type, weak, met

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Kind):
            return NotImplemented
        return (self.type, self.weak, self.met) == (other.type, other.weak, other.met)


INT, BOOL = Kind(Type.I64, weak=True), Kind(Type.BOOL)


class Symbolic:
    """What stands for a value at run time. Python's own answers about it would be wrong."""

    __slots__ = ()
    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        raise NeedsConstant(
            f"Python cannot test {describe(self)} that is known only at run time; "
            "write the test in the kernel, with 'if'"
        )

    def __eq__(self, other: object) -> bool:
        return bool(self)


class Num(Symbolic):
    """A number that has an IR type, and as a rule is known only at run time."""

    __slots__ = ("kind", "value")

    def __init__(self, value: Value, kind: Kind | None = None) -> None:
        self.value, self.kind = value, kind or Kind(value.type)


Scalar = Num | Number


class Tensor(Symbolic):
    """A vector or a matrix of scalars, held in an array of objects. It is never changed."""

    __slots__ = ("items",)

    def __init__(self, items: Iterable[object], shape: tuple[int, ...] = (-1,)) -> None:
        self.items: Array = np.fromiter(items, object).reshape(shape)


class LocalList(list[object]):
    """A list that the kernel made. It can change only in `block`, where no path can miss that."""

    def __init__(self, items: Iterable[object], block: Block | None) -> None:
        super().__init__(items)
        self.block = block


class Unusable:
    """What a name holds when paths disagree about it. Only reading it is an error."""

    def __init__(self, reason: str) -> None:
        self.reason = reason


class Text(Symbolic):
    """A string with run-time numbers in it, fit only to be printed."""

    def __init__(self, template: str, numbers: list[Num]) -> None:
        self.template, self.numbers = template, numbers


UNASSIGNED = Unusable("is read before it is assigned; give it a value first")


_PLAIN = bool, int, float, list
_OPERATOR = re.compile(
    "__([ri]?(add|sub|mul|truediv|floordiv|mod|pow|and|or|xor)|neg|abs|lt|le|gt|ge|eq|bool"
    "|iter|getitem|len|contains)__"
)


def adopt(value: Any) -> Any:
    """A Python object as the evaluator holds it: NumPy's scalars become ours."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, np.integer) and not isinstance(value, np.timedelta64):
        return Num(Const(integer_type(value.dtype), int(value)))
    if isinstance(value, np.floating):
        return float(value)
    if isinstance(value, _PLAIN) and type(value) not in _PLAIN:
        _require_plain_operators(type(value))
    return bool(value) if isinstance(value, np.bool_) else value


def _require_plain_operators(kind: type) -> None:
    """The evaluator takes a subclass of a number or a sequence for that builtin."""
    for owner in kind.__mro__:
        own = [name for name in vars(owner) if _OPERATOR.fullmatch(name)]
        if own and owner.__module__.partition(".")[0] not in sys.stdlib_module_names:
            plain = next(base.__name__ for base in _PLAIN if issubclass(kind, base))
            raise Refusal(
                f"{kind.__name__} is a {plain} with its own {own[0]}, which a kernel would not "
                f"call; make a plain {plain} of it above the kernel"
            )


def integer_type(dtype: np.dtype[Any]) -> Type:
    return _INTEGERS.get(dtype.newbyteorder("="), Type.I32)


def is_scalar(value: object) -> TypeGuard[Scalar]:
    return isinstance(value, Num | int | float)


def is_array(value: object) -> TypeGuard[Tensor | Array]:
    return isinstance(value, Tensor | np.ndarray)


def constant(value: object) -> Number | None:
    """The number, if `value` is one that is known now."""
    if isinstance(value, Num):
        return value.value.value if isinstance(value.value, Const) else None
    return value if isinstance(value, int | float) else None


def children(value: object) -> list[object] | None:
    """The items of a container that may hold run-time numbers."""
    if isinstance(value, Tensor):
        return list(value.items.flat)
    if isinstance(value, dict):
        return [adopt(item) for item in value.values()]
    if isinstance(value, tuple | list):
        return [adopt(item) for item in value]
    return None


def layout(value: object) -> object:
    """What two containers must share for their items to pair up."""
    if isinstance(value, Tensor):
        return value.items.shape
    if isinstance(value, dict):
        return dict, *value
    return list if isinstance(value, list) else type(value), len(children(value) or ())


def rebuilt(like: object, items: list[object]) -> object:
    """A container like `like`, with other items. A list comes back frozen."""
    if isinstance(like, Tensor):
        return Tensor(items, like.items.shape)
    if isinstance(like, dict):
        return dict(zip(like, items, strict=True))
    if isinstance(like, list):
        return LocalList(items, None)
    return getattr(like, "_make", tuple)(items)


def freeze(value: object) -> None:
    """Keep a list from changing, because a copy now stands for it and would not see the change."""
    if isinstance(value, LocalList):
        value.block = None


def lists_in(value: object) -> Iterator[LocalList]:
    if isinstance(value, LocalList):
        yield value
    for item in children(value) or ():
        yield from lists_in(item)


def leaves(value: object) -> Iterator[object]:
    items = children(value)
    if items is None:
        yield value
    for item in items or ():
        yield from leaves(item)


def map_leaves(function: Callable[[Any], object], value: object) -> Any:
    items = children(value)
    if items is None:
        return function(value)
    freeze(value)
    return rebuilt(value, [map_leaves(function, item) for item in items])


def as_python(value: object, purpose: str) -> Any:
    """`value` with no trace of the evaluator in it, for Python to work on now."""
    if isinstance(value, Num) and constant(value) is not None:
        return constant(value)
    items = children(value)
    if items is None and isinstance(value, Symbolic):
        raise NeedsConstant(
            f"{purpose} must be a constant, but is known only at run time; "
            "take it from a global or a closure, or write the work out with 'for' and 'if'"
        )
    if items is None:
        return value
    items = [as_python(item, purpose) for item in items]
    if isinstance(value, Tensor):
        return np.array(items).reshape(value.items.shape)
    return rebuilt(value, items)


def describe(value: object) -> str:
    """A few words on what `value` is, for a refusal."""
    if isinstance(value, Num):
        value = value.kind
    if isinstance(value, Kind):
        value = value.type.wrap(0)
    if isinstance(value, int | float):
        return {bool: "a bool", int: "an integer"}.get(type(value), "a float")
    if is_array(value):
        shape = value.items.shape if isinstance(value, Tensor) else value.shape
        return f"a vector of {shape[0]}" if len(shape) == 1 else f"an array of shape {shape}"
    if isinstance(value, tuple | list) and type(value).__name__ not in _WORDS:
        return f"a {'list' if isinstance(value, list) else 'tuple'} of {len(value)}"
    if value is None:
        return "None"
    if callable(value):
        return "a function"
    name = type(value).__name__
    return _WORDS.get(name) or f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}"


def instead_of(value: object) -> str:
    """The remedy where a number is needed."""
    if is_array(value):
        return "take an item, as in v[0]"
    if isinstance(value, tuple | list):
        return "take an item, or make it a vector with vec(...)" if value else "give it items"
    if value is None:
        return "give it a value, or let the function that it came from return one"
    if callable(value):
        return "call it"
    remedies = {
        "a complex": "kernels have no complex numbers, so keep the two parts in a Vector[2]",
        "a string": "let an integer stand for it",
        "a table": "index it, or go over it with a for statement",
    }
    return remedies.get(describe(value), "make a number or a NumPy array of it above the kernel")


def require_unrollable(count: int, what: str) -> None:
    if count > MAX_UNROLLED:
        raise Refusal(
            f"{what} would unroll into {count:,} copies, and the limit is {MAX_UNROLLED:,}; "
            "write a for loop that uses its variable only as a number"
        )
