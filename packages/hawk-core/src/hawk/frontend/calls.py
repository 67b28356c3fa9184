"""Evaluates calls and attributes: helpers and kernels are inlined, known functions spelt out."""

import ast
import functools
import inspect
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from types import FunctionType, MethodType, MethodWrapperType
from typing import Any

import numpy as np

import hawk.math
from hawk.definition import Definition
from hawk.frontend import builtins, expressions, library, remedies, statements
from hawk.frontend.budget import require_room
from hawk.frontend.frame import Closure, Frame
from hawk.frontend.nesting import inline_kernel
from hawk.frontend.primitives import Primitive, inline_primitive
from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.scalars import Scalars
from hawk.frontend.tables import TableView
from hawk.frontend.values import Symbolic, Tensor, adopt, children, describe, is_array
from hawk.math import draws, linear, summaries

#: The least operations that each takes for a matrix of n rows, in units of n cubed.
_CUBIC: dict[object, float] = {
    linear.solve: 1.3,
    linear.inv: 3.3,
    linear.det: 1.3,
    linear.cholesky: 0.16,
}


class _Method:
    """A method that the library implements, with its owner."""

    def __init__(self, name: str, handler: Callable[..., object], owner: object) -> None:
        self.name, self.handler, self.owner = name, handler, owner


def attribute(scalars: Scalars, owner: Any, name: str) -> object:
    if isinstance(owner, TableView) and name in ("shape", "ndim"):
        return owner.shape(scalars) if name == "shape" else len(owner.shape(scalars))
    if isinstance(owner, TableView) and name == "size":
        return builtins.product(scalars, owner.shape(scalars))
    if isinstance(owner, draws.Generator) and scalars.checked and name not in draws.METHODS:
        raise Refusal(f"in a kernel, a generator has no {name!r}; {remedies.for_draw(name)}")
    if is_array(owner) and name in summaries.METHODS:
        return functools.partial(summaries.METHODS[name], owner)
    if is_array(owner) and name == "trace":
        return functools.partial(hawk.math.trace, owner)
    if handler := library.method(owner, name):
        return _Method(name, handler, owner)
    if isinstance(owner, Tensor) and name in ("T", "shape", "size", "ndim"):
        value = getattr(owner.items, name)
        return Tensor(value.flat, value.shape) if name == "T" else value
    if isinstance(owner, Symbolic):
        remedy = remedies.for_attribute(owner, name)
        raise Refusal(f"{describe(owner)} has no attribute {name!r} in a kernel; {remedy}")
    if not in_python(hasattr, owner, name):
        what = getattr(owner, "__name__", describe(owner))
        remedy = remedies.for_constant_attribute(owner, name)
        raise Refusal(f"{what} has no attribute {name!r}{remedy}")
    return adopt(getattr(owner, name))


def evaluate_call(frame: Frame, node: ast.Call, *, discarded: bool = False) -> object:
    function = expressions.evaluate(frame, node.func)
    args, named = expressions.spread(frame, node.args), dict[str, object]()
    for keyword in node.keywords:
        value = expressions.evaluate(frame, keyword.value)
        for name, item in (
            [(keyword.arg, value)] if keyword.arg else expressions.mapping_items(value)
        ):
            if name in named:
                raise Refusal(f"the argument {name!r} is given twice; drop one")
            named[name] = item
    if discarded and isinstance(function, Definition) and function.program.stores:
        raise Refusal(
            f"inside a kernel, {function.program.name!r} writes none of its arguments; "
            "assign what it returns"
        )
    frame.translation.calls.append(node)
    try:
        result = call(frame, function, args, named)
    finally:
        frame.translation.calls.pop()
    if (
        discarded
        and not _has_effect(function, args)
        and any(isinstance(part, Tensor) for part in [result, *(children(result) or ())])
    ):
        raise Refusal("a vector is a value, so a call cannot change one; assign what this returns")
    return result


def _has_effect(function: object, args: Sequence[object]) -> bool:
    return isinstance(getattr(function, "__self__", None), draws.Generator) or any(
        isinstance(arg, TableView) and arg.slot.role.is_written for arg in args
    )


def call(
    frame: Frame, function: Any, args: Sequence[object], named: Mapping[str, object]
) -> object:
    if isinstance(function, Closure):
        return _inline(frame, function, args, named)
    if isinstance(function, _Method):
        return _handle(frame, function.name, function.handler, [function.owner, *args], named)
    if not callable(function):
        raise Refusal(f"{describe(function)} cannot be called; is an operator missing?")
    name = getattr(function, "__name__", type(function).__name__)
    if isinstance(function, Hashable) and (handler := library.handler(function)):
        return _handle(frame, name, handler, args, named)
    if isinstance(function, Hashable) and (written := library.written(function)):
        return call(frame, written, args, named)
    if function is hawk.math.rng:
        stream = frame.translation.streams.at(frame.translation.calls)
        return _handle(frame, name, library.generator, [stream, *args], named)
    if function is super:
        return in_python(super, *(args or _own_class_and_object(frame)))
    if _overrides_call(function):
        return call(frame, function.__call__, args, named)
    if isinstance(function, MethodWrapperType) and name == "__call__":  # as super() gives it
        return call(frame, function.__objclass__.__call__, [function.__self__, *args], named)
    if isinstance(function, Primitive):
        return inline_primitive(frame, call, function, args, named)
    if isinstance(function, Definition):
        return inline_kernel(frame, function, args, named)
    if function is functools.partial.__call__ and args:
        function, *args = args
    if isinstance(function, functools.partial):
        return call(frame, function.func, [*function.args, *args], {**function.keywords, **named})
    if isinstance(function, type) and issubclass(function, tuple) and hasattr(function, "_make"):
        return in_python(function, *args, **named)
    if not _is_foreign(function):
        if isinstance(function, MethodType):
            return call(frame, function.__func__, [function.__self__, *args], named)
        if isinstance(function, FunctionType):
            if function in _CUBIC and args and isinstance(args[0], Tensor):
                count = _CUBIC[function] * args[0].items.size ** 1.5
                require_room(round(count), f"{name} of {describe(args[0])}")
            closures = frame.translation.closures
            if function not in closures:
                closures[function] = Closure.of(function)
            is_ours = function.__module__.startswith("hawk.math.") if function.__module__ else False
            return _inline(frame, closures[function], args, named, is_ours=is_ours)
        if isinstance(function.__call__, MethodType):
            return call(frame, function.__call__, args, named)
    raise Refusal(f"a kernel cannot call {name!r}; {remedies.for_function(function, name)}")


def _overrides_call(function: object) -> bool:
    """Whether it is of a user's subclass, with a `__call__` of its own, of a class that we know."""
    if not isinstance(function, functools.partial | Definition | Primitive):
        return False
    owner = next(kind for kind in type(function).__mro__ if "__call__" in vars(kind))
    return owner is not functools.partial and not owner.__module__.startswith("hawk.")


def _own_class_and_object(frame: Frame) -> list[object]:
    """What `super()` with no arguments stands for."""
    return [frame.scope.lookup("__class__"), next(iter(frame.arguments.values()), None)]


def _is_foreign(function: object) -> bool:
    """Whether a function is of a library whose source would only end in an obscure refusal."""
    module = getattr(function, "__module__", type(function).__module__) or ""
    package = module.partition(".")[0]
    return package in sys.stdlib_module_names or package in (np.__name__, "scipy")


def _handle(
    frame: Frame,
    name: str,
    handler: Callable[..., object],
    args: Sequence[object],
    named: Mapping[str, object],
) -> object:
    try:
        _signature_of(handler).bind(frame.scalars, *args, **named)
    except TypeError as error:
        raise Refusal(
            f"in a kernel, {name}() cannot be called like this: {error}; "
            f"it takes {_parameters(name, handler)}"
        ) from None
    if name in ("min", "max", "sorted") and named.get("key") is not None:
        key = named["key"]
        named = {**named, "key": lambda item: call(frame, key, [item], {})}
    return handler(frame.scalars, *map(adopt, args), **{k: adopt(v) for k, v in named.items()})


_signature_of = functools.cache(inspect.signature)


def _parameters(name: str, handler: Callable[..., object]) -> str:
    """Those that the user gives, in words."""
    _, *parameters = _signature_of(handler).parameters.values()
    if all(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters):
        return "its arguments by position" if parameters else "no arguments"
    return ", ".join(parameter.name for parameter in parameters[name == "rng" :])


def _inline(
    frame: Frame,
    closure: Closure,
    args: Sequence[object],
    named: Mapping[str, object],
    *,
    is_ours: bool = False,
) -> object:
    """A function of ours needs no checks but those that it asks for."""
    try:
        bound = closure.signature.bind(*args, **named)
    except TypeError as error:
        signature = str(closure.signature).replace("self, ", "" if is_ours else "self, ")
        raise Refusal(
            f"{closure.name}{signature} cannot be called like this: {error}; match its parameters"
        ) from None
    bound.apply_defaults()
    translation = frame.translation
    frame.builder.call(translation.depth, is_ours=is_ours)
    checked = frame.scalars.checked
    translation.depth += 1
    frame.scalars.checked &= not is_ours
    try:
        result = statements.run_function(Frame(translation, closure, bound.arguments))
    finally:
        translation.depth -= 1
        frame.scalars.checked = checked
    frame.move(frame.line)
    return result
