"""Tells the calls that make or take a user's object or a complex number from all others.

The modules that serve those load at their first use.
"""

import ast
import copy
import dataclasses
import math
from collections.abc import Hashable, Mapping, Sequence
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import numpy as np

from hawk.frontend.evaluate.closure import Closure
from hawk.frontend.evaluate.frame import Frame, Implementation
from hawk.frontend.values.instances import class_of, is_generated, is_users
from hawk.frontend.values.iteration import LocalIterator
from hawk.frontend.values.model import Num, Pair, Tensor
from hawk.frontend.values.pairs import has_pair, is_complex_type

#: These are about complex numbers, whatever they are given.
_OF_COMPLEX = {
    complex,
    np.complex128,
    np.angle,
    np.conjugate,
    np.imag,
    np.iscomplexobj,
    np.real,
    np.vdot,
}
_OF_CLASSES = {
    *(copy.copy, copy.deepcopy, dataclasses.asdict, dataclasses.astuple, dataclasses.replace),
    dataclasses.fields,
    *(getattr, hasattr, isinstance, object.__init__, object.__setattr__, tuple.__getitem__, type),
}
#: These use the special methods of what they are given.
_OVERLOADED = {abs, bool, float, int, len, math.prod, max, min, sum}
_PLAIN = {Num, Tensor, float, int, bool}


def for_objects(
    function: Any, args: Sequence[object], named: Mapping[str, object]
) -> Implementation | None:
    """Finds what stands for a call, if it is one of those."""
    if isinstance(function, type) and is_users(function):
        from hawk.library import classes

        return classes.constructor_of(function)
    if (
        is_generated(function)
        and function.__name__ == "__init__"
        and isinstance(function, FunctionType)
    ):
        from hawk.library import classes

        return classes.initializer(function)
    if not isinstance(function, Hashable) or isinstance(function, Closure | MethodType):
        return None
    operands = [x for x in (*args, *named.values()) if type(x) not in _PLAIN]
    is_keyed = function in (max, min) and "key" in named and has_pair(args)
    if (
        is_keyed
        or function in _OF_CLASSES
        or (function in _OVERLOADED and any(map(_has_objects, operands)))
    ):
        from hawk.library import classes

        if found := classes.implementation(function, args):
            return found
    is_cmath = isinstance(function, BuiltinFunctionType) and function.__module__ == "cmath"
    is_given = any(has_pair(x) or is_complex_type(x) for x in operands)
    is_helper = isinstance(function, FunctionType) and not _is_library(function)
    if is_cmath or function in _OF_COMPLEX or (is_given and not is_helper):
        from hawk.library import complexes

        return complexes.implementation(function)
    return None


def _is_library(function: FunctionType) -> bool:
    return str(function.__module__).startswith(("hawk.math", "numpy", "scipy"))


def _has_objects(value: object) -> bool:
    """Whether it is a user's object, or a sequence with one or with a complex number."""
    items = value.known_items if isinstance(value, LocalIterator) else value
    if is_users(class_of(value)) and not isinstance(value, int | float):
        return True
    return isinstance(items, tuple | list) and any(
        type(x) not in _PLAIN and (has_pair(x) or _has_objects(x)) for x in items
    )


def complex_attribute(frame: Frame, owner: Pair, name: str) -> object:
    from hawk.library import complexes

    return complexes.attribute(frame, owner, name)


def complex_operator(frame: Frame, op: ast.AST, operands: Sequence[object]) -> object:
    from hawk.library import complexes

    return complexes.operator(frame, op, operands)
