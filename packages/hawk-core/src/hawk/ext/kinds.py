"""A kind of kernel as a value: its vocabulary, its guard, and how vocabularies merge."""

import enum
import functools
import keyword
import reprlib
import sys
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from types import FrameType
from typing import Any, overload

from hawk.declarations import Declaration, Structure
from hawk.errors import BadType, KindError
from hawk.frontend.refusal import Refusal
from hawk.frontend.source.annotations import declaration_in
from hawk.kernels import Kernel, check_options, function_of, translated

Entry = tuple[str, Declaration | Structure]
Decorator = Callable[[Callable[..., object]], Kernel]
_Entries = Mapping[str, object] | Iterable[tuple[str, object]]


class Guard(enum.Enum):
    """Which samples a kernel skips."""

    DEFAULT_GUARD = "those that have finished"
    DATA_ONLY = "none"

    def __repr__(self) -> str:
        return self.name

    __str__ = __repr__


#: A kernel skips the samples that its `Terminated` marks as finished.
DEFAULT_GUARD = Guard.DEFAULT_GUARD
#: A kernel skips no sample: its `Terminated` is data like any other.
DATA_ONLY = Guard.DATA_ONLY


@dataclass(frozen=True, init=False)
class Kind:
    """A named vocabulary and a guard. As a decorator it is `hawk.kernel` with that vocabulary.

    Kinds are equal when their slugs, their guards and their entries in order are.

    Args:
        slug: The kind's name.
        vocabulary: A mapping, or pairs, from parameter names to declarations. It is kept as a
            tuple of pairs.
        guard: Which samples its kernels skip: `DEFAULT_GUARD` or `DATA_ONLY`.

    Examples:
        >>> from hawk import Param, Scalar
        >>> spring = Kind("spring", {"x": Scalar, "k": Param})
        >>> spring("def pull(k, x): return -k * x")(2.0, [1, 2])
        array([-2., -4.])
    """

    slug: str
    vocabulary: tuple[Entry, ...]
    guard: Guard

    def __init__(self, slug: str, vocabulary: _Entries = (), guard: Guard = DEFAULT_GUARD) -> None:
        who = f"kind {check_slug('hawk.ext.Kind', slug)!r}"
        entries = entries_of(who, vocabulary)
        parts = [(f"entry {place}", entry) for place, entry in enumerate(entries, 1)]
        object.__setattr__(self, "slug", slug)
        object.__setattr__(self, "vocabulary", merged(who, parts))
        object.__setattr__(self, "guard", check_guard(who, guard))

    def extend(self, slug: str, vocabulary: _Entries = (), guard: Guard | None = None) -> "Kind":
        """Makes a kind with further entries after this one's, as a subclass does.

        Args:
            slug: The new kind's name.
            vocabulary: The further entries. One may be repeated only as it was.
            guard: Its guard. By default it has this kind's.

        Returns:
            The new kind.

        Examples:
            >>> from hawk import Param, Scalar
            >>> Kind("spring", {"x": Scalar}).extend("stiff", {"k": Param}).vocabulary
            (('x', Scalar), ('k', Param))
        """
        who = f"kind {check_slug('hawk.ext.Kind.extend', slug)!r}"
        parts = [(repr(self.slug), entry) for entry in self.vocabulary]
        parts += [(repr(slug), entry) for entry in entries_of(who, vocabulary)]
        return Kind(slug, merged(who, parts), self.guard if guard is None else guard)

    @overload
    def __call__(
        self, function: Callable[..., object] | str, /, *, contract: bool = True
    ) -> Kernel: ...
    @overload
    def __call__(self, /, *, contract: bool = True) -> Decorator: ...

    def __call__(
        self, function: object = None, /, *, contract: bool = True, **unknown: object
    ) -> Kernel | Decorator:
        return decorate(self, function, contract, unknown, sys._getframe(1))


def decorate(
    kind: Kind, function: object, contract: bool, unknown: Mapping[str, object], caller: FrameType
) -> Kernel | Decorator:
    """Translates a function with a kind's vocabulary and guard, or gives such a decorator."""
    who = f"the kind {kind.slug!r}"
    check_options(who, contract, unknown)
    if function is None:
        return functools.partial(kind, contract=contract)
    found = function_of(who, function, caller)
    if isinstance(found, Kernel):
        # Passing it through would leave the vocabulary and the guard silently unused.
        raise BadType(
            f"{who} cannot apply to {found.__name__!r}, which is a kernel already; use one "
            "decorator, and to join two kinds make a class that inherits from both"
        )
    return translated(
        found,
        contract=contract,
        vocabulary=dict(kind.vocabulary),
        skips_finished=kind.guard is DEFAULT_GUARD,
    )


def merged(who: str, parts: Iterable[tuple[str, Entry]]) -> tuple[Entry, ...]:
    """Joins entries, each name once. `parts` pairs an entry with words for its owner."""
    found: dict[str, tuple[Declaration | Structure, str]] = {}
    for owner, (name, declaration) in parts:
        first, first_owner = found.setdefault(name, (declaration, owner))
        if first != declaration:
            raise KindError(
                f"{who}: the vocabulary entry {name!r} is {first} in {first_owner} but "
                f"{declaration} in {owner}; declare it alike in both, or rename one"
            )
    return tuple((name, declaration) for name, (declaration, _) in found.items())


def entries_of(who: str, vocabulary: Any) -> list[Entry]:
    """Checks the pairs of a vocabulary that a user gave."""
    items = vocabulary.items() if isinstance(vocabulary, Mapping) else vocabulary
    is_ordered = isinstance(items, Iterable) and not isinstance(items, str | set | frozenset)
    pairs: list[Any] = [*items] if is_ordered else []
    are_pairs = all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs)
    if not (is_ordered and are_pairs):
        raise KindError(
            f"{who}: vocabulary is {reprlib.repr(vocabulary)}; give a dict from names to "
            "declarations, such as {'dt': Param}"
        )
    try:
        return [(_name(name), declaration_in(name, annotation)) for name, annotation in pairs]
    except Refusal as refusal:
        raise KindError(f"{who}: the entry {refusal}") from None


def _name(name: object) -> str:
    if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
        raise Refusal(f"{name!r} cannot be a parameter's name; use a Python identifier")
    if name in ("guard", "kind"):
        raise Refusal(
            f"{name!r} has the name of an attribute of KernelKind; rename it, or annotate "
            "that parameter in each kernel"
        )
    return unicodedata.normalize("NFKC", name)  # as Python reads a parameter's name


def check_slug(who: str, slug: object) -> str:
    if not isinstance(slug, str) or not slug.strip():
        raise KindError(f"{who}: slug is {reprlib.repr(slug)}; give a name, such as 'orbit'")
    return slug


def check_guard(who: str, guard: object) -> Guard:
    if not isinstance(guard, Guard):
        raise KindError(
            f"{who}: guard is {reprlib.repr(guard)}; give hawk.ext.DEFAULT_GUARD or DATA_ONLY"
        )
    return guard
