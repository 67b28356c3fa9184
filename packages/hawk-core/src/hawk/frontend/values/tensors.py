"""Vectors and matrices: NumPy's broadcasting and products, spelt out on scalars."""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from hawk.arrays import require_bare
from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.values.budget import require_room, require_unrollable
from hawk.frontend.values.buffers import View, is_one, origins_of, with_origins
from hawk.frontend.values.model import BOOL, NumberKind, Scalar, Tensor
from hawk.frontend.values.objects import describe, from_python, is_array, is_scalar, number_remedy
from hawk.frontend.values.scalars import Scalars, promote
from hawk.ir import Array


def items_of(value: object) -> Array:
    """A number, an array or nested sequences, as an array of scalars."""
    if isinstance(value, Tensor):
        return value.items
    if isinstance(value, View):
        return value.snapshot().items
    if is_scalar(value):
        return Tensor([value], ()).items
    if isinstance(value, np.ndarray):
        require_numbers(value)
        require_unrollable(value.size, "arithmetic on this array")
        return Tensor(map(from_python, value.flat), value.shape).items
    if not isinstance(value, tuple | list | range) or not value:
        raise Refusal(
            f"a number or a vector is needed here, not {describe(value)}; {number_remedy(value)}"
        )
    require_unrollable(len(value), "this sequence")
    rows = [items_of(from_python(value[0]))]
    require_room(len(value) * rows[0].size, "this sequence")
    rows += [items_of(from_python(item)) for item in value[1:]]
    if any(row.shape != rows[0].shape for row in rows):
        raise Refusal("the items of this sequence differ in shape; make them alike")
    return np.stack(rows)


def shape_of(array: Tensor | Array | View) -> tuple[int, ...]:
    """The shape of a vector or an array, which must be a constant."""
    if isinstance(array, View):
        return array.known_shape
    return (array.items if isinstance(array, Tensor) else array).shape


def require_numbers(array: Array) -> None:
    """Refuses a constant array that is not a plain one of real numbers."""
    if isinstance(array, np.matrix):
        raise Refusal("np.matrix gives * another meaning; use np.array, and @ for its products")
    if array.dtype.kind not in "biuf" or hasattr(array, "mask"):
        raise Refusal(f"a kernel cannot use this array of {array.dtype}; use plain real numbers")
    in_python(require_bare, "this array", array)


def value_of(items: object) -> Any:
    """The scalar or the tensor that NumPy's indexing gave."""
    if not isinstance(items, np.ndarray):
        return items
    return Tensor(items.flat, items.shape) if items.ndim else items.item()


def shaped(items: Iterable[object], shape: tuple[int, ...]) -> Any:
    """A tensor of the items, or the only one if the shape is ()."""
    return value_of(Tensor(items, shape).items)


def unwrap_single(value: object) -> object:
    """The number in an array of one, such as a single equation's state. Anything else stays."""
    if isinstance(value, View):
        return value.load(*[0] * len(value.shape)) if all(map(is_one, value.shape)) else value
    items = value.items if isinstance(value, Tensor) else value
    return items_of(value).flat[0] if isinstance(items, np.ndarray) and items.size == 1 else value


def array(scalars: Scalars, value: object) -> Any:
    """As `np.array`: all the items get one kind, which for integers is not weak."""
    items, kind = items_of(value), BOOL
    for item in items.flat:
        own = scalars.kind(item)
        kind = promote(kind, NumberKind(own.type) if own.type.is_integer else own)
    return elementwise(lambda item: scalars.cast(item, kind), value_of(items))


def elementwise(function: Callable[..., object], *operands: object) -> Any:
    """`function` of each set of items, with NumPy's broadcasting."""
    if all(map(is_scalar, operands)):
        return function(*operands)
    try:
        arrays = np.broadcast_arrays(*map(items_of, operands))
    except ValueError:
        shapes = " and ".join(describe(x) for x in operands if not is_scalar(x))
        raise Refusal(f"{shapes} do not combine; give them the same length") from None
    require_room(arrays[0].size, f"arithmetic on the shape {arrays[0].shape}")
    return Tensor(map(function, *(array.flat for array in arrays)), arrays[0].shape)


def scalarized(array: object) -> Any:
    """An array, constant or not, as a tensor of scalars."""
    return with_origins(value_of(items_of(array)), origins_of(array))


def spread(value: object, shape: tuple[int, ...]) -> Array:
    """The items that assigning a number or an array puts into a shape."""
    items = np.empty(shape, object)
    in_python(operator.setitem, items, ..., items_of(value))
    return items


def vector(value: object, purpose: str) -> list[Scalar]:
    """The items of a value that must be a vector. `purpose` names what needs one."""
    items = items_of(value)
    if items.ndim != 1 or not items.size:
        raise Refusal(f"{purpose} needs a vector, not {describe(value)}; make one with vec(...)")
    return list(items)


def dot(scalars: Scalars, a: Sequence[Scalar], b: Sequence[Scalar]) -> Scalar:
    """The scalar product, which rounds as `a[0]*b[0] + a[1]*b[1] + ...` does when written out."""
    if len(a) != len(b) or not a:
        raise Refusal(f"a dot product of {len(a)} and {len(b)} items; give both the same length")
    total = scalars.binary("mul", a[0], b[0])
    if len(a) > 1:
        total = scalars.binary("add", total, scalars.binary("mul", a[1], b[1]))
    for x, y in zip(a[2:], b[2:], strict=True):
        total = multiply_add(scalars, x, y, total)
    return total


def multiply_add(scalars: Scalars, a: object, b: object, c: object) -> Scalar:
    """`a * b + c`, rounded once if the kernel contracts and the product is a run-time float."""
    known = isinstance(a, int | float) and isinstance(b, int | float)
    if scalars.contract and not known and scalars.numeric(a, b).type.is_float:
        return scalars.apply("fma", scalars.numeric(a, b, c), a, b, c)
    return scalars.binary("add", scalars.binary("mul", a, b), c)


def matmul(scalars: Scalars, a: object, b: object) -> Any:
    """`a @ b`, for vectors and matrices."""
    left, right = items_of(a), items_of(b)
    if not (is_array(a) or is_array(b)) or not {left.ndim, right.ndim} <= {1, 2}:
        raise Refusal(f"@ needs vectors or matrices, not {describe(a)} and {describe(b)}; use *")
    if left.shape[-1] != right.shape[0]:
        raise no_product(a, b)
    count = left.size * right.size // max(1, len(right))
    require_room(count, f"the product of {describe(a)} and {describe(b)}")
    rows, columns = np.atleast_2d(left).tolist(), np.atleast_2d(right.T).tolist()
    products = [dot(scalars, row, column) if row else 0.0 for row in rows for column in columns]
    return shaped(products, left.shape[:-1] + right.shape[1:])


def no_product(a: object, b: object) -> Refusal:
    return Refusal(
        f"{describe(a)} and {describe(b)} have no product; give the first's last axis and the "
        "second's first the same length"
    )
