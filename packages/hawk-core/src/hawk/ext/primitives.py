"""`primitive`: a helper whose derivatives are given rather than derived."""

import inspect
from collections.abc import Callable
from typing import Any

from hawk.errors import BadType

_Function = Callable[..., Any]


def primitive(
    name: str, *, vjp: _Function | None = None, jvp: _Function | None = None
) -> Callable[[_Function], _Function]:
    """A decorator that gives a helper its own derivative rules, written in the kernel language.

    `vjp(*inputs, bar)` returns a gradient, or None, for each input. `jvp(*inputs, *tangents)`
    returns the result's tangent. A derivative that needs a rule which is left out is refused.

    >>> import hawk
    >>> @primitive("straight", vjp=lambda x, bar: bar, jvp=lambda x, dot: dot)
    ... def straight(x):
    ...     return hawk.math.floor(x)
    >>> hawk.diff.vjp(hawk.kernel("def f(x: Scalar): return 3 * straight(x)"))([2.5], 1.0)
    array([3.])
    """
    from hawk.frontend.evaluate.primitives import Primitive

    if not isinstance(name, str) or not name:
        raise BadType(
            f"hawk.ext.primitive: the name {name!r} is no text; "
            "write @primitive('name', vjp=..., jvp=...)"
        )
    who = f"hawk.ext.primitive: {name!r}"
    rules = {mode: rule for mode, rule in (("jvp", jvp), ("vjp", vjp)) if rule is not None}
    for mode, rule in rules.items():
        if not callable(rule):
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
        return Primitive(name, function, rules)

    return decorate
