"""How the functions of `hawk.math` run outside a kernel, and how a type checker sees them."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, cast

import numpy as np

from hawk.errors import BadType
from hawk.system import handed

if TYPE_CHECKING:
    from hawk.math import signatures
    from hawk.math.signatures import Typing

_P = ParamSpec("_P")
_T = TypeVar("_T")


def plain(function: Callable[..., Any], *args: Any, **named: Any) -> Any:
    """Calls a function as a kernel would: with no warnings, and giving Python's own numbers."""
    with np.errstate(all="ignore"):
        result = np.asarray(function(*args, **named))[()]
    return result.item() if isinstance(result, np.generic) else result


def written(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Offers a function in the kernel language. Python runs the very code that a kernel inlines."""
    return functools.wraps(function)(lambda *args, **named: plain(function, *args, **named))


@functools.cache
def _kernel_of(function: Callable[..., Any]) -> Any:
    """The text sees `function` among this function's locals."""
    names = [*inspect.signature(function).parameters]
    declared = ", ".join(f"{name}: Scalar" for name in names)
    text = f"def {function.__name__}({declared}): return function({', '.join(names)})"
    return handed.make_kernel(text)


def by_routine(function: Callable[..., Any], *operands: Any) -> Any:
    """Computes a function that NumPy lacks, by a kernel that calls it on each set of items."""
    arrays = [np.asarray(x) for x in operands]
    if any(array.dtype.kind not in "biuf" for array in arrays):
        raise BadType(f"{function.__name__} takes real numbers; give floats, or arrays of them")
    numbers = (
        x if isinstance(x, int | float) else a for x, a in zip(operands, arrays, strict=True)
    )
    dtype = np.float32 if np.result_type(*numbers, 1.0) == np.float32 else np.float64
    spread = np.broadcast_arrays(*arrays)
    result = _kernel_of(function)(*(array.astype(dtype).ravel() for array in spread))
    return plain(np.reshape, result, spread[0].shape)


def _unchanged(function: object) -> object:
    return function


# These decorators only tell a type checker how the result's type follows from the arguments'.
unary = cast("Typing[signatures.Unary[float, float]]", _unchanged)
unary_exact = cast("Typing[signatures.Unary[int, float]]", _unchanged)
test = cast("Typing[signatures.Unary[bool, bool]]", _unchanged)
binary = cast("Typing[signatures.Binary[float]]", _unchanged)
binary_exact = cast("Typing[signatures.Binary[int]]", _unchanged)
ternary = cast("Typing[signatures.Ternary]", _unchanged)
choice = cast("Typing[signatures.Where]", _unchanged)
clipping = cast("Typing[signatures.Clip]", _unchanged)
measure = cast("Typing[signatures.Norm]", _unchanged)
