"""The annotations that say what each parameter of a kernel is, as values.

`hawk.hints` documents each of them, and gives it its static type.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Collection, Mapping
from numbers import Integral
from typing import NamedTuple, NoReturn, SupportsIndex, get_type_hints

from hawk.errors import BadType
from hawk.groups import COMPLEX, PARTS, Group, field_names
from hawk.ir import Role, Slot, Type
from hawk.ir.memory import MUTABLE_ROLES
from hawk.ir.verifier import MAX_AXES, MAX_WIDTH

_NAMES = {
    Type.FLOAT: "Scalar",
    Type.I64: "Index",
    Type.I32: "Int32",
    Type.U32: "UInt32",
    Type.BOOL: "Bool",
}
_PLAIN: dict[object, str] = {float: "Scalar", int: "Index", bool: "Bool", complex: "Complex"}
_VALUES = "Scalar, Index, Int32, UInt32, Bool, Complex, Vector[W], Matrix[R, C] or Quat"


class _Fields(NamedTuple):
    role: Role
    type: Type
    shape: tuple[int, ...] = ()
    axes: int = 0
    is_complex: bool = False


class Declaration(_Fields):  # a subclass, so that an instance can have a docstring of its own
    """What a parameter holds for one sample, and what the kernel may do with it."""

    @classmethod
    def of(cls, slot: Slot) -> Declaration:
        return cls(*slot[1:], slot.name.endswith(PARTS))

    def slot(self, name: str) -> Slot:
        return Slot(name, *self[:4])

    def slots(self, name: str) -> list[Slot]:
        """Lists the slots of a parameter: one, or two for what is complex."""
        return [self.slot(name + part) for part in (PARTS if self.is_complex else [""])]

    def groups(self, name: str) -> dict[str, Group]:
        return {name: COMPLEX} if self.is_complex else {}

    def __repr__(self) -> str:
        text, sizes = _NAMES.get(self.type, str(self.type)), ", ".join(map(str, self.shape))
        if self.shape:
            text = f"{'Vector' if len(self.shape) == 1 else 'Matrix'}[{sizes}]"
        if self.is_complex:
            text = f"Complex[{sizes}]" if self.shape else "Complex"
        if self.role is Role.PARAM:
            return "Param" if text == "Scalar" else f"Param[{text}]"
        if self.axes:
            axes = f", {self.axes}" if self.axes > 1 else ""
            text = f"{'Table' if self.role.is_shared else 'Series'}[{text}{axes}]"
        if self.role.is_mutable:
            return f"Mutable[{text}]"
        return "Terminated" if self.role.is_mask else text


class Structure(NamedTuple):
    """A dataclass or a named tuple whose fields are declarations, as one declaration."""

    cls: type
    fields: tuple[tuple[str, Declaration | Structure], ...]

    def slots(self, name: str) -> list[Slot]:
        return [slot for key, field in self.fields for slot in field.slots(f"{name}.{key}")]

    def groups(self, name: str) -> dict[str, Group]:
        inner = (field.groups(f"{name}.{key}").items() for key, field in self.fields)
        return {name: Group.of(self.cls)} | {path: own for items in inner for path, own in items}

    def with_roles(self, roles: Mapping[Role, Role]) -> Structure:
        """Gives it with other roles. A field whose role is not among them stays as it is."""
        fields = (
            (key, field.with_roles(roles))
            if isinstance(field, Structure)
            else (key, field._replace(role=roles.get(field.role, field.role)))
            for key, field in self.fields
        )
        return self._replace(fields=(*fields,))

    def __repr__(self) -> str:
        return self.cls.__name__


def declared_by(
    annotation: object, around: tuple[type, ...] = ()
) -> Declaration | Structure | None:
    """Finds what an annotation declares. A class inside the classes `around` it must be new."""
    if isinstance(annotation, Generic):
        return annotation.bare
    if isinstance(annotation, Declaration | Structure):
        return annotation
    if not isinstance(annotation, type) or not (names := field_names(annotation)):
        return None
    who = annotation.__name__
    if annotation in around:
        raise BadType(f"{who} holds itself, so it has no fixed size; use a Table for the items")
    try:
        hints = get_type_hints(annotation)
    except NameError as error:
        raise BadType(f"a field of {who} cannot be declared ({error}); use global names") from None
    fields = []
    for name in names:
        if not (field := declared_by(hint := hints.get(name), (*around, annotation))):
            remedy = _PLAIN.get(hint, "Scalar, Index, Vector[3], Param or Table[Scalar]")
            raise BadType(
                f"the field {name!r} of {who} has no declaration; annotate it as {remedy}"
            )
        fields.append((name, field))
    return Structure(annotation, (*fields,))


class Generic:
    """A declaration that takes a subscript. `bare` is what it means without one, if anything."""

    def __init__(self, name: str, example: str, bare: Declaration | None = None) -> None:
        self.name, self.example, self.bare = name, example, bare

    def __repr__(self) -> str:
        return self.name

    def documented(self, declaration: Declaration) -> Declaration:
        """Gives a declaration the help of this one."""
        vars(declaration)["__doc__"] = self.__doc__
        return declaration

    def refusal(self, subscript: object, needed: str) -> BadType:
        parts = _parts(subscript)
        text = ", ".join(part.__name__ if isinstance(part, type) else repr(part) for part in parts)
        is_plain = isinstance(subscript, type) and subscript in _PLAIN
        hint = f"; for {text} write {_PLAIN[subscript]}" if is_plain else ""
        return BadType(f"{self.name}[{text}] needs {needed}, as in {self.example}{hint}")

    def __call__(self, *args: object) -> NoReturn:
        raise BadType(f"{self.name} takes square brackets; write it as {self.example}")


class _Shaped(Generic):
    """A declaration whose subscript is its sizes."""

    def __init__(
        self,
        name: str,
        example: str,
        needed: str,
        counts: Collection[int],
        bare: Declaration | None = None,
    ) -> None:
        super().__init__(name, example, bare)
        self.needed, self.counts = needed, counts

    def __getitem__(self, sizes: SupportsIndex | tuple[SupportsIndex, ...]) -> Declaration:
        shape = tuple(map(_whole, _parts(sizes)))
        fits = len(shape) in self.counts and min(shape) > 0
        if not fits or math.prod(shape) > MAX_WIDTH:
            raise self.refusal(sizes, self.needed)
        return self.documented((self.bare or Scalar)._replace(shape=shape))


class _Qualifier(Generic):
    """A declaration that changes the role of its subscript, as `roles` says."""

    def __init__(
        self, name: str, example: str, roles: Mapping[Role, Role], bare: Declaration | None = None
    ) -> None:
        super().__init__(name, example, bare)
        self.roles = roles

    def __getitem__(self, subscript: object) -> Declaration | Structure:
        if isinstance(value := declared_by(subscript), Structure):
            return value.with_roles(self.roles if self.bare else {Role.INPUT: Role.MUTABLE})
        if value is None or value.role not in self.roles:
            arrays = ", or a Table or Series" if Role.TABLE in self.roles else ""
            raise self.refusal(subscript, _VALUES + arrays)
        return self.documented(value._replace(role=self.roles[value.role]))


class _Indexed(Generic):
    """A declaration whose subscript is its item, and how many axes it has."""

    def __init__(self, name: str, example: str, role: Role, most_axes: int) -> None:
        super().__init__(name, example)
        self.role, self.most_axes = role, most_axes

    def __getitem__(self, subscript: object) -> Declaration:
        parts = _parts(subscript)
        item, axes = parts if len(parts) == 2 else (subscript, 1)
        if isinstance(item := declared_by(item), Structure):
            raise BadType(
                f"{self.name}[{item}] cannot hold objects; declare each field of a class as a "
                f"{self.name}"
            )
        if item is None or item.role is not Role.INPUT:
            raise self.refusal(subscript, f"{_VALUES}; Mutable goes outside it")
        if not 1 <= _whole(axes) <= self.most_axes:
            needed = f"1 to {self.most_axes} axes" if self.most_axes > 1 else "one axis"
            raise self.refusal(subscript, needed)
        return self.documented(item._replace(role=self.role, axes=_whole(axes)))


def _parts(subscript: object) -> tuple[object, ...]:
    return subscript if type(subscript) is tuple else (subscript,)  # a Declaration is one part


def _whole(size: object) -> int:
    """Reads a size. Anything but a whole number gives 0."""
    return operator.index(size) if type(size) is not bool and isinstance(size, Integral) else 0


Scalar = Declaration(Role.INPUT, Type.FLOAT)
Index = Declaration(Role.INPUT, Type.I64)
Int32 = Declaration(Role.INPUT, Type.I32)
UInt32 = Declaration(Role.INPUT, Type.U32)
Bool = Declaration(Role.INPUT, Type.BOOL)
Vector = _Shaped("Vector", "Vector[3]", f"a whole number from 1 to {MAX_WIDTH}", [1])
Matrix = _Shaped("Matrix", "Matrix[3, 3]", f"two whole numbers, for 1 to {MAX_WIDTH} items", [2])
Complex = _Shaped(
    "Complex",
    "Complex, Complex[3] or Complex[2, 2]",
    f"one or two whole numbers, for 1 to {MAX_WIDTH} items",
    [1, 2],
    Scalar._replace(is_complex=True),
)
Quat = Vector[4]
Table = _Indexed("Table", "Table[Scalar] or Table[Scalar, 2]", Role.TABLE, MAX_AXES)
Series = _Indexed("Series", "Series[Scalar]", Role.SERIES, 1)
Param = _Qualifier(
    "Param", "Param[Index]", {Role.INPUT: Role.PARAM}, Scalar._replace(role=Role.PARAM)
)
Mutable = _Qualifier("Mutable", "Mutable[Scalar]", MUTABLE_ROLES)
Terminated = Declaration(Role.MASK, Type.BOOL)
