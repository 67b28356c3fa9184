"""The evaluator's state: one call under evaluation, and what all the calls of a kernel share."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, Protocol, TypeVar

from hawk.declarations import Declaration
from hawk.errors import suggestion
from hawk.frontend.evaluate import owners, unbound
from hawk.frontend.evaluate.closure import Closure, Scope
from hawk.frontend.evaluate.flow import Flow
from hawk.frontend.evaluate.streams import Streams
from hawk.frontend.refusal import Refusal
from hawk.frontend.values import grouping, sweeps
from hawk.frontend.values.buffers import View
from hawk.frontend.values.iteration import reject_generator, unrolled, with_length
from hawk.frontend.values.model import UNASSIGNED, LocalList, Pair, Unusable
from hawk.frontend.values.objects import describe, from_python, is_array
from hawk.frontend.values.pairs import parts_of, real_of
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.slots import storable
from hawk.groups import NO_GROUPS, Groups, root_of
from hawk.ir import Role, Slot, Value
from hawk.ir.nodes import Location

#: The variable that holds what a function returns.
RESULT = "the result"

_Function = TypeVar("_Function", bound=Callable[..., object])

#: Evaluates one call, from the caller's frame and the arguments by position and by name.
Implementation = Callable[["Frame", Sequence[object], Mapping[str, object]], object]


class Library(Protocol):
    """What the evaluator asks about the functions and attributes that the user did not write."""

    def implementation(self, function: object) -> Implementation | None:
        """What stands for `function` in a kernel, if the library knows it."""

    def attribute(self, scalars: Scalars, owner: Any, name: str) -> object:
        """The value of `owner.name`."""

    def for_objects(
        self, function: object, args: Sequence[object], named: Mapping[str, object]
    ) -> Implementation | None:
        """What stands for a call that makes or takes a complex number or a user's object."""

    def complex_attribute(self, frame: Frame, owner: Pair, name: str) -> object:
        """The value of `owner.name`."""

    def complex_operator(self, frame: Frame, op: ast.AST, operands: Sequence[object]) -> object:
        """The result of an operator, some operand of which is complex."""

    def routine(self, name: str) -> Callable[..., object]:
        """The function in the kernel language that computes an operation of the IR."""

    def is_itemwise(self, function: object) -> bool:
        """Whether a function of one array works item by item, so that it can join a loop."""

    def marks_rare(self, function: object) -> bool:
        """Whether `if function(test)` means `if test`, and says that few samples pass."""

    def remedy_for_function(self, function: object, name: str) -> str:
        """What to write in place of a function that a kernel cannot call."""

    def remedy_for_name(self, name: str) -> str:
        """How to define a name that is missing."""


class Staged(ABC):
    """A function that writes its own code where a kernel calls it."""

    @abstractmethod
    def evaluate(self, frame: Frame, args: Sequence[object], named: Mapping[str, object]) -> object:
        """Gives the result of a call."""

    def __call__(self, *args: Any, **named: Any) -> Any:
        raise TypeError("only a kernel can call this")


#: The functions that Python runs when a kernel calls them, since they only make other functions.
AT_TRANSLATION: set[Callable[..., object]] = set()


def at_translation(function: _Function) -> _Function:
    """Adds a function to those."""
    AT_TRANSLATION.add(function)
    return function


@contextmanager
def overriding(owner: object, **attributes: object) -> Iterator[None]:
    """Gives attributes of `owner` other values, until the `with` ends or is refused."""
    before = {name: getattr(owner, name) for name in attributes}
    try:
        for name, value in attributes.items():
            setattr(owner, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(owner, name, value)


class LoopMemo:
    """The values that a loop last gave, for the sake of their kinds, and its inner loops' memos.

    A loop evaluates its body again when a kind widens. If the loops inside started afresh each
    time, the work would double with every level of nesting.
    """

    def __init__(self) -> None:
        self.results: dict[str, object] = {}
        self.visits: Counter[ast.AST] = Counter()
        self._inner: dict[tuple[ast.AST, int], LoopMemo] = {}

    def inner(self, node: ast.AST) -> LoopMemo:
        """The memo for this visit to an inner loop, which unrolling or a helper may repeat."""
        self.visits[node] += 1
        return self._inner.setdefault((node, self.visits[node]), LoopMemo())


class Translation:
    """What all the frames of one kernel share. `run` evaluates a frame's function."""

    def __init__(self, scalars: Scalars, library: Library, run: Callable[[Frame], object]) -> None:
        self.scalars, self.library, self.run = scalars, library, run
        self.closure_of = cache(Closure.of)
        self.depth = 0
        #: The functions that are being evaluated, outermost first.
        self.frames: list[Frame] = []
        #: Those that have had a name which may not be read.
        self.outdating: set[Frame] = set()
        #: How many copies of the code at hand the unrolled loops around it make.
        self.copies = 1
        self.memo = LoopMemo()
        #: The numbers of the iterations of the loops that are to be unrolled at the end.
        self.flattened: set[Value] = set()
        #: The calls that are being evaluated, outermost first.
        self.calls: list[ast.Call] = scalars.heap.calls
        #: A value that a variable owns, and gives up for the result of the call that gets it.
        self.donated: View | None = None
        self.streams = Streams()
        #: The primitives whose derivative rules are being evaluated.
        self.active_rules: list[object] = []


class Frame:
    """A function that is being inlined, or the kernel itself, whose `slots` are then given."""

    def __init__(
        self,
        translation: Translation,
        closure: Closure,
        arguments: Mapping[str, object],
        slots: Iterable[Slot] = (),
        groups: Groups = NO_GROUPS,
    ) -> None:
        self.translation, self.closure, self.arguments = translation, closure, arguments
        self.scalars, self.builder = translation.scalars, translation.scalars.builder
        self.library = translation.library
        variables = {**dict.fromkeys(closure.locals, UNASSIGNED), **arguments}
        self.flow = Flow(self.scalars, variables, closure.node)
        self.scope: Scope = self.flow.variables, *closure.scope
        #: By parameter: its slot. Of several, it is one that is written, if any is.
        self.slots: dict[str, Slot] = {}
        self.groups, self._all_slots = groups, [*slots]
        for slot in sorted(self._all_slots, key=lambda slot: bool(groups) and slot.role.is_written):
            self.slots[root_of(slot.name, groups)] = slot
        #: The innermost loop, and the variables that its `break` and `continue` take along.
        self.loop: tuple[ast.AST, list[str]] = closure.node, []
        #: The parameters that still name the caller's value, and the lines that change those.
        self.borrowed = set(arguments) - set(self.slots)
        self.changed: dict[str, int] = {}
        #: The names that still hold an item which a `for` gave them.
        self.loop_items: set[str] = set()
        #: The name that each second name, slice or row was taken from.
        self.sources: dict[str, str] = {}
        #: The origins of each number taken as `a[i, ...]`, which in NumPy is a view.
        self.item_views: dict[str, frozenset[object]] = {}
        #: Why a name may not be read until it is bound again.
        self.outdated: dict[str, str] = {}
        self.has_closures = False
        #: Whether it is the library's code that a kernel calls, whose lines the user never saw.
        self.is_library = translation.depth > 0 and not self.scalars.checked
        self.line = closure.node.lineno
        #: The statement that is being executed, or a lambda.
        self.statement: ast.AST = closure.node

    def lookup(self, name: str) -> object:
        for variables in self.scope:
            if name in variables:
                value = variables[name]
                if isinstance(value, Unusable):
                    raise value.refusal(repr(name))
                for owner in self.translation.outdating:
                    if name in owner.outdated and variables is owner.flow.variables:
                        raise Refusal(owner.outdated[name])
                unbound.require_bound(self.scalars, variables, name)
                return from_python(value)
        hint = suggestion(name, (other for names in self.scope[:-1] for other in names))
        hint = f"{hint} If not," if hint else ";"
        remedy = self.library.remedy_for_name(name)
        raise Refusal(f"{name!r} is not defined{hint} {remedy} above the kernel")

    def move(self, line: int) -> None:
        """Makes `line` the place of what is written or refused next."""
        self.line = line
        if self.scalars.checked:  # the operations of hawk.math belong to the line that calls it
            self.builder.location = Location(self.closure.source.file, line)

    def place(self) -> tuple[str, str]:
        """The current "file:line", and that line's text."""
        source = self.closure.source
        return f"{source.file}:{self.line}", source.line(self.line)

    def bind(self, name: str, value: object, *, may_overwrite: bool = True) -> None:
        """Does `name = value`. It `may_overwrite` the old value, if nothing still uses that."""
        reject_generator(value)
        self.borrowed.discard(name)
        self.loop_items.discard(name)
        self.outdated.pop(name, None)
        self.sources.pop(name, None)
        self.item_views.pop(name, None)
        self._store(name, value, may_overwrite=may_overwrite)
        self.flow.note_bound(name)

    def outdate(self, name: str, reason: str) -> None:
        """Refuses to read a name until it is bound again, also in the functions defined here."""
        self.outdated[name] = reason
        self.translation.outdating.add(self)

    def update(self, name: str, old: object, value: object) -> None:
        """Replaces the value `old` of a name, as `+=` or an assignment to an item does."""
        if name not in self.flow.variables:
            raise Refusal(f"{name!r} belongs to the code around this function; change a local copy")
        old = real_of(old)
        if is_array(old) and name in self.loop_items:
            raise Refusal(
                f"a vector is a value, so changing {name!r} would not change the sequence that it "
                f"came from; assign to sequence[i], or start with {name} = {name}.copy()"
            )
        if is_array(old) and name in self.borrowed:
            self.changed.setdefault(name, self.line)
        self._store(name, value, is_final=owners.is_owner((self, name), value))

    def own(self, name: str) -> None:
        """Has a name hold its value, if that is large, in a buffer that it can change in place."""
        if self.scalars.has_arrays and owners.is_large_value(value := self.flow.get(name)):
            self.flow.assign(name, owners.owned(self.scalars, (self, name), value))

    def _store(
        self, name: str, value: object, *, may_overwrite: bool = True, is_final: bool = False
    ) -> None:
        slot = self.slots.get(name)
        if slot and name in self.groups and not self.groups[name].is_complex:
            old = self.flow.get(name)
            grouping.require_storable(self.scalars, name, self._all_slots, self.groups, old, value)
            slot = None
        if slot and slot.axes:
            raise Refusal(
                f"{name!r} is {Declaration.of(slot)}; assign to an item, or use another name"
            )
        if slot and not slot.role.is_written:
            mutable = Declaration.of(slot)._replace(role=Role.MUTABLE)
            raise Refusal(
                f"{name!r} is read-only; declare it {mutable} to assign to it, or use another name"
            )
        scalars, old = self.scalars, self.flow.get(name)
        if slot and name in self.groups:
            value = Pair(*(storable(scalars, slot, part) for part in parts_of(scalars, value)))
        elif slot and not is_final:
            value = storable(scalars, slot, value)
        if scalars.heap.buffers and not is_final and value is not old:
            is_own = may_overwrite and owners.is_owner((self, name), old)
            if is_own and isinstance(old, View) and owners.can_overwrite(scalars, old, value):
                sweeps.assign(scalars, old, value)
                value = old
            else:
                value = owners.kept(scalars, value)
        self.flow.assign(name, value)


def unpack(
    scalars: Scalars, target: ast.expr, value: object, assign: Callable[[ast.expr, object], None]
) -> None:
    """Matches `value` to a target that may be a tuple, and gives each part to `assign`."""
    if not isinstance(target, ast.Tuple | ast.List):
        assign(target, value)
        return
    if not any(isinstance(part, ast.Starred) for part in target.elts):
        value = with_length(scalars, value, len(target.elts))
    items, targets = unrolled(value), list(target.elts)
    for i, part in enumerate(targets):
        if isinstance(part, ast.Starred) and len(items) >= len(targets) - 1:
            end = i + len(items) - len(targets) + 1
            targets[i], items[i:end] = part.value, [LocalList(items[i:end], None)]
    if len(items) != len(targets):
        raise Refusal(f"{describe(value)} does not unpack into {len(targets)} names; match the two")
    for part, item in zip(targets, items, strict=True):
        unpack(scalars, part, item, assign)
