"""A function that can be inlined: its syntax tree, its parameters and the names around it."""

from __future__ import annotations

import ast
import builtins
import inspect
from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any

from hawk.frontend.refusal import Refusal
from hawk.frontend.source.definitions import FunctionNode, Source, definition_of
from hawk.frontend.source.names import Usage, assigned_names
from hawk.frontend.values.model import Unusable, shown_as

_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR

#: Where to look a name up, innermost first. Python's builtins come last.
Scope = tuple[Mapping[str, object], ...]


@shown_as("function")
class Closure:
    """A function that can be inlined, whether Python made it or the kernel did."""

    def __init__(
        self, source: Source, node: FunctionNode, scope: Scope, defaults: Mapping[str, object]
    ) -> None:
        self.source, self.node, self.scope = source, node, scope
        self.name = node.name if isinstance(node, ast.FunctionDef) else "lambda"
        self.signature = _signature(node.args, defaults)
        self.locals = assigned_names(node.body if isinstance(node.body, list) else [node.body])
        self.usage = Usage(node)

    @classmethod
    def of(cls, function: FunctionType) -> Closure:
        """The closure of a Python function, with the values that its cells have now."""
        code = function.__code__
        if code.co_flags & _SUSPENDS:
            raise Refusal(f"{code.co_name!r} is a generator or a coroutine; return a tuple")
        cells: dict[str, object] = {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            try:
                cells[name] = cell.cell_contents
            except ValueError:
                cells[name] = Unusable("has no value yet; assign it above the kernel")
        scope = cells, function.__globals__, vars(builtins)
        names = code.co_varnames[: code.co_argcount]
        defaults = dict(zip(names[::-1], (function.__defaults__ or ())[::-1], strict=False))
        return cls(*definition_of(function), scope, defaults | (function.__kwdefaults__ or {}))

    def __call__(self, *args: object, **named: object) -> object:
        raise Refusal("Python cannot call a function that the kernel defines; call it yourself")


def _signature(args: ast.arguments, defaults: Mapping[str, object]) -> inspect.Signature:
    parameter = inspect.Parameter
    groups: list[tuple[Sequence[ast.arg | None], Any]] = [
        (args.posonlyargs, parameter.POSITIONAL_ONLY),
        (args.args, parameter.POSITIONAL_OR_KEYWORD),
        ([args.vararg], parameter.VAR_POSITIONAL),
        (args.kwonlyargs, parameter.KEYWORD_ONLY),
        ([args.kwarg], parameter.VAR_KEYWORD),
    ]
    kinds = {arg.arg: kind for group, kind in groups for arg in group if arg}
    return inspect.Signature(
        [parameter(n, kind, default=defaults.get(n, parameter.empty)) for n, kind in kinds.items()]
    )
