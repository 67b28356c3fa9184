"""Evaluates a form over a batch: as one run of more samples, where that means the same."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from eagle.wrapping import Call, shared_gradient
from eagle_interop.deferring import samples_of
from eagle_interop.derivatives import Evaluation, Form
from hawk.arrays import as_array, is_literal
from hawk.errors import Fault
from hawk.ir import Array, Role, Type


def batch_shape(form: Form, operands: Sequence[Any]) -> tuple[int, ...]:
    return np.broadcast_shapes(*(tuple(x.shape[: form.batch_axes]) for x in operands))


def one_by_one(form: Form, operands: Sequence[Any], convert: Callable[[list[Any]], Any]) -> Any:
    """Gives a list for each result, of what `convert` makes of it for each item of the batch."""
    items = []
    for index in np.ndindex(batch_shape(form, operands)):
        own = [x[(*map(min, index, (n - 1 for n in x.shape)), ...)] for x in operands]
        items.append(convert(form.prepared(own).results()))
    return [[item[place] for item in items] for place in range(len(form.open.names))]


def folded(form: Form, operands: Sequence[Array]) -> list[Array | None] | None:
    """Gives the results from one run, or None if the items of the batch need a run each."""
    batch = batch_shape(form, operands)
    floats = [dtype for _, dtype in form.run.outputs.values() if dtype.kind == "f"]
    if not math.prod(batch) or not floats:
        return None
    precision = min(floats)  # a solve's times are float64 in either
    origin: Any = (*[0] * len(batch), ...)
    firsts = [x[origin] for x in operands]
    #: Each operand that differs over the batch, by the id of its first item.
    stacks = {
        id(first): np.broadcast_to(x, batch + first.shape).reshape(math.prod(batch), *first.shape)
        for first, x in zip(firsts, operands, strict=True)
        if math.prod(x.shape[: len(batch)]) > 1
    }
    one = form.prepared(firsts)
    call, is_reverse = one.call, one.seeds is not None
    apart = {name for name, x in call.arguments.items() if id(x) in stacks}
    apart.update(one.names if is_reverse else ())
    spread = call.side_by_side([name for name in apart if call.slots[name].role.is_shared])
    if spread is None:
        return None

    fold = _Fold(call, math.prod(batch), precision)
    arguments = {
        name: fold.argument(name, stacks.get(id(x)))
        if name in apart or call.has_samples(name)
        else x
        for name, x in call.arguments.items()
    }
    options = {**call.options, "samples": fold.items * fold.samples}
    seeds = one.seeds and {n: fold.joined(stacks.get(id(x), x[None])) for n, x in one.seeds.items()}
    try:
        results = Evaluation(spread.replace(arguments=arguments, options=options), one.names, seeds)
        found = results.results()
    except Fault:
        return None  # the item's own run names the right sample
    stacked = (
        x if x is None else fold.gradient(name, x) if is_reverse else fold.split(x)
        for name, x in zip(one.names, found, strict=True)
    )
    return [x if x is None else x.reshape(batch + x.shape[1:]) for x in stacked]


class _Fold:
    """Lays the `items` of a batch side by side along the samples of a call."""

    def __init__(self, call: Call, items: int, precision: np.dtype[Any]) -> None:
        self.call, self.items, self.precision = call, items, precision
        self.samples = samples_of(call)

    def joined(self, stack: Array) -> Array:
        """Moves the first axis, which has the items, into the last, which has the samples."""
        inner = stack.shape[1:-1]
        whole = np.broadcast_to(np.moveaxis(stack, 0, -2), (*inner, self.items, self.samples))
        return whole.reshape(*inner, self.items * self.samples)

    def split(self, array: Array) -> Array:
        """Undoes `joined`."""
        return np.moveaxis(array.reshape(*array.shape[:-1], self.items, self.samples), -2, 0)

    def argument(self, name: str, stack: Array | None) -> Any:
        """Gives an argument a value for each sample of each item."""
        call, slot = self.call, self.call.slots[name]
        if stack is None:
            stack = as_array(call.name, slot, call.arguments[name])[None]
        if not call.has_samples(name):
            shape = stack.shape[1:] if slot.axes else slot.shape
            missing = [1] * (1 + len(shape) - stack.ndim)
            stack = stack.reshape(len(stack), *missing, *stack.shape[1:])
            stack = np.broadcast_to(stack, (len(stack), *shape))[..., None]
        # A number, a list and a param have no say in the precision, and must not gain one.
        has_no_say = is_literal(call.arguments[name]) or slot.role is Role.PARAM
        if slot.type.is_float and (has_no_say or not call.shape(name)):
            if slot.type is Type.F64 and self.precision != np.float64:
                return self.joined(stack).tolist()
            with np.errstate(over="ignore"):
                stack = stack.astype(self.precision)
        return self.joined(stack)

    def gradient(self, name: str, bar: Array) -> Array:
        """Gives each item's gradient, in the shape of its argument."""
        if self.call.has_samples(name):
            return self.split(bar)
        return np.stack([shared_gradient(own, self.call.shape(name)) for own in self.split(bar)])
