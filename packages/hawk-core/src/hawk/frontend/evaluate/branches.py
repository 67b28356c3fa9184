"""Writes the branches of `if`, of a conditional expression, and of `and` and `or`."""

import ast
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from hawk.frontend.evaluate.frame import Frame
from hawk.frontend.source.names import assigned_names
from hawk.frontend.values import operators
from hawk.frontend.values.model import Unusable
from hawk.ir import FALSE, TRUE, Value

_If = ast.If | ast.IfExp
_Test = Callable[[Frame, ast.expr], Value]
_Run = Callable[[Frame, Any], object]
_MAX_NESTED_ARMS = 8


def branch(frame: Frame, node: _If, test: _Test, run: _Run) -> object:
    """An `if` with its `elif`s. `test` evaluates a condition, and `run` evaluates one side."""
    if not (frame.sources or frame.outdated):
        return _branch(frame, node, test, run)
    # What one side outdates may still be read on the other, and afterwards if it has returned.
    afterwards: dict[str, str] = {}

    def side(frame: Frame, body: Any) -> object:
        before, frame.outdated = frame.outdated, dict(frame.outdated)
        try:
            result = run(frame, body)
            if frame.flow.alive != FALSE or frame.flow.exits.keys() != {ast.Return}:
                afterwards.update(frame.outdated)
            return result
        finally:
            frame.outdated = before

    result = _branch(frame, node, test, side)
    frame.outdated = afterwards
    return result


def _branch(frame: Frame, node: _If, test: _Test, run: _Run) -> object:
    arms = _arms(node)
    # A long chain would nest too deeply, but one whose test assigns a name must nest.
    if len(arms) > _MAX_NESTED_ARMS and not assigned_names(arm.test for arm in arms):
        return _usable(_chain(frame, arms, test, run))
    sides = partial(run, frame, node.body), partial(run, frame, node.orelse)
    match node:
        case ast.If(ast.Call(ast.Name(f), [inner])) if frame.library.marks_rare(frame.lookup(f)):
            return frame.flow.branch(test(frame, inner), *sides, rare=True)
    return _usable(frame.flow.branch(test(frame, node.test), *sides))


def _arms(node: _If) -> list[_If]:
    """An `if` and each of its `elif`s."""
    arms = [node]
    while True:
        match arms[-1].orelse:
            case [ast.If() as arm] | (ast.IfExp() as arm):
                arms.append(arm)
            case _:
                return arms


def _chain(frame: Frame, arms: Sequence[_If], test: _Test, run: _Run) -> object:
    """A chain of branches, as a row of tests and then a balanced tree of their bodies.

    Passes recurse into nested regions, and a chain would join each variable at every level.
    """
    bodies, otherwise = [], arms[-1].orelse
    passed: list[Value] = [FALSE]  # whether any test so far has held
    outcomes: list[Value] = []

    def attempt(arm: _If) -> object:
        outcomes.append(test(frame, arm.test))
        return frame.scalars.flag(outcomes[-1])

    for arm in arms:
        so_far = frame.flow.branch(passed[-1], lambda: True, partial(attempt, arm))
        if outcomes[-1] == TRUE:
            otherwise = arm.body
            break
        if outcomes[-1] != FALSE:
            bodies.append(arm.body)
            passed.append(frame.scalars.truth(so_far))
    bodies.append(otherwise)

    def tree(low: int, high: int) -> object:
        if high - low == 1:
            return run(frame, bodies[low])
        middle = (low + high) // 2
        sides = partial(tree, low, middle), partial(tree, middle, high)
        return frame.flow.branch(passed[middle], *sides)

    return tree(0, len(bodies))


def short_circuit(frame: Frame, op: ast.boolop, operands: Sequence[Callable[[], object]]) -> object:
    """`and` or `or`. Each operand is evaluated in a branch, where those before it let it be."""
    value = operands[0]()
    for operand in operands[1:]:
        test = operators.truth(frame.scalars, value)
        if test == (FALSE if isinstance(op, ast.And) else TRUE):
            break
        # On the side where a bool decides the result, its value is known.
        is_flag = getattr(value, "value", None) is test
        decided = partial(lambda known: known, isinstance(op, ast.Or) if is_flag else value)
        sides = (operand, decided) if isinstance(op, ast.And) else (decided, operand)
        value = _usable(frame.flow.branch(test, *sides))
    return value


def _usable(value: object) -> object:
    if isinstance(value, Unusable):
        raise value.refusal("this expression")
    return value
