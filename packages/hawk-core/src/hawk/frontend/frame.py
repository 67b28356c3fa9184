"""One call of a function under evaluation: its names, its place in the source and its flow."""

from __future__ import annotations

import ast
import builtins
import inspect
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from types import FunctionType
from typing import NamedTuple

import hawk.math
from hawk.errors import suggestion
from hawk.frontend.flow import Flow
from hawk.frontend.names import Usage, assigned_names
from hawk.frontend.refusal import Refusal
from hawk.frontend.scalars import Scalars
from hawk.frontend.source import FunctionNode, Source, definition_of
from hawk.frontend.streams import Streams
from hawk.frontend.values import UNASSIGNED, Unusable, adopt
from hawk.ir.nodes import Location, Slot

#: The variable that holds what a function returns.
RESULT = "the result"


class Scope:
    """Names, and the scope to look in for the rest."""

    def __init__(self, variables: Mapping[str, object], parent: Scope | None = None) -> None:
        self.variables, self.parent = variables, parent

    def lookup(self, name: str) -> object:
        scope: Scope | None = self
        known: list[Mapping[str, object]] = []
        while scope and name not in scope.variables:
            known.append(scope.variables)
            scope = scope.parent
        if scope is None:
            hint = suggestion(name, (other for names in known[:-1] for other in names))
            hint = f"{hint} If not," if hint else ";"
            raise Refusal(f"{name!r} is not defined{hint} {_way_to_define(name)} above the kernel")
        value = scope.variables[name]
        if isinstance(value, Unusable):
            raise Refusal(f"{name!r} {value.reason}")
        return adopt(value)


def _way_to_define(name: str) -> str:
    is_math = name in hawk.math.__all__
    return f"write 'from hawk.math import {name}'" if is_math else "define or import it"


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
        code = function.__code__
        if code.co_flags & (
            inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
        ):
            raise Refusal(f"{code.co_name!r} is a generator or a coroutine; return a tuple")
        cells: dict[str, object] = {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            try:
                cells[name] = cell.cell_contents
            except ValueError:
                cells[name] = Unusable("has no value yet; assign it above the kernel")
        scope = Scope(cells, Scope(function.__globals__, Scope(vars(builtins))))
        names = code.co_varnames[: code.co_argcount]
        defaults = dict(zip(names[::-1], (function.__defaults__ or ())[::-1], strict=False))
        return cls(*definition_of(function), scope, defaults | (function.__kwdefaults__ or {}))

    def __call__(self, *args: object, **named: object) -> object:
        raise Refusal("Python cannot call a function that the kernel defines; call it yourself")


def _signature(args: ast.arguments, defaults: Mapping[str, object]) -> inspect.Signature:
    parameter = inspect.Parameter
    groups = [
        (args.posonlyargs, parameter.POSITIONAL_ONLY),
        (args.args, parameter.POSITIONAL_OR_KEYWORD),
        ([args.vararg] if args.vararg else [], parameter.VAR_POSITIONAL),
        (args.kwonlyargs, parameter.KEYWORD_ONLY),
        ([args.kwarg] if args.kwarg else [], parameter.VAR_KEYWORD),
    ]
    return inspect.Signature(
        [
            parameter(arg.arg, kind, default=defaults.get(arg.arg, parameter.empty))
            for group, kind in groups
            for arg in group
        ]
    )


class Target(NamedTuple):
    """Where `break` and `continue` go, and the variables that they take along."""

    leave: Hashable
    skip: Hashable
    names: list[str]


class Precedent:
    """The values, and so the kinds, that a loop left, and the precedents of the loops inside it.

    A loop evaluates its body again when a kind widens. If the loops inside started afresh each
    time, the work would double with every level of nesting.
    """

    def __init__(self) -> None:
        self.left: dict[str, object] = {}
        self.met: Counter[ast.AST] = Counter()
        self._inner: dict[tuple[ast.AST, int], Precedent] = {}

    def inner(self, node: ast.AST) -> Precedent:
        self.met[node] += 1
        return self._inner.setdefault((node, self.met[node]), Precedent())


class Translation:
    """What all the frames of one kernel share."""

    def __init__(self, scalars: Scalars) -> None:
        self.scalars = scalars
        self.closures: dict[FunctionType, Closure] = {}
        self.depth = 0
        #: How many copies of the code at hand the unrolled loops around it make.
        self.copies = 1
        self.precedent = Precedent()
        #: The calls that are being evaluated, outermost first.
        self.calls: list[ast.Call] = []
        self.streams = Streams()
        #: The primitives whose rules are being evaluated.
        self.ruling: list[object] = []


class Frame:
    """A function that is being inlined, or the kernel itself, whose `slots` are then given."""

    def __init__(
        self,
        translation: Translation,
        closure: Closure,
        arguments: Mapping[str, object],
        slots: Iterable[Slot] = (),
    ) -> None:
        self.translation, self.closure = translation, closure
        self.scalars, self.builder = translation.scalars, translation.scalars.builder
        self.flow = Flow(self.scalars, {**dict.fromkeys(closure.locals, UNASSIGNED), **arguments})
        self.scope = Scope(self.flow.variables, closure.scope)
        self.slots = {slot.name: slot for slot in slots}
        self.targets: list[Target] = []
        #: The parameters that still name the caller's value, and the lines that change those.
        self.borrowed = set(arguments) - set(self.slots)
        self.changed: dict[str, int] = {}
        #: The names that still hold an item which a `for` gave them.
        self.loop_items: set[str] = set()
        self.arguments = arguments
        self.has_closures = False
        #: Whether it is code of ours that a kernel calls, whose lines mean nothing to the user.
        self.is_library = translation.depth > 0 and not self.scalars.checked
        self.line = closure.node.lineno

    def move(self, line: int) -> None:
        """Make `line` the place of what is written or refused next."""
        self.line = line
        if self.scalars.checked:  # the operations of hawk.math belong to the line that calls it
            self.builder.location = Location(self.closure.source.file, line)

    def place(self) -> tuple[str, str]:
        source = self.closure.source
        return f"{source.file}:{self.line}", source.line(self.line)
