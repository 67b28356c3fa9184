"""Executes `for` and `while`: short constant loops unroll, and the rest stay loops."""

import ast
from collections.abc import Callable, Sequence
from functools import partial

from hawk.frontend import assignment, expressions, sequences, statements
from hawk.frontend.frame import Frame, Target, assigned_names
from hawk.frontend.joins import GONE
from hawk.frontend.refusal import NeedsConstant, in_python
from hawk.frontend.sequences import Span
from hawk.frontend.values import MAX_UNROLLED, Num, require_unrollable
from hawk.ir.nodes import FALSE, NO_LIMIT, TRUE, Const, Value
from hawk.ir.types import Type

# A loop unrolls by choice up to this many turns, and copies of its body in all.
_SHORT, _MAX_COPIES = 16, 64


def for_(frame: Frame, node: ast.For) -> None:
    scalars, iterable = frame.scalars, expressions.evaluate(frame, node.iter)
    names = assigned_names([node], items=True)
    target = Target((node, "break"), (node, "continue"), _local(frame, names))

    def rolled(count: object, item: Callable[[Num], object]) -> None:
        def start(turn: Num) -> None:
            assignment.assign(frame, node.target, item(turn))

        _loop(frame, node, target, scalars.lift(count, Type.I64), start, lambda: TRUE)

    if isinstance(iterable, Span):
        rolled(iterable.count, partial(iterable.item, scalars))
        return
    items = sequences.elements(iterable)
    count = in_python(len, items)
    copies = count * frame.translation.copies
    if count > 1 and (count > _SHORT or copies > _MAX_COPIES):
        try:
            rolled(count, partial(sequences.pick, scalars, items))
            return
        except NeedsConstant:
            if count > MAX_UNROLLED:
                raise
            frame.move(node.lineno)
    require_unrollable(copies, "this loop")
    with sequences.frozen(iterable):
        _unrolled(frame, node, target, items)


def while_(frame: Frame, node: ast.While) -> None:
    def test() -> Value:
        frame.move(node.lineno)
        return expressions.condition(frame, node.test)

    entered = test()
    if entered == FALSE:
        statements.execute_all(frame, node.orelse)
        return
    target = Target(
        (node, "break"), (node, "continue"), _local(frame, assigned_names([node], items=True))
    )
    limit = frame.builder.select(entered, NO_LIMIT, Const(Type.I64, 0))
    _loop(frame, node, target, limit, lambda turn: None, test)


def _local(frame: Frame, names: list[str]) -> list[str]:
    return [name for name in names if name in frame.flow.variables]


def _body(frame: Frame, node: ast.For | ast.While, target: Target) -> None:
    frame.targets.append(target)
    try:
        statements.execute_all(frame, node.body)
    finally:
        frame.targets.pop()
    frame.flow.land(target.skip)


def _unrolled(frame: Frame, node: ast.For, target: Target, items: Sequence[object]) -> None:
    def turn(item: object) -> None:
        frame.move(node.lineno)
        assignment.assign(frame, node.target, item)
        _body(frame, node, target)

    translation, copies = frame.translation, frame.translation.copies
    translation.copies *= len(items)
    try:
        frame.flow.sequence(partial(turn, item) for item in items)
    finally:
        translation.copies = copies
    _finish(frame, node, target)


def _loop(
    frame: Frame,
    node: ast.For | ast.While,
    target: Target,
    limit: Value,
    start: Callable[[Num], None],
    test: Callable[[], Value],
) -> None:
    flow, scalars = frame.flow, frame.scalars
    endless = isinstance(node, ast.While) and isinstance(node.test, ast.Constant)

    def turn(number: Num) -> Value:
        frame.move(node.lineno)
        start(number)
        _body(frame, node, target)
        holds = flow.guarded(lambda: scalars.flag(test()))
        again = (
            FALSE if holds is GONE else frame.builder.op("and", flow.alive, scalars.truth(holds))
        )
        if not node.orelse and not endless:
            flow.land(target.leave)  # cheaper here, where it needs no second copy of each variable
        return again

    flow.loop(target.names, limit, turn, endless=endless)
    _finish(frame, node, target)


def _finish(frame: Frame, node: ast.For | ast.While, target: Target) -> None:
    if node.orelse:
        frame.flow.guarded(partial(statements.execute_all, frame, node.orelse))
    frame.flow.land(target.leave)
