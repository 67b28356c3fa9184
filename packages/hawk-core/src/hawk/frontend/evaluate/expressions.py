"""Evaluates expressions."""

import ast
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from hawk.definition import Definition
from hawk.frontend.evaluate import calls, variables
from hawk.frontend.evaluate.closure import Closure
from hawk.frontend.evaluate.flow import Arm
from hawk.frontend.evaluate.frame import Frame
from hawk.frontend.evaluate.streams import is_random_generator
from hawk.frontend.refusal import NeedsConstant, Refusal, in_python
from hawk.frontend.source.names import assigned_names
from hawk.frontend.values import indexing, operators, strings
from hawk.frontend.values.budget import require_unrollable
from hawk.frontend.values.iteration import UnrolledIterator, elements, unrolled
from hawk.frontend.values.model import LocalList, Num, Tensor, Unusable, describe, is_scalar
from hawk.frontend.values.tables import TableView
from hawk.frontend.values.trees import as_python, children
from hawk.ir.nodes import FALSE, TRUE, Const, Value

_Comprehension = ast.ListComp | ast.GeneratorExp | ast.DictComp
_MAX_NESTED_ARMS = 8


def evaluate(frame: Frame, node: ast.expr) -> Any:
    """The value of an expression."""
    return operators.materialize(frame.scalars, evaluate_open(frame, node))


def evaluate_open(frame: Frame, node: ast.expr) -> object:
    """As `evaluate`, but a product stays an open `Product`, for a sum to fuse with."""
    line = frame.line
    if node.lineno == line:
        return _dispatch(frame, node)
    frame.move(node.lineno)
    value = _dispatch(frame, node)
    frame.move(line)
    return value


def condition(frame: Frame, node: ast.expr) -> Value:
    """Whether an expression is true. The operands of `and` and `or` need not be alike here."""
    if isinstance(node, ast.BoolOp):
        tests = [partial(_flag, frame, value) for value in node.values]
        return frame.scalars.truth(_short_circuit(frame, node.op, tests))
    return operators.truth(frame.scalars, evaluate(frame, node))


def _flag(frame: Frame, node: ast.expr) -> object:
    return frame.scalars.flag(condition(frame, node))


def _dispatch(frame: Frame, node: ast.expr) -> object:
    scalars = frame.scalars
    scalars.builder.step()
    match node:
        case ast.Name(name):
            return frame.lookup(name)
        case ast.Constant(value):
            return value
        case ast.BinOp():
            return _arithmetic(frame, node)
        case ast.Call():
            return evaluate_call(frame, node)
        case ast.Subscript(ast.Subscript(container, row), column):
            return _item_of_item(frame, container, row, column)
        case ast.Subscript(container, index):
            return indexing.get_item(scalars, evaluate(frame, container), evaluate(frame, index))
        case ast.Attribute(owner, name):
            return frame.library.attribute(scalars, evaluate(frame, owner), name)
        case ast.UnaryOp(ast.Not(), operand):
            return scalars.flag(frame.builder.op("not", condition(frame, operand)))
        case ast.UnaryOp(op, operand):
            return operators.unary(scalars, op, evaluate_open(frame, operand))
        case ast.Compare():
            return _comparison(frame, node)
        case ast.BoolOp(op, values):
            return _short_circuit(frame, op, [partial(evaluate, frame, v) for v in values])
        case ast.IfExp():
            return _usable(branch(frame, node, evaluate))
        case ast.Tuple(items):
            return tuple(_spread(frame, items))
        case ast.List(items):
            return LocalList(_spread(frame, items), frame.builder.block)
        case ast.Set(items):
            return in_python(frozenset, as_python(_spread(frame, items), "an item of a set"))
        case ast.Dict(keys, values):
            entries = zip(keys, values, strict=True)
            return dict(pair for key, value in entries for pair in _pairs(frame, key, value))
        case ast.Slice(lower, upper, step):
            bounds = [bound and evaluate(frame, bound) for bound in (lower, upper, step)]
            return slice(*as_python(bounds, "a bound of a slice"))
        case ast.ListComp() | ast.GeneratorExp() | ast.DictComp():
            return _comprehension(frame, node)
        case ast.Lambda():
            return define(frame, node)
        case ast.NamedExpr(target, expression):
            result = evaluate(frame, expression)
            variables.bind(frame, target.id, result)
            return result
        case ast.JoinedStr(parts):
            return strings.joined([evaluate(frame, part) for part in parts])
        case ast.FormattedValue(expression, conversion, spec):
            field = evaluate(frame, expression)
            return strings.formatted(field, conversion, spec and evaluate(frame, spec))
    raise Refusal("a kernel cannot use this kind of expression; build a tuple or a list instead")


def evaluate_call(frame: Frame, node: ast.Call, *, discarded: bool = False) -> object:
    """A call's result. One that is `discarded` is refused if its author expected an effect."""
    function = evaluate(frame, node.func)
    args, named = _spread(frame, node.args), dict[str, object]()
    for keyword in node.keywords:
        value = evaluate(frame, keyword.value)
        for name, item in [(keyword.arg, value)] if keyword.arg else _mapping_items(value):
            if name in named:
                raise Refusal(f"the argument {name!r} is given twice; drop one")
            named[name] = item
    if discarded and isinstance(function, Definition) and function.program.stores:
        raise Refusal(
            f"inside a kernel, {function.program.name!r} writes none of its arguments; "
            "assign what it returns"
        )
    frame.translation.calls.append(node)
    try:
        result = calls.call(frame, function, args, named)
    finally:
        frame.translation.calls.pop()
    if discarded and _holds_vector(result) and not _has_effect(function, args):
        raise Refusal("a vector is a value, so a call cannot change one; assign what this returns")
    return result


def _holds_vector(value: object) -> bool:
    return any(isinstance(part, Tensor) for part in [value, *(children(value) or ())])


def _has_effect(function: object, args: Sequence[object]) -> bool:
    """Whether a call draws, or may change a table."""
    return is_random_generator(getattr(function, "__self__", None)) or any(
        isinstance(arg, TableView) and arg.slot.role.is_written for arg in args
    )


def _item_of_item(frame: Frame, container: ast.expr, row: ast.expr, column: ast.expr) -> object:
    """`a[i][j]`. Of a constant array it is `a[i, j]`: one look-up, not a whole row's."""
    get, array, i = partial(indexing.get_item, frame.scalars), *_spread(frame, [container, row])
    if isinstance(array, np.ndarray) and array.ndim > 1 and isinstance(i, Num):
        j = evaluate(frame, column)
        return get(array, (i, j)) if is_scalar(j) else get(get(array, i), j)
    return get(get(array, i), evaluate(frame, column))


def _arithmetic(frame: Frame, node: ast.expr) -> object:
    """A chain such as `a + b + c`, by a loop: it may be longer than Python's stack is deep."""
    links = []
    while isinstance(node, ast.BinOp):
        links.append(node)
        node = node.left
    value = evaluate_open(frame, node)
    for link in reversed(links):
        right = evaluate_open(frame, link.right)
        line = frame.line
        frame.move(link.right.lineno)
        value = operators.combine(frame.scalars, link.op, value, right)
        frame.move(line)
    return value


def branch(frame: Frame, node: ast.If | ast.IfExp, run: Callable[[Frame, Any], object]) -> object:
    """An `if`, with any `elif`s, as a statement or an expression. `run` evaluates one side."""
    links = [node]
    while link := _elif_of(links[-1]):
        links.append(link)
    # A long chain would nest too deeply, but one whose test assigns a name must nest.
    if len(links) > _MAX_NESTED_ARMS and not assigned_names(link.test for link in links):
        arms = [Arm(partial(condition, frame, a.test), partial(run, frame, a.body)) for a in links]
        return frame.flow.branch_chain(arms, partial(run, frame, links[-1].orelse))
    sides = partial(run, frame, node.body), partial(run, frame, node.orelse)
    match node:
        case ast.If(ast.Call(ast.Name(f), [test])) if frame.library.marks_rare(frame.lookup(f)):
            return frame.flow.branch(condition(frame, test), *sides, rare=True)
    return frame.flow.branch(condition(frame, node.test), *sides)


def _elif_of(node: ast.If | ast.IfExp) -> ast.If | ast.IfExp | None:
    match node.orelse:
        case [ast.If() as link] | (ast.IfExp() as link):
            return link
    return None


def _short_circuit(
    frame: Frame, op: ast.boolop, operands: Sequence[Callable[[], object]]
) -> object:
    """`and` or `or`. Each operand is evaluated in a branch, where those before it let it be."""
    value = operands[0]()
    for operand in operands[1:]:
        test = operators.truth(frame.scalars, value)
        if test == (FALSE if isinstance(op, ast.And) else TRUE):
            break
        # On the side where a bool decides the result, its value is known.
        is_flag = getattr(value, "value", None) is test
        decided = partial(_same, isinstance(op, ast.Or) if is_flag else value)
        sides = (operand, decided) if isinstance(op, ast.And) else (decided, operand)
        value = _usable(frame.flow.branch(test, *sides))
    return value


def _same(value: object) -> object:
    return value


def _comparison(frame: Frame, node: ast.Compare) -> object:
    """A comparison, chained or not."""

    def rest(left: object, index: int) -> object:
        right = evaluate(frame, node.comparators[index])
        tests = [partial(operators.compare, frame.scalars, node.ops[index], left, right)]
        if index + 1 < len(node.ops):
            tests.append(partial(rest, right, index + 1))
        return _short_circuit(frame, ast.And(), tests)

    return rest(evaluate(frame, node.left), 0)


def _usable(value: object) -> object:
    if isinstance(value, Unusable):
        raise Refusal(f"this expression {value.reason}")
    return value


def _spread(frame: Frame, nodes: Sequence[ast.expr]) -> list[object]:
    """The values of expressions, with each `*sequence` spread out."""
    values = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            values += unrolled(evaluate(frame, node.value))
        else:
            values.append(evaluate(frame, node))
    return values


def _pairs(frame: Frame, key: ast.expr | None, value: ast.expr) -> list[tuple[object, object]]:
    """The items that one entry of a dict display adds. With no key it is `**value`."""
    if key is not None:
        name = as_python(evaluate(frame, key), "a key")
        in_python(hash, name)
        return [(name, evaluate(frame, value))]
    return _mapping_items(evaluate(frame, value))


def _mapping_items(mapping: object) -> list[tuple[Any, object]]:
    if not isinstance(mapping, dict):
        raise Refusal(f"** needs a dict, not {describe(mapping)}; name each item instead")
    return list(zip(mapping, elements(mapping.values()), strict=True))


def _comprehension(frame: Frame, node: _Comprehension) -> object:
    """A comprehension or a generator expression, unrolled."""
    outer, bound = frame.scope, dict[str, object]()
    first = evaluate(frame, node.generators[0].iter)

    def bindings(level: int) -> Iterator[None]:
        if level == len(node.generators):
            yield
            return
        clause = node.generators[level]
        for item in unrolled(evaluate(frame, clause.iter) if level else first):
            variables.unpack(clause.target, item, bind)
            if all(holds(test) for test in clause.ifs):
                yield from bindings(level + 1)

    def bind(target: ast.expr, value: object) -> None:
        if not isinstance(target, ast.Name):
            raise Refusal("a comprehension can bind only names; write a for statement")
        bound[target.id] = value

    def holds(test: ast.expr) -> bool:
        value = condition(frame, test)
        if not isinstance(value, Const):
            raise NeedsConstant(
                "the 'if' of a comprehension must be a constant; "
                "write 'a if test else b' in the item"
            )
        return bool(value.value)

    frame.scope = bound, *outer
    items: list[Any] = []
    try:
        for _ in bindings(0):
            require_unrollable(len(items) + 1, "this comprehension")
            if isinstance(node, ast.DictComp):
                items += _pairs(frame, node.key, node.value)
            else:
                items.append(evaluate(frame, node.elt))
    finally:
        frame.scope = outer
    if isinstance(node, ast.GeneratorExp):
        return UnrolledIterator(frame.scalars, items, is_generator=True)
    return dict(items) if isinstance(node, ast.DictComp) else LocalList(items, frame.builder.block)


def define(frame: Frame, node: ast.Lambda | ast.FunctionDef) -> Closure:
    """A function that the kernel defines. Like Python's, it sees later assignments."""
    args = node.args
    positional = [*args.posonlyargs, *args.args]
    given = [
        *zip(positional[len(positional) - len(args.defaults) :], args.defaults, strict=True),
        *zip(args.kwonlyargs, args.kw_defaults, strict=True),
    ]
    defaults = {arg.arg: evaluate(frame, default) for arg, default in given if default}
    frame.has_closures = True
    return Closure(frame.closure.source, node, frame.scope, defaults)
