"""Executes `raise` and `assert`, which make a sample fault."""

import ast
from typing import NoReturn

from hawk.frontend.evaluate import expressions
from hawk.frontend.evaluate.flow import Raised
from hawk.frontend.evaluate.frame import Frame
from hawk.frontend.refusal import Refusal
from hawk.frontend.values.objects import describe
from hawk.ir import FALSE
from hawk.ir.faults import kind_of

_REMEDY = "write 'raise ValueError(\"message\")', with any class of error"


def assert_(frame: Frame, node: ast.Assert) -> None:
    """`assert test, message`."""
    holds = frame.scalars.flag(expressions.condition(frame, node.test))
    message = f": {_text(frame, node.msg)}" if node.msg else ""
    frame.scalars.check(holds, "assert", f"assertion failed{message}")


def raise_(frame: Frame, node: ast.Raise) -> NoReturn:
    """`raise Error(...)`, which ends the path. The error is not made: its arguments are text."""
    match node.exc:
        case None:
            raise Refusal(f"a bare 'raise' has no error to raise again; {_REMEDY}")
        case ast.Call(function, args, keywords):
            raised = expressions.evaluate(frame, function)
            texts = [*(_text(frame, arg) for arg in args), *map(ast.unparse, keywords)]
        case given:
            raised, texts = expressions.evaluate(frame, given), []
            if isinstance(raised, BaseException):
                raised, texts = type(raised), [str(raised)]
    kind = _kind(raised)
    message = ", ".join(texts) or f"{getattr(raised, '__name__', '')} was raised"
    frame.builder.effect("check", FALSE, attribute=(kind, message))
    raise Raised(frame.builder.block)


def _kind(raised: object) -> str:
    if not (isinstance(raised, type) and issubclass(raised, BaseException)):
        raise Refusal(f"'raise' needs a class of error here, not {describe(raised)}; {_REMEDY}")
    if not issubclass(raised, Exception):
        raise Refusal(f"{raised.__name__} is no Exception, so no fault can be one; {_REMEDY}")
    try:
        return kind_of(raised)
    except Exception as error:
        raise Refusal(
            f"a fault cannot also be a {raised.__name__} ({error}); raise a plainer class"
        ) from None


def _text(frame: Frame, message: ast.expr) -> str:
    """A part of a fault's message. One that may need a sample's values is quoted."""
    match message:
        case ast.Constant(value):
            return str(value)
        case ast.Name(name) if isinstance(text := frame.lookup(name), str):
            return text
    return ast.unparse(message)
