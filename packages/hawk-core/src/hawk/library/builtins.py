"""Python's builtin functions and the methods of its containers, as a kernel has them."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.values import indexing, operators, strings, sweeps, tensors
from hawk.frontend.values.buffers import View
from hawk.frontend.values.iteration import (
    LazySequence,
    LocalIterator,
    RuntimeRange,
    RuntimeSequence,
    elements,
    fold_table,
    is_generator,
    is_over_table,
    loop_items,
    runtime_sequence,
    unrolled,
)
from hawk.frontend.values.model import INT, LocalList, Scalar, Symbolic, Tensor
from hawk.frontend.values.objects import constant, describe, from_python, is_array, is_scalar
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.tables import TableView
from hawk.frontend.values.trees import as_python
from hawk.library import numerics

#: Takes the `Scalars` to write with, and then the call's arguments.
Handler = Callable[..., object]


def each(scalars: Scalars, function: Callable[..., object], *operands: object) -> Any:
    """`function` of each set of items, in a loop if they are many."""
    return sweeps.computed(scalars, sweeps.elementwise(scalars, function, *operands))


def _range(scalars: Scalars, first: object, *rest: object) -> object:
    if len(rest) > 2 or any(scalars.is_float(x) for x in (first, *rest)):
        raise Refusal("range takes one to three integers; use int(x), or // in place of /")
    bounds = [scalars.cast(x, INT) for x in (first, *rest)]
    if all(constant(x) is not None for x in bounds):
        return in_python(range, *bounds)
    start, stop, step = [*bounds, 1][:3] if rest else (0, bounds[0], 1)
    scalars.check(scalars.compare("ne", step, 0), "value", "the step of a range is zero")
    return RuntimeRange.of(scalars, start, stop, step)


def _len(scalars: Scalars, value: Any) -> Scalar:
    if isinstance(value, RuntimeRange):
        if value.count is not value.length:
            fits = scalars.compare("eq", value.count, value.length)
            scalars.check(fits, "value", "the length of a range does not fit an int64")
        return numerics.maximum(scalars, value.length, 0)
    if isinstance(value, TableView):
        return value.length(scalars)
    if isinstance(value, View):
        return value.shape[0]
    if isinstance(value, LocalIterator):
        raise Refusal("an iterator has no length; wrap it in list(...)")
    if is_scalar(value):
        raise Refusal(
            f"{describe(value)} has no length: a kernel sees one sample; "
            "pass the count as a Param[Index]"
        )
    return int(in_python(len, value.items if isinstance(value, Tensor) else value))


def _reversed(scalars: Scalars, value: object) -> object:
    if isinstance(value, RuntimeRange):
        last = value.item(scalars, scalars.binary("sub", value.count, 1))
        return RuntimeRange(last, scalars.negative(value.step), value.length, value.count)
    if isinstance(value, TableView | View) and is_over_table(value):
        length, item = runtime_sequence(scalars, value)
        last = scalars.binary("sub", length, 1)
        backwards = RuntimeSequence(length, lambda i: item(scalars.binary("sub", last, i)))
        return LocalIterator(scalars, backwards)
    items = elements(value)
    if isinstance(items, range):
        return LocalIterator(scalars, items[::-1])
    end = len(items) - 1
    mirrored = LazySequence(items.__len__, lambda i: items[end - i])
    return LocalIterator(scalars, mirrored, is_generator(value))


def _zip(scalars: Scalars, *values: object, strict: bool = False) -> object:
    if any(map(is_over_table, values)):
        return LocalIterator(scalars, _zip_tables(scalars, values, strict))
    columns = [elements(value) for value in values]
    if strict and len(set(map(len, columns))) > 1:
        raise Refusal("the arguments of this strict zip differ in length; match them")
    rows = LazySequence(
        lambda: min(map(len, columns), default=0), lambda i: tuple(c[i] for c in columns)
    )
    return LocalIterator(scalars, rows, any(map(is_generator, values)))


def _zip_tables(scalars: Scalars, values: tuple[object, ...], strict: bool) -> RuntimeSequence:
    def column(value: object) -> RuntimeSequence:
        if is_over_table(value) or is_array(value) or not scalars.heap.buffers:
            return runtime_sequence(scalars, value)
        items = loop_items(scalars, value)
        if isinstance(items, RuntimeSequence):
            return items
        return RuntimeSequence(len(items), partial(indexing.pick, scalars, items))

    tables = [*map(column, values)]
    if strict:
        for table in tables[1:]:
            alike = scalars.compare("eq", table.length, tables[0].length)
            scalars.check(alike, "value", "the arguments of a strict zip differ in length")
    length = reduce(partial(numerics.minimum, scalars), (table.length for table in tables))
    return RuntimeSequence(length, lambda i: tuple(table.item(i) for table in tables))


def _enumerate(scalars: Scalars, iterable: object, start: object = 0) -> object:
    if scalars.is_float(start):
        raise Refusal("enumerate starts at an integer; use int(x)")
    number = partial(scalars.binary, "add", scalars.cast(start, INT))
    if is_over_table(iterable):
        length, item = runtime_sequence(scalars, iterable)
        return LocalIterator(scalars, RuntimeSequence(length, lambda i: (number(i), item(i))))
    items = elements(iterable)
    pairs = LazySequence(items.__len__, lambda i: (number(i), items[i]))
    return LocalIterator(scalars, pairs, is_generator(iterable))


def _extreme(least: bool, scalars: Scalars, *values: object, key: Any = None) -> object:
    """Python's `min` and `max`: the first item wins unless a later one compares better."""
    if len(values) == 1 and is_over_table(values[0]) and key is None:
        table = runtime_sequence(scalars, values[0])
        message = f"{'min' if least else 'max'} needs a table that is not empty"
        scalars.check(scalars.compare("lt", 0, table.length), "value", message)
        return fold_table(scalars, table, partial(_extreme, least, scalars), table.item(0))
    items = unrolled(values[0]) if len(values) == 1 else values
    numbers = items if key else map(tensors.unwrap_single, items)
    if not items or not all(map(is_scalar, numbers)):
        raise Refusal("min and max take numbers; for vectors use minimum and maximum")
    if not all(map(is_scalar, items)):
        return tensors.elementwise(lambda *row: _extreme(least, scalars, row), *items)
    is_less = partial(scalars.compare, "lt") if key else scalars.is_less
    key = key or (lambda item: item)
    best, best_key = items[0], key(items[0])
    for item in items[1:]:
        item_key = key(item)
        better = is_less(*((item_key, best_key) if least else (best_key, item_key)))
        if isinstance(better, bool) and constant(item) is not None:
            best, best_key = (item, item_key) if better else (best, best_key)
        else:
            best = scalars.select(better, item, best)
            best_key = scalars.select(better, item_key, best_key)
    return best


def _fold(name: str, scalars: Scalars, iterable: object, start: object) -> object:
    """The IR operation `name` over all the items, from the left."""

    def step(total: object, item: object) -> object:
        return tensors.elementwise(partial(scalars.binary, name), total, item)

    if is_over_table(iterable):
        return fold_table(scalars, runtime_sequence(scalars, iterable), step, start)
    items = unrolled(iterable)
    if any(isinstance(item, tuple | list) for item in items):
        raise Refusal("a tuple or a list has no arithmetic; make each a vector with vec(...)")
    return reduce(step, items, start)


def total(scalars: Scalars, iterable: object, /, start: object = 0) -> object:
    """Python's `sum`."""
    return _fold("add", scalars, iterable, start)


def product(scalars: Scalars, iterable: object, /, start: object = 1) -> object:
    """`math.prod`."""
    return _fold("mul", scalars, iterable, start)


def bool_(scalars: Scalars, value: object = False) -> Scalar:
    """Python's `bool`."""
    return scalars.flag(operators.truth(scalars, value))


def fold_truths(name: str, scalars: Scalars, iterable: object) -> object:
    """Python's `any` if `name` is "or", and its `all` if it is "and"."""
    if is_over_table(iterable):
        length, item = runtime_sequence(scalars, iterable)
        truths = RuntimeSequence(length, lambda i: bool_(scalars, item(i)))
        return _fold(name, scalars, LocalIterator(scalars, truths), name == "and")
    return _fold(name, scalars, [bool_(scalars, x) for x in unrolled(iterable)], name == "and")


def float_(scalars: Scalars, x: object = 0.0) -> Scalar:
    """Python's `float`."""
    return float(in_python(float, x)) if isinstance(x, str) else scalars.to_float(x)


def _isinstance(scalars: Scalars, value: object, kinds: object) -> object:
    if isinstance(value, Symbolic):
        raise Refusal("isinstance cannot test a run-time value; its declaration fixes its type")
    return in_python(isinstance, value, kinds)


def on_constants(function: Any, scalars: Scalars, /, *args: object, **named: object) -> object:
    """Runs a pure function in Python. All its arguments must be constants."""
    args = tuple(unrolled(arg) if isinstance(arg, LocalIterator) else arg for arg in args)
    args, named = as_python((args, named), f"each argument of {function.__name__}")
    result = in_python(function, *args, **named)
    if _is_narrow(result) and function is not getattr and not any(map(_is_narrow, args)):
        raise Refusal(
            f"a kernel has no {result.dtype}, and would not wrap at its width; "
            "use bool, int, np.int32 or np.uint32"
        )
    return from_python(result)


def _is_narrow(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "iu" and value.itemsize < 4


HANDLERS: dict[object, Handler] = {
    range: _range,
    len: _len,
    reversed: _reversed,
    zip: _zip,
    enumerate: _enumerate,
    min: partial(_extreme, True),
    max: partial(_extreme, False),
    sum: total,
    any: partial(fold_truths, "or"),
    all: partial(fold_truths, "and"),
    bool: bool_,
    float: float_,
    int: lambda scalars, x=0: numerics.to_integer("trunc", scalars, x),
    round: numerics.round_,
    abs: lambda scalars, x: each(scalars, partial(numerics.absolute, scalars), x),
    pow: lambda scalars, a, b: each(scalars, partial(scalars.binary, "power"), a, b),
    divmod: lambda scalars, a, b: (scalars.binary("floordiv", a, b), scalars.binary("mod", a, b)),
    tuple: lambda scalars, iterable=(): tuple(unrolled(iterable)),
    list: lambda scalars, iterable=(): LocalList(unrolled(iterable), scalars.builder.block),
    dict: lambda scalars, **named: named,
    isinstance: _isinstance,
    print: strings.print_,
}

LIST_METHODS: dict[str, Handler] = {
    "append": lambda scalars, items, item: indexing.mutable_list(scalars, items).append(item),
    "extend": lambda scalars, items, more: indexing.mutable_list(scalars, items).extend(
        unrolled(more)
    ),
    "copy": HANDLERS[list],
}

#: What these give, or the list that they change, holds their arguments from then on.
KEEPING = {_reversed, _zip, _enumerate, LIST_METHODS["append"], LIST_METHODS["extend"]}

DICT_METHODS: dict[str, Handler] = {
    "keys": lambda scalars, mapping: tuple(mapping),
    "values": lambda scalars, mapping: tuple(mapping.values()),
    "items": lambda scalars, mapping: tuple(mapping.items()),
    "get": lambda scalars, mapping, key, default=None: from_python(
        in_python(mapping.get, as_python(key, "a key"), default)
    ),
}
