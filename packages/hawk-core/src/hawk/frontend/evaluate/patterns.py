"""Executes `match`, as an `if` with an `elif` for each case."""

import ast
import enum
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from hawk.frontend.evaluate import branches, expressions, owners
from hawk.frontend.evaluate.frame import Frame
from hawk.frontend.refusal import Refusal
from hawk.frontend.source.names import assigned_names
from hawk.frontend.values import operators
from hawk.frontend.values.iteration import RuntimeRange, unrolled
from hawk.frontend.values.model import BOOL, LocalList, Num
from hawk.frontend.values.objects import describe, is_array, is_scalar
from hawk.frontend.values.tables import TableView
from hawk.ir import FALSE, TRUE, Value

_Execute = Callable[[Frame, Sequence[ast.stmt]], None]


class _Matched(NamedTuple):
    """Whether a subject fits a pattern, and what the pattern's names then hold."""

    holds: Value
    captures: dict[str, object]


_NEVER = _Matched(FALSE, {})
_TEXTS = str, bytes, bytearray
#: By these, no number equals the object.
_PLAIN_EQUALITIES = object.__eq__, str.__eq__, bytes.__eq__


def match_(frame: Frame, node: ast.Match, execute: _Execute) -> None:
    """Runs the first case whose pattern fits and whose guard holds."""
    subject = owners.kept(frame.scalars, expressions.evaluate(frame, node.subject))
    # Patterns have no effects, so all are tried first, where every case can see what they capture.
    cases: dict[ast.expr, tuple[ast.match_case, _Matched]] = {}
    for case in node.cases:
        frame.move(case.pattern.lineno)
        matched = _match(frame, case.pattern, subject)
        if matched.holds != FALSE:
            cases[ast.Constant(None)] = case, matched  # the node stands for its test
        if matched.holds == TRUE and not case.guard:
            break

    def test(frame: Frame, key: ast.expr) -> Value:
        case, (holds, captures) = cases[key]
        if (guard := case.guard) is None:
            return holds

        def passes() -> object:
            frame.move(guard.lineno)
            _bind(frame, captures)  # as in Python, they stay bound if the guard fails
            return frame.scalars.flag(expressions.condition(frame, guard))

        return frame.scalars.truth(frame.flow.branch(holds, passes, lambda: False))

    def run(frame: Frame, side: list[ast.stmt]) -> None:
        match side:
            case [ast.If() as arm]:
                branches.branch(frame, arm, test, run)
            case [ast.Expr(key)]:
                case, (_, captures) = cases[key]
                changed = assigned_names([case.guard] if case.guard else [])
                frame.move(case.pattern.lineno)
                _bind(frame, {name: x for name, x in captures.items() if name not in changed})
                execute(frame, case.body)

    chain: list[ast.stmt] = []
    for key in reversed(cases):
        chain = [ast.If(key, [ast.Expr(key)], chain)]
    run(frame, chain)


def _bind(frame: Frame, captures: dict[str, object]) -> None:
    for name, value in captures.items():
        frame.bind(name, value, may_overwrite=False)


def _match(frame: Frame, pattern: ast.pattern, subject: object) -> _Matched:
    match pattern:
        case ast.MatchValue(value):
            return _Matched(_equals(frame, subject, expressions.evaluate(frame, value)), {})
        case ast.MatchSingleton(value):
            if isinstance(subject, Num) and subject.kind == BOOL and value is not None:
                return _Matched(_equals(frame, subject, value), {})
            return _Matched(TRUE if subject is value else FALSE, {})
        case ast.MatchAs(inner, name):
            holds, captures = _match(frame, inner, subject) if inner else (TRUE, {})
            return _Matched(holds, {**captures, name: subject} if name else captures)
        case ast.MatchOr(options):
            return _first_of(frame, options, subject)
        case ast.MatchSequence(parts):
            return _sequence(frame, parts, subject)
    what = "a class" if isinstance(pattern, ast.MatchClass) else "a dict"
    raise Refusal(
        f"a kernel cannot match the pattern of {what}; match a tuple of the values that you need, "
        "as in 'match p.kind, p.size'"
    )


def _equals(frame: Frame, subject: object, value: object) -> Value:
    if is_array(subject) or is_array(value):
        array = subject if is_array(subject) else value
        raise Refusal(f"a case cannot compare {describe(array)}; match an item, or a tuple(...)")
    is_word = isinstance(value, str | bytes | enum.Enum) and not is_scalar(value)
    if is_scalar(subject) and is_word and type(value).__eq__ in _PLAIN_EQUALITIES:
        return FALSE
    if isinstance(subject, tuple | list) and (is_word or is_scalar(value)):
        return FALSE
    return operators.truth(
        frame.scalars, operators.compare(frame.scalars, ast.Eq(), subject, value)
    )


def _first_of(frame: Frame, options: Sequence[ast.pattern], subject: object) -> _Matched:
    """`a | b`, whose names hold what the first option that fits has captured."""
    holds, captures = _NEVER
    for option in options:
        other = _match(frame, option, subject)
        if holds == FALSE:
            captures = other.captures
        elif other.holds != FALSE:
            for name, first in captures.items():
                sides = (partial(lambda x: x, x) for x in (first, other.captures[name]))
                captures[name] = frame.flow.branch(holds, next(sides), next(sides))
        holds = frame.builder.op("or", holds, other.holds)
    return _Matched(holds, captures)


def _sequence(frame: Frame, parts: Sequence[ast.pattern], subject: object) -> _Matched:
    if is_array(subject) or isinstance(subject, TableView | RuntimeRange):
        raise Refusal(
            f"to Python, {describe(subject)} fits no pattern of a sequence; match a tuple of its "
            "items, as in 'match tuple(v)' or 'match t[0], t[1]'"
        )
    if not isinstance(subject, Sequence) or isinstance(subject, _TEXTS):
        return _NEVER
    items = unrolled(subject)
    for i, part in enumerate(parts):
        if isinstance(part, ast.MatchStar) and len(items) >= len(parts) - 1:
            end = i + len(items) - len(parts) + 1
            items[i:end] = [LocalList(items[i:end], None)]
    if len(items) != len(parts):
        return _NEVER
    holds: Value = TRUE
    captures: dict[str, object] = {}
    for part, item in zip(parts, items, strict=True):
        own = ast.MatchAs(None, part.name) if isinstance(part, ast.MatchStar) else part
        matched = _match(frame, own, item)
        if matched.holds == FALSE:
            return _NEVER
        holds = frame.builder.op("and", holds, matched.holds)
        captures |= matched.captures
    return _Matched(holds, captures)
