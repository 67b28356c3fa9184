"""Which functions and attributes a kernel may use, and what stands for each.

This module is the front end's `Library`. A function either has a handler, which writes its IR, or
is written in the kernel language in `hawk.math`, and is inlined.
"""

import inspect
import math
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np

import hawk.math
from hawk.frontend.evaluate import calls, owners
from hawk.frontend.evaluate.frame import Frame, Implementation
from hawk.frontend.evaluate.streams import PossibleStreams, is_random_generator
from hawk.frontend.refusal import Refusal
from hawk.frontend.values import sweeps
from hawk.frontend.values.buffers import View
from hawk.frontend.values.identity import as_value, fresh, is_value, made_from
from hawk.frontend.values.model import Num, Symbolic, Tensor, shown_as
from hawk.frontend.values.objects import describe, from_python, is_array
from hawk.frontend.values.pairs import zeros_for
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.table_arrays import as_array, with_arrays
from hawk.frontend.values.tables import TableView
from hawk.frontend.values.trees import in_method
from hawk.library import (
    arrays,
    builtins,
    elementary,
    foreign,
    kernel_only,
    objects,
    reductions,
    remedies,
    representation,
    written,
)
from hawk.library.builtins import Handler
from hawk.library.generator import method_of
from hawk.math import intrinsics, routines

# These run in Python, so all their arguments must be constants.
_CONSTANT_ONLY: tuple[Callable[..., object], ...] = (
    *(math.comb, math.perm, math.factorial, math.lcm, math.isqrt, math.fsum, math.modf, math.ulp),
    *(math.remainder, np.eye, np.identity, np.arange, np.linspace),
    *(
        np.broadcast_shapes,
        np.dtype,
        np.finfo,
        np.iinfo,
        np.result_type,
        sorted,
        str,
        repr,
        getattr,
        hasattr,
    ),
)
_HANDLERS: dict[object, Handler] = {
    **{function: partial(builtins.on_constants, function) for function in _CONSTANT_ONLY},
    **builtins.HANDLERS,
    **elementary.HANDLERS,
    **representation.HANDLERS,
    **arrays.HANDLERS,
    **reductions.HANDLERS,
    **kernel_only.HANDLERS,
}
_ARRAY_METHODS = arrays.METHODS | reductions.METHODS
_AS_FUNCTIONS = (
    "argsort",
    "astype",
    "conj",
    "conjugate",
    "cumprod",
    "cumsum",
    "dot",
    "std",
    "trace",
    "var",
)
_OF_ARRAYS = {*_ARRAY_METHODS, *_AS_FUNCTIONS, "T", "dtype", "fill", "imag", "real", "sort"}
_TAKING_TABLES = {
    *builtins.HANDLERS.values(),
    *builtins.LIST_METHODS.values(),
    *builtins.DICT_METHODS.values(),
    *kernel_only.HANDLERS.values(),
    *reductions.OF_TABLES,
    *(_HANDLERS[f] for f in (math.prod, np.array, np.asarray, np.ndim, np.shape, np.size)),
    *(_HANDLERS[f] for f in _CONSTANT_ONLY),
} - {_HANDLERS[abs], _HANDLERS[pow]}

routine = routines.routine
for_objects = objects.for_objects
complex_attribute, complex_operator = objects.complex_attribute, objects.complex_operator
remedy_for_function, remedy_for_name = remedies.for_function, remedies.for_name


@shown_as("method")
class _Method:
    """A method that has a handler, with its owner."""

    def __init__(self, name: str, handler: Handler, owner: object) -> None:
        self.name, self.handler, self.owner = name, handler, owner

    def evaluate(self, frame: Frame, args: Sequence[object], named: Mapping[str, object]) -> object:
        function = getattr(np, self.name, np.ndarray) if is_array(self.owner) else None
        return _handle(self.name, self.handler, function, frame, [self.owner, *args], named)

    def __call__(self, *args: object, **named: object) -> NoReturn:
        raise Refusal(f"Python cannot call {self.name} of a kernel's value; call it yourself")


def _name_in_scipy(function: object) -> str | None:
    """Knows a function of `scipy.special` by its name, so that SciPy is never imported."""
    special = sys.modules.get("scipy.special")
    name = str(getattr(function, "__name__", "")) if special else ""
    return name if getattr(special, "__dict__", {}).get(name, name) is function else None


def _handler_of(function: Any) -> Handler | None:
    if function not in _HANDLERS and (name := _name_in_scipy(function)):
        from hawk.library.scipy_special import HANDLERS

        return HANDLERS.get(name)
    return _HANDLERS.get(function)


def is_itemwise(function: object) -> bool:
    handler = _handler_of(function) if isinstance(function, Hashable) else None
    return isinstance(handler, partial) and handler.func is elementary.itemwise


def marks_rare(function: object) -> bool:
    return function is intrinsics.rarely


def implementation(function: Any) -> Implementation | None:
    """What stands for `function` in a kernel, or None if it is not the library's."""
    if isinstance(function, _Method):
        return function.evaluate
    if found := foreign.implementation(function):
        return found
    if not isinstance(function, Hashable):
        return None
    if function in written.OF_ANY_SIZE:
        return partial(_of_any_size, function)
    if handler := _handler_of(function):
        return partial(_handle, getattr(function, "__name__", ""), handler, function)
    if function is hawk.math.rng:
        return _rng
    is_logsumexp = _name_in_scipy(function) == "logsumexp"
    form = written.form_of(hawk.math.logsumexp if is_logsumexp else function)
    return form and partial(written.inline, form)


def _of_any_size(
    function: Any, frame: Frame, args: Sequence[object], named: Mapping[str, object]
) -> object:
    """Calls a function, or for sizes that only a run can tell, its form in the kernel language."""
    given = [with_arrays(frame.scalars, arg) for arg in (*args, *named.values())]
    if frame.scalars.has_arrays and written.has_open_size(function, given):
        form = written.on_arrays("shaping", function.__name__)
        return written.inline(
            form, frame, given[: len(args)], dict(zip(named, given[len(args) :], strict=True))
        )
    return _handle(function.__name__, _HANDLERS[function], function, frame, args, named)


def attribute(scalars: Scalars, owner: Any, name: str) -> object:
    """The value of `owner.name`, whether `owner` is a run-time value or a Python object."""
    if isinstance(owner, TableView | View) and name in ("shape", "ndim", "size"):
        return _HANDLERS[getattr(np, name)](scalars, owner)
    if isinstance(owner, TableView) and _ARRAY_METHODS.get(name) not in reductions.OF_TABLES:
        owner = as_array(scalars, owner) if name in _OF_ARRAYS else owner
    if (is_array(owner) or isinstance(owner, Num)) and name in ("real", "imag"):
        return owner if name == "real" else zeros_for(scalars, owner)
    if isinstance(owner, Num) and name in ("conj", "conjugate"):
        return partial(np.conjugate, owner)
    if is_random_generator(owner) and scalars.checked:
        return method_of(owner, name)
    if is_array(owner) and name in _AS_FUNCTIONS:
        return partial(getattr(np, name), owner)
    if is_array(owner) and name in ("fill", "sort") and not is_value(owner):
        return partial(written.on_arrays("ordering", f"{name}_in_place"), owner)
    if handler := _methods(owner).get(name):
        return _Method(name, handler, owner)
    if is_array(owner) and name == "T":
        return arrays.transposed(scalars, owner)
    if isinstance(owner, Tensor | View) and name == "dtype":
        return sweeps.kind_of(scalars, owner).type.dtype
    if isinstance(owner, Tensor) and name in ("shape", "size", "ndim"):
        return getattr(owner.items, name)
    if isinstance(owner, Symbolic):
        remedy = remedies.for_attribute(owner, name)
        raise Refusal(f"{describe(owner)} has no attribute {name!r} in a kernel; {remedy}")
    if not in_method(hasattr, owner, name):
        what = getattr(owner, "__name__", describe(owner))
        remedy = remedies.for_constant_attribute(owner, name)
        raise Refusal(f"{what} has no attribute {name!r}{remedy}")
    return from_python(getattr(owner, name))


def _methods(owner: object) -> Mapping[str, Handler]:
    if is_array(owner) or isinstance(owner, TableView):
        return _ARRAY_METHODS
    if isinstance(owner, Num):
        return {"item": arrays.METHODS["item"]}
    if isinstance(owner, list):
        return builtins.LIST_METHODS
    return builtins.DICT_METHODS if isinstance(owner, dict) else {}


def _rng(frame: Frame, args: Sequence[object], named: Mapping[str, object]) -> object:
    """`rng(seed)`. Its stream is that of the place where it is called."""
    from hawk.math.draws import Generator

    tag = frame.translation.streams.at(frame.translation.calls)
    seed: Any = _handle("rng", kernel_only.seed_bits, None, frame, args, named)
    return Generator(seed, tag, PossibleStreams(tag))


def _handle(
    name: str,
    handler: Handler,
    function: object,
    frame: Frame,
    args: Sequence[object],
    named: Mapping[str, object],
) -> object:
    """Calls the handler of a function, if the arguments fit it."""
    if name in ("min", "max", "sorted") and named.get("key") is not None:
        key = named["key"]
        named = {**named, "key": lambda item: calls.call(frame, key, [item], {})}
    args = [*map(foreign.as_dtype, args)]
    named = {name: from_python(foreign.as_dtype(value)) for name, value in named.items()}
    if handler not in _TAKING_TABLES:
        args = [with_arrays(frame.scalars, arg) for arg in args]
        named = {name: as_array(frame.scalars, value) for name, value in named.items()}
    if handler in builtins.KEEPING:
        args = [owners.kept(frame.scalars, arg) for arg in args]
    try:
        result = handler(frame.scalars, *map(from_python, args), **named)
    except TypeError:
        # Only now, since binding takes longer than most handlers do.
        _require_fit(name, inspect.signature(handler), args, named)
        raise
    if not is_array(result) or function in (None, *arrays.CHOOSING, *kernel_only.PLACING):
        return result
    if function in arrays.CREATING:
        return fresh(frame.scalars, result)
    if function in arrays.OF_VALUES:
        return as_value(frame.scalars, result)
    by_numpy = str(getattr(function, "__module__", "numpy")).startswith("numpy")
    return made_from(frame.scalars, result, [*args, *named.values()], by_numpy=by_numpy)


def _require_fit(
    name: str, signature: inspect.Signature, args: Sequence[object], named: Mapping[str, object]
) -> None:
    """Refuses the arguments of a call unless a handler of this signature takes them."""
    try:
        signature.bind(None, *args, **named)
    except TypeError as error:
        _, *parameters = signature.parameters.values()
        takes = ", ".join(parameter.name for parameter in parameters)
        if all(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters):
            takes = "its arguments by position" if parameters else "no arguments"
        raise Refusal(
            f"in a kernel, {name}() cannot be called like this: {error}; it takes {takes}"
        ) from None
