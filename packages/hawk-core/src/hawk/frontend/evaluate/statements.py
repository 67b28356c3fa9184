"""Executes statements."""

import ast
from collections.abc import Sequence
from functools import partial

from hawk.definition import Definition
from hawk.frontend.evaluate import (
    aliases,
    assignment,
    branches,
    calls,
    expressions,
    owners,
    raising,
)
from hawk.frontend.evaluate.flow import Raised
from hawk.frontend.evaluate.frame import RESULT, Frame, overriding
from hawk.frontend.evaluate.loops import ForLoop, WhileLoop
from hawk.frontend.evaluate.streams import is_random_generator
from hawk.frontend.refusal import Refusal, refusal_for
from hawk.frontend.values.identity import arrays_in, is_value
from hawk.frontend.values.model import Tensor, Unusable
from hawk.frontend.values.objects import is_array
from hawk.frontend.values.slots import require_returnable
from hawk.frontend.values.tables import TableView
from hawk.frontend.values.trees import children
from hawk.ir.nodes import slots_stored

_REMEDIES: dict[tuple[type[ast.stmt], ...], str] = {
    (ast.Try, ast.TryStar): "'try'; test for the case with 'if'",
    (ast.With,): "'with'; put it around the call of the kernel",
    (ast.Import, ast.ImportFrom): "'import'; import above the kernel",
    (ast.Global, ast.Nonlocal): "'global' or 'nonlocal'; return the value, or use a Mutable",
    (ast.Delete,): "'del'; leave it out",
    (ast.FunctionDef,): "a decorator on an inner function; leave it out",
}


def run_function(frame: Frame) -> object:
    """Evaluates the frame's function, and returns its result."""
    body = frame.closure.node.body
    frame.translation.frames.append(frame)
    try:
        if isinstance(body, ast.expr):
            frame.move(body.lineno)
            return expressions.evaluate(frame, body)
        result = _run_body(frame, body)
        if isinstance(result, Unusable):
            frame.move(frame.closure.node.lineno)
            raise result.refusal(f"what {frame.closure.name!r} returns")
        if frame.translation.depth == 0 and frame.translation.streams.by_place:
            from hawk.frontend.evaluate.numbering import number_streams

            number_streams(frame.translation.streams, frame.builder.block)
        return result
    except Exception as error:
        refusal = refusal_for(error)
        if not frame.is_library:
            refusal.trace.append(frame.place())
        raise refusal from refusal.__cause__
    finally:
        frame.translation.frames.pop()


def _run_body(frame: Frame, body: Sequence[ast.stmt]) -> object:
    try:
        execute_all(frame, body)
        frame.flow.guarded(partial(_return, frame, None))
    except Raised as raised:
        if frame.translation.depth > 0 or raised.block is not frame.builder.block:
            raise
        return None  # every sample of the kernel faults
    frame.flow.rejoin(ast.Return)
    return frame.flow.get(RESULT)


def execute_all(frame: Frame, body: Sequence[ast.stmt]) -> None:
    """Executes statements in order."""
    frame.flow.sequence(partial(_execute, frame, statement) for statement in body)


def _execute(frame: Frame, node: ast.stmt) -> None:
    frame.move(node.lineno)
    frame.statement = node
    frame.builder.step()
    match node:
        case ast.Assign([ast.Name() | ast.Subscript() as only], ast.BinOp() as operation):
            assignment.assign_result(frame, only, operation)
        case ast.Assign([ast.Name(name)], ast.Call() as call) if _may_give_up(frame, name, call):
            _replace_by_call(frame, name, call)
        case ast.Assign(targets, expression):
            value = expressions.evaluate(frame, expression)
            value = owners.kept(frame.scalars, value) if len(targets) > 1 else value
            for target in targets:
                assignment.assign(frame, target, value)
            aliases.note_source(frame, targets, expression)
        case ast.AugAssign():
            assignment.augment(frame, node)
        case ast.If():
            branches.branch(frame, node, expressions.condition, execute_all)
        case ast.For():
            ForLoop(frame, node, execute_all).run()
        case ast.While():
            WhileLoop(frame, node, execute_all).run()
        case ast.Break() | ast.Continue():
            loop, names = frame.loop
            frame.flow.exit((loop, type(node)), names)
        case ast.Return(result):
            value = result and expressions.evaluate(frame, result)
            if frame.translation.depth == 0:
                require_returnable(value)
            _return(frame, value)
        case ast.Assert():
            raising.assert_(frame, node)
        case ast.Raise():
            raising.raise_(frame, node)
        case ast.Match():
            from hawk.frontend.evaluate.patterns import match_

            match_(frame, node, execute_all)
        case ast.Expr(ast.Call(ast.Attribute(owner, "fill"), [item], [])) if _names_array(
            frame, owner
        ):
            whole = ast.Subscript(owner, ast.copy_location(ast.Constant(...), owner))
            assignment.assign(frame, whole, expressions.evaluate(frame, item))
        case ast.Expr(ast.Call() as call):
            _call_for_effect(frame, call)
        case ast.Expr(expression):
            expressions.evaluate(frame, expression)
        case ast.AnnAssign(target, _, ast.expr() as expression):
            assignment.assign(frame, target, expressions.evaluate(frame, expression))
            aliases.note_source(frame, [target], expression)
        case ast.FunctionDef(name, decorator_list=[]):
            frame.bind(name, expressions.define(frame, node))
        case ast.Pass() | ast.AnnAssign():
            pass
        case _:
            remedies = (remedy for kinds, remedy in _REMEDIES.items() if isinstance(node, kinds))
            remedy = next(remedies, "this statement; move it above the kernel")
            raise Refusal(f"a kernel cannot use {remedy}")


def _may_give_up(frame: Frame, name: str, call: ast.Call) -> bool:
    """Whether `name = call` passes the value that the name owns, which no closure can see."""
    if not owners.is_owner((frame, name), frame.flow.get(name)):
        return False
    is_passed = any(isinstance(arg, ast.Name) and arg.id == name for arg in call.args)
    return is_passed and name not in frame.closure.usage.captured()


def _replace_by_call(frame: Frame, name: str, call: ast.Call) -> None:
    """`name = call`. If only one argument holds the old value, the function may change that."""
    function, args, named = expressions.call_operands(frame, call)
    old = frame.flow.get(name)
    holders = [a for a in arrays_in((args, named)) if owners.shares_memory(a, old)]
    is_alone = len(holders) == 1 and holders[0] is old and owners.is_owner((frame, name), old)
    with overriding(frame.translation, donated=old if is_alone else None):
        result = calls.call_at(frame, call, function, args, named)
    frame.bind(name, expressions.result_of(frame, call, result))


def _names_array(frame: Frame, node: ast.expr) -> bool:
    """Whether an expression gives an array, and has no call, so that it can be evaluated again."""
    has_call = any(isinstance(part, ast.Call) for part in ast.walk(node))
    return not has_call and is_array(expressions.evaluate(frame, node))


def _call_for_effect(frame: Frame, node: ast.Call) -> None:
    """A call whose result is dropped. It is refused if it lacks the effect that was expected."""
    function, args, named = expressions.call_operands(frame, node)
    if isinstance(function, Definition) and slots_stored(function.program):
        raise Refusal(
            f"inside a kernel, {function.program.name!r} writes none of its arguments; "
            "assign what it returns"
        )
    result = calls.call_at(frame, node, function, args, named)
    parts = [result, *(children(result) or ())]
    has_vector = any(isinstance(part, Tensor) or owners.is_large_value(part) for part in parts)
    has_vector &= all(map(is_value, arrays_in((args, named))))  # else it may have filled one
    draws = is_random_generator(getattr(function, "__self__", None))
    writes = any(isinstance(arg, TableView) and arg.slot.role.is_written for arg in args)
    if has_vector and not draws and not writes:
        raise Refusal("a vector is a value, so a call cannot change one; assign what this returns")


def _return(frame: Frame, value: object) -> None:
    """Leaves the function with `value`, and with the variables that are needed afterwards."""
    for name, line in frame.changed.items():
        now = frame.flow.get(name)
        if now is not frame.arguments[name] and not _holds(value, now):
            frame.move(line)
            raise Refusal(
                f"{frame.closure.name!r} changes its parameter {name!r} and does not return it, "
                f"and a vector is a value: the caller would see no change; return {name}, or "
                f"start with {name} = {name}.copy()"
            )
    frame.flow.assign(RESULT, value)
    written = (name for name, slot in frame.slots.items() if slot.role.is_written)
    captured = frame.closure.usage.captured() if frame.has_closures else ()
    kept = (name for name in captured if name in frame.flow.variables)
    frame.flow.exit(ast.Return, [RESULT, *written, *kept])


def _holds(value: object, part: object) -> bool:
    """Whether `part` is `value`, or is somewhere inside it."""
    return value is part or any(_holds(item, part) for item in children(value) or ())
