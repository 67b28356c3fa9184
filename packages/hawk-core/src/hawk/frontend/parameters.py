"""Reads a kernel's signature from its annotations and its vocabulary."""

import ast
import contextlib
from collections.abc import Mapping
from functools import partial
from types import FunctionType

import numpy as np

from hawk.arrays import structured
from hawk.declarations import Declaration, Mutable, Structure
from hawk.definition import Signature
from hawk.errors import BadType, suggestion
from hawk.frontend.evaluate.frame import Frame
from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.source.annotations import DECLARATIONS, declaration_in, evaluated
from hawk.frontend.source.definitions import Source
from hawk.groups import SAVED, Group, field_defaults, split
from hawk.ir import Role, Slot


def signature_of(
    function: FunctionType, frame: Frame, vocabulary: Mapping[str, Declaration | Structure]
) -> Signature:
    """The kernel's signature. `frame` is moved to each parameter, for a refusal to point at."""
    closure = frame.closure
    lines = {arg.arg: arg.lineno for arg in ast.walk(closure.node.args) if isinstance(arg, ast.arg)}
    slots: list[Slot] = []
    positional: list[str] = []
    defaults: dict[str, object] = {}
    groups: dict[str, Group] = {}
    for name, parameter in closure.signature.parameters.items():
        frame.move(lines[name])
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise Refusal(f"a kernel cannot take {parameter}; declare each parameter by name")
        declaration = _declaration(function, closure.source, vocabulary, name)
        if name == SAVED and isinstance(declaration, Structure):
            raise Refusal(f"{name}.x names the frames of x in a simulation; rename this parameter")
        slots += (own := declaration.slots(name))
        groups |= declaration.groups(name)
        if sum(slot.role is Role.MASK for slot in slots) > 1:
            raise Refusal(f"{name!r} is a second Terminated; declare it Mutable[Bool]")
        if parameter.kind is not parameter.KEYWORD_ONLY:
            positional += (slot.name for slot in own)
        parts = partial(structured.parts, function.__name__, groups, ())
        # A Mutable that is left out starts from its field's default, where another would from zero.
        mutables = [slot.name for slot in own if slot.role.is_written and not slot.axes]
        for path, group in reversed(declaration.groups(name).items()):
            if mutables and not group.is_complex:
                found = in_python(
                    split, {path: in_python(field_defaults, group.cls)}, mutables, parts
                )
                # As literals they are never written in place, and have no say in the precision.
                defaults |= {key: np.asarray(value).tolist() for key, value in found.items()}
        if parameter.default is not parameter.empty:
            defaults |= in_python(split, {name: parameter.default}, [s.name for s in own], parts)
    return Signature(function.__name__, tuple(slots), tuple(positional), defaults, groups)


def _declaration(
    function: FunctionType,
    source: Source,
    vocabulary: Mapping[str, Declaration | Structure],
    name: str,
) -> Declaration | Structure:
    """The declaration of one parameter. Its annotation and the vocabulary must agree."""
    annotations = in_python(getattr, function, "__annotations__")  # evaluated only now, from 3.14
    entry = vocabulary.get(name)
    if name not in annotations:
        if entry is not None:
            return entry
        if not vocabulary:
            raise Refusal(f"{name!r} has no declaration; annotate it, as {DECLARATIONS}")
        remedy = f"; use one of its names ({', '.join(vocabulary)}), or annotate this one"
        hint = suggestion(name, vocabulary)
        raise Refusal(
            f"{name!r} has no declaration, and is not in the vocabulary"
            + (f"{hint} If not, annotate it" if hint else remedy)
        )
    code = function.__code__
    annotation = evaluated(
        annotations[name], code, function.__globals__, lambda: source.names_around(code)
    )
    own = declaration_in(name, annotation)
    if entry is not None and _as_mutable(own) != _as_mutable(entry):
        raise Refusal(
            f"{name!r} is declared {own} here, but {entry} in the vocabulary; "
            "drop the annotation, or give the parameter another name"
        )
    return own


def _as_mutable(declaration: Declaration | Structure) -> Declaration | Structure:
    """Its `Mutable` form, if it has one. Each kernel of a family chooses what it writes."""
    with contextlib.suppress(BadType):
        return Mutable[declaration]
    return declaration
