"""Evaluates annotations, postponed ones too, and finds the declaration in one."""

import ast
import sys
from collections.abc import Callable, Mapping
from types import CodeType, FrameType
from typing import Any

from hawk.declarations import Declaration, Generic, Structure, declared_by
from hawk.frontend.refusal import Refusal, in_python

DECLARATIONS = "Scalar, Index, Vector[3], Param, Table[Scalar], Mutable[Scalar] or Terminated"


def declaration_in(name: str, annotation: object) -> Declaration | Structure:
    """What the evaluated annotation of `name` declares."""
    if isinstance(annotation, Generic) and annotation.bare is None:
        raise Refusal(f"{name!r} is a bare {annotation}; write it as {annotation.example}")
    declared: Declaration | Structure | None = in_python(declared_by, annotation)
    if declared is None:
        written = getattr(annotation, "__name__", annotation)
        raise Refusal(
            f"{name!r} is annotated {written}, which is no declaration; use {DECLARATIONS}"
        )
    return declared


def evaluated(
    annotation: object,
    code: CodeType,
    globals: dict[str, Any],
    enclosing: Callable[[], set[str]],
    own: Mapping[str, object] = {},
) -> object:
    """The value of an annotation in the function or class of `code`, even if it was postponed.

    `enclosing` gives the names of the locals around that definition, and `own` a class's names.
    """
    # Quotes under `from __future__ import annotations` make a string of a string.
    for _ in range(2):
        if not isinstance(annotation, str):
            break
        tree = in_python(ast.parse, annotation.strip(), mode="eval")
        names = {**_locals_around(code), **own}
        used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} - names.keys()
        # A global of the same name must not stand in for a local that is gone.
        if used and "<locals>" in code.co_qualname and (gone := used & enclosing()):
            raise Refusal(
                f"this annotation needs {min(gone)!r}, a local of a function that has returned; "
                "apply hawk.kernel, or define the class, inside that function"
            )
        annotation = in_python(eval, annotation, globals, names)
    return annotation


def _locals_around(code: CodeType) -> dict[str, object]:
    """The names that an annotation saw: those of the calls that are still defining `code`."""
    names: dict[str, object] = {}
    caller: FrameType | None = sys._getframe()
    while caller:
        if any(constant is code for constant in caller.f_code.co_consts):
            names, code = {**caller.f_locals, **names}, caller.f_code
        caller = caller.f_back
    return names
