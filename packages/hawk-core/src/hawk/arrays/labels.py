"""Labelled arrays, such as those of pandas and xarray. We match by position, so they must agree."""

import itertools
import re
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from hawk.arrays.reading import parts
from hawk.errors import BadValue
from hawk.groups import whole_of

# xarray's name for an axis that the user has not named.
_UNNAMED = re.compile(r"dim_\d+")
_BY_POSITION = "or pass to_numpy() of each to match them by position"


class Argument(NamedTuple):
    """A value that may have labels, and what its axes are."""

    name: str
    value: object
    #: Whether its last axis is the samples.
    has_samples: bool
    #: Whether a kernel indexes it, as it does a table.
    is_table: bool = False


class _Axis(NamedTuple):
    name: Hashable | None
    labels: Any


class Labelled(NamedTuple):
    """The axes of an argument, without its numbers."""

    name: str
    samples: _Axis | None
    others: Sequence[_Axis]
    is_table: bool

    @property
    def dimensions(self) -> tuple[Hashable, ...]:
        axes = [*self.others, self.samples] if self.samples else self.others
        return tuple(axis.name for axis in axes if axis.name is not None)


def require_aligned(who: str, arguments: Iterable[Argument]) -> None:
    """Refuses arguments whose labels would match other elements than their positions do."""
    require_same_labels(who, labels_of(who, arguments))


def labels_of(who: str, arguments: Iterable[Argument]) -> list[Labelled]:
    """Gives the axes of the arguments that have labels, and of such rows of a list."""
    found = []
    for name, value, has_samples, is_table in arguments:
        for part in parts(value):
            if has_samples and _is_square_frame(part):
                raise BadValue(
                    f"{who}: {name!r} is a square data frame, whose samples could be its rows or "
                    "its columns; pass frame.to_numpy().T for rows, or frame.to_numpy() for columns"
                )
            if axes := _axes_of(part):
                found.append(Labelled(name, axes.pop() if has_samples else None, axes, is_table))
    return found


def require_same_labels(who: str, labelled: Sequence[Labelled]) -> None:
    named = (one._replace(name=whole_of(one.name)) for one in labelled)
    for a, b in itertools.combinations(named, 2):
        both = f"two parts of {a.name!r}" if a.name == b.name else f"{a.name!r} and {b.name!r}"
        if _are_transposed(a, b) or _are_transposed(b, a):
            raise BadValue(
                f"{who}: {both} have the dimensions {a.dimensions} and {b.dimensions}; transpose "
                f"or rename them, so that they agree and the samples come last, {_BY_POSITION}"
            )
        if _are_reordered(a, b):
            raise BadValue(
                f"{who}: {both} have different labels, or the same in different orders; align "
                f"them, as by reindex_like, {_BY_POSITION}"
            )


def _is_square_frame(value: Any) -> bool:
    shape: Any = getattr(value, "shape", ()) if hasattr(type(value), "columns") else ()
    return len(shape) == 2 and bool(shape[0] == shape[1] > 1)


def _axes_of(value: Any) -> list[_Axis]:
    # By the class, since these have an attribute for each column or coordinate.
    if hasattr(type(value), "dims") and hasattr(type(value), "data"):
        indexes = getattr(value, "indexes", {})
        return [_Axis(name, indexes.get(name)) for name in value.dims]
    if hasattr(type(value), "axes") and hasattr(type(value), "iloc"):
        return [_Axis(None, labels) for labels in value.axes]
    return []


def _are_transposed(a: Labelled, b: Labelled) -> bool:
    ours, theirs = a.dimensions, b.dimensions
    if [name for name in ours if name in theirs] != [name for name in theirs if name in ours]:
        return True
    if a.samples is None:
        return False
    if not _is_named(a.samples):  # a pandas index may have a name, though its axis has none
        name = getattr(a.samples.labels, "name", None)
        return name is not None and not b.is_table and name in [axis.name for axis in b.others]
    if b.samples is not None and _is_named(b.samples) and b.samples.name != a.samples.name:
        return True
    return not b.is_table and a.samples.name in [axis.name for axis in b.others]


def _is_named(axis: _Axis) -> bool:
    return axis.name is not None and not _UNNAMED.fullmatch(str(axis.name))


def _are_reordered(a: Labelled, b: Labelled) -> bool:
    if a.samples is not None and b.samples is not None and _differ(a.samples, b.samples):
        return True
    # Other axes need not belong together, unless they have one name, or labels in common.
    for x, y in itertools.product(a.others, b.others):
        if _differ(x, y):
            common = set(x.labels) & set(y.labels)
            is_shifted = not (a.is_table or b.is_table) and any(
                p != q and p in common for p, q in zip(x.labels, y.labels, strict=True)
            )
            if (_is_named(x) and x.name == y.name) or common == set(x.labels) or is_shifted:
                return True
    return False


def _differ(a: _Axis, b: _Axis) -> bool:
    if a.labels is None or b.labels is None or len(a.labels) != len(b.labels):
        return False
    return not a.labels.equals(b.labels)
