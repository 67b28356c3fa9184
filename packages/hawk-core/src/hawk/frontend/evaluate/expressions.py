"""Evaluates the operands of each kind of expression, and hands them to its operation."""

import ast
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from hawk.frontend.evaluate import attributes, calls, overloads, owners
from hawk.frontend.evaluate.branches import branch, short_circuit
from hawk.frontend.evaluate.closure import Closure
from hawk.frontend.evaluate.frame import Frame, overriding, unpack
from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.values import operators, strings, sweeps
from hawk.frontend.values.budget import require_unrollable
from hawk.frontend.values.buffers import FRESH, LocalConstant, Origin, View, origins_of
from hawk.frontend.values.identity import identified
from hawk.frontend.values.iteration import LocalIterator, elements, unrolled
from hawk.frontend.values.model import LocalList, Num, Pair, Tensor
from hawk.frontend.values.objects import describe, from_python, is_scalar
from hawk.frontend.values.trees import as_python, is_constant
from hawk.ir import Const, Value

_Comprehension = ast.ListComp | ast.GeneratorExp | ast.DictComp


def evaluate(frame: Frame, node: ast.expr) -> Any:
    """The value of an expression."""
    return result_of(frame, node, evaluate_term(frame, node))


def result_of(frame: Frame, node: ast.AST, term: object) -> Any:
    """The value of a term. If it is a new array, it is that of the place `node`."""
    value = operators.materialize(frame.scalars, term)
    is_new = isinstance(value, Tensor | LocalConstant | View) and FRESH in origins_of(value)
    if (
        is_new
        or isinstance(value, Pair)
        or (isinstance(value, tuple) and isinstance(node, ast.Call))
    ):
        return identified(frame.scalars, value, (*frame.translation.calls, node))
    return value


def evaluate_term(frame: Frame, node: ast.expr) -> object:
    """As `evaluate`, but a product stays a `Product`, for a sum to fuse with."""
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
        return frame.scalars.truth(short_circuit(frame, node.op, tests))
    return overloads.truth(frame, evaluate(frame, node))


def _flag(frame: Frame, node: ast.expr) -> object:
    return frame.scalars.flag(condition(frame, node))


def _dispatch(frame: Frame, node: ast.expr) -> object:
    scalars = frame.scalars
    scalars.builder.step()
    match node:
        case ast.Name(name):
            return frame.lookup(name)
        case ast.Constant(value):
            return from_python(value) if type(value) is complex else value
        case ast.BinOp():
            return _arithmetic(frame, node)
        case ast.Call():
            return calls.call_at(frame, node, *call_operands(frame, node))
        case ast.Subscript(ast.Subscript(container, row), column):
            return _item_of_item(frame, container, row, column)
        case ast.Subscript(container, index):
            return overloads.get_item(frame, evaluate(frame, container), evaluate(frame, index))
        case ast.Attribute(owner, name):
            return _attribute(frame, evaluate(frame, owner), name)
        case ast.UnaryOp(ast.Not(), operand):
            return scalars.flag(frame.builder.op("not", condition(frame, operand)))
        case ast.UnaryOp(op, operand):
            return overloads.unary(frame, op, evaluate_term(frame, operand))
        case ast.Compare():
            return _comparison(frame, node)
        case ast.BoolOp(op, values):
            return short_circuit(frame, op, [partial(evaluate, frame, v) for v in values])
        case ast.IfExp():
            return branch(frame, node, condition, evaluate)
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
            return slice(*(as_python(x, "a bound") if is_constant(x) else x for x in bounds))
        case ast.ListComp() | ast.GeneratorExp() | ast.DictComp():
            return _comprehension(frame, node)
        case ast.Lambda():
            return define(frame, node)
        case ast.NamedExpr(target, expression):
            result = evaluate(frame, expression)
            frame.bind(target.id, result, may_overwrite=False)
            return result
        case ast.JoinedStr(parts):
            return strings.joined([evaluate(frame, part) for part in parts])
        case ast.FormattedValue(expression, conversion, spec):
            field = evaluate(frame, expression)
            return strings.formatted(field, conversion, spec and evaluate(frame, spec))
    raise Refusal("a kernel cannot use this kind of expression; build a tuple or a list instead")


def call_operands(frame: Frame, node: ast.Call) -> tuple[object, list[object], dict[str, object]]:
    """The function of a call, and its arguments by position and by name."""
    if isinstance(node.func, ast.Attribute) and node.func.lineno == frame.line:
        owner = evaluate(frame, node.func.value)
        function = result_of(frame, node.func, attributes.get(frame, owner, node.func.attr))
    else:
        function = evaluate(frame, node.func)
    match node:
        case ast.Call(_, [ast.BinOp() as operand], []) if frame.library.is_itemwise(function):
            term = operators.multiplied(frame.scalars, evaluate_term(frame, operand))
            is_pending = isinstance(term, sweeps.Pending)
            return function, [term if is_pending else result_of(frame, operand, term)], {}
    args, named = _spread(frame, node.args), dict[str, object]()
    for keyword in node.keywords:
        value = evaluate(frame, keyword.value)
        for name, item in [(keyword.arg, value)] if keyword.arg else _mapping_items(value):
            if name in named:
                raise Refusal(f"the argument {name!r} is given twice; drop one")
            named[name] = item
    return function, args, named


def _attribute(frame: Frame, owner: object, name: str) -> object:
    """`owner.name`. A method that is not called at once keeps its owner as that is now."""
    found = attributes.get(frame, owner, name)
    if isinstance(owner, View) and callable(found):
        return frame.library.attribute(frame.scalars, owners.kept(frame.scalars, owner), name)
    return found


def _item_of_item(frame: Frame, container: ast.expr, row: ast.expr, column: ast.expr) -> object:
    """`a[i][j]`. Of a constant array it is `a[i, j]`: one look-up, not a whole row's."""
    get, array, i = partial(overloads.get_item, frame), *_spread(frame, [container, row])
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
    value = evaluate_term(frame, node)
    heap = frame.scalars.heap
    for link in reversed(links):
        if (link, link.left) in heap.in_memory:
            value = operators.settled(frame.scalars, value)
        right = evaluate_term(frame, link.right)
        if heap.buffers and operators.is_stale(value):  # a call on the right has written to it
            heap.require_memory([Origin((link, link.left))])
        line = frame.line
        frame.move(link.right.lineno)
        value = overloads.binary(frame, link.op, value, right)
        frame.move(line)
    return value


def _comparison(frame: Frame, node: ast.Compare) -> object:
    """A comparison, chained or not."""

    def rest(left: object, index: int) -> object:
        right = evaluate(frame, node.comparators[index])
        tests = [partial(overloads.compare, frame, node.ops[index], left, right)]
        if index + 1 < len(node.ops):
            tests.append(partial(rest, right, index + 1))
        return short_circuit(frame, ast.And(), tests)

    return rest(evaluate(frame, node.left), 0)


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
    if key is None:
        return _mapping_items(evaluate(frame, value))
    name = as_python(evaluate(frame, key), "a key")
    in_python(hash, name)
    return [(name, evaluate(frame, value))]


def _mapping_items(mapping: object) -> list[tuple[Any, object]]:
    if not isinstance(mapping, dict):
        raise Refusal(f"** needs a dict, not {describe(mapping)}; name each item instead")
    return list(zip(mapping, elements(mapping.values()), strict=True))


def _comprehension(frame: Frame, node: _Comprehension) -> object:
    """A comprehension or a generator expression, unrolled."""
    bound: dict[str, object] = {}
    first = evaluate(frame, node.generators[0].iter)

    def bindings(level: int) -> Iterator[None]:
        if level == len(node.generators):
            yield
            return
        clause = node.generators[level]
        for item in unrolled(evaluate(frame, clause.iter) if level else first):
            unpack(frame.scalars, clause.target, item, bind)
            if all(holds(test) for test in clause.ifs):
                yield from bindings(level + 1)

    def bind(target: ast.expr, value: object) -> None:
        if not isinstance(target, ast.Name):
            raise Refusal("a comprehension can bind only names; write a for statement")
        bound[target.id] = value

    def holds(test: ast.expr) -> bool:
        value = condition(frame, test)
        if not isinstance(value, Const):
            raise Refusal(
                "the 'if' of a comprehension must be a constant; "
                "write 'a if test else b' in the item"
            )
        return bool(value.value)

    items: list[Any] = []
    with overriding(frame, scope=(bound, *frame.scope)):
        for _ in bindings(0):
            require_unrollable(len(items) + 1, "this comprehension")
            if isinstance(node, ast.DictComp):
                items += _pairs(frame, node.key, node.value)
            else:
                items.append(evaluate(frame, node.elt))
    if isinstance(node, ast.GeneratorExp):
        return LocalIterator(frame.scalars, items, is_generator=True)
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
    if frame.scalars.heap.buffers:
        # The function may outlive this call, and must not see the caller's later changes.
        for name in filter(frame.borrowed.__contains__, frame.closure.usage.captured()):
            frame.flow.assign(name, owners.kept(frame.scalars, frame.flow.get(name)))
    frame.has_closures = True
    return Closure(frame.closure.source, node, frame.scope, owners.kept(frame.scalars, defaults))
