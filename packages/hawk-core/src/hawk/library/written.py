"""Inlines the library's functions that are written in the kernel language.

Most work on values, and unroll. For large arrays, and where an algorithm moves its items about,
another form works on arrays in loops. Those forms load at their first use.
"""

import importlib
import math
from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any

import numpy as np

import hawk.math
from hawk.frontend.evaluate import calls
from hawk.frontend.evaluate.frame import Frame
from hawk.frontend.values import sweeps
from hawk.frontend.values.buffers import View
from hawk.frontend.values.identity import as_values, made_from
from hawk.frontend.values.model import Tensor
from hawk.frontend.values.trees import rebuilt
from hawk.math import linear, summaries

#: The function that stands for one of `hawk.math`, or for NumPy's of its name.
_ON_VALUES: dict[object, Any] = {
    getattr(module, name): function.__wrapped__
    for name in hawk.math.__all__
    if hasattr(function := getattr(hawk.math, name), "__wrapped__")
    for module in (hawk.math, np, np.linalg)
    if name in vars(module)
}
_ON_VALUES |= {getattr(np, function.__name__): function for function in summaries.FUNCTIONS}
_ON_VALUES[np.linalg.matrix_power] = linear.matrix_power

#: The module of each function that has only a form for arrays. SciPy's are known by their names.
_ON_ARRAYS: dict[object, str] = {
    **dict.fromkeys((np.sort, np.argsort, np.median), "ordering"),
    **dict.fromkeys((np.linalg.eigh, np.linalg.eigvalsh), "spectra"),
    np.linalg.lstsq: "least_squares",
    np.linalg.qr: "orthogonal",
    np.linalg.slogdet: "factorizations",
    None: "replays",  # which only the others call
}
_OF_SCIPY = {
    **{name: ("factorizations", name) for name in ("cho_factor", "cho_solve", "expm")},
    **{name: ("factorizations", name) for name in ("lu_factor", "lu_solve", "solve_triangular")},
    "lstsq": ("least_squares", "scipy_lstsq"),
}

#: Unrolled, these take the cube of a matrix's rows. Beyond so many, a loop compiles far sooner.
_CUBIC, _MOST_ROWS = (linear.solve, linear.inv, linear.det, linear.cholesky), 12
_RUNNING = summaries.cumsum, summaries.cumprod
#: Like the other summaries, these are whole-array operations, which serve large arrays too.
_ON_EITHER = linear.normalize, linear.outer, linear.trace


def form_of(function: Any) -> FunctionType | None:
    """Finds the function in the kernel language that stands for one, if there is any."""
    module, name = str(getattr(function, "__module__", "")), getattr(function, "__name__", "")
    if module.startswith("scipy.linalg") and name in _OF_SCIPY:
        return on_arrays(*_OF_SCIPY[name])
    if function in _ON_ARRAYS:
        return on_arrays(_ON_ARRAYS[function], name)
    form = _ON_VALUES.get(function, function)
    is_ours = isinstance(form, FunctionType) and str(form.__module__).startswith("hawk.math.")
    return form if is_ours else None


def on_arrays(module: str, name: str) -> FunctionType:
    """Gives a function of one of the modules of `hawk.math` that work on arrays."""
    function: FunctionType = getattr(importlib.import_module(f"hawk.math.{module}"), name)
    return function


def inline(
    function: FunctionType, frame: Frame, args: Sequence[object], named: Mapping[str, object]
) -> object:
    """Inlines a form that `form_of` gave, or for large operands its form in loops."""
    scalars, operands = frame.scalars, [*args, *named.values()]
    is_large = scalars.has_arrays and sweeps.needs_loop(scalars, *operands)
    if scalars.has_arrays and function in _CUBIC and args and _size(args[0]) > _MOST_ROWS**2:
        function = on_arrays("factorizations", function.__name__)
    elif is_large and function in _RUNNING:
        function = on_arrays("ordering", function.__name__)
    has_arrays = function.__module__.rpartition(".")[2] in _ON_ARRAYS.values()
    has_arrays |= is_large and (function in _ON_EITHER or function.__module__ == summaries.__name__)
    if scalars.has_arrays and not has_arrays:
        args, named = as_values([*args]), as_values({**named})
    result = calls.inline(frame, function, args, named, is_library=True, has_arrays=has_arrays)
    if not scalars.checked:  # the library's own helpers give what they give
        return result
    if isinstance(result, tuple):
        return rebuilt(result, [made_from(scalars, part, operands) for part in result])
    return made_from(scalars, result, operands)


def _size(a: object) -> int:
    if isinstance(a, View):
        return math.prod(a.bounds)
    return a.items.size if isinstance(a, Tensor) else a.size if isinstance(a, np.ndarray) else 0
