"""The values that a name can hold beside ordinary Python objects."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self, TypeVar

import numpy as np

from hawk.frontend.refusal import Refusal
from hawk.ir import Array, Type, Value
from hawk.ir.builder import Block
from hawk.ir.types import Number

_Class = TypeVar("_Class", bound=type)


def shown_as(noun: str) -> Callable[[_Class], _Class]:
    """Gives a class the user's word for it, which `describe` and Python's own errors then use."""

    def rename(cls: Any) -> Any:
        cls.__name__ = noun
        if cls.__repr__ is object.__repr__:
            cls.__repr__ = lambda self: f"<{noun}>"
        return cls

    return rename


class NumberKind:
    """A number's IR type, and how it promotes.

    A `weak` number is a Python `int` or `float`: as in NumPy, it takes the other operand's type.
    `narrow` is the narrower type that a weak integer has on some other path.
    """

    __slots__ = ("narrow", "type", "weak")  # a dataclass would take longer to import

    def __init__(self, type: Type, weak: bool = False, narrow: Type | None = None) -> None:
        self.type, self.weak, self.narrow = type, weak, narrow

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, NumberKind):
            return NotImplemented
        return (self.type, self.weak, self.narrow) == (other.type, other.weak, other.narrow)


INT, BOOL = NumberKind(Type.I64, weak=True), NumberKind(Type.BOOL)


class Symbolic:
    """The base of what stands for a run-time value. Python may not test or compare one."""

    __slots__ = ()
    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        raise Refusal(
            f"Python cannot test this {type(self).__name__}, which is known only at run time; "
            "write the test in the kernel, with 'if'"
        )

    def __eq__(self, other: object) -> bool:
        return bool(self)


@shown_as("run-time number")
class Num(Symbolic):
    """A number that has an IR type, and as a rule is known only at run time."""

    __slots__ = ("kind", "value")

    def __init__(self, value: Value, kind: NumberKind | None = None) -> None:
        self.value, self.kind = value, kind or NumberKind(value.type)


Scalar = Num | Number


@shown_as("vector")
class Tensor(Symbolic):
    """A vector or a matrix of scalars, held in an array of objects. It is never changed.

    With no `origins` it is a value. Otherwise it stands for an array that nothing writes.
    """

    __slots__ = ("items", "origins")

    def __init__(
        self,
        items: Iterable[object],
        shape: tuple[int, ...] = (-1,),
        origins: frozenset[object] = frozenset(),
    ) -> None:
        self.items: Array = np.fromiter(items, object).reshape(shape)
        self.origins = origins


class Composite(Symbolic):
    """A value made of `parts`, which branches and loops take apart as they do a tuple."""

    __slots__ = ("parts",)
    parts: list[Any]

    @property
    def layout(self) -> object:
        """What two must share for their parts to pair up."""
        return type(self)

    def rebuilt(self, parts: list[Any]) -> Self:
        """Gives one like it, with other parts."""
        twin = copy.copy(self)
        twin.parts = parts
        return twin


@shown_as("complex number")
class Pair(Composite):
    """A complex number, array or table, as its two real parts. They have one shape."""

    __slots__ = ()

    def __init__(self, real: Any, imag: Any) -> None:
        self.parts = [real, imag]

    @property
    def real(self) -> Any:
        return self.parts[0]

    @property
    def imag(self) -> Any:
        return self.parts[1]

    def map(self, function: Callable[[Any], object]) -> Pair:
        return Pair(*map(function, self.parts))


@shown_as("object")
class Instance(Composite):
    """An object of a user's class. A field that is assigned later on holds `values.cells`."""

    def __init__(self, cls: type, fields: Mapping[str, object]) -> None:
        self.cls, self.names, self.parts = cls, [*fields], [*fields.values()]
        #: While its constructor runs: whether each field that only some paths set has been set.
        self.is_set: dict[str, Any] | None = None
        #: Meanwhile, the block in which it can simply be changed, as no path can miss that.
        self.block: Block | None = None
        #: Whether it stands for one object that the kernel made, and is not what paths have joined.
        self.is_original = False

    @property
    def fields(self) -> dict[str, Any]:
        return dict(zip(self.names, self.parts, strict=True))

    @property
    def layout(self) -> object:
        return self.cls, *self.names

    def rebuilt(self, parts: list[Any]) -> Self:
        self.block = None  # the copy would not see a change
        return type(self)(self.cls, dict(zip(self.names, parts, strict=True)))


#: What may hold arrays and further containers.
CONTAINERS = tuple, list, dict, Composite


@shown_as("list")
class LocalList(list[object]):
    """A list that the kernel made. It can change only in `block`, where no path can miss that."""

    def __init__(self, items: Iterable[object], block: Block | None) -> None:
        super().__init__(items)
        self.block = block


class Unusable:
    """What a name holds when paths disagree about it. Only reading it is an error.

    The paths might agree if the arrays of the `origins` were in memory.
    """

    def __init__(self, reason: str, origins: frozenset[object] = frozenset()) -> None:
        self.reason, self.origins = reason, origins

    def refusal(self, subject: str) -> Refusal:
        return Refusal(f"{subject} {self.reason}").unless_in_memory(self.origins)


@shown_as("string")
class FormatString(Symbolic):
    """A string with run-time numbers in it, fit only to be printed."""

    def __init__(self, template: str, numbers: list[Num]) -> None:
        self.template, self.numbers = template, numbers


UNASSIGNED = Unusable("is read before it is assigned; give it a value first")
