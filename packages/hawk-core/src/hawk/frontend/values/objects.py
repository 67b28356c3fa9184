"""Tells what any object is to a kernel: how it is held, whether it is known, and its name."""

import re
import sys
from types import FunctionType, ModuleType
from typing import Any, TypeGuard

import numpy as np

from hawk.errors import can_call
from hawk.frontend.refusal import Refusal
from hawk.frontend.values.buffers import View
from hawk.frontend.values.model import (
    Instance,
    LocalList,
    Num,
    NumberKind,
    Pair,
    Scalar,
    Symbolic,
    Tensor,
)
from hawk.ir import Array, Const, Type
from hawk.ir.types import Number

_NOUNS = {"Generator": "a generator", "str": "a string"}
_INTEGERS = {type.dtype: type for type in Type if type.is_integer}
_PLAIN = bool, int, float, list
_AS_THEY_ARE = {*_PLAIN, LocalList, tuple, str, type(None), FunctionType, ModuleType}
_OPERATOR = re.compile(
    "__([ri]?(add|sub|mul|truediv|floordiv|mod|pow|and|or|xor)|neg|abs|lt|le|gt|ge|eq|bool"
    "|iter|getitem|len|contains)__"
)


def from_python(value: Any) -> Any:
    """A Python object as the evaluator holds it. NumPy's scalars become numbers or `Num`s."""
    if type(value) in _AS_THEY_ARE or isinstance(value, Symbolic):
        return value
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, np.integer) and not isinstance(value, np.timedelta64):
        return Num(Const(integer_type(value.dtype), int(value)))
    if isinstance(value, np.floating):
        return float(value)
    if isinstance(value, complex | np.complexfloating):
        return Pair(float(value.real), float(value.imag))
    if isinstance(value, np.ndarray) and value.dtype.kind == "c":
        return Pair(value.real, value.imag)
    if isinstance(value, _PLAIN) and type(value) not in _PLAIN:
        _require_plain_operators(type(value))
    return bool(value) if isinstance(value, np.bool_) else value


def _require_plain_operators(kind: type) -> None:
    """Refuses a subclass of a number or a list whose own operators a kernel would ignore."""
    for owner in kind.__mro__:
        own = [name for name in vars(owner) if _OPERATOR.fullmatch(name)]
        if own and owner.__module__.partition(".")[0] not in sys.stdlib_module_names:
            plain = next(base.__name__ for base in _PLAIN if issubclass(kind, base))
            raise Refusal(
                f"{kind.__name__} is a {plain} with its own {own[0]}, which a kernel would not "
                f"call; make a plain {plain} of it above the kernel"
            )


def integer_type(dtype: np.dtype[Any]) -> Type:
    """The IR type for one of NumPy's integers. Those under 32 bits become int32."""
    return _INTEGERS.get(dtype.newbyteorder("="), Type.I32)


def is_scalar(value: object) -> TypeGuard[Scalar]:
    return isinstance(value, Num | int | float)


def is_array(value: object) -> TypeGuard[Tensor | Array | View]:
    return isinstance(value, Tensor | np.ndarray | View)


def constant(value: object) -> Number | None:
    """The number, if `value` is one that is known now."""
    if isinstance(value, Num):
        return value.value.value if isinstance(value.value, Const) else None
    return value if isinstance(value, int | float) else None


def describe(value: object) -> str:
    """A few words on what `value` is, for a refusal."""
    if isinstance(value, Num):
        value = value.kind
    if isinstance(value, NumberKind):
        value = value.type.wrap(0)
    if isinstance(value, Pair):
        part = describe(value.real)
        return "a complex number" if part == "a float" else f"{part}, complex"
    if isinstance(value, int | float):
        return {bool: "a bool", int: "an integer"}.get(type(value), "a float")
    if is_array(value):
        shape = value.items.shape if isinstance(value, Tensor) else value.shape
        if not all(isinstance(length, int) for length in shape):
            return "an array whose size only a run can tell"
        return f"a vector of {shape[0]}" if len(shape) == 1 else f"an array of shape {shape}"
    if isinstance(value, tuple | list) and not hasattr(value, "_fields"):
        return f"a {'list' if isinstance(value, list) else 'tuple'} of {len(value)}"
    if value is None:
        return "None"
    if can_call(value):
        return "a function"
    name = (value.cls if isinstance(value, Instance) else type(value)).__name__
    return _NOUNS.get(name) or f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}"


def number_remedy(value: object) -> str:
    """What to do with `value` where a number is needed."""
    if is_array(value):
        return "take an item, as in v[0]"
    if isinstance(value, Pair):
        return "take its .real, .imag or abs, or make complex what is to hold it"
    if isinstance(value, Instance):
        return "take one of its fields"
    if isinstance(value, tuple | list):
        return "take an item, or make it a vector with vec(...)" if value else "give it items"
    if value is None:
        return "give it a value, or let the function that it came from return one"
    if can_call(value):
        return "call it"
    remedies = {
        "a string": "let an integer stand for it",
        "a table": "index it, or go over it with a for statement",
    }
    return remedies.get(describe(value), "make a number or a NumPy array of it above the kernel")
