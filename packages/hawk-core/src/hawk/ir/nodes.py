"""The data structures of the IR: typed scalar SSA with nested `if` and `loop` regions.

A program is a function of one sample. It loads rows of its slots, and yields the values to store
in them. All loads precede all stores, so one array may serve as an input and an output. Tables and
series have no rows: they are read and written where they lie, at run-time indices.
"""

from __future__ import annotations

import enum
import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hawk.ir.types import Array, Number, Type


class Location(NamedTuple):
    """A line of the user's source."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Var:
    """A value that one statement, or one loop's header, defines. It equals only itself.

    Args:
        type: The value's type.

    >>> Var(Type.F64) == Var(Type.F64)
    False
    """

    __slots__ = ("type",)

    def __init__(self, type: Type) -> None:
        self.type = type


class Const:
    """A constant. Equality is by bits, so `0.0` and `-0.0` differ and a NaN equals itself.

    Args:
        type: The constant's type.
        value: Its value, which is rounded or wrapped to `type`.
        undefined: Whether it stands on a path that never looks at it. A backend may then treat it
            as the zero that it holds, or as whatever is cheapest.

    >>> Const(Type.U32, -1)
    u32(4294967295)
    """

    __slots__ = ("_key", "type", "undefined", "value")

    def __init__(self, type: Type, value: Number = 0, *, undefined: bool = False) -> None:
        self.type = type
        # One NaN stands for all: its sign and payload are no part of a result, nor of the text.
        self.value = type.wrap(value) if value == value else math.nan
        self.undefined = undefined
        bits = struct.pack("d", self.value) if type.is_float else self.value
        self._key = type, bits, undefined

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Const) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return f"{self.type}({'undefined' if self.undefined else repr(self.value)})"


Value = Var | Const
TRUE, FALSE = Const(Type.BOOL, True), Const(Type.BOOL, False)
NO_LIMIT = Const(Type.I64, Type.I64.highest)


def is_undefined(value: Value) -> bool:
    """Tells whether a value is a constant that nothing looks at."""
    return isinstance(value, Const) and value.undefined


class Row(NamedTuple):
    """One scalar component of a slot: across the samples, one row of its plane.

    Args:
        slot: The slot's name.
        component: The place within one value, counted in C order.

    >>> Slot("r", Role.INPUT, Type.F64, (3,)).rows[2]
    Row(slot='r', component=2)
    """

    slot: str
    component: int


class Element(NamedTuple):
    """One scalar component of the items of a table or a series.

    Args:
        slot: The slot's name.
        component: The place within one item, counted in C order.

    >>> Op("read", (Const(Type.I64, 5),), (Var(Type.F64),), Element("masses", 0)).attribute
    Element(slot='masses', component=0)
    """

    slot: str
    component: int


class Axis(NamedTuple):
    """One of the axes along which a table or a series is indexed.

    Args:
        slot: The slot's name.
        number: Which of its `axes` this is, from 0.

    >>> Op("length", (), (Var(Type.I64),), Axis("masses", 0)).attribute
    Axis(slot='masses', number=0)
    """

    slot: str
    number: int


class Constants(NamedTuple):
    """The constants that a `gather` picks from.

    Args:
        data: Eight little-endian bytes for each constant, whatever its type.

    >>> Constants((7).to_bytes(8, "little")).values(Type.I32)
    array([7], dtype=int32)
    """

    data: bytes

    @classmethod
    def of(cls, values: Array, type: Type) -> Constants:
        """Packs the values of an array.

        Args:
            values: The constants.
            type: The type that they will be read as. Only whether it is a float matters.

        Returns:
            The constants, as float64s or int64s.

        >>> len(Constants.of(np.array([1.5, 2.5]), Type.F32).data)
        16
        """
        return cls(values.astype("<f8" if type.is_float else "<i8").tobytes())

    def exact(self, type: Type) -> Array:
        """Unpacks the constants as they are kept, before they are rounded or wrapped.

        Args:
            type: The type of the `gather`'s result.

        Returns:
            A read-only array of float64s or int64s.

        >>> Constants.of(np.array([0.1]), Type.F32).exact(Type.F32).item()
        0.1
        """
        return np.frombuffer(self.data, "<f8" if type.is_float else "<i8")

    def values(self, type: Type) -> Array:
        """Unpacks the constants as a `gather` gives them.

        Args:
            type: The type of the `gather`'s result.

        Returns:
            An array of that type.

        >>> Constants.of(np.array([0.1]), Type.F32).values(Type.F32).item()
        0.10000000149011612
        """
        with np.errstate(all="ignore"):
            return self.exact(type).astype(type.dtype)


class Scratch(NamedTuple):
    """An array that each sample has to itself. A sample writes an element before it reads it.

    Args:
        name: Tells it from the program's other arrays.
        size: The number of its elements.
        per: A series, if the array has `size` elements for each item of that. The passes replace
            such an array, so no backend sees one.

    >>> Scratch("stack", 64)
    Scratch(name='stack', size=64, per=None)
    """

    name: str
    size: int
    per: str | None = None


Attribute = Row | Element | Axis | Constants | Scratch | tuple[str, ...] | None


class Op(NamedTuple):
    """A statement that applies one operation, such as `add` or `load`.

    Args:
        name: The operation's name.
        operands: The values that it takes.
        results: The variable that it defines, if any.
        attribute: What it needs besides values, such as the `Row` of a `load`.
        location: The line of source that it came from.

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


class Role(enum.Enum):
    """What a program does with a slot.

    Attributes:
        INPUT: It reads a value for each sample.
        PARAM: It reads one value that all samples share.
        MUTABLE: It reads and writes a value for each sample.
        MASK: It reads and writes a bool that says that the sample has finished.
        FLAG: It has a mask as plain data, and skips no sample.
        RESULT: It writes a value for each sample, to an array made for the purpose.
        TABLE: It reads items that all samples share.
        SERIES: It reads items that each sample has to itself.
        MUTABLE_TABLE: It reads and writes a table.
        MUTABLE_SERIES: It reads and writes a series.

    >>> Role.TABLE.is_shared, Role.TABLE.is_written
    (True, False)
    """

    INPUT = "input"
    PARAM = "param"
    MUTABLE = "mutable"
    MASK = "mask"
    FLAG = "flag"
    RESULT = "result"
    TABLE = "table"
    SERIES = "series"
    MUTABLE_TABLE = "mutable_table"
    MUTABLE_SERIES = "mutable_series"

    __hash__ = object.__hash__

    @property
    def is_written(self) -> bool:
        """Whether the program may change the slot's array."""
        return self not in (Role.INPUT, Role.PARAM, Role.TABLE, Role.SERIES)

    @property
    def is_mutable(self) -> bool:
        """Whether the slot is declared as `Mutable[...]`."""
        return self in MUTABLE_ROLES.values()

    @property
    def is_mask(self) -> bool:
        """Whether the slot says that a sample has finished."""
        return self in (Role.MASK, Role.FLAG)

    @property
    def is_shared(self) -> bool:
        """Whether its array has no axis of samples."""
        return self in (Role.PARAM, Role.TABLE, Role.MUTABLE_TABLE)


#: What `Mutable[...]` makes of a role.
MUTABLE_ROLES = {
    Role.INPUT: Role.MUTABLE,
    Role.TABLE: Role.MUTABLE_TABLE,
    Role.SERIES: Role.MUTABLE_SERIES,
}


class Slot(NamedTuple):
    """A named argument or result of a program.

    Args:
        name: The parameter's name.
        role: What the program does with it.
        type: The type of each number.
        shape: The shape of one value.
        axes: How many axes, of any length, a table or a series has before those of `shape`.

    >>> len(Slot("m", Role.MUTABLE, Type.F64, (3, 3)).rows)
    9
    """

    name: str
    role: Role
    type: Type
    shape: tuple[int, ...] = ()
    axes: int = 0

    @property
    def rows(self) -> list[Row]:
        """One row for each component of a value. A table or a series has none."""
        count = 0 if self.axes else math.prod(self.shape)
        return [Row(self.name, component) for component in range(count)]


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
        places = (op.attribute for op in ops_named(self.body, "load", "read", "peek"))
        return {place.slot for place in places if isinstance(place, Row | Element)}

    @property
    def mask(self) -> Slot | None:
        """The slot that says that a sample has finished, if there is one."""
        return next((slot for slot in self.slots if slot.role.is_mask), None)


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
        if isinstance(op.attribute, Scratch)
    }
