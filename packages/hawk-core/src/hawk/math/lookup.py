"""Searching and interpolating in tables, in the kernel language. No index here leaves its table."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from hawk.math.intrinsics import convert, is_known, order, require, type_of, written_out
from hawk.passes.sortedness import FALLS, RISES

if TYPE_CHECKING:
    from hawk.math.signatures import Numbers, Real

# No array has more items than this many bisections take.
_MAX_BISECTIONS = 62
# A place in a piece at which no usual bump is 0.
_GOLDEN = 0.381966
_SORT = ", with any NaN last; sort them, and their values with them, as by np.argsort"


def _last(count: Any, holds: Callable[[Any], Any]) -> Any:
    """The last index below `count` at which a test holds, else 0. It holds up to some index.

    The iterations depend on `count` alone, so all the lanes of a vector go round together.
    """
    low: Any = np.int64(0)
    size = np.int64(count)
    for _ in range(_MAX_BISECTIONS):
        if size <= 1:
            break
        half = size >> 1
        low = np.where(holds(low + half), low + half, low)
        size -= half
    return low


def _axis(points: Any, name: str) -> Any:
    require(np.ndim(points) == 1, f"{name} needs its sorted points along one axis")
    return np.asarray(points)


def _beside(x: Any, point: Any) -> Any:
    """A point as a float that is as wide as `x`, which may be a float32 solve's float64 time."""
    return point * 1.0 if is_known(point) else convert(point, type_of(x * 1.0 + point))


def _below(a: Any, b: Any) -> Any:
    """The order of NumPy's sort, where NaN comes last."""
    return (a < b) | (np.isnan(b) & np.logical_not(np.isnan(a)))


def searchsorted(a: Numbers, v: Numbers, side: Literal["left", "right"] = "left") -> Any:
    """Finds where a number belongs among sorted points, by bisection.

    Args:
        a: Points that rise, with any NaN last: a table, a series, a vector or a constant array.
        v: A number, or a vector of them.
        side: Whether `v` goes before equal points ("left") or after them ("right").

    Returns:
        The index at which `v` would go into `a`, or one for each item.

    Examples:
        >>> int(searchsorted([10, 20, 30], 20)), int(searchsorted([10, 20, 30], 20, "right"))
        (1, 2)
    """
    require(side in ("left", "right"), f"side is {side!r}; give 'left' or 'right'")
    a = _axis(a, "searchsorted")
    require(order(a) < FALLS, f"searchsorted needs its points to rise{_SORT}")
    return insertion_point(a, v, side)


def insertion_point(a: Any, v: Any, side: str) -> Any:
    """As `searchsorted`, for points that are known to be in order."""
    if np.ndim(v):
        return np.array([insertion_point(a, item, side) for item in v])

    def precedes(i: Any) -> Any:
        return _below(a[i], v) if side == "left" else np.logical_not(_below(v, a[i]))

    if len(a) == 0:
        return np.int64(0)
    last = _last(len(a), precedes)
    return last + precedes(last)


def _falls(points: Any, name: str) -> Any:
    """Whether points that are in order descend."""
    found = order(points)
    require(found < RISES | FALLS, f"{name} needs its points to rise or to fall{_SORT}")
    return found == FALLS


def _interval(x: Any, points: Any, falls: Any) -> tuple[Any, Any]:
    """The indices of the points below and above `x`, or of the nearest two. One serves as both."""

    def precedes(i: Any) -> Any:
        point = points[i]
        return np.where(falls, point > x, point <= x)

    first = _last(len(points) - 1, precedes)
    second = first + (len(points) > 1)
    return np.where(falls, second, first), np.where(falls, first, second)


def interp(
    x: Numbers, xp: Numbers, fp: Numbers, left: Numbers | None = None, right: Numbers | None = None
) -> Any:
    """Interpolates linearly between points, as `np.interp` does.

    Args:
        x: Where to interpolate: a number, or a vector of them.
        xp: The points, which must rise or fall.
        fp: The value at each point: a number, a vector or a matrix.
        left: The value below all the points. By default it is the nearest `fp`.
        right: The value above all the points, likewise.

    Returns:
        The value at `x`, which has the shape of an item of `fp`.

    Examples:
        >>> float(interp(15, [10, 20], [1, 2]))
        1.5
    """
    xp, fp = _axis(xp, "interp"), np.asarray(fp)
    require(np.ndim(fp) > 0, "interp needs a value in fp for each point in xp")
    fits = (len(xp) == len(fp)) & (len(xp) > 0)
    require(fits, "interp needs xp and fp of one length, at least 1")
    return _line(x, xp, fp, _falls(xp, "interp"), left, right)


def _line(x: Any, xp: Any, fp: Any, falls: Any, left: Any, right: Any) -> Any:
    if np.ndim(x):
        return np.array([_line(item, xp, fp, falls, left, right) for item in x])

    def value_at(x: Any) -> Any:
        return _on_line(x, xp, fp, falls, left, right)

    return watched(value_at(x), x, xp, fp, value_at, lambda k: (xp[k], fp[k]))


def _on_line(x: Any, xp: Any, fp: Any, falls: Any, left: Any, right: Any) -> Any:
    i, j = _interval(x, xp, falls)
    x0, x1, f0, f1 = _beside(x, xp[i]), _beside(x, xp[j]), fp[i] * 1.0, fp[j] * 1.0
    slope = (f1 - f0) / (x1 - x0)
    rise, fall = slope * (x - x0), slope * (x - x1)  # apart from the sums, to round as NumPy does
    y = f0 + rise
    # With an infinity in the table, the other end may still give an answer.
    y = np.where(np.isnan(y), np.where((x == x0) | (f0 == f1), f0, f1 + fall), y)
    y = np.where(x == x1, f1, y)
    y = np.where(x < x0, f0 if left is None else left, y)
    y = np.where(x > x1, f1 if right is None else right, y)
    return np.where(np.isnan(x) & (len(xp) > 1), x, y)


def _lerp(x: Any, x0: Any, x1: Any, f0: Any, f1: Any) -> Any:
    x0, x1 = _beside(x, x0), _beside(x, x1)
    share = (x - x0) / (x1 - x0)
    between = (1 - share) * f0 + share * f1
    # At a point, a NaN or an infinity at the next one has no say.
    between = np.where(np.isnan(between) & (x == x0), f0, between)
    return np.where(x >= x1, f1, np.where(x < x0, f0, between))


def interp2(x: Real, y: Real, xp: Numbers, yp: Numbers, fp: Numbers) -> Any:
    """Interpolates bilinearly on a grid.

    Args:
        x: The first coordinate.
        y: The second coordinate.
        xp: The grid's points along its first axis, which must rise or fall.
        yp: Those along its second axis.
        fp: The values: `fp[i, j]` is that at `(xp[i], yp[j])`.

    Returns:
        The value at `(x, y)`. Outside the grid it is that at the nearest edge.

    Examples:
        >>> float(interp2(5, 0.5, [0, 10], [0, 1], [[0, 2], [4, 10]]))
        4.0
    """
    xp, yp, fp = _axis(xp, "interp2"), _axis(yp, "interp2"), np.asarray(fp)
    require(np.ndim(x) == np.ndim(y) == 0, "interp2 takes one x and one y; call it for each point")
    require(np.ndim(fp) >= 2, "interp2 needs fp with two axes, such as a Table[Scalar, 2]")
    fits = (fp.shape[0] == len(xp)) & (fp.shape[1] == len(yp)) & (len(xp) > 0) & (len(yp) > 0)
    require(fits, "interp2 needs fp of the shape (len(xp), len(yp)), both at least 1")

    x_falls, y_falls = _falls(xp, "interp2"), _falls(yp, "interp2")
    (i, k), (j, m) = _interval(x, xp, x_falls), _interval(y, yp, y_falls)

    def in_row(row: Any) -> Any:
        return _lerp(y, yp[j], yp[m], fp[row, j], fp[row, m])

    def in_column(column: Any) -> Any:
        return _lerp(x, xp[i], xp[k], fp[i, column], fp[k, column])

    value = _lerp(x, xp[i], xp[k], in_row(i), in_row(k))
    value = _watched_along(value, x, xp, x_falls, in_row)
    return _watched_along(value, y, yp, y_falls, in_column)


def _watched_along(value: Any, x: Any, points: Any, falls: Any, item: Callable[[Any], Any]) -> Any:
    def value_at(x: Any) -> Any:
        i, j = _interval(x, points, falls)
        return _lerp(x, points[i], points[j], item(i), item(j))

    return watched(value, x, points, None, value_at, lambda k: (points[k], item(k)))


def wrapped(x: Any, first: float, last: float) -> Any:
    """The place in a periodic spline's one period that stands for `x`."""
    return first + (x - first) % (last - first)


def piecewise_polynomial(
    x: Any, points: Any, pieces: Any, nu: int, extrapolate: bool, values: Any
) -> Any:
    """The derivative `nu` of SciPy's `PPoly` at one number, with SciPy's roundings.

    `pieces[i, k]` is the coefficient of `(x - points[i]) ** (nu + k)`. Both are constants. So are
    the `values` at the points, which may be None.
    """
    first, last = points[0], points[-1]

    def in_piece(i: Any, x: Any) -> Any:
        offset, coefficients = x - points[i], pieces[i]
        total, power = 0.0, 1.0
        for k in written_out(len(coefficients)):
            term = coefficients[k] * power * float(math.perm(nu + k, nu))
            total, power = total + term, power * offset
        return total

    def value_at(x: Any) -> Any:
        i = _last(len(pieces), lambda i: points[i] <= x if first <= last else points[i] >= x)
        return in_piece(i, x)

    def sample(k: Any) -> Any:
        i = np.minimum(k, len(pieces) - 1)
        start, end = _beside(x, points[i]), _beside(x, points[i + 1])
        place = start + (_GOLDEN if pieces.shape[1] > 2 else 0.0) * (end - start)
        return place, in_piece(i, place)

    x = x * 1.0
    total = watched(value_at(x), x, points, values, value_at, sample)
    has_value = x == x if extrapolate else (min(first, last) <= x) & (x <= max(first, last))
    return total * np.where(has_value, 1.0, np.nan)  # a product, so that the slope is NaN too


def watched(value: Any, x: Any, points: Any, values: Any, value_at: Any, sample: Any) -> Any:
    """The `value` of a look-up at `x`. In a solver's `f` it gets a watch: `hawk.passes.watches`.

    Constant `values` at the points may show that it has little to do. The rest is for `roughness`.
    """
    return value


def roughness(
    like: Any, low: Any, high: Any, is_even: Any, points: Any, value_at: Any, sample: Any
) -> Any:
    """How a table deviates from a quartic between two places: at most, and in mean size.

    `sample(k)` gives a place at or after the point `k`, and the value there. Both results are 0
    with no point between the places, and inside a table that `is_even`. From outside, the whole of
    that may be a pulse.
    """
    start, end = points[0], points[len(points) - 1]
    falls = start > end
    peak: Any = np.zeros(np.shape(like)) if np.ndim(like) else 0.0
    area = size = peak
    if is_even and (np.minimum(start, end) <= low) & (high <= np.maximum(start, end)):
        return peak, area

    def count_before(x: Any) -> Any:
        def precedes(i: Any) -> Any:
            return np.where(falls, points[i] > x, points[i] <= x)

        last = _last(len(points), precedes)
        return last + precedes(last)

    ends = count_before(low), count_before(high)
    first, last = np.minimum(*ends), np.maximum(*ends)
    if first == last:
        return peak, area

    middle, half = 0.5 * (low + high), 0.5 * (high - low)
    quartic, before = _quartic(lambda u: value_at(middle + half * u)), np.where(falls, 1.0, -1.0)
    for k in range(first, last):
        place, value = sample(k)
        u = (place - middle) * (1 / half)
        deviation = np.where(abs(u) < 1, value - quartic(u), 0.0)
        u = np.where(u < -1, -1.0, np.where(u > 1, 1.0, u))
        area = area + (size + abs(deviation)) * abs(u - before)
        size, before = abs(deviation), u
        peak = np.where(size > abs(peak), deviation, peak)
    return peak, 0.25 * (area + size * abs(np.where(falls, -1.0, 1.0) - before))


def _quartic(f: Any) -> Any:
    """The polynomial that equals `f` at Chebyshev's five extremes between -1 and 1."""
    inner = math.sqrt(0.5)
    first, early, middle, late, last = [f(u) for u in (-1.0, -inner, 0.0, inner, 1.0)]
    wide, close = 0.5 * (first + last) - middle, 0.5 * (early + late) - middle
    tilt, lean = 0.5 * (last - first), inner * (late - early)
    a, b, c, d = 2 * lean - tilt, 4 * close - wide, 2 * (tilt - lean), 2 * wide - 4 * close
    return lambda u: middle + u * (a + u * (b + u * (c + u * d)))
