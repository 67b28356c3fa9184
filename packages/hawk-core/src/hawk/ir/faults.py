"""The kinds of fault that a `check` may name, and the error of each.

Beside the kinds in `FAULTS` there is one for each class that a kernel raises. It lists that class
and its bases by name, as in "raise model:Stalled builtins:ValueError builtins:Exception". So it
is only text, which a pickle or an artifact can hold. A name is sought among what the process has
loaded already: nothing is imported, and no constructor runs.
"""

import functools
import itertools
import sys
import weakref
from collections.abc import Callable
from types import ModuleType

from hawk.errors import FAULTS, Fault

_RAISE = "raise "
_IMMUTABLE_TYPE = 1 << 8  # the flag of the classes that are written in C
#: The classes that kernels have raised here, since a local one cannot be found by its name.
_SEEN: weakref.WeakValueDictionary[str, type[Exception]] = weakref.WeakValueDictionary()
_SERIALS = itertools.count(1)


def is_kind(kind: str) -> bool:
    """Whether a `check` may have this kind."""
    return kind in FAULTS or kind.startswith(_RAISE)


def kind_of(raised: type[Exception]) -> str:
    """Gives the kind of fault for a class. It raises what Python has against a subclass of it."""
    bases = (base for base in raised.__mro__ if issubclass(base, Exception))
    kind = _RAISE + " ".join(map(_name_of, bases))
    _derived(kind, raised)
    return kind


def fault_of(kind: str, message: str) -> Fault:
    """Makes the error of a kind. Where a raised class is not loaded, its nearest base serves."""
    if kind in FAULTS:
        return FAULTS[kind](message)
    for name in kind.split(" ")[1:]:
        if raised := _by_name(name) or _SEEN.get(name):
            try:
                return _made(_derived(kind, raised), message)
            except TypeError:  # another class has that name here, and admits no such subclass
                continue
    return _made(_derived(kind, Exception), message)


def _name_of(raised: type[Exception]) -> str:
    name = f"{raised.__module__}:{raised.__qualname__}".replace(" ", "_")
    if _by_name(name) is not raised:  # a number tells it from its namesakes
        known = (own for own, other in _SEEN.copy().items() if other is raised and "#" in own)
        name = next(known, None) or f"{name}#{next(_SERIALS)}"
    _SEEN[name] = raised
    return name


def _by_name(name: str) -> type[Exception] | None:
    """Finds a class in a loaded module. It reads only dicts, since `getattr` could run code."""
    module, _, path = name.partition(":")
    found: object = sys.modules.get(module)
    for part in path.split("."):
        if issubclass(type(found), type):
            found = type.__dict__["__dict__"].__get__(found).get(part)
        elif issubclass(type(found), ModuleType):
            found = object.__getattribute__(found, "__dict__").get(part)
        else:
            return None
    is_class = issubclass(type(found), type)
    return found if is_class and isinstance(found, type) and issubclass(found, Exception) else None


def _fault_class(kind: str, raised: type) -> type[Fault]:
    """Derives a fault from a class. It holds just a message, whatever that class would hold."""

    def reduced(error: Fault, protocol: int = 0) -> tuple[object, ...]:
        return fault_of, (kind, str(error)), vars(error)

    module, _, path = kind.split(" ")[1].partition(":")
    plain = "__init__", "__repr__", "__setattr__", "__str__"
    members = {name: getattr(Exception, name) for name in plain}
    members |= {"__module__": module, "__reduce__": reduced, "__reduce_ex__": reduced, "sample": 0}
    name = path.partition("#")[0].rpartition(".")[2]
    bases = (raised,) if issubclass(raised, Fault) else (Fault, raised)
    made: type[Fault] = type(name if name.isidentifier() else "Fault", bases, members)
    _made(made, "")
    return made


_derived: Callable[[str, type], type[Fault]] = functools.lru_cache(maxsize=256)(_fault_class)


def _made(kind: type[Fault], message: str) -> Fault:
    """Makes an error as its builtin base would, with none of the user's code."""
    builtin: type = kind
    while builtin.__base__ and not builtin.__flags__ & _IMMUTABLE_TYPE:
        builtin = builtin.__base__
    error: Fault = builtin.__new__(kind)  # type: ignore[call-overload]
    error.args = (message,)
    if isinstance(error, SyntaxError):  # a traceback shows this in place of the arguments
        error.msg = message
    return error
