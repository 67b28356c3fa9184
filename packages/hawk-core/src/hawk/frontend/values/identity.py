"""Tells arrays from values: which results are arrays, and what shares memory with what."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from hawk.frontend.values import sweeps
from hawk.frontend.values.buffers import (
    FRESH,
    GLOBAL,
    VALUE,
    Origin,
    View,
    origins_of,
    with_origins,
)
from hawk.frontend.values.model import CONTAINERS, Composite, Pair, Tensor
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.tables import TableView
from hawk.frontend.values.trees import as_python, children, is_constant, rebuilt
from hawk.ir.memory import SMALL

_ARRAYS = Tensor, np.ndarray, View


def arrays_in(value: object) -> Iterator[Any]:
    """Yields the vectors, matrices and arrays in a tree. A part that it holds twice counts once."""
    pending, seen = [value], set[int]()
    while pending:
        part = pending.pop()
        if isinstance(part, _ARRAYS):
            yield part
        elif isinstance(part, CONTAINERS) and id(part) not in seen:
            seen.add(id(part))
            items = part.parts if isinstance(part, Composite) else part
            pending += reversed(items.values() if isinstance(items, dict) else items)


def array_pairs(a: object, b: object) -> Iterator[tuple[Any, Any]]:
    """Yields the arrays that lie at the same place in two trees."""
    if isinstance(a, _ARRAYS) and isinstance(b, _ARRAYS):
        yield a, b
    elif isinstance(a, CONTAINERS) and isinstance(b, CONTAINERS):
        for pair in zip(children(a) or (), children(b) or (), strict=False):
            yield from array_pairs(*pair)


def is_value(array: object) -> bool:
    """Whether a vector or a matrix is a value, on some path at least."""
    origins = origins_of(array)
    return not origins or VALUE in origins


def origins_of_any(arrays: Iterable[object]) -> frozenset[object]:
    """Gives the origins of what is one of several arrays or values."""
    each = [*map(origins_of, arrays)]
    origins = frozenset[object]().union(*each)
    return origins | {VALUE} if origins and not all(each) else origins


def as_value(scalars: Scalars, array: Any, origins: frozenset[object] = frozenset()) -> Any:
    """Gives a value of a result that nothing will write. It is in memory just if it is large."""
    if isinstance(array, View) and not (array.is_large and scalars.has_arrays):
        array = array.snapshot()
    elif isinstance(array, Tensor) and array.items.size > SMALL and scalars.has_arrays:
        array = array if is_constant(array) else sweeps.in_memory(scalars, array)
    return with_origins(array, origins)


def copy_as_value(scalars: Scalars, array: Any, origins: frozenset[object] = frozenset()) -> Any:
    """Gives a value of an array's items as they are now."""
    is_large = isinstance(array, View) and array.is_large and scalars.has_arrays
    return as_value(scalars, sweeps.copied(scalars, array) if is_large else array, origins)


def dissolved(tree: Any) -> Any:
    """Gives a tree with a value of scalars for each array, for code that knows no others."""
    if isinstance(tree, _ARRAYS):
        return with_origins(tree.snapshot() if isinstance(tree, View) else tree, frozenset())
    if not any(isinstance(array, View) or origins_of(array) for array in arrays_in(tree)):
        return tree
    return rebuilt(tree, [dissolved(item) for item in children(tree) or ()])


def made_from(scalars: Scalars, result: Any, operands: object, *, by_numpy: bool = False) -> Any:
    """Makes a new result a value if it is computed from one, and else an array.

    Of numbers alone, NumPy makes an array, and any other function a value.
    """
    if isinstance(result, Pair):
        return result.map(lambda part: made_from(scalars, part, operands, by_numpy=by_numpy))
    if not scalars.has_arrays or not isinstance(result, (*_ARRAYS, sweeps.Pending)):
        return result
    sources = [*map(origins_of, arrays_in(operands))]
    given = operands if isinstance(operands, tuple | list) else ()
    sources += (x.origins for x in given if isinstance(x, sweeps.Pending))
    if (
        not all(sources)
        or not (sources or by_numpy)
        or any(isinstance(x, TableView) for x in given)
    ):
        origins = frozenset[object]()
    elif any(VALUE in origins for origins in sources):
        origins = frozenset({VALUE, FRESH})
    else:
        return fresh(scalars, result)
    if isinstance(result, sweeps.Pending):
        result.origins = origins
        return result
    is_shared = isinstance(result, View) and any(origins_of(result) & own for own in sources)
    return (copy_as_value if is_shared else as_value)(scalars, result, origins)


def fresh(scalars: Scalars, array: Any) -> Any:
    """Makes a result a new array."""
    if not scalars.has_arrays:
        return array
    if isinstance(array, Tensor) and array.items.size > SMALL and is_constant(array):
        kind = sweeps.kind_of(scalars, array)
        array = np.asarray(as_python(array, "this array"), kind.type.dtype)
    return with_origins(array, frozenset({FRESH}))


def part_of(scalars: Scalars, part: Any, whole: object) -> Any:
    """Gives a slice or another view the origins of its array, or of its value."""
    if isinstance(whole, View):
        return (
            as_value(scalars, part, origins_of(whole)) if is_value(whole) else fresh(scalars, part)
        )
    return with_origins(part, origins_of(whole)) if scalars.has_arrays else part


def to_memory(scalars: Scalars, array: object) -> View:
    """Gives a view of an array that must be in memory, and asks for it to be so the next time.

    A global array or a value is only copied there, and its view is read-only.
    """
    if isinstance(array, View):
        return array
    scalars.heap.require_memory(origins_of(array))
    is_read_only = is_value(array) or GLOBAL in origins_of(array)
    if FRESH in origins_of(array) and not is_read_only:
        return sweeps.copied(scalars, array)  # it has no site to ask for, and no other name
    view = sweeps.in_memory(scalars, array)
    view = view.relaid(0, view.shape, view.strides, view.bounds).with_origins(None)
    view.is_read_only = is_read_only
    return view


def identified(scalars: Scalars, array: Any, site: Hashable) -> Any:
    """Gives a fresh array its identity, at the site in the source that made it."""
    if isinstance(array, Pair):
        return array.map(lambda part: identified(scalars, part, site))
    if isinstance(array, tuple) and any(FRESH in origins_of(part) for part in array):  # as of eigh
        return rebuilt(array, [identified(scalars, x, (site, i)) for i, x in enumerate(array)])
    if FRESH not in (origins := origins_of(array)):
        return array
    if VALUE not in origins and site in scalars.heap.in_memory:
        return sweeps.copied(scalars, array)
    return with_origins(array, origins - {FRESH} | {Origin(site)})
