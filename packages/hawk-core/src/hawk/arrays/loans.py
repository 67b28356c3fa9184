"""Memory that another library lends us. Its owner is told of writes, and may move it."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from hawk.backend import DeviceArray
from hawk.backend.device import layout_of
from hawk.backend.discovery import library_of
from hawk.errors import BadValue
from hawk.ir import Array


@dataclass(eq=False, slots=True)
class Loan:
    """The base of every view of a lent array, so that any of those leads to the `owner`."""

    #: The argument, as an error names it.
    what: str
    owner: object
    #: Tells the owner of a write.
    written: Callable[[Any], object] | None
    #: Tells where the owner has its elements now, unless it never moves them.
    locate: Callable[[Any], object] | None = None
    #: What that told when the memory was lent.
    place: object = None
    #: What to do once it has moved, where binding it again would not help.
    remedy: str | None = None
    #: Whether the owner cannot tell its place itself, and may hold another library's array.
    is_wrapper: bool = False
    _array: Array = field(init=False)

    def lent(self, array: Array) -> Array:
        """Gives a view of the owner's `array` that knows of this loan."""
        self._array = array
        if isinstance(array, DeviceArray):
            return type(array)(layout_of(array), array._device, self, array.source)
        view = np.asarray(self)
        # The interface has no name for a type such as bfloat16.
        return view if view.dtype == array.dtype else view.view(array.dtype)

    @property
    def __array_interface__(self) -> Any:
        return self._array.__array_interface__

    def has_moved(self) -> bool:
        try:
            return self.locate is not None and self.locate(self.owner) != self.place
        except Exception:  # what is left of it cannot even be read
            return True


class Loans:
    """The loans behind some arrays."""

    def __init__(self, arrays: Iterable[Array]) -> None:
        loans = _loans(arrays)
        #: Those whose owners may move them, and a call for each owner that is told of writes.
        self.movable = [loan for loan in loans if loan.locate]
        self.notices = [partial(loan.written, loan.owner) for loan in loans if loan.written]

    def note_write(self) -> None:
        """Tells the owners that their arrays have been written."""
        for notice in self.notices:
            notice()

    def require_unmoved(self, remedy: str) -> None:
        for loan in self.movable:
            if loan.has_moved():
                library = library_of(loan.owner)
                if reason := library and library.refusal(loan.owner):
                    raise BadValue(f"{loan.what} {reason}")
                raise BadValue(
                    f"{loan.what} has been moved, resized or given other memory by its owner since "
                    f"it was bound; {loan.remedy or remedy}"
                )


def _loans(arrays: Iterable[Array]) -> Iterable[Loan]:
    """Finds the loans. One library's array may wrap another's, so an array may have several."""
    found: dict[Loan, None] = {}
    pending = deque(arrays)  # in their order, so that an error names the first
    while pending:
        array = pending.popleft()
        base: object = array.keeper if isinstance(array, DeviceArray) else array.base
        while isinstance(base, np.ndarray):
            array, base = base, base.base
        if isinstance(base, Loan):
            found[base] = None
            if base.is_wrapper:
                pending.append(base._array)
        elif base is not None and (loan := _implied(array, base)):
            found[loan] = None
    return found


def _implied(view: Array, base: object) -> Loan | None:
    """Finds the loan behind a NumPy view that the user made of another library's array."""
    library = library_of(base)
    if library is None or library.place is None or (place := library.place(base)) is None:
        return library and Loan("", base, library.written)
    what = f"an array that views the memory of {library.module}"
    remedy = f"bind the array of {library.module} itself, or make the view again"
    can_look = view.size and isinstance(view, np.ndarray)  # on a device, it is a new result of ours
    has_left = can_look and not np.may_share_memory(view, np.asarray(library.plain(base)))
    return Loan(what, base, library.written, library.place, None if has_left else place, remedy)
