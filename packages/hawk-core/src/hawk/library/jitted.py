"""Numba's compiled functions, of which a kernel takes the Python that they were made from."""

import inspect
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from hawk.frontend.evaluate import calls
from hawk.frontend.evaluate.frame import Frame, Implementation, overriding
from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.values import pairs, sweeps
from hawk.frontend.values.identity import made_from
from hawk.frontend.values.objects import from_python, is_array, is_scalar
from hawk.frontend.values.pairs import has_pair, real_of
from hawk.frontend.values.table_arrays import as_array
from hawk.frontend.values.trees import children, rebuilt
from hawk.library.builtins import each

#: What converts a number to each of Numba's types that a kernel has. It has one precision.
CASTS: dict[str, Any] = {
    "float64": float,
    "float32": float,
    "complex128": complex,
    "complex64": complex,
    "bool": bool,
    "int64": np.int64,
    "int32": np.int32,
    "uint32": np.uint32,
}
_PLAIN = "remove the types from its decorator, or call its .py_func"


class Jitted(NamedTuple):
    """A compiled function, with all that its decorator adds to its meaning."""

    function: FunctionType
    #: The signatures that it was given, to which Numba converts. Most have none.
    signatures: Sequence[Any]
    #: The types that it declares for its variables.
    variables: Mapping[str, Any]
    is_itemwise: bool

    @classmethod
    def of(cls, compiled: Any) -> "Jitted | None":
        """Reads what `jit`, `vectorize` or `cfunc` has made."""
        kind = type(compiled).__name__
        if kind == "CFunc":
            return cls(compiled.__wrapped__, [compiled._sig], {}, is_itemwise=False)
        if kind == "DUFunc":
            inner, is_fixed = compiled._dispatcher, compiled._frozen
        elif kind.endswith("Dispatcher") and hasattr(compiled, "py_func"):
            inner, is_fixed = compiled, not getattr(compiled, "_can_compile", True)
        else:
            return None
        signatures = [form.signature for form in inner.overloads.values()] if is_fixed else []
        return cls(inner.py_func, signatures, dict(inner.locals), is_itemwise=kind == "DUFunc")


def implementation(function: Any) -> Implementation:
    """What stands for an object or a class of Numba's."""
    numba = sys.modules["numba"]
    if jitted := Jitted.of(function):
        return partial(_call, jitted)
    if function is numba.prange:
        return partial(_call_instead, range)
    if isinstance(function, numba.types.Type) and function.name in CASTS:
        return partial(_call_instead, CASTS[function.name])
    name = getattr(function, "__name__", None) or type(function).__name__
    raise Refusal(
        f"a kernel cannot call Numba's {name!r}; of Numba it takes the functions of @njit, "
        "@vectorize and @cfunc, and prange"
    )


def _call_instead(
    function: object, frame: Frame, args: Sequence[object], named: Mapping[str, object]
) -> object:
    return calls.call(frame, function, args, named)


def _call(
    jitted: Jitted, frame: Frame, args: Sequence[object], named: Mapping[str, object]
) -> object:
    scalars, name = frame.scalars, jitted.function.__name__
    if any(CASTS.get(type.name) is not float for type in jitted.variables.values()):
        raise Refusal(f"{name!r} declares the types of its locals, which a kernel lacks; {_PLAIN}")
    if not jitted.is_itemwise:
        return _typed(jitted, frame, *args, **named)
    if named or len(args) != jitted.function.__code__.co_argcount:
        raise Refusal(f"in a kernel, the ufunc {name!r} takes just its inputs; assign its result")
    operands = [from_python(as_array(scalars, arg)) for arg in args]
    if has_pair(operands) or any("complex" in form.return_type.name for form in jitted.signatures):
        return pairs.each(scalars, partial(_typed, jitted, frame), *operands)
    return made_from(scalars, each(scalars, partial(_typed, jitted, frame), *operands), operands)


def _typed(jitted: Jitted, frame: Frame, /, *args: object, **named: object) -> object:
    """Calls the function, with the conversions of its signature if it has any."""
    if not jitted.signatures:
        return _inlined(jitted, frame, args, named)
    bound = in_python(inspect.signature(jitted.function).bind, *args, **named)
    bound.apply_defaults()
    given = [*map(from_python, bound.arguments.values())]
    signature = min(jitted.signatures, key=lambda form: _cost(frame, form.args, given))
    converted = [_converted(frame, *pair) for pair in zip(signature.args, given, strict=True)]
    result = _inlined(jitted, frame, converted, {})
    return _converted(frame, signature.return_type, result)


def _inlined(
    jitted: Jitted, frame: Frame, args: Sequence[object], named: Mapping[str, object]
) -> object:
    with overriding(frame.scalars, widens_integers=True):
        return calls.call(frame, jitted.function, args, named)


def _cost(frame: Frame, types: Sequence[Any], values: Sequence[object]) -> tuple[int, int]:
    """How many arguments a signature may lose something of, and how many it converts."""
    losses = changes = 0
    for type, value in zip(types, values, strict=True):
        number, real = getattr(type, "dtype", type), real_of(value)
        if getattr(type, "ndim", 0) != len(getattr(getattr(real, "items", real), "shape", ())):
            losses += is_scalar(real) or is_array(real)
        elif (is_scalar(real) or is_array(real)) and number.name in CASTS:
            own, wanted = sweeps.kind_of(frame.scalars, real).type.dtype, np.dtype(number.name)
            own = own if real is value else np.dtype(complex)
            # Numba never drops an imaginary part.
            losses += (not np.can_cast(own, wanted)) + len(types) * (own.kind == "c" != wanted.kind)
            changes += own != wanted
        elif is_scalar(real):
            losses += 1
    return losses, changes


def _converted(frame: Frame, type: Any, value: object) -> object:
    """A value as one of Numba's types. Numba converts numbers and tuples, and no arrays."""
    items = children(value)
    if isinstance(value, tuple) and items and len(getattr(type, "types", ())) == len(items):
        return rebuilt(value, [*map(partial(_converted, frame), type.types, items)])
    if not is_scalar(real_of(value)):
        return value
    number = getattr(type, "type", type)  # of an optional one
    if (name := getattr(number, "name", "")) in CASTS:
        return calls.call(frame, CASTS[name], [value], {})
    if type.name.startswith("omitted"):
        return value
    raise Refusal(f"a kernel cannot convert a number to Numba's {type}; {_PLAIN}")
