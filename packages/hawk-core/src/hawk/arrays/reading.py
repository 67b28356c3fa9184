"""Turns a user's object into an array. Calls, nodes, seeds and wrappers all come through `read`."""

import numbers
from collections import UserList, deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hawk.arrays.loans import Loan
from hawk.backend import DeviceArray
from hawk.backend.device import address, is_in_main_memory
from hawk.backend.discovery import library_of, view
from hawk.errors import BadData
from hawk.ir import Array

LITERALS = (int, float, np.generic, list, tuple, range, numbers.Number)
_SEQUENCES = list, tuple, deque, UserList
_NUMBERS = frozenset({bool, int, float, np.float64, np.float32, np.int64})


def read(what: str, value: Any) -> Array:
    """Gives `value` as an array, with no copy if it allows that. Its errors begin with `what`.

    It refuses a value whose meaning a plain array would lose, as that of a mask or a unit.
    """
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return value
    array = _array_of(what, value)
    if isinstance(value, (np.ndarray, DeviceArray, *LITERALS)) or array.dtype.hasobject:
        return array
    library = library_of(value)
    if library is None or library.place is None:
        written = library.written if library else None
        return Loan(what, value, written, _place_of, _layout(array), is_wrapper=True).lent(array)
    place = library.place(value)
    locate = None if place is None else library.place
    return Loan(what, value, library.written, locate, place).lent(array)


def in_place(what: str, value: Any, remedy: str = "pass a NumPy array") -> Array:
    """Gives a view of the very memory that `value` has, whatever its elements are."""
    if isinstance(value, np.ndarray):
        return read(what, value)
    if not isinstance(value, (*LITERALS, str, dict)) and value is not None:
        array = read(what, value)
        # A copy lies elsewhere each time.
        if is_on_device(value) or address(array) == address(_array_of(what, value)):
            has_samples = inner_axes(value) and array.ndim == 1 + inner_axes(value)
            return np.moveaxis(array, 0, -1) if has_samples else array
    raise BadData(
        f"{what} is a {type(value).__name__}, not an array with memory of its own; {remedy}"
    )


def is_literal(value: object) -> bool:
    """Whether a value is a number or a Python sequence, rather than some library's array."""
    return value.ndim == 0 if isinstance(value, np.ndarray) else isinstance(value, LITERALS)


def is_on_device(value: object) -> bool:
    try:
        return not isinstance(value, LITERALS) and not is_in_main_memory(value)
    except Exception:  # it cannot say, and reading it will show why
        return False


def inner_axes(value: object) -> int:
    """Counts the last axes of another library's array that lie within one of its elements."""
    library = None if isinstance(value, (np.ndarray, *LITERALS)) else library_of(value)
    return library.inner_axes(value) if library else 0


def parts(value: object) -> Iterator[object]:
    """Yields a value itself, or the items of nested sequences, but for plain numbers."""
    pending, seen = [value], set()
    while pending:
        item = pending.pop()
        if not isinstance(item, _SEQUENCES):
            if type(item) not in _NUMBERS:
                yield item
        elif id(item) not in seen and not _NUMBERS.issuperset(map(type, item)):
            seen.add(id(item))  # a list may hold itself
            pending += reversed(item)


def require_bare(what: str, value: object) -> None:
    """Refuses an array or a number that has a mask or a unit."""
    if isinstance(value, np.ndarray) and hasattr(value, "_mask"):
        raise BadData(f"{what} is a masked array, whose mask would be lost; pass a.filled(...)")
    if type(value) is np.ndarray or isinstance(value, np.generic):
        return
    # By the class, since a data frame has an attribute for each column.
    owner = value if isinstance(value, np.ndarray) else type(value)
    for name in ("unit", "units"):
        if hasattr(owner, name) and not isinstance(unit := getattr(value, name), str | None):
            raise BadData(
                f"{what} has the unit '{unit}', which would be lost; pass its bare numbers, in the "
                "unit that the kernel expects"
            )


def _array_of(what: str, value: Any) -> Array:
    if isinstance(value, _SEQUENCES):
        return _stacked(what, value)
    value = _plain(what, value)
    return view(what, value) if is_on_device(value) else _host_array(what, value)


def _plain(what: str, value: Any) -> Any:
    """Gives what a labelled array holds, or what an array's library offers in its place."""
    if hasattr(type(value), "dims") and hasattr(type(value), "data"):
        value = value.data
    if not isinstance(value, (np.ndarray, *LITERALS)) and (library := library_of(value)):
        if problem := library.refusal(value):
            raise BadData(f"{what} {problem}")
        value = library.plain(value)
    require_bare(what, value)
    return value


def _stacked(what: str, items: Sequence[Any]) -> Array:
    others = {id(part): part for part in parts(items) if type(part) is not np.ndarray}
    plain = {key: _plain_part(what, items, part) for key, part in others.items()}
    if any(plain[key] is not part for key, part in others.items()):
        items = _replaced(items, plain)
    return _host_array(what, items)


def _plain_part(what: str, items: object, part: object) -> object:
    library = None if isinstance(part, (np.ndarray, *LITERALS)) else library_of(part)
    # Its own advice would be to detach each item, which loses the gradient.
    if library and (library.refusal(part) or is_on_device(part)):
        raise BadData(
            f"{what} is a {type(items).__name__} that holds arrays of {library.module}, and cannot "
            f"be read as numbers; stack them into one array of {library.module}, with the samples "
            "last"
        )
    is_bare = isinstance(part, (np.ndarray, *LITERALS)) or not hasattr(part, "__array__")
    return _plain(what, part) if is_bare else _array_of(what, part)


def _replaced(item: Any, by_id: dict[int, object]) -> Any:
    if isinstance(item, _SEQUENCES):
        return [_replaced(part, by_id) for part in item]
    return by_id.get(id(item), item)


def _host_array(what: str, value: Any) -> Array:
    try:
        speaks_numpy = hasattr(value, "__array__") or hasattr(value, "__array_interface__")
        is_dlpack = hasattr(value, "__dlpack__") and not speaks_numpy
        array = np.from_dlpack(value) if is_dlpack else np.asanyarray(value)
    except Exception as error:  # another library's conversion may raise anything
        raise _unreadable(what, error) from None
    require_bare(what, array)
    return _without_durations(what, np.asarray(array))


def _without_durations(what: str, array: Array) -> Array:
    """Refuses durations, which NumPy counts as integers and would convert without their unit."""
    if array.dtype.kind == "O" and np.timedelta64 in map(type, array.flat):
        raise BadData(
            f"{what} holds durations; divide them by one unit, such as np.timedelta64(1, 's')"
        )
    return array


def _unreadable(what: str, error: Exception) -> BadData:
    return BadData(f"{what} cannot be read ({error}); pass an array of numbers")


def _place_of(value: object) -> object:
    return _layout(_array_of("", value))


def _layout(array: Array) -> object:
    return address(array), array.shape, array.strides, array.dtype
