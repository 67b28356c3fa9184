"""Executes `match`, as an `if` with an `elif` for each case."""

import ast
import enum
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from hawk.frontend.evaluate import attributes, branches, calls, expressions, overloads, owners
from hawk.frontend.evaluate.frame import Frame
from hawk.frontend.refusal import Refusal
from hawk.frontend.source.names import assigned_names
from hawk.frontend.values.instances import class_of, is_record, member, special
from hawk.frontend.values.iteration import RuntimeRange, unrolled
from hawk.frontend.values.model import BOOL, Instance, LocalList, Num
from hawk.frontend.values.objects import describe, from_python, is_array, is_scalar
from hawk.frontend.values.pairs import real_of
from hawk.frontend.values.tables import TableView
from hawk.frontend.values.trees import as_python
from hawk.ir import FALSE, TRUE, Const, Type, Value

_Execute = Callable[[Frame, Sequence[ast.stmt]], None]


class _Matched(NamedTuple):
    """Whether a subject fits a pattern, and what the pattern's names then hold."""

    holds: Value
    captures: dict[str, object]


_NEVER = _Matched(FALSE, {})
_LOGIC: dict[str, Callable[..., object]] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.not_,
}
_MOST_BOOLS = 5
_TEXTS = str, bytes, bytearray
#: The one pattern in a pattern of these classes is for the whole subject.
_MATCHING_WHOLE = (*_TEXTS, bool, dict, float, frozenset, int, list, set, tuple)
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
        if not case.guard and (matched.holds == TRUE or _are_exhaustive(frame, cases.values())):
            cases[[*cases][-1]] = case, matched._replace(holds=TRUE)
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


def _are_exhaustive(frame: Frame, cases: Iterable[tuple[ast.match_case, _Matched]]) -> bool:
    """Whether some case always fits, by its logic alone, as one of `True` and `False` does."""
    tests = [matched.holds for case, matched in cases if not case.guard]
    given: dict[Value, bool] = {}

    def outcome(test: Value) -> bool:
        """Raises KeyError for the first bool that it needs and lacks."""
        made = frame.builder.origin(test)
        if isinstance(test, Const):
            return bool(test.value)
        if not made or made.name not in _LOGIC or made.operands[0].type is not Type.BOOL:
            return given[test]
        return bool(_LOGIC[made.name](*map(outcome, made.operands)))

    def always() -> bool:
        try:
            return any(map(outcome, tests))
        except KeyError as lacking:
            if len(given) == _MOST_BOOLS:
                return False
            answers: list[bool] = []
            for given[lacking.args[0]] in (False, True):
                answers.append(all(answers) and always())
            del given[lacking.args[0]]
            return all(answers)

    return len(tests) <= 2**_MOST_BOOLS and always()


def _bind(frame: Frame, captures: dict[str, object]) -> None:
    for name, value in captures.items():
        frame.bind(name, value, may_overwrite=False)


def _match(frame: Frame, pattern: ast.pattern, subject: object) -> _Matched:
    match pattern:
        case ast.MatchValue(value):
            return _Matched(_equals(frame, subject, expressions.evaluate(frame, value)), {})
        case ast.MatchSingleton(value):
            if isinstance(subject, Num) and subject.kind == BOOL and value is not None:
                holds = subject.value
                return _Matched(holds if value else frame.builder.op("not", holds), {})
            return _Matched(TRUE if subject is value else FALSE, {})
        case ast.MatchAs(inner, name):
            holds, captures = _match(frame, inner, subject) if inner else (TRUE, {})
            return _Matched(holds, {**captures, name: subject} if name else captures)
        case ast.MatchOr(options):
            return _first_of(frame, options, subject)
        case ast.MatchSequence(parts):
            return _sequence(frame, parts, subject)
    if isinstance(pattern, ast.MatchClass):
        return _of_class(frame, pattern, subject)
    assert isinstance(pattern, ast.MatchMapping)
    return _mapping(frame, pattern, subject)


def _equals(frame: Frame, subject: object, value: object) -> Value:
    for array in (x for x in (subject, value) if is_array(real_of(x))):
        raise Refusal(f"a case cannot compare {describe(array)}; match an item, or a tuple(...)")
    is_word = isinstance(value, str | bytes | enum.Enum) and not is_scalar(value)
    if is_scalar(real_of(subject)) and is_word and type(value).__eq__ in _PLAIN_EQUALITIES:
        return FALSE
    is_plain = isinstance(subject, tuple | list | dict | Instance) and not special(
        subject, "__eq__"
    )
    if is_plain and (is_word or is_scalar(real_of(value))):
        return FALSE
    return overloads.truth(frame, overloads.compare(frame, ast.Eq(), subject, value))


def _of_class(frame: Frame, pattern: ast.MatchClass, subject: object) -> _Matched:
    """`Point(x, y=0)`. A run-time value has one class, so only its fields are left to test."""
    cls = expressions.evaluate(frame, pattern.cls)
    if not isinstance(cls, type):
        raise Refusal(f"a pattern needs a class here, not {describe(cls)}; name a class")
    if not calls.call(frame, isinstance, [subject, cls], {}):
        return _NEVER
    is_whole = issubclass(cls, _MATCHING_WHOLE) and not hasattr(cls, "__match_args__")
    names = [None] if is_whole else [*getattr(cls, "__match_args__", ())]
    if len(pattern.patterns) > len(names):
        raise Refusal(
            f"{cls.__name__} has {len(names)} fields by position, and this pattern has "
            f"{len(pattern.patterns)}; name them, as in {cls.__name__}(x=x)"
        )
    names = [*names[: len(pattern.patterns)], *pattern.kwd_attrs]
    if len({*names}) < len(names):
        raise Refusal(f"this pattern has a field of {cls.__name__} twice; leave one out")
    items = []
    for name in names:
        # All patterns are tried at once, so a property's faults would meet the wrong samples.
        if name and isinstance(member(class_of(subject), name), property | cached_property):
            raise Refusal(f"{name!r} is a property, which a pattern cannot read; test it by 'if'")
        if name and is_record(subject) and not calls.call(frame, hasattr, [subject, name], {}):
            return _NEVER
        items.append(attributes.get(frame, subject, name) if name else subject)
    return _all_of(frame, [*pattern.patterns, *pattern.kwd_patterns], items)


def _mapping(frame: Frame, pattern: ast.MatchMapping, subject: object) -> _Matched:
    if not isinstance(subject, Mapping):
        return _NEVER
    keys = [as_python(expressions.evaluate(frame, key), "a key") for key in pattern.keys]
    if not all(key in subject for key in keys):
        return _NEVER
    holds, captures = _all_of(frame, pattern.patterns, [from_python(subject[k]) for k in keys])
    if pattern.rest:
        rest = {key: from_python(x) for key, x in subject.items() if key not in keys}
        captures = {**captures, pattern.rest: rest}
    return _Matched(holds, captures)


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
    return _all_of(frame, parts, items)


def _all_of(frame: Frame, parts: Sequence[ast.pattern], items: Sequence[object]) -> _Matched:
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
