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
    """A value that one statement, or one loop's header, defines."""

    __slots__ = ("type",)

    def __init__(self, type: Type) -> None:
        self.type = type


class Const:
    """A constant. Equality is by bits, so `0.0` and `-0.0` differ and a NaN equals itself.

    An `undefined` constant stands on a path that never looks at it. A backend may treat it as
    the zero that it holds, or as whatever is cheapest.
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
    return isinstance(value, Const) and value.undefined


class Row(NamedTuple):
    """One scalar component of a slot: across the samples, one row of its plane."""

    slot: str
    component: int


class Element(NamedTuple):
    """One scalar component of the items of a table or a series."""

    slot: str
    component: int


class Axis(NamedTuple):
    """One of the axes along which a table or a series is indexed."""

    slot: str
    number: int


class Constants(NamedTuple):
    """The constants that a `gather` picks from, eight bytes each whatever their type."""

    data: bytes

    @classmethod
    def of(cls, values: Array, type: Type) -> Constants:
        return cls(values.astype("<f8" if type.is_float else "<i8").tobytes())

    def exact(self, type: Type) -> Array:
        """The constants as they are kept, before they are rounded or wrapped to `type`."""
        return np.frombuffer(self.data, "<f8" if type.is_float else "<i8")

    def values(self, type: Type) -> Array:
        with np.errstate(all="ignore"):
            return self.exact(type).astype(type.dtype)


class Scratch(NamedTuple):
    """An array that each sample has to itself. A sample writes an element before it reads it.

    With `per`, it has `size` elements for each item of that series. No backend sees such a one.
    """

    name: str
    size: int
    per: str | None = None


Attribute = Row | Element | Axis | Constants | Scratch | tuple[str, ...] | None


class Op(NamedTuple):
    """One operation of `hawk.ir.operations`."""

    name: str
    operands: tuple[Value, ...]
    results: tuple[Var, ...]
    attribute: Attribute = None
    location: Location | None = None


class Region(NamedTuple):
    """Statements, and the values that they hand to the statement around them."""

    statements: tuple[Statement, ...]
    yields: tuple[Value, ...]


class If(NamedTuple):
    """Runs one of two regions. `rare` is a hint that few samples take the first."""

    condition: Value
    then: Region
    otherwise: Region
    results: tuple[Var, ...]
    rare: bool = False
    location: Location | None = None


class Loop(NamedTuple):
    """Runs `body` until it has made `limit` turns or yields a false first value.

    `arguments` are the turn's number, from 0, and the carried values, which start as `initial`.
    The body yields whether to go again, and the next carried values. `results` are the number of
    turns made, and the last carried values. A `limit` of zero or less makes no turn.
    """

    limit: Value
    initial: tuple[Value, ...]
    arguments: tuple[Var, ...]
    body: Region
    results: tuple[Var, ...]
    location: Location | None = None


Statement = Op | If | Loop


class Role(enum.Enum):
    """What a program does with a slot."""

    INPUT = "input"  # reads a value per sample
    PARAM = "param"  # reads one value that all samples share
    MUTABLE = "mutable"  # reads and writes a value per sample
    MASK = "mask"  # a mutable flag that says that the sample has finished
    FLAG = "flag"  # a mask that is plain data to this program: it skips no sample
    RESULT = "result"  # writes a value per sample to an array made for the purpose
    TABLE = "table"  # reads items that all samples share
    SERIES = "series"  # reads items that each sample has to itself
    MUTABLE_TABLE = "mutable_table"
    MUTABLE_SERIES = "mutable_series"

    __hash__ = object.__hash__

    @property
    def is_written(self) -> bool:
        return self not in (Role.INPUT, Role.PARAM, Role.TABLE, Role.SERIES)

    @property
    def is_mutable(self) -> bool:
        return self in MUTABLE_ROLES.values()

    @property
    def is_mask(self) -> bool:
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

    `shape` is that of one value. A table or a series has `axes` more before those, of any length.
    """

    name: str
    role: Role
    type: Type
    shape: tuple[int, ...] = ()
    axes: int = 0

    @property
    def rows(self) -> list[Row]:
        count = 0 if self.axes else math.prod(self.shape)
        return [Row(self.name, component) for component in range(count)]


@dataclass(frozen=True, eq=False)
class Program:
    """One sample's work. The body yields a value for each row in `stores`."""

    name: str
    slots: tuple[Slot, ...]
    body: Region
    stores: tuple[Row, ...]
    #: Its author's word that no two samples meet in a table. Only `passes.pipeline` reads it.
    keeps_samples_apart: bool = False

    def slots_of(self, *roles: Role) -> list[Slot]:
        return [slot for slot in self.slots if slot.role in roles]

    def slots_read(self) -> set[str]:
        """Gives the names of the slots whose values the body loads or reads."""
        places = (op.attribute for op in ops_named(self.body, "load", "read", "peek"))
        return {place.slot for place in places if isinstance(place, Row | Element)}

    @property
    def mask(self) -> Slot | None:
        return next((slot for slot in self.slots if slot.role.is_mask), None)


def regions_of(statement: Statement) -> tuple[Region, ...]:
    if isinstance(statement, Op):
        return ()
    return (statement.then, statement.otherwise) if isinstance(statement, If) else (statement.body,)


def operands_of(statement: Statement) -> tuple[Value, ...]:
    """The values that a statement reads itself, apart from those that its regions read."""
    if isinstance(statement, Op):
        return statement.operands
    if isinstance(statement, If):
        return (statement.condition,)
    return (statement.limit, *statement.initial)


def walk(region: Region) -> Iterator[Statement]:
    """Every statement at any depth, each before those inside it."""
    pending = list(reversed(region.statements))
    while pending:
        statement = pending.pop()
        yield statement
        for inner in reversed(regions_of(statement)):
            pending.extend(reversed(inner.statements))


def ops_named(region: Region, *names: str) -> Iterator[Op]:
    return (op for op in walk(region) if isinstance(op, Op) and op.name in names)


def free_variables(region: Region) -> list[Var]:
    """The variables that a region reads and does not define, in order of first use."""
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
