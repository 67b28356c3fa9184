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
from hawk.frontend.evaluate.frame import Frame, overriding
from hawk.frontend.values import sweeps
from hawk.frontend.values.buffers import View
from hawk.frontend.values.identity import dissolved, made_from
from hawk.frontend.values.model import Tensor
from hawk.frontend.values.objects import is_scalar
from hawk.frontend.values.table_arrays import as_array
from hawk.frontend.values.trees import is_constant, leaves, rebuilt
from hawk.ir.builder import Block
from hawk.ir.seams import KINK, SMOOTH
from hawk.math import intrinsics, linear, lookup, summaries

#: The function that stands for one of `hawk.math`, or for NumPy's of its name.
_ON_VALUES: dict[object, Any] = {
    getattr(module, name): function.__wrapped__
    for name in hawk.math.__all__
    if hasattr(function := getattr(hawk.math, name), "__wrapped__")
    for module in (hawk.math, np, np.linalg)
    if name in vars(module)
}
_ON_VALUES |= {getattr(np, function.__name__): function for function in summaries.FUNCTIONS}
_ON_VALUES |= {np.kron: linear.kron, np.linalg.matrix_power: linear.matrix_power}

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
#: A derivative multiplies that code. `det` stays unrolled, for only so has it slopes where it is 0.
_MOST_DIFFERENTIATED = 6
_RUNNING = summaries.cumsum, summaries.cumprod
#: Like the other summaries, these are whole-array operations, which serve large arrays too.
_ON_EITHER = linear.kron, linear.matrix_power, linear.normalize, linear.outer, linear.trace
#: Those whose results are whole numbers or bools. The others are continuous.
_STEPWISE = "allclose", "argsort", "count_nonzero", "isclose", "searchsorted"
#: Which argument of a search says where to look.
_PLACES: dict[object, int] = {lookup.interp: 0, lookup.searchsorted: 1}
#: NumPy does these for constant sizes, and `hawk.math.shaping` for the others.
OF_ANY_SIZE = {
    *(np.append, np.arange, np.column_stack, np.concatenate, np.diag, np.eye, np.hstack),
    *(np.identity, np.linspace, np.repeat, np.roll, np.stack, np.tile, np.tril, np.triu, np.vstack),
}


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
    scalars = frame.scalars
    if scalars.marks_seams and scalars.checked and not _may_jump(function, args, named):
        with scalars.at_seam(KINK if function.__module__ == lookup.__name__ else SMOOTH):
            return _inline(function, frame, args, named)
    return _inline(function, frame, args, named)


def _may_jump(function: FunctionType, args: Sequence[object], named: Mapping[str, object]) -> bool:
    if function is lookup.interp:
        return any(end is not None for end in (*args[3:], named.get("left"), named.get("right")))
    return function.__name__ in _STEPWISE


def _inline(
    function: FunctionType, frame: Frame, args: Sequence[object], named: Mapping[str, object]
) -> object:
    scalars = frame.scalars
    if function is intrinsics.with_slope:
        from hawk.library.rules import with_slope

        return with_slope(frame, *args)
    if function is lookup.watched:
        from hawk.library.watching import watched

        return watched(frame, args) if scalars.marks_seams else args[0]
    if function.__module__ == lookup.__name__:
        return _look_up(function, frame, args, named)
    args = [as_array(scalars, arg) for arg in args]
    named = {name: as_array(scalars, value) for name, value in named.items()}
    operands = [*args, *named.values()]
    is_large = scalars.has_arrays and sweeps.needs_loop(scalars, *operands)
    is_multiplied = scalars.is_differentiated and function is not linear.det
    most = (_MOST_DIFFERENTIATED if is_multiplied else _MOST_ROWS) ** 2
    if scalars.has_arrays and function in _CUBIC and args and _size(args[0]) > most:
        function = on_arrays("factorizations", function.__name__)
    elif is_large and function in _RUNNING:
        function = on_arrays("ordering", function.__name__)
    home = function.__module__.split(".")[2]
    has_arrays = home in (*_ON_ARRAYS.values(), "draws", "shaping")
    has_arrays |= is_large and (function in _ON_EITHER or function.__module__ == summaries.__name__)
    if scalars.has_arrays and not has_arrays:
        args, named = dissolved([*args]), dissolved({**named})
    with overriding(scalars, contract=scalars.contract or home == "draws"):
        result = calls.inline(frame, function, args, named, is_library=True, has_arrays=has_arrays)
    if not scalars.checked:  # the library's own helpers give what they give
        return result
    if isinstance(result, tuple):
        return rebuilt(result, [made_from(scalars, part, operands) for part in result])
    return made_from(scalars, result, operands, by_numpy=home == "shaping")


def _look_up(
    function: FunctionType, frame: Frame, args: Sequence[object], named: Mapping[str, object]
) -> object:
    """Inlines a search, which takes large arrays as it takes tables. Many places are a loop."""
    scalars, place = frame.scalars, _PLACES.get(function)

    def inlined(*own: object) -> object:
        return calls.inline(frame, function, own, named, is_library=True, has_arrays=False)

    if not scalars.has_arrays:
        return inlined(*args)
    operands = [*args, *named.values()]
    args = [arg if isinstance(arg, View) and arg.is_large else dissolved(arg) for arg in args]
    named = dissolved({**named})
    if (
        place is None
        or place >= len(args)
        or not sweeps.is_large(many := as_array(scalars, args[place]))
    ):
        return made_from(scalars, inlined(*args), operands)
    before, after = args[:place], args[place + 1 :]
    with scalars.builder.inside(Block()):  # a trial, which is dropped
        is_number = is_scalar(inlined(*before, 0.0, *after))
    if not is_number:
        return made_from(scalars, inlined(*args), operands)
    each = sweeps.elementwise(scalars, lambda x: inlined(*before, x, *after), many)
    return made_from(scalars, sweeps.copied(scalars, each), [*operands, many])


def has_open_size(function: object, args: Sequence[object]) -> bool:
    """Whether a call of one of `OF_ANY_SIZE` would give an array whose size only a run can tell."""
    if function in (np.arange, np.eye, np.identity, np.linspace):
        return not is_constant(args)
    views = [leaf for leaf in leaves(args) if isinstance(leaf, View)]
    is_shifted = function is np.roll and not is_constant(args[1:])
    return is_shifted or not all(view.has_known_shape for view in views)


def _size(a: object) -> float:
    if isinstance(a, View):
        return math.prod(a.known_shape) if a.has_known_shape else math.inf
    return a.items.size if isinstance(a, Tensor) else a.size if isinstance(a, np.ndarray) else 0
