"""`primitive`: a helper whose derivatives are given rather than derived."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

from hawk.errors import BadType, can_call
from hawk.frontend.evaluate.primitives import Primitive

_Rule = Callable[..., Any]
_Function = TypeVar("_Function", bound=_Rule)


def primitive(
    name: str, *, vjp: _Rule | None = None, jvp: _Rule | None = None
) -> Callable[[_Function], _Function]:
    """Makes a decorator that gives a helper its own derivative rules, in the kernel language.

    A derivative that needs a rule which is left out is refused.

    Args:
        name: What errors call the helper.
        vjp: `vjp(*inputs, bar)` returns a gradient, or None, for each input.
        jvp: `jvp(*inputs, *tangents)` returns the result's tangent.

    Returns:
        The decorator. What it gives is called as the helper is.

    Examples:
        >>> import hawk
        >>> @primitive("straight", vjp=lambda x, bar: bar, jvp=lambda x, dot: dot)
        ... def straight(x):
        ...     return hawk.math.floor(x)
        >>> hawk.diff.vjp(hawk.kernel("def f(x: Scalar): return 3 * straight(x)"))([2.5], 1.0)
        array([3.])
    """
    if not isinstance(name, str) or not name:
        raise BadType(
            f"hawk.ext.primitive: the name {name!r} is no text; "
            "write @primitive('name', vjp=..., jvp=...)"
        )
    who = f"hawk.ext.primitive: {name!r}"
    rules = {mode: rule for mode, rule in (("jvp", jvp), ("vjp", vjp)) if rule is not None}
    for mode, rule in rules.items():
        if not can_call(rule):
            raise BadType(f"{who} has {rule!r} as its {mode}; give a function")

    def decorate(function: _Function) -> _Function:
        if not inspect.isfunction(function):
            raise BadType(f"{who} takes a Python function, not {function!r}; write a def")
        for parameter in inspect.signature(function).parameters.values():
            if parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD):
                raise BadType(
                    f"{who} has the parameter {parameter.name!r}, which its rules cannot be "
                    "given by position; make it a plain one"
                )
        return cast(_Function, Primitive(name, function, rules))

    return decorate
