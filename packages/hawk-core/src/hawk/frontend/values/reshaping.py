"""Makes and rearranges arrays whose lengths only a run can tell."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.values import sweeps, views
from hawk.frontend.values.budget import MAX_UNROLLED
from hawk.frontend.values.buffers import Bounds, Shape, View, dense_strides, is_alike, is_one
from hawk.frontend.values.identity import is_value
from hawk.frontend.values.model import INT, Scalar
from hawk.frontend.values.objects import constant, describe, is_scalar
from hawk.frontend.values.scalars import Scalars, promote
from hawk.frontend.values.trees import as_python
from hawk.ir.extents import product

#: These only permute, add, drop or reverse whole axes.
_BY_AXES = "atleast_1d", "atleast_2d", "expand_dims", "flip", "moveaxis", "swapaxes", "transpose"


def checked_shape(scalars: Scalars, shape: object) -> tuple[Shape, Bounds]:
    """Gives the lengths of an array that is to be made, and the room for them."""
    scalars.could_unroll(MAX_UNROLLED)
    lengths = []
    for given in shape if isinstance(shape, tuple | list) else [shape]:
        if not is_scalar(given) or not scalars.kind(given).type.is_integer:
            raise Refusal(f"a length is an integer, not {describe(given)}; use int(x), or //")
        lengths.append(length := scalars.cast(given, INT))
        is_natural = scalars.truth(scalars.compare("le", 0, length))
        scalars.builder.check(is_natural, "an array cannot have a negative length")
    return (*lengths,), (*map(scalars.heap.bound, lengths),)


def stacked(scalars: Scalars, rows: Sequence[object]) -> Any:
    """Gives `np.array(rows)`."""
    parts = [sweeps.in_memory(scalars, row) for row in rows]
    if all(part.has_known_shape for part in parts):
        return views.joined(scalars, parts, np.array)
    first, kind = parts[0], reduce(promote, (part.kind for part in parts))
    result = scalars.heap.new(kind, (len(parts), *first.shape), (len(parts), *first.bounds))
    for number, part in enumerate(parts):
        if len(part.shape) != len(first.shape):
            raise Refusal("the items of this sequence differ in shape; make them alike")
        for own, wanted in zip(part.shape, first.shape, strict=True):
            scalars.check(scalars.compare("eq", own, wanted), "value", "the rows differ in length")
        sweeps.assign(scalars, result.part([number]), part)
    return result


def flattened(scalars: Scalars, view: View) -> View:
    """Gives a new array of one axis with a view's items."""
    heap = scalars.heap
    flat = heap.new(view.kind, (_count(scalars, view.shape),), (product(view.bounds),))
    strides = dense_strides(heap, view.shape)
    sweeps.assign(scalars, flat.relaid(0, view.shape, strides, view.bounds), view)
    heap.note_length(flat.shape[0], flat.bounds[0])
    return flat


def _count(scalars: Scalars, shape: Sequence[Scalar]) -> Scalar:
    return dense_strides(scalars.heap, (1, *shape))[0]


def rearranged(
    scalars: Scalars, function: Any, view: View, args: Sequence[Any], named: Mapping[str, Any]
) -> Any:
    """Applies one of NumPy's functions or methods that move items."""
    name = function.__name__
    if name == "reshape" and args and not named and (len(args) == 1 or function is not np.reshape):
        shape = args[0] if isinstance(args[0], tuple | list) and len(args) == 1 else args
        return _reshaped(scalars, view, shape)
    if name == "broadcast_to" and len(args) == 1:
        return _broadcast(scalars, view, *checked_shape(scalars, args[0]))
    args, named = as_python((args, named), f"each further argument of {name}")
    if name in ("flatten", "ravel") and {*args, *named.values()} <= {"C"}:
        return _reshaped(scalars, view, [-1]) if name == "ravel" else flattened(scalars, view)
    if name == "diagonal" and len(view.shape) == 2 and not args and not named:
        rows, columns = view.shape
        length = scalars.select(scalars.compare("lt", columns, rows), columns, rows)
        scalars.heap.note_length(length, view.bounds[0])
        stride = scalars.heap.integer("add", *view.strides)
        return view.relaid(0, (length,), (stride,), view.bounds[:1], is_read_only=True)
    if name not in _BY_AXES:
        raise Refusal(
            f"this {name} needs an array of a constant shape, and only a run can tell that of this "
            "one; write the work as a for loop"
        )
    return _with_moved_axes(view, lambda model: function(model, *args, **named))


def _with_moved_axes(view: View, move: Any) -> View:
    """Has NumPy move the axes of a small model, whose strides then tell which is which."""
    heap, count = view.heap, len(view.shape)
    model = as_strided(np.zeros(1 << count, bool), (2,) * count, [1 << i for i in range(count)])
    moved = in_python(move, model)
    first: Scalar = 0
    axes: list[tuple[Scalar, Scalar, Any]] = []
    for length, stride in zip(moved.shape, moved.strides, strict=True):
        if length == 1:
            axes.append((1, 0, 1))
            continue
        axis = int(math.log2(abs(stride)))
        step = view.strides[axis]
        if stride < 0:
            last = heap.integer("sub", view.shape[axis], 1)
            first = heap.integer("add", first, heap.integer("mul", last, step))
            step = heap.integer("sub", 0, step)
        axes.append((view.shape[axis], step, view.bounds[axis]))
    shape, strides, bounds = zip(*axes, strict=True)
    return view.relaid(first, shape, strides, bounds)


def _broadcast(scalars: Scalars, view: View, shape: Shape, bounds: Bounds) -> View:
    sweeps.stretched(scalars, view, shape)  # which checks the lengths
    pairs = zip(view.shape, view.strides, strict=True)
    own = [scalars.select(scalars.compare("eq", length, 1), 0, step) for length, step in pairs]
    strides = *[0] * (len(shape) - len(own)), *own
    return view.relaid(0, shape, strides, bounds, is_read_only=True)


def _reshaped(scalars: Scalars, view: View, shape: Sequence[Any]) -> View:
    heap, count = scalars.heap, _count(scalars, view.shape)
    lengths, bounds = _new_lengths(scalars, view, shape, count)
    fits = scalars.compare("eq", _count(scalars, lengths), count)
    scalars.builder.check(scalars.truth(fits), "a reshape must keep the number of items")
    own = [axis for axis, length in enumerate(view.shape) if not is_one(length)]
    strides = tuple(view.strides[axis] for axis in own)
    if len(own) > 1 and not is_alike(strides, dense_strides(heap, [view.shape[i] for i in own])):
        if not is_value(view):
            raise Refusal(
                "only a run can tell whether this gives a view or a copy; use .flatten(), and "
                "reshape that"
            )
        view, strides = flattened(scalars, view), (1,)
    step = strides[0] if len(strides) == 1 else 1
    new = tuple(heap.integer("mul", stride, step) for stride in dense_strides(heap, lengths))
    return view.relaid(0, lengths, new, bounds)


def _new_lengths(
    scalars: Scalars, view: View, shape: Sequence[Any], count: Scalar
) -> tuple[Shape, Bounds]:
    """Gives the lengths that a reshape asks for, where -1 stands for the rest, and their bounds."""
    if any(not is_scalar(n) or not scalars.kind(n).type.is_integer for n in shape):
        raise Refusal("the lengths of a shape must be integers; use int(x), or // in place of /")
    lengths = [scalars.cast(length, INT) for length in shape]
    for length in lengths:
        if constant(length) != -1:
            is_natural = scalars.truth(scalars.compare("le", 0, length))
            scalars.builder.check(is_natural, "an array cannot have a negative length")
    gaps = [axis for axis, length in enumerate(lengths) if constant(length) == -1]
    if len(gaps) > 1:
        raise Refusal("only one length of a shape can be -1; give the others")
    for gap in gaps:
        others = _count(scalars, lengths[:gap] + lengths[gap + 1 :])
        is_all = is_one(others)
        lengths[gap] = count if is_all else scalars.heap.integer("quotient", count, others)
    return (*lengths,), tuple(_bound(scalars, view, length) for length in lengths)


def _bound(scalars: Scalars, view: View, length: Scalar) -> Any:
    """Gives the room for one axis of a reshaped view."""
    try:
        return scalars.heap.bound(length)
    except Refusal:
        return product(view.bounds)
