"""What a program loads from and stores to: its slots, their parts, constants and scratch."""

from __future__ import annotations

import enum
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hawk.ir.types import Array, Type
from hawk.ir.values import Const

#: Work on more items than this is a loop. On fewer it is written out, so they can be registers.
SMALL = 64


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

    Examples:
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

    Examples:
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

    @property
    def array(self) -> Scratch:
        """The scratch that stands for its rows, in a program that has the slot in memory."""
        return Scratch(f"={self.name}", math.prod(self.shape))


class Row(NamedTuple):
    """One scalar component of a slot: across the samples, one row of its plane.

    Args:
        slot: The slot's name.
        component: The place within one value, counted in C order.

    Examples:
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

    Examples:
        >>> from hawk.ir import Const, Op, Var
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

    Examples:
        >>> from hawk.ir import Op, Var
        >>> Op("length", (), (Var(Type.I64),), Axis("masses", 0)).attribute
        Axis(slot='masses', number=0)
    """

    slot: str
    number: int


class Constants(NamedTuple):
    """The constants that a `gather` picks from.

    Args:
        data: Eight little-endian bytes for each constant, whatever its type.

    Examples:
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

        Examples:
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

        Examples:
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

        Examples:
            >>> Constants.of(np.array([0.1]), Type.F32).values(Type.F32).item()
            0.10000000149011612
        """
        with np.errstate(all="ignore"):
            return self.exact(type).astype(type.dtype)


GREATEST = "greatest"


class Extent(NamedTuple):
    """A formula for a number that all samples share, such as `2 * n + len(table)`.

    Each node is a pure operation, or the `GREATEST` of its operands. A leaf is a constant, a
    param's `load` or a `length`.
    """

    name: str
    type: Type
    operands: tuple[Extent | Const, ...] = ()
    place: Row | Axis | None = None

    @classmethod
    def of_axis(cls, slot: str, number: int = 0) -> Extent:
        """Gives the length of a table or a series."""
        return cls("length", Type.I64, (), Axis(slot, number))

    def nodes(self) -> Iterator[Extent]:
        """Yields its operations, from the outermost."""
        yield self
        for operand in self.operands:
            if isinstance(operand, Extent):
                yield from operand.nodes()


class Scratch(NamedTuple):
    """An array that each sample has to itself. An element has any value until it is written.

    It lives from a `scratch_new` to the end of the region that holds that, or else as long as the
    sample. No backend sees a slot's `array`, or one with a `per`: the passes replace them.

    Args:
        name: Tells it from the program's other arrays.
        size: The number of its elements.
        per: If given, the array has `size` elements this many times over.

    Examples:
        >>> Scratch("stack", 64)
        Scratch(name='stack', size=64, per=None)
    """

    name: str
    size: int
    per: Extent | None = None

    @property
    def slot(self) -> str | None:
        """The slot whose `array` it is. It then starts with the argument, and its end is stored."""
        return self.name[1:] if self.name.startswith("=") else None


Attribute = Row | Element | Axis | Constants | Scratch | Extent | tuple[str, ...] | None
