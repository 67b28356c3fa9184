"""Other people's functions: Numba's, SciPy's splines, and what SymPy's `lambdify` writes.

None of those packages is imported. An object of one exists only if the user has loaded it.
"""

import functools
import inspect
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from types import BuiltinFunctionType, FunctionType
from typing import Any

import numpy as np

from hawk.frontend.evaluate import calls
from hawk.frontend.evaluate.frame import Frame, Implementation
from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.values import sweeps
from hawk.frontend.values.iteration import unrolled
from hawk.frontend.values.objects import describe, from_python, is_array, is_scalar
from hawk.frontend.values.table_arrays import as_array
from hawk.ir import Type

#: The ufuncs whose `reduce` is a fold that changes no type, and that may see an item twice.
_FOLDING = np.logical_and, np.logical_or, np.maximum, np.minimum


def implementation(function: Any) -> Implementation | None:
    """What stands for one of those functions in a kernel."""
    if function is np.select:
        return partial(_bound, _select)
    if function is functools.reduce:
        return partial(_bound, _reduce)
    if isinstance(function, BuiltinFunctionType):
        is_fold = function.__name__ == "reduce" and any(function.__self__ is f for f in _FOLDING)
        return partial(_bound, partial(_fold, function.__self__)) if is_fold else None
    if is_of_numba(function):
        from hawk.library import jitted

        return jitted.implementation(function)
    is_users = isinstance(function, FunctionType) and function.__name__ != "__call__"
    if "scipy.interpolate" in sys.modules and not is_users:
        from hawk.library import splines

        return splines.implementation(function)
    return None


def is_of_numba(value: object) -> bool:
    """Whether it is one of Numba's classes, or an object of one."""
    if "numba" not in sys.modules:
        return False
    kind: Any = value if issubclass(type(value), type) else type(value)
    return str(kind.__module__).partition(".")[0] == "numba"


def as_dtype(value: Any) -> Any:
    """NumPy's dtype for one of Numba's, as in `np.zeros(3, numba.float64)`. Else the value."""
    if is_of_numba(value) and type(value).__name__ in ("Boolean", "Complex", "Float", "Integer"):
        return np.dtype(value.name)
    return value


def _bound(
    handler: Any, frame: Frame, args: Sequence[object], named: Mapping[str, object]
) -> object:
    """Calls a handler that takes the frame, if the arguments fit it."""
    in_python(inspect.signature(handler).bind, frame, *args, **named)
    return handler(frame, *args, **named)


def _select(frame: Frame, condlist: object, choicelist: object, default: object = 0) -> object:
    """`np.select`, which gives the choice of the first condition that holds."""
    scalars = frame.scalars
    conditions, choices = (unrolled(as_array(scalars, x)) for x in (condlist, choicelist))
    if not conditions or len(conditions) != len(choices):
        raise Refusal("np.select needs a choice for each condition, and at least one; match them")
    result = from_python(default)
    for test, choice in zip(reversed(conditions), reversed(choices), strict=True):
        is_known = is_scalar(test) or is_array(test)
        if is_known and sweeps.kind_of(scalars, test).type is not Type.BOOL:
            raise Refusal(f"a condition of np.select is {describe(test)}, not of bools; compare it")
        result = calls.call(frame, np.where, [test, choice, result], {})
    return result


def _reduce(frame: Frame, function: object, iterable: object, /, *initial: object) -> object:
    """`functools.reduce`, over a sequence of constant length."""
    items = [*map(from_python, initial), *unrolled(iterable)]
    if not items or len(initial) > 1:
        raise Refusal("reduce takes a function, some items, and perhaps a first value; give those")
    result, *rest = items
    for item in rest:
        result = calls.call(frame, function, [result, item], {})
    return result


def _fold(ufunc: object, frame: Frame, array: object) -> object:
    """A ufunc's `reduce` along the first axis."""
    items = unrolled(array)
    return _reduce(frame, ufunc, items * 2 if len(items) == 1 else items)
