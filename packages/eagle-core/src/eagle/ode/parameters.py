"""What the user's functions say of the arguments in `args`: their names and declarations."""

import functools
import inspect
import re
import reprlib
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import hawk
from eagle.ode.events import Function
from eagle.ode.slots import TAKEN, WHO
from hawk import Kernel
from hawk.arrays import structured
from hawk.errors import BadType, can_call
from hawk.generating import Generic, Structure, declared_by
from hawk.groups import Groups, field_names, split
from hawk.ir import Role, Slot, Type
from hawk.running import Declaration

SCALAR = Declaration(Role.INPUT, Type.FLOAT)
_DECLARATIONS = {
    name: value for name, value in vars(hawk).items() if isinstance(value, Declaration | Generic)
}


class Parameters(NamedTuple):
    """The name of each argument in `args`, and the slots of them all."""

    names: tuple[str, ...]
    slots: tuple[Slot, ...]
    groups: Groups

    def given(self, args: Sequence[Any]) -> dict[str, Any]:
        """Gives the arguments by the names of the slots."""
        named = dict(zip(self.names, args, strict=True))
        if not self.groups:
            return named
        parts = functools.partial(structured.parts, WHO, self.groups, ())
        return split(named, [slot.name for slot in self.slots], parts)


def declared(functions: Iterable[tuple[str, Function, int]], args: Sequence[Any]) -> Parameters:
    """Declares each argument, by the first function that names it, and that declares it.

    Each function comes with its name, and the number of its parameters before the arguments.
    """
    names: dict[int, str] = {}
    declarations: dict[int, Declaration | Structure] = {}
    count = len(args)
    for what, function, skipped in functions:
        parameters = parameters_of(what, function, skipped, count)[skipped : skipped + count]
        for place, parameter in enumerate(parameters):
            is_free = parameter.name not in TAKEN and parameter.name not in names.values()
            names.setdefault(place, parameter.name if is_free else f"args[{place}]")
            if place not in declarations and (found := _declaration(what, function, parameter)):
                declarations[place] = found
    every = {
        names.get(place, f"args[{place}]"): declarations.get(place) or _inferred(value)
        for place, value in enumerate(args)
    }
    slots = (slot for name, declaration in every.items() for slot in declaration.slots(name))
    groups = {path: own for name in every for path, own in every[name].groups(name).items()}
    return Parameters((*every,), (*slots,), groups)


def _inferred(value: Any) -> Declaration | Structure:
    """Declares an argument by its value: each number in it is one for each sample."""
    if names := field_names(type(value)):
        own = (name for name in names if not _is_left_to_class(value, name))
        fields = ((name, _inferred(getattr(value, name))) for name in own)
        return _of_class(type(value)) or Structure(type(value), (*fields,))
    return SCALAR._replace(is_complex=structured.is_complex(value))


def _is_left_to_class(value: object, name: str) -> bool:
    """Whether a field is no number, and a kernel that looks in the class finds no other value."""
    own = getattr(value, name)
    is_plain = isinstance(own, str | None) and not isinstance(value, tuple)
    return is_plain and getattr(type(value), name, own) == own


def _of_class(cls: type) -> Declaration | Structure | None:
    """Finds what a class declares. Fields such as `k: float` are mere hints."""
    try:
        return declared_by(cls)
    except BadType:
        hints = (hint for base in cls.__mro__ for hint in inspect.get_annotations(base).values())
        if any(
            isinstance(hint, Declaration | Generic) or _names_declaration(hint) for hint in hints
        ):
            raise
        return None


def _names_declaration(hint: object) -> bool:
    return isinstance(hint, str) and bool(_DECLARATIONS.keys() & re.findall(r"\w+", hint))


def _declaration(
    what: str, function: Function, parameter: inspect.Parameter
) -> Declaration | Structure | None:
    annotation, has = _evaluated(what, function, parameter), f"{WHO}: {what} has {parameter.name!r}"
    if isinstance(annotation, Generic):
        if not annotation.bare:
            raise BadType(f"{has} as a bare {annotation}; write {annotation.example}")
        annotation = annotation.bare
    if isinstance(annotation, type):
        annotation = _of_class(annotation)
    if not isinstance(annotation, Declaration | Structure):
        return None
    if any(slot.role.is_written for slot in annotation.slots("")):
        raise BadType(f"{has} as {annotation}, but may only read; drop that")
    return annotation


def parameters_of(what: str, function: object, skipped: int, count: int) -> list[inspect.Parameter]:
    """Lists a function's positional parameters. It must take so many before the arguments."""
    first = "t, y, k" if skipped == 3 else "t, y"
    if not can_call(function) or isinstance(function, Kernel):
        raise BadType(
            f"{WHO}: {what} is {reprlib.repr(function)}; give a plain function of ({first}, *args)"
        )
    try:
        signature = inspect.signature(function)
        signature.bind(*range(skipped + count))
    except (TypeError, ValueError) as error:
        raise BadType(
            f"{WHO}: {what} cannot take {first} and the {count} in args ({error}); make them agree"
        ) from None
    kinds = inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD
    return [parameter for parameter in signature.parameters.values() if parameter.kind in kinds]


def underlying(function: Any) -> Any:
    """Finds the plain function behind a partial, a wrapper or a callable object, if any."""
    function = inspect.unwrap(function)
    if isinstance(function, functools.partial):
        return underlying(function.func)
    return function if inspect.isroutine(function) else function.__call__


def _evaluated(what: str, function: Function, parameter: inspect.Parameter) -> object:
    """Evaluates an annotation. One that fails is a mere hint, unless it names a declaration."""
    annotation = parameter.annotation
    names = {**_DECLARATIONS, "hawk": hawk, **getattr(underlying(function), "__globals__", {})}
    for _ in range(2):  # it may be in quotes as well
        if not isinstance(annotation, str):
            break
        try:
            annotation = eval(annotation, names)
        except Exception as error:
            if _names_declaration(annotation):
                raise BadType(
                    f"{WHO}: {what} has {parameter.name!r} as {annotation}, which fails ({error}); "
                    "use only numbers and global names in a postponed annotation"
                ) from None
            return None
    return annotation
