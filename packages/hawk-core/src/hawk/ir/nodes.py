"""The data structures of the IR: typed scalar SSA with nested `if` and `loop` regions.

A program is a function of one sample. It loads rows of its slots, and yields the values to store
in them. All loads precede all stores, so one array may serve as an input and an output. Tables and
series have no rows: they are read and written where they lie, at run-time indices.

A slot may be in memory instead. The program then uses its `array`, and none of its rows.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from hawk.ir.memory import SMALL, Attribute, Element, Role, Row, Scratch, Slot
from hawk.ir.types import Type
from hawk.ir.values import Value, Var


class Location(NamedTuple):
    """A line of the user's source."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Op(NamedTuple):
    """A statement that applies one operation, such as `add` or `load`.

    Args:
        name: The operation's name.
        operands: The values that it takes.
        results: The variable that it defines, if any.
        attribute: What it needs besides values, such as the `Row` of a `load`.
        location: The line of source that it came from.

    Examples:
        >>> from hawk.ir import Const
        >>> x, y = Var(Type.F64), Var(Type.F64)
        >>> Op("mul", (x, Const(Type.F64, 2)), (y,)).operands[1]
        f64(2.0)
    """

    name: str
    operands: tuple[Value, ...]
    results: tuple[Var, ...]
    attribute: Attribute = None
    location: Location | None = None


class Region(NamedTuple):
    """A block of statements, such as a program's body or one side of an `If`.

    Args:
        statements: The statements, in order.
        yields: The values that it hands to the statement or the program around it.

    Examples:
        >>> from hawk.ir import Const
        >>> Region((), (Const(Type.I64, 1),))
        Region(statements=(), yields=(i64(1),))
    """

    statements: tuple[Statement, ...]
    yields: tuple[Value, ...]


class If(NamedTuple):
    """A statement that runs one of two regions.

    Args:
        condition: A bool.
        then: Runs where the condition holds.
        otherwise: Runs elsewhere.
        results: Receive what the chosen region yields.
        rare: A hint that few samples take `then`.
        location: The line of source that it came from.

    Examples:
        >>> from hawk.ir import Const
        >>> one, two = (Region((), (Const(Type.I64, k),)) for k in (1, 2))
        >>> If(Var(Type.BOOL), one, two, (Var(Type.I64),)).otherwise.yields
        (i64(2),)
    """

    condition: Value
    then: Region
    otherwise: Region
    results: tuple[Var, ...]
    rare: bool = False
    location: Location | None = None


class Loop(NamedTuple):
    """A statement that repeats `body` until it reaches `limit` or yields a false first value.

    Args:
        limit: The most iterations. With zero or less there is none.
        initial: The carried values before the first iteration.
        arguments: The iteration's number, from 0, and then the carried values.
        body: Yields whether to go again, and then the next carried values.
        results: The number of iterations made, and then the last carried values.
        location: The line of source that it came from.

    Examples:
        >>> from hawk.ir import Const
        >>> number, count, again = Var(Type.I64), Var(Type.I64), Const(Type.BOOL, True)
        >>> Loop(Const(Type.I64, 10), (), (number,), Region((), (again,)), (count,)).limit
        i64(10)
    """

    limit: Value
    initial: tuple[Value, ...]
    arguments: tuple[Var, ...]
    body: Region
    results: tuple[Var, ...]
    location: Location | None = None


Statement = Op | If | Loop


@dataclass(frozen=True, eq=False)
class Program:
    """One sample's work, from the rows that it loads to those that it stores.

    Args:
        name: The name that messages use.
        slots: Its arguments and results.
        body: Its statements. They yield a value for each row in `stores`.
        stores: The rows that it writes at its end.
        keeps_samples_apart: Its author's promise that no two samples change the same item of a
            table, so that the passes need not protect its updates.

    Examples:
        >>> from hawk.ir import Const
        >>> x = Slot("x", Role.MUTABLE, Type.F64)
        >>> Program("clear", (x,), Region((), (Const(Type.F64, 0),)), (*x.rows,)).stores
        (Row(slot='x', component=0),)
    """

    name: str
    slots: tuple[Slot, ...]
    body: Region
    stores: tuple[Row, ...]
    keeps_samples_apart: bool = False

    def slots_of(self, *roles: Role) -> list[Slot]:
        """Picks slots by their roles.

        Args:
            *roles: The roles to look for.

        Returns:
            The slots that have one of them, in order.

        Examples:
            >>> from hawk.ir import parse
            >>> parse("program p { input x: f64 param k: i64 }").slots_of(Role.PARAM)[0].name
            'k'
        """
        return [slot for slot in self.slots if slot.role in roles]

    def slots_read(self) -> set[str]:
        """Finds the slots whose values the body loads or reads.

        Returns:
            Their names.

        >>> from hawk.ir import parse
        >>> parse("program p { input x: f64 input y: f64 %0: f64 = load() <y[0]> }").slots_read()
        {'y'}
        """
        return slots_in(self.body, "load", "load_at", "read", "peek", "scratch_load")

    @property
    def mask(self) -> Slot | None:
        """The slot that says that a sample has finished, if there is one."""
        return next((slot for slot in self.slots if slot.role.is_mask), None)


def slots_in(region: Region, *names: str) -> set[str]:
    """Gives the names of the slots on which these operations work."""
    return {slot for op in ops_named(region, *names) if (slot := slot_of(op)) is not None}


def slot_of(op: Op) -> str | None:
    """Gives the name of the slot whose row, item or array an operation accesses, if any."""
    return op.attribute.slot if isinstance(op.attribute, Row | Element | Scratch) else None


def slots_stored(program: Program) -> set[str]:
    """Gives the names of the planes that a program stores, by their rows or their arrays."""
    return {row.slot for row in program.stores} | slots_in(program.body, "scratch_store")


def slots_in_memory(*programs: Program) -> set[str]:
    """Gives the names of the slots whose arrays are used, and of large ones whose rows are not."""
    shaped = {slot for one in programs for slot in one.slots if slot.shape and not slot.axes}
    large = {slot.name for slot in shaped if math.prod(slot.shape) > SMALL}
    used: set[str] = set()
    for program in programs if shaped else ():
        used |= slots_in(program.body, "scratch_load", "scratch_store")
        if large:
            large -= slots_in(program.body, "load") | {row.slot for row in program.stores}
    return used | large


def regions_of(statement: Statement) -> tuple[Region, ...]:
    """Gives the regions directly inside a statement."""
    if isinstance(statement, Op):
        return ()
    return (statement.then, statement.otherwise) if isinstance(statement, If) else (statement.body,)


def operands_of(statement: Statement) -> tuple[Value, ...]:
    """Gives the values that a statement reads itself, apart from those that its regions read."""
    if isinstance(statement, Op):
        return statement.operands
    if isinstance(statement, If):
        return (statement.condition,)
    return (statement.limit, *statement.initial)


def walk(region: Region) -> Iterator[Statement]:
    """Visits every statement of a region, at any depth.

    Args:
        region: The region, such as a program's body.

    Returns:
        An iterator over the statements in order, each before those inside it.

    Examples:
        >>> from hawk.ir import parse
        >>> program = parse("program p { if bool(True) { %0: i64 = sample() } else { } }")
        >>> [type(statement).__name__ for statement in walk(program.body)]
        ['If', 'Op']
    """
    pending = list(reversed(region.statements))
    while pending:
        statement = pending.pop()
        yield statement
        for inner in reversed(regions_of(statement)):
            pending.extend(reversed(inner.statements))


def ops_in(*statements: Statement) -> Iterator[Op]:
    """Yields the operations among these statements and inside them."""
    return (op for op in walk(Region(statements, ())) if isinstance(op, Op))


def ops_named(region: Region, *names: str) -> Iterator[Op]:
    """Visits the operations of a region, at any depth, that have one of some names.

    Args:
        region: The region, such as a program's body.
        *names: The names to look for.

    Returns:
        An iterator over those operations, in order.

    Examples:
        >>> from hawk.ir import parse
        >>> program = parse("program p { %0: i64 = sample() %1: i64 = add(%0, %0) }")
        >>> [len(op.operands) for op in ops_named(program.body, "add", "mul")]
        [2]
    """
    return (op for op in walk(region) if isinstance(op, Op) and op.name in names)


def free_variables(region: Region) -> list[Var]:
    """Gives the variables that a region reads and does not define, in order of first use."""
    used: list[Value] = []
    defined: set[Var] = set()
    for statement in walk(region):
        used.extend(operands_of(statement))
        defined.update(statement.results)
        if isinstance(statement, Loop):
            defined.update(statement.arguments)
        for inner in regions_of(statement):
            used.extend(inner.yields)
    used.extend(region.yields)
    return list(dict.fromkeys(v for v in used if isinstance(v, Var) and v not in defined))


def scratch_in(region: Region, *names: str) -> dict[Scratch, Type]:
    """Gives the arrays on which these operations work, each with the type of its elements."""
    return {
        op.attribute: (*op.operands, *op.results)[1].type
        for op in ops_named(region, *names)
        if isinstance(op.attribute, Scratch) and op.name != "scratch_new"
    }
