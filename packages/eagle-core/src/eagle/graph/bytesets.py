"""Splits the memory under strided views into atoms: bytes that each view has all or none of.

Two views overlap exactly when they share an atom, and one is covered by others exactly when they
have all its atoms. A view of a million elements must not cost a million of anything, so memory is
folded into rows of the strides' common period. There a view is a few rectangles. Only where the
strides have no short period is memory labelled element by element. Where thousands of windows
slide over one array, each has thousands of atoms, but they are a few ranges of numbers.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.lib.stride_tricks import as_strided

from hawk.arrays import address
from hawk.errors import BadValue
from hawk.ir import Array

# How many cells can be labelled in the time that one rectangle takes.
_SORTING_COST = 100
# How many atoms can be listed in the time that one range of them takes.
_RANGE_COST = 32
#: The most pieces, over all its views, that one array may be cut into.
MAX_PIECES = 20_000_000

#: The numbers of a view's atoms, as indices into an array.
Atoms = list[slice | Array]
T = TypeVar("T")


class View(NamedTuple):
    """Runs of `run` bytes, from `start` on, along axes of (positive stride, count)."""

    start: int
    run: int
    axes: tuple[tuple[int, int], ...]

    @classmethod
    def of(cls, array: Array) -> "View":
        """Describes the bytes of an array that is not empty, whatever the order of its axes."""
        start, run = address(array), array.itemsize
        pairs = [pair for pair in zip(array.strides, array.shape, strict=True) if pair[1] > 1]
        start += sum(stride * (count - 1) for stride, count in pairs if stride < 0)
        axes: list[tuple[int, int]] = []
        for stride, count in sorted((abs(stride), count) for stride, count in pairs):
            if not axes and stride <= run:
                run += stride * (count - 1)
            elif axes and stride == math.prod(axes[-1]):
                axes[-1] = axes[-1][0], axes[-1][1] * count
            else:
                axes.append((stride, count))
        return cls(start, run, tuple(sorted(axes, key=lambda axis: axis[1])))

    @property
    def runs(self) -> int:
        return math.prod(count for _, count in self.axes)

    @property
    def end(self) -> int:
        return self.start + self.run + sum(stride * (count - 1) for stride, count in self.axes)


def atoms(views: Sequence[View]) -> tuple[dict[View, Atoms], int]:
    """Gives the numbers of each view's atoms, and a bound for them all."""
    found: dict[View, Atoms] = {}
    count = 0
    for cluster in clusters({view: (view.start, view.end) for view in views}):
        first = count
        for view, own in zip(cluster, _atoms_of_cluster(cluster), strict=True):
            found[view] = [_shifted(part, first) for part in own]
            ends = (part.stop if isinstance(part, slice) else int(part[-1]) + 1 for part in own)
            count = max(count, first + max(ends))
    return found, count


def _shifted(part: slice | Array, by: int) -> slice | Array:
    if isinstance(part, slice):
        return slice(part.start + by, part.stop + by)
    return by + part.astype(np.int64)


def clusters(bounds: Mapping[T, tuple[int, int]]) -> Iterator[list[T]]:
    """Gathers the things whose ranges of addresses overlap, with the lowest first."""
    cluster: list[T] = []
    end = 0
    for thing, (low, high) in sorted(bounds.items(), key=lambda item: item[1]):
        if cluster and low >= end:
            yield cluster
            cluster = []
        cluster.append(thing)
        end = max(end, high)
    if cluster:
        yield cluster


def _atoms_of_cluster(views: list[View]) -> list[Atoms]:
    """Numbers the atoms of views that overlap, by the cheaper of the two methods."""
    if len(views) == 1:
        return [[slice(0, 1)]]
    origin = views[0].start
    views = [view._replace(start=view.start - origin) for view in views]
    span = max(view.end for view in views)
    period = min(span, math.lcm(*(view.axes[-1][0] for view in views if view.axes)))
    unit = math.gcd(*(n for v in views for n in (v.start, v.run, *(s for s, _ in v.axes))))
    listed = sum(view.runs * min(1, period / (view.end - view.start)) for view in views)
    covered = sum(view.runs * view.run for view in views)
    if (span + covered) // unit >= _SORTING_COST * listed:
        return _folded([_rectangles(view, period) for view in views])

    # The strides have no short period, so folding would save nothing: label the memory itself.
    labels = np.zeros(span // unit, np.int32)
    places = []
    for start, run, axes in views:
        strides, shape = zip(*axes, (unit, run // unit), strict=True)
        strides = tuple(stride // unit * labels.itemsize for stride in strides)
        places.append((as_strided(labels[start // unit :], shape, strides), ...))
    return _refined(places)


def _folded(rectangles: list[Array]) -> list[Atoms]:
    """Finds each view's atoms from its cells in the grid that all the rectangles' sides make."""
    every = np.concatenate(rectangles, axis=1)
    rows, columns = np.unique(every[:2]), np.unique(every[2:])
    sides = np.concatenate([rows.searchsorted(every[:2]), columns.searchsorted(every[2:])])
    heights, widths, width = sides[1] - sides[0], sides[3] - sides[2], len(columns)
    area, count = int((heights * widths).sum()), int(min(heights.sum(), widths.sum()))
    if widths.sum() < heights.sum():  # numbered down the columns, the cells make fewer ranges
        sides, width = sides[[2, 3, 0, 1]], len(rows)
    as_ranges = _RANGE_COST * count + len(rows) * len(columns) < area
    _require_few(_RANGE_COST * count if as_ranges else area)

    ranges = []
    ends = np.cumsum([own.shape[1] for own in rectangles[:-1]])
    for top, bottom, left, right in np.split(sides, ends, axis=1):
        row = _ranges(top, bottom) * width
        ranges.append((row + left.repeat(bottom - top), row + right.repeat(bottom - top)))
    if as_ranges:
        return [[*map(slice, starts.tolist(), stops.tolist())] for starts, stops in ranges]
    cells = [_ranges(*own) for own in ranges]
    known, dense = np.unique(np.concatenate(cells), return_inverse=True)
    labels = np.zeros(len(known), np.int32)
    return _refined([(labels, own) for own in np.split(dense, np.cumsum([*map(len, cells[:-1])]))])


def _require_few(pieces: int) -> None:
    if pieces > MAX_PIECES:
        raise BadValue(
            f"eagle.Graph: the nodes' views cut one array into over {MAX_PIECES:,} pieces, too "
            "many to find the edges; give the nodes separate arrays, or pass the whole array as a "
            "Table with the place as a Param"
        )


def _rectangles(view: View, period: int) -> Array:
    """Folds a view into rectangles: a column each, in the rows top, bottom, left and right."""
    *others, (stride, count) = view.axes or [(period, 1)]
    # The longest axis repeats every `period`; only the runs within one period are listed.
    phases = np.arange(min(count, period // stride) if period % stride == 0 else count)
    starts, heights = view.start + stride * phases, -(-(count - phases) // len(phases))
    for stride, count in others:
        starts = np.add.outer(starts, stride * np.arange(count)).ravel()
        heights = heights.repeat(count)

    # A run is the end of one row, some whole rows, and the beginning of another.
    top, left = np.divmod(starts, period)
    wraps, right = np.divmod(left + view.run, period)
    zero = np.zeros_like(top)
    head = top, top + heights, left, np.minimum(left + view.run, period)
    body = top + 1, np.where(wraps > 1, top + wraps + heights - 1, 0), zero, zero + period
    tail = top + wraps, top + wraps + heights, zero, np.where(wraps > 0, right, 0)
    every = np.concatenate([head, body, tail], axis=1)
    return every[:, (every[0] < every[1]) & (every[2] < every[3])]


def _ranges(starts: Array, ends: Array) -> Array:
    """Lists the numbers of all the ranges, end to end."""
    lengths = ends - starts
    offsets: Array = (starts - lengths.cumsum() + lengths).repeat(lengths)
    return offsets + np.arange(len(offsets))


def _refined(places: Sequence[tuple[Array, Any]]) -> list[Atoms]:
    """Finds each view's atoms, in order, by partition refinement.

    The labels of a view's cells, all 0 at first, are `labels[index]`. One view after another gives
    a new label to its part of every old one.
    """
    count = 1
    for labels, index in places:
        old = labels[index]
        renamed, met = np.empty(count, np.int32), _distinct(old, count)
        renamed[met] = np.arange(count, count + len(met))
        labels[index] = renamed[old]
        count += len(met)
        _require_few(count)
    return [[_distinct(labels[index], count)] for labels, index in places]


def _distinct(labels: Array, count: int) -> Array:
    if labels.size < count:
        return np.unique(labels)
    is_met = np.zeros(count, bool)
    is_met[labels] = True
    return np.flatnonzero(is_met)
