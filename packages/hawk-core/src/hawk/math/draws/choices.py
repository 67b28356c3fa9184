"""The generator's choices among items, and of their order."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hawk.ir import Type
from hawk.math import distributions, lookup
from hawk.math.draws import Generator, Shape, each, for_each, shape_of, wide
from hawk.math.intrinsics import (
    bitcast,
    epsilon,
    folded,
    indexable,
    is_known,
    is_writable,
    known,
    looped,
    require,
    type_of,
    unset,
)

# Up to so many chances, to add them up for each draw beats a bisection.
_FEW = 16
_ONE_EACH = "the p of choice must be a vector with a chance for each item"
_NEGATIVE = "the p of choice has a chance that is negative or NaN"


def choice(
    self: Generator,
    a: Any,
    size: Any = None,
    replace: bool = True,
    p: Any = None,
    axis: int = 0,
    shuffle: bool = True,
) -> Any:
    """Draws among the items of an array, or among the integers below a number.

    Args:
        a: A vector, an array or a table. An integer stands for `np.arange(a)`.
        size: The shape of several draws. By default there is one.
        replace: Whether an item may be drawn again: a constant.
        p: The chance of each item. They add up to 1. By default all are alike.
        axis: The axis of `a` along which its items lie.
        shuffle: Has no effect. The order of the draws is always random.

    Returns:
        An item, or an array of them with the axes of `size` in place of `axis`.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def f(): return rng(1).choice([10, 20, 30], p=[0.2, 0.3, 0.5])")(samples=3)
        array([20, 10, 10])
    """
    if np.ndim(a) == 0:
        return _places(self, _count(a, "choice"), size, replace, p)
    items = _along(indexable(a), axis)
    places = _places(self, len(items), size, replace, p)
    chosen, axes, first = items[places], np.ndim(places), axis % np.ndim(a)
    if axes == 0:
        return chosen.copy() if np.ndim(chosen) else chosen
    if first == 0:
        return chosen
    return np.moveaxis(chosen, [*range(axes)], [*range(first, first + axes)]).copy()


def permutation(self: Generator, x: Any, axis: int = 0) -> Any:
    """Draws an order of the items of an array, or of the integers below a number.

    Args:
        x: A vector, an array or a table. An integer stands for `np.arange(x)`.
        axis: The axis of `x` along which its items lie.

    Returns:
        A shuffled copy.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def f(): return rng(1).permutation(5)")(samples=1).T
        array([[3, 0, 1, 4, 2]])
    """
    if np.ndim(x) == 0:
        count = _count(x, "permutation")
        require(
            not (is_known(count) and count == 0),
            "a kernel has no empty draw; give a size from 1 up",
        )
        result = unset(count, type=Type.I64)
        for i in looped(count):
            result[i] = i
    else:
        source = indexable(x)
        result = unset(*source.shape, type=type_of(source[(0,) * source.ndim]))
        result[...] = source
    shuffle(self, result, axis)
    return result


def shuffle(self: Generator, x: Any, axis: int = 0) -> None:
    """Puts the items of an array in a random order, in place.

    Args:
        x: An array of the kernel's. A vector is a value, and takes `permutation` instead.
        axis: The axis of `x` along which its items lie.

    Examples:
        >>> import hawk
        >>> text = "def f(v: Vector[3]): a = v.copy(); rng(1).shuffle(a); return a"
        >>> hawk.kernel(text)([1, 2, 3], samples=1).T
        array([[3., 1., 2.]])
    """
    problem = (
        "shuffle changes an array in place, and this is no array; write "
        "x = random.permutation(x), or first x = np.array(x)"
    )
    require(is_writable(x), problem)
    items = _along(x, axis)
    for i in looped(1, len(items)):
        _swap(items, i, _up_to(self, i))


def _swap(items: Any, i: int, j: int) -> None:
    def swap(at: Shape) -> None:
        items[(i, *at)], items[(j, *at)] = items[(j, *at)], items[(i, *at)]

    for_each(items.shape[1:], swap)


def _along(a: Any, axis: int) -> Any:
    return a if known(axis, "an axis") == 0 else np.moveaxis(a, axis, 0)


def _count(n: Any, name: str) -> int:
    require(type_of(n).is_integer, f"{name} takes an array or an integer; use int(x)")
    require(n >= 0, f"{name} cannot take a negative number of items")
    return int(n)


def _up_to(self: Generator, last: int) -> int:
    return distributions.integer(self.bits, 0, last)


def _places(self: Generator, count: int, size: Any, replace: bool, p: Any) -> Any:
    """Draws the indices of the chosen items."""
    require(count > 0, "choice needs at least one item")
    is_distinct = not known(replace, "replace") and size is not None
    if p is None:
        if is_distinct:
            return _distinct(self, count, shape_of(size))
        return each(lambda: _up_to(self, count - 1), size, type=Type.I64)
    require(np.ndim(p) == 1, _ONE_EACH)
    require(len(p) == count, _ONE_EACH)
    if is_distinct:
        return _distinct_by_chance(self, p, shape_of(size))
    return each(_chooser(self, p, is_once=size is None), size, type=Type.I64)


def _chooser(self: Generator, p: Any, is_once: bool) -> Callable[[], Any]:
    """Gives a function that draws an index by its chance. Each way here finds the same one."""
    is_few = is_known(len(p)) and len(p) <= _FEW
    if is_known(p) and not is_few:
        is_sound, total, sums = folded(_running_sums, p)
        require(is_sound, _NEGATIVE)
        total = _near_one(wide(total), p)
    else:
        chances = p if is_few else indexable(p, is_wide=True)
        total = _near_one(_total(chances), p)
        if is_few or is_once:
            return lambda: _scan(chances, total * distributions.unit(self.bits()))
        sums, running = unset(len(p), type=Type.I64), wide(0)
        for i in looped(len(p)):
            running += chances[i]
            sums[i] = bitcast(running, Type.I64)

    def bisect() -> Any:
        point = bitcast(total * distributions.unit(self.bits()), Type.I64)
        return lookup.insertion_point(sums, point, "right")

    return bisect


def _running_sums(p: Any) -> tuple[Any, Any, Any]:
    """As integers, which have the order of these floats, and which float32 does not round."""
    sums = np.cumsum(np.asarray(p, float)) + 0.0
    return np.all(np.greater_equal(p, 0)), sums[-1], sums.view(np.int64)


def _total(chances: Any) -> float:
    total: float = wide(0)
    is_sound = True
    for i in range(len(chances)):
        total += chances[i]
        is_sound &= chances[i] >= 0
    require(is_sound, _NEGATIVE)
    return total


def _own_epsilon(p: Any) -> float:
    return float(np.finfo(np.result_type(np.asarray(p), 1.0)).eps)


def _near_one(total: float, p: Any) -> float:
    """As in NumPy, a constant float32 `p` may have that type's error."""
    eps = max(epsilon(), folded(_own_epsilon, p)) if is_known(p) else epsilon()
    is_near = abs(total - 1) <= math.sqrt(eps)
    require(is_near, "the p of choice must add up to 1; divide it by its sum")
    return total


def _scan(weights: Any, point: float) -> int:
    """The first index at which the weights add up to over `point`, which is below their sum."""
    index, running = 0, wide(0)
    for i in range(len(weights) - 1):
        running += weights[i]
        index += running <= point
    return index


def _distinct(self: Generator, count: int, shape: Shape) -> Any:
    """Floyd's sample, which needs no memory for the items, with each put in a random place."""
    wanted = math.prod(shape)
    require(wanted <= count, "choice cannot draw more items than there are with replace=False")
    places = unset(wanted, type=Type.I64)
    # To look an item up beats searching the earlier ones, unless the items are far more.
    has_marks = is_known((count, wanted)) and count <= min(wanted * wanted // 4, 1 << 16)
    if has_marks:
        is_taken = unset(count, type=Type.BOOL)
        is_taken[:] = False
    for i in looped(wanted):
        last = count - wanted + i
        place: Any = _up_to(self, last)
        if has_marks:
            place = np.where(is_taken[place], last, place)
            is_taken[place] = True
        else:
            for k in looped(i):
                place = np.where(places[k] == place, last, place)
        places[i] = place
        _swap(places, i, _up_to(self, i))
    return places if len(shape) == 1 else places.reshape(shape)


def _distinct_by_chance(self: Generator, p: Any, shape: Shape) -> Any:
    """Draws one index after another, each by the chances of those that are left."""
    chances, wanted = indexable(p, is_wide=True), math.prod(shape)
    _near_one(_total(chances), p)
    weights, places = unset(len(p), type=Type.F64), unset(wanted, type=Type.I64)
    for i in looped(len(p)):
        weights[i] = wide(chances[i]) * 2.0**100  # a subnormal total would round the point up to it
    for k in looped(wanted):
        total = wide(0)
        for i in looped(len(p)):
            total += weights[i]
        require(total > 0, "choice cannot draw more items than have a chance with replace=False")
        places[k] = place = _scan(weights, total * distributions.unit(self.bits()))
        weights[place] = 0.0
    return places if len(shape) == 1 else places.reshape(shape)
