"""Calls a value: the library's functions go to the library, and the rest are inlined."""

import ast
import functools
import sys
from collections.abc import Mapping, Sequence
from types import FunctionType, MethodType, MethodWrapperType
from typing import Any

import numpy as np

from hawk.definition import Definition
from hawk.errors import Uncallable
from hawk.frontend.evaluate import owners
from hawk.frontend.evaluate.closure import Closure
from hawk.frontend.evaluate.frame import AT_TRANSLATION, Frame, Staged, overriding
from hawk.frontend.evaluate.primitives import Primitive, inline_primitive
from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.values.instances import Super, is_ordering, special
from hawk.frontend.values.model import Instance
from hawk.frontend.values.objects import describe
from hawk.frontend.values.trees import in_method


def call_at(
    frame: Frame, node: ast.Call, function: Any, args: Sequence[object], named: Mapping[str, object]
) -> object:
    """As `call`, for the call `node` of the source, whose place tells random streams apart."""
    frame.translation.calls.append(node)  # `overriding` would show in the time to compile
    try:
        return call(frame, function, args, named)
    finally:
        frame.translation.calls.pop()


def call(
    frame: Frame, function: Any, args: Sequence[object], named: Mapping[str, object]
) -> object:
    """The result of calling `function`, whatever kind of callable it is."""
    if isinstance(function, Closure):
        return inline(frame, function, args, named)
    if isinstance(function, Instance) and (method := special(function, "__call__")):
        return call(frame, method, [function, *args], named)
    if not callable(function) or isinstance(function, Uncallable):
        raise Refusal(f"{describe(function)} cannot be called; is an operator missing?")
    if isinstance(getattr(function, "__origin__", None), type):  # as Box[float]
        function = function.__origin__
    implementation = frame.library.for_objects(function, args, named)
    if implementation := implementation or frame.library.implementation(function):
        return implementation(frame, args, named)
    name = getattr(function, "__name__", type(function).__name__)
    if function is super:
        after, owner = args or _own_class_and_object(frame)
        return (
            Super(after, owner) if isinstance(owner, Instance) else in_python(super, after, owner)
        )
    if _overrides_call(function):
        return call(frame, function.__call__, args, named)
    if isinstance(function, MethodWrapperType) and name == "__call__":  # as super() gives it
        return call(frame, function.__objclass__.__call__, [function.__self__, *args], named)
    if isinstance(function, Staged):
        return function.evaluate(frame, args, named)
    if isinstance(function, FunctionType) and function in AT_TRANSLATION:
        return in_python(function, *args, **named)
    if isinstance(function, Primitive):
        return inline_primitive(frame, call, function, args, named)
    if isinstance(function, Definition):
        from hawk.frontend.evaluate.kernel_calls import inline_kernel

        return inline_kernel(frame, function, args, named)
    if function is functools.partial.__call__ and args:
        function, *args = args
    if isinstance(function, functools.partial):
        return call(frame, function.func, [*function.args, *args], {**function.keywords, **named})
    if isinstance(function, type) and issubclass(function, tuple) and hasattr(function, "_make"):
        return in_method(function, *args, **named)
    if isinstance(function, MethodType) and _is_of_named_tuple(function):
        return in_method(function, *args, **named)
    is_method = isinstance(function, MethodType)
    if is_method and (isinstance(function.__self__, Instance) or not _is_foreign(function)):
        return call(frame, function.__func__, [function.__self__, *args], named)
    if not _is_foreign(function):
        if isinstance(function, FunctionType):
            return inline(frame, function, args, named)
        if isinstance(function.__call__, MethodType):
            return call(frame, function.__call__, args, named)
    remedy = frame.library.remedy_for_function(function, name)
    raise Refusal(f"a kernel cannot call {name!r}; {remedy}")


def _overrides_call(function: object) -> bool:
    """Whether it is of a user's subclass, with a `__call__` of its own, of a class that we know."""
    if not isinstance(function, functools.partial | Definition | Primitive):
        return False
    owner = next(kind for kind in type(function).__mro__ if "__call__" in vars(kind))
    return owner is not functools.partial and not owner.__module__.startswith("hawk.")


def _is_of_named_tuple(method: MethodType) -> bool:
    return hasattr(method.__self__, "_fields") and method.__name__ in (
        "_asdict",
        "_make",
        "_replace",
    )


def _own_class_and_object(frame: Frame) -> list[object]:
    """What `super()` with no arguments stands for."""
    return [frame.lookup("__class__"), next(iter(frame.arguments.values()), None)]


def _is_foreign(function: object) -> bool:
    """Whether a function is of a package whose source would only end in an obscure refusal."""
    module = getattr(function, "__module__", type(function).__module__) or ""
    package = module.partition(".")[0]
    if is_ordering(function):
        return False
    return package in sys.stdlib_module_names or package in (np.__name__, "scipy")


def inline(
    frame: Frame,
    function: Closure | FunctionType,
    args: Sequence[object],
    named: Mapping[str, object],
    *,
    is_library: bool = False,
    has_arrays: bool = True,
) -> object:
    """Evaluates a function's body in a new frame. The library's gets no implicit checks."""
    translation, scalars = frame.translation, frame.scalars
    closure = function if isinstance(function, Closure) else translation.closure_of(function)
    try:
        bound = closure.signature.bind(*args, **named)
    except TypeError as error:
        signature = str(closure.signature)
        if is_library:
            signature = signature.replace("self, ", "")
        raise Refusal(
            f"{closure.name}{signature} cannot be called like this: {error}; match its parameters"
        ) from None
    bound.apply_defaults()
    frame.builder.call(translation.depth, is_library=is_library)
    checked, has_arrays = scalars.checked and not is_library, scalars.has_arrays and has_arrays
    with (
        overriding(translation, depth=translation.depth + 1),
        overriding(scalars, checked=checked, has_arrays=has_arrays),
    ):
        callee, donated = Frame(translation, closure, bound.arguments), translation.donated
        heirs = [name for name, value in bound.arguments.items() if value is donated]
        if donated is None or not heirs or is_library:
            result = translation.run(callee)
        else:
            with overriding(translation, donated=None), owners.lent(donated, (callee, heirs[0])):
                result = translation.run(callee)
    frame.move(frame.line)
    return result
