"""Sums up all that the front end could read from some functions, as the key of a cache."""

import abc
import builtins
import dataclasses
import dis
import enum
import hashlib
import os
import re
import struct
import sys
import typing
import weakref
from collections.abc import Hashable, Iterable, Mapping
from functools import lru_cache, partial
from itertools import chain
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    GenericAlias,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
    UnionType,
)
from typing import Any, NamedTuple

import numpy as np

from hawk.declarations import Declaration, Generic
from hawk.definition import Definition
from hawk.frontend.evaluate.frame import AT_TRANSLATION, Staged
from hawk.frontend.evaluate.primitives import Primitive
from hawk.frontend.values.instances import is_generated
from hawk.library.foreign import is_of_numba


class _Reads(NamedTuple):
    """The names that some code reads."""

    globals: tuple[str, ...]
    attributes: tuple[str, ...]


class _Unknowable(Exception):
    """The translation may depend on something that a walk cannot see."""


_ABSENT = object()
_BUILTINS = vars(builtins)
_FOREIGN = sys.stdlib_module_names | {"numpy", "scipy"}
_IMMUTABLE_TYPE = 1 << 8
_MOST_BYTES = 1024
_PLAIN = {bool, int, bytes, type(None), type(...), type(NotImplemented)}
_COMPILED = {BuiltinFunctionType, np.ufunc, type(np.sum)}
#: These read attributes by computed names, or show all of an object, its address included.
_REFLECTIVE = {getattr, hasattr, print, repr, str}
#: The library's classes that a user's may derive from, since a walk knows all that they hold.
_BASES = {object, tuple, SimpleNamespace, abc.ABC, typing.Generic}
#: What hawk, NumPy, an enum or a solver reads from an object, though no code of the user's does.
_IMPLICIT = (
    *("__call__", "__module__", "__name__", "__signature__", "__wrapped__", "_fields", "dtype"),
    *("_member_map_", "_name_", "_value_", "direction", "keep", "terminal"),
)
#: What runs when a kernel makes an object, or assigns to one.
_CONSTRUCTORS = "__init__", "__post_init__", "__setattr__"
#: SciPy's classes that hold no more than a `PPoly` does.
_SPLINES = "Akima1DInterpolator", "CubicHermiteSpline", "CubicSpline", "PchipInterpolator", "PPoly"
#: NumPy seeks these hooks in an object too, and not only in its class.
_OF_NUMPY = "__array__", "__array_interface__", "__array_struct__", "__numpy_dtype__"
#: The hooks of a class that Python may run at translation: all but those known to be idle.
_HOOK = re.compile(
    r"_make|_missing_|__(?!(abstractmethods|annotat\w+|call|copy|dataclass_\w+|deepcopy|del"
    r"|delattr|dir|doc|enter|exit|firstlineno|format|getnewargs|[gs]etstate|init|init_subclass"
    r"|match_args|module|name|new_member|orig_bases|parameters|post_init|reduce|reduce_ex|replace"
    r"|repr|setattr|slotnames|slots|static_attributes|str|type_params|weakref)__$)\w+__"
)


def fingerprint(*roots: object) -> Hashable | None:
    """Makes a key that stays the same only while the roots would translate to the same IR.

    It runs none of the user's code, and keeps none of the user's objects alive.

    Args:
        *roots: Functions and other callables, plain values, or tuples of those.

    Returns:
        The key, or None where the translation would run Python whose result may change unseen,
        such as a property or an operator of the user's.

    Examples:
        >>> rates = [1.0]
        >>> def decay(y):
        ...     return -rates[0] * y
        >>> before = fingerprint(decay)
        >>> fingerprint(decay) == before
        True
        >>> rates[0] = 2.0
        >>> fingerprint(decay) == before
        False
    """
    if sys.flags.optimize:  # the bytecode then lacks the asserts, which hawk still translates
        return None
    try:
        return _Walk().key(roots)
    except Exception:  # also a container that another thread changes
        return None


class _Walk:
    """Writes down what some values lead to, breadth first. Each writes its kind and then its size.

    Which object an attribute is read from is unknown, so each name is sought in every namespace.
    A walk that has a `scope` is over annotations, where any string may be evaluated in that.
    """

    def __init__(self, scope: Mapping[str, object] | None = None) -> None:
        self.scope = scope
        self.tokens: list[object] = []
        #: The values to visit. It keeps them alive afterwards too, so that no id is used again.
        self.queue: list[object] = []
        #: The values that code reads. They wait, so that the roots' own functions come first.
        self.read: list[object] = []
        self.are_roots = True
        self.attributes: dict[str, None] = {}
        self.namespaces: list[Mapping[str, object]] = []
        self.classes: set[type] = set()
        #: The places in the queue of the classes that only an object or a subclass has led to.
        self.implied: set[int] = set()

    def key(self, roots: Iterable[object]) -> Hashable:
        tokens, queue = self.tokens, self.queue
        self.add(roots)
        places: dict[int, int] = {}
        sought: dict[int, int] = {}
        done = 0
        while done < len(queue):
            value = queue[done]
            if done not in self.implied and self.scope is None and _may_construct(value):
                self.attributes |= dict.fromkeys(_CONSTRUCTORS)
            if (place := places.setdefault(id(value), done)) == done:
                self.visit(value)
            else:
                tokens.append(place)  # `is` tells it from an equal one
            done += 1
            if done == len(queue):
                self.are_roots, names = False, [*self.attributes]
                queue += self.read
                self.read.clear()
                for i, namespace in enumerate(self.namespaces):
                    self.seek(i, namespace, names[sought.get(i, 0) :])
                    sought[i] = len(names)
        return tuple(tokens)

    def add(self, values: Iterable[object]) -> None:
        self.queue += values
        self.tokens.append(len(self.queue))

    def seek(self, number: int, namespace: Mapping[str, object], names: Iterable[str]) -> None:
        for name in names:
            if name in namespace:
                self.tokens.append((number, name))
                self.queue.append(namespace[name])

    def watch(self, namespace: Mapping[str, object], names: Iterable[str] = ()) -> None:
        """Follows `names` in a namespace, and in time each attribute that any code reads."""
        self.seek(len(self.namespaces), namespace, names)
        self.namespaces.append(namespace)

    def follow(self, reads: _Reads, scope: Mapping[str, object]) -> None:
        _require(type(scope) is dict)
        for name in reads.globals:
            self.read.append(scope[name] if name in scope else _BUILTINS.get(name, _ABSENT))
        for name in (
            *reads.attributes,
            *(_CONSTRUCTORS if "__class__" in reads.attributes else ()),
        ):
            self.attributes[name] = None

    def visit(self, value: Any) -> None:
        kind, tokens = type(value), self.tokens  # `isinstance` would ask a user's `__class__`
        if kind is FunctionType:
            self.function(value)
        elif kind is float:
            tokens += float, struct.pack("d", value)
        elif kind is ModuleType:
            namespace = vars(value)
            _require("__getattr__" not in namespace or _is_library(namespace["__name__"]))
            tokens.append(kind)
            self.watch(namespace)
        elif issubclass(kind, type):
            self.class_(value)
        elif issubclass(kind, np.dtype):
            _require(value.kind in "biufc" and value.metadata is None)
            tokens += np.dtype, value.char, value.str
        elif not _has_plain_metaclass(kind):
            raise _Unknowable
        elif kind in _PLAIN or value is _ABSENT:
            tokens += kind, value
        elif kind in _COMPILED:
            owner = getattr(value, "__self__", None)
            _require(owner is None or type(owner) is ModuleType or owner is tuple)
            self.library(value)
        elif kind is str:
            self.string(value)
        elif kind in (tuple, list, set, frozenset):
            tokens.append(kind)
            self.add(value)
        elif kind is dict:
            tokens.append(kind)
            self.add(chain(value, value.values()))
        elif kind is np.ndarray:
            self.array(value)
        elif is_of_numba(value):
            self.jitted(value)
        elif kind is SimpleNamespace or not _is_library_class(kind):
            self.instance(value)
        else:
            tokens.append(kind)
            self.library_object(value)

    def library(self, value: Hashable) -> None:
        _require(value not in _REFLECTIVE or self.scope is not None)
        self.tokens += "library", value
        if value is isinstance:
            self.tokens.append(abc.get_cache_token())
        elif value in AT_TRANSLATION:
            self.attributes["name"] = None  # a derivative is called after its function

    def string(self, text: str) -> None:
        _require("%" not in text)  # as a format it shows all of an object
        self.tokens += str, text
        if self.scope is not None:
            self.follow(_reads_of_annotation(text), self.scope)

    def array(self, array: Any) -> None:
        _require(array.dtype.kind in "biufc" and array.dtype.metadata is None)
        if array.nbytes <= _MOST_BYTES:
            data = array.tobytes()
        else:
            data = hashlib.sha256(np.ascontiguousarray(array).data).digest()
        layout = array.dtype.char, array.dtype.str, array.shape, array.strides, array.flags.num
        self.tokens += np.ndarray, layout, data
        if array.base is not None:
            self.watch({"base": array.base})

    def function(self, function: FunctionType) -> None:
        # `functools.wraps` copies `__module__`, so the globals must agree with it.
        module, scope, code = function.__module__, function.__globals__, function.__code__
        if (_is_fixed(module) and _is_fixed(scope.get("__name__"))) or function in AT_TRANSLATION:
            self.library(function)
            return
        if is_generated(function) and function.__name__ in _CONSTRUCTORS:
            self.tokens.append("made by its fields")
            return
        # Equal code may have another file or text, so it counts by identity.
        self.tokens += FunctionType, id(code), code, function.__name__, module
        self.follow(_reads_of_code(code), scope)
        for cell in function.__closure__ or ():
            try:
                self.read.append(cell.cell_contents)
            except ValueError:
                self.read.append(_ABSENT)
        extras = function.__defaults__, function.__kwdefaults__, vars(function) or None
        self.add(extras if any(extras) else ())
        if self.are_roots and (annotations := function.__annotations__):
            hints = [hint if _may_declare(hint) else None for hint in annotations.values()]
            self.tokens.append((*annotations, _Walk(scope).key(hints)))

    def class_(self, kind: type) -> None:
        if _is_library_class(kind):
            self.library(kind)
            return
        _require(_has_plain_metaclass(kind))
        self.tokens += type, _weakly(kind), kind.__name__
        self.implied.update(range(len(self.queue), len(self.queue) + len(kind.__bases__)))
        self.add(kind.__bases__)
        if fields := vars(kind).get("__dataclass_fields__"):
            defaults = (
                x for field in fields.values() for x in (field.default, field.default_factory)
            )
            self.watch({"__init__": [x for x in defaults if x is not dataclasses.MISSING]})
        self.watch(vars(kind), (*_IMPLICIT, *_hooks(kind)))

    def instance(self, value: Any) -> None:
        """Visits an object of a user's class, or a `SimpleNamespace`."""
        kind = type(value)
        self.tokens.append("instance")
        self.implied.add(len(self.queue))
        self.queue.append(kind)
        for base in kind.__mro__[:-1]:
            if _is_library_class(base):
                # A member of an enum is known by its name, though it be a number or a string.
                is_member = issubclass(kind, enum.Enum) and base in (int, float, str)
                _require(base in _BASES or is_member or issubclass(base, enum.Enum))
                continue
            if base not in self.classes:  # before the object is touched
                _hooks(base)
                self.classes.add(base)
            if "__slots__" in vars(base):
                self.watch(_slots(base, value), _IMPLICIT)
        if issubclass(kind, tuple):
            self.add(tuple.__iter__(value))
        if kind.__dictoffset__:
            namespace = vars(value)
            _require(type(namespace) is dict and namespace.keys().isdisjoint(_OF_NUMPY))
            # A namespace's `==` reads all of it. A dataclass's is code, which names its fields.
            self.watch(namespace, namespace if issubclass(kind, SimpleNamespace) else _IMPLICIT)

    def jitted(self, value: Any) -> None:
        """Visits a function that Numba compiles."""
        from hawk.library.jitted import Jitted

        if (found := Jitted.of(value)) is None:
            raise _Unknowable
        self.tokens += type(value), repr((found.signatures, found.variables))
        self.add([found.function])
        self.watch(vars(value), _IMPLICIT)

    def library_object(self, value: Any) -> None:
        """Visits an object of one of the library's classes, most of which are unknowable."""
        kind = type(value)
        if kind is MethodType:
            self.add((value.__func__, value.__self__))
        elif kind is partial:
            self.add((value.func, value.args, value.keywords, vars(value)))
        elif kind in (staticmethod, classmethod):
            self.add([value.__func__])
        elif kind in (range, slice):
            self.add((value.start, value.stop, value.step))
        elif kind is complex:
            self.add((value.real, value.imag))
        elif issubclass(kind, np.number | np.bool_):
            self.tokens += value.dtype.str, value.tobytes()
        elif kind is Declaration or issubclass(kind, Generic | enum.Enum):
            self.tokens.append(value)
        elif issubclass(kind, Definition):
            self.tokens.append(_weakly(value))
            self.watch(vars(value), _IMPLICIT)
        elif issubclass(kind, Primitive):
            self.watch(vars(value), (*_IMPLICIT, "function", "name", "rules"))
        elif issubclass(kind, Staged):
            self.add([vars(value)])
        elif kind in (GenericAlias, UnionType) or kind.__module__ == "typing":
            self.add((getattr(value, "__origin__", None), getattr(value, "__args__", None)))
        elif kind is type(_Reads.globals):
            self.tokens.append(value.__reduce__()[1][0])  # the place of a named tuple's field
        elif kind is enum.property:
            _require(value.fget is None)  # so it stands for a member
        elif kind is MemberDescriptorType:
            _require("__slots__" in vars(value.__objclass__))
            self.tokens.append(value.__name__)
        elif kind.__name__ in _SPLINES:
            self.add((np.asarray(value.c), np.asarray(value.x), value.extrapolate, value.axis))
            self.watch(vars(value), _IMPLICIT)
        else:
            raise _Unknowable


def _require(is_known: bool) -> None:
    if not is_known:
        raise _Unknowable


def _may_construct(value: Any) -> bool:
    """Whether code that has this may make an object of a user's class."""
    if issubclass(type(value), type):
        return value is type or not _is_library_class(value)
    return type(value) is classmethod or value is dataclasses.replace


def _weakly(value: object) -> Hashable:
    reference = weakref.ref(value)
    hash(reference)  # it remembers that, and could not tell it once the value has gone
    return reference


@lru_cache(maxsize=1024)
def _reads_of_code(code: CodeType) -> _Reads:
    """Finds what a function reads, with the functions and the comprehensions inside it."""
    names: list[str] = []
    attributes: list[str] = []
    for step in dis.get_instructions(code):
        _require(not step.opname.startswith("FORMAT"))
        if isinstance(step.argval, CodeType):
            inner = _reads_of_code(step.argval)
            names += inner.globals
            attributes += inner.attributes
        elif step.opcode in dis.hasname:
            (names if step.opname.endswith(("GLOBAL", "NAME")) else attributes).append(step.argval)
        elif step.opcode in dis.hasconst:
            _require("%" not in step.argrepr)
    return _reads(names, attributes)


@lru_cache(maxsize=1024)
def _reads_of_annotation(text: str) -> _Reads:
    _require("(" not in text)  # Python itself would run a call
    return _reads(re.findall(r"(?<![\w.])[^\W\d]\w*", text), re.findall(r"\.\s*(\w+)", text))


def _reads(names: list[str], attributes: list[str]) -> _Reads:
    special = {name for name in attributes if name.startswith("__")}
    _require(special <= {"__call__", "__class__", "__name__"})  # not `__dict__` or `__globals__`
    return _Reads(tuple(dict.fromkeys(names)), tuple(dict.fromkeys(attributes)))


def _may_declare(hint: object) -> bool:
    return issubclass(type(hint), str | Declaration | Generic)


def _hooks(kind: type) -> tuple[str, ...]:
    """Finds the hooks that a class defines. Python must have written them all."""
    namespace = vars(kind)
    names = _hooks_among(tuple(namespace))
    for name in names:
        hook = namespace[name]
        hook = hook.__func__ if type(hook) is staticmethod or type(hook) is classmethod else hook
        if type(hook) is FunctionType:
            makers = "__create_fn__.", "namedtuple.", "Enum.", "Flag."
            is_new_tuple = hook.__globals__.get("__name__", "").startswith("namedtuple_")
            _require(is_new_tuple or hook.__code__.co_qualname.startswith(makers))
        else:
            _require(hook is None or (name == "__dict__" and type(hook) is GetSetDescriptorType))
    return tuple(name for name in names if name != "__dict__")


@lru_cache(maxsize=256)
def _hooks_among(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(filter(_HOOK.fullmatch, names))


def _slots(kind: type, value: object) -> dict[str, object]:
    """Reads the slots that one class gives an object."""
    found = {}
    for name, member in vars(kind).items():
        if type(member) is MemberDescriptorType:
            try:
                found[name] = member.__get__(value)
            except AttributeError:
                continue
    return found


def _has_plain_metaclass(kind: type) -> bool:
    meta = type(kind)
    return meta is type or meta is abc.ABCMeta or meta is enum.EnumType


def _is_library_class(kind: type) -> bool:
    if type(kind) is not type:
        _require(_is_library_class(type(kind)))  # a user's metaclass would see what we read
    if kind.__flags__ & _IMMUTABLE_TYPE:
        return True
    # A class that `make_dataclass` makes names a module that does not hold it.
    module = kind.__module__
    return _is_library(module) and vars(sys.modules[module]).get(kind.__name__) is kind


@lru_cache(maxsize=256)
def _is_library(module: str) -> bool:
    """Whether a module is Python's, and not its namesake, or is of a package that hawk knows."""
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names:
        file = getattr(sys.modules.get(package), "__file__", None)
        return file is None or file.startswith(os.path.dirname(os.__file__))
    return package in ("hawk", "numba", "numpy", "scipy")


@lru_cache(maxsize=256)
def _is_fixed(module: str | None) -> bool:
    """Whether hawk knows the functions of a module by identity, or else refuses them."""
    name = module or ""
    return name.partition(".")[0] in _FOREIGN or f"{name}.".startswith("hawk.math.")
