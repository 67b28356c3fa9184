"""Complex numbers, each a pair of real parts. A complex array is a pair of real arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hawk.frontend.values import sweeps, tensors
from hawk.frontend.values.buffers import VALUE, Shape, View, origins_of, with_origins
from hawk.frontend.values.identity import copy_as_value, is_value, made_from
from hawk.frontend.values.model import NumberKind, Pair, Tensor
from hawk.frontend.values.objects import from_python, is_array, is_scalar
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.table_arrays import as_array
from hawk.ir import Type
from hawk.ir.builder import Block


def has_pair(value: object) -> bool:
    """Whether a value is complex, or is nested sequences with something complex in them."""
    if isinstance(value, tuple | list):
        return any(type(item) is not float and has_pair(item) for item in value)
    is_constant = isinstance(value, np.ndarray | np.generic) and value.dtype.kind == "c"
    return is_constant or isinstance(value, Pair | complex)


def dtype_named(value: object) -> np.dtype[Any] | None:
    """Finds the dtype that an argument names. "F" is taken for the order."""
    if not isinstance(value, str | type | np.dtype) or (isinstance(value, str) and value == "F"):
        return None
    try:
        return np.dtype(value)
    except (TypeError, ValueError, SyntaxError):
        return None


def is_complex_type(value: object) -> bool:
    """Whether an argument names a complex dtype."""
    if type(value).__module__.startswith("numba."):
        return type(value).__name__ == "Complex"
    dtype = dtype_named(value)
    return dtype is not None and dtype.kind == "c"


def real_of(value: Any) -> Any:
    """Gives the real part of what is complex. It has the whole's shape, and shares as that does."""
    return value.real if isinstance(value, Pair) else value


def zeros_for(scalars: Scalars, real: object) -> Any:
    """Gives the imaginary part of a real number or array."""
    if not is_array(real := as_array(scalars, real)):
        scalars.kind(real)
        return 0.0
    zeros: Any
    if isinstance(real, View) and real.is_large:
        zeros = sweeps.computed(scalars, sweeps.filled(real.shape, real.bounds, 0.0))
    elif not sweeps.is_large(zeros := np.zeros(tensors.shape_of(real))) or is_value(real):
        zeros = tensors.scalarized(zeros)
    return made_from(scalars, zeros, [real])


def parts_of(scalars: Scalars, value: object) -> tuple[Any, Any]:
    """Gives the real and the imaginary part of a number, an array or nested sequences of those."""
    value = from_python(value)
    if isinstance(value, Pair):
        return value.real, value.imag
    if isinstance(value, tuple | list | range):
        parts = [parts_of(scalars, item) for item in value]
        return [real for real, _ in parts], [imag for _, imag in parts]
    return scalars.to_float(value) if is_scalar(value) else value, zeros_for(scalars, value)


def promoted(scalars: Scalars, value: object) -> Any:
    """Gives a real number or array as a complex one, which it is on some other path.

    An array is copied, so like one of another type it is then neither shared nor a value.
    """
    if not (is_scalar(value) or is_array(value)):
        return value
    real, imag = parts_of(scalars, value)
    if is_scalar(value):
        return Pair(real, imag)
    origins = origins_of(value) if is_value(value) else origins_of(value) | {VALUE}
    floats = sweeps.computed(scalars, sweeps.elementwise(scalars, scalars.to_float, real))
    return Pair(copy_as_value(scalars, floats, origins), with_origins(imag, origins))


def each(scalars: Scalars, function: Callable[..., object], *operands: object) -> Any:
    """Gives `function` of each set of items, any of which may be complex, as its result may."""
    given = [_operand(scalars, operand) for operand in operands]
    flat = [part for parts in given for part in parts]

    def item(*numbers: object) -> object:
        rest = iter(numbers)
        return function(*(Pair(next(rest), next(rest)) if x[1:] else next(rest) for x in given))

    found = sweeps.elementwise(scalars, item, *flat)
    if isinstance(found, sweeps.Pending):
        found = _by_loop(scalars, found)
    elif isinstance(found, Tensor) and isinstance(next(found.items.flat, None), Pair):
        columns = zip(*(pair.parts for pair in found.items.flat), strict=True)
        found = Pair(*(Tensor(column, found.items.shape) for column in columns))
    return made_from(scalars, found, flat, by_numpy=True)


def _operand(scalars: Scalars, value: object) -> list[object]:
    """Gives the one part of what is real, or the two of what is not."""
    parts = parts_of(scalars, value) if has_pair(value) else [from_python(value)]
    return [as_array(scalars, part) for part in parts]


def _by_loop(scalars: Scalars, array: sweeps.Pending) -> object:
    with scalars.builder.inside(Block()):  # a trial, which is dropped
        first: object = array.load(*[0] * len(array.shape))
    if not isinstance(first, Pair):
        return sweeps.computed(scalars, array)
    views = [scalars.heap.new(NumberKind(Type.FLOAT), array.shape, array.bounds) for _ in range(2)]

    def store(at: Shape) -> None:
        for view, part in zip(views, parts_of(scalars, array.load(*at)), strict=True):
            view.buffers[0].stays_in_memory = True
            view.store(at, scalars.lift(part, Type.FLOAT))

    scalars.heap.for_each(array.shape, store)
    return Pair(*views)
