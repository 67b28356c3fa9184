"""Makes the objects of a user's classes, and has the builtins and `dataclasses` work on them."""

import ast
import copy
import dataclasses
import enum
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from hawk.frontend.evaluate import attributes, calls, overloads, owners
from hawk.frontend.evaluate.frame import Frame, Implementation
from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.values import instances, operators
from hawk.frontend.values.buffers import View
from hawk.frontend.values.cells import Cell, Field
from hawk.frontend.values.identity import identified, is_value
from hawk.frontend.values.instances import ABSENT, class_of, is_record, member, special
from hawk.frontend.values.iteration import unrolled
from hawk.frontend.values.model import BOOL, Instance, LocalList, Num, Pair, Symbolic
from hawk.frontend.values.objects import describe, from_python, is_array, is_scalar
from hawk.frontend.values.pairs import real_of
from hawk.frontend.values.trees import as_python, children, is_constant, rebuilt

_Args = Sequence[Any]
_Named = Mapping[str, Any]


def constructor_of(cls: type) -> Implementation | None:
    """Finds what stands for the call of a class. Python itself makes a named tuple."""
    if issubclass(cls, tuple | BaseException):
        return None
    if issubclass(cls, enum.Enum):
        return lambda frame, args, named: in_python(cls, *as_python(args, "an enum's value"))
    return partial(_construct, cls)


def _construct(cls: Any, frame: Frame, args: _Args, named: _Named) -> Instance:
    if type(cls).__call__ is not type.__call__ or cls.__new__ is not object.__new__:
        raise Refusal(
            f"a kernel cannot make a {cls.__name__}, which has a __new__, a metaclass or a builtin "
            "base; make it above the kernel, or use a dataclass"
        )
    if inspect.isabstract(cls) or member(cls, "__getattribute__") is not object.__getattribute__:
        raise Refusal(f"{cls.__name__} is abstract, or has a __getattribute__; use a plain class")
    scalars, new = frame.scalars, Instance(cls, {})
    sites = (site for site in scalars.heap.in_memory if isinstance(site, Field))
    late = sorted(site.name for site in sites if site.cls is cls and site.need == attributes.LATE)
    new.block, new.is_set = (
        frame.builder.block,
        {n: scalars.heap.new(BOOL, (1,), (1,)) for n in late},
    )
    for flag in new.is_set.values():
        flag.store([0], scalars.truth(False))
    calls.call(frame, member(cls, "__init__"), [new, *args], named)
    for name in new.names:
        attributes.require_set(frame, new, name)
    fields = new.fields
    new.names = instances.in_order(cls, new.names)
    new.parts, new.block, new.is_set = [fields[name] for name in new.names], None, None
    new.is_original = True
    return new


def initializer(method: Any) -> Implementation:
    """Gives what stands for an `__init__` that `dataclass` has written."""
    return partial(_initialize, method)


def _initialize(method: Any, frame: Frame, args: _Args, named: _Named) -> None:
    owner, signature = args[0], inspect.signature(method)
    cls = next(base for base in owner.cls.__mro__ if vars(base).get("__init__") is method)
    try:
        given = signature.bind(*args, **named).arguments
    except TypeError as error:
        names = ", ".join([*signature.parameters][1:])
        raise Refusal(f"{cls.__name__} cannot be made like this: {error}; give {names}") from None
    stored, passed = dataclasses.fields(cls), []
    assign = attributes.store if attributes.is_frozen(cls) else attributes.assign
    for field in cls.__dataclass_fields__.values():
        if field not in stored and field.name not in signature.parameters:  # a ClassVar
            continue
        value = given.get(field.name, field.default) if field.init else field.default
        if value is dataclasses.MISSING and field.default_factory is not dataclasses.MISSING:
            value = _at(frame, field, calls.call(frame, field.default_factory, [], {}))
        if field not in stored:  # an InitVar
            passed.append(value)
        elif value is not dataclasses.MISSING:
            assign(frame, owner, field.name, from_python(value))
    if hasattr(cls, "__post_init__"):
        calls.call(frame, attributes.get(frame, owner, "__post_init__"), passed, {})


def _at(frame: Frame, site: object, value: object) -> object:
    """Gives a new array its identity, as the expression that made it would."""
    return identified(frame.scalars, value, (*frame.translation.calls, site))


def _fields(frame: Frame, obj: Any) -> dict[str, object]:
    fields = in_python(dataclasses.fields, class_of(obj))
    return {field.name: attributes.get(frame, obj, field.name) for field in fields}


def _replace(frame: Frame, obj: Any, /, **changes: object) -> object:
    fields = in_python(dataclasses.fields, class_of(obj))
    kept = (f.name for f in fields if f.init and f.name not in changes)
    given = {name: attributes.get(frame, obj, name) for name in kept}
    return calls.call(frame, class_of(obj), [], given | changes)


def _deepcopy(frame: Frame, x: object) -> object:
    """Copies each object once, however often it is met."""
    copies: dict[int, tuple[object, object]] = {}

    def one(part: object) -> object:
        if id(part) not in copies:
            if any(_may_be_same(part, other) for other, _ in copies.values()):
                raise Refusal("deepcopy cannot tell whether two of these are one; copy each alone")
            copies[id(part)] = part, _copy(frame, part, inner=one)
        return copies[id(part)][1]

    return one(x)


def _may_be_same(a: object, b: object) -> bool:
    """Whether paths have chosen between objects or arrays that can change, and these are such."""
    if isinstance(a, Instance) and isinstance(b, Instance):
        return a.cls is b.cls and any(map(_may_be_same, a.parts, b.parts))
    if isinstance(a, Cell) and isinstance(b, Cell):
        return owners.shares_memory(a.view, b.view)
    is_chosen = any(isinstance(x, View) and len(x.buffers) > 1 for x in (a, b))
    return is_chosen and owners.shares_memory(a, b)


def _copy(frame: Frame, x: object, *, inner: Callable[[Any], object] | None = None) -> object:
    """`copy.copy`, or with `inner` for its parts, one level of `copy.deepcopy`."""
    if special(x, "__deepcopy__" if inner else "__copy__"):
        raise Refusal(f"{describe(x)} has its own way to copy itself; call that")
    one = inner or (lambda part: part)
    if is_array(real_of(x)):
        return x if is_value(real_of(x)) else _at(frame, None, calls.call(frame, np.copy, [x], {}))
    if is_record(x):
        fields = instances.fields_of(frame.scalars, x)
        return instances.made(frame.scalars, class_of(x), {k: one(v) for k, v in fields.items()})
    if isinstance(x, list):
        return LocalList(map(one, children(x) or ()), frame.builder.block)
    if isinstance(x, tuple | dict):
        return rebuilt(x, [*map(one, children(x) or ())])
    if not (is_scalar(x) or isinstance(x, Pair | str | None) or callable(x)):
        raise Refusal(f"a kernel cannot copy {describe(x)}; use a dataclass, or make a new one")
    return x


def _as_container(kind: type, frame: Frame, obj: object) -> object:
    """`astuple` or `asdict`, which copy what they find."""
    if dataclasses.is_dataclass(class_of(obj)):
        fields = {key: _as_container(kind, frame, x) for key, x in _fields(frame, obj).items()}
        return fields if kind is dict else tuple(fields.values())
    if isinstance(obj, tuple | list | dict):
        return rebuilt(obj, [_as_container(kind, frame, x) for x in children(obj) or ()])
    return _deepcopy(frame, obj)


def _isinstance(frame: Frame, value: object, kinds: Any) -> object:
    """Answers where the answer is the same for all that a value could be in Python."""
    if isinstance(value, Instance):
        return in_python(issubclass, value.cls, kinds)
    examples: list[object] = [np.zeros(0)]
    if not is_array(real_of(value)):
        examples = [0j, 0.0, 0] if isinstance(value, Pair) else [0.0, 0, True, np.float64(0)]
    first, *others = (in_python(isinstance, example, kinds) for example in examples)
    if others and isinstance(value, Pair) and first:
        return True
    if any(answer != first for answer in others) and not isinstance(value, Pair):
        raise Refusal("isinstance cannot test a run-time value; its declaration fixes its type")
    return first


def _getattr(frame: Frame, obj: object, name: object, *default: object) -> object:
    name = as_python(name, "the name of an attribute")
    return (
        attributes.get(frame, obj, name)
        if not default or _hasattr(frame, obj, name)
        else default[0]
    )


def _hasattr(frame: Frame, obj: Any, name: object) -> bool:
    name = as_python(name, "the name of an attribute")
    if special(obj, "__getattr__"):
        raise Refusal(f"{describe(obj)} has a __getattr__, so only Python can tell; read it")
    return name in getattr(obj, "names", ()) or member(class_of(obj), name) is not ABSENT


def _by_method(name: str, frame: Frame, x: object) -> object:
    if not (method := special(x, name)):
        raise Refusal(f"{describe(x)} has no {name}; define it, or use its fields")
    return calls.call(frame, method, [x], {})


def _fold(op: ast.operator, first: int, frame: Frame, items: object, start: Any = ABSENT) -> object:
    def step(total: object, item: object) -> object:
        new = overloads.binary(frame, op, total, item)
        return _at(frame, op, operators.materialize(frame.scalars, new))

    return reduce(step, unrolled(items), first if start is ABSENT else start)


def _extreme(op: ast.cmpop, frame: Frame, *values: object, key: Any = None) -> object:
    """`min` or `max`, which choose by a branch."""
    items = owners.kept(frame.scalars, (*(unrolled(values[0]) if len(values) == 1 else values),))
    best, *rest = [(calls.call(frame, key, [x], {}) if key else x, x) for x in items]
    for other in rest:
        is_better = overloads.truth(frame, overloads.compare(frame, op, other[0], best[0]))
        best = _usable(frame.flow.branch(is_better, partial(tuple, other), partial(tuple, best)))
    return best[1]


def _usable(chosen: Any) -> Any:
    if not isinstance(chosen, tuple):
        raise chosen.refusal("the least or the greatest of these")
    return chosen


def _setattr(frame: Frame, obj: object, name: str, value: object) -> None:
    (attributes.store if isinstance(obj, Instance) else attributes.assign)(frame, obj, name, value)  # type: ignore[arg-type]


_HANDLERS: dict[object, Any] = {
    copy.copy: _copy,
    copy.deepcopy: _deepcopy,
    dataclasses.fields: lambda frame, obj: in_python(
        dataclasses.fields, obj if isinstance(obj, type) else class_of(obj)
    ),
    dataclasses.asdict: partial(_as_container, dict),
    dataclasses.astuple: partial(_as_container, tuple),
    dataclasses.replace: _replace,
    object.__init__: lambda frame, obj: None,
    object.__setattr__: _setattr,
    tuple.__getitem__: lambda frame, items, i: overloads.get_item(
        frame, (*tuple.__iter__(items),), i
    ),
    isinstance: _isinstance,
    getattr: _getattr,
    hasattr: _hasattr,
    type: lambda frame, obj: class_of(obj),
    sum: partial(_fold, ast.Add(), 0),
    math.prod: partial(_fold, ast.Mult(), 1),
    min: partial(_extreme, ast.Lt()),
    max: partial(_extreme, ast.Gt()),
    bool: lambda frame, x: frame.scalars.flag(overloads.truth(frame, x)),
    **{f: partial(_by_method, f"__{f.__name__}__") for f in (abs, float, int, len)},
}


def implementation(function: Any, args: _Args) -> Implementation | None:
    """Finds what stands for a call of a function, unless its plain form serves."""
    first = args[0] if args else None
    if function is isinstance:
        is_needed = isinstance(first, Instance | Pair | Num) or is_array(first)
        is_needed &= isinstance(first, Symbolic)
    elif function in (getattr, hasattr):
        is_needed = isinstance(first, Instance) or (
            isinstance(first, tuple) and not is_constant(first)
        )
    elif function is type:
        is_needed = len(args) == 1 and instances.is_users(class_of(first))
    elif function in (abs, float, int, len):
        is_needed = isinstance(first, Instance) or bool(special(first, f"__{function.__name__}__"))
        is_needed &= function is not len or not is_constant(first) or isinstance(first, Instance)
    else:
        is_needed = True
    return partial(_handle, function) if is_needed else None


def _handle(function: Any, frame: Frame, args: _Args, named: _Named) -> object:
    handler = _HANDLERS[function]
    try:
        inspect.signature(handler).bind(frame, *args, **named)
    except TypeError as error:
        name = function.__name__
        raise Refusal(f"in a kernel, {name}() cannot be called like this: {error}") from None
    return handler(frame, *args, **named)
