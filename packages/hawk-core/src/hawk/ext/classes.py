"""A kind of kernel as a class statement."""

import __future__

import inspect
import linecache
import re
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any, ClassVar, get_origin, overload

from hawk.declarations import Declaration, Generic, Structure
from hawk.errors import KindError
from hawk.ext import kinds
from hawk.ext.kinds import DEFAULT_GUARD, Decorator, Entry, Guard, Kind
from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.source.annotations import evaluated
from hawk.frontend.source.definitions import Source
from hawk.kernels import Kernel


class KernelKind:
    """The base of a class whose annotations are a vocabulary, and which decorates kernels.

    - It inherits the entries of all its bases: theirs come first, from left to right.
    - An entry may be declared again only as it was. A conflict is refused by the class statement.
    - `guard = DATA_ONLY` or `DEFAULT_GUARD` in the body overrides what it inherits. Bases that
      set different guards need that; a base that sets none goes with either.
    - `slug=` names it, by default as the class is, in snake case. `kind` is all this as a `Kind`.

    Calling the class, as a decorator does, gives a `hawk.Kernel`.

    Args:
        function: A function whose parameters are in the vocabulary or annotated, or its text.
        contract: As for `hawk.kernel`.

    Examples:
        >>> from hawk import Param, Scalar
        >>> class Spring(KernelKind, slug="spring"):
        ...     x: Scalar
        ...     k: Param
        >>> @Spring
        ... def pull(k, x):
        ...     return -k * x
        >>> pull(2.0, [1, 2])
        array([-2., -4.])
    """

    guard: ClassVar[Guard] = DEFAULT_GUARD
    kind: ClassVar[Kind] = Kind("kernel_kind")

    def __init_subclass__(cls, /, slug: str | None = None, **unknown: object) -> None:
        caller, body = _class_statement(cls, sys._getframe(1))
        who = f"{caller.f_code.co_filename}:{caller.f_lineno}: class {cls.__name__!r}"
        if unknown:
            name = next(iter(unknown))
            raise KindError(f"{who} has no option {name!r}, only slug; set a guard in its body")
        super().__init_subclass__()
        slug = _snake_case(cls.__name__) if slug is None else kinds.check_slug(who, slug)
        own = kinds.entries_of(who, _annotations(who, cls, caller, body))
        owned = [(repr(cls.__name__), entry) for entry in own]
        vocabulary = kinds.merged(who, [*_inherited(who, cls), *owned])
        _check_values(who, cls, dict(vocabulary))
        cls.kind = Kind(slug, vocabulary, _guard(who, cls))

    @overload
    def __new__(  # type: ignore[misc]
        cls, function: Callable[..., object] | str, /, *, contract: bool = True
    ) -> Kernel: ...
    @overload
    def __new__(cls, /, *, contract: bool = True) -> Decorator: ...  # type: ignore[misc]

    def __new__(
        cls, function: object = None, /, *, contract: bool = True, **unknown: object
    ) -> Any:
        return kinds.decorate(cls.kind, function, contract, unknown, sys._getframe(1))


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def _class_statement(cls: type, start: FrameType) -> tuple[FrameType, CodeType]:
    """Finds the frame that defines a class, and the code of its body.

    Metaclasses and other hooks may have frames in between. A class from `type(...)` has no body.
    """
    frame: FrameType | None = start
    while frame:
        for constant in frame.f_code.co_consts:
            if isinstance(constant, CodeType) and constant.co_qualname == cls.__qualname__:
                return frame, constant
        frame = frame.f_back
    return start, start.f_code


def _annotations(who: str, cls: type, caller: FrameType, body: CodeType) -> dict[str, object]:
    """Evaluates the class's own annotations that are meant as entries."""

    def enclosing() -> set[str]:
        text = "".join(linecache.getlines(body.co_filename, caller.f_globals))
        flags = body.co_flags & __future__.annotations.compiler_flag
        try:
            return Source(body.co_filename, text, flags).names_around(body)
        except (SyntaxError, ValueError):  # a class needs no source, unlike a kernel
            return set()

    found, where = {}, who
    try:
        for name, annotation in in_python(inspect.get_annotations, cls).items():
            where = f"{who}, entry {name!r}"
            if name == "guard" and name in vars(cls):
                continue
            value = evaluated(annotation, body, caller.f_globals, enclosing, vars(cls))
            if value is not ClassVar and get_origin(value) is not ClassVar:
                found[name] = value
    except Refusal as refusal:
        raise KindError(f"{where}: {refusal}") from None
    return found


def _inherited(who: str, cls: type) -> Iterator[tuple[str, Entry]]:
    """Yields the bases' entries, each with the base that brings it and the class that wrote it."""
    for base in cls.__mro__:
        if not issubclass(base, KernelKind) and (
            inspect.get_annotations(base) or "guard" in vars(base)
        ):
            raise KindError(
                f"{who}: its base {base.__name__!r} has annotations or a guard, but is no "
                f"KernelKind; write class {base.__name__}(KernelKind)"
            )
    for base in cls.__bases__:
        if issubclass(base, KernelKind):
            ancestors = [kind for kind in reversed(base.__mro__) if issubclass(kind, KernelKind)]
            for entry in base.kind.vocabulary:
                author = next(kind for kind in ancestors if entry in kind.kind.vocabulary)
                origin = "" if author is base else f" (from {author.__name__!r})"
                yield f"{base.__name__!r}{origin}", entry


def _check_values(who: str, cls: type, vocabulary: dict[str, Declaration | Structure]) -> None:
    """Refuses an assignment that looks as if it did something, and would do nothing."""
    for name, value in vars(cls).items():
        if name == "kind":
            raise KindError(f"{who}: 'kind' is made from the class; do not assign it")
        if isinstance(value, Declaration | Generic):
            raise KindError(f"{who}: {name!r} is assigned a declaration; write {name}: {value}")
        if name in vocabulary:
            raise KindError(
                f"{who}: the entry {name!r} has a value, which a vocabulary cannot hold; "
                "give the kernel's parameter a default"
            )
        if isinstance(value, Guard) and name != "guard":
            raise KindError(f"{who}: {name!r} is assigned a guard; write guard = {value}")
        if name == "slug":
            raise KindError(
                f"{who}: the slug is set in the body; "
                f"write class {cls.__name__}(..., slug={value!r})"
            )


def _guard(who: str, cls: type[KernelKind]) -> Guard:
    """Finds the guard that a class sets or inherits. Bases that disagree are refused."""
    setters = [base for base in cls.__mro__ if "guard" in vars(base) and base is not KernelKind]
    # Python would take the first. Any that no subclass has overridden has as much of a say.
    for base in setters[1:]:
        overridden = any(other is not base and issubclass(other, base) for other in setters)
        if not overridden and vars(base)["guard"] is not cls.guard:
            raise KindError(
                f"{who}: the guard is {cls.guard} in {setters[0].__name__!r} but "
                f"{vars(base)['guard']} in {base.__name__!r}; choose one with guard = ... in "
                "this class"
            )
    return kinds.check_guard(who, cls.guard)
